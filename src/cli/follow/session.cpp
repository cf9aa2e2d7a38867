#include "cli/follow/session.hpp"

#include <cstring>
#include <utility>

namespace ddlrepl::cli::follow {
namespace {

// At most twice so much is on its way, which keeps memory flat.
constexpr std::size_t kStatementsPerSync = 64;
constexpr std::size_t kBytesPerSync = 1 << 20;

std::vector<ResultRow> rows_of(const PGresult* result) {
  std::vector<ResultRow> rows(PQntuples(result));
  for (int i = 0; i < PQntuples(result); i++)
    for (int j = 0; j < PQnfields(result); j++) rows[i].emplace_back(PQgetvalue(result, i, j));
  return rows;
}

}  // namespace

void stop(Problem problem) {
  problem.sqlstate = "55000";
  fail(std::move(problem));
}

Session::Session(Connection connection) : connection_(std::move(connection)) {
  connection_.query(R"(SET session_replication_role = replica; SET synchronous_commit = off;
                       SET plan_cache_mode = force_generic_plan; SET default_tablespace = '')");
  PQenterPipelineMode(connection_.get());
}

void Session::sent(int succeeded, Expectation expectation, std::size_t bytes) {
  if (succeeded == 0) connection_.fail_with_libpq_error();
  awaited_.push_back({.expectation = std::move(expectation)});
  bytes_since_sync_ += bytes;
  if (++since_sync_ < kStatementsPerSync && bytes_since_sync_ < kBytesPerSync) return;
  // The server works on these statements while the next ones are got ready.
  const std::size_t latest = since_sync_ + 1;
  sync();
  while (awaited_.size() > latest) take_result();
}

void Session::queue(const std::string& sql, Expectation expectation) {
  PQenterPipelineMode(connection_.get());
  sent(PQsendQueryParams(connection_.get(), sql.c_str(), 0, nullptr, nullptr, nullptr, nullptr, 0),
       std::move(expectation), sql.size());
}

void Session::prepare(const std::string& name, const std::string& sql) {
  PQenterPipelineMode(connection_.get());
  sent(PQsendPrepare(connection_.get(), name.c_str(), sql.c_str(), 0, nullptr), {}, sql.size());
}

void Session::queue_prepared(const std::string& name, std::span<const char* const> values, Expectation expectation) {
  std::size_t bytes = 0;
  for (const char* value : values) bytes += value == nullptr ? 0 : std::strlen(value);
  PQenterPipelineMode(connection_.get());
  sent(PQsendQueryPrepared(connection_.get(), name.c_str(), static_cast<int>(values.size()), values.data(), nullptr,
                           nullptr, 0),
       std::move(expectation), bytes);
}

void Session::tell(const std::string& sql, const Strings& parameters, Expectation expectation) {
  const auto [entry, is_new] = prepared_.try_emplace(sql, "query_" + std::to_string(prepared_.size()));
  if (is_new) prepare(entry->second, sql);
  std::vector<const char*> values;
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  queue_prepared(entry->second, values, std::move(expectation));
}

void Session::sync() {
  if (PQpipelineSync(connection_.get()) == 0) connection_.fail_with_libpq_error();
  awaited_.push_back({.is_sync = true});
  since_sync_ = bytes_since_sync_ = 0;
  connection_.flush();
}

Connection::Result Session::next_result() {
  while (PQisBusy(connection_.get()) != 0) connection_.read_more();
  return {PQgetResult(connection_.get()), PQclear};
}

void Session::take_result() {
  const auto [is_sync, expectation] = std::move(awaited_.front());
  awaited_.pop_front();
  const Connection::Result result = next_result();
  if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) {
    try {
      connection_.fail_with(result.get());
    } catch (const CommandFailure& failure) {
      Problem problem = failure.first();
      if (expectation.otherwise && problem.detail.empty()) problem.detail = expectation.otherwise->detail;
      fail(problem);
    }
  }
  if (is_sync) return;
  next_result();  // A null ends the results of each statement.
  last_rows_ = rows_of(result.get());
  if (expectation.rows < 0) return;
  const char* count = !expectation.returns_count ? PQcmdTuples(result.get())
                      : last_rows_.empty()       ? "-1"
                                                 : last_rows_[0][0].c_str();
  if (std::strtoll(count, nullptr, 10) != expectation.rows) stop(*expectation.otherwise);
}

void Session::settle() {
  if (since_sync_ > 0) sync();
  while (!awaited_.empty()) take_result();
}

std::vector<ResultRow> Session::ask(const std::string& sql, const Strings& parameters) {
  tell(sql, parameters);
  settle();
  return std::exchange(last_rows_, {});
}

Strings Session::column(const std::string& sql, const Strings& parameters) {
  Strings values;
  for (ResultRow& row : ask(sql, parameters)) values.push_back(std::move(row.at(0)));
  return values;
}

std::string Session::value(const std::string& sql, const Strings& parameters) {
  const Strings values = column(sql, parameters);
  return values.empty() ? "" : values.front();
}

Connection& Session::direct() {
  settle();
  if (PQexitPipelineMode(connection_.get()) == 0) connection_.fail_with_libpq_error();
  return connection_;
}

void Session::use_plans(Plans plans) {
  if (std::exchange(plans_, plans) == plans) return;
  tell("SELECT set_config('enable_' || way, $1, false) FROM unnest('{seqscan, hashjoin, mergejoin}'::text[]) way",
       {plans == Plans::by_key ? "off" : "on"});
}

}  // namespace ddlrepl::cli::follow
