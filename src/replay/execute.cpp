#include "replay/execute.hpp"

#include "catalog/identity.hpp"
#include "catalog/objects.hpp"
#include "catalog/publications.hpp"
#include "core/settings.hpp"
#include "dialect/dialect.hpp"
#include "pg/relations.hpp"
#include "pg/sequences.hpp"
#include "pg/sql.hpp"
#include "replay/old_values.hpp"
#include "replay/own_views.hpp"
#include "replay/role_settings.hpp"
#include "replay/verify.hpp"
#include "rows/fills.hpp"
#include "statements/names.hpp"
#include "statements/replay.hpp"
#include "store/extension.hpp"
#include "subscription/owners_code.hpp"
#include "subscription/stale.hpp"

extern "C" {
#include "executor/spi.h"
}

namespace ddlrepl::replay {
namespace {

using core::Language;

bool is_standard(const std::string& name) {
  return std::any_of(core::kSettings.begin(), core::kSettings.end(), [&](auto& known) { return name == known.name; });
}

// A script may need temporary tables, and a superuser cannot be confined. Others leave nothing behind in the worker.
int restrictions(Oid author, Node* tree) {
  return statements::operations_for(tree).runs_script || PG(superuser_arg(author)) ? 0 : SECURITY_RESTRICTED_OPERATION;
}

// What the statement's words stood for on the publisher. The DBA's own SQL means what it means here.
const core::Resolution& resolution_of(const core::Event& event, Trust trust) {
  static const core::Resolution none;
  const auto* change = event.context.as<core::SchemaChange>();
  return change == nullptr || trust == Trust::dba ? none : change->resolution;
}

int publisher_major_of(const core::Event& event, Trust trust) {
  if (trust == Trust::dba) return 0;
  if (const auto* change = event.context.as<core::RoleChange>()) return change->server_major;
  const auto* change = event.context.as<core::SchemaChange>();
  return change != nullptr && change->outcome ? change->outcome->server_major : 0;
}

// The publisher had nothing that depended on what the statement drops, so whatever does here is this node's own.
void make_cascade(Node* tree) {
  if (auto* drop = AS(DropStmt, tree)) drop->behavior = DROP_CASCADE;
  if (auto* drop = AS(DropOwnedStmt, tree)) drop->behavior = DROP_CASCADE;
  if (const auto* alter = AS(AlterTableStmt, tree))
    for (AlterTableCmd* command : pg::items<AlterTableCmd>(alter->cmds))
      if (command->subtype == AT_DropColumn || command->subtype == AT_DropConstraint) command->behavior = DROP_CASCADE;
}

std::string text_of(const RawStmt& statement, const std::string& source) {
  const core::Span span = core::statement_span(source, statement.stmt_location, statement.stmt_len);
  return source.substr(span.begin, span.end - span.begin);
}

}  // namespace

Oid find_author(const core::Event& event) {
  const Oid owner = subscription::my_subscription().owner;
  dialect::current().check_event(event, owner);  // without its database, a user is missing too
  const std::string& name = event.role_name;
  const Oid author = name.size() < NAMEDATALEN ? PG(get_role_oid(name.c_str(), true)) : InvalidOid;
  if (!OidIsValid(author))
    pg::fail({.sqlstate = ERRCODE_UNDEFINED_OBJECT,
              .text = "role " + pg::quoted(name) + " does not exist on this subscriber",
              .hint = "Create the role, or name another in its place with ddlrepl.map_role."});
  if (!PG(pg::compat::can_become(owner, author)))
    pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
              .text = "the subscription's owner " + pg::quoted(pg::role_name(owner)) + " cannot become role " +
                      pg::quoted(name),
              .hint = "Grant that role to the owner, or give the subscription another owner."});
  return author;
}

Execution::Execution(const core::Event& event, subscription::Copies& copies, Editor editor)
    : event_(event), copies_(copies), editor_(std::move(editor)), author_(find_author(event)) {}

void Execution::on_object(ObjectAccessType access, const ObjectAddress& object) {
  if (trust_ == Trust::original) outcome_.note(access, object);
  triggers_.note(access, object);
  if (observer_ != nullptr) observer_->on_object(access, object);
  if (access == OAT_POST_CREATE) catalog::add_created(created_, object);
  if (access == OAT_DROP && object.objectSubId == 0) dropped_.insert(object.objectId);
  if (access == OAT_DROP && pg::is_relation(object) && pg::is_table(object.objectId) &&
      catalog::may_be_marked(object.objectId))
    dropped_tables_.push_back(object.objectId);
}

