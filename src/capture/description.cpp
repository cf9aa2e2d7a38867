#include "capture/description.hpp"

#include "catalog/bare_columns.hpp"
#include "catalog/definition.hpp"
#include "catalog/outbox.hpp"
#include "core/projection.hpp"
#include "pg/compat.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::capture {
namespace {

using catalog::Subject;
using core::Action;

void add_version(Oid extension, core::ExtensionVersions& versions) {
  const auto row =
      pg::query("SELECT extname, extversion FROM pg_extension WHERE oid = $1::oid", {std::to_string(extension)}).at(0);
  versions.by_name[row[0]] = row[1];
  versions.server_major = pg::compat::kMajor;
}

// Nothing has to be hidden from a partial publication that does not get the event. Call this once it is addressed.
catalog::Publications possible_receivers(const SchemaStatement& statement) {
  const core::PublicationNames audience = core::audience_of(statement.event);
  catalog::Publications receivers;
  for (const catalog::Publication& publication : *statement.publications)
    if (!publication.is_partial() || core::contains(audience, publication.name)) receivers.push_back(publication);
  return receivers;
}

// Of an extension's script, only the extensions are listed, since their members differ between versions.
void list_objects(SchemaStatement& statement, const Touched& touched, std::vector<core::Object>& objects,
                  core::ExtensionVersions& versions) {
  const statements::Operations& operations = statement.operations;
  const bool with_shapes = operations.if_not_exists(statement.tree) || operations.adds_if_not_exists(statement.tree);
  const catalog::Publications receivers = possible_receivers(statement);
  for (const Subjects* subjects : {&touched.named, &touched.created}) {
    for (const Subject& subject : *subjects) {
      if (subject.audience.empty() || (statement.script && subject.address.classId != ExtensionRelationId)) continue;
      if (statement.rebuilt && statement.rebuilt->was_invalid({subject.object.schema, subject.object.name})) continue;
      objects.push_back(subject.object);
      catalog::hide_from_others(subject, receivers, statement.event.hidden);
      if (with_shapes && pg::is_relation(subject.address))
        objects.back().shape = catalog::shape_of(subject.address.objectId);
      if (statement.script) add_version(subject.address.objectId, versions);
    }
  }
}

void describe_move(const SchemaStatement& statement, const Subject& before, core::SchemaChange& change) {
  const std::string schema = statement.moves.new_schema;
  const Subject after = catalog::subject_for(before.address, Action::changed, *statement.publications);
  if (after.local)
    pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
              .text = "cannot replicate a move into schema " + pg::quoted(schema),
              .hint = "Choose another schema."});
  if (after.audience.size() < statement.event.context.publications.size()) core::add_all(change.new_schemas, {schema});
  if (before.audience.empty()) change.objects.push_back(before.object);
}

// Subscribers have no temporary table, table outside the scope, invalid index or withheld constraint for LIKE to copy
// from.
bool copies_what_subscribers_lack(const SchemaStatement& statement, const statements::Rewrite& rewrite) {
  return std::ranges::any_of(rewrite.like_sources(), [&](Oid source) {
    const Subject subject =
        catalog::subject_for(pg::relation_address(source), Action::changed, *statement.publications);
    const auto has_source = [&](const std::string& name) { return core::contains(subject.audience, name); };
    const auto has_bare_columns = [&](const catalog::Publication& one) {
      return !catalog::bare_columns(one, source).empty();
    };
    return catalog::has_invalid_index(source) || std::ranges::any_of(*statement.publications, has_bare_columns) ||
           !std::ranges::all_of(statement.event.context.publications, has_source);
  });
}

bool is_sent_as_definitions(const SchemaStatement& statement) {
  const auto* rewrite = std::get_if<statements::Rewrite>(&statement.wording);
  return rewrite != nullptr && (statement.operations.replays_from_catalogs || rewrite->is_sent_as_definition() ||
                                copies_what_subscribers_lack(statement, *rewrite));
}

