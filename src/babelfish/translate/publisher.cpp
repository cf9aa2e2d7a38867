#include "babelfish/translate/publisher.hpp"

#include "babelfish/translate/changes.hpp"
#include "capture/translation.hpp"
#include "catalog/outbox.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::translate {

void finish_translation(bool send) {
  if (!has_changes()) return;
  const auto publications = catalog::publications();
  if (catalog::translating(*publications).empty()) return forget_all();
  if (!send) return void(take_changes(false));
  capture::TableChanges tables(*publications);
  capture::Translation translation(tables, {});
  if (translation.does_nothing()) return;
  for (Oid table : translation.new_tables()) tables.add_new(table);
  core::Event event =
      catalog::start_bookkeeping("translation of other changes", core::TableUpdate{.tables = tables.take()});
  for (const core::TableChange& table : event.context.tables())
    for (const catalog::Publication& publication : *publications)
      if (table.resent && publication.captures && core::contains(table.covered_by, publication.name))
        core::add_all(event.context.publications, {publication.name});
  translation.send(event, tables);
}

void follow_translating_publications() {
  if (catalog::translating(*catalog::publications()).empty()) return forget_all();
  const bool is_first = is_unprepared();
  note_everything();
  finish_translation(!is_first);
  const std::string count = pg::query_column("SELECT count(*) FROM ddlrepl.untranslated").at(0);
  if (is_first && count != "0")
    pg::report(WARNING, {.sqlstate = ERRCODE_WARNING,
                         .text = "some objects (" + count + ") are not translated for PostgreSQL subscribers",
                         .hint = "They are listed in ddlrepl.untranslated."});
}

}  // namespace ddlrepl::translate
