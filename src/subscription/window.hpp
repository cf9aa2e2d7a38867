// What is switched off while the rows that belong to an event arrive. The closing event, or the end of the
// transaction, switches it on again. No other transaction ever sees these changes to the catalogs.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

// The actions run in reverse order. A rollback drops those whose changes it undoes.
void when_window_closes(std::function<void()> action);

// Runs at the event that ends the rows. `approved` says that the DBA has approved that event.
void when_rows_have_arrived(std::function<void(bool approved)> check);
void check_arrived_rows(bool approved);

// Rows that are sent again are no news: no user's trigger may fire for them.
void silence_triggers(Oid table);

// The publisher's rows need not pass a check that is NOT VALID, or whose verdict may have changed since they were
// written. This suspends such checks, both the relation's own and those of its columns' domains.
void suspend_checks(Oid relation);

// Replay has run an extension's script, so the rows that the script wrote on the publisher are dropped.
void ignore_extension_rows();

void close_window();

}  // namespace ddlrepl::subscription
