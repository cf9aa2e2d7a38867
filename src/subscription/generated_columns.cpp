#include "subscription/generated_columns.hpp"

#include "pg/catalog_rows.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "rows/storage.hpp"

extern "C" {
#include "executor/executor.h"
#include "utils/datum.h"
}

namespace ddlrepl::subscription {
namespace {

bool holds_value(TupleTableSlot* row, AttrNumber number, ExprState* expression, ExprContext* context) {
  context->ecxt_scantuple = row;
  bool is_null = false;
  const Datum computed = PG(ExecEvalExpr(expression, context, &is_null));
  if (is_null || row->tts_isnull[number - 1]) return is_null == row->tts_isnull[number - 1];
  const Datum stored = row->tts_values[number - 1];
  const auto* column = TupleDescAttr(row->tts_tupleDescriptor, number - 1);
  return PG(datum_image_eq(stored, computed, column->attbyval, column->attlen)) ||
         pg::text_of(stored, column->atttypid) == pg::text_of(computed, column->atttypid);
}

}  // namespace

std::vector<GeneratedColumn> generated_columns_of(Oid table) {
  std::vector<GeneratedColumn> columns;
  for (const pg::CatalogRow& row : pg::catalog_rows(AttrDefaultRelationId, {{Anum_pg_attrdef_adrelid, table}})) {
    const AttrNumber number = row.form<Form_pg_attrdef>()->adnum;
    if (PG(get_attgenerated(table, number)) != ATTRIBUTE_GENERATED_STORED) continue;
    const std::string stored = pg::text_of(row.field(Anum_pg_attrdef_adbin).value());
    columns.push_back({number, static_cast<Node*>(PG(stringToNode(stored.c_str()))),
                       "column " + pg::quoted(PG(get_attname(table, number, false))) + " of table " +
                           pg::quoted(pg::name_of(table).text())});
  }
  return columns;
}

std::optional<pg::Message> find_outdated_value(Oid table) {
  if (!rows::has_rows(table)) return std::nullopt;
  const pg::OpenRelation open(table, AccessShareLock);
  const pg::FreshSnapshot snapshot;
  const pg::Role owner(open->rd_rel->relowner, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
  pg::Settings settings;
  settings.force("extra_float_digits", "3");
  EState* state = PG(CreateExecutorState());
  std::optional<pg::Message> fault;
  for (const GeneratedColumn& column : generated_columns_of(table)) {
    ExprState* expression = PG(ExecPrepareExpr(reinterpret_cast<Expr*>(column.expression), state));
    ExprContext* context = PG(GetPerTupleExprContext(state));
    rows::for_each_row(open, [&](TupleTableSlot* row) {
      if (!fault && !holds_value(row, column.number, expression, context))
        fault = {.sqlstate = ERRCODE_DATA_EXCEPTION,
                 .text = column.description + " holds values that its function no longer gives",
                 .hint = "On the publisher, update all rows and set a column that the function reads.",
                 .detail =
                     "This subscriber computes the column again at every UPDATE of a row, and the publisher "
                     "does not, so the two would come to differ."};
      return !fault;
    });
  }
  PG(FreeExecutorState(state));
  return fault;
}

}  // namespace ddlrepl::subscription
