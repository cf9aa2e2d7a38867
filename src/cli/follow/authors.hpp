// Running SQL as another role than the follower's own.
#pragma once

#include "cli/follow/session.hpp"

namespace ddlrepl::cli::follow {

// The SQL runs inside a temporary SECURITY DEFINER function of that role's, where SET ROLE and RESET ROLE do not work.
class Authors {
 public:
  explicit Authors(Session& session);

  const std::string& own_role() const { return own_role_; }

  // Stops unless the role exists and the follower may act as it.
  void require(const std::string& role);

  // Makes the role's function, if need be. Call it before a savepoint, which could undo that.
  void get_ready(const std::string& role);

  // A query that runs the SQL, and gives the number of rows that it has changed or found. Any search path will do.
  std::string query_for(const std::string& role, const std::string& sql);
  long long run(const std::string& role, const std::string& sql);

  // For a statement that runs nobody's code, and that the function would be in the way of.
  void run_plainly(const std::string& role, const std::string& sql);

  // Drops the functions, which would otherwise count among what their roles own.
  void forget();

 private:
  struct Function {
    std::string name;
    std::string owner;  // an OID
  };

  Session& session_;
  std::string own_role_;
  std::map<std::string, Function> functions_;  // by role
};

// A condition on pg_roles: the session's role has this one's privileges, and may become it.
std::string may_act_as(int major);

// The follower cannot make a role the owner of anything in a schema where that role may not create. Nor need the role
// have all the privileges here that it has as the owner of the publisher's database. These grant what is lacking, and
// return the statements that take it back, which have to run in the same transaction.
Strings lend_schemas(Session& session, const std::string& role, const Strings& schemas);
Strings lend_database(Session& session, const std::string& role, const std::string& privilege);

}  // namespace ddlrepl::cli::follow
