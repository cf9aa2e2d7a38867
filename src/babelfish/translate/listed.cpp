// The entries of ddlrepl.untranslated for routines and triggers, and for the kinds of object that are never translated.

#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/routines/source.hpp"
#include "babelfish/translate/types.hpp"
#include "catalog/objects.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/pg_default_acl.h"
#include "rewrite/prs2lock.h"
#include "rewrite/rowsecurity.h"
}

namespace ddlrepl::translate {
namespace {

constexpr const char* kNever = "objects of this kind are not translated";
constexpr const char* kNotTsql = "it is not written in T-SQL";

// Babelfish's initialization makes these, and no extension owns them.
const std::map<std::string, core::Strings>& shipped_objects() {
  static const std::map<std::string, core::Strings> all{
      {"master_dbo",
       {"xp_qv", "xp_instance_regread", "sp_addlinkedserver", "sp_addlinkedsrvlogin", "sp_dropserver",
        "sp_droplinkedsrvlogin", "sp_testlinkedserver", "sp_enum_oledb_providers"}},
      {"msdb_dbo", {"fn_syspolicy_is_automation_enabled", "syspolicy_configuration", "syspolicy_system_health_state"}}};
  return all;
}

constexpr const char* kRoutineSource = R"(
  SELECT coalesce((SELECT definition::text FROM sys.babelfish_function_ext e
                   WHERE e.funcname = p.proname AND e.nspname = n.nspname LIMIT 1), nullif(prosrc, ''),
                  pg_get_function_sqlbody(p.oid))
  FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE p.oid = $1::oid)";

std::string routine_source(Oid routine) {
  const pg::Role owner(store::extension_owner());
  return pg::query_column(kRoutineSource, {std::to_string(routine)}).at(0);
}

}  // namespace

void list_object(const std::string& key, const std::string& kind, const std::string& identity,
                 const std::string& reason, const std::string& source, core::Pieces& pieces) {
  pieces.push_back(untranslated(key, kind, identity, reason, source));
  pieces.back().version = digest(reason + source);
}

bool is_shipped(const core::QualifiedName& name) {
  const auto found = shipped_objects().find(name.schema);
  return (name.name == "sysdatabases" && name.schema.ends_with("dbo")) ||
         (found != shipped_objects().end() && core::contains(found->second, name.name));
}

bool is_users_routine(Oid routine) {
  const auto* row = pg::cached<Form_pg_proc>(PROCOID, routine);
  return row != nullptr && is_translated_schema(row->pronamespace) && !is_shipped(pg::function_name(routine)) &&
         !OidIsValid(PG(getExtensionOfObject(ProcedureRelationId, routine)));
}

void list_routine(const Unit& unit, const std::string& reason, core::Pieces& pieces) {
  const core::Object object = catalog::describe({unit.catalog, unit.oid, 0}, {}, core::Action::changed);
  list_object(key_of(unit), object.type, object.identity, reason, routine_source(unit.oid), pieces);
  add_routine_grants(unit, object.identity, nullptr, pieces);
}

void list_statements(const Unit& routine, const std::map<int, std::string>& reasons_by_line, core::Pieces& pieces) {
  if (reasons_by_line.empty()) return;
  const core::Object object = catalog::describe({routine.catalog, routine.oid, 0}, {}, core::Action::changed);
  const std::string source = routine_source(routine.oid);
  for (const auto& [line, reason] : reasons_by_line)
    list_object(key_of(routine) + '/' + std::to_string(line), "statement",
                "at line " + std::to_string(line) + " of " + object.identity, reason, source, pieces);
}

void list_trigger(const FormData_pg_trigger& trigger, const std::string& reason, core::Pieces& pieces) {
  const std::string name = pg::identifier(NameStr(trigger.tgname));
  list_object(key_of({RelationRelationId, trigger.tgrelid}) + '/' + name, "trigger",
              name + " on " + pg::qualified(pg::name_of(trigger.tgrelid)), reason, routine_source(trigger.tgfoid),
              pieces);
}

void add_surroundings(const pg::OpenRelation& relation, core::Pieces& pieces) {
  const Unit unit{RelationRelationId, RelationGetRelid(relation.get())};
  const std::string name = pg::qualified(pg::name_of(unit.oid));
  const bool is_translated = std::ranges::find(pieces, key_of(unit), &Piece::key) != pieces.end();
  const int rules = relation->rd_rules == nullptr ? 0 : relation->rd_rules->numLocks;
  if (rules > (relation->rd_rel->relkind == RELKIND_VIEW ? 1 : 0))
    list_object(key_of(unit), "rule", name, kNever, "", pieces);
  if (relation->rd_rel->relrowsecurity) list_object(key_of(unit), "row security", name, kNever, "", pieces);
  // A trigger in T-SQL is translated, or listed, with its function.
  if (relation->rd_rel->relhastriggers)
    for (const pg::CatalogRow& row : pg::catalog_rows(TriggerRelationId, {{Anum_pg_trigger_tgrelid, unit.oid}}))
      if (const auto* trigger = row.form<Form_pg_trigger>();
          !trigger->tgisinternal && !routines::is_tsql(trigger->tgfoid))
        list_trigger(*trigger, kNotTsql, pieces);
  add_relation_grants(unit.oid, is_translated, pieces);
}

void add_listed_object(const Unit& unit, core::Pieces& pieces) {
  if (unit.catalog == ProcedureRelationId) return list_routine(unit, kNotTsql, pieces);
  const core::Object object = catalog::describe({unit.catalog, unit.oid, 0}, {}, core::Action::changed);
  if (object.identity.empty()) return;
  if (unit.catalog == DefaultAclRelationId)
    add_schema_grants(unit, object.identity, pieces);
  else if (!OidIsValid(PG(getExtensionOfObject(unit.catalog, unit.oid))))
    list_object(key_of(unit), object.type, object.identity, kNever, "", pieces);
}

}  // namespace ddlrepl::translate
