#include "cli/unreplicated/role_managers.hpp"

#include "cli/findings.hpp"
#include "core/schema.hpp"

namespace ddlrepl::cli {
namespace {

// The manager, the role, and whether the option can be given. It cannot where memberships could become circular, or
// where it would change a membership that the way back has to keep as it is.
constexpr const char* kManagedRoles = R"(
  WITH managers AS (SELECT oid, rolname FROM pg_roles WHERE rolcreaterole AND NOT rolsuper),
  pairs AS MATERIALIZED (SELECT m.oid AS manager, m.rolname AS manager_name, r.oid, r.rolname FROM managers m, pg_roles r
                         WHERE r.oid >= 16384 AND NOT r.rolsuper AND r.oid <> m.oid)
  SELECT manager_name, rolname,
         NOT EXISTS (SELECT FROM pg_auth_members WHERE (roleid, member) = (p.oid, manager))
           AND NOT EXISTS (SELECT FROM managers m WHERE pg_has_role(p.oid, m.oid, 'MEMBER'))
  FROM pairs p WHERE NOT pg_has_role(manager, oid, 'MEMBER WITH ADMIN OPTION') ORDER BY 1, 2)";

std::vector<ResultRow> managed_roles(Connection& source, const Connection& target) {
  const bool crosses =
      source.major() < core::kFirstMajorWithGrantors && target.major() >= core::kFirstMajorWithGrantors;
  return crosses ? source.query(kManagedRoles) : std::vector<ResultRow>();
}

}  // namespace

MirrorScript keep_role_management(Connection& source, Connection& target, const NameMappings& mappings) {
  const std::vector<ResultRow> managed = managed_roles(source, target);
  if (managed.empty()) return {};
  const Strings stand_ins = mappings.names(NameMappings::Kind::role).second;
  std::set<std::string> shared;
  for (const std::string& name : target.column("SELECT rolname FROM pg_roles WHERE NOT rolsuper"))
    if (mappings.role(name) == name && !core::contains(stand_ins, name)) shared.insert(name);
  std::set<ResultRow> present;
  for (const ResultRow& row :
       target.query("SELECT pg_get_userbyid(member), pg_get_userbyid(roleid) FROM pg_auth_members"))
    present.insert(row);
  MirrorScript script;
  for (const ResultRow& row : managed) {
    if (row[2] == "t" && shared.contains(row[0]) && shared.contains(row[1]) && !present.contains({row[0], row[1]}))
      script.add("right", "of " + row[0] + " to manage roles",
                 "GRANT " + target.identifier(row[1]) + " TO " + target.identifier(row[0]) +
                     " WITH ADMIN TRUE, INHERIT FALSE, SET FALSE");
  }
  return script;
}

std::vector<Problem> lost_role_management(Connection& source, Connection& target) {
  std::map<std::string, Strings> lost;
  for (const ResultRow& row : managed_roles(source, target))
    if (row[2] != "t") lost[row[0]].push_back(in_quotes(row[1]));
  std::vector<Problem> problems;
  for (const auto& [manager, roles] : lost) {
    problems.push_back({.text = "after the switchover, CREATEROLE will not let role " + in_quotes(manager) +
                                " manage " + some_of(roles),
                        .hint = "If it has to, grant it those roles WITH ADMIN OPTION on the publisher.",
                        .detail = "PostgreSQL " + std::to_string(target.major()) + " asks for that option."});
  }
  return problems;
}

}  // namespace ddlrepl::cli
