// Whose rows a table holds. Joining, attaching, sending again and unlogged tables all go by this one rule.
#pragma once

#include "rows/storage.hpp"

namespace ddlrepl::subscription {

enum class Rows {
  publishers,  // They come through this worker's subscription. The DBA may have added some.
  uncopied,    // The publisher's are still to come, by a copy of the table or of a table that it is a partition of.
  stale,       // They were the publisher's, until the table left the publication or became unlogged.
  own,         // The subscription has brought none of them.
};

Rows whose_rows(Oid table);

// Notes that the rows which the table has now are stale, and whether this node's own may be among them.
void mark_stale(Oid subscription, Oid table, bool may_be_mixed);

// For a table with stale rows. Those that were inserted or updated after that note count as this node's own too.
bool may_have_own_rows(Oid table);

// Whether this transaction or a later one has written the row. Only a heap table can tell.
bool knows_writers(const pg::OpenRelation& table);
TransactionId writer_of(TupleTableSlot* row);
bool is_written_since(TupleTableSlot* row, TransactionId transaction);

}  // namespace ddlrepl::subscription
