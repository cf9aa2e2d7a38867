// The families of statements. Each has a file that enters its kinds into the table of operations.
#pragma once

#include <unordered_map>

#include "statements/operations.hpp"

namespace ddlrepl::statements {

using OperationTable = std::unordered_map<NodeTag, Operations>;

void add_tables(OperationTable& table);
void add_sequences(OperationTable& table);
void add_indexes(OperationTable& table);
void add_queries(OperationTable& table);
void add_types(OperationTable& table);
void add_routines(OperationTable& table);
void add_grants(OperationTable& table);
void add_roles(OperationTable& table);
void add_ownership(OperationTable& table);
void add_drops(OperationTable& table);
void add_any_object(OperationTable& table);
void add_extensions(OperationTable& table);
void add_other_objects(OperationTable& table);
void add_replication(OperationTable& table);
void add_maintenance(OperationTable& table);

// What follows is shared by the families.

// An operation that gives the same answer for every statement of its kind.
template <auto answer>
auto always(const Node*) {
  return answer;
}

// The class of a statement that works on an object of this type.
core::StatementClass class_for(ObjectType type);

// The same for a statement that changes the owner or the privileges of the objects with these names.
core::StatementClass class_for_access(ObjectType type, const std::vector<Node*>& names);

// The operation `locks` of a statement whose new object gets its author's default privileges.
void use_default_privileges(const Node* statement, Locks& locks);

inline Objects relation_named(const RangeVar* name) { return {pg::relation_address(pg::find_relation(name))}; }

const RangeVar* as_range_var(List* name);

// The roles among the given nodes. Each is a role, a list of roles or of options that hold roles, or null.
RoleSpecs roles_in(std::initializer_list<const void*> nodes);

}  // namespace ddlrepl::statements
