#include "cli/follow/computed_values.hpp"

#include <algorithm>

#include "cli/follow/relaxations.hpp"
#include "core/checksums.hpp"
#include "core/locale_sample.hpp"

namespace ddlrepl::cli::follow {
namespace {

// The hash of the text that core/row_text.hpp writes for these columns, in UTF-8.
std::string hash_sql(Connection& target, const Strings& columns, const std::string& seed) {
  std::string parts;
  for (const std::string& column : columns) {
    const std::string name = "t." + quoted_name(column);
    parts += "CASE num_nulls(" + name + R"() WHEN 1 THEN E'\\N' ELSE replace(replace(replace(concat()" + name +
             R"() COLLATE "C", E'\\', E'\\\\'), E'\t', E'\\t'), E'\n', E'\\n') END || E'\t' || )";
  }
  std::string text = parts + R"(E'\n')";
  if (!core::contains({"UTF8", "SQL_ASCII"}, target.setting("server_encoding")))
    text = "convert_from(convert_to(" + text + ", 'UTF8'), getdatabaseencoding())";
  return "hashtextextended((" + text + ") COLLATE \"C\", " + seed + ')';
}

// The two hashes of each row, as `inputs` and `computed`.
std::string hashes_sql(Connection& target, const std::string& from, const core::Checksum& columns) {
  return "(SELECT h.inputs, " + hash_sql(target, columns.computed, "h.inputs") + " AS computed FROM " + from +
         " t, LATERAL (SELECT " + hash_sql(target, columns.inputs, "0") + " OFFSET 0) h (inputs)) hashes";
}

// It groups the rows as src/rows/checksum.cpp does on the publisher.
std::vector<core::RowGroup> groups_of(Connection& target, const std::string& from, const core::Checksum& columns) {
  const auto digest = [](const char* hash) { return std::string("sum(") + hash + " >> 8 & 4294967295) % 4294967296"; };
  std::vector<core::RowGroup> groups;
  for (const ResultRow& row : target.query(
           "SELECT coalesce(nullif(position(B'1' IN inputs::bit(64)), 0) - 1, 64) * 16 + (inputs & 15), count(*), " +
           digest("inputs") + ", " + digest("computed") + " FROM " + hashes_sql(target, from, columns) + " GROUP BY 1"))
    groups.push_back({std::stoi(row[0]), std::stoll(row[1]), std::stoll(row[2]), std::stoll(row[3])});
  return groups;
}

// Only those that the publisher may have too.
std::vector<core::RowGroup> listed_rows_of(Connection& target, const std::string& from,
                                           const core::Checksum& expected) {
  Strings inputs;
  for (const core::RowGroup& row : expected.groups) inputs.push_back(std::to_string(row.inputs));
  std::vector<core::RowGroup> rows;
  for (const ResultRow& row :
       target.query("SELECT inputs, computed FROM " + hashes_sql(target, from, expected) +
                        " WHERE (inputs >> 16 & 281474976710655) IN (SELECT unnest($1::bigint[]))",
                    {array_of(inputs)}))
    rows.push_back(core::listed_row(std::stoll(row[0]), std::stoll(row[1])));
  return rows;
}

Strings columns_of(Workplace& place, const std::string& relation) {
  return place.target.column(
      "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY "
      "attnum",
      {relation});
}

// What the subscriber works out for the rows of some tables. Partition keys count if $2 says that rows come by the
// root.
const std::string kComputed = R"sql(
  WITH keys AS (
    SELECT format('the partition key of table %s', partrelid::regclass) AS what, * FROM pg_partitioned_table
    WHERE $2 AND EXISTS (SELECT FROM pg_partition_ancestors(partrelid) WHERE relid = ANY ($1::oid[]))),
  computed (what, tree, sql) AS (
    SELECT format('column "%s" of table %s', attname, attrelid::regclass), adbin::text, pg_get_expr(adbin, adrelid)
    FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) AND attgenerated = 's'
    WHERE adrelid = ANY ($1::oid[])
    UNION ALL
    SELECT what, partexprs::text, pg_get_expr(partexprs, partrelid) FROM keys))sql";

