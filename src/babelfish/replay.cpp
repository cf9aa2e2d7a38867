#include <dlfcn.h>

#include "babelfish/replay.hpp"

#include "babelfish/calls.hpp"
#include "babelfish/routines.hpp"
#include "babelfish/settings.hpp"
#include "babelfish/statement.hpp"
#include "core/tsql_text.hpp"
#include "pg/compat.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::babelfish {
namespace {

using core::Language;

// The transaction that ran this worker's first batch. From then on Babelfish has a current database, which nothing
// takes away, and a pointer to the last batch's source, which has been freed.
TransactionId first_batch = InvalidTransactionId;

void run_batch(const std::string& text) {
  if (!TransactionIdIsValid(first_batch)) first_batch = PG(GetTopTransactionId());
  const pg::FreshSnapshot snapshot;
  pg::guarded([&] {
    const auto option = [](const char* name, const char* value) {
      return makeDefElem(pstrdup(name), reinterpret_cast<Node*>(makeString(pstrdup(value))), -1);
    };
    DoStmt* block = makeNode(DoStmt);
    block->args = lappend(lappend(NIL, option("as", text.c_str())), option("language", "pltsql"));
    pg::compat::run_atomic(block);
    CommandCounterIncrement();
  });
}

bool exists(const std::string& query, const std::string& name) {
  const pg::Role reader(BOOTSTRAP_SUPERUSERID);
  return !pg::query(query, {name}).empty();
}

void require_babelfish(const core::Event& event) {
  if (!installed()) dialect::refuse_other_dialects(event, InvalidOid);
  if (!loaded()) PG(load_file("$libdir/babelfishpg_tsql", false));
  const std::string mode = pg::setting(kMigrationMode).value_or("");
  if (mode != event.context.migration_mode)
    pg::fail(
        {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
         .text = "Babelfish's migration mode is " + pg::quoted(event.context.migration_mode) +
                 " on the publisher, but " + pg::quoted(mode) + " here",
         .hint =
             "The modes give schemas different physical names.  Initialize the subscriber in the publisher's mode."});
}

void require_database(const std::string& database, Oid owner) {
  // Only a login can have entered a database, and Babelfish does not drop one that is in use.
  if (TransactionIdIsValid(first_batch) && current_database() == database) return;
  if (!exists("SELECT FROM sys.babelfish_authid_login_ext WHERE rolname = $1::name", pg::role_name(owner)))
    pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
              .text = "the subscription's owner " + pg::quoted(pg::role_name(owner)) + " is not a Babelfish login",
              .hint = "Give the subscription to a login in sysadmin, with ALTER SUBSCRIPTION ... OWNER TO."});
  if (!exists("SELECT FROM sys.babelfish_sysdatabases WHERE name = $1", database))
    pg::fail({.sqlstate = ERRCODE_UNDEFINED_DATABASE,
              .text = "logical database " + pg::quoted(database) + " does not exist on this subscriber",
              .hint = "Create it over TDS."});
}

void use(const std::string& database) {
  if (current_database() == database) return;
  // USE would otherwise leave its user behind as the worker's default role.
  PG(SetConfigOption("role", "none", PGC_SUSET, PGC_S_OVERRIDE));
  run_batch("USE " + core::tsql::identifier(database));
}

bool is_sysname(const Node* element) {
  if (const auto* command = AS(AlterTableCmd, element)) element = command->def;
  const auto* column = AS(ColumnDef, element);
  return column != nullptr && column->typeName != nullptr &&
         pg_strcasecmp(strVal(llast(column->typeName->names)), "sysname") == 0;
}

// Whether mapping its names is all that Babelfish does to the statement before analysis, and all that it needs the
// current database for.
bool needs_only_names(const Node* tree) {
  const auto* create = AS(CreateStmt, tree);
  const auto* alter = AS(AlterTableStmt, tree);
  const auto elements = pg::items<Node>(create != nullptr ? create->tableElts : alter != nullptr ? alter->cmds : NIL);
  if (const auto* drop = AS(DropStmt, tree))
    return drop->removeType != OBJECT_TRIGGER && drop->removeType != OBJECT_SCHEMA;
  return (create != nullptr || alter != nullptr || IsA(tree, IndexStmt) || IsA(tree, CreateSeqStmt) ||
          IsA(tree, AlterSeqStmt) || IsA(tree, CreateDomainStmt)) &&
         std::none_of(elements.begin(), elements.end(), is_sysname);
}

bool is_tsql_routine(const Node* tree) {
  const auto* create = AS(CreateFunctionStmt, tree);
  const DefElem* language = create == nullptr ? nullptr : pg::option_named(create->options, "language");
  return language != nullptr && strcmp(strVal(language->arg), "pltsql") == 0;
}

