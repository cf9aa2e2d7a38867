#include "cli/follow/row_statements.hpp"

#include <algorithm>

namespace ddlrepl::cli::follow {
namespace {

// $2 are the columns that are sent. The default of any other is evaluated for each new row.
const std::string kTraits = std::string("WITH members (oid) AS MATERIALIZED ") + kPartitions + R"(,
  code (classid, objid) AS (
    SELECT o.* FROM members m, LATERAL (
      SELECT 'pg_class'::regclass::oid, m.oid
      UNION ALL SELECT 'pg_class'::regclass, indexrelid FROM pg_index WHERE indrelid = m.oid
      UNION ALL SELECT tableoid, oid FROM pg_constraint WHERE conrelid = m.oid
      UNION ALL SELECT d.tableoid, d.oid FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
                WHERE adrelid = m.oid AND attname <> ALL ($2::name[])) o
    UNION ALL
    SELECT tableoid, oid FROM pg_constraint WHERE conrelid = 0 AND contypid >= 16384 AND EXISTS (
      SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
      WHERE attrelid = $1::oid AND t.oid >= 16384 AND typtype <> 'e' AND (typtype <> 'b' OR typelem <> 0)))
  SELECT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, $1::oid, 'e')),
         EXISTS (SELECT FROM ddlrepl.differing_relations WHERE relation = $1::oid),
         EXISTS (SELECT FROM members m JOIN pg_trigger ON tgrelid = m.oid WHERE tgenabled IN ('A', 'R')),
         EXISTS (SELECT FROM members m JOIN pg_index ON indrelid = m.oid WHERE indisunique OR indisexclusion
                 GROUP BY m.oid HAVING count(*) > 1),
         EXISTS (SELECT FROM code, LATERAL (
                   SELECT FROM pg_depend d LEFT JOIN pg_proc p ON (p.tableoid, p.oid) = (refclassid, refobjid)
                   WHERE (d.classid, d.objid) = (code.classid, code.objid)
                     AND (prolang NOT IN (12, 13) OR refclassid = 'pg_operator'::regclass) OFFSET 0) calls),
         (SELECT min(rulename) FROM pg_rewrite WHERE ev_class = $1::oid AND ev_enabled IN ('A', 'R')))";

constexpr const char* kColumns = R"(
  SELECT quote_ident(sent), format_type(atttypid, -1), format_type(atttypid, atttypmod), format_type(base, -1), attnotnull,
         attidentity = 'a', base = ANY ('{int2, int4, int8, numeric, text, varchar, bpchar, uuid, bool, date, timestamp,
                                          timestamptz, bytea}'::regtype[]), attgenerated = ''
  FROM unnest($2::name[]) WITH ORDINALITY s (sent, place)
  LEFT JOIN pg_attribute ON attrelid = $1::oid AND attname = sent AND attnum > 0
  LEFT JOIN LATERAL (
    WITH RECURSIVE line (oid, depth) AS (
      SELECT atttypid, 0 UNION ALL SELECT typbasetype, depth + 1 FROM line JOIN pg_type USING (oid) WHERE typtype = 'd')
    SELECT oid FROM line ORDER BY depth DESC LIMIT 1) domains (base) ON true
  ORDER BY place)";

// The columns and operators of a unique index that has only columns of the publisher's key, and no nulls.
constexpr const char* kIndex = R"(
  SELECT array_agg(attname), array_agg(format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname))
  FROM pg_index CROSS JOIN generate_series(0, indnkeyatts - 1) place
  LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[place] AND attnotnull AND attname = ANY ($2::name[])
  LEFT JOIN LATERAL (
    SELECT oprnamespace, oprname FROM pg_opclass c
    JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype, amopstrategy) = (opcfamily, opcintype, opcintype, 3)
    JOIN pg_operator o ON o.oid = amopopr WHERE c.oid = indclass[place] AND opcmethod = 403) equality ON true
  WHERE indrelid = $1::oid AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL
  GROUP BY indexrelid, indisprimary HAVING every(attname IS NOT NULL AND oprname IS NOT NULL)
  ORDER BY indisprimary DESC, indexrelid LIMIT 1)";

