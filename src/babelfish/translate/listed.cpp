// The kinds of object that are never translated, but only listed.

#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/types.hpp"
#include "catalog/objects.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/pg_default_acl.h"
#include "rewrite/prs2lock.h"
#include "rewrite/rowsecurity.h"
#include "utils/reltrigger.h"
}

namespace ddlrepl::translate {
namespace {

// Babelfish's initialization makes these, and no extension owns them.
const std::map<std::string, core::Strings> kShipped{
    {"master_dbo",
     {"xp_qv", "xp_instance_regread", "sp_addlinkedserver", "sp_addlinkedsrvlogin", "sp_dropserver",
      "sp_droplinkedsrvlogin", "sp_testlinkedserver", "sp_enum_oledb_providers"}},
    {"msdb_dbo", {"fn_syspolicy_is_automation_enabled", "syspolicy_configuration", "syspolicy_system_health_state"}}};

constexpr const char* kRoutineSource = R"(
  SELECT coalesce((SELECT definition::text FROM sys.babelfish_function_ext e
                   WHERE e.funcname = p.proname AND e.nspname = n.nspname LIMIT 1), nullif(prosrc, ''),
                  pg_get_function_sqlbody(p.oid))
  FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE p.oid = $1::oid)";

// Each query below gives the privileges on object $1 that are not its owner's, nor given to every new object.
std::string grants_in(const std::string& lists) {
  return "SELECT string_agg(format('GRANT %s%s TO %s', privilege_type, columns, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE "
         "grantee::regrole::text END), '; ') FROM (" +
         lists + ") lists (acl, owner, columns), aclexplode(nullif(acl, '{}')) WHERE grantee <> owner " +
         "AND (grantee, privilege_type) <> (0, 'EXECUTE')";
}
constexpr const char* kRelationGrants =
    "SELECT relacl, relowner, '' FROM pg_class WHERE oid = $1::oid UNION ALL SELECT attacl, relowner, format(' (%I)', "
    "attname) FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE attrelid = $1::oid AND NOT attisdropped";
constexpr const char* kRoutineGrants = "SELECT proacl, proowner, '' FROM pg_proc WHERE oid = $1::oid";
constexpr const char* kSchemaGrants = "SELECT defaclacl, defaclrole, '' FROM pg_default_acl WHERE oid = $1::oid";

constexpr const char* kPrincipal = R"(
  SELECT CASE type::text COLLATE "C" WHEN 'R' THEN 'role' ELSE 'user' END, orig_username::text
  FROM sys.babelfish_authid_user_ext
  WHERE rolname = $1::name AND orig_username::text COLLATE "C" NOT IN ('dbo', 'db_owner', 'guest')
  UNION ALL SELECT 'login', rolname::text FROM sys.babelfish_authid_login_ext JOIN pg_roles r USING (rolname)
  WHERE rolname = $1::name AND type::text COLLATE "C" IN ('S', 'U')
    AND r.oid <> (SELECT datdba FROM pg_database WHERE datname = current_database()))";

pg::Rows read(const std::string& sql, const std::string& parameter) {
  const pg::Role owner(store::extension_owner());
  return pg::query(sql, {parameter});
}

// The piece changes whenever its source does.
void add(const std::string& key, const std::string& kind, const std::string& identity, const std::string& source,
         core::Pieces& pieces) {
  pieces.push_back(untranslated(key, kind, identity, "objects of this kind are not translated", source));
  pieces.back().version = std::to_string(std::hash<std::string>()(source));
}

void add_grants(const Unit& unit, const char* lists, const std::string& identity, core::Pieces& pieces) {
  const std::string grants = read(grants_in(lists), std::to_string(unit.oid)).at(0).at(0);
  if (!grants.empty()) add(key_of(unit), "grant", identity, grants, pieces);
}

