#include "replay/old_values.hpp"

#include "pg/nodes.hpp"
#include "pg/sql.hpp"
#include "rows/storage.hpp"

extern "C" {
#include "executor/executor.h"
#include "rewrite/rewriteHandler.h"
#include "utils/datum.h"
}

namespace ddlrepl::replay {
namespace {

// The publisher's table may have had the column too, and then its values stay as they do here.
bool is_new_on_publisher(const core::SchemaChange& change, Oid table, const std::string& column) {
  const std::string identity = pg::qualified(pg::name_of(table));
  return change.outcome && std::ranges::any_of(change.outcome->objects, [&](const core::ObjectOutcome& object) {
           return object.identity == identity && object.columns.contains(column) &&
                  object.columns.at(column).changed.contains("type");
         });
}

bool is_resent(const core::SchemaChange& change, Oid table) {
  return std::ranges::any_of(change.tables, [name = pg::name_of(table)](const core::TableChange& one) {
    return one.resent && one.name == name;
  });
}

// What the publisher's rows have got. A default that is not the publisher's is found by the check of the outcome.
NullableDatum new_value(const core::SchemaChange& change, const ColumnDef* written, const pg::OpenRelation& table,
                        const FormData_pg_attribute& column) {
  if (const auto fill = change.fills.find(written->colname); fill != change.fills.end()) {
    if (!fill->second) return {0, true};
    Oid input = InvalidOid;
    Oid parameter = InvalidOid;
    PG(getTypeInputInfo(column.atttypid, &input, &parameter));
    return {PG(OidInputFunctionCall(input, pstrdup(fill->second->c_str()), parameter, column.atttypmod)), false};
  }
  const bool has_default =
      std::ranges::count(pg::items<Constraint>(written->constraints), CONSTR_DEFAULT, &Constraint::contype) > 0;
  return pg::guarded([&] {
    NullableDatum value{0, true};
    Node* expression = has_default ? build_column_default(table.get(), column.attnum) : get_typdefault(column.atttypid);
    if (expression == nullptr || contain_mutable_functions(expression)) return value;
    EState* state = CreateExecutorState();  // It holds the value, and goes with the step's memory.
    value.value = ExecEvalExpr(ExecPrepareExpr(reinterpret_cast<Expr*>(expression), state),
                               GetPerTupleExprContext(state), &value.isnull);
    return value;
  });
}

void check_column(const core::SchemaChange& change, const ColumnDef* written, Oid oid) {
  const AttrNumber number = PG(get_attnum(oid, written->colname));
  if (number <= 0 || !is_new_on_publisher(change, oid, written->colname) || is_resent(change, oid) ||
      !rows::has_rows(oid))
    return;
  const pg::OpenRelation table(oid, AccessShareLock);
  const FormData_pg_attribute column = *TupleDescAttr(RelationGetDescr(table.get()), number - 1);
  if (column.attgenerated != '\0') return;
  const NullableDatum wanted = new_value(change, written, table, column);
  rows::for_each_row(table, [&](TupleTableSlot* row) {
    if (row->tts_isnull[number - 1] == wanted.isnull &&
        (wanted.isnull ||
         PG(datum_image_eq(row->tts_values[number - 1], wanted.value, column.attbyval, column.attlen))))
      return true;
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "column " + pg::quoted(written->colname) + " of table " + pg::quoted(pg::name_of(oid).text()) +
                      " is new on the publisher, and already has other values here",
              .hint = "Rename or drop it here, or keep its values with ddlrepl.approve."});
  });
}

}  // namespace

void require_no_old_values(const Node* tree, const core::Context& context) {
  const auto* change = context.as<core::SchemaChange>();
  if (change == nullptr || !pg::has_subcommand(tree, {AT_AddColumn})) return;
  const auto* alter = AS(AlterTableStmt, tree);
  const Oid table = pg::find_relation(alter->relation);
  if (!pg::is_table(table)) return;
  core::Strings dropped;
  for (const AlterTableCmd* command : pg::items<AlterTableCmd>(alter->cmds))
    if (command->subtype == AT_DropColumn) dropped.emplace_back(command->name);
  for (const AlterTableCmd* command : pg::items<AlterTableCmd>(alter->cmds)) {
    const auto* column = command->subtype == AT_AddColumn ? AS(ColumnDef, command->def) : nullptr;
    if (column == nullptr || core::contains(dropped, column->colname)) continue;
    if (!command->missing_ok && PG(get_attnum(table, column->colname)) > 0) return;  // The statement fails anyway.
    for (Oid member : pg::with_descendants(table)) check_column(*change, column, member);
  }
}

}  // namespace ddlrepl::replay
