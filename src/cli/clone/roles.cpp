#include "cli/clone/roles.hpp"

#include <algorithm>
#include <set>

#include "cli/unreplicated/settings.hpp"

namespace ddlrepl::cli::clone {
namespace {

constexpr const char* kMissingRoles = R"(
  SELECT rolname, concat(format('CREATE ROLE %I', rolname),
    CASE WHEN rolsuper THEN ' SUPERUSER' END, CASE WHEN NOT rolinherit THEN ' NOINHERIT' END,
    CASE WHEN rolcreaterole THEN ' CREATEROLE' END, CASE WHEN rolcreatedb THEN ' CREATEDB' END,
    CASE WHEN rolcanlogin THEN ' LOGIN' END, CASE WHEN rolreplication THEN ' REPLICATION' END,
    CASE WHEN rolbypassrls THEN ' BYPASSRLS' END, ' CONNECTION LIMIT ', rolconnlimit,
    ' PASSWORD ' || quote_literal(rolpassword), ' VALID UNTIL ' || quote_literal(rolvaliduntil),
    format('; COMMENT ON ROLE %I IS %L;', rolname, shobj_description(oid, 'pg_authid')))
  FROM pg_authid WHERE rolname !~ '^pg_' AND rolname <> ALL ($1) ORDER BY oid)";

// From 16 on, a membership has more options, and its grantor decides who can revoke it.
constexpr const char* kMemberships = R"(
  SELECT pg_get_userbyid(roleid), pg_get_userbyid(member),
         CASE WHEN $1 AND grantor <> 10 THEN pg_get_userbyid(grantor) END, admin_option,
         CASE WHEN $1 THEN format(' WITH ADMIN %s, INHERIT %s, SET %s', admin_option::text, j ->> 'inherit_option',
                                  j ->> 'set_option')
              WHEN admin_option THEN ' WITH ADMIN OPTION' END
  FROM pg_auth_members m, to_jsonb(m) j WHERE pg_get_userbyid(member) !~ '^pg_' ORDER BY 1, 2)";

constexpr const char* kParameterGrants = R"(
  SELECT format('GRANT %s ON PARAMETER %I TO %s%s;', privilege_type, parname,
                CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), parname
  FROM pg_parameter_acl, aclexplode(paracl) WHERE grantee <> 10)";

struct Membership {
  std::string role;
  std::string member;
  std::string grantor;  // empty for the role that initdb made, and where a server is older than 16
  bool is_admin;
  std::string options;
};

std::vector<Membership> read_memberships(Connection& server, bool with_grantors) {
  std::vector<Membership> memberships;
  for (const ResultRow& row : server.query(kMemberships, {with_grantors ? "true" : "false"})) {
    memberships.push_back(
        {.role = row[0], .member = row[1], .grantor = row[2], .is_admin = row[3] == "t", .options = row[4]});
  }
  return memberships;
}

std::string memberships_script(Connection& publisher, Connection& subscriber, const Strings& roles,
                               std::vector<Problem>& warnings) {
  const bool with_grantors = std::min(publisher.major(), subscriber.major()) >= 16;
  std::set<Strings> present;
  std::set<Strings> admins;
  const auto note = [&](const Membership& membership) {
    if (membership.is_admin) admins.insert({membership.role, membership.member});
    return present.insert({membership.role, membership.member, membership.grantor}).second;
  };
  for (const Membership& membership : read_memberships(subscriber, with_grantors)) note(membership);

  // A grantor must itself have been made an admin of the role, so a grant may have to wait for a later round.
  std::string script;
  std::vector<Membership> waiting = read_memberships(publisher, with_grantors);
  const auto grant = [&](const Membership& membership) {
    if (!core::contains(roles, membership.role)) {
      warnings.push_back({.text = "left out the membership of " + in_quotes(membership.member) + " in " +
                                  in_quotes(membership.role) + ", a role that the subscriber's version lacks"});
      return true;
    }
    if (!membership.grantor.empty() && !admins.contains({membership.role, membership.grantor})) return false;
    if (note(membership)) {
      script += "GRANT " + subscriber.identifier(membership.role) + " TO " + subscriber.identifier(membership.member) +
                membership.options +
                (membership.grantor.empty() ? "" : " GRANTED BY " + subscriber.identifier(membership.grantor)) + ";";
    }
    return true;
  };
  while (std::erase_if(waiting, grant) > 0) continue;
  for (Membership& membership : waiting) {
    membership.grantor.clear();
    grant(membership);
  }
  return script;
}

}  // namespace

std::string roles_script(Connection& publisher, Connection& subscriber, std::vector<Problem>& warnings) {
  Strings roles = subscriber.column("SELECT rolname FROM pg_roles");
  Strings created;
  std::string script;
  for (const ResultRow& row : publisher.query(kMissingRoles, {array_of(roles)})) {
    roles.push_back(created.emplace_back(row[0]));
    script += row[1];
  }
  script += memberships_script(publisher, subscriber, roles, warnings);
  for (const ResultRow& row : publisher.query(R"(
         SELECT 'ALTER ROLE ' || setrole::regrole, split_part(entry, '=', 1), substr(entry, strpos(entry, '=') + 1)
         FROM pg_db_role_setting, unnest(setconfig) entry WHERE setdatabase = 0 AND pg_get_userbyid(setrole) = ANY ($1))",
                                              {array_of(created)})) {
    if (has_setting(subscriber, row[1], warnings)) script += row[0] + set_clause(subscriber, row[1], row[2]) + ";";
  }
  if (std::min(publisher.major(), subscriber.major()) >= 15) {
    for (const ResultRow& row : publisher.query(kParameterGrants)) {
      if (has_setting(subscriber, row[1], warnings)) script += row[0];
    }
  }
  return script;
}

}  // namespace ddlrepl::cli::clone
