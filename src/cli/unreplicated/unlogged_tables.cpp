#include "cli/unreplicated/unlogged_tables.hpp"

#include "cli/scope.hpp"
#include "cli/unvalidated.hpp"

namespace ddlrepl::cli {
namespace {

// Each column's name and type.
std::vector<ResultRow> stored_columns(Connection& connection, const std::string& table) {
  return connection.query(R"(
    SELECT quote_ident(attname), atttypid::regtype::text || atttypmod FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE c.oid = $1::regclass AND relpersistence = 'u' AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
      AND atttypid::regtype::text NOT IN ('sys.rowversion', 'sys."timestamp"') ORDER BY attnum)",
                          {table});
}

}  // namespace

bool UnloggedTableCopier::copy_if_changed(Connection& source, Connection& target, const std::string& table,
                                          bool is_last_pass) {
  // Every row that is written gets a new place or transaction id. The version and the copy come from one snapshot.
  source.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK ONLY " + table + " IN ACCESS SHARE MODE");
  ResultRow version =
      source
          .query(
              "SELECT pg_relation_filenode($1), count(*), sum(hashtidextended(ctid, xmin::text::bigint)) FROM ONLY " +
                  table,
              {table})
          .at(0);
  const std::vector<ResultRow> columns = stored_columns(source, table);
  Strings names;
  for (const ResultRow& column : columns) {
    names.push_back(column[0]);
    version.push_back(column[0] + column[1]);
  }
  // Replay may have emptied the copy, for a statement that has left the rows as they were.
  if (copied_versions_[table] == version &&
      (version[1] == "0" || target.holds("EXISTS (SELECT FROM ONLY " + table + ')')))
    return false;

  target.query("BEGIN; LOCK ONLY " + table + " IN ROW EXCLUSIVE MODE");
  if (!is_last_pass && stored_columns(target, table) != columns) return false;
  target.query("DELETE FROM ONLY " + table);
  if (is_babelfish(source) && !is_babelfish(target)) source.query(kPrintBinaryAsBytea);
  const std::string list = core::join(names, ", ");
  without_unvalidated_constraints(target, table, [&] {
    source.copy("COPY (SELECT " + list + " FROM ONLY " + table + ") TO STDOUT", target,
                "COPY " + table + (list.empty() ? "" : " (" + list + ")") + " FROM STDIN", [](std::size_t) {});
  });
  // The copies go stale, and replay then empties the table rather than let them fail a statement.
  target.query("SELECT ddlrepl.follow_tables($1, ARRAY[$2::regclass])", {subscription_, table});
  target.query("COMMIT");
  copied_versions_[table] = version;
  return true;
}

std::size_t UnloggedTableCopier::copy_changes(Connection& source, Connection& target, bool is_last_pass) {
  std::size_t count = 0;
  for (const std::string& table : unlogged_tables(source)) {
    try {
      if (copy_if_changed(source, target, table, is_last_pass)) count++;
    } catch (const CommandFailure& failure) {
      if (is_last_pass || !core::contains({"42P01", "3F000"}, failure.first().sqlstate)) throw;
    }
    source.roll_back();
    target.roll_back();
  }
  return count;
}

void analyze_unlogged_tables(Connection& database) {
  for (const std::string& table : unlogged_tables(database)) {
    try {
      database.query("ANALYZE (SKIP_LOCKED) " + table);
    } catch (const CommandFailure& failure) {
      if (!core::contains({"42P01", "3F000"}, failure.first().sqlstate)) throw;
    }
  }
}

}  // namespace ddlrepl::cli
