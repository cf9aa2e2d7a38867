#include "capture/statement.hpp"

#include "capture/configuration.hpp"
#include "capture/events.hpp"
#include "capture/hold.hpp"
#include "capture/parts.hpp"
#include "pg/compat.hpp"
#include "pg/definition.hpp"
#include "pg/extension.hpp"
#include "pg/identity.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "pg/relations.hpp"

extern "C" {
#include "catalog/pg_constraint.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "parser/parser.h"
}

namespace ddlrepl::capture {
namespace {

using core::Action;
using core::add_all;

std::vector<Subject> named_subjects(Node* tree, const pg::Publications& publications) {
  std::vector<Subject> subjects;
  for (const ObjectAddress& address : babelfish::named_objects(tree))
    subjects.push_back(subject_for(address, IsA(tree, DropStmt) ? Action::dropped : Action::changed, publications));
  return subjects;
}

bool has_partial_scope(const pg::Publications& publications) {
  return std::any_of(publications.begin(), publications.end(), [](auto& p) { return p.captures && !p.all_tables; });
}

bool is_new_table(const Subject& subject) {
  return !subject.local && pg::is_relation(subject.address) && pg::is_table(subject.address.objectId);
}

// A detach that is concurrent leaves a CHECK constraint, and the plain one that replays it does not.
core::Strings checks_of(const RangeVar* table) {
  return pg::query_column(
      "SELECT format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I, ADD CONSTRAINT %2$I %s', conrelid::regclass, "
      "conname, pg_get_constraintdef(oid)) FROM pg_constraint c WHERE conrelid = $1::oid AND contype = 'c' "
      "AND oid = (SELECT max(oid) FROM pg_constraint WHERE conrelid = c.conrelid AND contype = 'c')",
      {std::to_string(PG(RangeVarGetRelid(table, NoLock, true)))});
}

bool mentions_if_not_exists(Node* tree) {
  const auto* alter = AS(AlterTableStmt, tree);
  if (alter == nullptr) return pg::has_if_not_exists(tree);
  const auto commands = pg::items<AlterTableCmd>(alter->cmds);
  return std::any_of(commands.begin(), commands.end(),
                     [](const AlterTableCmd* c) { return c->subtype == AT_AddColumn && c->missing_ok; });
}

}  // namespace

RunningStatement::RunningStatement(const Source& source, pg::Kind kind,
                                   std::shared_ptr<const pg::Publications> publications)
    : tree_(pg::unwrap_explain(source.tree)), kind_(kind), publications_(std::move(publications)) {
  const core::Span span = core::statement_span(source.text, source.location, source.length);
  const std::string text(source.text + span.begin, span.end - span.begin);
  if (kind_ == pg::Kind::maintenance) {
    maintenance_.emplace(tree_);
    return;
  }
  wait_while_held();
  event_ = start_event(GetCommandTagName(PG(CreateCommandTag(tree_))), text);
  if (kind_ == pg::Kind::publication) {
    membership_.emplace(tree_, *publications_);
    return;
  }

  if (source.tsql)
    tsql_.emplace(tree_, source.text, source.parameters, event_);
  else
    read_text(source, span.begin);
  if (kind_ == pg::Kind::role) return;

  if (tsql_ || IsA(tree_, DropStmt) || IsA(tree_, RenameStmt) || IsA(tree_, AlterObjectSchemaStmt))
    named_ = named_subjects(tree_, *publications_);
  const auto* drop = AS(DropStmt, tree_);
  const auto* drop_owned = AS(DropOwnedStmt, tree_);
  const auto is_local = [](const Subject& subject) { return subject.local; };
  if (drop_owned != nullptr || drop != nullptr) {
    const bool partial = has_partial_scope(*publications_);
    if (drop_owned != nullptr && partial) effects_.granted = granted_to(drop_owned->roles, *publications_);
    if (partial || (drop != nullptr && std::any_of(named_->begin(), named_->end(), is_local))) {
      effects_.scope = *publications_;
      const bool tables = drop == nullptr || drop->behavior == DROP_CASCADE ||
                          std::any_of(named_->begin(), named_->end(), [](auto& s) { return s.audience.empty(); });
      if (tables)
        for (pg::Publication& publication : *effects_.scope) publication.freeze();
    }
  }
  if (auto* alter = AS(AlterTableStmt, tree_)) rows_.emplace(alter);
  if (IsA(tree_, AlterTableStmt) || IsA(tree_, AlterObjectSchemaStmt)) membership_.emplace(tree_, *publications_);
  if (IsA(tree_, CreateExtensionStmt) || IsA(tree_, AlterExtensionStmt)) script_.emplace();
  if (auto* create = AS(CreateTableAsStmt, tree_)) table_as_ = create->objtype == OBJECT_TABLE;
}

void RunningStatement::read_text(const Source& source, std::size_t offset) {
  const bool conforming = parsed_with_conforming_strings(source.tree, event_.ddl_text);
  if (conforming != standard_conforming_strings)
    event_.context.settings["standard_conforming_strings"] = conforming ? "on" : "off";
  {
    const pg::Swap<bool> strings(standard_conforming_strings, conforming);
    rewrite_.emplace(source.tree, event_.ddl_text, offset);
  }
  event_.ddl_text = rewrite_->shown();
  for (const std::string& name : rewrite_->settings_from_current())
    if (const auto value = pg::setting(name.c_str())) event_.context.settings[name] = *value;
}

void RunningStatement::on_object(ObjectAccessType access, const ObjectAddress& object) {
  if (finished_ || kind_ != pg::Kind::schema) return;
  effects_.note(access, object);
  // ALTER TABLE rebuilds indexes only after it has dropped them, or has begun a rewrite.
  if (rows_ && !maintenance_ && (access == OAT_DROP || (access == OAT_POST_CREATE && pg::starts_rewrite(object))))
    maintenance_.emplace(tree_);
  if (access != OAT_POST_CREATE || object.classId != RelationRelationId) return;
  if (object.objectSubId != 0 && rows_) {
    rows_->note_column(object.objectId, static_cast<AttrNumber>(object.objectSubId));
    // The table is locked by now, and the caches have not yet forgotten it.
    if (!named_)
      if (auto named = named_subjects(tree_, *publications_); named.front().address.objectId == object.objectId)
        named_ = std::move(named);
  }
  if (object.objectSubId == 0 && std::exchange(table_as_, false)) {
    PG(CommandCounterIncrement());
    script_ ? on_write(object.objectId) : send_table_ahead(object.objectId);
  }
}

void RunningStatement::on_write(Oid table) {
  if (finished_ || !script_ || !Script::owns(table, *publications_)) return;
  open_script();
  script_->note_write(table);
}

void RunningStatement::open_script() {
  if (script_->is_open() || !creating_extension) return;
  script_->set_open();
  event_.context.publications =
      subject_for({ExtensionRelationId, CurrentExtensionObject, 0}, Action::changed, *publications_).audience;
  event_.context.phase = core::Phase::script;
  send(event_, *publications_);
}

// The rows of CREATE TABLE AS are logged while it runs, so a plain definition goes ahead of them.
void RunningStatement::send_table_ahead(Oid table) {
  finished_ = true;
  const Subject subject = subject_for(pg::relation_address(table), Action::created, *publications_);
  if (subject.audience.empty()) return;
  TableChanges tables(*publications_);
  tables.add_new(table);
  tables.put_into(event_.context);
  core::Strings definition = pg::define_table(table);
  for (DefElem* option : pg::items<DefElem>(AS(CreateTableAsStmt, tree_)->into->options))
    if (option->defnamespace != nullptr)  // the TOAST table is not there yet
      definition.push_back("ALTER TABLE " + subject.object.identity + " SET (toast." + pg::identifier(option->defname) +
                           (option->arg == nullptr ? "" : " = " + pg::literal(PG(defGetString(option)))) + ")");
  event_.context.publications = subject.audience;
  event_.context.objects = {subject.object};
  event_.context.steps = qualified_steps(definition);
  send(event_, *publications_);
  sent_ahead_ = table;
}

// After the rows of SELECT INTO, Babelfish adds an IDENTITY column or the default of a ROWVERSION column.
void RunningStatement::replace_table_sent_ahead() {
  const Oid table = std::exchange(sent_ahead_, InvalidOid);
  PG(CommandCounterIncrement());
  core::Strings definition = pg::define_table(table);
  const auto& sent = event_.context.steps;
  if (std::equal(sent.begin(), sent.end(), definition.begin(), definition.end(),
                 [](const core::Command& step, const std::string& sql) { return step.sql == sql; }))
    return;
  core::Event event = start_bookkeeping("final form of the table of event " + std::to_string(event_.id));
  definition.insert(definition.begin(), "DROP TABLE " + pg::qualified(pg::name_of(table)));
  event.context.publications = event_.context.publications;
  event.context.steps = qualified_steps(definition);
  TableChanges tables(*publications_);
  tables.add_new(table);
  if (pg::has_managed_identity(table)) tables.entry(table).identity = core::Identity::full;
  tables.resend(table, "SELECT INTO has added to it");
  tables.put_into(event.context);
  send(event, *publications_);
  resend(tables.resent(), event, *publications_);
}

void RunningStatement::finish() {
  if (tsql_ && OidIsValid(sent_ahead_)) replace_table_sent_ahead();
  if (std::exchange(finished_, true) || (tsql_ && !tsql_->had_effect())) return;
  PG(CommandCounterIncrement());
  if (!pg::installed()) return refuse_hidden_extension();
  if (pg::moves_partition(tree_)) PG(pg::compat::refresh_published_partitions());
  if (kind_ == pg::Kind::schema) send_schema_change();
  if (maintenance_) maintenance_->send_effects(*publications_);
  if (kind_ == pg::Kind::role) send_role_change();
  if (kind_ != pg::Kind::publication) return;

  follow_publication_change(tree_);
  if (!membership_) return;
  const auto current = pg::publications();
  TableChanges tables(*current);
  core::Event event = start_bookkeeping(event_.ddl_text);
  event.context.publications = membership_->compare(tables, event.context);
  tables.put_into(event.context);
  send(event, *current);
}

void RunningStatement::send_role_change() {
  for (const pg::Publication& publication : *publications_)
    if (publication.captures && publication.roles) event_.context.publications.push_back(publication.name);
  event_.context.cluster = pg::system_identifier();
  choose_steps({});
  send(event_, *publications_);
}

void RunningStatement::choose_audience(const std::vector<Subject>& subjects) {
  core::Context& context = event_.context;
  if (!is_divisible(tree_)) {
    if (subjects.empty()) {
      for (const pg::Publication& publication : *publications_)
        if (publication.captures && publication.all_tables) context.publications.push_back(publication.name);
    } else if (!subjects.front().local) {
      for (const Subject& subject : subjects) add_all(context.publications, subject.audience);
    }
    return;
  }
  // The index may be one that subscribers never got, or that the DBA has had to drop there.
  const auto* drop = AS(DropStmt, tree_);
  const bool lenient =
      drop != nullptr && drop->removeType == OBJECT_INDEX &&
      (drop->concurrent || std::any_of(subjects.begin(), subjects.end(), [](auto& s) { return s.invalid; }));
  for (const pg::Publication& publication : *publications_) {
    if (!publication.captures) continue;
    const auto inside = [&](const Subject& subject) { return core::contains(subject.audience, publication.name); };
    if (!lenient && (subjects.empty() ? publication.all_tables : std::all_of(subjects.begin(), subjects.end(), inside)))
      context.publications.push_back(publication.name);
    else if (const core::Strings part = part_for(tree_, publication, subjects, effects_); !part.empty())
      context.parts.push_back({{publication.name}, qualified_steps(part)});
  }
}

void RunningStatement::list_objects(const std::vector<Subject>& named, const std::vector<Subject>& created) {
  const bool shapes = mentions_if_not_exists(tree_);
  for (const auto* subjects : {&named, &created}) {
    for (const Subject& subject : *subjects) {
      if (subject.audience.empty() || (script_ && subject.address.classId != ExtensionRelationId)) continue;
      if (maintenance_ && maintenance_->was_invalid({subject.object.schema, subject.object.name})) continue;
      event_.context.objects.push_back(subject.object);
      if (shapes && pg::is_relation(subject.address))
        event_.context.objects.back().shape = pg::shape_of(subject.address.objectId);
      if (subject.address.classId != ExtensionRelationId || !script_) continue;
      const auto version = pg::query("SELECT extname, extversion FROM pg_extension WHERE oid = $1::oid",
                                     {std::to_string(subject.address.objectId)});
      event_.context.extensions[version.at(0)[0]] = version.at(0)[1];
      event_.context.server_major = pg::compat::kMajor;
    }
  }
}

void RunningStatement::choose_steps(const std::vector<Subject>& created) {
  if (tsql_) return tsql_->complete(event_, effects_.created);
  core::Context& context = event_.context;
  // Subscribers have no temporary or out-of-scope table or invalid index to copy from, and no user mapping to import
  // through.
  const auto& sources = rewrite_->like_sources();
  if (IsA(tree_, ImportForeignSchemaStmt) || std::any_of(sources.begin(), sources.end(), [&](Oid source) {
        const Subject subject = subject_for(pg::relation_address(source), Action::changed, *publications_);
        return has_invalid_index(source) ||
               !std::all_of(context.publications.begin(), context.publications.end(),
                            [&](const std::string& name) { return core::contains(subject.audience, name); });
      })) {
    core::Strings definition;
    for (const Subject& subject : created)
      if (pg::is_relation(subject.address) && subject.address.objectId == subject.place.table)
        for (auto* define : {pg::define_table, pg::define_parents}) add_all(definition, define(subject.place.table));
    context.steps = qualified_steps(definition);
    return;
  }
  const std::string text = rewrite_->replayed();
  if (text != event_.ddl_text) context.steps = {{text}};
  if (const RangeVar* partition = rewrite_->concurrently_detached())
    for (core::Command& step : qualified_steps(checks_of(partition))) context.steps.push_back(std::move(step));
  // A function's body may use such tables too.
  if (IsA(tree_, CreateFunctionStmt) && !core::contains(rewrite_->settings_from_current(), "check_function_bodies") &&
      (pg::has_temporary_schema() || has_partial_scope(*publications_)))
    context.settings["check_function_bodies"] = "off";
}

void RunningStatement::send_schema_change() {
  const pg::Publications& publications = *publications_;
  core::Context& context = event_.context;
  for (Oid table : effects_.unmarked) pg::forget_identity(table);
  std::vector<Subject> named = named_ ? *named_ : named_subjects(tree_, publications);
  const std::vector<Subject> created = subjects_for(effects_.created, Action::created, publications);
  const auto exists = [](const Subject& subject) { return subject.exists; };
  const bool did_something = !effects_.created.empty() || !effects_.altered.empty() || effects_.dropped_anything;
  if (!did_something &&
      (named.empty() ? pg::has_if_not_exists(tree_) : std::none_of(named.begin(), named.end(), exists)))
    return;
  if (IsA(tree_, ImportForeignSchemaStmt) && created.empty()) return;
  if (!named.empty() && std::none_of(named.begin(), named.end(), exists))
    pg::fail({.sqlstate = ERRCODE_T_R_SERIALIZATION_FAILURE,
              .text = "could not tell which object this statement has changed",
              .hint = "Run the statement again.",
              .detail = "Another session may have created it just as the statement began."});
  if (!named.empty() && named.front().local) refuse_own_change(tree_, named.front());

  std::vector<Subject> subjects = named.empty() && !is_divisible(tree_) ? created : named;
  if (IsA(tree_, CallStmt)) subjects = subjects_for(effects_.altered, Action::changed, publications);
  if (!subjects.empty() && !is_divisible(tree_) && !subjects.front().local && has_partial_scope(publications)) {
    if (IsA(tree_, AlterObjectSchemaStmt))
      subjects.push_back(subject_for(named.front().address, Action::changed, publications));
    // A statement on a table outside the scope still reaches its partitions and children inside.
    std::vector<ObjectAddress> reached = effects_.altered;
    for (ObjectAddress object : effects_.created) reached.push_back(object);
    for (Oid table : effects_.trimmed) reached.push_back(pg::relation_address(table));
    for (ObjectAddress& object : reached) object.objectSubId = 0;
    for (Subject& subject : subjects_for(reached, Action::changed, publications))
      subjects.push_back(std::move(subject));
    if (subjects.front().address.classId == NamespaceRelationId && IsA(tree_, RenameStmt))
      subjects.front().audience = follow_schema_rename(subjects.front(), AS(RenameStmt, tree_), publications);
  }
  const bool opened = script_ && script_->is_open();
  if (opened) {
    core::Event close = start_bookkeeping("end of the script of event " + std::to_string(event_.id));
    close.context.publications = context.publications;
    close.context.phase = core::Phase::close;
    event_ = std::move(close);
  } else {
    choose_audience(subjects);
  }
  for (const pg::Publication& publication : publications)
    if (publication.captures && publication.roles && babelfish::is_about_principals(tree_))
      add_all(context.publications, {publication.name});
  if (audience_of(event_).empty()) return;
  if (!script_ && did_something) context.needed_schemas = check_dependencies(effects_, event_.search_path);

  if (IsA(tree_, CreateStmt) || IsA(tree_, AlterTableStmt)) refuse_generated_oids(effects_);

  const auto current = pg::publications();  // a renamed schema may have changed them
  TableChanges tables(*current);
  if (membership_) membership_->compare(tables, context);
  add_tables(named, created, tables);
  if (rows_)
    for (const auto& [table, reason] : rows_->decide(effects_, publications, context)) tables.resend(table, reason);
  if (opened) script_->close(tables);
  tables.put_into(context);

  if (auto* move = AS(AlterObjectSchemaStmt, tree_)) {
    const Subject moved = subject_for(named.front().address, Action::changed, publications);
    if (moved.local)
      pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
                .text = "cannot replicate a move into schema " + pg::quoted(move->newschema),
                .hint = "Choose another schema."});
    if (moved.audience.size() < context.publications.size()) add_all(context.new_schemas, {move->newschema});
    if (named.front().audience.empty()) context.objects.push_back(named.front().object);
  }
  list_objects(named, created);
  if (!opened) choose_steps(created);
  send(event_, *current);
  resend(tables.resent(), event_, *current);
}

