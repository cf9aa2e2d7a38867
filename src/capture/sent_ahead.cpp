#include "capture/sent_ahead.hpp"

#include "capture/bringing.hpp"
#include "capture/description.hpp"
#include "capture/table_changes.hpp"
#include "capture/translation.hpp"
#include "catalog/definition.hpp"
#include "catalog/identity.hpp"
#include "catalog/outbox.hpp"
#include "pg/sql.hpp"
#include "rows/refusals.hpp"

namespace ddlrepl::capture {

void send_table_ahead(SchemaStatement& statement, Oid table) {
  const catalog::Publications& publications = *statement.publications;
  const catalog::Subject subject =
      catalog::subject_for(pg::relation_address(table), core::Action::created, publications);
  if (subject.audience.empty()) return;
  rows::refuse_temporary_types(table);
  for (const catalog::Publication& publication : publications) {
    if (!core::contains(subject.audience, publication.name)) continue;
    if (const std::string column = statement.reads.unsent_column(publication); !column.empty())
      pg::fail(
          {.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
           .text = "cannot fill a table of publication " + pg::quoted(publication.name) + " from " + column +
                   " that it does not send",
           .hint = "Leave the column out.  Or create the table WITH NO DATA, hide its columns, and then fill it."});
    bring_needs_of_table(table, publication);
  }
  TableChanges tables(publications);
  Translation translation(tables, {});
  tables.add_new(table);
  core::Strings definition = catalog::define_table(table).table;
  // The TOAST table is not there yet, so its options come from the statement.
  for (DefElem* option : pg::items<DefElem>(AS(CreateTableAsStmt, statement.tree)->into->options))
    if (option->defnamespace != nullptr)
      definition.push_back("ALTER TABLE " + subject.object.identity + " SET (toast." + pg::identifier(option->defname) +
                           (option->arg == nullptr ? "" : " = " + pg::literal(PG(defGetString(option)))) + ")");
  statement.event.context.publications = subject.audience;
  auto& change = statement.event.context.body.emplace<core::SchemaChange>();
  change.steps = catalog::qualified_steps(definition);
  change.objects = {subject.object};
  change.tables = tables.take();
  change.outcome = outcome_of(statement, {subject});
  translation.send(statement.event, tables);
  statement.sent_ahead = table;
}

void replace_table_sent_ahead(SchemaStatement& statement) {
  const Oid table = std::exchange(statement.sent_ahead, InvalidOid);
  PG(CommandCounterIncrement());
  core::Strings definition = catalog::define_table(table).table;
  if (std::ranges::equal(statement.event.context.steps(), definition, {}, &core::Command::sql)) return;
  definition.insert(definition.begin(), "DROP TABLE " + pg::qualified(pg::name_of(table)));
  TableChanges tables(*statement.publications);
  tables.add_new(table);
  if (catalog::has_managed_identity(table)) tables.entry(table).identity = core::Identity::full;
  tables.resend(table, "SELECT INTO has added to it");
  Translation translation(tables, {});
  core::Event event = catalog::start_bookkeeping(
      "final form of the table of event " + std::to_string(statement.event.id),
      core::TableUpdate{.steps = catalog::qualified_steps(definition), .tables = tables.take()});
  event.context.publications = statement.event.context.publications;
  translation.send(event, tables);
}

}  // namespace ddlrepl::capture
