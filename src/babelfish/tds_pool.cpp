#include <sys/stat.h>

#include <csignal>
#include <fstream>
#include <list>

#include "babelfish/tds_pool.hpp"

#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "pg/compat_settings.hpp"

extern "C" {
#include "pgstat.h"
#include "storage/latch.h"
#include "storage/procarray.h"
}

namespace ddlrepl::babelfish {
namespace {

constexpr std::size_t kPoolSize = 4;
constexpr long kMillisecondsBetweenLooks = 200;

int idle_timeout = 60000;
char* password_file = nullptr;

struct IdleConnection {
  std::pair<Oid, Oid> roles;
  std::unique_ptr<TdsConnection> connection;
};

// The most recently used comes first. It is never destroyed: the sockets close with the process.
std::list<IdleConnection>& pool() {
  static auto* idle = new std::list<IdleConnection>;
  return *idle;
}

std::string in_utf8(const std::string& text) {
  return PG(pg_server_to_any(text.c_str(), static_cast<int>(text.size()), PG_UTF8));
}

// Each line of the file is a login, a colon, and its password.
std::string password_of(const std::string& login) {
  const std::string path = pg::str(password_file);
  if (path.empty()) return "";
  std::ifstream file(path);
  struct stat status {};
  if (!file || stat(path.c_str(), &status) != 0 || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    pg::fail({.sqlstate = ERRCODE_CONFIG_FILE_ERROR,
              .text = "ddlrepl.tds_password_file " + pg::quoted(path) + " cannot be read, or others can read it too",
              .hint = "Give the file to the server's user, with mode 0600."});
  for (std::string line; std::getline(file, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (pg_strncasecmp(line.c_str(), (login + ':').c_str(), login.size() + 1) == 0)
      return line.substr(login.size() + 1);
  }
  return "";
}

std::unique_ptr<TdsConnection> connect(Oid role) {
  const std::string login = pg::role_name(role);
  const std::string port = pg::setting("babelfishpg_tds.port").value_or("0");
  try {
    auto connection = std::make_unique<TdsConnection>(std::stoi(port), in_utf8(login), password_of(login));
    if (PG(BackendPidGetProc(connection->backend_pid())) == nullptr)
      throw TdsError(TdsError::Kind::connection, "another server answers there");
    return connection;
  } catch (const TdsError& error) {
    if (error.kind == TdsError::Kind::no_library)
      pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
                .text = std::string("cannot replay over TDS: ") + error.what(),
                .hint = "Install FreeTDS (Debian's libsybdb5), and build ddlrepl with its headers (freetds-dev)."});
    pg::fail({.sqlstate = ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION,
              .text = "could not log in as " + pg::quoted(login) + " over TDS at 127.0.0.1, port " + port + ": " +
                      error.what(),
              .hint = "The server must listen on that address.  If it asks for a password, set "
                      "ddlrepl.tds_password_file to a file with the line " +
                      pg::quoted(login + ":password") + '.'});
  }
}

// The server cannot see this deadlock, because this process waits for a socket.
bool waits_for_this_process(int backend) {
  return !pg::query(R"(
    WITH RECURSIVE blockers (pid) AS (
      SELECT $1::int UNION SELECT unnest(pg_blocking_pids(pid)) FROM blockers)
    SELECT FROM blockers WHERE pid = pg_backend_pid())",
                    {std::to_string(backend)})
              .empty();
}

void wait_for_answer(int socket, int backend) {
  for (;;) {
    const pg::Scratch scratch;
    const int events = pg::guarded([&] {
      const int happened =
          WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, socket,
                            kMillisecondsBetweenLooks, PG_WAIT_EXTENSION);
      ResetLatch(MyLatch);
      CHECK_FOR_INTERRUPTS();
      return happened;
    });
    if ((events & WL_SOCKET_READABLE) != 0) return;
    if ((events & WL_TIMEOUT) == 0 || !waits_for_this_process(backend)) continue;
    kill(backend, SIGTERM);
    throw TdsError(TdsError::Kind::refused, "it would wait for a lock of the apply worker's");
  }
}

}  // namespace

void define_tds_settings() {
  pg::compat::define_setting(DefineCustomIntVariable, "ddlrepl.tds_idle_timeout",
                             "How long replay keeps an idle TDS connection open.", nullptr, &idle_timeout, idle_timeout,
                             100, INT_MAX, PGC_SUSET, GUC_UNIT_MS, nullptr, nullptr, nullptr);
  pg::compat::define_setting(DefineCustomStringVariable, "ddlrepl.tds_password_file",
                             "The file with the passwords for replay over TDS.",
                             "Each line is a login, a colon and a password.", &password_file, "", PGC_SUSET,
                             GUC_SUPERUSER_ONLY, nullptr, nullptr, nullptr);
}

int tds_idle_timeout() { return idle_timeout; }

PooledConnection::PooledConnection(Oid login, Oid author) : roles_(login, author) {
  if (const auto idle = std::ranges::find(pool(), roles_, &IdleConnection::roles); idle != pool().end()) {
    connection_ = std::move(idle->connection);
    pool().erase(idle);
  }
  if (connection_ == nullptr || !works()) connection_ = connect(login);
}

bool PooledConnection::works() {
  try {
    connection_->run("USE master", [&](int socket) { wait_for_answer(socket, connection_->backend_pid()); });
    return true;
  } catch (const TdsError&) {
    return false;
  }
}

std::optional<std::string> PooledConnection::run(const std::string& batch) {
  try {
    connection_->run(in_utf8(batch), [&](int socket) { wait_for_answer(socket, connection_->backend_pid()); });
    return std::nullopt;
  } catch (const TdsError& error) {
    if (error.kind == TdsError::Kind::refused) return error.what();
    try {
      pg::fail(
          {.sqlstate = ERRCODE_CONNECTION_FAILURE, .text = std::string("lost the TDS connection: ") + error.what()});
    } catch (pg::Error& lost) {
      lost.end_process();  // An ERROR would set off disable_on_error.
      throw;
    }
  }
}

void PooledConnection::give_back() {
  if (!works()) return;
  pool().push_front({roles_, std::move(connection_)});
  if (pool().size() > kPoolSize) pool().pop_back();
}

}  // namespace ddlrepl::babelfish
