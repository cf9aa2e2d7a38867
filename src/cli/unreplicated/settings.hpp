// The settings of a database and of the roles in it, and its user mappings. Replication carries neither.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli {

// Each maps a name for messages, such as "work_mem of role alice", to a value that is equal if the objects are.
// A user mapping's options may hold a password, so its value is a digest.
std::map<std::string, std::string> list_settings(Connection& connection);
std::map<std::string, std::string> list_user_mappings(Connection& connection);

struct MirrorScript {
  std::string sql{};  // may hold passwords
  Strings changed{};  // the names of what it sets or removes
  std::vector<Problem> warnings{};
};

// The statements that make the target's like the source's. Each node keeps its own settings of ddlrepl and Babelfish,
// and the user mappings of foreign servers that the other node lacks.
MirrorScript mirror_settings(Connection& source, Connection& target);
MirrorScript mirror_user_mappings(Connection& source, Connection& target);

// " SET name = value", for a value as pg_db_role_setting stores it.
std::string set_clause(Connection& target, const std::string& name, const std::string& value);

// Whether the target's version has such a setting. If not, it adds a warning that the setting is left out.
bool has_setting(Connection& target, const std::string& name, std::vector<Problem>& warnings);

}  // namespace ddlrepl::cli
