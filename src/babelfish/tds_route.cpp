#include "babelfish/tds_route.hpp"

#include "babelfish/closed_sessions.hpp"
#include "babelfish/replay.hpp"
#include "babelfish/server.hpp"
#include "babelfish/tds_pool.hpp"
#include "babelfish/tds_session.hpp"
#include "core/tsql_text.hpp"
#include "subscription/following.hpp"
#include "pg/compat_settings.hpp"

namespace ddlrepl::babelfish {
namespace {

using core::Language;

enum Route { kWorker, kTds };
int chosen_route = kWorker;

// The command as a client would send it, if there is such a text.
std::optional<std::string> batch_for(const core::Event& event, const core::Command& command) {
  if (command.language == Language::tsql_statement) return core::tsql::drop_index_as_written(command.sql);
  // The arguments of a batch turn it into ALTER PROCEDURE.
  if (command.language == Language::tsql_batch) return command.arguments.empty() ? command.sql : event.ddl_text;
  // The text of a call does not tell the type of a property's value.
  if (command.language == Language::tsql_call && command.sql != "sp_addextendedproperty" &&
      command.sql != "sp_updateextendedproperty")
    return event.ddl_text;
  return std::nullopt;
}

bool needs_rows_of_worker(const core::Event& event) {
  const auto* change = event.context.as<core::SchemaChange>();
  return change != nullptr &&
         (!change->fills.empty() || std::ranges::any_of(change->tables, &core::TableChange::resent));
}

bool may_leave_worker(const core::Event& event) {
  return event.context.autocommit && !TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
         !needs_rows_of_worker(event) &&
         subscription::followed_tables(subscription::my_subscription().oid, true).empty();
}

// Returns the server's message if it has refused one of the batches.
std::optional<std::string> send(const core::Event& event, const core::Strings& batches, bool in_transaction) {
  // The worker's own place in a logical database would keep that one from being dropped or renamed.
  if (current_database()) enter_database("master");
  PooledConnection connection(subscription::my_subscription().owner, PG(get_role_oid(event.role_name.c_str(), false)));
  if (core::tsql::renames_database(batches.front())) forget_closed_sessions(connection.backend_pid());
  core::Strings script{"USE " + core::tsql::identifier(event.logical_database.value_or("master"))};
  if (in_transaction) script.emplace_back("BEGIN TRANSACTION");
  script.push_back(announce_to_tds_session(event));
  script.insert(script.end(), batches.begin(), batches.end());
  if (in_transaction) script.emplace_back("COMMIT");
  for (const std::string& batch : script)
    if (auto refusal = connection.run(batch)) return refusal;
  connection.give_back();
  return std::nullopt;
}

}  // namespace

// Before 16, the server sorts all its settings for each new one, which a session that loads the library has to wait
// for.
void initialize_tds_route() {
  if (!is_babelfish_engine()) return;
  static const config_enum_entry routes[] = {{"worker", kWorker, false}, {"tds", kTds, false}, {nullptr, 0, false}};
  pg::compat::define_setting(DefineCustomEnumVariable, "ddlrepl.tsql_replay",
                             "Where a Babelfish subscriber runs the statements of TDS clients.", nullptr, &chosen_route,
                             kWorker, routes, PGC_SUSET, 0, nullptr, nullptr, nullptr);
  define_tds_settings();
  initialize_tds_session();
}

bool run_over_tds(const core::Event& event, const core::step::Run& step, bool needs_worker,
                  const std::function<void()>& stop_copies) {
  if (event.dialect != core::Dialect::tds || step.trust != core::Trust::original || step.commands.empty()) return false;
  const bool renames = core::tsql::renames_database(step.commands.front().sql);
  if (renames) stop_copies();  // A copy reads the stream, and would fail on the old names.
  if (take_tds_receipt(event)) return true;
  if (!renames && (chosen_route != kTds || needs_worker || !may_leave_worker(event))) return false;

  core::Strings batches;
  for (const core::Command& command : step.commands) {
    const auto batch = batch_for(event, command);
    if (!batch) return false;
    batches.push_back(*batch);
  }
  // Babelfish renames a database only outside a transaction block.
  const std::optional<std::string> refusal = send(event, batches, !renames);
  if (take_tds_receipt(event)) return true;
  const std::string reason = refusal.value_or("it has changed nothing");
  if (renames)
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "could not rename the database: " + reason,
              .hint = "No session of this subscriber may be using it, and the new name must be free."});
  // The worker then raises the error with its SQLSTATE, or knows a way past it.
  pg::report(LOG, {.sqlstate = ERRCODE_SUCCESSFUL_COMPLETION,
                   .text = event.summary() + " runs in the apply worker, having failed over TDS: " + reason});
  return false;
}

}  // namespace ddlrepl::babelfish
