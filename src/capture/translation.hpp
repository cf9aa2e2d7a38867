// Gives events the translation that stock PostgreSQL subscribers of a Babelfish server run.
#pragma once

#include "capture/table_changes.hpp"
#include "babelfish/translate/changes.hpp"

namespace ddlrepl::capture {

// The translation of all that has changed since the last one. It does nothing if no publication translates.
class Translation {
 public:
  // Call this before the tables are taken for the event, since some rows may have to be sent again.
  Translation(TableChanges& tables, const std::vector<ObjectAddress>& created);

  // Sends the event with its translation, then the rows, and then what has to follow those.
  void send(core::Event& event, const TableChanges& tables);

  const std::vector<Oid>& new_tables() const { return changes_.new_tables; }
  bool does_nothing() const;

 private:
  core::PublicationNames publications_;
  translate::Changes changes_;
};

// Sends an event of its own for the changes that no statement's event has carried. If they are not to be sent, it only
// takes note of them.
void finish_translation(bool send);

// For ddlrepl.publish: fails unless the publication can translate.
void check_translatable(const catalog::Publication& publication, bool roles);

// After ddlrepl.publications has changed: starts, renews or ends the record of what has been translated.
void follow_translating_publications();

}  // namespace ddlrepl::capture
