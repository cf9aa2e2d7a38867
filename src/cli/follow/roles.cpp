#include "cli/follow/roles.hpp"

#include <algorithm>

#include "cli/findings.hpp"
#include "cli/unreplicated/memberships.hpp"
#include "cli/unreplicated/roles.hpp"
#include "cli/unreplicated/settings.hpp"

namespace ddlrepl::cli::follow {
namespace {

// The name, the attributes that CREATEROLE may give, those that take a superuser, and the comment.
std::vector<ResultRow> read_roles(Connection& source, const Strings& names) {
  const bool sees_passwords = source.holds("has_table_privilege('pg_authid', 'SELECT')");
  return source.query(std::string(R"(
    SELECT rolname, concat_ws(' ', CASE WHEN rolcanlogin THEN 'LOGIN' ELSE 'NOLOGIN' END, 'CONNECTION LIMIT ' || rolconnlimit,
                              CASE WHEN rolcreaterole THEN 'CREATEROLE' ELSE 'NOCREATEROLE' END,
                              'VALID UNTIL ' || quote_literal(coalesce(rolvaliduntil, 'infinity')), )") +
                          (sees_passwords ? "'PASSWORD ' || quote_nullable(rolpassword)" : "NULL") + R"(),
           concat_ws(', ', CASE WHEN rolsuper THEN 'SUPERUSER' END, CASE WHEN rolreplication THEN 'REPLICATION' END,
                     CASE WHEN rolbypassrls THEN 'BYPASSRLS' END),
           quote_nullable(shobj_description(oid, 'pg_authid')), CASE WHEN rolinherit THEN 'INHERIT' ELSE 'NOINHERIT' END, rolcreatedb
    FROM )" + (sees_passwords ? "pg_authid" : "pg_roles") +
                          " WHERE rolname = ANY ($1) ORDER BY 1",
                      {array_of(names)});
}

// From 16 on, CREATEROLE is enough only for the roles on which its holder has the ADMIN option.
Strings manageable_roles(Connection& target) {
  return target.column(std::string(R"(
    SELECT r.rolname FROM pg_roles r, pg_roles me WHERE me.rolname = current_user AND r.oid <> me.oid AND (me.rolsuper OR
      me.rolcreaterole AND NOT r.rolsuper AND NOT r.rolreplication AND )") +
                       (target.major() >= 16 ? "pg_has_role(r.oid, 'USAGE WITH ADMIN OPTION'))" : "true)"));
}

class RoleCarrier {
 public:
  RoleCarrier(Connection& source, Connection& target, const NameMappings& mappings)
      : source_(source),
        target_(target),
        mappings_(mappings),
        present_(target.column("SELECT rolname FROM pg_roles")),
        manageable_(manageable_roles(target)),
        may_give_createdb_(target.holds("rolcreatedb OR rolsuper FROM pg_roles WHERE rolname = current_user")) {}

  void create(const Strings& names, bool with_logins) {
    for (const ResultRow& role : read_roles(source_, names)) {
      if (core::contains(present_, role[0]) || mappings_.role(role[0]) != role[0]) continue;
      const std::string name = target_.identifier(role[0]);
      script_.add("role", role[0], "CREATE ROLE " + name + ' ' + role[4] + "; GRANT " + name + " TO CURRENT_USER");
      plan_.mirrored.insert(role[0]);
      if (with_logins) alter(role);
    }
  }

  void alter_present(const Strings& names) {
    const Strings stand_ins = mappings_.names(NameMappings::Kind::role).second;
    Strings kept;
    for (const ResultRow& role : read_roles(source_, names)) {
      if (!core::contains(present_, role[0])) continue;
      if (!core::contains(manageable_, role[0]) || core::contains(stand_ins, role[0])) {
        kept.push_back(in_quotes(role[0]));
        continue;
      }
      alter(role);
      plan_.mirrored.insert(role[0]);
    }
    if (!kept.empty())
      script_.warnings.push_back(
          {.text = "these roles keep the attributes and passwords that they have on the subscriber: " + some_of(kept),
           .detail = "The role in --to may not change them, or depends on them."});
  }

  MirrorScript finish(bool with_settings) {
    for (const std::string& name : source_.column("SELECT rolname FROM pg_roles"))
      if (const std::string here = mappings_.role(name);
          !core::contains(present_, here) && !plan_.mirrored.contains(here))
        plan_.untouchable.insert(here);
    const MirrorScript wanted = mirror_memberships(source_, target_, mappings_, plan_);
    for (const std::string& name : present_)
      if (!core::contains(manageable_, name)) plan_.untouchable.insert(name);
    const MirrorScript possible = mirror_memberships(source_, target_, mappings_, plan_);
    script_.append(possible);
    for (const auto& change : wanted.changed)
      if (!possible.changed.contains(change))
        script_.warnings.push_back({.text = "left out the membership " + change.second,
                                    .hint = "The role in --to may not grant it.  Grant it in the service's own way."});
    if (with_settings)
      script_.append(mirror_role_settings(source_, target_, mappings_, {plan_.mirrored.begin(), plan_.mirrored.end()}));
    return script_;
  }

 private:
  void alter(const ResultRow& role) {
    const std::string name = target_.identifier(role[0]);
    const char* createdb = !may_give_createdb_ ? "" : role[5] == "t" ? " CREATEDB" : " NOCREATEDB";
    script_.add("role", role[0],
                "ALTER ROLE " + name + ' ' + role[1] + ' ' + role[4] + createdb + "; COMMENT ON ROLE " + name + " IS " +
                    role[3]);
    if (!role[2].empty())
      script_.warnings.push_back(
          {.text = "role " + in_quotes(role[0]) + " is not given " + role[2] + " on the subscriber",
           .hint = "If it needs that, give it in the service's own way."});
  }

  Connection& source_;
  Connection& target_;
  const NameMappings& mappings_;
  const Strings present_;
  const Strings manageable_;
  const bool may_give_createdb_;
  RolePlan plan_;
  MirrorScript script_;
};

}  // namespace

MirrorScript create_roles(Connection& source, Connection& target, const NameMappings& mappings, const Strings& roles,
                          bool with_logins) {
  RoleCarrier carrier(source, target, mappings);
  carrier.create(roles, with_logins);
  return carrier.finish(false);
}

MirrorScript carry_roles(Connection& source, Connection& target, const NameMappings& mappings) {
  const Strings roles = unmapped_roles(source, mappings);
  RoleCarrier carrier(source, target, mappings);
  carrier.create(roles, true);
  carrier.alter_present(roles);
  return carrier.finish(true);
}

}  // namespace ddlrepl::cli::follow