std::vector<core::Command> definitions_of(const Subjects& created) {
  core::Strings definition;
  for (const Subject& subject : created)
    if (pg::is_relation(subject.address) && subject.address.objectId == subject.place.table) {
      const catalog::TableDefinition read = catalog::define_table(subject.place.table);
      for (const core::Strings& part : {read.table, read.parents, read.foreign_keys}) core::add_all(definition, part);
    }
  return catalog::qualified_steps(definition);
}

}  // namespace

std::vector<core::Command> commands_for(SentStatement& statement, const statements::Objects& created) {
  core::Event& event = statement.event;
  if (statement.in_dialect() != nullptr) return statement.in_dialect()->complete(event, created);
  const auto& rewrite = std::get<statements::Rewrite>(statement.wording);
  // A function's body may use tables that subscribers lack.
  if (rewrite.has_function_body() && !core::contains(rewrite.settings_from_current(), "check_function_bodies") &&
      (pg::has_temporary_schema() || catalog::has_partial_scope(*statement.publications)))
    event.context.settings["check_function_bodies"] = "off";
  std::vector<core::Command> commands = rewrite.replayed();
  if (commands.size() == 1 && commands.front().sql == event.ddl_text) commands.clear();
  return commands;
}

core::Outcome outcome_of(SchemaStatement& statement, const Subjects& created) {
  return statement.changes.to_send(created, possible_receivers(statement), statement.event.hidden);
}

core::SchemaChange describe_change(SchemaStatement& statement, const Touched& touched, TableChanges& tables) {
  core::SchemaChange change;
  const catalog::Effects& effects = statement.effects;
  if (!statement.script && effects.any())
    change.needed_schemas = catalog::check_dependencies(effects, statement.event.search_path);
  if (statement.operations.defines_columns) rows::refuse_generated_oids(effects);

  if (statement.membership) statement.membership->compare(tables, change.new_schemas);
  tables.add_affected(statement.tree, touched.named, touched.created, effects);
  if (statement.new_values)
    for (const auto& [table, need] : statement.new_values->decide(effects, *statement.publications, change))
      tables.resend(table, need);
  if (statement.operations.fills_view)
    tables.send_view(touched.named.empty() ? touched.created : touched.named, statement.reads, change);
  for (const catalog::Publication& publication : *statement.publications)
    if (publication.is_partial() && change.view_digest && !change.filled_view)
      statement.event.hidden[publication.name].view_rows =
          rows::reads_unsent_values(pg::find_relation(change.view_digest->view), publication, statement.reads);
  change.tables = tables.take();

  if (statement.moves.new_schema != nullptr) describe_move(statement, touched.named.front(), change);
  list_objects(statement, touched, change.objects, change.extensions);
  change.steps =
      is_sent_as_definitions(statement) ? definitions_of(touched.created) : commands_for(statement, effects.created);
  statement.custom_settings.add_to(statement.event.context.settings);
  if (statement.in_dialect() != nullptr)
    for (const ObjectAddress& object : statement.in_dialect()->altered_unreported())
      statement.changes.note(OAT_POST_ALTER, object);
  if (!statement.script) change.outcome = outcome_of(statement, touched.created);
  statement.order->complete(change, statement.event.hidden);
  return change;
}

core::Event describe_script_end(SchemaStatement& statement, const Touched& touched, TableChanges& tables) {
  core::ScriptEnd end;
  tables.add_affected(statement.tree, touched.named, touched.created, statement.effects);
  statement.script.value().close(tables);
  end.tables = tables.take();
  list_objects(statement, touched, end.objects, end.extensions);
  core::Event event =
      catalog::start_bookkeeping("end of the script of event " + std::to_string(statement.event.id), std::move(end));
  event.context.publications = statement.event.context.publications;
  event.hidden = statement.event.hidden;
  return event;
}

}  // namespace ddlrepl::capture
