#include "subscription/generated_columns.hpp"

#include "dialect/dialect.hpp"
#include "pg/background.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "rows/sameness.hpp"
#include "rows/storage.hpp"

extern "C" {
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/rls.h"
}

namespace ddlrepl::subscription {
namespace {

// These two are plain server code.
bool collect_function(Oid function, void* functions) {
  *static_cast<List**>(functions) = lappend_oid(*static_cast<List**>(functions), function);
  return false;
}

bool collect_node(Node* node, void* nodes) {
  if (node == nullptr) return false;
  if (!IsA(node, List)) *static_cast<List**>(nodes) = lappend(*static_cast<List**>(nodes), node);
  return pg::compat::walk(node, collect_node, nodes);
}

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

constexpr const char* kHowToRenew = "On the publisher, update all rows and set a column that the function reads.";

bool is_doubtful(const GeneratedColumn& column) { return rows::sameness_of(column.expression) != rows::Sameness::same; }

// Empty if there is no such column.
std::string outdated_column_of(Oid table) {
  if (!rows::has_rows(table)) return "";
  const pg::OpenRelation open(table, AccessShareLock);
  const pg::FreshSnapshot snapshot;
  const pg::Role owner(open->rd_rel->relowner, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
  pg::Settings settings;
  settings.force("extra_float_digits", "3");
  EState* state = PG(CreateExecutorState());
  std::string outdated;
  for (const GeneratedColumn& column : generated_columns_of(table)) {
    if (!outdated.empty() || !is_doubtful(column)) continue;
    ExprState* expression = PG(ExecPrepareExpr(reinterpret_cast<Expr*>(column.expression), state));
    ExprContext* context = PG(GetPerTupleExprContext(state));
    rows::for_each_row(open, [&](TupleTableSlot* row) {
      if (!holds_value(row, column.number, expression, context)) outdated = column.description;
      return outdated.empty();
    });
  }
  PG(FreeExecutorState(state));
  return outdated;
}

// Returns false if the table is locked by a commit that waits for a synchronous subscriber. That may be the one who
// asks.
bool lock_for_reading(Oid table) {
  constexpr long kPollMilliseconds = 50;
  while (!PG(ConditionalLockRelationOid(table, AccessShareLock))) {
    const pg::Role sees_all_sessions(BOOTSTRAP_SUPERUSERID);
    pg::query("SELECT pg_stat_clear_snapshot()");
    if (!pg::query("SELECT FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE relation = $1::oid AND wait_event = "
                   "'SyncRep'",
                   {std::to_string(table)})
             .empty())
      return false;
    pg::sleep(kPollMilliseconds);
  }
  return true;
}

}  // namespace

std::vector<Node*> nodes_within(Node* expression) {
  List* all = NIL;
  PG(collect_node(expression, &all));
  const auto items = pg::items<Node>(all);
  return {items.begin(), items.end()};
}

bool GeneratedColumn::calls_user_code() const {
  return std::ranges::any_of(nodes_within(expression), [](Node* node) {
    return std::ranges::any_of(functions_called_by(node), [](Oid function) { return function >= FirstNormalObjectId; });
  });
}

bool GeneratedColumn::reads_any(const std::set<Oid>& types) const {
  return std::ranges::any_of(nodes_within(expression),
                             [&](Node* node) { return IsA(node, Var) && types.contains(PG(exprType(node))); });
}

std::vector<Oid> functions_called_by(Node* node) {
  List* functions = NIL;
  PG(check_functions_in_node(node, collect_function, &functions));
  return pg::oids(functions);
}

std::set<Oid> tables_with_generated_columns() {
  std::set<Oid> tables;
  for (const pg::CatalogRow& row : pg::catalog_rows(AttrDefaultRelationId, {}))
    if (const auto* column = row.form<Form_pg_attrdef>(); PG(get_attgenerated(column->adrelid, column->adnum)) != '\0')
      tables.insert(column->adrelid);
  return tables;
}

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
  const std::string column = outdated_column_of(table);
  if (column.empty()) return std::nullopt;
  return pg::Message{.sqlstate = ERRCODE_DATA_EXCEPTION,
                     .text = column + " holds values that its function no longer gives",
                     .hint = kHowToRenew,
                     .detail =
                         "This subscriber computes the column again at every UPDATE of a row, and the publisher "
                         "does not, so the two would come to differ."};
}

std::optional<pg::Message> find_outdated_value_on(const LazyPublisher& publisher, const std::vector<Oid>& tables) {
  if (dialect::current().computes_columns_alike()) return std::nullopt;
  std::set<Oid> doubtful;
  for (Oid table : tables)
    for (Oid member : rows::with_partitions(table))
      if (std::ranges::any_of(generated_columns_of(member), is_doubtful)) doubtful.insert(member);
  if (doubtful.empty() || !publisher().has_function("outdated_column")) return std::nullopt;
  for (Oid table : doubtful) {
    const core::QualifiedName name = pg::name_of(table);
    const std::string sql = "SELECT ddlrepl.outdated_column(" + pg::literal(name.schema) + "::pg_catalog.name, " +
                            pg::literal(name.name) + "::pg_catalog.name)";
    if (const std::string column = publisher().query(sql, 1).at(0).at(0); !column.empty())
      return pg::Message{.sqlstate = ERRCODE_DATA_EXCEPTION,
                         .text = "on the publisher, " + column + " holds values that its function no longer gives",
                         .hint = kHowToRenew,
                         .detail = "A copy computes the column anew, and would get other values."};
  }
  return std::nullopt;
}

// It tells nothing to one who could not read the table.
SQL_FUNCTION(ddlrepl_outdated_column) {
  const Oid table = pg::find_relation({NameStr(*PG_GETARG_NAME(0)), NameStr(*PG_GETARG_NAME(1))});
  if (!pg::is_table(table) || dialect::current().computes_columns_alike() ||
      PG(pg_class_aclcheck(table, GetUserId(), ACL_SELECT)) != ACLCHECK_OK ||
      PG(check_enable_rls(table, InvalidOid, true)) == RLS_ENABLED || !lock_for_reading(table))
    PG_RETURN_NULL();
  const std::string column = outdated_column_of(table);
  if (column.empty()) PG_RETURN_NULL();
  return pg::to_text(column);
}

}  // namespace ddlrepl::subscription
