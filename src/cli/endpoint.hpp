// A database that has been reached once, and how to reach the very same one again.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli {

using ConnectionKeywords = std::map<std::string, std::string>;

class Endpoint {
 public:
  // Connects as psql would: PG* variables, service and password files, and a prompt on a terminal.
  Endpoint(std::string side, const std::string& dsn, bool may_prompt);

  // A session with no timeouts, a safe search path, and values printed in one way on every server.
  Connection connect(const ConnectionKeywords& extra = {}) const;

  // What differs from libpq's defaults, with the host that answered and the password that it took.
  const ConnectionKeywords& keywords() const { return keywords_; }

 private:
  std::string side_;
  ConnectionKeywords keywords_;
  bool sql_ascii_ = false;
};

std::string connection_string(const ConnectionKeywords& keywords);
bool is_well_formed(const std::string& dsn);

// Whether libpq treats the keyword's value as a password.
bool is_secret(const std::string& keyword);

}  // namespace ddlrepl::cli
