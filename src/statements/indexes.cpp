// Indexes and extended statistics.

#include "statements/families.hpp"
#include "statements/locks.hpp"
#include "statements/replay.hpp"
#include "statements/rewrite.hpp"
#include "statements/unbuilt_indexes.hpp"

namespace ddlrepl::statements {
namespace {

// Replay runs inside a transaction, where a concurrent build cannot.
void resolve_index(const IndexStmt* statement, Rewrite& rewrite) {
  if (statement->concurrent) rewrite.remove_word("concurrently");
}

void replay_index(IndexStmt* statement, const Replay& replay) {
  const Oid table = pg::find_relation(statement->relation);
  if (PG(get_rel_relkind(table)) == RELKIND_RELATION && is_held_by_later_commit(table, ShareLock))
    create_unbuilt_index(statement);
  else
    replay.run(reinterpret_cast<Node*>(statement));
}

}  // namespace

void add_indexes(OperationTable& table) {
  table[T_IndexStmt] = {
      .table = [](const IndexStmt* s) { return s->relation; },
      .if_not_exists = [](const IndexStmt* s) { return s->if_not_exists; },
      .resolve_text = resolve_index,
      .locks = [](const IndexStmt*, Locks& locks) { locks.use_column_types(); },
      // A concurrent build waits for older transactions, so it must hold nothing that they may wait for.
      .evaluates = [](const IndexStmt* s) { return !s->concurrent; },
      .unlocks_table_early = [](const IndexStmt* s) { return s->concurrent; },
      .replay = replay_index,
      .conflicting_copies = [](const IndexStmt* s) { return s->unique ? TableNames{s->relation} : TableNames(); },
      .checked_tables = [](const IndexStmt* s) { return TableNames{s->relation}; },
  };
  table[T_CreateStatsStmt] = {
      .table = [](const CreateStatsStmt* s) { return AS(RangeVar, linitial(s->relations)); },
      .if_not_exists = [](const CreateStatsStmt* s) { return s->if_not_exists; },
  };
  table[T_AlterStatsStmt] = {
      .named_objects =
          [](const AlterStatsStmt* s) { return Objects{pg::find_object(OBJECT_STATISTIC_EXT, s->defnames)}; },
  };
}

}  // namespace ddlrepl::statements