void Execution::on_write(Oid table) {
  if (trust_ == Trust::dba || !subscription::following(subscription::my_subscription().oid, table).active()) return;
  pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
            .text = "replaying this statement would write to table " + pg::quoted(pg::name_of(table).text()) +
                    " a second time",
            .hint = "Override the event with a statement that does not, such as one WITH NO DATA.",
            .detail = "A function that it calls writes to the table, and the publisher sends those rows too."});
}

void Execution::apply_settings(pg::Settings& settings, Language language) const {
  const auto& listed = event_.context.settings;
  for (const core::Setting& known : core::kSettings) {
    const auto found = listed.empty() ? listed.end() : listed.find(known.name);
    const char* wanted = found == listed.end() ? known.implied : found->second.c_str();
    if (language == Language::qualified && strcmp(known.name, "default_tablespace") == 0) wanted = "";
    const char* current = pg::setting(known);
    if (current == nullptr || strcmp(current, wanted) == 0) continue;
    if (settings.attempt(known.name, wanted) || trust_ == Trust::dba) continue;
    pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE,
              .text = std::string("setting ") + known.name + " cannot be " + pg::quoted(wanted) + " on this subscriber",
              .hint = "The statement ran under that setting.  Create or install what it names."});
  }
  settings.force("search_path", language == Language::qualified ? "pg_catalog" : event_.search_path);
  const pg::Role author(author_);
  for (const auto& [name, value] : listed) {
    if (name == "allow_system_table_mods" && !PG(superuser())) settings.force(name.c_str(), "off");
    if (!is_standard(name) && language != Language::qualified && !is_role_setting(name) &&
        pg::setting(name.c_str()) != value)
      settings.set(name.c_str(), value);
  }
}

void Execution::run(const std::vector<core::Command>& steps, Trust trust) {
  trust_ = trust;
  for (const core::Command& step : steps) {
    const pg::Scratch scratch;
    run_step(step);
    triggers_.settle();
  }
  for (Oid table : std::exchange(dropped_tables_, {})) catalog::forget_identity(table);
}

void Execution::run_step(const core::Command& step) {
  if (step.is_tsql() && event_.dialect == core::Dialect::postgres)
    pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE,
              .text = "malformed event: it has a T-SQL step, but its dialect is postgres"});
  const pg::Clock clock(event_.context.transaction_start, event_.happened_at);
  pg::Settings settings;
  const auto session = dialect::current().start_session(event_, step, subscription::my_subscription().owner);
  apply_settings(settings, step.language);
  session->set_dialect(settings);
  if (step.is_batch_or_call()) {
    if (step.language == Language::tsql_call || trust_ == Trust::dba) copies_.stop_all();
    const pg::Role author(author_, trust_ == Trust::dba ? 0 : SECURITY_LOCAL_USERID_CHANGE);
    const pg::FreshSnapshot snapshot;
    statements::HiddenObjects hidden(resolution_of(event_, trust_).names);
    session->run(step);
    hidden.restore();
    if (trust_ == Trust::dba) ddl_run_.push_back(step);
    return;
  }
  const auto statements = pg::parse(step.sql);
  if (trust_ != Trust::dba && statements.size() != 1)
    pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE, .text = "malformed event: its text is not one statement"});
  for (RawStmt* raw : statements) {
    const RoleSettings role_settings(raw->stmt, event_.context.settings);
    const bool unconfined = session->changes_roles(raw->stmt) || role_settings.needs_free_role();
    const std::size_t created_before = created_.size();
    const pg::Role author(author_, unconfined ? 0 : SECURITY_LOCAL_USERID_CHANGE | restrictions(author_, raw->stmt));
    const pg::FreshSnapshot snapshot;
    const core::StatementClass kind = statements::class_of(raw->stmt);
    if (kind != core::StatementClass::schema && kind != core::StatementClass::role && !unconfined) {
      run_other(raw, step.sql);
      continue;
    }
    if (trust_ == Trust::dba) ddl_run_.push_back({text_of(*raw, step.sql), step.language});
    // The editor knows physical names, which a T-SQL statement has only after analysis. One about logins, users or
    // roles keeps some logical names even then, and runs as it is.
    const bool is_tsql = step.language == Language::tsql_statement;
    if (trust_ != Trust::dba && !is_tsql && !editor_(raw->stmt, step)) continue;
    if (may_lose_own_objects_) make_cascade(raw->stmt);
    statements::HiddenObjects hidden(resolution_of(event_, trust_).names);
    for (Query* query : pg::items<Query>(session->analyze(raw, step.sql.c_str())))
      if (query->utilityStmt != nullptr && (!is_tsql || unconfined || editor_(query->utilityStmt, step)))
        run_statement(query->utilityStmt, *raw, step);
    hidden.restore();
    role_settings.add_to_new_routine(std::span(created_).subspan(created_before));
  }
}

