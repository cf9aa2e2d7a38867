// Sends a table's rows in events, as pgoutput would send them if they were inserted now. Decoding sees no change of the
// table, so only ddlrepl's subscribers and its output plugin get them.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::rows {

// Those of the `audience` that carry the table get its rows. This blocks the table's writers until the transaction
// ends, but not its readers. Returns the number of rows that were read.
uint64 send_table_rows(Oid table, const core::PublicationNames& audience, const catalog::Publications& publications);

}  // namespace ddlrepl::rows
