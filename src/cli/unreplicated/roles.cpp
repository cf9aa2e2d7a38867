#include "cli/unreplicated/roles.hpp"

#include <algorithm>

#include "cli/clone/needs.hpp"
#include "cli/unreplicated/memberships.hpp"
#include "cli/unreplicated/settings.hpp"

namespace ddlrepl::cli {
namespace {

// The name, the comment, and then each attribute as a clause of ALTER ROLE.
constexpr const char* kRoles = R"(
  SELECT rolname, quote_nullable(shobj_description(oid, 'pg_authid')),
    CASE WHEN rolcanlogin THEN 'LOGIN' ELSE 'NOLOGIN' END,
    CASE WHEN rolsuper THEN 'SUPERUSER' ELSE 'NOSUPERUSER' END,
    CASE WHEN rolinherit THEN 'INHERIT' ELSE 'NOINHERIT' END,
    CASE WHEN rolcreaterole THEN 'CREATEROLE' ELSE 'NOCREATEROLE' END,
    CASE WHEN rolcreatedb THEN 'CREATEDB' ELSE 'NOCREATEDB' END,
    CASE WHEN rolreplication THEN 'REPLICATION' ELSE 'NOREPLICATION' END,
    CASE WHEN rolbypassrls THEN 'BYPASSRLS' ELSE 'NOBYPASSRLS' END,
    'CONNECTION LIMIT ' || rolconnlimit, 'PASSWORD ' || quote_nullable(rolpassword),
    'VALID UNTIL ' || quote_literal(rolvaliduntil)
  FROM pg_authid WHERE rolname !~ '^pg_')";

// No statement makes a role's validity null again, and this means the same.
constexpr const char* kValidForEver = "VALID UNTIL 'infinity'";

constexpr const char* kRolesThatTheServerNeeds = R"(
  SELECT pg_get_userbyid(10) UNION SELECT session_user UNION SELECT usename FROM pg_stat_replication
  UNION SELECT pg_get_userbyid(subowner) FROM pg_subscription)";

struct StoredRole {
  std::string comment;
  Strings attributes;
};

std::map<std::string, StoredRole> read_roles(Connection& server) {
  std::map<std::string, StoredRole> roles;
  for (const ResultRow& row : server.query(kRoles)) roles[row[0]] = {row[1], Strings(row.begin() + 2, row.end())};
  return roles;
}

Strings differing_attributes(const StoredRole& wanted, const StoredRole& present) {
  const auto clause = [](const std::string& attribute) { return attribute.empty() ? kValidForEver : attribute; };
  Strings clauses;
  for (std::size_t i = 0; i < wanted.attributes.size(); i++) {
    if (clause(wanted.attributes[i]) != clause(present.attributes[i])) clauses.push_back(clause(wanted.attributes[i]));
  }
  return clauses;
}

// The parameter, the privilege, the grantee and whether it is grantable.
std::set<ResultRow> read_parameter_grants(Connection& server, const NameMappings& mappings) {
  const std::vector<ResultRow> rows = server.query(
      "SELECT parname, privilege_type, " + mappings.role_expression(server, "nullif(grantee, 0)") +
      ", bool_or(is_grantable) FROM pg_parameter_acl, aclexplode(paracl) WHERE grantee <> 10 GROUP BY 1, 2, 3");
  return {rows.begin(), rows.end()};
}

class RoleMirror {
 public:
  RoleMirror(Connection& source, Connection& target, const NameMappings& mappings)
      : source_(source),
        target_(target),
        mappings_(mappings),
        wanted_(read_roles(source)),
        present_(read_roles(target)) {
    std::erase_if(wanted_, [&](const auto& role) { return mappings.role(role.first) != role.first; });
    // Babelfish keeps more about its logins and users in catalogs of its own, so only T-SQL can make them.
    if (is_babelfish(source)) {
      for (const std::string& name : clone::babelfish_roles(source)) plan_.untouchable.insert(name);
      plan_.untouchable.insert({"sysadmin", "bbf_role_admin"});
    }
  }

  void create_missing() {
    for (const auto& [name, role] : wanted_) {
      if (present_.contains(name) || plan_.untouchable.contains(name)) continue;
      const std::string quoted = target_.identifier(name);
      script_.add("role", name,
                  "CREATE ROLE " + quoted + ' ' + core::join(role.attributes, " ") + "; COMMENT ON ROLE " + quoted +
                      " IS " + role.comment);
      plan_.mirrored.insert(name);
    }
  }

