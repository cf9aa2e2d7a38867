// A table that enters the scope may be here already. While it was outside, it has missed its DDL.
#pragma once

#include "core/table_change.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// Stops replay if the table lacks anything that the publisher's has. Its owner and grants count only if it
// `comes_back`, since a DBA who has made the table has chosen those.
void require_publishers_definition(const core::TableChange& table, Oid oid, bool comes_back);

// For a table that has left: remembers what it has here and not on the publisher.
void note_own_parts(const core::TableChange& table, Oid oid);

// For one that has come back: stops replay if it has more than the publisher's, beyond what was noted.
void require_no_lost_parts(const core::TableChange& table, Oid oid, bool is_approved);

}  // namespace ddlrepl::subscription
