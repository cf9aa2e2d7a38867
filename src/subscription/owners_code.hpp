// Before PostgreSQL 16, and with run_as_owner, a worker stores rows as the subscription's owner, and on every version
// it fires deferred triggers so. This makes the code that a table's owner has chosen run as that owner instead.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

void confine_owners_code();  // when the library is loaded

// For an UPDATE that has prepared its generated columns before the library was loaded.
void confine_rest_of_update(Oid table);

// Whether the role's code would gain by running as the subscription's owner.
bool would_gain_privileges(Oid role, Oid subscription_owner);

// A function that is confined is not inlined, and the server caches an index's expression in that form. It would then
// not see that a partition's index matches its parent's. Call this before a statement is replayed.
void forget_confined_expressions(Node* statement);

}  // namespace ddlrepl::subscription
