// A database that has been reached once, and how to reach the very same one again.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli {

using ConnectionKeywords = std::map<std::string, std::string>;

enum class MissingDatabase { refused, allowed };

class Endpoint {
 public:
  // Connects as psql would: PG* variables, service and password files, and a prompt on a terminal.
  Endpoint(std::string side, const std::string& dsn, bool may_prompt,
           MissingDatabase missing = MissingDatabase::refused);

  const std::string& database() const { return database_; }

  // Until the database exists, connections go to the server's database "postgres" or "template1".
  bool database_exists() const { return keywords_.at("dbname") == database_; }
  void note_database_created();

  // A session with no timeouts, a safe search path, and values printed in one way on every server.
  Connection connect(const ConnectionKeywords& extra = {}) const;

  // Another database of the same server, which has yet to be created.
  Endpoint with_missing_database(const std::string& name) const;

  // A session that creates or drops other databases, and may do so although its own is fenced.
  Connection connect_to_server() const;

  // The same database, with further command-line options for its sessions, such as "-c name=value".
  Endpoint with_options(const std::string& options) const;

  // The same database, whose sessions wait only so long for a lock.
  Endpoint with_lock_timeout(int seconds) const;

  // What differs from libpq's defaults, with the host that answered and the password that it took.
  const ConnectionKeywords& keywords() const { return keywords_; }

  // The same with all the hosts that were given, for a connection that is to find the primary after a failover too.
  ConnectionKeywords keywords_for_any_host() const;

 private:
  std::string side_;
  std::string database_;
  ConnectionKeywords keywords_;
  ConnectionKeywords choice_of_host_;
  int lock_timeout_ = 0;
  bool sql_ascii_ = false;
};

std::string connection_string(const ConnectionKeywords& keywords);
bool is_well_formed(const std::string& dsn);
ConnectionKeywords keywords_in(const std::string& dsn);  // none if it is only a name, or is not well formed
inline std::string user_named_in(const std::string& dsn) { return keywords_in(dsn)["user"]; }

// Whether libpq treats the keyword's value as a password.
bool is_secret(const std::string& keyword);

}  // namespace ddlrepl::cli
