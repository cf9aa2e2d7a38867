// What is switched off while the rows that belong to an event arrive. The closing event, or the end of the
// transaction, switches it on again.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

// Rows that are sent again are no news: no user's trigger may fire for them.
void silence_triggers(Oid table);

// Replay has run an extension's script, so the rows that the script wrote on the publisher are dropped.
void ignore_extension_rows();

void close_window();

}  // namespace ddlrepl::subscription