// The transaction rolls back, and arrives again at a new worker.
[[noreturn]] void start_afresh() {
  if (first_batch == GetTopTransactionIdIfAny())
    pg::fail(
        {.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
         .text = "cannot replay a statement from a PostgreSQL client after a T-SQL batch in the same transaction"});
  pg::report(LOG, {.sqlstate = ERRCODE_SUCCESSFUL_COMPLETION,
                   .text = "the apply worker restarts in order to leave its logical database"});
  PG(pg::compat::restart_worker());
  pg_unreachable();
}

}  // namespace

void check_event(const core::Event& event, Oid subscription_owner) {
  if (event.dialect == core::Dialect::postgres) return;
  require_babelfish(event);
  if (event.logical_database) require_database(*event.logical_database, subscription_owner);
}

void enter_database(const std::string& database) {
  if (current_database() == database) return;
  Oid user = InvalidOid;
  int restrictions = 0;
  GetUserIdAndSecContext(&user, &restrictions);
  const Oid role = GetCurrentRoleId();
  const StandInClient client(false);
  pg::Settings settings;
  settings.force(kDialect, "tsql");
  SetUserIdAndSecContext(user, 0);
  use(database);
  PG(SetCurrentRoleId(role, superuser_arg(GetSessionUserId())));
  SetUserIdAndSecContext(user, restrictions);
}

Session::Session(const core::Event& event, const core::Command& step, Oid subscription_owner)
    : event_(event),
      tsql_(step.is_tsql()),
      defines_from_catalogs_(step.language == Language::qualified && !step.sql.starts_with("DROP ")),
      owner_(subscription_owner),
      client_(tsql_ && event.dialect == core::Dialect::tds) {
  GetUserIdAndSecContext(&user_, &restrictions_);
  if (!tsql_) return;
  SetUserIdAndSecContext(user_, 0);
  if (event.logical_database || TransactionIdIsValid(first_batch)) use(event.logical_database.value_or("master"));
}

Session::~Session() {
  if (!tsql_) return;
  SetUserIdAndSecContext(user_, 0);
  if (!pg::unwinding()) SetCurrentRoleId(InvalidOid, superuser_arg(GetSessionUserId()));
  SetUserIdAndSecContext(user_, restrictions_);
}

void Session::set_dialect(pg::Settings& settings) const {
  if (tsql_) {
    for (const auto& [name, value] : escape_hatches_to_reset(event_.context.settings))
      settings.force(name.c_str(), value);
    return settings.force(kDialect, "tsql");
  }
  // The publisher has let the statement through, perhaps for not having loaded Babelfish.
  if (loaded()) settings.force("babelfishpg_tsql.enable_create_alter_view_from_pg", "on");
  // The catalogs print a binary constant in a form that is read back only under this setting. A DROP must not run
  // under it, because Babelfish would keep a routine's source.
  if (defines_from_catalogs_ && loaded()) settings.force("babelfishpg_tsql.dump_restore", "on");
}

void Session::run(const core::Command& step) const {
  if (!event_.logical_database && TransactionIdIsValid(first_batch) && first_batch != GetTopTransactionIdIfAny())
    start_afresh();
  if (step.language == Language::tsql_call) return run_call(step);
  std::optional<Replacement> replacement;
  if (!step.arguments.empty()) replacement.emplace(step, owner_);
  run_batch(step.sql);
  if (replacement) replacement->finish();
}

bool Session::changes_roles(const Node* tree) const { return tsql_ && is_about_principals(tree); }

List* Session::analyze(RawStmt* statement, const char* source) const {
  const auto plainly = [&] {
    List* queries = dialect::Session::analyze(statement, source);
    // Babelfish frees strings that its grammar has not allocated. A client's statement is a copy by then.
    return tsql_ ? static_cast<List*>(PG(copyObjectImpl(queries))) : queries;
  };
  if (!TransactionIdIsValid(first_batch)) return plainly();
  if (!tsql_ && is_tsql_routine(statement->stmt)) start_afresh();
  if (!tsql_ || event_.logical_database) return plainly();
  // The names are physical already. The hook that would map them is one that Babelfish's engine adds.
  auto** hook = static_cast<void**>(dlsym(RTLD_DEFAULT, "pre_parse_analyze_hook"));
  if (hook == nullptr || !needs_only_names(statement->stmt)) start_afresh();
  const pg::Swap<void*> unmapped(*hook, nullptr);
  return plainly();
}

}  // namespace ddlrepl::babelfish
