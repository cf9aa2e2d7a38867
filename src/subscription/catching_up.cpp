#include "subscription/catching_up.hpp"

#include "pg/session.hpp"
#include "subscription/notes.hpp"
#include "subscription/publisher.hpp"

extern "C" {
#include "replication/worker_internal.h"
}

namespace ddlrepl::subscription {

void doubt_copy() { add_note(my_subscription().oid, NoteKind::doubted_copy, {MyLogicalRepWorker->relid}); }

// The apply worker waits meanwhile, so all that the slot has confirmed has been left to the copy.
void settle_doubt_if_caught_up() {
  static bool has_looked = false;
  if (MyLogicalRepWorker->relstate != SUBREL_STATE_SYNCDONE || std::exchange(has_looked, true)) return;
  const Subscription& subscription = my_subscription();
  const pg::FreshSnapshot snapshot;
  if (!doubted_copies(subscription.oid).contains(MyLogicalRepWorker->relid)) return;
  const std::string is_further =
      "SELECT 'yes'::text FROM pg_replication_slots WHERE slot_name = " + pg::literal(pg::str(subscription.slotname)) +
      " AND confirmed_flush_lsn - '0/0' > " + std::to_string(MyLogicalRepWorker->relstate_lsn);
  if (Publisher(LogRepWorkerWalRcvConn).query(is_further, 1).empty())
    forget_doubt(subscription.oid, MyLogicalRepWorker->relid);
}

std::set<Oid> doubted_copies(Oid subscription) {
  std::set<Oid> tables;
  for (const Note& note : notes_of(subscription, NoteKind::doubted_copy)) tables.insert(note.object);
  return tables;
}

void forget_doubt(Oid subscription, Oid table) {
  for (const Note& note : notes_of(subscription, NoteKind::doubted_copy))
    if (note.object == table) remove_note(note);
}

}  // namespace ddlrepl::subscription
