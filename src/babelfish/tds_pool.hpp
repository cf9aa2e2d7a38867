// The apply worker's TDS connections to its own server.
#pragma once

#include "babelfish/tds_client.hpp"
#include "pg/error.hpp"

namespace ddlrepl::babelfish {

void define_tds_settings();

// For a session of the pool: after so many milliseconds without work, the server closes it.
int tds_idle_timeout();

// A connection of the pool, on loan. It is closed at the end, which rolls back its work, unless it is given back.
class PooledConnection {
 public:
  // Logs in as `login` unless a connection that still works has served `author` before. Authors share no session.
  PooledConnection(Oid login, Oid author);

  // Returns the server's message if the batch has failed, or has been ended because it waited for this process.
  // Raises an error if the connection is lost, since nobody then knows whether the batch has committed.
  std::optional<std::string> run(const std::string& batch);

  int backend_pid() const { return connection_->backend_pid(); }

  // Leaves the logical database first, so that it can be dropped or renamed.
  void give_back();

 private:
  bool works();

  std::pair<Oid, Oid> roles_;
  std::unique_ptr<TdsConnection> connection_;
};

}  // namespace ddlrepl::babelfish
