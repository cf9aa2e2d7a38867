#include "capture/pipeline.hpp"

#include "capture/audience.hpp"
#include "capture/bringing.hpp"
#include "capture/checks.hpp"
#include "capture/configuration.hpp"
#include "capture/description.hpp"
#include "capture/hold.hpp"
#include "capture/older_followers.hpp"
#include "capture/sent_ahead.hpp"
#include "capture/table_changes.hpp"
#include "capture/translation.hpp"
#include "capture/unseen.hpp"
#include "catalog/bare_columns.hpp"
#include "catalog/database_access.hpp"
#include "catalog/identity.hpp"
#include "catalog/outbox.hpp"
#include "catalog/owner_changes.hpp"
#include "core/projection.hpp"
#include "pg/compat.hpp"
#include "pg/session.hpp"
#include "statements/parts.hpp"
#include "statements/watch.hpp"
#include "store/extension.hpp"

extern "C" {
#include "parser/parser.h"
}

namespace ddlrepl::capture {
namespace {

using core::StatementClass;

Subjects named_subjects(const SchemaStatement& statement) {
  Subjects subjects;
  for (const ObjectAddress& address : statements::named_objects(statement.tree))
    subjects.push_back(catalog::subject_for(address, statement.operations.action, *statement.publications));
  return subjects;
}

void read_text(SentStatement& statement, const Source& source) {
  const std::size_t offset = core::statement_span(source.text, source.location, source.length).begin;
  core::Event& event = statement.event;
  const bool conforming = statements::parsed_with_conforming_strings(source.tree, event.ddl_text);
  if (conforming != standard_conforming_strings)
    event.context.settings["standard_conforming_strings"] = conforming ? "on" : "off";
  const statements::Rewrite& rewrite = [&]() -> const statements::Rewrite& {
    const pg::Swap<bool> strings(standard_conforming_strings, conforming);
    return statement.wording.emplace<statements::Rewrite>(source.tree, event.ddl_text, offset);
  }();
  event.ddl_text = rewrite.shown();
  for (const std::string& name : rewrite.settings_from_current())
    if (const auto value = pg::setting(name.c_str())) event.context.settings[name] = *value;
}

// Remembers what the statement is about to take away or change.
void look_before(SchemaStatement& statement) {
  const statements::Operations& operations = statement.operations;
  const catalog::Publications& publications = *statement.publications;
  survey_unknown_needs(publications);
  statement.moves = operations.moves(statement.tree);
  if (statement.moves.new_schema != nullptr && catalog::has_partial_scope(publications))
    prepare_move(statements::named_objects(statement.tree).front(), statement.moves.new_schema, publications);
  if (statement.in_dialect() != nullptr || operations.names_are_gone_afterwards)
    statement.named = named_subjects(statement);
  operations.prepare_parts(statement.tree, statement.named.value_or(Subjects()), *statement.publications,
                           statement.effects);
  if (operations.cascades(statement.tree) && catalog::has_partial_scope(publications)) {
    if (!statement.effects.scope) statements::watch_drops(publications, true, statement.effects);
    statement.changes.set_scopes(&statement.effects.scope.value());
  }
  statement.listings.make_way_for(statement.tree, publications);
  statement.bare.look_before(statement.tree, publications);
  if (auto* alter = AS(AlterTableStmt, statement.tree)) {
    catalog::release_identities_for(alter);
    statement.new_values.emplace(alter);
  }
  if (statement.moves.new_schema != nullptr)
    rows::lock_entering_partitions(statement.moves.tables.front(), statement.moves.new_schema, *statement.publications);
  if (!statement.moves.tables.empty()) statement.membership.emplace(statement.moves, *statement.publications);
  statements::watch_changes(statement.tree, statement.changes);
  if (operations.runs_script) statement.script.emplace();
  statement.fills_next_table = operations.fills_new_table(statement.tree);
}

// A migration that rebuilds a table begins with a table LIKE it, and then copies the rows.
void hide_as_like_sources_do(const SchemaStatement& statement) {
  const auto* rewrite = std::get_if<statements::Rewrite>(&statement.wording);
  const auto* create = AS(CreateStmt, statement.tree);
  if (rewrite == nullptr || create == nullptr || rewrite->like_sources().empty() || !statement.effects.any()) return;
  const Oid table = pg::find_relation(create->relation);
  for (const catalog::Publication& publication : *statement.publications) {
    catalog::Terms terms{.adds_columns = true};
    for (Oid source : rewrite->like_sources()) core::add_all(terms.unsent, catalog::bare_columns(publication, source));
    if (!terms.unsent.empty() && publication.in_own_scope({PG(get_rel_namespace(table)), table}))
      store::store_terms(publication.name, table, terms);
  }
}

void send_schema_change(SchemaStatement& statement) {
  statement.listings.restore();
  hide_as_like_sources_do(statement);
  for (Oid table : statement.effects.unmarked) catalog::forget_identity(table);
  const Touched touched{
      .named = statement.named ? *statement.named : named_subjects(statement),
      .created = catalog::subjects_for(statement.effects.created, core::Action::created, *statement.publications)};
  if (did_nothing(statement, touched)) return;
  check_subjects(statement, touched);

  const bool ends_script = statement.script && statement.script->is_open();
  if (!ends_script) address(statement, touched);
  if (core::audience_of(statement.event).empty()) return;

  warn_of_older_followers(statement);
  const auto publications = catalog::publications();  // Renaming a schema may have changed them.
  if (!statement.script && catalog::has_partial_scope(*publications)) {
    bring_needs_of(statement.effects.created, *publications);
    bring_needs_of(statement.effects.altered, *publications);
  }
  TableChanges tables(*publications);
  Translation translation(tables, statement.effects.created);
  if (ends_script)
    statement.event = describe_script_end(statement, touched, tables);
  else
    statement.event.context.body = describe_change(statement, touched, tables);
  statement.listings.check_identities();
  if (!ends_script) statement.bare.adapt(statement.event, statement.tree, statement.effects, *publications);

  translation.send(statement.event, tables);
  if (statement.membership) statement.membership->send_column_changes();
}

void send(SchemaStatement& statement) {
  if (statement.moves.changes_partitions) PG(pg::compat::refresh_published_partitions());
  send_schema_change(statement);
  if (statement.rebuilt) statement.rebuilt->send_effects(*statement.publications);
}

void send(MaintenanceStatement& statement) { statement.maintenance.send_effects(*statement.publications); }

void send(const DatabaseStatement& statement) { catalog::send_database_changes(*statement.publications, true); }

void send(RoleStatement& statement) {
  core::RoleChange change{.steps = commands_for(statement)};
  const std::optional<core::Strings> plain_grants = statement.changes.value().take_as_sent();
  if (pg::compat::kMajor >= core::kFirstMajorWithGrantors && statement.operations.only_grants_roles(statement.tree))
    change.steps_without_grantors = plain_grants;
  const bool suits_every_version = change.steps_without_grantors.has_value();
  catalog::address_role_change(statement.event, std::move(change), *statement.publications);
  if (catalog::send(statement.event, *statement.publications) && !suits_every_version)
    warn_of_older_followers(statement);
}

void send(const PublicationStatement& statement) {
  follow_publication_change(statement.tree);
  if (statement.membership) statement.membership->send();
}

// The base of this type that a statement has, or null.
template <class Base>
Base* as(RunningStatement& running) {
  return std::visit(
      [](auto& statement) -> Base* {
        if constexpr (std::is_convertible_v<decltype(&statement), Base*>) return &statement;
        return nullptr;
      },
      running);
}

}  // namespace

Capture::Capture(const Source& source, StatementClass statement_class,
                 std::shared_ptr<const catalog::Publications> publications)
    : statement_(std::in_place_type<DatabaseStatement>, source.tree, publications), in_dialect_(source.in_dialect) {
  Node* tree = statements::unwrap_explain(source.tree);
  if (statement_class == StatementClass::maintenance) {
    statement_.emplace<MaintenanceStatement>(tree, std::move(publications));
  } else if (statement_class == StatementClass::database) {
    wait_while_held();
    catalog::send_cluster_changes(*publications);  // Earlier changes have another author.
  } else if (statement_class == StatementClass::publication) {
    auto& statement = statement_.emplace<PublicationStatement>(tree, std::move(publications));
    start(statement, source);
    survey_unknown_needs(*statement.publications);
    statement.membership.emplace(statement.operations.moves(tree), *statement.publications);
  } else if (statement_class == StatementClass::role) {
    auto& statement = statement_.emplace<RoleStatement>(tree, std::move(publications));
    start_sent(statement, source);
    catalog::send_cluster_changes(*statement.publications);
    statement.changes.emplace();
  } else {
    auto& statement = statement_.emplace<SchemaStatement>(tree, std::move(publications));
    start_sent(statement, source);
    look_before(statement);
  }
}

void Capture::start(OrderedStatement& statement, const Source& source) {
  const auto at_first_commit = [this, &statement] {
    if (!statements::ConcurrentDetach::is_one(statement.tree)) return finish();
    statement.order->send_first_step_of_detach(std::get<SchemaStatement>(statement_));
  };
  statements::Reach reach = statements::reach_of(statement.tree, *statement.publications);
  // A database's users and roles travel with its schemas.
  if (in_dialect_ && reach == statements::Reach::node) reach = statements::Reach::subscribers;
  if (reach != statements::Reach::session) wait_while_held();
  statement.order = std::make_unique<CommitOrder>(statement, source, reach, at_first_commit);
  // Unseen statements have to name objects as they are called before this one. DROP INDEX CONCURRENTLY fails in a
  // transaction that has written anything.
  const auto* drop = AS(DropStmt, statement.tree);
  if (reach != statements::Reach::session && (drop == nullptr || !drop->concurrent)) {
    catalog::send_owner_changes(*statement.publications);
    send_unseen_changes(*statement.publications);
  }
  const core::Span span = core::statement_span(source.text, source.location, source.length);
  statement.event = catalog::start_event(GetCommandTagName(PG(CreateCommandTag(statement.tree))),
                                         {source.text + span.begin, span.end - span.begin});
}

void Capture::start_sent(SentStatement& statement, const Source& source) {
  start(statement, source);
  if (!in_dialect_) return read_text(statement, source);
  statement.wording =
      dialect::current().start_statement(statement.tree, source.text, source.parameters, statement.event);
}

SchemaStatement* Capture::script() {
  auto* statement = std::get_if<SchemaStatement>(&statement_);
  return statement != nullptr && statement->script ? statement : nullptr;
}

void Capture::on_call(Oid function) {
  SchemaStatement* statement = unfinished();
  if (statement == nullptr) return;
  statement->custom_settings.before_call(function);
  if (statement->operations.fills_view) statement->reads.note_call(function);
}

void Capture::on_query(const PlannedStmt* plan) {
  if (SchemaStatement* statement = unfinished(); statement != nullptr && statement->operations.fills_view)
    statement->reads.note_query(plan);
}

void Capture::on_object(ObjectAccessType access, const ObjectAddress& object) {
  if (unfinished() == nullptr) return;
  SchemaStatement& statement = *unfinished();
  statement.listings.note(access, object, *statement.publications);
  statement.effects.note(access, object);
  if (!statement.script) statement.changes.note(access, object);
  statement.order->on_object(access, object);
  // ALTER TABLE rebuilds indexes only after it has dropped them, or has begun a rewrite.
  if (statement.new_values && !statement.rebuilt &&
      (access == OAT_DROP || (access == OAT_POST_CREATE && catalog::starts_rewrite(object))))
    statement.rebuilt.emplace(statement.tree);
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
    finished_ = !statement.script;
    statement.script ? on_write(object.objectId) : send_table_ahead(statement, object.objectId);
  }
}

void Capture::on_write(Oid table) {
  SchemaStatement* statement = finished_ ? nullptr : script();
  if (statement == nullptr || !Script::owns(table, *statement->publications)) return;
  statement->script->open(statement->event, *statement->publications);
  statement->script->note_write(table);
}

void Capture::finish() {
  if (auto* schema = as<SchemaStatement>(statement_);
      in_dialect_ && schema != nullptr && OidIsValid(schema->sent_ahead))
    replace_table_sent_ahead(*schema);
  if (std::exchange(finished_, true)) return;
  if (auto* sent = as<SentStatement>(statement_); in_dialect_ && sent != nullptr && !sent->in_dialect()->had_effect())
    return;
  // A statement that commits by itself has no snapshot at this point, and long values cannot be read without one.
  std::optional<pg::FreshSnapshot> snapshot;
  if (!ActiveSnapshotSet()) snapshot.emplace();
  PG(CommandCounterIncrement());
  if (!store::installed()) return refuse_hidden_extension();
  if (auto* ordered = as<OrderedStatement>(statement_); ordered != nullptr) ordered->order->statement_has_run();
  std::visit([](auto& statement) { send(statement); }, statement_);
}

}  // namespace ddlrepl::capture
