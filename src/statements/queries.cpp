// Statements that store the result of a query: CREATE TABLE AS and those on materialized views.

#include "statements/families.hpp"
#include "statements/rewrite.hpp"
#include "statements/view_columns.hpp"

extern "C" {
#include "commands/prepare.h"
}

namespace ddlrepl::statements {
namespace {

core::StatementClass class_of_explain(Node* tree) {
  return unwrap_explain(tree) == tree ? core::StatementClass::other : core::StatementClass::schema;
}

// The prepared statement that EXPLAIN EXECUTE names, if that is what it is.
const CachedPlanSource* prepared_by(const Query* query) {
  const auto* execute = AS(ExecuteStmt, query->utilityStmt);
  const PreparedStatement* prepared = execute == nullptr ? nullptr : PG(FetchPreparedStatement(execute->name, false));
  return prepared == nullptr ? nullptr : prepared->plansource;
}

// Says what a prepared statement creates. Its analyzed tree cannot be used, since running it may replace that tree.
Node* creation_by(const CachedPlanSource* prepared) {
  Node* raw = prepared == nullptr || prepared->raw_parse_tree == nullptr ? nullptr : prepared->raw_parse_tree->stmt;
  if (AS(CreateTableAsStmt, raw) != nullptr) return static_cast<Node*>(PG(copyObjectImpl(raw)));
  const auto* select = AS(SelectStmt, raw);
  while (select != nullptr && select->op != SETOP_NONE) select = select->larg;
  if (select == nullptr || select->intoClause == nullptr) return nullptr;
  return pg::guarded([&] {
    CreateTableAsStmt* create = makeNode(CreateTableAsStmt);
    create->into = static_cast<IntoClause*>(copyObjectImpl(select->intoClause));
    create->objtype = OBJECT_TABLE;
    create->is_select_into = true;
    return reinterpret_cast<Node*>(create);
  });
}

// The subscriber runs the statement without EXPLAIN. A table is sent as a plain definition anyway.
void resolve_explain(Node* tree, Rewrite& rewrite) {
  if (AS(CreateTableAsStmt, unwrap_explain(tree))->objtype != OBJECT_MATVIEW) return;
  if (const CachedPlanSource* prepared = prepared_by(AS(Query, AS(ExplainStmt, tree)->query)))
    return rewrite.replace({0, rewrite.tokens().back().span.end}, prepared->query_string);
  rewrite.replace({0, rewrite.tokens().at(core::find_word(rewrite.tokens(), "create")).span.begin}, "");
}

void resolve_creation(const CreateTableAsStmt* statement, Rewrite& rewrite) {
  if (statement->objtype == OBJECT_MATVIEW) spell_out_view_columns(statement->query, rewrite);
}

void resolve_refresh(const RefreshMatViewStmt* statement, Rewrite& rewrite) {
  if (statement->concurrent) rewrite.remove_word("concurrently");
}

}  // namespace

Node* unwrap_explain(Node* tree) {
  const auto* explain = AS(ExplainStmt, tree);
  const auto* query = explain == nullptr ? nullptr : AS(Query, explain->query);
  if (query == nullptr) return tree;
  Node* creation = AS(CreateTableAsStmt, query->utilityStmt) ? query->utilityStmt : creation_by(prepared_by(query));
  if (creation == nullptr) return tree;
  bool analyze = false;
  for (DefElem* option : pg::items<DefElem>(explain->options))
    if (strcmp(option->defname, "analyze") == 0) analyze = PG(defGetBoolean(option));
  return analyze ? creation : tree;
}

void add_queries(OperationTable& table) {
  table[T_CreateTableAsStmt] = {
      .new_name = [](const CreateTableAsStmt* s) { return s->into->rel; },
      .if_not_exists = [](const CreateTableAsStmt* s) { return s->if_not_exists; },
      .fills_new_table = [](const CreateTableAsStmt* s) { return s->objtype == OBJECT_TABLE; },
      .resolve_text = resolve_creation,
      .locks = use_default_privileges,
      .fills_view = true,
  };
  table[T_RefreshMatViewStmt] = {
      .classify = always<core::StatementClass::schema>,
      .named_objects = [](const RefreshMatViewStmt* s) { return relation_named(s->relation); },
      .resolve_text = resolve_refresh,
      .fills_view = true,
  };
  table[T_ExplainStmt] = {.classify = class_of_explain, .resolve_text = resolve_explain};
  // What EXECUTE runs comes through the utility hook by itself.
  table[T_ExecuteStmt] = {.classify = always<core::StatementClass::other>};
}

}  // namespace ddlrepl::statements