// The extension's own tables, and those of pg_repack's work, are each node's own.
bool stays_on_publisher(const core::QualifiedName& table) {
  return table.schema == "ddlrepl" ||
         (table.schema == "repack" && (table.name.starts_with("log_") || table.name.starts_with("table_")));
}

void add_columns(Workplace& place, const SentTable& sent, TargetTable& table) {
  for (const ResultRow& row : place.target.ask(kColumns, {table.oid, array_of(sent.columns)})) {
    if (row[7] != "t")
      stop({.text = "table " + table.name + (row[7].empty() ? " has no column " : " generates its column ") + row[0] +
                    " on this subscriber",
            .hint = "Give it the column as the publisher has it."});
    table.columns.push_back({row[0], row[1], row[2], row[3], row[4] == "t", row[5] == "t", row[6] == "t"});
  }
  const std::vector<ResultRow> index = place.target.ask(kIndex, {table.oid, array_of(sent.key)});
  table.has_index = !index.empty();
  const Strings key = table.has_index ? core::elements_of(index[0][0]) : sent.key;
  for (std::size_t i = 0; i < key.size(); i++) {
    table.key.push_back(std::ranges::find(sent.columns, key[i]) - sent.columns.begin());
    if (table.has_index) table.columns[table.key.back()].equals = core::elements_of(index[0][1])[i];
  }
}

// It finds one of the rows whose values print as the old ones do. So it tells 1.0 from 1.00, and needs no operator. The
// comparisons before that only let an index help, and spare most rows the printing.
std::string identical_row(const TargetTable& table, const Strings& old_values) {
  std::string conditions;
  Strings present;
  Strings wanted;
  for (std::size_t i = 0; i < table.key.size(); i++) {
    const TargetColumn& column = table.columns[table.key[i]];
    present.push_back("s." + column.name);
    wanted.push_back(old_values[i] + "::" + column.full_type);
    if (!column.has_plain_equality) continue;
    conditions += '(' + present.back() + " = " + wanted.back() +
                  (column.is_not_null ? "" : " OR " + present.back() + " IS NULL AND " + wanted.back() + " IS NULL") +
                  ") AND ";
  }
  return "(t.tableoid, t.ctid) = (SELECT s.tableoid, s.ctid FROM " + table.alone() + " s WHERE " + conditions + "ROW(" +
         core::join(present, ", ") + ")::text = ROW(" + core::join(wanted, ", ") + ")::text COLLATE \"C\" LIMIT 1)";
}

std::string row_with_key(const TargetTable& table, const Strings& old_values) {
  Strings conditions;
  for (std::size_t i = 0; i < table.key.size(); i++) {
    const TargetColumn& column = table.columns[table.key[i]];
    const std::string cast = "::" + column.base_type;  // A domain over an enum has no operators.
    conditions.push_back("t." + column.name + cast + ' ' + column.equals + ' ' + old_values[i] + cast);
  }
  return core::join(conditions, " AND ");
}

}  // namespace

