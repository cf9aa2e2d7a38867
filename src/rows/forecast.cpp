#include "rows/forecast.hpp"

#include "pg/nodes.hpp"

extern "C" {
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parse_type.h"
#include "utils/typcache.h"
}

namespace ddlrepl::rows {
namespace {

// The next two are plain server code, for use inside a guard. They return null where the statement will fail anyway.

Node* analyzed_conversion(Relation table, AttrNumber number, const ColumnDef* column) {
  const Oid type = LookupTypeNameOid(nullptr, column->typeName, true);
  if (number <= 0 || !OidIsValid(type)) return nullptr;
  const auto* before = TupleDescAttr(RelationGetDescr(table), number - 1);
  Node* value = reinterpret_cast<Node*>(makeVar(1, number, before->atttypid, -1, before->attcollation, 0));
  ParseState* state = make_parsestate(nullptr);
  if (column->raw_default != nullptr) {
    addNSItemToQuery(state, addRangeTableEntryForRelation(state, table, AccessShareLock, nullptr, false, true), false,
                     true, true);
    value =
        transformExpr(state, static_cast<Node*>(copyObjectImpl(column->raw_default)), EXPR_KIND_ALTER_COL_TRANSFORM);
  }
  value = coerce_to_target_type(state, value, exprType(value), type, -1, COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
  assign_expr_collations(state, value);
  return value;
}

Node* analyzed_default(const Node* written, Oid type) {
  if (written == nullptr) return get_typdefault(type);
  ParseState* state = make_parsestate(nullptr);
  Node* value = transformExpr(state, static_cast<Node*>(copyObjectImpl(written)), EXPR_KIND_COLUMN_DEFAULT);
  assign_expr_collations(state, value);
  return value;
}

bool is_integer(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; }
bool is_text(Oid type) { return type == TEXTOID || type == VARCHAROID; }

bool keeps_text(Node* value, AttrNumber column) {
  if (const auto* variable = AS(Var, value)) return variable->varattno == column;
  Node* from = nullptr;
  if (const auto* relabel = AS(RelabelType, value)) from = reinterpret_cast<Node*>(relabel->arg);
  if (const auto* conversion = AS(CoerceViaIO, value)) from = reinterpret_cast<Node*>(conversion->arg);
  if (const auto* call = AS(FuncExpr, value); call != nullptr && list_length(call->args) == 1 &&
                                              call->funcformat != COERCE_EXPLICIT_CALL &&
                                              call->funcformat != COERCE_SQL_SYNTAX)
    from = static_cast<Node*>(linitial(call->args));
  if (from == nullptr || !keeps_text(from, column)) return false;
  const Oid before = PG(exprType(from));
  const Oid after = PG(exprType(value));
  return is_integer(before) ? is_integer(after) || is_text(after) : is_text(before) && is_text(after);
}

bool is_serial(const TypeName* type) {
  return list_length(type->names) == 1 &&
         core::contains({"smallserial", "serial2", "serial", "serial4", "bigserial", "serial8"},
                        strVal(linitial(type->names)));
}

// Whether each row gets a value of its own that a subscriber cannot compute. One value for all rows goes in the event.
bool needs_rows(const ColumnDef* column) {
  const Node* written = nullptr;
  for (const Constraint* constraint : pg::items<Constraint>(column->constraints)) {
    if (constraint->contype == CONSTR_IDENTITY) return true;
    if (constraint->contype == CONSTR_GENERATED) return false;
    if (constraint->contype == CONSTR_DEFAULT) written = constraint->raw_expr;
  }
  if (is_serial(column->typeName)) return true;
  const Oid type = PG(LookupTypeNameOid(nullptr, column->typeName, true));
  if (!OidIsValid(type)) return false;
  Node* value = PG(analyzed_default(written, type));
  return PG(contain_volatile_functions(value)) ||
         (sameness_of(value) == Sameness::different && PG(DomainHasConstraints(type)));
}

}  // namespace

std::string Conversion::reason() const {
  return "the new value of column " + pg::quoted(column) +
         (sameness == Sameness::different ? " is not immutable" : " may differ between nodes");
}

std::string reason_for_new_column(const std::string& column) {
  return "the value of new column " + pg::quoted(column) + " is not immutable";
}

std::vector<Conversion> conversions_of(const AlterTableStmt* statement, const pg::OpenRelation& table) {
  std::vector<Conversion> conversions;
  for (const AlterTableCmd* command : pg::items<AlterTableCmd>(statement->cmds)) {
    if (command->subtype != AT_AlterColumnType) continue;
    const auto* column = AS(ColumnDef, command->def);
    const AttrNumber number = PG(get_attnum(RelationGetRelid(table.get()), command->name));
    Node* value = PG(analyzed_conversion(table.get(), number, column));
    if (value == nullptr) continue;
    // A new precision or scale may round.
    const bool may_round = column->typeName->typmods != NIL && !is_text(PG(exprType(value)));
    conversions.push_back({command->name, sameness_of(value), !may_round && keeps_text(value, number)});
  }
  return conversions;
}

std::optional<std::string> foresee_resend(const AlterTableStmt* statement, const pg::OpenRelation& table) {
  for (const Conversion& conversion : conversions_of(statement, table))
    if (conversion.sameness == Sameness::different) return conversion.reason();
  for (const AlterTableCmd* command : pg::items<AlterTableCmd>(statement->cmds)) {
    if (command->subtype != AT_AddColumn) continue;
    const auto* column = AS(ColumnDef, command->def);
    if (PG(get_attnum(RelationGetRelid(table.get()), column->colname)) == InvalidAttrNumber && needs_rows(column))
      return reason_for_new_column(column->colname);
  }
  return std::nullopt;
}

std::vector<Oid> altered_tables(const AlterTableStmt* statement, Oid table) {
  std::vector<Oid> tables = statement->relation->inh ? pg::with_descendants(table) : std::vector<Oid>{table};
  std::erase_if(tables, [](Oid member) { return !pg::is_table(member); });
  return tables;
}

}  // namespace ddlrepl::rows
