// Gives events the translation that stock PostgreSQL subscribers of a Babelfish server run.
#pragma once

#include "capture/table_changes.hpp"
#include "dialect/dialect.hpp"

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
  dialect::Translated changes_;
};

// For ddlrepl.publish: fails unless the publication can translate.
void check_translatable(const catalog::Publication& publication, bool roles);

}  // namespace ddlrepl::capture
