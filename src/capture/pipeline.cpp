#include "capture/pipeline.hpp"

#include "capture/audience.hpp"
#include "capture/checks.hpp"
#include "capture/configuration.hpp"
#include "capture/description.hpp"
#include "capture/hold.hpp"
#include "capture/older_followers.hpp"
#include "capture/sent_ahead.hpp"
#include "capture/table_changes.hpp"
#include "capture/translation.hpp"
#include "catalog/database_access.hpp"
#include "catalog/extension.hpp"
#include "catalog/identity.hpp"
#include "catalog/outbox.hpp"
#include "pg/compat.hpp"
#include "pg/session.hpp"
#include "statements/watch.hpp"

extern "C" {
#include "parser/parser.h"
}

namespace ddlrepl::capture {
namespace {

using core::StatementClass;

Subjects named_subjects(const RunningStatement& statement) {
  Subjects subjects;
  for (const ObjectAddress& address : statements::named_objects(statement.tree))
    subjects.push_back(catalog::subject_for(address, statement.operations.action, *statement.publications));
  return subjects;
}

void read_text(RunningStatement& statement, const Source& source, std::size_t offset) {
  core::Event& event = statement.event;
  const bool conforming = statements::parsed_with_conforming_strings(source.tree, event.ddl_text);
  if (conforming != standard_conforming_strings)
    event.context.settings["standard_conforming_strings"] = conforming ? "on" : "off";
  const statements::Rewrite& rewrite = [&]() -> const statements::Rewrite& {
    const pg::Swap<bool> strings(standard_conforming_strings, conforming);
    return statement.rewrite.emplace(source.tree, event.ddl_text, offset);
  }();
  event.ddl_text = rewrite.shown();
  for (const std::string& name : rewrite.settings_from_current())
    if (const auto value = pg::setting(name.c_str())) event.context.settings[name] = *value;
}

// Remembers what the statement is about to take away or change.
void look_before(RunningStatement& statement) {
  const statements::Operations& operations = statement.operations;
  if (statement.tsql || operations.names_are_gone_afterwards) statement.named = named_subjects(statement);
  operations.prepare_parts(statement.tree, statement.named.value_or(Subjects()), *statement.publications,
                           statement.effects);
  if (auto* alter = AS(AlterTableStmt, statement.tree)) {
    catalog::release_identities_for(alter);
    statement.new_values.emplace(alter);
  }
  statement.moves = operations.moves(statement.tree);
  if (statement.moves.new_schema != nullptr)
    rows::lock_entering_partitions(statement.moves.tables.front(), statement.moves.new_schema, *statement.publications);
  if (!statement.moves.tables.empty()) statement.membership.emplace(statement.moves, *statement.publications);
  statements::watch_changes(statement.tree, statement.changes);
  if (operations.runs_script) statement.script.emplace();
  statement.fills_next_table = operations.fills_new_table(statement.tree);
}

void send_schema_change(RunningStatement& statement) {
  for (Oid table : statement.effects.unmarked) catalog::forget_identity(table);
  const Touched touched{
      .named = statement.named ? *statement.named : named_subjects(statement),
      .created = catalog::subjects_for(statement.effects.created, core::Action::created, *statement.publications)};
  if (did_nothing(statement, touched)) return;
  check_subjects(statement, touched);

  const bool ends_script = statement.script && statement.script->is_open();
  if (!ends_script) address(statement, touched);
  if (catalog::audience_of(statement.event).empty()) return;

  warn_of_older_followers(statement);
  const auto publications = catalog::publications();  // Renaming a schema may have changed them.
  TableChanges tables(*publications);
  Translation translation(tables, statement.effects.created);
  if (ends_script)
    statement.event = describe_script_end(statement, touched, tables);
  else
    statement.event.context.body = describe_change(statement, touched, tables);

  translation.send(statement.event, tables);
}

void send_role_change(RunningStatement& statement) {
  core::Context& context = statement.event.context;
  for (const catalog::Publication& publication : *statement.publications)
    if (publication.captures && publication.roles) context.publications.push_back(publication.name);
  context.body = core::RoleChange{.steps = commands_for(statement, {}),
                                  .cluster = catalog::system_identifier(),
                                  .server_major = pg::compat::kMajor};
  if (catalog::send(statement.event, *statement.publications)) warn_of_older_followers(statement);
}

void send_publication_change(const RunningStatement& statement) {
  follow_publication_change(statement.tree);
  if (!statement.membership) return;
  const auto publications = catalog::publications();
  TableChanges tables(*publications);
  core::TableUpdate update;
  const core::PublicationNames audience = statement.membership->compare(tables, update.new_schemas);
  update.tables = tables.take();
  core::Event event = catalog::start_bookkeeping(statement.event.ddl_text, std::move(update));
  event.context.publications = audience;
  catalog::send(event, *publications);
}

}  // namespace

Capture::Capture(const Source& source, StatementClass statement_class,
                 std::shared_ptr<const catalog::Publications> publications)
    : statement_{.tree = statements::unwrap_explain(source.tree),
                 .operations = statements::operations_for(statements::unwrap_explain(source.tree)),
                 .statement_class = statement_class,
                 .publications = std::move(publications)} {
  Node* tree = statement_.tree;
  if (statement_class == StatementClass::maintenance) {
    statement_.maintenance.emplace(tree);
    return;
  }
  wait_while_held();
  if (statement_class == StatementClass::database) {
    catalog::send_database_changes(*statement_.publications);  // Earlier changes have another author.
    return;
  }
  if (!source.tsql) statement_.order = std::make_unique<CommitOrder>(statement_, source, [this] { finish(); });
  const core::Span span = core::statement_span(source.text, source.location, source.length);
  statement_.event = catalog::start_event(GetCommandTagName(PG(CreateCommandTag(tree))),
                                          {source.text + span.begin, span.end - span.begin});
  if (statement_class == StatementClass::publication) {
    statement_.membership.emplace(statement_.operations.moves(tree), *statement_.publications);
    return;
  }
  if (source.tsql)
    statement_.tsql.emplace(tree, source.text, source.parameters, statement_.event);
  else
    read_text(statement_, source, span.begin);
  if (statement_class == StatementClass::schema) look_before(statement_);
}

void Capture::on_object(ObjectAccessType access, const ObjectAddress& object) {
  RunningStatement& statement = statement_;
  if (statement.finished || statement.statement_class != StatementClass::schema) return;
  statement.effects.note(access, object);
  if (!statement.script) statement.changes.note(access, object);
  if (statement.order) statement.order->on_object(access, object);
  // ALTER TABLE rebuilds indexes only after it has dropped them, or has begun a rewrite.
  if (statement.new_values && !statement.maintenance &&
      (access == OAT_DROP || (access == OAT_POST_CREATE && catalog::starts_rewrite(object))))
    statement.maintenance.emplace(statement.tree);
  if (access != OAT_POST_CREATE || object.classId != RelationRelationId) return;
  if (object.objectSubId != 0 && statement.new_values) {
    statement.new_values->note_column(object.objectId, static_cast<AttrNumber>(object.objectSubId));
    // Looking the table up is cheapest now: it is locked, and the caches have not yet forgotten it.
    if (!statement.named)
      if (Subjects named = named_subjects(statement); named.front().address.objectId == object.objectId)
        statement.named = std::move(named);
  }
  if (object.objectSubId == 0 && std::exchange(statement.fills_next_table, false)) {
    PG(CommandCounterIncrement());
    statement.script ? on_write(object.objectId) : send_table_ahead(statement, object.objectId);
  }
}

void Capture::on_write(Oid table) {
  if (statement_.finished || !statement_.script || !Script::owns(table, *statement_.publications)) return;
  statement_.script->open(statement_.event, *statement_.publications);
  statement_.script->note_write(table);
}

void Capture::finish() {
  RunningStatement& statement = statement_;
  if (statement.tsql && OidIsValid(statement.sent_ahead)) replace_table_sent_ahead(statement);
  if (std::exchange(statement.finished, true) || (statement.tsql && !statement.tsql->had_effect())) return;
  PG(CommandCounterIncrement());
  if (!catalog::installed()) return refuse_hidden_extension();
  if (statement.order) statement.order->statement_has_run();
  if (statement.moves.changes_partitions) PG(pg::compat::refresh_published_partitions());
  if (statement.statement_class == StatementClass::schema) send_schema_change(statement);
  if (statement.statement_class == StatementClass::role) send_role_change(statement);
  if (statement.statement_class == StatementClass::database)
    catalog::send_database_changes(*statement.publications, true);
  if (statement.statement_class == StatementClass::publication) send_publication_change(statement);
  if (statement.maintenance) statement.maintenance->send_effects(*statement.publications);
}

}  // namespace ddlrepl::capture
