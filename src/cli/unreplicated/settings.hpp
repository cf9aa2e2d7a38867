// The settings of a database and of roles, and a database's user mappings.
#pragma once

#include "cli/mappings.hpp"
#include "cli/unreplicated/mirror.hpp"

namespace ddlrepl::cli {

// Each maps a name for messages, such as "work_mem of role alice", to a value that is equal if the objects are.
// A user mapping's options may hold a password, so its value is a digest. The names are those that `mappings` give.
std::map<std::string, std::string> list_settings(Connection& connection, const NameMappings& mappings);
std::map<std::string, std::string> list_user_mappings(Connection& connection, const NameMappings& mappings);

// The statements that make the target's like the source's. Each node keeps its own settings of ddlrepl and Babelfish,
// and the user mappings of foreign servers that the other node lacks.
MirrorScript mirror_settings(Connection& source, Connection& target, const NameMappings& mappings);
MirrorScript mirror_user_mappings(Connection& source, Connection& target, const NameMappings& mappings);

// The same for the settings that these roles have in all databases.
MirrorScript mirror_role_settings(Connection& source, Connection& target, const NameMappings& mappings,
                                  const Strings& roles);

// Whether the target's version has such a setting. If not, it adds a warning that the setting is left out.
bool has_setting(Connection& target, const std::string& name, std::vector<Problem>& warnings);

}  // namespace ddlrepl::cli