// Each call, with its collation. GREATEST, LEAST and the bounds of ranges have no function, and count as a comparison.
const std::string kCalls = kComputed + R"sql(
  SELECT what, format('%s.%I', collnamespace::regnamespace, collname), collisdeterministic, coalesce(proname, 'cmp'),
         p.oid >= 16384 OR proname ^@ 'jsonb_path'
  FROM computed CROSS JOIN regexp_matches(tree, ':(funcid|opfuncid|minmaxtype) (\d+) [^{}]*:inputcollid (\d+)', 'g') call
  LEFT JOIN pg_proc p ON p.oid = call[2]::oid AND call[1] <> 'minmaxtype'
  LEFT JOIN pg_type result ON result.oid = prorettype
  JOIN pg_collation c ON c.oid = call[3]::oid OR c.collname = 'default' AND CASE
    WHEN p.oid < 16384 THEN proname ^@ 'jsonb_path' AND strpos(sql, 'like_regex') > 0
    WHEN call[3] <> '0' THEN probin IS NOT NULL
    ELSE typcollation <> 0 OR (proargtypes::oid[] || prorettype) && '{json,jsonb}'::regtype[]::oid[]
         OR coalesce(pg_get_function_sqlbody(p.oid), prosrc) ~* 'upper|lower|initcap|ilike|regex|tsvector|tsquery' END
  UNION
  SELECT what, format('%s.%I', collnamespace::regnamespace, collname), collisdeterministic,
         CASE partstrat WHEN 'r' THEN 'cmp' ELSE 'hash' END, false
  FROM keys JOIN pg_collation c ON c.oid = ANY (partcollation::oid[]) WHERE partstrat <> 'l')sql";

// Each time zone that an expression or one of its functions converts to, as a constant of SQL. It is empty for another.
const std::string kZones = kComputed + R"sql(
  SELECT DISTINCT what, zone[1] FROM computed CROSS JOIN LATERAL (
    SELECT sql UNION SELECT coalesce(pg_get_function_sqlbody(p.oid), prosrc)
    FROM regexp_matches(tree, 'funcid (\d{5,})', 'g') call JOIN pg_proc p ON p.oid = call[1]::oid) texts (text)
  CROSS JOIN regexp_matches(
    text, $$(?:\mAT\s+TIME\s+ZONE|\mtimezone\s*\(|\mdate_trunc\('\w+'::text, [^(),]+,)\s*('[-+/:\w]+')?$$, 'gi') zone)sql";

}  // namespace

void verify(Workplace& place, const core::Checksum& expected) {
  const std::optional<LocalTable> table = find_table(place, expected.table);
  if (!table || table->rows != Rows::publishers) return;
  // A column is missing if the DBA has skipped the statement.
  const Strings present = columns_of(place, table->name);
  const auto is_present = [&](const std::string& name) { return core::contains(present, name); };
  if (!std::ranges::all_of(expected.computed, is_present) || !std::ranges::all_of(expected.inputs, is_present)) return;
  Relaxations access(place.target);
  access.open(table->oid);
  core::ChecksumComparison comparison(expected);
  for (const core::RowGroup& group :
       (core::lists_rows(expected) ? listed_rows_of : groups_of)(place.target.direct(), table->alone(), expected))
    comparison.add(group);
  access.restore();
  if (const auto fault = comparison.fault("column " + core::join(expected.computed, ", ") + " of table " + table->name))
    stop({.text = fault->text, .hint = fault->hint, .detail = fault->detail});
}

