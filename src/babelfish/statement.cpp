#include "babelfish/statement.hpp"

#include "babelfish/calls.hpp"
#include "babelfish/catalogs.hpp"
#include "babelfish/locks.hpp"
#include "babelfish/partitions.hpp"
#include "babelfish/routines.hpp"
#include "babelfish/server.hpp"
#include "core/tsql_text.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::babelfish {
namespace {

using core::Language;

// The statements that Babelfish writes for itself come with a label in the place of their text.
const std::string_view kSchemaGrant = "(GRANT SCHEMA )";
const std::string_view kRestoredGrant = "(GRANT STATEMENT )";  // follows from a REVOKE on the schema
const std::string_view kRenameSchema = "(RENAME SCHEMA )";
const std::string_view kRenameRole = "(RENAME ROLE )";
const std::string_view kCreateFullText = "(CREATE FULLTEXT INDEX STATEMENT )";
const std::string_view kDropFullText = "(DELETE FULLTEXT INDEX STATEMENT )";

bool is_label(std::string_view source) {
  return source.size() > 2 && source.front() == '(' && source.back() == ')' &&
         source.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ ", 1) == source.size() - 1;
}

// GRANT ... ON SCHEMA becomes two statements for each privilege and grantee. This is the first.
bool opens_schema_grant(Node* tree) {
  const auto* grant = AS(GrantStmt, tree);
  return grant != nullptr && (grant->objtype == OBJECT_TABLE || grant->objtype == OBJECT_FUNCTION);
}

std::string schema_grant_text(const GrantStmt* grant) {
  const auto* grantee = linitial_node(RoleSpec, grant->grantees);
  std::string privilege = linitial_node(AccessPriv, grant->privileges)->priv_name;
  std::transform(privilege.begin(), privilege.end(), privilege.begin(), pg_ascii_toupper);
  const bool everyone = grantee->roletype == ROLESPEC_PUBLIC || pg::str(grantee->rolename) == "public";
  return (grant->is_grant ? "GRANT " : "REVOKE ") + privilege +
         " ON SCHEMA::" + core::tsql::identifier(logical_schema(strVal(linitial(grant->objects)))) +
         (grant->is_grant ? " TO " : " FROM ") +
         (everyone ? "public" : core::tsql::identifier(logical_user(grantee->rolename))) +
         (grant->is_grant && grant->grant_option ? " WITH GRANT OPTION" : "");
}

// The grammar marks logins, users and roles in ways of its own.
bool is_about_logins(Node* tree) {
  if (auto* s = AS(CreateRoleStmt, tree)) return pg::has_option(s->options, "islogin");
  if (auto* s = AS(AlterRoleStmt, tree)) return pg::has_option(s->options, "islogin");
  if (auto* s = AS(DropRoleStmt, tree))
    return !core::contains({"is_user", "is_role"}, pg::str(linitial_node(RoleSpec, s->roles)->rolename));
  if (auto* s = AS(GrantRoleStmt, tree))
    return pg::str(linitial_node(AccessPriv, s->granted_roles)->priv_name) == "sysadmin";
  return false;
}

std::string password_owner(Node* tree) {
  if (auto* s = AS(CreateRoleStmt, tree); s != nullptr && pg::has_option(s->options, "password")) return s->role;
  if (auto* s = AS(AlterRoleStmt, tree); s != nullptr && pg::has_option(s->options, "password"))
    return s->role->rolename;
  return "";
}

bool renames_database(Node* tree) {
  const auto* rename = AS(RenameStmt, tree);
  return rename != nullptr && rename->renameType == OBJECT_DATABASE;
}

// Babelfish would store the source of an earlier statement as the view's.
bool creates_view_with_schema(Node* tree) {
  const auto* schema = AS(CreateSchemaStmt, tree);
  const auto elements = pg::items<Node>(schema == nullptr ? NIL : schema->schemaElts);
  return std::any_of(elements.begin(), elements.end(), [](Node* element) { return IsA(element, ViewStmt); });
}

// The name of the one table or view that the statement makes from a query, or drops.
std::string name_made_or_dropped(Node* tree) {
  if (const auto* view = AS(ViewStmt, tree)) return view->view->relname;
  if (const auto* table = AS(CreateTableAsStmt, tree)) return table->into->rel->relname;
  const auto* drop = AS(DropStmt, tree);
  if (drop == nullptr || (drop->removeType != OBJECT_VIEW && drop->removeType != OBJECT_TABLE) ||
      list_length(drop->objects) != 1)
    return "";
  return strVal(llast(static_cast<List*>(linitial(drop->objects))));
}

// sp_describe_first_result_set makes a view of its query, reads its columns, and drops it.
bool is_about_scratch_view(Node* tree) {
  return name_made_or_dropped(tree).starts_with("sp_describe_first_result_set_view_");
}

// sp_who and others format their result in a permanent table, which they drop again.
bool is_about_work_table(Node* tree) { return name_made_or_dropped(tree).starts_with("sp_babelfish_autoformat"); }

// A table variable outlives a rollback, which its temporary schema may not. So its schema does not show what it is.
bool drops_table_variable(const Node* tree) {
  const auto* drop = AS(DropStmt, tree);
  if (drop == nullptr || drop->removeType != OBJECT_TABLE || list_length(drop->objects) != 1) return false;
  auto* name = static_cast<List*>(linitial(drop->objects));
  if (*strVal(llast(name)) != '@') return false;
  const Oid table = pg::find_object(OBJECT_TABLE, name).objectId;
  return OidIsValid(table) && PG(get_rel_persistence(table)) == RELPERSISTENCE_TEMP;
}

// A full-text index is an ordinary index on expressions, and travels as one.
core::Command create_full_text_index(const std::vector<ObjectAddress>& created) {
  const auto index = std::ranges::find_if(created, pg::is_relation);
  return {pg::query_column("SELECT pg_get_indexdef($1::oid)", {std::to_string(index->objectId)}).at(0),
          Language::qualified};
}

std::string tag_of(Node* tree, const std::string& given) {
  if (IsA(tree, CallStmt)) return "EXEC";
  if (auto* s = AS(CreateFunctionStmt, tree); s != nullptr && pg::has_option(s->options, "trigStmt"))
    return "CREATE TRIGGER";
  return given;
}

CommandId next_command() {
  PG(CommandCounterIncrement());
  return GetCurrentCommandId(false);
}

}  // namespace

