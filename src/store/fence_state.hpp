// ddlrepl.fence_state, which has a row while the database is fenced.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::store {

bool can_be_fenced();
bool is_fenced();
bool is_seen_fenced();     // the same, but false if it would have to wait for a lock
bool is_known_unfenced();  // It reads no catalog, and raises no error.

// After is_fenced: the reason for the fence, which may be empty, or nothing if there is no fence.
std::optional<std::string> fence_reason();

}  // namespace ddlrepl::store
