#include "babelfish/server.hpp"

#include "babelfish/arriving_rows.hpp"
#include "babelfish/calls.hpp"
#include "babelfish/catalogs.hpp"
#include "babelfish/engine.hpp"
#include "babelfish/first_day.hpp"
#include "babelfish/settings.hpp"
#include "babelfish/translate/changes.hpp"
#include "capture/hooks.hpp"
#include "catalog/publications.hpp"
#include "fence/fence.hpp"
#include "pg/compat.hpp"
#include "pg/compat_inserts.hpp"
#include "pg/hooks.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "commands/trigger.h"
#include "libpq/libpq-be.h"
#include "replication/logicalworker.h"
#include "replication/worker_internal.h"
#include "storage/ipc.h"
#include "utils/guc_tables.h"
}

namespace ddlrepl::babelfish {
namespace {

bool seen_loaded = false;
bool client_has_begun = false;

// Babelfish's engine adds a field to the server's Port. This is a template so that it compiles without that field too.
bool* tds_flag([[maybe_unused]] auto* port) {
  if constexpr (requires { port->is_tds_conn; }) return &port->is_tds_conn;
  return nullptr;
}

void on_analyzed() {
  if (!seen_loaded) pg::entry(loaded);
}

// Babelfish sends a TDS client no warning, so those that pg::report raises go out as PRINT's messages do.
void on_log(ErrorData* message) {
  if (seen_loaded && is_tds() && message->elevel == WARNING && pg::str(message->filename) == "error.cpp" &&
      pg::str(message->funcname) == "emit")
    pg::entry([&] {
      std::string text = "Warning: " + pg::str(message->message) + '.';
      for (const char* more : {message->detail, message->hint})
        if (more != nullptr) text += std::string("  ") + more;
      engine::send_info(text.c_str());
    });
}

engine::SetSequence next_set_sequence = nullptr;

// DBCC CHECKIDENT sets a sequence without any statement or query. The server holds the sequence's page meanwhile.
int64 on_set_sequence(Oid sequence, int64 wanted, int64 present) {
  if (speaks_tsql() && get_rel_persistence(sequence) != RELPERSISTENCE_TEMP)
    pg::entry([] { fence::require_open_at_once("DBCC CHECKIDENT"); });
  return next_set_sequence == nullptr ? wanted : next_set_sequence(sequence, wanted, present);
}

std::optional<std::tuple<Port*, MemoryContext, LogicalRepWorker*, int>> worker;  // what StandInClient has replaced

void become_worker_again() {
  if (worker) std::tie(MyProcPort, MessageContext, MyLogicalRepWorker, SessionReplicationRole) = *worker;
  worker.reset();
}

void on_utility(const pg::Utility& utility) {
  if (const auto* control = AS(TransactionStmt, utility.planned->utilityStmt))
    client_has_begun |= control->kind == TRANS_STMT_BEGIN || control->kind == TRANS_STMT_START;
  if (is_copy_as_tsql(utility.planned->utilityStmt) && pg::entry(loaded))
    pg::entry([&] { copy_under_rules(utility); });
  else
    utility.run();
}

void on_executor_start(PlannedStmt* plan) {
  if (seen_loaded && plan->resultRelations != NIL)
    pg::entry([&] {
      refuse_unseen_call(plan);
      if (!pg::compat::reaches_insert_listener(plan)) announce_first_day(plan);
    });
}

void send_unseen_changes() {
  if (!loaded() || !capture::is_switched_on() || IsLogicalWorker() ||
      !TransactionIdIsValid(GetTopTransactionIdIfAny()) || !catalog::any_captures(*catalog::publications()))
    return;
  const std::vector<Change> changes = unseen_changes();
  send(changes, true);
  // A new name for a database is a new name for its schemas and users.
  if (!changes.empty() && changes.front().command_tag == "ALTER DATABASE") translate::note_everything();
  translate::finish_translation(true);
}

// The fence cannot tell these from the removal of temporary tables, if they follow that at once.
void refuse_unseen_changes_behind_fence() {
  if (is_tds() && TransactionIdIsValid(GetTopTransactionIdIfAny()) && fence::fence_holds_for_session() &&
      !unseen_changes().empty())
    fence::require_open_at_once("COMMIT of a write");
}

void on_transaction(XactEvent event) {
  if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
    pg::entry(refuse_unseen_changes_behind_fence);
    pg::entry(send_unseen_changes);
  }
  client_has_begun = false;
}

}  // namespace

