// A libpq connection whose every wait can be interrupted, and whose errors are exceptions.
#pragma once

#include <libpq-fe.h>

#include <functional>
#include <memory>

#include "cli/failure.hpp"
#include "cli/interrupt.hpp"
#include "cli/options.hpp"

namespace ddlrepl::cli {

using ResultRow = std::vector<std::string>;  // a null is the empty string

class Connection {
 public:
  // Takes over an open connection. `side` begins its error messages.
  Connection(PGconn* connection, std::string side);

  int major() const { return PQserverVersion(get()) / 10000; }
  const std::string& side() const { return side_; }
  int backend_pid() const { return PQbackendPID(get()); }
  std::string setting(const char* name) const;  // one that the server reports by itself
  std::string identifier(const std::string& name) const;
  std::string identifiers(const Strings& names) const;  // with commas between
  std::string literal(const std::string& text) const;

  // Without parameters, `sql` may be several statements; the last one gives the rows.
  std::vector<ResultRow> query(const std::string& sql, const Strings& parameters = {});
  Strings column(const std::string& sql, const Strings& parameters = {});
  std::string value(const std::string& sql, const Strings& parameters = {});
  bool holds(const std::string& condition, const Strings& parameters = {});

  bool in_transaction() const { return PQtransactionStatus(get()) != PQTRANS_IDLE; }
  void roll_back();  // if a transaction is open

  // For statements that hold a password: they are kept out of the server's log. Needs a superuser.
  void run_secretly(const std::string& sql);

  // The halves of query, to keep two servers busy at once.
  void send(const std::string& sql, const Strings& parameters = {});
  std::vector<ResultRow> receive(Strings* headings = nullptr);

  // Whether what has been sent is answered so soon. If not, the statement goes on.
  bool answers_within(Clock::duration limit);

  // Pipes this connection's COPY TO STDOUT into the target's COPY FROM STDIN. Returns the number of rows.
  long long copy(const std::string& out, Connection& target, const std::string& in,
                 const std::function<void(std::size_t)>& on_bytes);

  // For the modes of libpq that this class does not cover: pipelines, and streams of replication.
  using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;
  PGconn* get() const { return connection_.get(); }
  [[noreturn]] void fail_with_libpq_error() const;
  [[noreturn]] void fail_with(const PGresult* error) const;
  void flush();
  void read_more();

 private:
  Result finish();
  void put(const std::string& data);

  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_;
  std::string side_;
};

// The text of an array, for a parameter.
std::string array_of(const Strings& elements);

}  // namespace ddlrepl::cli