TargetTable describe_table(Workplace& place, const SentTable& sent) {
  TargetTable table;
  table.is_passed_over = stays_on_publisher(sent.name) || place.ignores(sent.name);
  if (table.is_passed_over) return table;
  const core::QualifiedName name = place.names.object(sent.name);
  const std::optional<LocalTable> found = find_table(place, name);
  const std::string leave_out = "start the follower again with --ignore " + in_quotes(sent.name.text()) + '.';
  if (!found)
    stop({.text = "table " + in_quotes(name.text()) + " does not exist on this subscriber",
          .hint = "Create it as the publisher has it and call ddlrepl.follow_tables, or " + leave_out});
  if (found->rows == Rows::own)
    stop({.text = "rows arrive for table " + found->name + ", which is not known to be the publisher's",
          .hint = "If it has the publisher's earlier rows, run SELECT ddlrepl.follow_tables(" +
                  quoted_string(place.follower.name) + ", ARRAY[" + quoted_string(found->name) +
                  "::regclass]).  Otherwise " + leave_out});
  static_cast<LocalTable&>(table) = *found;
  table.is_passed_over = table.rows == Rows::uncopied;
  if (table.is_passed_over) return table;

  const ResultRow traits = place.target.ask(kTraits, {table.oid, array_of(sent.columns)}).at(0);
  table.is_of_extension = traits[0] == "t";
  table.may_differ = traits[1] == "t";
  table.has_triggers = traits[2] == "t";
  table.has_other_keys = traits[3] == "t";
  table.runs_as_owner = (table.has_triggers || traits[4] == "t") && table.owner != place.authors.own_role();
  if (!traits[5].empty())
    stop({.text = "rule " + in_quotes(traits[5]) + " on table " + table.name + " would rewrite the rows that arrive",
          .hint = "Run ALTER TABLE " + table.name + " ENABLE RULE " + quoted_name(traits[5]) + " here."});
  if (table.is_of_extension && name.schema == "cron")
    stop({.text = "pg_cron would run the publisher's jobs here too",
          .hint = "Start the follower again with --ignore \"schema cron\"."});
  add_columns(place, sent, table);
  table.obstacles = obstacles_to_access(place.target, table.oid, table.runs_as_owner);
  return table;
}

std::string statement_for(const TargetTable& table, const RowShape& shape, std::size_t rows,
                          const std::function<std::string(std::size_t)>& value) {
  const bool inserts = shape.kind == Message::Kind::insert;
  std::vector<std::size_t> columns = inserts ? std::vector<std::size_t>() : table.key;
  columns.insert(columns.end(), shape.required.begin(), shape.required.end());
  const std::size_t first_assigned = columns.size();
  columns.insert(columns.end(), shape.assigned.begin(), shape.assigned.end());

  Strings values;  // of the last row
  Strings lists;
  for (std::size_t row = 0; row < rows; row++) {
    values.clear();
    for (std::size_t i = 0; i < columns.size(); i++)
      values.push_back(value(row * columns.size() + i) + "::" + table.columns[columns[i]].type);
    lists.push_back('(' + core::join(values, ", ") + ')');
  }
  const std::string list = "VALUES " + core::join(lists, ", ");
  Strings assignments;
  for (const std::size_t column : shape.assigned) assignments.push_back(table.columns[column].name);
  if (inserts)
    return "INSERT INTO " + table.name +
           (columns.empty() ? " SELECT FROM generate_series(1, " + std::to_string(rows) + ')'
                            : " (" + core::join(assignments, ", ") + ") OVERRIDING SYSTEM VALUE " + list);

  for (std::size_t i = 0; rows > 1 && i < columns.size(); i++) values[i] = "v.column" + std::to_string(i + 1);
  std::string condition = table.has_index ? row_with_key(table, values) : identical_row(table, values);
  for (std::size_t i = table.key.size(); i < first_assigned; i++)
    condition += " AND t." + table.columns[columns[i]].name + " = " + values[i];
  const auto source = [&](const char* word) { return rows > 1 ? word + ('(' + list + ") v") : ""; };
  if (shape.kind == Message::Kind::erase)
    return "DELETE FROM " + table.alone() + " t" + source(" USING ") + " WHERE " + condition;
  for (std::size_t i = 0; i < assignments.size(); i++) assignments[i] += " = " + values[first_assigned + i];
  return "UPDATE " + table.alone() + " t SET " + core::join(assignments, ", ") + source(" FROM ") + " WHERE " +
         condition;
}

}  // namespace ddlrepl::cli::follow
