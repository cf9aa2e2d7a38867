#include "babelfish/drops.hpp"

#include "babelfish/catalogs.hpp"
#include "core/rules.hpp"
#include "pg/nodes.hpp"

namespace ddlrepl::babelfish {

bool drops_table_variable(const Node* tree) {
  const auto* drop = AS(DropStmt, tree);
  if (drop == nullptr || drop->removeType != OBJECT_TABLE || list_length(drop->objects) != 1) return false;
  auto* name = static_cast<List*>(linitial(drop->objects));
  if (*strVal(llast(name)) != '@') return false;
  const Oid table = pg::find_object(OBJECT_TABLE, name).objectId;
  return OidIsValid(table) && PG(get_rel_persistence(table)) == RELPERSISTENCE_TEMP;
}

std::optional<std::vector<core::Command>> part_of_drop(const core::Event& event, const Node* tree,
                                                       const std::vector<core::Object>& objects) {
  static const std::map<ObjectType, std::string> kDroppedInLists{{OBJECT_TABLE, "TABLE"},
                                                                 {OBJECT_VIEW, "VIEW"},
                                                                 {OBJECT_SEQUENCE, "SEQUENCE"},
                                                                 {OBJECT_PROCEDURE, "PROCEDURE"},
                                                                 {OBJECT_FUNCTION, "FUNCTION"}};
  const auto* drop = AS(DropStmt, tree);
  if (event.dialect != core::Dialect::tds || drop == nullptr || !kDroppedInLists.contains(drop->removeType))
    return std::nullopt;
  core::Strings names;
  for (const core::Object& object : objects) names.push_back(logical_name({object.schema, core::own_name(object)}));
  if (names.empty()) return std::nullopt;
  return std::vector<core::Command>{
      {"DROP " + kDroppedInLists.at(drop->removeType) + " IF EXISTS " + core::join(names, ", "),
       core::Language::tsql_statement}};
}

}  // namespace ddlrepl::babelfish
