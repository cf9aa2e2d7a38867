#include "cli/follow/execution.hpp"

#include <algorithm>

#include "cli/follow/hidden_objects.hpp"
#include "cli/follow/role_statements.hpp"

namespace ddlrepl::cli::follow {
namespace {

using core::Trust;

// How many rows the session has written to each of the publisher's tables that it has locked for that, by their OIDs.
std::map<std::string, ResultRow> count_writes(Session& target) {
  std::map<std::string, ResultRow> counts;
  for (const ResultRow& row : target.ask(R"(
         SELECT relation::oid, relation, pg_stat_get_xact_tuples_inserted(relation) + pg_stat_get_xact_tuples_updated(relation) +
                                         pg_stat_get_xact_tuples_deleted(relation)
         FROM ddlrepl.followed_tables WHERE state = 'following' AND relation = ANY (ARRAY(
           SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock')::regclass[]))"))
    counts[row[0]] = {row[1], row[2]};
  return counts;
}

void require_no_writes(Session& target, const std::map<std::string, ResultRow>& before) {
  for (const auto& [oid, now] : count_writes(target))
    if (now[1] != (before.contains(oid) ? before.at(oid)[1] : "0"))
      stop({.text = "replaying this statement would write to table " + now[0] + " a second time",
            .hint = "Override the event with a statement that does not, such as one WITH NO DATA.",
            .detail = "A function that it calls writes to the table, and the publisher sends those rows too."});
}

bool may_call_functions(const SqlWords& words) {
  return words.is_any(1, "materialized index unique") || words.are(0, "alter table") || words.are(0, "alter domain");
}

// These run nobody's code. The author's function would be among what a role owns, and would forbid the setting "role".
bool needs_plain_role(const SqlWords& words) {
  return words.are(1, "owned") || words.has("set role") || words.has("set session_authorization");
}

}  // namespace

void Execution::run(const std::vector<core::Command>& commands, Trust trust, bool is_approved) {
  const auto* roles = trust == Trust::dba ? nullptr : sent_.context.as<core::RoleChange>();
  if (roles == nullptr) place_.authors.get_ready(event_.role_name);
  const bool conforms = has_conforming_strings(event_);
  for (const core::Command& command : commands) {
    if (command.is_tsql())
      stop({.text = "the event is in T-SQL, and its publication does not translate",
            .hint = "Follow a publication that has been passed to ddlrepl.publish with translate => true."});
    const Strings statements = split_statements(command.sql, conforms);
    for (const std::string& sql : statements) {
      const SqlWords words(sql, conforms);
      if (trust != Trust::dba && (statements.size() > 1 ||
                                  !words.is_any(0, "create alter drop grant revoke comment security refresh reassign")))
        stop({.text = "malformed event: its text is not one statement that ddlrepl sends"});
      if (roles != nullptr)
        run_role_statement(place_, *roles, sent_.role_name, words);
      else
        run_statement(words, command.language, trust, is_approved);
    }
  }
}

// Where the publisher's database belongs to the author, so does its schema public. Here it is the follower's.
std::string Execution::author_for(const SqlWords& words) {
  const auto belongs_to_database = [&](const core::Object& object) {
    return object.type == "schema" && object.action != core::Action::created &&
           !place_.target
                .ask("SELECT FROM pg_namespace WHERE nspname = $1 AND nspowner = 'pg_database_owner'::regrole",
                     {object.schema})
                .empty();
  };
  const std::vector<core::Object>& objects = event_.context.objects();
  const bool is_on_schema = words.are(1, "schema") || words.has("on schema");
  return is_on_schema && !objects.empty() && std::ranges::all_of(objects, belongs_to_database)
             ? place_.authors.own_role()
             : event_.role_name;
}

Strings Execution::lend_privileges(const std::string& author, const SqlWords& words) {
  if (!words.is_any(0, "create alter")) return {};
  Strings roles{author};
  for (const std::size_t at : positions_of_roles(words)) {
    if (!words.are(at - 2, "owner to") && !words.are(at - 1, "authorization")) continue;
    if (words.is_any(at, "current_user current_role")) continue;
    place_.authors.require(words.name(at));
    core::add_all(roles, {words.name(at)});
  }
  if (words.are(1, "schema")) return lend_database(place_.target, author, "CREATE");
  Strings schemas;
  for (const core::Object& object : event_.context.objects()) core::add_all(schemas, {object.schema});
  for (const core::TableChange& table : event_.context.tables()) core::add_all(schemas, {table.name.schema});
  core::add_all(schemas, {words.name(words.find("set schema") + 2)});
  Strings repayments = words.are(1, "extension") ? lend_database(place_.target, author, "CREATE") : Strings();
  for (const std::string& role : roles) core::add_all(repayments, lend_schemas(place_.target, role, schemas));
  return repayments;
}

void Execution::run_edited(const Statement& statement, const std::string& author) {
  Strings all{core::edited(statement.words.text(), statement.edits)};
  all.insert(all.end(), statement.afterwards.begin(), statement.afterwards.end());
  const bool is_plain = needs_plain_role(statement.words);
  is_plain ? place_.authors.forget() : place_.authors.get_ready(author);
  settings_.apply(event_, statement.language);
  for (const std::string& sql : all) {
    if (is_plain)
      place_.authors.run_plainly(author, sql);
    else
      place_.authors.run(author, with_publishers_clock(place_, event_, author, sql));
  }
  settings_.restore();
}

void Execution::run_statement(const SqlWords& written, core::Language language, Trust trust, bool is_approved) {
  // The DBA's own SQL means what it means here.
  const bool as_sent = trust != Trust::dba;
  Statement statement{.place = place_,
                      .settings = settings_,
                      .event = event_,
                      .language = language,
                      .words = as_sent ? SqlWords(place_.names.statement(written), written.conforms()) : written,
                      .is_approved = is_approved};
  const SqlWords& words = statement.words;
  const bool resolves = as_sent && language == core::Language::postgres && statement.change() != nullptr;
  HiddenObjects hidden(place_.target, event_,
                       resolves ? statement.change()->resolution.names : std::vector<core::FoundName>());
  use_publishers_values(statement, as_sent);
  suspend_triggers(place_.target, words, statement.edits,
                   [&](const std::string& name) { return statement.find_relation(name); });
  if (as_sent) adapt(statement);
  if (!statement.is_left_out) {
    const std::string author = author_for(words);
    const Strings repayments = lend_privileges(author, words);
    const bool watches = as_sent && may_call_functions(words);
    const auto writes = watches ? count_writes(place_.target) : std::map<std::string, ResultRow>();
    run_edited(statement, author);
    if (watches) require_no_writes(place_.target, writes);
    for (const std::string& sql : repayments) place_.target.queue(sql);
  }
  hidden.restore();
}

void Execution::create_schemas() {
  for (const std::string& schema : event_.context.new_schemas()) {
    place_.authors.require(event_.role_name);
    place_.target.queue("CREATE SCHEMA IF NOT EXISTS " + quoted_name(schema) + " AUTHORIZATION " +
                        quoted_name(event_.role_name));
  }
}

void Execution::require_objects() {
  Strings schemas = std::get<core::SchemaChange>(event_.context.body).needed_schemas;
  Strings tables;
  for (const core::Object& object : event_.context.objects()) {
    if (&object == &event_.context.objects().front() && !core::contains({"schema", "extension"}, object.type) &&
        object.action != core::Action::dropped && !object.schema.empty())
      schemas.push_back(object.schema);
    if (object.action == core::Action::changed && !object.table.empty())
      tables.push_back(quoted_name({object.schema, object.table}));
  }
  for (const ResultRow& missing : place_.target.ask(R"(
         SELECT 'schema ' || quote_ident(name) FROM unnest($1::name[]) name WHERE NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = name)
         UNION ALL SELECT 'relation ' || array_to_string(parse_ident(name), '.') FROM unnest($2::text[]) name WHERE to_regclass(name) IS NULL)",
                                                    {array_of(schemas), array_of(tables)}))
    stop({.text = missing[0] + " does not exist on this subscriber", .hint = "Create it as the publisher had it."});
}

}  // namespace ddlrepl::cli::follow
