#include "capture/script.hpp"

#include "catalog/outbox.hpp"
#include "pg/columns.hpp"

namespace ddlrepl::capture {

bool Script::owns(Oid table, const catalog::Publications& publications) {
  return creating_extension && !catalog::table_entry(table, publications).covered_by.empty() &&
         OidIsValid(PG(getExtensionOfObject(RelationRelationId, table)));
}

void Script::open(core::Event& event, const catalog::Publications& publications) {
  if (open_ || !creating_extension) return;
  open_ = true;
  event.context.publications =
      catalog::subject_for({ExtensionRelationId, CurrentExtensionObject, 0}, core::Action::changed, publications)
          .audience;
  event.context.body = core::ScriptStart{};
  catalog::send(event, publications);
}

void Script::note_write(Oid table) {
  for (Oid member : pg::with_descendants(table)) {
    if (written_.count(member) > 0) continue;
    written_[member] = {pg::name_of(member), pg::column_names(member)};
    // pgoutput then describes the table anew, which makes the apply worker ask again whether it follows it.
    PG(CacheInvalidateRelcacheByRelid(member));
  }
  PG(CommandCounterIncrement());
}

void Script::close(TableChanges& tables) const {
  for (const auto& [table, written] : written_) {
    const Oid now = pg::find_relation(written.name);
    const core::Strings columns = now == table ? pg::column_names(table) : core::Strings();
    if (!std::all_of(written.columns.begin(), written.columns.end(),
                     [&](const std::string& column) { return core::contains(columns, column); }))
      pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
                .text = "cannot replicate an extension script that writes to table " + pg::quoted(written.name.text()) +
                        " and then drops or renames it or one of its columns",
                .hint = "Run the statement on each node by itself, after SET ddlrepl.capture = off, with the table "
                        "outside the publication."});
    tables.resend(table, "an extension's script has written to it");
  }
}

}  // namespace ddlrepl::capture
