#include "statements/replay.hpp"

#include "pg/sql.hpp"
#include "statements/detach.hpp"
#include "statements/older_publishers.hpp"
#include "statements/side_effects.hpp"
#include "statements/unbuilt_indexes.hpp"

namespace ddlrepl::statements {

// An extension stands for its members, which differ from one version to the next.
void replay(Node* tree, const Replay& replay) {
  if (may_have_unbuilt_indexes()) build_unbuilt_indexes();  // The statement may need one of them.
  const Operations& operations = operations_for(tree);
  Replay with_side_effects = replay;
  with_side_effects.run = [&](Node* statement) { run_with_publishers_side_effects(statement, replay); };
  Replay adapted = replay;
  adapted.run = [&](Node* statement) { run_as_publisher_did(statement, with_side_effects); };
  with_partitions_attached(replay.resolution.still_attached,
                           [&] { operations.replay.is_set() ? operations.replay(tree, adapted) : adapted.run(tree); });
  operations.afterwards(tree);
  PG(CommandCounterIncrement());
}

bool is_held_by_later_commit(Oid table, LOCKMODE mode) {
  if (!OidIsValid(table)) return false;
  if (PG(ConditionalLockRelationOid(table, mode))) {
    PG(UnlockRelationOid(table, mode));
    return false;
  }
  const char* sql = R"(
    WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
    SELECT FROM locks held
    WHERE relation = $1::oid AND database = $2::oid AND (mode <> 'AccessShareLock' OR $3::boolean)
      AND (pid IN (SELECT pid FROM pg_stat_subscription WHERE relid IS NULL AND pid <> pg_backend_pid())
           OR pid IS NULL AND virtualtransaction IN (
             SELECT virtualtransaction FROM locks JOIN pg_prepared_xacts ON transaction = transactionid
             WHERE starts_with(gid, 'pg_gid_'))))";
  return !pg::query(sql, {std::to_string(table), std::to_string(MyDatabaseId), mode == AccessExclusiveLock ? "t" : "f"})
              .empty();
}

}  // namespace ddlrepl::statements
