// A failed CREATE INDEX CONCURRENTLY leaves an invalid index that subscribers never got. REINDEX can make it valid.
#pragma once

#include "pg/publications.hpp"

namespace ddlrepl::capture {

std::vector<core::Name> invalid_indexes();

// Sends those of them that are valid now.
void send_repaired_indexes(const std::vector<core::Name>& indexes, const pg::Publications& publications);

}  // namespace ddlrepl::capture
