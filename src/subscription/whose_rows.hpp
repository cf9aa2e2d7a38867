// Whose rows a table holds. Joining, attaching, sending again and unlogged tables all go by this one rule.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

enum class Rows {
  publishers,  // They come through this worker's subscription. The DBA may have added some.
  uncopied,    // The publisher's are still to come, by a copy of the table or of a table that it is a partition of.
  stale,       // They were the publisher's, until the table left the publication or became unlogged.
  own,         // The subscription has brought none of them.
};

Rows whose_rows(Oid table);

// Notes that the rows which the table has now are stale.
void mark_stale(Oid table);

// For a table with stale rows: whether someone has inserted or updated a row since they became so.
bool has_rows_written_since(Oid table);

}  // namespace ddlrepl::subscription