bool has_grants(Oid relation) {
  return pg::cached_row(RELOID, relation).value().field(Anum_pg_class_relacl) ||
         std::ranges::any_of(pg::column_rows(relation), [](const pg::CatalogRow& column) {
           return column.field(Anum_pg_attribute_attacl).has_value();
         });
}

std::string routine_source(Oid routine) { return read(kRoutineSource, std::to_string(routine)).at(0).at(0); }

void add_routine(const Unit& unit, core::Pieces& pieces) {
  const auto row = pg::cached_row(PROCOID, unit.oid);
  const auto* routine = row ? row->form<Form_pg_proc>() : nullptr;
  if (routine == nullptr || !is_translated_schema(routine->pronamespace) || is_shipped(pg::function_name(unit.oid)) ||
      OidIsValid(PG(getExtensionOfObject(unit.catalog, unit.oid))))
    return;
  // In T-SQL a trigger and its function are one object, which is listed with its table.
  if (routine->prorettype == TRIGGEROID && pg::str(PG(get_language_name(routine->prolang, true))) == "pltsql") return;
  const core::Object object = catalog::describe({unit.catalog, unit.oid, 0}, {}, core::Action::changed);
  add(key_of(unit), object.type, object.identity, routine_source(unit.oid), pieces);
  if (row->field(Anum_pg_proc_proacl)) add_grants(unit, kRoutineGrants, object.identity, pieces);
}

}  // namespace

bool is_shipped(const core::QualifiedName& name) {
  const auto found = kShipped.find(name.schema);
  return (name.name == "sysdatabases" && name.schema.ends_with("dbo")) ||
         (found != kShipped.end() && core::contains(found->second, name.name));
}

void add_surroundings(const pg::OpenRelation& relation, core::Pieces& pieces) {
  const Unit unit{RelationRelationId, RelationGetRelid(relation.get())};
  const std::string name = pg::qualified(pg::name_of(unit.oid));
  // A query may rebuild the relation's cache entry, so that is read first.
  std::map<std::string, Oid> triggers;
  for (int i = 0; relation->trigdesc != nullptr && i < relation->trigdesc->numtriggers; i++)
    if (const Trigger& trigger = relation->trigdesc->triggers[i]; !trigger.tgisinternal)
      triggers[pg::identifier(trigger.tgname)] = trigger.tgfoid;
  const int rules = relation->rd_rules == nullptr ? 0 : relation->rd_rules->numLocks;
  if (rules > (relation->rd_rel->relkind == RELKIND_VIEW ? 1 : 0)) add(key_of(unit), "rule", name, "", pieces);
  if (relation->rd_rel->relrowsecurity) add(key_of(unit), "row security", name, "", pieces);
  for (const auto& [trigger, function] : triggers)
    add(key_of(unit) + '/' + trigger, "trigger", trigger + " on " + name, routine_source(function), pieces);
  if (has_grants(unit.oid)) add_grants(unit, kRelationGrants, name, pieces);
}

void add_listed_object(const Unit& unit, core::Pieces& pieces) {
  if (unit.catalog == ProcedureRelationId) return add_routine(unit, pieces);
  if (unit.catalog == AuthIdRelationId) {
    const std::string role = pg::str(PG(GetUserNameFromId(unit.oid, true)));
    for (const core::Strings& row : read(kPrincipal, role))
      add(key_of(unit), row[0], pg::identifier(role), row[1], pieces);
    return;
  }
  const core::Object object = catalog::describe({unit.catalog, unit.oid, 0}, {}, core::Action::changed);
  if (object.identity.empty()) return;
  // Babelfish keeps GRANT ... ON SCHEMA as default privileges.
  if (unit.catalog == DefaultAclRelationId)
    add_grants(unit, kSchemaGrants, object.identity, pieces);
  else if (!OidIsValid(PG(getExtensionOfObject(unit.catalog, unit.oid))))
    add(key_of(unit), object.type, object.identity, "", pieces);
}

}  // namespace ddlrepl::translate
