#include "subscription/copied_rows.hpp"

#include "pg/catalog_rows.hpp"
#include "pg/triggers.hpp"
#include "rows/storage.hpp"
#include "store/own_triggers.hpp"
#include "subscription/loaders.hpp"
#include "subscription/notes.hpp"
#include "subscription/whose_rows.hpp"

extern "C" {
#include "commands/trigger.h"
}

namespace ddlrepl::subscription {
namespace {

Oid noting_function() { return store::trigger_function("note_own_write"); }
Oid checking_function() { return store::trigger_function("check_copy"); }  // see overtaken_copies.cpp

class OwnRows {
 public:
  OwnRows(Oid subscription, Oid table) {
    for (const Note& note : notes_of(subscription, NoteKind::copy_start))
      if (!starts_.contains(note.object) || TransactionIdFollows(note.number, starts_[note.object]))
        starts_[note.object] = note.number;
    const std::vector<Oid> family = pg::with_descendants_and_ancestors(table);
    for (const Note& note : notes_of(subscription, NoteKind::own_write))
      if (std::ranges::count(family, note.object) > 0) writers_.insert(note.number);
  }

  bool are_known_in(const pg::OpenRelation& table) const {
    return starts_.contains(table->rd_id) && knows_writers(table);
  }

  bool include(TupleTableSlot* row) const {
    return !is_written_since(row, starts_.at(row->tts_tableOid)) || writers_.contains(writer_of(row));
  }

 private:
  std::map<Oid, TransactionId> starts_;
  std::set<TransactionId> writers_;
};

// Returns false, and deletes nothing, if the table has none of this node's own rows.
bool delete_all_but(const OwnRows& own, const pg::OpenRelation& table) {
  bool has_own = false;
  if (own.are_known_in(table))
    rows::for_each_row(table, [&](TupleTableSlot* row) { return !(has_own = own.include(row)); });
  if (!has_own) return false;
  rows::for_each_row(table, [&](TupleTableSlot* row) {
    if (!own.include(row)) PG(simple_heap_delete(table.get(), &row->tts_tid));
    return true;
  });
  PG(CommandCounterIncrement());
  return true;
}

}  // namespace

void note_start_of_copy(Oid subscription, Oid table) {
  const Oid function = noting_function();
  if (!OidIsValid(function)) return;
  if (store::triggers_calling(checking_function(), table).empty())
    pg::add_internal_trigger(table, "ddlrepl_check_copy", TRIGGER_TYPE_AFTER | TRIGGER_TYPE_INSERT, checking_function(),
                             TRIGGER_FIRES_ON_REPLICA);
  for (Oid member : rows::with_partitions(table)) {
    if (!pg::is_table(member)) continue;
    if (store::triggers_calling(function, member).empty())
      pg::add_internal_trigger(member, "ddlrepl_own_writes",
                               TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE, function,
                               TRIGGER_FIRES_ON_ORIGIN);
    // A transaction that is applied in parallel may go on to bring rows for the table, which it has found empty.
    const TransactionId start = rows::has_rows(member) ? PG(ReadNextTransactionId()) : PG(GetTopTransactionId());
    add_note(subscription, NoteKind::copy_start, {member, start});
  }
}

std::map<Oid, int64> remove_copied_rows(const Subscription& subscription, Oid table) {
  const std::vector<Oid> family = rows::with_partitions(table);
  for (Oid member : family) PG(LockRelationOid(member, AccessExclusiveLock));
  const bool is_shared =
      std::ranges::any_of(family, [&](Oid member) { return !other_followers(subscription.oid, member).empty(); });
  const OwnRows own(subscription.oid, table);
  std::map<Oid, int64> emptied;
  for (Oid member : family) {
    if (!is_shared && rows::has_rows(member) && delete_all_but(own, pg::OpenRelation(member, NoLock))) continue;
    if (rows::has_rows(member)) emptied[member] = rows::count_rows(member);
    empty_only(subscription, member);
  }
  return emptied;
}

void end_notes_of_copies(Oid subscription) {
  for (NoteKind kind : {NoteKind::copy_start, NoteKind::own_write})
    for (const Note& note : notes_of(subscription, kind)) remove_note(note);
  const auto awaits_other_copy = [&](Oid table) {
    return std::ranges::any_of(other_followers(subscription, table),
                               [&](Oid other) { return following(other, table).awaits_copy(); });
  };
  for (Oid function : {noting_function(), checking_function()})
    for (const FormData_pg_trigger* trigger : store::triggers_calling(function, std::nullopt))
      if (std::ranges::none_of(pg::with_ancestors(trigger->tgrelid), awaits_other_copy))
        pg::remove_trigger(trigger->oid);
}

// Without preloading the trigger may outlast the copy, until a worker has loaded the library. It then notes nothing.
SQL_FUNCTION(ddlrepl_note_own_write) {
  const TriggerData& trigger = pg::internal_trigger_call(fcinfo);
  const Oid table = RelationGetRelid(trigger.tg_relation);
  static std::pair<TransactionId, Oid> last_noted;
  const std::pair write(PG(GetCurrentTransactionId()), table);
  if (std::exchange(last_noted, write) == write) return PointerGetDatum(nullptr);
  for (Oid member : pg::with_descendants_and_ancestors(table))
    for (Oid subscription : other_followers(InvalidOid, member))
      if (following(subscription, member).awaits_copy() || has_unchecked_copy(member))
        add_note(subscription, NoteKind::own_write, {table, write.first});
  return PointerGetDatum(nullptr);
}

}  // namespace ddlrepl::subscription