bool is_about_principals(const Node* tree) {
  return IsA(tree, CreateRoleStmt) || IsA(tree, AlterRoleStmt) || IsA(tree, DropRoleStmt) || IsA(tree, GrantRoleStmt) ||
         IsA(tree, CreatedbStmt) || IsA(tree, DropdbStmt);
}

core::Strings own_command_tags() {
  if (!installed()) return {};
  core::Strings tags{"EXEC", "ALTER DATABASE"};
  for (const std::string object : {"DATABASE", "PARTITION FUNCTION", "PARTITION SCHEME", "FULLTEXT INDEX"})
    tags.insert(tags.end(), {"CREATE " + object, "DROP " + object});
  return tags;
}

bool may_rename_tables(const core::Event& event) {
  return std::ranges::any_of(event.context.steps(), [](const core::Command& step) {
    return renames_table_or_column(step) ||
           (step.language == Language::tsql_batch && core::tsql::renames_database(step.sql));
  });
}

dialect::Classification classify(const pg::Utility& utility, bool nested) {
  using core::StatementClass;
  const auto as = [](StatementClass special) {
    return dialect::Classification{.in_dialect = true, .special = special};
  };
  if (!loaded() || creating_extension || !IsTransactionState()) return {};
  Node* tree = utility.planned->utilityStmt;
  const bool subcommand = utility.context == PROCESS_UTILITY_SUBCOMMAND;
  if (changes_domain_mappings(AS(CallStmt, tree))) return as(StatementClass::role);
  if (IsA(tree, CallStmt))
    return as(changes_schema(AS(CallStmt, tree)) ? StatementClass::schema : StatementClass::other);
  if (is_about_scratch_view(tree) || drops_table_variable(tree)) return as(StatementClass::local);
  // These follow from a new name for a database, which is sent when it commits.
  if (subcommand && (utility.source == kRenameSchema || utility.source == kRenameRole))
    return {.in_dialect = true, .special = StatementClass::other, .locks_for_whole = true};
  if (!speaks_tsql()) return {};
  if (const std::string_view source = utility.source; is_label(source)) {
    // sp_rename and ALTER USER give the new name in such a step.
    if (nested && IsA(tree, RenameStmt))
      return {.in_dialect = true,
              .special = subcommand ? StatementClass::other : StatementClass::local,
              .locks_for_whole = true};
    if (nested || source == kRestoredGrant || (source == kSchemaGrant && !opens_schema_grant(tree)))
      return as(subcommand ? StatementClass::other : StatementClass::local);
    return as(StatementClass::schema);
  }
  // SELECT INTO leaves the type of its ALTER TABLE unset, which event triggers reject on a server with assertions.
  if (auto* alter = AS(AlterTableStmt, tree); alter != nullptr && alter->objtype == ObjectType{})
    alter->objtype = OBJECT_TABLE;
  if (subcommand) return as(StatementClass::other);
  if (is_about_logins(tree)) return as(StatementClass::role);
  if (is_about_principals(tree) || renames_database(tree)) return as(StatementClass::schema);
  return {.in_dialect = true};
}

