// Running a statement on a subscriber so that it does what it did on the publisher.
#pragma once

#include "statements/operations.hpp"

namespace ddlrepl::statements {

// Runs the statement through its operation `replay`, or as it is.
void replay(Node* tree, const Replay& replay);

// Whether a lock on the table would have to wait for a transaction that a subscription has prepared, or is applying in
// parallel. Such a transaction ends only when the stream has gone on, so replay would wait for ever. It can be there
// when the publisher took a weaker lock than the plain form of the statement takes.
bool is_held_by_later_commit(Oid table, LOCKMODE mode);

}  // namespace ddlrepl::statements
