#include "cli/clone/babelfish.hpp"

#include "cli/scope.hpp"

namespace ddlrepl::cli::clone {

BabelfishNeeds read_babelfish_needs(Connection& snapshot) {
  BabelfishNeeds needs;
  for (const std::string& oid :
       snapshot.column("SELECT indexrelid FROM pg_index WHERE indpred IS NOT NULL OR indexprs IS NOT NULL")) {
    needs.early_indexes.emplace(kRelationCatalog, static_cast<std::uint32_t>(std::stoul(oid)));
  }
  needs.memberships = snapshot.query(
      "SELECT roleid::regrole, member::regrole FROM pg_auth_members WHERE grantor = to_regrole('bbf_role_admin')");
  return needs;
}

void restore_grantors(Connection& subscriber, const BabelfishNeeds& needs) {
  for (const ResultRow& membership : needs.memberships) {
    // bbf_role_admin keeps what it was given with ADMIN OPTION, since its own grants rest on that.
    for (const std::string& statements : subscriber.column(R"(
           SELECT format('GRANT %1$s TO %2$s WITH ADMIN %3$s, INHERIT %4$s, SET %5$s GRANTED BY bbf_role_admin; '
                         'REVOKE %1$s FROM %2$s GRANTED BY %6$s', roleid::regrole, member::regrole, admin_option::text,
                         inherit_option::text, set_option::text, grantor::regrole)
           FROM pg_auth_members
           WHERE roleid = to_regrole($1) AND member = to_regrole($2) AND 'bbf_role_admin'::regrole NOT IN (grantor, member))",
                                                           membership)) {
      subscriber.query(statements);
    }
  }
}

void map_grantees(Connection& subscriber, const NameMappings& mappings) {
  const auto [there, here] = mappings.names(NameMappings::Kind::role);
  if (there.empty()) return;
  // Several roles may be mapped to one, which then has the permissions of them all.
  subscriber.query(R"(
    WITH old AS (DELETE FROM sys.babelfish_schema_permissions WHERE grantee::text COLLATE "C" = ANY ($1::text[] || $2::text[])
                 RETURNING *)
    INSERT INTO sys.babelfish_schema_permissions
      (dbid, schema_name, object_name, permission, grantee, object_type, function_args, grantor)
    SELECT dbid, schema_name, object_name, bit_or(permission),
           coalesce(($2::text[])[array_position($1::text[], grantee::text COLLATE "C")], grantee::text COLLATE "C"),
           object_type, min(function_args), min(grantor::text COLLATE "C")
    FROM old GROUP BY 1, 2, 3, 5, 6)",
                   {array_of(there), array_of(here)});
}

void copy_under_tsql_rules(Connection& subscriber) {
  if (is_babelfish(subscriber)) subscriber.query("LOAD 'ddlrepl'; SET ddlrepl.copy_as_tsql = on");
}

}  // namespace ddlrepl::cli::clone
