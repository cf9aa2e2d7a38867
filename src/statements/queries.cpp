// Statements that store the result of a query: CREATE TABLE AS and those on materialized views.

#include "statements/families.hpp"
#include "statements/rewrite.hpp"

extern "C" {
#include "commands/defrem.h"
}

namespace ddlrepl::statements {
namespace {

core::StatementClass class_of_explain(Node* tree) {
  return unwrap_explain(tree) == tree ? core::StatementClass::other : core::StatementClass::schema;
}

// The subscriber runs the statement without EXPLAIN. A table is sent as a plain definition anyway.
void resolve_explain(Node* tree, Rewrite& rewrite) {
  if (AS(CreateTableAsStmt, unwrap_explain(tree))->objtype != OBJECT_MATVIEW) return;
  rewrite.replace({0, rewrite.tokens().at(core::find_word(rewrite.tokens(), "create")).span.begin}, "");
}

void resolve_refresh(const RefreshMatViewStmt* statement, Rewrite& rewrite) {
  if (statement->concurrent) rewrite.remove_word("concurrently");
}

}  // namespace

Node* unwrap_explain(Node* tree) {
  const auto* explain = AS(ExplainStmt, tree);
  const auto* query = explain == nullptr ? nullptr : AS(Query, explain->query);
  if (query == nullptr || AS(CreateTableAsStmt, query->utilityStmt) == nullptr) return tree;
  bool analyze = false;
  for (DefElem* option : pg::items<DefElem>(explain->options))
    if (strcmp(option->defname, "analyze") == 0) analyze = PG(defGetBoolean(option));
  return analyze ? query->utilityStmt : tree;
}

void add_queries(OperationTable& table) {
  table[T_CreateTableAsStmt] = {
      .table = [](const CreateTableAsStmt* s) { return s->into->rel; },
      .if_not_exists = [](const CreateTableAsStmt* s) { return s->if_not_exists; },
      .fills_new_table = [](const CreateTableAsStmt* s) { return s->objtype == OBJECT_TABLE; },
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
