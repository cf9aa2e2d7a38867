#include "pg/statements.hpp"

extern "C" {
#include "access/relation.h"
#include "catalog/catalog.h"
#include "catalog/pg_namespace.h"
#include "commands/defrem.h"
#include "commands/event_trigger.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
}

namespace ddlrepl::pg {
namespace {

// The object of a statement that works on any type of object.
struct Target {
  ObjectType type;
  RangeVar* relation;
  void* name;
};

std::optional<Target> generic_target(Node* node) {
  if (auto* s = AS(RenameStmt, node)) return Target{s->renameType, s->relation, s->object};
  if (auto* s = AS(AlterObjectSchemaStmt, node)) return Target{s->objectType, s->relation, s->object};
  if (auto* s = AS(AlterOwnerStmt, node)) return Target{s->objectType, s->relation, s->object};
  if (auto* s = AS(AlterObjectDependsStmt, node)) return Target{s->objectType, s->relation, s->object};
  if (auto* s = AS(CommentStmt, node)) return Target{s->objtype, nullptr, s->object};
  if (auto* s = AS(SecLabelStmt, node)) return Target{s->objtype, nullptr, s->object};
  return std::nullopt;
}

Kind kind_for(ObjectType type) {
  if (type == OBJECT_ROLE) return Kind::role;
  const bool shared = !EventTriggerSupportsObjectType(type) && type != OBJECT_EVENT_TRIGGER;
  return shared || type == OBJECT_LARGEOBJECT || type == OBJECT_PUBLICATION || type == OBJECT_SUBSCRIPTION
             ? Kind::local
             : Kind::schema;
}

bool is_relation_type(ObjectType type) {
  return type == OBJECT_TABLE || type == OBJECT_INDEX || type == OBJECT_SEQUENCE || type == OBJECT_VIEW ||
         type == OBJECT_MATVIEW || type == OBJECT_FOREIGN_TABLE;
}

ObjectAddress find_relation(const RangeVar* name) {
  return {RelationRelationId, PG(RangeVarGetRelid(name, NoLock, true)), 0};
}

ObjectAddress find(ObjectType type, void* name) {
  if (is_relation_type(type))
    return find_relation(IsA(name, RangeVar) ? static_cast<RangeVar*>(name)
                                             : PG(makeRangeVarFromNameList(static_cast<List*>(name))));
  return guarded([&] {
    if (type == OBJECT_DOMAIN) type = OBJECT_TYPE;
    if (type == OBJECT_TYPE && IsA(name, List)) name = makeTypeNameFromNameList(static_cast<List*>(name));
    if (type == OBJECT_FUNCTION && IsA(name, ObjectWithArgs) && !static_cast<ObjectWithArgs*>(name)->args_unspecified)
      type = OBJECT_ROUTINE;
    Relation table = nullptr;
    const ObjectAddress object = get_object_address(type, static_cast<Node*>(name), &table, AccessShareLock, true);
    if (table != nullptr) relation_close(table, AccessShareLock);
    if (OidIsValid(object.objectId) && object.classId != RelationRelationId && !IsSharedRelation(object.classId))
      UnlockDatabaseObject(object.classId, object.objectId, 0, AccessShareLock);
    return object;
  });
}

std::vector<ObjectAddress> find_each(ObjectType type, const List* names) {
  std::vector<ObjectAddress> result;
  for (Node* name : items<Node>(names)) result.push_back(find(type, name));
  return result;
}

ObjectAddress find_renamed(const RenameStmt* s) {
  if (s->relation != nullptr) return find_relation(s->relation);
  if (s->renameType == OBJECT_SCHEMA) return find(OBJECT_SCHEMA, PG(makeString(s->subname)));
  return find(s->renameType == OBJECT_DOMCONSTRAINT ? OBJECT_TYPE : s->renameType, s->object);
}

}  // namespace

Node* unwrap_explain(Node* statement) {
  const auto* explain = AS(ExplainStmt, statement);
  const auto* query = explain == nullptr ? nullptr : AS(Query, explain->query);
  if (query == nullptr || AS(CreateTableAsStmt, query->utilityStmt) == nullptr) return statement;
  bool analyze = false;
  for (DefElem* option : items<DefElem>(explain->options))
    if (strcmp(option->defname, "analyze") == 0) analyze = PG(defGetBoolean(option));
  return analyze ? query->utilityStmt : statement;
}

Kind kind_of(Node* statement) {
  switch (nodeTag(statement)) {
    case T_CreateRoleStmt:
    case T_AlterRoleStmt:
    case T_DropRoleStmt:
    case T_GrantRoleStmt:
      return Kind::role;
    case T_AlterRoleSetStmt:
      return AS(AlterRoleSetStmt, statement)->database == nullptr ? Kind::role : Kind::local;
    case T_AlterPublicationStmt:
      return Kind::publication;
    case T_ReindexStmt:
    case T_ClusterStmt:
    case T_TruncateStmt:
      return Kind::maintenance;
    case T_VacuumStmt:
      for (const DefElem* option : items<DefElem>(AS(VacuumStmt, statement)->options))
        if (strcmp(option->defname, "full") == 0) return Kind::maintenance;
      return Kind::other;
    case T_CreatePublicationStmt:
    case T_CreateSubscriptionStmt:
    case T_AlterSubscriptionStmt:
    case T_DropSubscriptionStmt:
    case T_CreateUserMappingStmt:
    case T_AlterUserMappingStmt:
    case T_DropUserMappingStmt:
      return Kind::local;
    case T_DropStmt: {
      const ObjectType type = AS(DropStmt, statement)->removeType;
      return type == OBJECT_PUBLICATION ? Kind::publication : kind_for(type);
    }
    case T_GrantStmt:
      return kind_for(AS(GrantStmt, statement)->objtype);
    case T_ExplainStmt:
      return unwrap_explain(statement) == statement ? Kind::other : Kind::schema;
    case T_RefreshMatViewStmt:
    case T_ReassignOwnedStmt:
    case T_CreateEventTrigStmt:
    case T_AlterEventTrigStmt:
      return Kind::schema;
    case T_ExecuteStmt:  // what it runs comes by itself
      return Kind::other;
    default:
      break;
  }
  if (const auto target = generic_target(statement))
    return IsA(statement, RenameStmt) && target->type == OBJECT_PUBLICATION ? Kind::publication
                                                                            : kind_for(target->type);
  return command_tag_event_trigger_ok(PG(CreateCommandTag(statement))) ? Kind::schema : Kind::other;
}

std::vector<ObjectAddress> named_objects(Node* node) {
  if (auto* s = AS(AlterTableStmt, node)) return {find_relation(s->relation)};
  if (auto* s = AS(DropStmt, node)) return find_each(s->removeType, s->objects);
  if (auto* s = AS(RenameStmt, node)) return {find_renamed(s)};
  if (const auto target = generic_target(node))
    return {target->relation != nullptr ? find_relation(target->relation) : find(target->type, target->name)};
  if (auto* s = AS(GrantStmt, node))
    return find_each(s->targtype == ACL_TARGET_ALL_IN_SCHEMA ? OBJECT_SCHEMA : s->objtype, s->objects);
  if (auto* s = AS(AlterDefaultPrivilegesStmt, node)) {
    for (DefElem* option : items<DefElem>(s->options))
      if (strcmp(option->defname, "schemas") == 0) return find_each(OBJECT_SCHEMA, AS(List, option->arg));
  }
  if (auto* s = AS(RefreshMatViewStmt, node)) return {find_relation(s->relation)};
  if (auto* s = AS(AlterSeqStmt, node)) return {find_relation(s->sequence)};
  if (auto* s = AS(AlterPolicyStmt, node)) return {find_relation(s->table)};
  if (auto* s = AS(AlterDomainStmt, node)) return {find(OBJECT_TYPE, s->typeName)};
  if (auto* s = AS(AlterEnumStmt, node)) return {find(OBJECT_TYPE, s->typeName)};
  if (auto* s = AS(AlterTypeStmt, node)) return {find(OBJECT_TYPE, s->typeName)};
  if (auto* s = AS(AlterFunctionStmt, node)) return {find(s->objtype, s->func)};
  if (auto* s = AS(AlterOperatorStmt, node)) return {find(OBJECT_OPERATOR, s->opername)};
  if (auto* s = AS(AlterStatsStmt, node)) return {find(OBJECT_STATISTIC_EXT, s->defnames)};
  if (auto* s = AS(AlterCollationStmt, node)) return {find(OBJECT_COLLATION, s->collname)};
  if (auto* s = AS(AlterTSDictionaryStmt, node)) return {find(OBJECT_TSDICTIONARY, s->dictname)};
  if (auto* s = AS(AlterTSConfigurationStmt, node)) return {find(OBJECT_TSCONFIGURATION, s->cfgname)};
  if (auto* s = AS(AlterOpFamilyStmt, node))
    return {find(OBJECT_OPFAMILY, PG(lcons(makeString(s->amname), list_copy(s->opfamilyname))))};
  if (auto* s = AS(AlterExtensionStmt, node)) return {find(OBJECT_EXTENSION, PG(makeString(s->extname)))};
  if (auto* s = AS(AlterExtensionContentsStmt, node)) return {find(s->objtype, s->object)};
  if (auto* s = AS(AlterEventTrigStmt, node)) return {find(OBJECT_EVENT_TRIGGER, PG(makeString(s->trigname)))};
  return {};
}

void run_utility(Node* statement, const char* source, int location, int length) {
  guarded([&] {
    PlannedStmt* planned = makeNode(PlannedStmt);
    planned->commandType = CMD_UTILITY;
    planned->utilityStmt = statement;
    planned->stmt_location = location;
    planned->stmt_len = length;
    ProcessUtility(planned, source, false, PROCESS_UTILITY_SUBCOMMAND, nullptr, nullptr, None_Receiver, nullptr);
    CommandCounterIncrement();
  });
}

bool says_temporary(const Node* node) {
  const RangeVar* table = nullptr;
  if (auto* s = AS(CreateStmt, node)) table = s->relation;
  if (auto* s = AS(CreateTableAsStmt, node)) table = s->into->rel;
  if (auto* s = AS(AlterTableStmt, node)) table = s->relation;
  if (auto* s = AS(IndexStmt, node)) table = s->relation;
  return table != nullptr && table->relpersistence == RELPERSISTENCE_TEMP;
}

bool has_if_not_exists(const Node* node) {
  if (auto* s = AS(CreateStmt, node)) return s->if_not_exists;
  if (auto* s = AS(CreateForeignTableStmt, node)) return s->base.if_not_exists;
  if (auto* s = AS(CreateTableAsStmt, node)) return s->if_not_exists;
  if (auto* s = AS(IndexStmt, node)) return s->if_not_exists;
  if (auto* s = AS(CreateSeqStmt, node)) return s->if_not_exists;
  if (auto* s = AS(CreateSchemaStmt, node)) return s->if_not_exists;
  if (auto* s = AS(CreateStatsStmt, node)) return s->if_not_exists;
  if (auto* s = AS(CreateExtensionStmt, node)) return s->if_not_exists;
  if (auto* s = AS(CreateForeignServerStmt, node)) return s->if_not_exists;
  if (auto* s = AS(DefineStmt, node)) return s->if_not_exists;
  return false;
}

bool has_subcommand(const Node* statement, std::initializer_list<AlterTableType> types) {
  const auto* alter = AS(AlterTableStmt, statement);
  if (alter == nullptr) return false;
  const auto commands = items<AlterTableCmd>(alter->cmds);
  return std::any_of(commands.begin(), commands.end(), [&](const AlterTableCmd* command) {
    return std::find(types.begin(), types.end(), command->subtype) != types.end();
  });
}

}  // namespace ddlrepl::pg
