#include "cli/clone/column_order.hpp"

namespace ddlrepl::cli::clone {
namespace {

// Each child's columns in their true order, with the place that each would have after a dump and restore.
constexpr const char* kDumpedPlaces = R"(
  SELECT c.oid, c.oid::regclass, a.attname,
         rank() OVER (PARTITION BY c.oid ORDER BY inherited.inhseqno, inherited.attnum, a.attnum)
  FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
  LEFT JOIN LATERAL (
    SELECT inhseqno, p.attnum FROM pg_inherits JOIN pg_attribute p ON p.attrelid = inhparent AND p.attname = a.attname
    WHERE inhrelid = c.oid ORDER BY inhseqno LIMIT 1) inherited ON true
  WHERE c.oid IN (SELECT inhrelid FROM pg_inherits) AND NOT relispartition AND relpersistence <> 't'
    AND a.attnum > 0 AND NOT a.attisdropped
  ORDER BY c.oid, a.attnum)";

// The statements that add column $2 to table $1 again, with all that pg_dump sets together with CREATE TABLE.
// From 18 on, NOT NULL is a constraint of its own.
constexpr const char* kColumnDefinition = R"(
  SELECT concat(
    format('ALTER TABLE %s ADD %I %s', attrelid::regclass, attname, format_type(atttypid, atttypmod)),
    ' OPTIONS (' || (SELECT string_agg(format('%I %L', option_name, option_value), ', ')
                     FROM pg_options_to_table(attfdwoptions)) || ')',
    CASE attcompression WHEN 'p' THEN ' COMPRESSION pglz' WHEN 'l' THEN ' COMPRESSION lz4' END,
    ' COLLATE ' || nullif(attcollation, 0)::regcollation,
    CASE WHEN attnotnull AND current_setting('server_version_num')::int < 180000 THEN ' NOT NULL' END,
    CASE attgenerated WHEN '' THEN ' DEFAULT ' || expression
                      WHEN 's' THEN ' GENERATED ALWAYS AS (' || expression || ') STORED'
                      ELSE ' GENERATED ALWAYS AS (' || expression || ') VIRTUAL' END,
    alter_column, 'SET STORAGE ',
    CASE attstorage WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' ELSE 'EXTENDED' END,
    alter_column || 'SET STATISTICS ' || nullif(attstattarget, -1),
    alter_column || 'SET (' || (SELECT string_agg(o, ', ') FROM unnest(attoptions) o WHERE o !~ '^pg_attver=') || ')',
    ';')
  FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
       pg_get_expr(adbin, adrelid) expression, format('; ALTER TABLE %s ALTER %I ', attrelid::regclass, attname) alter_column
  WHERE attrelid = $1::regclass AND attname = $2)";

// Dropping the columns $2 drops these constraints too.
constexpr const char* kLostConstraints = R"(
  SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s;', conrelid::regclass, conname, pg_get_constraintdef(oid))
  FROM pg_constraint WHERE conrelid = $1::regclass
    AND conkey && ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = conrelid AND attname = ANY ($2)))";

// NO INHERIT marks all columns and constraints as the child's own, and no statement takes that back.
// pg_dump --binary-upgrade sets these flags in the same way.
constexpr const char* kInheritedFlags = R"(
  SELECT format('UPDATE pg_attribute SET attislocal = false WHERE attrelid = %s AND attname = %L;', attrelid, attname)
  FROM pg_attribute WHERE attrelid = $1::regclass AND NOT attislocal
  UNION ALL
  SELECT format('UPDATE pg_constraint SET conislocal = false WHERE conrelid = %s AND conname = %L;', conrelid, conname)
  FROM pg_constraint WHERE conrelid = $1::regclass AND NOT conislocal)";

}  // namespace

// Columns can stay where they are for as long as their places after the restore keep rising.
std::map<std::uint32_t, MisorderedChild> find_misordered_children(Connection& publisher) {
  std::map<std::uint32_t, MisorderedChild> children;
  std::map<std::uint32_t, int> last_place;
  for (const ResultRow& row : publisher.query(kDumpedPlaces)) {
    const std::uint32_t table = std::stoul(row[0]);
    const int place = std::stoi(row[3]);
    if (children.contains(table) || place < last_place[table]) {
      children[table].name = row[1];
      children[table].columns_to_move.push_back(row[2]);
    }
    last_place[table] = place;
  }
  return children;
}

void restore_column_order(Connection& subscriber, const MisorderedChild& child) {
  const std::string alter = "ALTER TABLE " + child.name;
  const Strings parents = subscriber.column(
      "SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = $1::regclass ORDER BY inhseqno", {child.name});
  std::string script;
  for (const std::string& parent : parents) script += alter + " NO INHERIT " + parent + ";";
  // In reverse, so that a generated column goes before those that it is computed from.
  for (auto column = child.columns_to_move.rbegin(); column != child.columns_to_move.rend(); ++column) {
    script += alter + " DROP " + subscriber.identifier(*column) + ";";
  }
  for (const std::string& column : child.columns_to_move)
    script += subscriber.value(kColumnDefinition, {child.name, column});
  script += core::join(subscriber.column(kLostConstraints, {child.name, array_of(child.columns_to_move)}), "");
  for (const std::string& parent : parents) script += alter + " INHERIT " + parent + ";";
  subscriber.query(script + core::join(subscriber.column(kInheritedFlags, {child.name}), ""));
}

}  // namespace ddlrepl::cli::clone