// New tables, and those whose replica identity may have to change.
void RunningStatement::add_tables(const std::vector<Subject>& named, const std::vector<Subject>& created,
                                  TableChanges& tables) const {
  std::set<Oid> changed = effects_.trimmed;
  std::set<Oid> keyed;
  for (const Subject& subject : created) {
    if (subject.address.classId != ConstraintRelationId) continue;
    changed.insert(subject.place.table);
    const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, subject.address.objectId);
    if (constraint->contype == CONSTRAINT_PRIMARY && !constraint->condeferrable) keyed.insert(subject.place.table);
  }
  for (const Subject& subject : created) {
    if (!is_new_table(subject) || subject.audience.empty()) continue;
    tables.add_new(subject.address.objectId, keyed.count(subject.address.objectId) > 0);
    changed.erase(subject.address.objectId);
  }
  changed.insert(effects_.widened.begin(), effects_.widened.end());
  for (const ObjectAddress& object : effects_.altered)
    if (object.classId == RelationRelationId && object.objectSubId != 0 && rows_) changed.insert(object.objectId);
  if (pg::has_subcommand(tree_, {AT_ReplicaIdentity}) && pg::is_table(named.front().address.objectId)) {
    pg::apply_identity(named.front().address.objectId, core::Identity::chosen);
    tables.entry(named.front().address.objectId).identity = core::Identity::chosen;
  }
  for (Oid table : changed)
    if (pg::is_table(table)) tables.reconcile_identity(table);
}

}  // namespace ddlrepl::capture
