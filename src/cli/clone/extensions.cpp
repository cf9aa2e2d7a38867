#include "cli/clone/extensions.hpp"

#include "cli/scope.hpp"

namespace ddlrepl::cli::clone {
namespace {

// An extension's owner cannot be changed, so the owner has to create it. These are the statements that lend role $1
// what it lacks for extension $2, and that take it back in the same transaction, so that no other session sees it.
constexpr const char* kLoan = R"(
  SELECT format('ALTER ROLE %I SUPERUSER;', rolname), format('ALTER ROLE %I NOSUPERUSER;', rolname)
  FROM pg_roles WHERE rolname = $1 AND NOT rolsuper
    AND NOT EXISTS (SELECT FROM pg_available_extension_versions
                    WHERE name = $2 AND version = $3 AND trusted AND superuser)
  UNION ALL
  SELECT format('GRANT CREATE ON DATABASE %I TO %I;', current_database(), rolname),
         format('REVOKE CREATE ON DATABASE %I FROM %I;', current_database(), rolname)
  FROM pg_roles WHERE rolname = $1 AND NOT has_database_privilege(oid, current_database(), 'CREATE'))";

constexpr const char* kExtensions = R"(
  SELECT oid, extname, extnamespace::regnamespace, extversion, pg_get_userbyid(extowner), oid IN (
    SELECT member.refobjid FROM (
      SELECT tableoid, oid, tableoid, oid FROM pg_class WHERE relkind IN ('v', 'c')
      UNION ALL SELECT tableoid, oid, 'pg_type'::regclass, reltype FROM pg_class WHERE relkind IN ('v', 'c')
      UNION ALL SELECT tableoid, oid, tableoid, oid FROM pg_proc WHERE prorettype = 'record'::regtype
    ) shape (member_class, member_id, used_class, used_id)
    JOIN pg_depend member ON (member.classid, member.objid, member.deptype) = (member_class, member_id, 'e')
    JOIN pg_depend use ON (use.refclassid, use.refobjid, use.deptype) = (used_class, used_id, 'n')
    LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (use.classid, use.objid)
    WHERE NOT EXISTS (SELECT FROM pg_depend WHERE deptype = 'e' AND objid = coalesce(r.ev_class, use.objid)
                        AND classid = CASE WHEN r.oid IS NULL THEN use.classid ELSE 'pg_class'::regclass END))
  FROM pg_extension)";

}  // namespace

std::map<std::uint32_t, InstalledExtension> read_extensions(Connection& publisher) {
  std::map<std::uint32_t, InstalledExtension> extensions;
  for (const ResultRow& row : publisher.query(kExtensions)) {
    extensions[std::stoul(row[0])] = {
        .name = row[1], .schema = row[2], .version = row[3], .owner = row[4], .gives_columns = row[5] == "t"};
  }
  return extensions;
}

void create_extension(Connection& subscriber, const InstalledExtension& extension, bool same_major) {
  if (has_extension(subscriber, extension.name)) return;
  // With another version, a later ALTER EXTENSION UPDATE would run other scripts than on the publisher. A new
  // major version gets its own version all the same, unless that could have other columns than a user's object expects.
  const bool exact =
      (same_major || extension.gives_columns) &&
      subscriber.holds("count(*) > 0 FROM pg_available_extension_versions WHERE name = $1 AND version = $2",
                       {extension.name, extension.version});
  const std::string version =
      exact ? extension.version
            : subscriber.value("SELECT default_version FROM pg_available_extensions WHERE name = $1", {extension.name});
  std::string script = "CREATE EXTENSION " + subscriber.identifier(extension.name) + " SCHEMA " + extension.schema +
                       " VERSION " + subscriber.literal(version) + ";";
  // The role that initdb made may have another name here.
  if (subscriber.holds("count(*) > 0 FROM pg_roles WHERE rolname = $1", {extension.owner})) {
    script = "SET ROLE " + subscriber.identifier(extension.owner) + ";" + script + "RESET ROLE;";
    for (const ResultRow& loan : subscriber.query(kLoan, {extension.owner, extension.name, version})) {
      script = loan[0] + script + loan[1];
    }
  }
  subscriber.query(script);
}

}  // namespace ddlrepl::cli::clone
