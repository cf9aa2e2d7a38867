#include "statements/reach.hpp"

#include "pg/compat.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "statements/operations.hpp"

namespace ddlrepl::statements {
namespace {

using catalog::Place;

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

Oid schema_for(const RangeVar* name) {
  if (name->schemaname != nullptr) return pg::find_schema(name->schemaname);
  const List* path = PG(pg::compat::explicit_search_path());
  return path == NIL ? InvalidOid : linitial_oid(path);
}

// The places of the existing objects that the statement is about. It is empty if one of them is not known.
std::vector<Place> places_of(Node* tree) {
  const Operations& operations = operations_for(tree);
  const RangeVar* table = operations.table(tree);
  std::vector<Place> places;
  for (const ObjectAddress& object :
       table == nullptr ? named_objects(tree) : Objects{pg::relation_address(pg::find_relation(table))}) {
    const std::optional<Place> place = OidIsValid(object.objectId) ? catalog::place_of(object) : std::nullopt;
    if (!place) return {};
    places.push_back(*place);
  }
  return places;
}

// A statement on an object outside the scope may still reach a partition, a child or a dependent object inside it.
bool may_spread(Node* tree, const std::vector<Place>& places) {
  const Operations& operations = operations_for(tree);
  const Moves moves = operations.moves(tree);
  const auto* create = AS(CreateStmt, tree);
  return operations.cascades(tree) || !moves.tables.empty() || (create != nullptr && create->inhRelations != NIL) ||
         std::ranges::any_of(places, [](const Place& place) {
           return !OidIsValid(place.schema) || (OidIsValid(place.table) && PG(has_subclass(place.table)));
         });
}

}  // namespace

Reach reach_of(Node* tree, const catalog::Publications& publications) {
  const auto any_captures = [&](const auto& condition) {
    return std::ranges::any_of(publications, [&](const auto& each) { return each.captures && condition(each); });
  };
  const core::StatementClass kind = class_of(tree);
  if (kind == core::StatementClass::role)
    return any_captures([](const auto& each) { return each.roles; }) ? Reach::subscribers : Reach::node;
  if (kind != core::StatementClass::schema) return Reach::subscribers;

  const RangeVar* new_name = operations_for(tree).new_name(tree);
  if (new_name != nullptr && creates_temporary(tree, new_name)) return Reach::session;
  const bool sends_all = any_captures([](const auto& each) { return each.all_tables; });
  if (sends_all && (new_name != nullptr || !pg::has_temporary_schema())) return Reach::subscribers;

  const std::vector<Place> places = new_name == nullptr ? places_of(tree) : std::vector{Place{schema_for(new_name)}};
  if (places.empty()) return Reach::subscribers;
  if (std::ranges::all_of(places, [](const Place& place) { return isTempNamespace(place.schema); }))
    return Reach::session;
  const bool in_scope = std::ranges::any_of(
      places, [&](const Place& place) { return any_captures([&](const auto& each) { return each.in_scope(place); }); });
  return in_scope || may_spread(tree, places) ? Reach::subscribers : Reach::node;
}

}  // namespace ddlrepl::statements
