#include "cli/connection.hpp"

#include <poll.h>

#include <cstdlib>

namespace ddlrepl::cli {
namespace {

std::string text_or_empty(const char* text) { return text == nullptr ? "" : text; }

// A running statement is cancelled first, because a busy server does not notice that its client has gone.
void cancel_and_close(PGconn* connection) {
  if (PQtransactionStatus(connection) == PQTRANS_ACTIVE) {
    char error[256];
    PGcancel* cancel = PQgetCancel(connection);
    PQcancel(cancel, error, sizeof error);
    PQfreeCancel(cancel);
  }
  PQfinish(connection);
}

}  // namespace

Connection::Connection(PGconn* connection, std::string side)
    : connection_(connection, cancel_and_close), side_(std::move(side)) {
  PQsetnonblocking(connection, 1);
  PQsetNoticeProcessor(
      connection, [](void*, const char*) {}, nullptr);
}

void Connection::fail_with_libpq_error() const { fail({.text = side_ + ": " + PQerrorMessage(get())}); }

std::string Connection::setting(const char* name) const { return text_or_empty(PQparameterStatus(get(), name)); }

std::string Connection::identifier(const std::string& name) const {
  const std::unique_ptr<char, decltype(&PQfreemem)> text(PQescapeIdentifier(get(), name.data(), name.size()),
                                                         PQfreemem);
  if (!text) fail_with_libpq_error();
  return text.get();
}

std::string Connection::identifiers(const Strings& names) const {
  Strings quoted;
  for (const std::string& name : names) quoted.push_back(identifier(name));
  return core::join(quoted, ", ");
}

std::string Connection::literal(const std::string& text) const {
  const std::unique_ptr<char, decltype(&PQfreemem)> result(PQescapeLiteral(get(), text.data(), text.size()), PQfreemem);
  if (!result) fail_with_libpq_error();
  return result.get();
}

void Connection::flush() {
  while (const int state = PQflush(get())) {
    if (state < 0) fail_with_libpq_error();
    wait_briefly(PQsocket(get()), POLLIN | POLLOUT);
    if (PQconsumeInput(get()) == 0) fail_with_libpq_error();
  }
}

void Connection::read_more() {
  wait_briefly(PQsocket(get()), POLLIN);
  if (PQconsumeInput(get()) == 0) fail_with_libpq_error();
}

void Connection::send(const std::string& sql, const Strings& parameters) {
  check_interrupt();
  std::vector<const char*> values;
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  const int sent = parameters.empty() ? PQsendQuery(get(), sql.c_str())
                                      : PQsendQueryParams(get(), sql.c_str(), static_cast<int>(values.size()), nullptr,
                                                          values.data(), nullptr, nullptr, 0);
  if (sent == 0) fail_with_libpq_error();
  flush();
}

// The error is built from its fields, because libpq's own text quotes the statement, which may hold a password.
void Connection::fail_with(const PGresult* error) const {
  const auto field = [&](int code) { return text_or_empty(PQresultErrorField(error, code)); };
  if (field(PG_DIAG_MESSAGE_PRIMARY).empty()) fail_with_libpq_error();
  fail({.text = side_ + ": " + field(PG_DIAG_MESSAGE_PRIMARY),
        .hint = field(PG_DIAG_MESSAGE_HINT),
        .detail = field(PG_DIAG_MESSAGE_DETAIL),
        .sqlstate = field(PG_DIAG_SQLSTATE)});
}

// The last result, or the one that starts a COPY.
Connection::Result Connection::finish() {
  Result last(nullptr, PQclear);
  for (;;) {
    const bool failed = last && PQresultStatus(last.get()) == PGRES_FATAL_ERROR;
    while (PQisBusy(get()) != 0) {
      wait_briefly(PQsocket(get()), POLLIN);
      if (PQconsumeInput(get()) == 0) break;
    }
    Result next(PQgetResult(get()), PQclear);
    if (!next) break;
    const ExecStatusType status = PQresultStatus(next.get());
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) return next;
    if (!failed) last = std::move(next);
  }
  if (PQresultStatus(last.get()) == PGRES_FATAL_ERROR) fail_with(last.get());
  return last;
}

std::vector<ResultRow> Connection::receive(Strings* headings) {
  const Result result = finish();
  const int width = PQnfields(result.get());
  for (int j = 0; headings != nullptr && j < width; j++) headings->emplace_back(PQfname(result.get(), j));
  std::vector<ResultRow> rows(PQntuples(result.get()));
  for (int i = 0; i < PQntuples(result.get()); i++) {
    for (int j = 0; j < width; j++) rows[i].emplace_back(PQgetvalue(result.get(), i, j));
  }
  return rows;
}

bool Connection::answers_within(Clock::duration limit) {
  const Clock::time_point start = Clock::now();
  while (PQisBusy(get()) != 0) {
    if (Clock::now() - start > limit) return false;
    read_more();
  }
  return true;
}

std::vector<ResultRow> Connection::query(const std::string& sql, const Strings& parameters) {
  send(sql, parameters);
  return receive();
}

Strings Connection::column(const std::string& sql, const Strings& parameters) {
  Strings values;
  for (ResultRow& row : query(sql, parameters)) values.push_back(std::move(row.at(0)));
  return values;
}

std::string Connection::value(const std::string& sql, const Strings& parameters) {
  const Strings values = column(sql, parameters);
  return values.empty() ? "" : values.front();
}

bool Connection::holds(const std::string& condition, const Strings& parameters) {
  return value("SELECT " + condition, parameters) == "t";
}

void Connection::roll_back() {
  if (in_transaction()) query("ROLLBACK");
}

void Connection::run_secretly(const std::string& sql) {
  if (sql.empty()) return;
  if (setting("is_superuser") != "on") return void(query(sql));  // Nobody else may change what the server logs.
  const bool own_transaction = !in_transaction();
  if (own_transaction) query("BEGIN");
  query(R"(SET LOCAL log_statement = none; SET LOCAL log_min_error_statement = panic;
    SET LOCAL log_min_duration_statement = -1; SET LOCAL log_min_duration_sample = -1)");
  query(sql);
  if (own_transaction) query("COMMIT");
}

void Connection::put(const std::string& data) {
  if (PQputCopyData(get(), data.data(), static_cast<int>(data.size())) != 1) fail_with_libpq_error();
  flush();
}

long long Connection::copy(const std::string& out, Connection& target, const std::string& in,
                           const std::function<void(std::size_t)>& on_bytes) {
  constexpr std::size_t kBatchBytes = 128 << 10;
  target.query(in);
  query(out);
  std::string batch;
  for (int length = 0; length != -1;) {
    char* row = nullptr;
    length = PQgetCopyData(get(), &row, 1);
    if (length < -1) fail_with_libpq_error();
    if (length == 0) read_more();
    if (length > 0) batch.append(row, length);
    PQfreemem(row);
    if (batch.size() >= kBatchBytes || length == -1) {
      target.put(batch);
      on_bytes(batch.size());
      batch.clear();
    }
  }
  finish();
  if (PQputCopyEnd(target.get(), nullptr) != 1) target.fail_with_libpq_error();
  target.flush();
  return std::strtoll(PQcmdTuples(target.finish().get()), nullptr, 10);
}

std::string array_of(const Strings& elements) {
  std::string text = "{";
  for (const std::string& element : elements) {
    text += text.size() == 1 ? "\"" : ",\"";
    for (const char c : element) {
      if (c == '"' || c == '\\') text += '\\';
      text += c;
    }
    text += '"';
  }
  return text + '}';
}

}  // namespace ddlrepl::cli
