// What a utility statement is about, read from its parse tree.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::pg {

enum class Kind {
  other,        // not DDL
  local,        // DDL that is never sent
  publication,  // local too, but it may change the scope
  role,
  maintenance,  // local, but it may repair an index or choose one to cluster on
  schema,       // everything else
};

Kind kind_of(Node* statement);

// The statement that EXPLAIN ANALYZE runs, if that is CREATE TABLE AS; otherwise the statement itself.
Node* unwrap_explain(Node* statement);

// The existing objects that a statement names, in its order, with objectId invalid for one that is not there.
// Leaves no lock behind.
std::vector<ObjectAddress> named_objects(Node* statement);

// Runs a statement that needs no analysis, or has had it.
void run_utility(Node* statement, const char* source, int location, int length);

bool says_temporary(const Node* statement);  // of its table: TEMP, or a name with # or @ in T-SQL
bool has_if_not_exists(const Node* statement);
bool has_subcommand(const Node* statement, std::initializer_list<AlterTableType> types);

inline bool moves_partition(const Node* statement) {
  return has_subcommand(statement, {AT_AttachPartition, AT_DetachPartition, AT_DetachPartitionFinalize});
}

template <class T>
T* as(const void* node, NodeTag tag) {
  return node != nullptr && nodeTag(node) == tag ? static_cast<T*>(const_cast<void*>(node)) : nullptr;
}

}  // namespace ddlrepl::pg

// The node as a `Type`, or null if it is something else.
#define AS(Type, node) ::ddlrepl::pg::as<Type>(node, T_##Type)
