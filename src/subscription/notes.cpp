#include "subscription/notes.hpp"

#include "pg/sql.hpp"
#include "store/extension.hpp"
#include "store/sent_state.hpp"

namespace ddlrepl::subscription {
namespace {

std::vector<Note> find_notes(Oid subscription, std::optional<NoteKind> kind, bool only_first = false) {
  std::vector<Note> notes;
  if (!store::is_current()) return notes;
  const pg::Scratch scratch;
  const pg::OpenRelation table(store::own_relation("notes"), AccessShareLock);
  pg::Scan scan(table);
  while (HeapTuple row = scan.next()) {
    const core::Strings entries = pg::names_in_array(table.field(row, 1).value());
    if (pg::to_oid(entries.at(0)) == subscription && (!kind || entries.at(1).at(0) == static_cast<char>(*kind)))
      notes.push_back({pg::to_oid(entries.at(2)), pg::to_oid(entries.at(3)), row->t_self});
    if (only_first && !notes.empty()) break;
  }
  return notes;
}

}  // namespace

void add_note(Oid subscription, NoteKind kind, const Note& note) {
  if (!store::is_current()) return;
  store::add_sent_row(pg::OpenRelation(store::own_relation("notes"), RowExclusiveLock),
                      {std::to_string(subscription), std::string(1, static_cast<char>(kind)),
                       std::to_string(note.object), std::to_string(note.number)});
}

std::vector<Note> notes_of(Oid subscription, NoteKind kind) { return find_notes(subscription, kind); }

bool has_notes(Oid subscription, NoteKind kind) { return !find_notes(subscription, kind, true).empty(); }

void remove_note(const Note& note) {
  PG(CommandCounterIncrement());
  store::remove_sent_row(pg::OpenRelation(store::own_relation("notes"), RowExclusiveLock), note.row);
}

void remove_notes(Oid subscription) {
  for (const Note& note : find_notes(subscription, std::nullopt)) remove_note(note);
}

}  // namespace ddlrepl::subscription
