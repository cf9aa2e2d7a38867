#include "rows/fills.hpp"

#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "rows/storage.hpp"

namespace ddlrepl::rows {
namespace {

Node* replace_default(ColumnDef* column, const std::optional<std::string>& value) {
  Node* constant = PG(pg::compat::string_constant(value ? value->c_str() : nullptr));
  for (Constraint* constraint : pg::items<Constraint>(column->constraints))
    if (constraint->contype == CONSTR_DEFAULT) return std::exchange(constraint->raw_expr, constant);
  pg::guarded([&] {
    Constraint* constraint = makeNode(Constraint);
    constraint->contype = CONSTR_DEFAULT;
    constraint->location = -1;
    constraint->raw_expr = constant;
    column->constraints = lappend(column->constraints, constraint);
  });
  return nullptr;
}

bool is_empty(const RangeVar* name) {
  const Oid table = PG(RangeVarGetRelid(name, NoLock, true));
  if (!OidIsValid(table)) return false;
  const auto members = pg::with_descendants(table);
  return std::none_of(members.begin(), members.end(), has_rows);
}

void leave_view_empty(Node* tree) {
  if (auto* create = AS(CreateTableAsStmt, tree)) create->into->skipData = true;
  if (auto* refresh = AS(RefreshMatViewStmt, tree)) {
    refresh->skipData = true;
    refresh->concurrent = false;
  }
}

}  // namespace

Fills::Fills(Node* tree, const core::Context& context, bool as_sent) {
  auto* alter = AS(AlterTableStmt, tree);
  const auto* change = context.as<core::SchemaChange>();
  if (change != nullptr && change->filled_view && as_sent) leave_view_empty(tree);
  if (alter == nullptr || change == nullptr) return;
  const bool resent = std::any_of(change->tables.begin(), change->tables.end(), [](auto& t) { return t.resent; });
  const auto commands = pg::items<AlterTableCmd>(alter->cmds);
  for (AlterTableCmd* command : commands) {
    auto* column = AS(ColumnDef, command->def);
    if (column == nullptr) continue;
    // The expression may call a temporary function, which is not here.
    if (command->subtype == AT_AlterColumnType && as_sent && resent && column->raw_default != nullptr &&
        is_empty(alter->relation))
      column->raw_default = PG(pg::compat::string_constant(nullptr));
    if (command->subtype != AT_AddColumn || alter->objtype == OBJECT_TYPE) continue;
    const auto fill = change->fills.find(column->colname);
    // Where the rows are sent, a null only stands in for their values. It is not for this node's own partitions.
    if (fill != change->fills.end() && (fill->second || !resent || is_empty(alter->relation)))
      defaults_[column->colname] = replace_default(column, fill->second);
  }
  for (const AlterTableCmd* command : commands)
    if (command->subtype == AT_ColumnDefault && command->def != nullptr) defaults_.erase(command->name);
}

void Fills::restore_defaults(const std::vector<ObjectAddress>& created, const std::string& sql) const {
  if (defaults_.empty()) return;
  for (const ObjectAddress& object : created) {
    if (object.classId != RelationRelationId || object.objectSubId == 0) continue;
    const auto found = defaults_.find(pg::str(PG(get_attname(object.objectId, object.objectSubId, true))));
    if (found == defaults_.end()) continue;
    Node* statement = pg::guarded([&] {
      AlterTableCmd* command = makeNode(AlterTableCmd);
      command->subtype = AT_ColumnDefault;
      command->name = pstrdup(found->first.c_str());
      command->def = static_cast<Node*>(copyObjectImpl(found->second));
      AlterTableStmt* alter = makeNode(AlterTableStmt);
      alter->relation =
          makeRangeVar(get_namespace_name(get_rel_namespace(object.objectId)), get_rel_name(object.objectId), -1);
      alter->relation->inh = false;
      alter->objtype = OBJECT_TABLE;
      alter->cmds = lappend(NIL, command);
      return reinterpret_cast<Node*>(alter);
    });
    pg::run_utility(statement, sql.c_str(), 0, 0);
  }
}

}  // namespace ddlrepl::rows