void verify(Workplace& place, const core::ViewDigest& expected) {
  const std::string view = quoted_name(expected.view);
  if (!place.target.ask("SELECT FROM ddlrepl.differing_relations WHERE relation = to_regclass($1)", {view}).empty())
    return;
  const core::Checksum columns{.table = expected.view, .computed = columns_of(place, view)};
  std::int64_t digest = 0;
  for (const core::RowGroup& group : groups_of(place.target.direct(), view, columns)) digest += group.values;
  if (digest != expected.digest)
    stop({.text = "materialized view " + in_quotes(expected.view.text()) +
                  " would have other rows here than on the publisher",
          .hint = "Accept this subscriber's rows with ddlrepl.approve.  Once the view exists here, SELECT "
                  "ddlrepl.let_differ(" +
                  quoted_string(view) + ") accepts them for good.",
          .detail = "Only a superuser could store the publisher's rows in it, so the follower has run its query."});
}

void require_same_locales(Workplace& place, const Strings& tables) {
  if (tables.empty()) return;
  const std::string by_root =
      place.publisher.value("SELECT count(*) > 0 FROM pg_publication WHERE pubviaroot AND pubname = ANY ($1)",
                            {array_of(place.follower.publications)});
  std::set<std::string> compared;
  const auto require_alike = [&](const std::string& sql, const std::string& column, const std::string& what,
                                 const char* cure) {
    if (compared.insert(sql).second &&
        !core::samples_agree(place.publisher.query(sql), place.target.direct().query(sql)))
      stop({.text = "this subscriber would compute other values than the publisher for " + column,
            .hint = cure,
            .detail = "It is worked out here, where " + what + " works differently."});
  };
  for (const ResultRow& call : place.target.ask(kCalls, {array_of(tables), by_root})) {
    const std::string& collation = call[1];
    // A collation that the publisher no longer has is about to go here too.
    if (!place.publisher.holds("to_regcollation($1) IS NOT NULL", {collation})) continue;
    const bool is_deterministic = call[2] == "t";
    const std::vector<core::LocaleAspect> aspects =
        call[4] == "t" ? std::vector{core::LocaleAspect::characters, core::LocaleAspect::order}
                       : std::vector{core::aspect_of_built_in(call[3], is_deterministic)};
    for (const core::LocaleAspect aspect : aspects)
      require_alike(core::locale_sample_query(collation, aspect, is_deterministic), call[0], "collation " + collation,
                    core::kCureForLocale);
  }
  for (const ResultRow& use : place.target.ask(kZones, {array_of(tables), by_root}))
    use[1].empty() ? require_alike(core::all_zones_sample_query(), use[0], core::kAnyZone, core::kCureForZone)
                   : require_alike(core::zone_sample_query(use[1]), use[0], "time zone " + use[1], core::kCureForZone);
}

// The publisher is asked, since it has the extension. If the table or the column has another name there by now, any
// column with that name or that expression counts.
void require_reliable_columns(Workplace& place, const Strings& tables, const std::string& command_tag) {
  if (tables.empty()) return;
  for (const ResultRow& here : place.target.ask(R"(
         SELECT c.oid::regclass, attname, pg_get_expr(adbin, adrelid) FROM pg_class c
         JOIN pg_attribute ON attrelid = c.oid JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
         WHERE c.oid = ANY ($1::oid[]) AND attgenerated = 's' AND NOT ($2 AND attinhcount > 0))",
                                                {array_of(tables), command_tag == "CREATE TABLE" ? "true" : "false"})) {
    std::vector<ResultRow> candidates = place.publisher.query(R"(
      SELECT attrelid::regclass, attname FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
      WHERE CASE WHEN attgenerated = 's' THEN attname = $1 OR pg_get_expr(adbin, adrelid) = $2 END)",
                                                              {here[1], here[2]});
    const auto same = std::ranges::find_if(candidates, [&](const ResultRow& there) {
      return there[1] == here[1] &&
             place.target.value("SELECT to_regclass($1)", {place.names.identity(there[0])}) == here[0];
    });
    if (same != candidates.end()) candidates = {ResultRow(*same)};
    for (const ResultRow& there : candidates) {
      const std::string reason =
          place.publisher.value("SELECT max(reason) FROM ddlrepl.unreliable_columns($1, $3) WHERE name = $2",
                                {there[0], there[1], std::to_string(place.target.direct().major())});
      const bool is_news = command_tag == "GRANT" ? reason == core::kShowsItsWriter : !reason.empty();
      if (is_news && !place.ignored.matches("column", there[0] + '.' + there[1], "", ""))
        stop({.text = "this subscriber could compute other values than the publisher for column " + in_quotes(here[1]) +
                      " of table " + here[0],
              .hint = std::string(core::kCureForUnreliableColumn) + "  To accept the difference, call ddlrepl.approve.",
              .detail = "The column is generated, and " + reason + '.'});
    }
  }
}

