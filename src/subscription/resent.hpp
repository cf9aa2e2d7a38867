// Receives the rows of tables that the publisher sends again, and checks the values that this node has computed.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// Whether this node will compute a statement's values itself and drop the rows that follow it. The publisher allows
// that where it only doubts the values. It is done if replacing the rows would lose some, or is not permitted.
bool computes_values_itself(const std::vector<core::TableChange>& changes);

// Call one of these two after the statement. The rows arrive next, until the window is closed.
void await_resent_rows(Oid table);
void drop_resent_rows(Oid table);

// For a partition that has been left as it is, because the publisher has none of its name.
void refuse_resent_rows(Oid partition);

void verify_checksums(const core::RowsEnd& end);

}  // namespace ddlrepl::subscription