  void alter_shared(const Strings& spared) {
    const Strings stand_ins = mappings_.names(NameMappings::Kind::role).second;
    for (const auto& [name, role] : wanted_) {
      if (!present_.contains(name)) continue;
      const Strings clauses = differing_attributes(role, present_.at(name));
      const bool stands_in = core::contains(stand_ins, name);
      if (stands_in || core::contains(spared, name)) {
        if (!clauses.empty())
          script_.warnings.push_back(
              {.text = "role " + in_quotes(name) + " keeps other attributes or another password on the subscriber",
               .detail = stands_in ? "It stands in for another role there."
                                   : "That server's administration or replication depends on it."});
        continue;
      }
      if (!plan_.untouchable.contains(name)) plan_.mirrored.insert(name);
      const std::string quoted = target_.identifier(name);
      if (!clauses.empty()) script_.add("role", name, "ALTER ROLE " + quoted + ' ' + core::join(clauses, " "));
      if (role.comment != present_.at(name).comment)
        script_.add("role", name, "COMMENT ON ROLE " + quoted + " IS " + role.comment);
    }
  }

  void remove_lost(Strings spared) {
    core::add_all(spared, mappings_.names(NameMappings::Kind::role).second);
    if (is_babelfish(target_)) core::add_all(spared, clone::babelfish_roles(target_));
    for (const std::string& name : copied_roles(target_)) {
      if (wanted_.contains(name) || !present_.contains(name) || core::contains(spared, name) ||
          mappings_.role(name) != name)
        continue;
      const std::string quoted = target_.identifier(name);
      if (target_.holds("NOT EXISTS (SELECT FROM pg_shdepend WHERE refclassid = 'pg_authid'::regclass AND refobjid = "
                        "$1::regrole)",
                        {quoted})) {
        script_.add("dropped role", name, "DROP ROLE " + quoted);
      } else if (present_.at(name).attributes.front() == "LOGIN") {
        script_.add("dropped role", name, "ALTER ROLE " + quoted + " NOLOGIN");
      }
    }
  }

  MirrorScript finish() {
    script_.append(mirror_memberships(source_, target_, mappings_, plan_));
    script_.append(mirror_role_settings(source_, target_, mappings_, {plan_.mirrored.begin(), plan_.mirrored.end()}));
    if (std::min(source_.major(), target_.major()) >= 15) mirror_parameter_grants();
    return script_;
  }

 private:
  void mirror_parameter_grants() {
    const std::set<ResultRow> wanted = read_parameter_grants(source_, mappings_);
    const std::set<ResultRow> present = read_parameter_grants(target_, {});
    const auto clause = [&](const ResultRow& grant, const char* preposition) {
      return grant[1] + " ON PARAMETER " + target_.identifier(grant[0]) + preposition +
             (grant[2].empty() ? "PUBLIC" : target_.identifier(grant[2]));
    };
    for (const ResultRow& grant : present) {
      if (!wanted.contains(grant) && plan_.mirrored.contains(grant[2]))
        script_.add("privileges", "on parameter " + grant[0], "REVOKE " + clause(grant, " FROM ") + " CASCADE");
    }
    for (const ResultRow& grant : wanted) {
      const bool has_more = !plan_.mirrored.contains(grant[2]) && present.contains({grant[0], grant[1], grant[2], "t"});
      if (!present.contains(grant) && !has_more && has_setting(target_, grant[0], script_.warnings))
        script_.add("privileges", "on parameter " + grant[0],
                    "GRANT " + clause(grant, " TO ") + (grant[3] == "t" ? " WITH GRANT OPTION" : ""));
    }
  }

  Connection& source_;
  Connection& target_;
  const NameMappings& mappings_;
  std::map<std::string, StoredRole> wanted_;
  std::map<std::string, StoredRole> present_;
  RolePlan plan_;
  MirrorScript script_;
};

}  // namespace

MirrorScript add_roles(Connection& source, Connection& target, const NameMappings& mappings) {
  RoleMirror mirror(source, target, mappings);
  mirror.create_missing();
  return mirror.finish();
}

MirrorScript mirror_roles(Connection& source, Connection& target, const NameMappings& mappings,
                          const Strings& also_spared) {
  Strings spared = target.column(kRolesThatTheServerNeeds);
  core::add_all(spared, also_spared);
  RoleMirror mirror(source, target, mappings);
  mirror.create_missing();
  mirror.alter_shared(spared);
  mirror.remove_lost(spared);
  return mirror.finish();
}

Strings unmapped_roles(Connection& source, const NameMappings& mappings) {
  Strings roles = source.column("SELECT rolname FROM pg_roles WHERE oid >= 16384");
  std::erase_if(roles, [&](const std::string& name) { return mappings.role(name) != name; });
  return roles;
}

void note_copied_roles(Connection& target, const Strings& roles) {
  target.query(
      "INSERT INTO ddlrepl.copied_roles SELECT oid FROM pg_roles WHERE rolname = ANY ($1) ON CONFLICT DO NOTHING",
      {array_of(roles)});
}

Strings copied_roles(Connection& target) {
  if (!has_ddlrepl_table(target, "copied_roles")) return {};
  return target.column("SELECT rolname FROM ddlrepl.copied_roles JOIN pg_roles r ON r.oid = role");
}

}  // namespace ddlrepl::cli