// A function can return a label or the name of a field. The stored expression names what it uses by OID.
Strings tables_outdated_by(Workplace& place, const std::string& command_tag) {
  const bool alters_text_search = command_tag.starts_with("ALTER TEXT SEARCH");
  if (!alters_text_search && !core::contains({"ALTER TYPE", "CREATE OPERATOR", "CREATE CAST"}, command_tag)) return {};
  return place.target.column(R"(
    SELECT DISTINCT adrelid FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    WHERE attgenerated = 's' AND ($1 OR adbin::text ~ 'funcid \d{5}' AND ($2 OR adbin::text ~ ':vartype \d{5}')))",
                             {alters_text_search ? "true" : "false", command_tag == "ALTER TYPE" ? "false" : "true"});
}

// The catalogs do not say what a body in a string calls, so any function that mentions the name counts.
Strings tables_generated_by(Workplace& place, const Strings& functions) {
  if (functions.empty()) return {};
  return place.target.column(R"(
    WITH RECURSIVE callers (oid, name) AS (
      SELECT oid, proname FROM pg_proc WHERE oid = ANY ($1::oid[])
      UNION
      SELECT p.oid, proname FROM callers JOIN pg_proc p
        ON p.oid >= 16384 AND strpos(lower(coalesce(pg_get_function_sqlbody(p.oid), prosrc) COLLATE "C"), lower(name)) > 0
      WHERE provolatile = 'i')
    SELECT DISTINCT adrelid FROM pg_depend JOIN pg_attrdef d ON (classid, objid) = (d.tableoid, d.oid)
    JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) AND attgenerated = 's'
    WHERE refclassid = 'pg_proc'::regclass AND refobjid IN (SELECT oid FROM callers))",
                             {array_of(functions)});
}

void require_current_values(Workplace& place, const std::string& oid) {
  const LocalTable table = table_with_oid(place, oid);
  if (table.rows != Rows::publishers || table.is_partitioned) return;
  Relaxations access(place.target);
  access.open(oid);
  for (const ResultRow& column : place.target.ask(R"(
         SELECT quote_ident(attname), format('(%s)::%s', pg_get_expr(adbin, adrelid), format_type(atttypid, atttypmod))
         FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) AND attgenerated = 's'
         WHERE adrelid = $1::oid)",
                                                  {oid})) {
    const long long outdated =
        place.authors.run(table.owner, "SELECT FROM " + table.alone() + " WHERE ROW(" + column[0] + ")::text <> ROW(" +
                                           column[1] + ")::text COLLATE \"C\" LIMIT 1");
    place.target.queue("SET search_path = pg_catalog, pg_temp");
    if (outdated > 0)
      stop({.text =
                "column " + column[0] + " of table " + table.name + " holds values that its function no longer gives",
            .hint = "On the publisher, update all rows and set a column that the function reads.  To go on with the "
                    "values that are there, call ddlrepl.approve.",
            .detail = "This subscriber computes the column again at every UPDATE of a row, and the publisher does not, "
                      "so the two would come to differ."});
  }
  access.restore();
}

}  // namespace ddlrepl::cli::follow
