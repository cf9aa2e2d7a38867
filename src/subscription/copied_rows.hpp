// A copy may have to start again, and must then take back its own rows and no others. So from the moment at which a
// table is to be copied, a trigger notes each transaction of this node's own that writes to it.
#pragma once

#include "subscription/following.hpp"

namespace ddlrepl::subscription {

// Call this when a copy is asked for. The rows that the table has now are this node's own.
void note_start_of_copy(Oid subscription, Oid table);

// Removes what the subscription has brought since. Returns the tables that it has emptied, each with the number of rows
// that it had. Where it has to keep some rows it deletes the others, which this node's subscribers hear of by
// themselves.
std::map<Oid, int64> remove_copied_rows(const Subscription& subscription, Oid table);

// Call this when no table of the subscription can be copied again.
void end_notes_of_copies(Oid subscription);

}  // namespace ddlrepl::subscription
