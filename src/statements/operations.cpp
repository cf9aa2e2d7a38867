#include "statements/operations.hpp"

#include "dialect/dialect.hpp"
#include "statements/families.hpp"
#include "statements/locks.hpp"
#include "statements/repack.hpp"

extern "C" {
#include "commands/dbcommands.h"
#include "commands/event_trigger.h"
}

namespace ddlrepl::statements {

using core::StatementClass;

const Operations& operations_for(const Node* tree) {
  // Neither is ever destroyed, because the process may exit while a statement is running.
  static const auto* const defaults = new Operations;
  static const auto* const table = [] {
    auto* entries = new OperationTable;
    for (auto* add : {add_tables, add_sequences, add_indexes, add_queries, add_types, add_routines, add_grants,
                      add_roles, add_ownership, add_drops, add_any_object, add_extensions, add_other_objects,
                      add_replication, add_maintenance})
      add(*entries);
    return entries;
  }();
  const auto found = table->find(nodeTag(tree));
  return found == table->end() ? *defaults : found->second;
}

StatementClass class_of(Node* tree) {
  // Most sessions run no others than these, and need not build the table of operations.
  if (IsA(tree, TransactionStmt) || IsA(tree, VariableSetStmt)) return StatementClass::other;
  if (is_about_repack_trigger(tree)) return StatementClass::local;
  if (const auto& classify = operations_for(tree).classify; classify.is_set()) return classify(tree);
  return command_tag_event_trigger_ok(PG(CreateCommandTag(tree))) ? StatementClass::schema : StatementClass::other;
}

Objects named_objects(Node* tree) {
  if (auto objects = dialect::current().named_objects(tree)) return std::move(*objects);
  return operations_for(tree).named_objects(tree);
}

bool says_temporary(Node* tree) {
  const Operations& operations = operations_for(tree);
  const RangeVar* name = operations.new_name.is_set() ? operations.new_name(tree) : operations.table(tree);
  return name != nullptr && name->relpersistence == RELPERSISTENCE_TEMP;
}

StatementClass class_for(ObjectType type) {
  if (type == OBJECT_ROLE) return StatementClass::role;
  const bool shared = !EventTriggerSupportsObjectType(type) && type != OBJECT_EVENT_TRIGGER;
  return shared || type == OBJECT_LARGEOBJECT || type == OBJECT_PUBLICATION || type == OBJECT_SUBSCRIPTION
             ? StatementClass::local
             : StatementClass::schema;
}

StatementClass class_for_access(ObjectType type, const std::vector<Node*>& names) {
  const auto is_this_database = [](Node* name) { return PG(get_database_oid(strVal(name), true)) == MyDatabaseId; };
  return type == OBJECT_DATABASE && std::ranges::any_of(names, is_this_database) ? StatementClass::database
                                                                                 : class_for(type);
}

void use_default_privileges(const Node*, Locks& locks) { locks.use_default_privileges(GetUserId()); }

const RangeVar* as_range_var(List* name) { return PG(makeRangeVarFromNameList(name)); }

RoleSpecs roles_in(std::initializer_list<const void*> nodes) {
  RoleSpecs roles;
  std::vector<const void*> pending(nodes);
  for (std::size_t i = 0; i < pending.size(); i++) {
    const void* node = pending[i];
    if (auto* role = AS(RoleSpec, node)) roles.push_back(role);
    if (auto* option = AS(DefElem, node)) pending.push_back(option->arg);
    for (const Node* item : pg::items<Node>(AS(List, node))) pending.push_back(item);
  }
  return roles;
}

}  // namespace ddlrepl::statements
