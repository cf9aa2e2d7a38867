// The part of definition.hpp that ties a table to other objects.
#include <span>

#include "catalog/definition.hpp"
#include "catalog/privileges.hpp"
#include "catalog/table_writer.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "catalog/pg_inherits.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/array.h"
}

namespace ddlrepl::catalog {
namespace {

enum TieRank { kObjects, kSwitches, kOwner, kGrants };

std::string role_text(Oid role) { return pg::text_of(ObjectIdGetDatum(role), REGROLEOID); }

void write_foreign_keys(TableWriter& writer) {
  for (const pg::CatalogRow& row : writer.constraints())
    if (const auto* key = row.form<Form_pg_constraint>();
        key->contype == CONSTRAINT_FOREIGN && !OidIsValid(key->conparentid))
      writer.add_constraint(kObjects, *key);
}

void write_triggers(TableWriter& writer) {
  for (const pg::CatalogRow& row :
       pg::catalog_rows(TriggerRelationId, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, writer.oid())) {
    const auto* trigger = row.form<Form_pg_trigger>();
    if (trigger->tgisinternal || OidIsValid(trigger->tgparentid)) continue;
    writer.add(kObjects, server_text(pg_get_triggerdef, trigger->oid));
    if (trigger->tgenabled == TRIGGER_FIRES_ON_ORIGIN) continue;
    const char* verb = trigger->tgenabled == TRIGGER_DISABLED           ? "DISABLE TRIGGER "
                       : trigger->tgenabled == TRIGGER_FIRES_ON_REPLICA ? "ENABLE REPLICA TRIGGER "
                                                                        : "ENABLE ALWAYS TRIGGER ";
    writer.alter(kSwitches, verb + pg::identifier(NameStr(trigger->tgname)));
  }
}

void write_rules(TableWriter& writer) {
  for (const pg::CatalogRow& row :
       pg::catalog_rows(RewriteRelationId, RewriteRelRulenameIndexId, Anum_pg_rewrite_ev_class, writer.oid()))
    writer.add(kObjects, server_text(pg_get_ruledef, row.form<Form_pg_rewrite>()->oid));
}

std::string roles_of_policy(Datum array) {
  ArrayType* roles = PG(DatumGetArrayTypeP(array));
  core::Strings names;
  for (Oid role : std::span(reinterpret_cast<Oid*>(ARR_DATA_PTR(roles)), ARR_DIMS(roles)[0]))
    names.push_back(role == ACL_ID_PUBLIC ? "public" : pg::role_name(role));
  std::ranges::sort(names);
  return pg::identifier_list(names);
}

void write_policies(TableWriter& writer) {
  for (const pg::CatalogRow& row :
       pg::catalog_rows(PolicyRelationId, PolicyPolrelidPolnameIndexId, Anum_pg_policy_polrelid, writer.oid())) {
    const auto* policy = row.form<Form_pg_policy>();
    std::string sql = "CREATE POLICY " + pg::identifier(NameStr(policy->polname)) + " ON " + writer.name() +
                      (policy->polpermissive ? " AS PERMISSIVE FOR " : " AS RESTRICTIVE FOR ") +
                      (policy->polcmd == ACL_SELECT_CHR   ? "SELECT"
                       : policy->polcmd == ACL_INSERT_CHR ? "INSERT"
                       : policy->polcmd == ACL_UPDATE_CHR ? "UPDATE"
                       : policy->polcmd == ACL_DELETE_CHR ? "DELETE"
                                                          : "ALL");
    if (const pg::Field roles = row.field(Anum_pg_policy_polroles)) sql += " TO " + roles_of_policy(*roles);
    if (const pg::Field filter = row.field(Anum_pg_policy_polqual))
      sql += " USING (" + writer.expression(*filter) + ')';
    if (const pg::Field check = row.field(Anum_pg_policy_polwithcheck))
      sql += " WITH CHECK (" + writer.expression(*check) + ')';
    writer.add(kObjects, std::move(sql));
  }
}

void write_switches(TableWriter& writer) {
  const FormData_pg_class& table = writer.table();
  if (table.relrowsecurity) writer.alter(kSwitches, "ENABLE ROW LEVEL SECURITY");
  if (table.relforcerowsecurity) writer.alter(kSwitches, "FORCE ROW LEVEL SECURITY");
  if (table.relreplident == REPLICA_IDENTITY_NOTHING) writer.alter(kSwitches, "REPLICA IDENTITY NOTHING");
  if (table.relreplident == REPLICA_IDENTITY_FULL) writer.alter(kSwitches, "REPLICA IDENTITY FULL");
  for (const pg::CatalogRow& row : writer.indexes()) {
    const auto* index = row.form<Form_pg_index>();
    const auto name = [&] { return pg::identifier(pg::name_of(index->indexrelid).name); };
    if (index->indisclustered) writer.alter(kSwitches, "CLUSTER ON " + name());
    if (index->indisreplident && table.relreplident == REPLICA_IDENTITY_INDEX)
      writer.alter(kSwitches, "REPLICA IDENTITY USING INDEX " + name());
  }
}

void write_grants(TableWriter& writer, pg::Field acl, const std::string& columns) {
  if (!acl) return;
  for (const Grant& grant : grants_in(*acl))
    if (grant.grantee != writer.table().relowner)
      writer.add(kGrants, "GRANT " + (grant.privilege + columns) + " ON " + writer.name() + " TO " +
                              (grant.grantee == ACL_ID_PUBLIC ? "PUBLIC" : role_text(grant.grantee)) +
                              (grant.grantable ? " WITH GRANT OPTION" : ""));
}

}  // namespace

core::Strings define_surroundings(Oid table) {
  TableWriter writer(table);
  if (!writer.exists()) return {};
  for (auto* write : {write_foreign_keys, write_triggers, write_rules, write_policies, write_switches}) write(writer);
  writer.alter(kOwner, "OWNER TO " + role_text(writer.table().relowner));
  write_grants(writer, writer.row().field(Anum_pg_class_relacl), "");
  for (const pg::CatalogRow& column : writer.columns())
    write_grants(writer, column.field(Anum_pg_attribute_attacl), " (" + column_text(column) + ')');
  return writer.statements();
}

core::Strings define_foreign_keys(Oid table) {
  TableWriter writer(table);
  if (writer.exists()) write_foreign_keys(writer);
  return writer.statements();
}

std::vector<Oid> parents_of(Oid table) {
  std::vector<Oid> parents;
  for (const pg::CatalogRow& row :
       pg::catalog_rows(InheritsRelationId, InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid, table))
    parents.push_back(row.form<Form_pg_inherits>()->inhparent);
  return parents;
}

core::Strings define_parents(Oid table) {
  const std::vector<Oid> parents = parents_of(table);
  if (parents.empty()) return {};
  const TableWriter writer(table);
  if (!writer.exists()) return {};
  if (const pg::Field bound = writer.row().field(Anum_pg_class_relpartbound))
    return {"ALTER TABLE " + relation_text(parents.front()) + " ATTACH PARTITION " + writer.name() + ' ' +
            writer.expression(*bound)};
  core::Strings statements;
  for (Oid parent : parents) statements.push_back("ALTER TABLE " + writer.name() + " INHERIT " + relation_text(parent));
  return statements;
}

}  // namespace ddlrepl::catalog
