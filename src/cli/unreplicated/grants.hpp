// Repeating an object's privileges on another server.
#pragma once

#include <string>

namespace ddlrepl::cli {

// An SQL expression whose value is the statements that give a new object the privileges in `acl`, each from its own
// grantor. The arguments are SQL expressions too; that for `object` gives a text such as "LARGE OBJECT 42".
inline std::string grant_script_expression(const std::string& object, const std::string& acl,
                                           const std::string& owner) {
  return "CASE WHEN " + acl + " IS NULL THEN '' ELSE format('REVOKE ALL ON %s FROM PUBLIC, %s CASCADE;', " + object +
         ", " + owner + R"(::regrole) || coalesce((
    SELECT string_agg(format('SET ROLE %s; GRANT %s ON %s TO %s%s; RESET ROLE;', grantor::regrole, privilege_type, )" +
         object + R"(,
                             CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                             CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), '' ORDER BY ordinality)
    FROM aclexplode(nullif()" +
         acl + ", '{}')) WITH ORDINALITY), '') END";
}

}  // namespace ddlrepl::cli
