#include "cli/unreplicated/database.hpp"

#include <algorithm>

#include "cli/scope.hpp"
#include "cli/unreplicated/roles.hpp"

namespace ddlrepl::cli {
namespace {

struct DatabaseGrant {
  std::string grantee;  // empty for PUBLIC
  std::string privilege;
  std::string grantor;
  bool grantable;
};

struct StoredDatabase {
  std::string name;
  std::string owner;
  std::string connection_limit;
  std::string comment;
  std::vector<DatabaseGrant> grants{};  // A grantor's own privilege comes before what it has passed on.

  // Nothing if the grantee lacks the privilege, and otherwise whether it may pass it on.
  std::optional<bool> find(const DatabaseGrant& wanted) const {
    std::optional<bool> held;
    for (const DatabaseGrant& grant : grants) {
      if (grant.grantee == wanted.grantee && grant.privilege == wanted.privilege)
        held = held.value_or(false) || grant.grantable;
    }
    return held;
  }
};

StoredDatabase read_database(Connection& server, const NameMappings& mappings) {
  const std::vector<ResultRow> rows = server.query(R"(
    SELECT datname, pg_get_userbyid(datdba), datconnlimit, quote_nullable(shobj_description(oid, 'pg_database')),
           pg_get_userbyid(nullif(grantee, 0)), privilege_type, pg_get_userbyid(grantor), is_grantable
    FROM pg_database LEFT JOIN aclexplode(nullif(coalesce(datacl, acldefault('d', datdba)), '{}')) WITH ORDINALITY ON true
    WHERE datname = current_database() ORDER BY ordinality)");
  const ResultRow& first = rows.at(0);
  StoredDatabase database{first[0], mappings.role(first[1]), first[2], first[3]};
  for (const ResultRow& row : rows) {
    if (!row[5].empty())
      database.grants.push_back({mappings.role(row[4]), row[5], mappings.role(row[6]), row[7] == "t"});
  }
  return database;
}

void give_to(StoredDatabase& database, const std::string& owner) {
  for (DatabaseGrant& grant : database.grants) {
    if (grant.grantee == database.owner) grant.grantee = owner;
    if (grant.grantor == database.owner) grant.grantor = owner;
  }
  database.owner = owner;
}

}  // namespace

MirrorScript mirror_database(Connection& source, Connection& target, const NameMappings& mappings) {
  StoredDatabase wanted = read_database(source, mappings);
  StoredDatabase present = read_database(target, {});
  const std::string database = "DATABASE " + target.identifier(present.name);
  MirrorScript script;
  if (is_babelfish(target)) {
    // Its initialization has chosen the owner, and only T-SQL can make a user that is missing.
    give_to(wanted, present.owner);
    const Strings roles = target.column("SELECT rolname FROM pg_roles UNION SELECT ''");
    std::erase_if(wanted.grants, [&](const DatabaseGrant& grant) { return !core::contains(roles, grant.grantee); });
  }
  if (wanted.owner != present.owner)
    script.add("database", "owner", "ALTER " + database + " OWNER TO " + target.identifier(wanted.owner));
  give_to(present, wanted.owner);
  if (wanted.connection_limit != present.connection_limit)
    script.add("database", "connection limit", "ALTER " + database + " CONNECTION LIMIT " + wanted.connection_limit);
  if (wanted.comment != present.comment)
    script.add("database", "comment", "COMMENT ON " + database + " IS " + wanted.comment);

  const auto as_grantor = [&](const DatabaseGrant& grant, const char* verb, const char* preposition,
                              const char* ending) {
    const std::string grantee = grant.grantee.empty() ? "PUBLIC" : target.identifier(grant.grantee);
    script.add("privileges", "of " + (grant.grantee.empty() ? grantee : grant.grantee) + " on the database",
               "SET ROLE " + target.identifier(grant.grantor) + ';' + verb + grant.privilege + " ON " + database +
                   preposition + grantee + ending + "; RESET ROLE");
  };
  std::set<std::string> mirrored = {"", wanted.owner};
  for (const Strings& roles : {unmapped_roles(source, mappings), copied_roles(target)})
    mirrored.insert(roles.begin(), roles.end());
  for (auto grant = present.grants.rbegin(); grant != present.grants.rend(); ++grant) {
    const std::optional<bool> held = wanted.find(*grant);
    if (mirrored.contains(grant->grantee) && (!held || (grant->grantable && !*held)))
      as_grantor(*grant, held ? "REVOKE GRANT OPTION FOR " : "REVOKE ", " FROM ", " CASCADE");
  }
  for (const DatabaseGrant& grant : wanted.grants) {
    const std::optional<bool> held = present.find(grant);
    if (!held || (grant.grantable && !*held))
      as_grantor(grant, "GRANT ", " TO ", grant.grantable ? " WITH GRANT OPTION" : "");
  }
  return script;
}

MirrorScript mirror_job_addresses(Connection& source, Connection& target, const NameMappings& mappings,
                                  const std::string& source_host) {
  MirrorScript script;
  if (!has_extension(source, "pg_cron") || !has_extension(target, "pg_cron")) return script;
  const std::string host = "coalesce(current_setting('cron.host', true), 'localhost')";
  const ResultRow here = target.query("SELECT " + host + ", current_setting('port'), current_database()").at(0);
  const std::vector<ResultRow> rows =
      target.query("SELECT jobid, nodename, nodeport, database, username FROM cron.job");
  const std::set<ResultRow> present(rows.begin(), rows.end());
  for (ResultRow& job : source.query(R"(
         SELECT jobid, CASE WHEN is_local THEN $1 ELSE nodename END, CASE WHEN is_local THEN $2::integer ELSE nodeport END,
                CASE WHEN is_local AND database = current_database() THEN $3 ELSE database END, username
         FROM cron.job, LATERAL (SELECT nodeport = current_setting('port')::integer AND (
           nodename IN ('localhost', '127.0.0.1', '::1', '', $4, )" +
                                         host + R"() OR nodename LIKE '/%')) place (is_local))",
                                     {here[0], here[1], here[2], source_host})) {
    job[4] = mappings.role(job[4]);
    if (present.contains(job)) continue;
    script.add("address", "of pg_cron's job " + job[0],
               "UPDATE cron.job SET nodename = " + target.literal(job[1]) + ", nodeport = " + job[2] + ", database = " +
                   target.literal(job[3]) + ", username = " + target.literal(job[4]) + " WHERE jobid = " + job[0]);
  }
  return script;
}

}  // namespace ddlrepl::cli
