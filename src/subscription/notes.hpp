// ddlrepl.notes: what a subscription has to remember until it can check or use it. No writer waits for another.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

enum class NoteKind : char {
  copy_start = 'c',     // A table's rows from this transaction on are the subscription's.
  own_write = 'w',      // But this transaction, which has written to the table, was not.
  doubted_copy = 'd',   // A table's copy has stored its rows, and has not been seen to catch up.
  unchecked_key = 'k',  // A foreign key has been added while a table that it references was being copied.
  own_part = 'p',       // A table that has left the subscription had this, by its hash, and the publisher's did not.
  alike_locale = 'l',   // In this aspect a collation has been seen to work as the publisher's does.
};

struct Note {
  Oid object;
  uint32 number = 0;
  ItemPointerData row{};
};

// Until the extension has been updated there are no notes, and none is added.
void add_note(Oid subscription, NoteKind kind, const Note& note);
std::vector<Note> notes_of(Oid subscription, NoteKind kind);
bool has_notes(Oid subscription, NoteKind kind);
void remove_note(const Note& note);

void remove_notes(Oid subscription);

}  // namespace ddlrepl::subscription
