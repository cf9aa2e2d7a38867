#include "cli/follow/objects.hpp"

#include "cli/follow/sql_words.hpp"
#include "core/object_kinds.hpp"
#include "core/object_words.hpp"

namespace ddlrepl::cli::follow {
namespace {

// Nothing else hands out an OID as cheaply.
std::string next_oid(Session& session) {
  return session.value("SELECT oid FROM lo_create(0) oid WHERE lo_unlink(oid) = 1");
}

// A row that this session sees although its writer has not committed is its own.
std::string query_for_new_objects(int major) {
  const std::map<std::string, std::string> conditions{
      {"pg_class", "relnamespace <> 'pg_toast'::regnamespace AND relpersistence <> 't'"},
      {"pg_type",
       "typsubscript <> 'array_subscript_handler'::regproc AND "
       "(typrelid = 0 OR (SELECT relkind = 'c' FROM pg_class WHERE oid = typrelid))"},
      {"pg_proc", "pronamespace <> pg_my_temp_schema()"},
      {"pg_namespace", "nspname !~ '^pg_'"},
      {"pg_trigger", "NOT tgisinternal"}};
  Strings catalogs;
  for (const core::ObjectKind& kind : core::object_kinds(major)) core::add_all(catalogs, {kind.catalog});
  Strings parts;
  for (const std::string& catalog : catalogs)
    if (catalog != "pg_attribute" && catalog != "pg_default_acl")
      parts.push_back("SELECT tableoid, oid, age(xmin) FROM " + catalog + " WHERE oid > $1::oid AND oid < $2::oid" +
                      (conditions.contains(catalog) ? " AND " + conditions.at(catalog) : ""));
  return "SELECT class, oid FROM (" + core::join(parts, " UNION ALL ") + R"() made (class, oid, age)
    WHERE CASE WHEN age <= 0 THEN pg_xact_status((pg_current_xact_id()::text::bigint - age)::text::xid8) = 'in progress' END
    ORDER BY oid)";
}

// Each subquery finds at most one row by its key, whatever the planner expects of the arrays.
constexpr const char* kDescription = R"(
  SELECT classid, objid, classid::regclass, i.type, i.identity,
         coalesce(CASE classid WHEN 'pg_namespace'::regclass THEN objid END, own.schema, whole.relnamespace,
                  to_regnamespace(i.schema)::oid)::regnamespace, whole.relname,
         CASE WHEN own.relation IS DISTINCT FROM objid THEN own.name END, own.kind, own.is_implied,
         own.is_inherited OR (whole.relispartition AND own.relation <> objid)
  FROM unnest($1::oid[], $2::oid[]) WITH ORDINALITY a (classid, objid, place)
  CROSS JOIN pg_identify_object(classid, objid, 0) i
  LEFT JOIN LATERAL (
    SELECT coalesce((SELECT indrelid FROM pg_index WHERE indexrelid = objid),
                    (SELECT min(refobjid) FROM pg_depend d WHERE relkind = 'S' AND deptype IN ('a', 'i')
                     AND (d.classid, d.objid, refclassid) = (a.classid, a.objid, a.classid)), oid),
           NULL::oid, relname, relkind::text, false, false
    FROM pg_class WHERE (tableoid, oid) = (classid, objid)
    UNION ALL SELECT conrelid, connamespace, conname, contype::text, contype = 'n' OR conparentid <> 0, coninhcount > 0
              FROM pg_constraint WHERE (tableoid, oid) = (classid, objid)
    UNION ALL SELECT stxrelid, stxnamespace, stxname, NULL, false, false
              FROM pg_statistic_ext WHERE (tableoid, oid) = (classid, objid)
    UNION ALL SELECT tgrelid, NULL, NULL, NULL, false, false FROM pg_trigger WHERE (tableoid, oid) = (classid, objid)
    UNION ALL SELECT ev_class, NULL, NULL, NULL, false, false FROM pg_rewrite WHERE (tableoid, oid) = (classid, objid)
    UNION ALL SELECT polrelid, NULL, NULL, NULL, false, false FROM pg_policy WHERE (tableoid, oid) = (classid, objid)
    OFFSET 0) own (relation, schema, name, kind, is_implied, is_inherited) ON true
  LEFT JOIN LATERAL (SELECT relname, relnamespace, relispartition FROM pg_class WHERE oid = own.relation OFFSET 0) whole ON true
  WHERE i.identity IS NOT NULL ORDER BY place)";

}  // namespace

Strings as_parameters(const std::vector<Address>& addresses) {
  Strings catalogs;
  Strings oids;
  for (const Address& address : addresses) {
    catalogs.push_back(address.catalog);
    oids.push_back(address.oid);
  }
  return {array_of(catalogs), array_of(oids)};
}

std::vector<LocalObject> describe_objects(Session& session, const std::vector<Address>& addresses) {
  std::vector<LocalObject> objects;
  if (addresses.empty()) return objects;
  for (const ResultRow& row : session.ask(kDescription, as_parameters(addresses))) {
    LocalObject& one = objects.emplace_back(LocalObject{.address = {row[0], row[1]},
                                                        .object = {.action = core::Action::created,
                                                                   .type = row[3],
                                                                   .identity = core::portable_identity(row[3], row[4]),
                                                                   .schema = SqlWords(row[5]).name(0),
                                                                   .table = row[6],
                                                                   .name = row[7]},
                                                        .catalog = row[2],
                                                        .relkind = row[2] == "pg_class" ? row[8] : "",
                                                        .is_implied = row[9] == "t",
                                                        .is_inherited = row[10] == "t"});
    if (one.is_implied && row[8] == "n") one.object.type = "not-null constraint";
    if (one.is_implied && row[8] == "f") one.object.type = "partition constraint";
  }
  return objects;
}

NewObjects::NewObjects(Session& session) : session_(session), first_(next_oid(session)) {}

std::vector<Address> NewObjects::list() const {
  static const std::string kQuery = query_for_new_objects(session_.major());
  const std::string last = next_oid(session_);
  const bool has_wrapped = std::stoul(last) < std::stoul(first_);
  std::vector<Address> addresses;
  for (const Strings& range : has_wrapped ? std::vector<Strings>{{first_, "4294967295"}, {"16383", last}}
                                          : std::vector<Strings>{Strings{first_, last}})
    for (const ResultRow& row : session_.ask(kQuery, range)) addresses.push_back({row[0], row[1]});
  return addresses;
}

}  // namespace ddlrepl::cli::follow