dialect::Writes writes(Node* tree) {
  if (!loaded()) return dialect::Writes::as_in_sql;
  if (changes_schema(AS(CallStmt, tree))) return dialect::Writes::data;
  return is_about_scratch_view(tree) || is_about_work_table(tree) ? dialect::Writes::scratch
                                                                  : dialect::Writes::as_in_sql;
}

std::optional<std::vector<ObjectAddress>> named_objects(Node* tree) {
  const auto* drop = AS(DropStmt, tree);
  const auto* alter = AS(AlterFunctionStmt, tree);
  if (alter != nullptr && speaks_tsql())
    return std::vector<ObjectAddress>{{ProcedureRelationId, altered_procedure(alter), 0}};
  if (drop == nullptr || drop->removeType != OBJECT_TRIGGER || !speaks_tsql() || !is_tds()) return std::nullopt;
  std::vector<ObjectAddress> triggers;
  Relation closed = nullptr;  // unlike the server, Babelfish does not leave the table open
  for (Node* name : pg::items<Node>(drop->objects))
    triggers.push_back(PG(get_object_address(OBJECT_TRIGGER, name, &closed, AccessShareLock, true)));
  return triggers;
}

std::optional<std::vector<core::Command>> part_of_drop(const core::Event& event, const Node* tree,
                                                       const std::vector<core::Object>& objects) {
  static const std::map<ObjectType, std::string> kDroppedInLists{{OBJECT_TABLE, "TABLE"},
                                                                 {OBJECT_VIEW, "VIEW"},
                                                                 {OBJECT_SEQUENCE, "SEQUENCE"},
                                                                 {OBJECT_PROCEDURE, "PROCEDURE"},
                                                                 {OBJECT_FUNCTION, "FUNCTION"}};
  const auto* drop = AS(DropStmt, tree);
  if (event.dialect != core::Dialect::tds || drop == nullptr || !kDroppedInLists.contains(drop->removeType))
    return std::nullopt;
  core::Strings names;
  for (const core::Object& object : objects) names.push_back(logical_name({object.schema, core::own_name(object)}));
  if (names.empty()) return std::nullopt;
  return std::vector<core::Command>{
      {"DROP " + kDroppedInLists.at(drop->removeType) + " IF EXISTS " + core::join(names, ", "),
       core::Language::tsql_statement}};
}