bool is_babelfish_engine() {
  static Port sample;
  return tds_flag(&sample) != nullptr;
}

void watch_session() {
  pg::listen(pg::Phase::tsql_session, {.utility = on_utility,
                                       .analyzed = on_analyzed,
                                       .executor_start = on_executor_start,
                                       .transaction = on_transaction,
                                       .log = on_log});
  pg::use_setting_rules({.is_unstacked = [](std::string_view name) { return name.starts_with("babelfishpg_tsql."); },
                         .choose_plain_sql =
                             [](pg::Settings& settings) {
                               if (pg::setting(kDialect) == "tsql") settings.force(kDialect, "postgres");
                             }});
}

bool installed() { return OidIsValid(PG(get_extension_oid("babelfishpg_tsql", true))); }

bool loaded() {
  if (seen_loaded || !is_babelfish_engine()) return seen_loaded;
  // Loading ends with the hooks, so there is nothing new to find until the utility hook changes.
  static ProcessUtility_hook_type last_seen = nullptr;
  if (std::exchange(last_seen, ProcessUtility_hook) == ProcessUtility_hook) return false;
  seen_loaded = pg::setting(kQuotedIdentifier) &&
                (PG(GetConfigOptionFlags(kQuotedIdentifier, true)) & GUC_CUSTOM_PLACEHOLDER) == 0;
  if (!seen_loaded) return false;
  pg::become_outermost_hook();
  pg::compat::listen_to_inserts(announce_first_day_of_insert);
  if (engine::set_sequence_hook != nullptr)
    next_set_sequence = std::exchange(*engine::set_sequence_hook, on_set_sequence);
  return true;
}

bool speaks_tsql() { return loaded() && pg::setting(kDialect) == "tsql"; }

bool is_tds() { return MyProcPort != nullptr && is_babelfish_engine() && *tds_flag(MyProcPort); }

bool in_explicit_transaction() {
  return client_has_begun || pg::setting("babelfishpg_tsql.implicit_transactions") == "on";
}

bool survives_as_text(Oid type) {
  const auto* base = pg::cached<Form_pg_type>(TYPEOID, PG(getBaseType(type)));
  return pg::schema_name(base->typnamespace) != "sys" ||
         !core::contains({"sql_variant", "bbf_varbinary", "bbf_binary", "image", "rowversion"}, NameStr(base->typname));
}

std::optional<std::string> current_database() {
  // It is not called by a query, which SHOWPLAN would leave unrun.
  const pg::Field name = pg::call(pg::find_function({"sys", "db_name"}, {}), {});
  return name ? pg::text_of(*name) : pg::Value();
}

void describe_session(core::Event& event) {
  event.dialect = is_tds() ? core::Dialect::tds : core::Dialect::pg_tsql;
  event.logical_database = current_database();
  if (const core::Strings path = pg::split_identifiers(event.search_path); !path.empty())
    event.physical_schema = path.front();
  event.context.login = pg::role_name(GetSessionUserId());
  event.context.migration_mode = pg::setting(kMigrationMode).value_or("");
  add_tsql_settings(event.context.settings);
}

Port* stand_in_port(bool tds) {
  static Port port;
  *tds_flag(&port) = tds;
  return &port;
}

StandInClient::StandInClient(bool tds) {
  if (!is_babelfish_engine()) return;
  static bool registered = false;
  // The worker's own exit handler, which runs after this one, needs its state back.
  if (!std::exchange(registered, true)) PG(before_shmem_exit([](int, Datum) { become_worker_again(); }, 0));
  worker = {std::exchange(MyProcPort, stand_in_port(tds)), std::exchange(MessageContext, CurrentMemoryContext),
            std::exchange(MyLogicalRepWorker, nullptr),
            std::exchange(SessionReplicationRole, SESSION_REPLICATION_ROLE_ORIGIN)};
}

StandInClient::~StandInClient() { become_worker_again(); }

}  // namespace ddlrepl::babelfish
