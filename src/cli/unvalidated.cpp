#include "cli/unvalidated.hpp"

namespace ddlrepl::cli {
namespace {

// An inherited constraint can only be dropped where it comes from, and then goes from all children. So this has all of
// the same name in the table's family, parents first.
constexpr const char* kUnvalidated = R"(
  WITH RECURSIVE ancestors (oid) AS (SELECT $1::regclass::oid UNION SELECT inhparent FROM ancestors JOIN pg_inherits ON inhrelid = oid),
  family (oid, depth) AS (SELECT oid, 0 FROM ancestors UNION SELECT inhrelid, depth + 1 FROM family JOIN pg_inherits ON inhparent = oid),
  chosen (oid, owner, depth) AS (
    SELECT c.oid, 'TABLE ' || conrelid::regclass, max(depth) FROM family JOIN pg_constraint c ON conrelid = family.oid
    WHERE contype IN ('c', 'n') AND conname = ANY (ARRAY(
      SELECT conname FROM pg_constraint WHERE conrelid = $1::regclass AND contype IN ('c', 'n') AND NOT convalidated))
    GROUP BY 1, 2
    UNION ALL
    SELECT c.oid, 'DOMAIN ' || contypid::regtype, 0 FROM pg_constraint c JOIN pg_type t ON t.oid = contypid
    WHERE conrelid = 0 AND NOT convalidated AND pg_has_role(typowner, 'USAGE'))
  SELECT owner, quote_ident(conname), pg_get_constraintdef(oid), conislocal OR coninhcount = 0, convalidated,
         quote_literal(obj_description(oid, 'pg_constraint'))
  FROM chosen JOIN pg_constraint USING (oid) ORDER BY depth)";

}  // namespace

Strings drop_unvalidated_constraints(Connection& target, const std::string& table) {
  Strings additions;
  Strings finishing;
  for (const ResultRow& row : target.query(kUnvalidated, {table})) {
    const std::string& owner = row[0];
    const std::string constraint = " CONSTRAINT " + row[1];
    const bool is_valid = row[4] == "t";
    if (row[3] == "t") {
      target.query("ALTER " + owner + " DROP" + constraint);
      additions.push_back("ALTER " + owner + " ADD" + constraint + ' ' + row[2] + (is_valid ? " NOT VALID" : ""));
    }
    if (is_valid) finishing.push_back("ALTER " + owner + " VALIDATE" + constraint);
    const std::string place = owner.starts_with("TABLE") ? owner.substr(owner.find(' ') + 1) : owner;
    if (!row[5].empty()) finishing.push_back("COMMENT ON" + constraint + " ON " + place + " IS " + row[5]);
  }
  additions.insert(additions.end(), finishing.begin(), finishing.end());
  return additions;
}

// A superuser need not take the strongest lock. The constraints pass for constraint triggers meanwhile, which nothing
// looks for in pg_constraint.
void without_unvalidated_constraints(Connection& target, const std::string& table, const std::function<void()>& copy) {
  if (target.setting("is_superuser") != "on") {
    const Strings additions = drop_unvalidated_constraints(target, table);
    copy();
    for (const std::string& sql : additions) target.query(sql);
    return;
  }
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
