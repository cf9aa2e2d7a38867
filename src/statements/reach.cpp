#include "statements/reach.hpp"

#include "pg/compat.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "statements/operations.hpp"

namespace ddlrepl::statements {
namespace {

// This is plain server code.
bool reads_temporary_relation(Node* node, void*) {
  if (node == nullptr) return false;
  if (!IsA(node, RangeVar)) return pg::compat::walk_raw(node, reads_temporary_relation, nullptr);
  const auto* name = castNode(RangeVar, node);
  const bool may_be_temporary = name->schemaname == nullptr || strcmp(name->schemaname, "pg_temp") == 0;
  return may_be_temporary && isTempNamespace(get_rel_namespace(RangeVarGetRelid(name, NoLock, true)));
}

// The session may not have its temporary schema yet, so this goes by names.
bool creates_temporary(Node* tree, const RangeVar* name) {
  if (name->schemaname != nullptr) return strcmp(name->schemaname, "pg_temp") == 0;
  const auto* view = AS(ViewStmt, tree);
  return std::string_view(namespace_search_path).starts_with("pg_temp") ||
         (view != nullptr && pg::has_temporary_schema() && PG(reads_temporary_relation(view->query, nullptr)));
}

// Whether all the existing objects that the statement is about are temporary.
bool changes_only_temporary(Node* tree) {
  const RangeVar* table = operations_for(tree).table(tree);
  const Objects objects =
      table == nullptr ? named_objects(tree) : Objects{pg::relation_address(pg::find_relation(table))};
  return !objects.empty() && std::ranges::all_of(objects, [](const ObjectAddress& object) {
    const auto place = OidIsValid(object.objectId) ? catalog::place_of(object) : std::nullopt;
    return place && isTempNamespace(place->schema);
  });
}

}  // namespace

// A statement outside every scope still counts as sent, because ALTER PUBLICATION may widen a scope before it commits.
Reach reach_of(Node* tree, const catalog::Publications& publications) {
  const core::StatementClass kind = class_of(tree);
  const auto sends_roles = [](const catalog::Publication& each) { return each.captures && each.roles; };
  if (kind == core::StatementClass::role && std::ranges::none_of(publications, sends_roles)) return Reach::node;
  if (kind != core::StatementClass::schema) return Reach::subscribers;
  const RangeVar* new_name = operations_for(tree).new_name(tree);
  const bool is_temporary = new_name != nullptr ? creates_temporary(tree, new_name)
                                                : pg::has_temporary_schema() && changes_only_temporary(tree);
  return is_temporary ? Reach::session : Reach::subscribers;
}

}  // namespace ddlrepl::statements
