#include "pg/nodes.hpp"

extern "C" {
#include "access/relation.h"
#include "catalog/catalog.h"
}

namespace ddlrepl::pg {
namespace {

bool is_relation_type(ObjectType type) {
  return type == OBJECT_TABLE || type == OBJECT_INDEX || type == OBJECT_SEQUENCE || type == OBJECT_VIEW ||
         type == OBJECT_MATVIEW || type == OBJECT_FOREIGN_TABLE;
}

}  // namespace

Oid find_relation(const RangeVar* name) {
  return name == nullptr ? InvalidOid : PG(RangeVarGetRelid(name, NoLock, true));
}

ObjectAddress find_object(ObjectType type, void* name) {
  if (is_relation_type(type))
    return {RelationRelationId,
            find_relation(IsA(name, RangeVar) ? static_cast<RangeVar*>(name)
                                              : PG(makeRangeVarFromNameList(static_cast<List*>(name)))),
            0};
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

std::vector<ObjectAddress> find_objects(ObjectType type, const List* names) {
  std::vector<ObjectAddress> result;
  for (Node* name : items<Node>(names)) result.push_back(find_object(type, name));
  return result;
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

bool has_subcommand(const Node* statement, std::initializer_list<AlterTableType> types) {
  const auto* alter = AS(AlterTableStmt, statement);
  return alter != nullptr && std::ranges::any_of(items<AlterTableCmd>(alter->cmds), [&](const AlterTableCmd* command) {
           return std::ranges::count(types, command->subtype) > 0;
         });
}

DefElem* option_named(const List* options, std::string_view name) {
  for (DefElem* option : items<DefElem>(options))
    if (name == option->defname) return option;
  return nullptr;
}

}  // namespace ddlrepl::pg
