// Parse trees: testing a node's type, finding the objects that it names, and running it.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::pg {

// These leave no lock behind. An object that is not there has an invalid OID.
Oid find_relation(const RangeVar* name);
ObjectAddress find_object(ObjectType type, void* name);
std::vector<ObjectAddress> find_objects(ObjectType type, const List* names);

// Runs a statement that needs no analysis, or has had it.
void run_utility(Node* statement, const char* source, int location, int length);

// Whether the statement is an ALTER TABLE with one of these subcommands.
bool has_subcommand(const Node* statement, std::initializer_list<AlterTableType> types);

// The first of a statement's options that has this name, or null.
DefElem* option_named(const List* options, std::string_view name);
inline bool has_option(const List* options, std::string_view name) { return option_named(options, name) != nullptr; }

template <class T>
T* as(const void* node, NodeTag tag) {
  return node != nullptr && nodeTag(node) == tag ? static_cast<T*>(const_cast<void*>(node)) : nullptr;
}

}  // namespace ddlrepl::pg

// The node as a `Type`, or null if it is something else.
#define AS(Type, node) ::ddlrepl::pg::as<Type>(node, T_##Type)