void Execution::run_statement(Node* tree, const RawStmt& place, const core::Command& step) {
  copies_.before_statement(tree);
  subscription::forget_confined_expressions(tree);
  const OwnViews views(tree, std::ranges::any_of(event_.context.tables(), &core::TableChange::resent));
  foreign_keys_.before_statement(tree);
  if (trust_ == Trust::original && !may_lose_own_objects_) require_no_old_values(tree, event_.context);
  if (trust_ == Trust::original) outcome_.before_command(tree);
  const rows::Fills fills(tree, event_.context, trust_ != Trust::dba);
  const std::size_t created_before = created_.size();
  const bool original = trust_ == Trust::original && step.language != Language::qualified;
  const std::string absent = original ? check_targets(tree, event_.context) : "";
  if (observer_ != nullptr) observer_->before_statement(tree, {text_of(place, step.sql), step.language});
  subscription::run_past_stale_rows(tree, [&](Node* attempt) {
    created_.resize(created_before);
    const auto run = [&](Node* node) { pg::run_utility(node, step.sql.c_str(), place.stmt_location, place.stmt_len); };
    statements::replay(attempt, {.resolution = resolution_of(event_, trust_),
                                 .run = run,
                                 .publisher_major = publisher_major_of(event_, trust_)});
  });
  if (statements::operations_for(tree).moves(tree).changes_partitions) PG(pg::compat::refresh_published_partitions());
  if (observer_ != nullptr) observer_->after_statement(tree);
  if (!absent.empty())
    pg::fail({.sqlstate = ERRCODE_UNDEFINED_OBJECT,
              .text = absent + " does not exist on this subscriber",
              .hint = "Create it as the publisher had it."});
  fills.restore_defaults({created_.begin() + static_cast<std::ptrdiff_t>(created_before), created_.end()}, step.sql);
  foreign_keys_.after_statement();
  views.make_again(may_lose_own_objects_);
}

void Execution::run_other(RawStmt* raw, const std::string& sql) {
  const std::string tag = GetCommandTagName(PG(CreateCommandTag(raw->stmt)));
  if (trust_ != Trust::dba)
    pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE,
              .text = "malformed event: " + tag + " is not a statement that ddlrepl sends"});
  if ((IsA(raw->stmt, DoStmt) || IsA(raw->stmt, CallStmt)) && catalog::any_captures(*catalog::publications()))
    pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
              .text = "an override cannot use " + tag + " on a node that is a publisher too",
              .hint = "Write out the statements, so that they can be passed on."});
  copies_.before_statement(raw->stmt);
  const std::string text = text_of(*raw, sql);
  PG(SPI_connect());
  if (PG(SPI_execute(text.c_str(), false, 0)) < 0)
    pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
              .text = "an override cannot use " + tag,
              .hint = "It runs inside the subscription's transaction."});
  PG(SPI_finish());
}

void Execution::create_schemas() {
  for (const std::string& schema : event_.context.new_schemas()) {
    if (OidIsValid(pg::find_schema(schema))) continue;
    const pg::Role owner(subscription::my_subscription().owner);
    pg::query("CREATE SCHEMA " + pg::identifier(schema) + " AUTHORIZATION " + pg::identifier(event_.role_name));
  }
}

void Execution::set_sequences(const core::SequencePositions& positions) {
  for (const core::Sequence& sequence : positions.sequences) {
    const Oid oid = pg::find_relation(sequence.name);
    if (!OidIsValid(oid) || sequence.name.schema == store::kSchema)
      pg::fail({.sqlstate = ERRCODE_UNDEFINED_TABLE,
                .text = "sequence " + pg::quoted(sequence.name.text()) + " does not exist on this subscriber",
                .hint = "Create the sequence."});
    const pg::Role author(author_);
    pg::set_sequence_position(oid, {.last_value = sequence.last_value, .is_called = sequence.is_called});
  }
}

}  // namespace ddlrepl::replay
