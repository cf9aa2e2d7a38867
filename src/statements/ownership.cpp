// REASSIGN OWNED and DROP OWNED, which work on all that a role owns.

#include "catalog/resolution_key.hpp"
#include "pg/sql.hpp"
#include "statements/families.hpp"
#include "statements/leftovers.hpp"
#include "statements/locks.hpp"
#include "statements/parts.hpp"
#include "statements/replay.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/pg_auth_members.h"
#include "catalog/pg_database.h"
#include "catalog/pg_default_acl.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_largeobject.h"
#include "catalog/pg_shdepend.h"
#include "catalog/pg_user_mapping.h"
}

namespace ddlrepl::statements {
namespace {

core::Strings reassign_part(const ReassignOwnedStmt* statement, const PartRequest& request) {
  const auto& publication = request.publication;
  const auto& effects = request.effects;
  core::Strings steps;
  for (const catalog::Subject& subject : catalog::subjects_for(effects.altered, core::Action::changed, {publication})) {
    const bool follows_table = OidIsValid(subject.place.table) && subject.address.classId == RelationRelationId &&
                               subject.address.objectId != subject.place.table;
    if (!subject.audience.empty() && !follows_table && subject.object.type != "extension")
      steps.push_back("ALTER " + keywords(subject.object) + ' ' + subject.object.identity + " OWNER TO " +
                      role_sql(statement->newrole));
  }
  return steps;
}

core::Strings drop_owned_part(const DropOwnedStmt* statement, const PartRequest& request) {
  const auto& publication = request.publication;
  const auto& effects = request.effects;
  core::Strings steps = cascade_part(publication, effects.dropped);
  for (const catalog::Subject& subject : effects.granted) {
    if (!is_for(subject, publication) || !catalog::place_of(subject.address)) continue;
    const std::string type = subject.address.classId == RelationRelationId    ? "TABLE"
                             : subject.address.classId == ProcedureRelationId ? "ROUTINE"
                                                                              : keywords(subject.object);
    steps.push_back("REVOKE ALL ON " + type + ' ' + subject.object.identity + " FROM " + roles_sql(statement->roles) +
                    " CASCADE");
  }
  return steps;
}

// The objects on which the roles have privileges.
Subjects granted_to(const List* roles, const catalog::Publications& publications) {
  std::vector<ObjectAddress> objects;
  for (const RoleSpec* role : pg::items<RoleSpec>(roles))
    for (const core::Strings& row : pg::query(
             "SELECT classid, objid FROM pg_shdepend WHERE deptype = 'a' AND refobjid = $1::oid AND dbid = $2::oid",
             {std::to_string(PG(get_rolespec_oid(role, true))), std::to_string(MyDatabaseId)}))
      objects.push_back({pg::to_oid(row[0]), pg::to_oid(row[1]), 0});
  return catalog::subjects_for(objects, core::Action::changed, publications);
}

void prepare_drop_owned(const DropOwnedStmt* statement, const Subjects&, const catalog::Publications& publications,
                        catalog::Effects& effects) {
  if (!catalog::has_partial_scope(publications)) return;
  effects.granted = granted_to(statement->roles, publications);
  watch_drops(publications, true, effects);
}

ObjectAddress object_in(HeapTuple row) {
  const auto* edge = pg::form<Form_pg_shdepend>(row);
  return {edge->classid, edge->objid, 0};
}

// Copies of the rows of pg_shdepend by which both statements find their objects, in this database and in the cluster.
std::vector<HeapTuple> rows_of(const List* roles) {
  const pg::OpenRelation catalog(SharedDependRelationId, AccessShareLock);
  std::set<Oid> ids;
  for (const RoleSpec* role : pg::items<RoleSpec>(roles))
    if (role->roletype != ROLESPEC_PUBLIC) ids.insert(PG(get_rolespec_oid(role, true)));
  std::vector<HeapTuple> rows;
  for (Oid role : ids) {
    pg::Scan scan(catalog, SharedDependReferenceIndexId,
                  {{Anum_pg_shdepend_refclassid, F_OIDEQ, ObjectIdGetDatum(AuthIdRelationId)},
                   {Anum_pg_shdepend_refobjid, F_OIDEQ, ObjectIdGetDatum(role)}},
                  nullptr);
    while (HeapTuple row = scan.next())
      if (const Oid database = pg::form<Form_pg_shdepend>(row)->dbid;
          database == MyDatabaseId || database == InvalidOid)
        rows.push_back(PG(heap_copytuple(row)));
  }
  return rows;
}

// Each node has its own of these, so the publisher's list says nothing about them. They are dealt with all the same,
// since the role is usually dropped next.
bool always_goes_along(const ObjectAddress& object) {
  return object.classId == LargeObjectRelationId || object.classId == UserMappingRelationId ||
         object.classId == AuthMemRelationId ||
         (object.classId == DatabaseRelationId && object.objectId == MyDatabaseId);
}

bool is_in_this_database(HeapTuple row) { return OidIsValid(pg::form<Form_pg_shdepend>(row)->dbid); }

template <class Statement>
Objects found_by(const Statement* statement) {
  Objects objects;
  for (HeapTuple row : rows_of(statement->roles)) {
    const char tie = pg::form<Form_pg_shdepend>(row)->deptype;
    if (IsA(statement, ReassignOwnedStmt) && (tie == SHARED_DEPENDENCY_ACL || tie == SHARED_DEPENDENCY_POLICY))
      continue;
    if (is_in_this_database(row) && !always_goes_along(object_in(row))) objects.push_back(object_in(row));
  }
  return objects;
}

// An object may have gone with another, or have got its new owner together with its table.
bool is_still_true(const pg::OpenRelation& catalog, HeapTuple row) {
  const auto* edge = pg::form<Form_pg_shdepend>(row);
  const ObjectAddress object{edge->classid, edge->objid, edge->objsubid};
  if (PG(getObjectIdentity(&object, true)) == nullptr) return false;
  if (edge->deptype != SHARED_DEPENDENCY_OWNER) return true;
  pg::Scan scan(catalog, SharedDependDependerIndexId,
                {{Anum_pg_shdepend_dbid, F_OIDEQ, ObjectIdGetDatum(edge->dbid)},
                 {Anum_pg_shdepend_classid, F_OIDEQ, ObjectIdGetDatum(edge->classid)},
                 {Anum_pg_shdepend_objid, F_OIDEQ, ObjectIdGetDatum(edge->objid)}},
                nullptr);
  while (HeapTuple other = scan.next())
    if (pg::form<Form_pg_shdepend>(other)->deptype == SHARED_DEPENDENCY_OWNER) return false;
  return true;
}

// The roles that stand in for one of the publisher's. They are this node's own, and are not dropped next.
std::set<Oid> stand_ins() {
  const store::OwnTablesAccess access;
  std::set<Oid> roles;
  for (const std::string& oid : pg::query_column(
           "SELECT r.oid FROM ddlrepl.mappings JOIN pg_roles r ON rolname = local_name WHERE kind = 'role'"))
    roles.insert(pg::to_oid(oid));
  return roles;
}

// The statement must leave alone what the publisher has not found, and this cluster's other databases, tablespaces and
// subscriptions. No list of ALTER statements does all that it does, so it runs as it is, while the rows by which it
// would find those objects are taken out of pg_shdepend. No other session sees that.
template <class Statement>
void replay_on_found(Statement* statement, const Replay& replay) {
  const auto& found = replay.resolution.objects;
  const std::set<std::string> keys = found ? std::set(found->begin(), found->end()) : std::set<std::string>();
  std::vector<HeapTuple> spared = rows_of(statement->roles);
  const std::set<Oid> own_roles = stand_ins();
  std::vector<Oid> dropped_servers;
  std::erase_if(spared, [&](HeapTuple row) {
    const auto* edge = pg::form<Form_pg_shdepend>(row);
    if (always_goes_along(object_in(row)))
      return edge->classid == DatabaseRelationId || !own_roles.contains(edge->refobjid);
    const bool is_found =
        is_in_this_database(row) && (!found || keys.contains(catalog::resolution_key(object_in(row))));
    if (is_found && IsA(statement, DropOwnedStmt) && edge->classid == ForeignServerRelationId &&
        edge->deptype == SHARED_DEPENDENCY_OWNER)
      dropped_servers.push_back(edge->objid);
    return is_found;
  });
  const pg::OpenRelation catalog(SharedDependRelationId, RowExclusiveLock);
  for (HeapTuple row : spared) PG(CatalogTupleDelete(catalog.get(), &row->t_self));
  PG(CommandCounterIncrement());
  for (Oid server : dropped_servers) drop_leftovers_of_server(server);
  replay.run(reinterpret_cast<Node*>(statement));
  for (HeapTuple row : spared)
    if (is_still_true(catalog, row)) PG(CatalogTupleInsert(catalog.get(), row));
}

// A role that is not here owns nothing here. The statement may have been sent twice, or for objects of another scope.
void replay_reassign(ReassignOwnedStmt* statement, const Replay& replay) {
  if (replay.resolution.objects)
    for (RoleSpec* role : pg::items<RoleSpec>(statement->roles))
      if (role->roletype == ROLESPEC_CSTRING && !OidIsValid(PG(get_rolespec_oid(role, true))))
        statement->roles = PG(list_delete_ptr(statement->roles, role));
  if (statement->roles != NIL) replay_on_found(statement, replay);
}

// The event lists the objects by their qualified names.
template <class Statement>
void lock_roles(const Statement* statement, Locks& locks) {
  locks.change_privileges_of(roles_in({statement->roles}));
  std::set<Oid> schemas;
  for (const ObjectAddress& object : found_by(statement))
    schemas.insert(catalog::place_of(object).value_or(catalog::Place{}).schema);
  for (Oid schema : schemas) locks.use({NamespaceRelationId, schema, 0}, Aspect::name);
}

// It also takes the roles out of other roles' default privileges.
void lock_for_drop_owned(const DropOwnedStmt* statement, Locks& locks) {
  lock_roles(statement, locks);
  for (const ObjectAddress& object : found_by(statement)) {
    if (object.classId != DefaultAclRelationId) continue;
    for (const core::Strings& row :
         pg::query("SELECT defaclrole, defaclnamespace FROM pg_default_acl WHERE oid = $1::oid",
                   {std::to_string(object.objectId)}))
      locks.change_default_privileges(pg::to_oid(row[0]), pg::to_oid(row[1]));
  }
}

}  // namespace

void add_ownership(OperationTable& table) {
  table[T_ReassignOwnedStmt] = {
      .classify = always<core::StatementClass::schema>,
      .roles =
          [](const ReassignOwnedStmt* s) {
            return roles_in({s->roles, s->newrole});
          },
      .part = reassign_part,
      .locks = lock_roles<ReassignOwnedStmt>,
      .finds_beforehand = found_by<ReassignOwnedStmt>,
      .replay = replay_reassign,
  };
  table[T_DropOwnedStmt] = {
      .cascades = always<true>,  // A subscriber's role may stand in for the owner of what it only has privileges on.
      .roles = [](const DropOwnedStmt* s) { return roles_in({s->roles}); },
      .prepare_parts = prepare_drop_owned,
      .part = drop_owned_part,
      .locks = lock_for_drop_owned,
      .finds_beforehand = found_by<DropOwnedStmt>,
      .replay = replay_on_found<DropOwnedStmt>,
      .takes_names_away = always<true>,
  };
}

}  // namespace ddlrepl::statements
