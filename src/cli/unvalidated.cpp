#include "cli/unvalidated.hpp"

namespace ddlrepl::cli {

// Dropping and adding them would take the strongest lock, and cannot be done for an inherited one. So they pass for
// constraint triggers meanwhile, which nothing looks for in pg_constraint.
void without_unvalidated_constraints(Connection& target, const std::string& table, const std::function<void()>& copy) {
  const std::vector<ResultRow> constraints = target.query(R"(
    SELECT oid, contype, conrelid, conkey[1] FROM pg_constraint
    WHERE contype IN ('c', 'n') AND NOT convalidated AND (conrelid = $1::regclass OR contypid <> 0))",
                                                          {table});
  const auto set_visible = [&](bool visible) {
    for (const ResultRow& constraint : constraints) {
      target.query(R"(
        WITH constraints AS (UPDATE pg_constraint SET contype = CASE WHEN $5 THEN $2::"char" ELSE 't' END WHERE oid = $1),
             columns AS (UPDATE pg_attribute SET attnotnull = $5 WHERE attrelid = $3 AND attnum::text = $4 AND $2 = 'n')
        UPDATE pg_class SET relchecks = relchecks + CASE WHEN $5 THEN 1 ELSE -1 END WHERE oid = $3 AND $2 = 'c')",
                   {constraint[0], constraint[1], constraint[2], constraint[3], visible ? "true" : "false"});
    }
  };
  set_visible(false);
  copy();
  set_visible(true);
}

}  // namespace ddlrepl::cli
