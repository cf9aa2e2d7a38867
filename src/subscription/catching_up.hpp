// The apply worker skips the changes of a table that is being copied. The copy's worker reads them itself afterwards,
// up to where the apply worker has come. An apply worker that has just started does not know how far its predecessor
// had come, though, and the server then loses the changes in between. So each copy is in doubt until its end has been
// checked.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

// These two are for a copy's worker: when it has stored the rows, and before each of its commits.
void doubt_copy();
void settle_doubt_if_caught_up();

// A copy that has ended in doubt has to be made again.
std::set<Oid> doubted_copies(Oid subscription);
void forget_doubt(Oid subscription, Oid table);

}  // namespace ddlrepl::subscription
