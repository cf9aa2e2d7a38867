// GRANT, REVOKE and ALTER DEFAULT PRIVILEGES.

#include "catalog/resolution_key.hpp"
#include "pg/sql.hpp"
#include "statements/families.hpp"
#include "statements/locks.hpp"
#include "statements/parts.hpp"
#include "statements/replay.hpp"

namespace ddlrepl::statements {
namespace {

std::string grant_target(ObjectType type, bool plural) {
  static const std::map<ObjectType, const char*> words{{OBJECT_TABLE, "TABLE"},
                                                       {OBJECT_SEQUENCE, "SEQUENCE"},
                                                       {OBJECT_FUNCTION, "FUNCTION"},
                                                       {OBJECT_PROCEDURE, "PROCEDURE"},
                                                       {OBJECT_ROUTINE, "ROUTINE"},
                                                       {OBJECT_TYPE, "TYPE"},
                                                       {OBJECT_DOMAIN, "DOMAIN"},
                                                       {OBJECT_SCHEMA, "SCHEMA"},
                                                       {OBJECT_LANGUAGE, "LANGUAGE"},
                                                       {OBJECT_LARGEOBJECT, "LARGE OBJECT"},
                                                       {OBJECT_FDW, "FOREIGN DATA WRAPPER"},
                                                       {OBJECT_FOREIGN_SERVER, "FOREIGN SERVER"}};
  return std::string(words.at(type)) + (plural ? "S" : "");
}

std::string grant_sql(const GrantStmt* grant, const std::string& target) {
  core::Strings privileges;
  for (const AccessPriv* privilege : pg::items<AccessPriv>(grant->privileges)) {
    core::Strings columns;
    for (Node* column : pg::items<Node>(privilege->cols)) columns.emplace_back(strVal(column));
    privileges.push_back((privilege->priv_name == nullptr ? "ALL" : privilege->priv_name) +
                         (columns.empty() ? "" : " (" + pg::identifier_list(columns) + ")"));
  }
  const std::string what = (privileges.empty() ? "ALL" : core::join(privileges, ", ")) + " ON " + target;
  if (grant->is_grant)
    return "GRANT " + what + " TO " + roles_sql(grant->grantees) + (grant->grant_option ? " WITH GRANT OPTION" : "");
  return std::string("REVOKE ") + (grant->grant_option ? "GRANT OPTION FOR " : "") + what + " FROM " +
         roles_sql(grant->grantees) + (grant->behavior == DROP_CASCADE ? " CASCADE" : "");
}

// The relations in scope that a query on pg_class finds.
core::Strings relations_in_scope(const catalog::Publication& publication, const std::string& condition,
                                 const std::string& parameter) {
  core::Strings names;
  for (const std::string& oid : pg::query_column("SELECT oid FROM pg_class WHERE " + condition, {parameter})) {
    const catalog::Subject subject =
        catalog::subject_for(pg::relation_address(pg::to_oid(oid)), core::Action::changed, {publication});
    if (!subject.audience.empty()) names.push_back(subject.object.identity);
  }
  return names;
}

core::Strings grant_part(const GrantStmt* grant, const PartRequest& request) {
  const auto& publication = request.publication;
  const auto& named = request.named;
  core::Strings steps;
  const bool in_schema = grant->targtype == ACL_TARGET_ALL_IN_SCHEMA;
  const std::string type = grant_target(grant->objtype, false);
  for (const catalog::Subject& subject : named) {
    if (is_for(subject, publication)) {
      const std::string prefix = in_schema ? "ALL " + grant_target(grant->objtype, true) + " IN SCHEMA" : type;
      steps.push_back(grant_sql(grant, prefix + ' ' + subject.object.identity));
    } else if (in_schema && !subject.local && (grant->objtype == OBJECT_TABLE || grant->objtype == OBJECT_SEQUENCE)) {
      const std::string kinds = grant->objtype == OBJECT_TABLE ? "relkind IN ('r', 'p', 'f')" : "relkind = 'S'";
      const core::Strings listed =
          relations_in_scope(publication, "relnamespace = $1::oid AND " + kinds, std::to_string(subject.place.schema));
      if (!listed.empty()) steps.push_back(grant_sql(grant, type + ' ' + core::join(listed, ", ")));
    }
  }
  return steps;
}

core::Strings default_privileges_part(const AlterDefaultPrivilegesStmt* statement, const PartRequest& request) {
  const auto& publication = request.publication;
  const auto& named = request.named;
  std::string head = "ALTER DEFAULT PRIVILEGES";
  for (const DefElem* option : pg::items<DefElem>(statement->options))
    if (strcmp(option->defname, "roles") == 0) head += " FOR ROLE " + roles_sql(AS(List, option->arg));
  const std::string action = grant_sql(statement->action, grant_target(statement->action->objtype, true));
  core::Strings steps;
  for (const catalog::Subject& schema : named)
    if (is_for(schema, publication)) steps.push_back(head + " IN SCHEMA " + schema.object.identity + ' ' + action);
  return steps;
}

Objects named_by_grant(const GrantStmt* grant) {
  return pg::find_objects(grant->targtype == ACL_TARGET_ALL_IN_SCHEMA ? OBJECT_SCHEMA : grant->objtype, grant->objects);
}

Objects schemas_of_default_privileges(const AlterDefaultPrivilegesStmt* statement) {
  for (DefElem* option : pg::items<DefElem>(statement->options))
    if (strcmp(option->defname, "schemas") == 0) return pg::find_objects(OBJECT_SCHEMA, AS(List, option->arg));
  return {};
}

bool is_on_relations(const GrantStmt* grant) {
  return grant->objtype == OBJECT_TABLE || grant->objtype == OBJECT_SEQUENCE;
}

bool is_only_on_columns(const GrantStmt* grant) {
  const auto privileges = pg::items<AccessPriv>(grant->privileges);
  return !privileges.empty() && std::ranges::all_of(privileges, [](const AccessPriv* p) { return p->cols != NIL; });
}

// What ALL ... IN SCHEMA stands for now.
Objects members_of_schemas(const GrantStmt* grant) {
  static const std::map<ObjectType, const char*> queries{
      {OBJECT_TABLE, "SELECT oid FROM pg_class WHERE relnamespace = $1::oid AND relkind IN ('r', 'p', 'f', 'v', 'm')"},
      {OBJECT_SEQUENCE, "SELECT oid FROM pg_class WHERE relnamespace = $1::oid AND relkind = 'S'"},
      {OBJECT_FUNCTION, "SELECT oid FROM pg_proc WHERE pronamespace = $1::oid AND prokind <> 'p'"},
      {OBJECT_PROCEDURE, "SELECT oid FROM pg_proc WHERE pronamespace = $1::oid AND prokind = 'p'"},
      {OBJECT_ROUTINE, "SELECT oid FROM pg_proc WHERE pronamespace = $1::oid"}};
  const Oid catalog = is_on_relations(grant) ? Oid{RelationRelationId} : Oid{ProcedureRelationId};
  Objects members;
  for (const ObjectAddress& schema : named_by_grant(grant))
    for (const std::string& oid : pg::query_column(queries.at(grant->objtype), {std::to_string(schema.objectId)}))
      members.push_back({catalog, pg::to_oid(oid), 0});
  return members;
}

Objects granted_objects(Node* tree) {
  const auto* grant = AS(GrantStmt, tree);
  return grant->targtype == ACL_TARGET_ALL_IN_SCHEMA ? members_of_schemas(grant) : named_objects(tree);
}

bool was_written_by_this_transaction(const ObjectAddress& object) {
  const int cache = object.classId == RelationRelationId ? RELOID : PROCOID;
  HeapTuple row = PG(SearchSysCacheCopy1(cache, ObjectIdGetDatum(object.objectId)));
  return row != nullptr && TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
}

// The server writes the catalog row of each object that it has found, so any other has been created since.
std::optional<Objects> found_by_grant(const GrantStmt* grant) {
  if (grant->targtype != ACL_TARGET_ALL_IN_SCHEMA) return std::nullopt;
  Objects found = members_of_schemas(grant);
  if (!is_only_on_columns(grant)) std::erase_if(found, std::not_fn(was_written_by_this_transaction));
  return found;
}

// The node by which GRANT names a relation or a routine.
void* name_node(const ObjectAddress& object) {
  return pg::guarded([&]() -> void* {
    const Oid oid = object.objectId;
    if (object.classId == RelationRelationId)
      return makeRangeVar(get_namespace_name(get_rel_namespace(oid)), get_rel_name(oid), -1);
    ObjectWithArgs* routine = makeNode(ObjectWithArgs);
    routine->objname =
        lappend(lappend(NIL, makeString(get_namespace_name(get_func_namespace(oid)))), makeString(get_func_name(oid)));
    Oid* types = nullptr;
    int count = 0;
    get_func_signature(oid, &types, &count);
    for (int i = 0; i < count; i++) routine->objargs = lappend(routine->objargs, makeTypeNameFromOid(types[i], -1));
    return routine;
  });
}

// ALL ... IN SCHEMA becomes the list of those objects that the publisher has found too.
void replay_grant(GrantStmt* grant, const Replay& replay) {
  const auto& found = replay.resolution.objects;
  const auto is_missing = [](const ObjectAddress& schema) { return !OidIsValid(schema.objectId); };
  if (grant->targtype != ACL_TARGET_ALL_IN_SCHEMA || !found || std::ranges::any_of(named_by_grant(grant), is_missing))
    return replay.run(reinterpret_cast<Node*>(grant));
  const std::set<std::string> keys(found->begin(), found->end());
  auto* listed = static_cast<GrantStmt*>(PG(copyObjectImpl(grant)));
  listed->targtype = ACL_TARGET_OBJECT;
  listed->objects = NIL;
  const Objects members = members_of_schemas(grant);
  const core::Strings keys_here = catalog::resolution_keys(members);
  for (std::size_t i = 0; i < members.size(); i++) {
    if (!keys.contains(keys_here[i])) continue;
    void* name = name_node(members[i]);
    listed->objects = PG(lappend(listed->objects, name));
  }
  if (listed->objects != NIL) replay.run(reinterpret_cast<Node*>(listed));
}

// Replay has no more privileges than its author, so a statement that has used one must arrive before its REVOKE. A
// statement that uses an object also counts as using its schema, which covers ALL ... IN SCHEMA.
void lock_for_grant(Node* tree, Locks& locks) {
  const auto* grant = AS(GrantStmt, tree);
  if (!grant->is_grant)
    for (const ObjectAddress& object : named_by_grant(grant)) locks.change(object, Aspect::privileges);
  // Nothing else keeps a table from being renamed beside a grant on its columns, or from joining a publication.
  if (is_on_relations(grant) && (is_only_on_columns(grant) || catalog::has_partial_scope(*catalog::publications())))
    for (const ObjectAddress& table : granted_objects(tree)) locks.use(table, Aspect::name);
  // Nor from getting another owner, who would be the grantor on a subscriber.
  if (!is_on_relations(grant) || !is_only_on_columns(grant)) return;
  for (const ObjectAddress& table : granted_objects(tree)) {
    locks.use(table, Aspect::privileges);
    if (const auto* row = pg::cached<Form_pg_class>(RELOID, table.objectId))
      locks.use({AuthIdRelationId, row->relowner, 0}, Aspect::privileges);
  }
}

void lock_for_default_privileges(const AlterDefaultPrivilegesStmt* statement, Locks& locks) {
  std::vector<Oid> roles;
  for (const RoleSpec* role : roles_in({statement->options}))
    if (role->roletype != ROLESPEC_PUBLIC) roles.push_back(PG(get_rolespec_oid(role, true)));
  if (roles.empty()) roles.push_back(GetUserId());
  Objects schemas = schemas_of_default_privileges(statement);
  if (schemas.empty()) schemas.push_back({NamespaceRelationId, InvalidOid, 0});
  for (Oid role : roles)
    for (const ObjectAddress& schema : schemas) locks.change_default_privileges(role, schema.objectId);
}

}  // namespace

void add_grants(OperationTable& table) {
  table[T_GrantStmt] = {
      .classify = [](const GrantStmt* s) { return class_for_access(s->objtype, pg::items<Node>(s->objects)); },
      .named_objects = named_by_grant,
      .roles =
          [](const GrantStmt* s) {
            return roles_in({s->grantees, s->grantor});
          },
      .granted_objects = granted_objects,
      .grantees = [](const GrantStmt* s) { return roles_in({s->grantees}); },
      .part = grant_part,
      .locks = lock_for_grant,
      .finds_afterwards = found_by_grant,
      .replay = replay_grant,
  };
  table[T_AlterDefaultPrivilegesStmt] = {
      .named_objects = schemas_of_default_privileges,
      .roles =
          [](const AlterDefaultPrivilegesStmt* s) {
            return roles_in({s->options, s->action->grantees});
          },
      .part = default_privileges_part,
      .locks = lock_for_default_privileges,
  };
}

}  // namespace ddlrepl::statements
