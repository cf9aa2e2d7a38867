#include "cli/clone/needs.hpp"

#include "cli/partial_scope.hpp"

namespace ddlrepl::cli::clone {
namespace {

std::string relation_oids(const PublicationScope& scope) {
  Strings oids;
  for (const auto& [name, oid] : scope.relations) oids.push_back(oid);
  return array_of(oids);
}

// pg_shdepend leaves out the role that initdb made, and tablespaces.
constexpr const char* kNeededGlobalObjects = R"(
  WITH uses (classid, objid, kind, name) AS (
    SELECT classid, objid, 'role', pg_get_userbyid(refobjid) FROM pg_shdepend
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND refclassid = 'pg_authid'::regclass
      AND classid::regclass::text NOT IN ('pg_publication', 'pg_subscription', 'pg_user_mapping', 'pg_largeobject')
    UNION ALL SELECT tableoid, oid, 'role', pg_get_userbyid(relowner) FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'S')
    UNION ALL SELECT tableoid, oid, 'role', pg_get_userbyid(proowner) FROM pg_proc
    UNION ALL SELECT tableoid, oid, 'role', pg_get_userbyid(typowner) FROM pg_type WHERE typtype IN ('d', 'e', 'r')
    UNION ALL SELECT tableoid, oid, 'role', pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname !~ '^pg_'
    UNION ALL SELECT tableoid, oid, 'extension', extname FROM pg_extension
    UNION ALL SELECT c.tableoid, c.oid, 'tablespace', spcname FROM pg_class c JOIN pg_tablespace t ON t.oid = reltablespace)
  SELECT DISTINCT kind, name FROM uses u
  WHERE (objid >= 16384 OR (classid = 'pg_namespace'::regclass AND objid = 2200 AND name <> pg_get_userbyid(10)))
    AND ($1 OR (classid, objid) IN (SELECT * FROM unnest($2::oid[], $3::oid[])))
    AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, deptype) = (u.classid, u.objid, 'e'))
    AND NOT EXISTS (SELECT FROM pg_identify_object(classid, objid, 0) i
                    WHERE coalesce(i.schema, i.identity) ~ '^(ddlrepl$|pg_temp)')
  ORDER BY 1, 2)";

}  // namespace

std::set<ObjectId> objects_in(Connection& publisher, const PublicationScope& scope) {
  const char* query = R"(
    SELECT 'pg_namespace'::regclass::oid, unnest($1::regnamespace[])::oid
    UNION SELECT 'pg_class'::regclass::oid, unnest($2::oid[])
    UNION SELECT 'pg_class'::regclass::oid, indexrelid FROM pg_index WHERE indrelid = ANY ($2)
    UNION SELECT tableoid, oid FROM pg_constraint WHERE conrelid = 0 AND connamespace = ANY ($1)
    UNION SELECT classid, objid FROM pg_depend
      WHERE (refclassid = 'pg_namespace'::regclass AND refobjid = ANY ($1))
         OR (refclassid = 'pg_class'::regclass AND refobjid = ANY ($2) AND deptype IN ('a', 'i')))";
  std::set<ObjectId> objects;
  for (const ResultRow& row :
       publisher.query(query, {array_of(Strings(scope.schemas.begin(), scope.schemas.end())), relation_oids(scope)})) {
    objects.emplace(std::stoul(row[0]), std::stoul(row[1]));
  }
  for (const CatalogObject& object : needed_objects(publisher, scope)) objects.emplace(object.catalog, object.oid);
  for (const ResultRow& row : outward_keys(publisher, scope)) objects.erase({kConstraintCatalog, std::stoul(row[0])});
  return objects;
}

std::vector<ResultRow> outward_keys(Connection& publisher, const PublicationScope& scope) {
  return publisher.query(R"(
    SELECT oid, format('%I of %s, which refers to %s', conname, conrelid::regclass, confrelid::regclass)
    FROM pg_constraint WHERE contype = 'f' AND conparentid = 0 AND conrelid = ANY ($1) AND confrelid <> ALL ($1)
    ORDER BY 2)",
                         {relation_oids(scope)});
}

std::vector<ResultRow> needed_global_objects(Connection& publisher, const std::optional<std::set<ObjectId>>& objects) {
  Strings catalogs;
  Strings oids;
  for (const auto& [catalog, oid] : objects.value_or(std::set<ObjectId>{})) {
    catalogs.push_back(std::to_string(catalog));
    oids.push_back(std::to_string(oid));
  }
  return publisher.query(kNeededGlobalObjects, {objects ? "false" : "true", array_of(catalogs), array_of(oids)});
}

std::vector<Problem> unmet_needs(Connection& publisher, Connection& subscriber,
                                 const std::optional<std::set<ObjectId>>& objects, Roles roles,
                                 const NameMappings& mappings, const diff::IgnorePatterns* ignored) {
  std::map<std::string, Strings> present = {
      {"role", subscriber.column("SELECT rolname FROM pg_roles")},
      {"extension", subscriber.column("SELECT name FROM pg_available_extensions")},
      {"tablespace", subscriber.column("SELECT spcname FROM pg_tablespace")},
  };
  if (is_babelfish(publisher)) {
    for (const std::string& role : babelfish_roles(publisher)) present["role"].push_back(role);
  }
  core::add_all(present["role"], mappings.names(NameMappings::Kind::role).first);
  core::add_all(present["tablespace"], mappings.names(NameMappings::Kind::tablespace).first);
  const std::map<std::string, std::string> hints = {
      {"role", "Create it there, let clone --create do that, or name another with --map-role."},
      {"extension", "Install its files on the subscriber's machine."},
      {"tablespace", "Create it there, or name another with --map-tablespace."},
  };
  std::vector<Problem> problems;
  for (const ResultRow& row : needed_global_objects(publisher, objects)) {
    if (row[0] == "extension" && ignored != nullptr && ignored->matches(row[0], row[1], "", "")) continue;
    if (core::contains(present[row[0]], row[1]) || (row[0] == "role" && roles == Roles::are_created)) continue;
    problems.push_back(
        {.text = row[0] + ' ' + in_quotes(row[1]) + " is missing on the subscriber", .hint = hints.at(row[0])});
  }
  return problems;
}

Strings babelfish_roles(Connection& connection) {
  return connection.column(R"(
    SELECT rolname::text COLLATE "C" FROM sys.babelfish_authid_login_ext
    WHERE rolname <> (SELECT pg_get_userbyid(datdba) FROM pg_database WHERE datname = current_database())
    UNION SELECT rolname::text COLLATE "C" FROM sys.babelfish_authid_user_ext)");
}

}  // namespace ddlrepl::cli::clone
