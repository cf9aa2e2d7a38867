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

void copy_under_tsql_rules(Connection& subscriber) {
  if (is_babelfish(subscriber)) subscriber.query("LOAD 'ddlrepl'; SET ddlrepl.copy_as_tsql = on");
}

}  // namespace ddlrepl::cli::clone
