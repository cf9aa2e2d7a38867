// Indexes and extended statistics.

#include "statements/families.hpp"
#include "statements/rewrite.hpp"

namespace ddlrepl::statements {
namespace {

// Replay runs inside a transaction, where a concurrent build cannot.
void resolve_index(const IndexStmt* statement, Rewrite& rewrite) {
  if (statement->concurrent) rewrite.remove_word("concurrently");
}

}  // namespace

void add_indexes(OperationTable& table) {
  table[T_IndexStmt] = {
      .table = [](const IndexStmt* s) { return s->relation; },
      .if_not_exists = [](const IndexStmt* s) { return s->if_not_exists; },
      .resolve_text = resolve_index,
      .conflicting_copies = [](const IndexStmt* s) { return s->unique ? TableNames{s->relation} : TableNames(); },
      .checked_tables = [](const IndexStmt* s) { return TableNames{s->relation}; },
  };
  table[T_CreateStatsStmt] = {.if_not_exists = [](const CreateStatsStmt* s) { return s->if_not_exists; }};
  table[T_AlterStatsStmt] = {
      .named_objects =
          [](const AlterStatsStmt* s) { return Objects{pg::find_object(OBJECT_STATISTIC_EXT, s->defnames)}; },
  };
}

}  // namespace ddlrepl::statements
