#include "statements/repack.hpp"

#include "pg/nodes.hpp"

namespace ddlrepl::statements {
namespace {

bool has_repack() { return OidIsValid(PG(get_extension_oid("pg_repack", true))); }

// The one trigger that the statement is about, if it has a form that pg_repack uses.
const char* trigger_of(const Node* tree) {
  if (const auto* create = AS(CreateTrigStmt, tree)) return create->trigname;
  if (const auto* alter = AS(AlterTableStmt, tree); alter != nullptr && list_length(alter->cmds) == 1) {
    const auto* command = linitial_node(AlterTableCmd, alter->cmds);
    return command->subtype == AT_EnableAlwaysTrig ? command->name : nullptr;
  }
  const auto* drop = AS(DropStmt, tree);
  if (drop == nullptr || drop->removeType != OBJECT_TRIGGER || list_length(drop->objects) != 1) return nullptr;
  return strVal(llast(linitial_node(List, drop->objects)));
}

}  // namespace

bool is_about_repack_trigger(const Node* tree) {
  const char* trigger = trigger_of(tree);
  return trigger != nullptr && strcmp(trigger, "repack_trigger") == 0 && IsTransactionState() && has_repack();
}

bool is_working_table_of_repack(const core::QualifiedName& table) {
  return table.schema == "repack" && (table.name.starts_with("log_") || table.name.starts_with("table_")) &&
         has_repack();
}

}  // namespace ddlrepl::statements
