#include "cli/follow/followed_tables.hpp"

#include <algorithm>
#include <array>

#include "cli/follow/relaxations.hpp"

namespace ddlrepl::cli::follow {
namespace {

constexpr std::array<std::string_view, 5> kStates{"", "following", "uncopied", "stale", "mixed"};

// A condition on pg_class follows. Another follower's table counts as the subscriber's own.
const std::string kTables = R"(
  SELECT oid, oid::regclass, pg_get_userbyid(relowner), relkind = 'p', (
    SELECT state FROM (SELECT c.oid::regclass, 0 UNION ALL SELECT * FROM pg_partition_ancestors(c.oid) WITH ORDINALITY)
                        line (relation, place), LATERAL (
      SELECT state FROM ddlrepl.followed_tables f WHERE f.relation = line.relation AND follower = $2::integer OFFSET 0) f
    ORDER BY place LIMIT 1)
  FROM pg_class c WHERE )";

std::vector<LocalTable> tables_in(const std::vector<ResultRow>& rows) {
  std::vector<LocalTable> tables;
  for (const ResultRow& row : rows)
    tables.push_back({.oid = row[0],
                      .name = row[1],
                      .owner = row[2],
                      .is_partitioned = row[3] == "t",
                      .rows = static_cast<Rows>(std::ranges::find(kStates, row[4]) - kStates.begin())});
  return tables;
}

// The value of a query on the table, whose rows no policy may hide.
std::string read(Workplace& place, const LocalTable& table, const std::string& query) {
  Relaxations access(place.target);
  for (const Relaxations::Pair& pair : obstacles_to_access(place.target, table.oid, false)) access.apply(pair);
  std::string value = place.target.direct().value(query);
  access.restore();
  return value;
}

}  // namespace

std::optional<LocalTable> find_table(Workplace& place, const core::QualifiedName& name) {
  const std::vector<LocalTable> found = tables_in(place.target.ask(
      kTables +
          R"(relname = $1 AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $3 AND nspname <> 'ddlrepl')
                   AND relkind IN ('r', 'p') AND oid >= 16384)",
      {name.name, place.follower.id, name.schema}));
  return found.empty() ? std::nullopt : std::optional(found.front());
}

LocalTable table_with_oid(Workplace& place, const std::string& oid) {
  const std::vector<LocalTable> found = tables_in(place.target.ask(kTables + "oid = $1", {oid, place.follower.id}));
  return found.empty() ? LocalTable() : found.front();
}

std::vector<LocalTable> storing_tables(Workplace& place, const LocalTable& table) {
  if (!table.is_partitioned) return {table};
  return tables_in(place.target.ask(kTables + "relkind = 'r' AND oid = ANY (ARRAY" + kPartitions + ") ORDER BY 1",
                                    {table.oid, place.follower.id}));
}

void set_rows(Workplace& place, const LocalTable& table, Rows rows) {
  if (rows == Rows::own)
    return place.target.tell("DELETE FROM ddlrepl.followed_tables WHERE relation = $1::oid", {table.oid});
  const Problem taken{.text = "another follower already brings table " + table.name,
                      .hint = "Give each publisher schemas of its own with --map-schema."};
  place.target.tell(R"(
    INSERT INTO ddlrepl.followed_tables AS f VALUES ($1::oid, $2, $3)
    ON CONFLICT (relation) DO UPDATE SET state = $3 WHERE f.follower = $2)",
                    {table.oid, place.follower.id, std::string(kStates.at(static_cast<std::size_t>(rows)))},
                    {.rows = 1, .otherwise = std::make_shared<Problem>(taken)});
}

long long count_rows(Workplace& place, const LocalTable& table) {
  return std::stoll(read(place, table, "SELECT count(*) FROM " + table.alone()));
}

bool has_rows(Workplace& place, const LocalTable& table) {
  return read(place, table, "SELECT EXISTS (SELECT FROM " + table.alone() + ')') == "t";
}

// The transaction that has marked the table is the last that can have written one of the publisher's rows. A frozen row
// keeps its writer's ID, which may be so old that it seems to lie in the future.
bool may_have_own_rows(Workplace& place, const LocalTable& table) {
  const std::string mark = place.target.value(
      "SELECT age(xmin) FROM ddlrepl.followed_tables WHERE relation = $1::oid AND state = 'stale'", {table.oid});
  if (mark.empty()) return has_rows(place, table);
  return read(place, table,
              "SELECT EXISTS (SELECT FROM " + table.alone() + " WHERE age(xmin) BETWEEN -1000000 AND " + mark +
                  " - 1)") == "t";
}

// TRUNCATE refuses a table that another one references, even if that has no rows.
void empty_tables(Session& target, const Strings& tables, bool restarts_sequences) {
  if (tables.empty()) return;
  const ResultRow found = target
                              .ask(R"(
    WITH members AS (SELECT unnest($1::oid[]) UNION SELECT relid FROM unnest($1::oid[]) top, pg_partition_tree(top))
    SELECT EXISTS (SELECT FROM pg_constraint WHERE confrelid IN (TABLE members) AND conrelid NOT IN (TABLE members)),
           ARRAY(SELECT CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || oid::regclass FROM pg_class WHERE oid = ANY ($1)))",
                                   {array_of(tables)})
                              .at(0);
  const Strings names = core::elements_of(found[1]);
  if (found[0] != "t")
    return target.queue("TRUNCATE " + core::join(names, ", ") + (restarts_sequences ? " RESTART IDENTITY" : ""));
  for (const std::string& name : names) target.queue("DELETE FROM " + name);
}

}  // namespace ddlrepl::cli::follow