TsqlStatement::TsqlStatement(Node* tree, const char* source, ParamListInfo parameters, core::Event& event)
    : tree_(tree),
      password_owner_(password_owner(tree)),
      quoted_identifier_(pg::setting(kQuotedIdentifier) == "on"),
      in_batch_(pg::str(debug_query_string) != source),
      creates_full_text_(source == kCreateFullText) {
  event.context.autocommit =
      is_tds() && !in_explicit_transaction() && !TransactionIdIsValid(GetTopTransactionIdIfAny());
  if (names_partition_scheme(tree)) send(unsent_partition_changes(), false);
  command_ = next_command();
  describe_session(event);
  event.command_tag = tag_of(tree, event.command_tag);
  steps_ = {{event.ddl_text, Language::tsql_statement}};
  if (const auto* call = AS(CallStmt, tree)) {
    const Call read = read_call(call, parameters);
    event.ddl_text = read.text;
    steps_ = {read.step};
    always_has_effect_ = changes_domain_mappings(call);  // Babelfish empties their table without using a command id.
  } else if (source == kSchemaGrant) {
    event.ddl_text = schema_grant_text(AS(GrantStmt, tree));
    steps_ = {{event.ddl_text, Language::tsql_batch}};
    always_has_effect_ = true;  // Babelfish records it afterwards
  } else if (renames_database(tree)) {
    refuse("a new name for a PostgreSQL database");
  } else if (creates_full_text_) {
    event.command_tag = "CREATE FULLTEXT INDEX";
    event.ddl_text =
        event.command_tag + " ON " + logical_name(pg::name_of(pg::find_relation(AS(IndexStmt, tree)->relation)));
  } else if (source == kDropFullText) {
    const Oid index = pg::find_objects(OBJECT_INDEX, AS(DropStmt, tree)->objects).at(0).objectId;
    event.command_tag = "DROP FULLTEXT INDEX";
    event.ddl_text = event.command_tag + " ON " + logical_name(pg::name_of(PG(IndexGetRelation(index, false))));
    steps_ = {{"DROP INDEX " + pg::qualified(pg::name_of(index)), Language::qualified}};
  } else if (const auto text = is_label(source) && pg::str(source).ends_with(" ROLE )") ? text_of_role_procedure(tree)
                                                                                        : std::nullopt) {
    event.ddl_text = *text;
    steps_ = {{event.ddl_text, Language::tsql_statement}};
  } else if (is_label(source)) {
    refuse(source);
  } else if (creates_view_with_schema(tree)) {
    refuse("a view inside CREATE SCHEMA");
  } else if (IsA(tree, CreateStmt) && names_partition_scheme(tree) && event.logical_database) {
    steps_.front().language = Language::tsql_batch;  // Babelfish makes the partitions only inside a batch.
  } else if (const auto* alter = AS(AlterFunctionStmt, tree)) {
    altered_ = altered_procedure(alter);
  } else if (const auto* create = AS(CreatedbStmt, tree)) {
    steps_.push_back({give_database(create->dbname, event.context.login), Language::tsql_batch});
  } else if (const auto* drop = AS(DropStmt, tree); drop != nullptr && drop->removeType == OBJECT_INDEX) {
    event.ddl_text = core::tsql::drop_index_as_written(event.ddl_text);
  } else if (!password_owner_.empty()) {
    event.ddl_text = core::tsql::with_password(event.ddl_text, "********", quoted_identifier_);
  }
}

bool TsqlStatement::had_effect() const { return always_has_effect_ || next_command() != command_; }

// For other parameters Babelfish makes a new procedure, and then gives it the OID of the old one.
dialect::Objects TsqlStatement::altered_unreported() const {
  return OidIsValid(altered_) ? dialect::Objects{{ProcedureRelationId, altered_, 0}} : dialect::Objects();
}

std::vector<core::Command> TsqlStatement::complete(core::Event& event,
                                                   const std::vector<ObjectAddress>& created) const {
  if (IsA(tree_, AlterTableStmt)) refuse_second_special_column(created);
  if (creates_full_text_) return {create_full_text_index(created)};
  std::vector<core::Command> steps = steps_;
  core::Command& step = steps.front();
  if (!password_owner_.empty())
    step.sql = core::tsql::with_password(step.sql, pg::password_verifier(password_owner_), quoted_identifier_);
  if (const auto stored =
          in_batch_ || event.logical_database ? stored_source(tree_, altered_, created) : std::nullopt) {
    step = *stored;
    event.ddl_text = OidIsValid(altered_) ? "ALTER" + step.sql.substr(strlen("CREATE")) : step.sql;
  }
  return steps;
}

}  // namespace ddlrepl::babelfish
