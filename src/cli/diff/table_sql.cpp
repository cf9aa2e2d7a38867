#include "cli/diff/table_sql.hpp"

#include "cli/diff/translation.hpp"
#include "cli/follow/share.hpp"
#include "cli/index_expressions.hpp"

namespace ddlrepl::cli::diff {
namespace {

// A column that is in `types` is converted to that type.
TableSql table_sql(Connection& connection, const std::string& table, const Strings& columns, const std::string& filter,
                   const std::map<std::string, std::string>& types = {}) {
  Strings values;
  for (const std::string& column : columns) {
    const bool may_be_suspended = table == "cron.job" && column == "active" && tracks_suspended(connection);
    values.push_back(may_be_suspended
                         ? "active OR jobid::text IN (SELECT name FROM ddlrepl.suspended WHERE kind = 'job')"
                         : connection.identifier(column));
    if (types.contains(column)) values.back() = as_subscribers_type(values.back(), types.at(column));
  }
  const std::string text = "ROW(" + core::join(values, ", ") + ")::text";
  const std::string encoding = connection.setting("server_encoding");
  const bool is_utf8 = encoding == "UTF8" || encoding == "SQL_ASCII";
  return {.table = table,
          .rows = "FROM ONLY " + table + " WHERE (" + (filter.empty() ? "true" : filter) + ")",
          .text = text,
          .hash = is_utf8 ? "md5(" + text + ")" : "md5(convert_to(" + text + ", 'UTF8'))"};
}

// The server's hash of a text depends on its encoding, and on the machine's byte order.
bool hash_text_alike(Connection& publisher, Connection& subscriber) {
  const std::string sample = R"(SELECT hashtextextended('A sample of more than twelve bytes ' COLLATE "C", 0))";
  return publisher.setting("server_encoding") == subscriber.setting("server_encoding") &&
         publisher.value(sample) == subscriber.value(sample);
}

}  // namespace

std::optional<ComparedTable> prepare_table(Connection& publisher, Connection& subscriber, const PublishedTable& table,
                                           const IgnorePatterns& ignored) {
  const std::string name_here = follow::name_on_subscriber(subscriber, table.name);
  const std::vector<ResultRow> present = subscriber.query(R"(
    SELECT attname, relnamespace::regnamespace,
           (SELECT CASE WHEN 'bpchar'::regtype IN (oid, typbasetype)
                          THEN format_type('bpchar'::regtype, greatest(atttypmod, typtypmod))
                        WHEN typnamespace = 'pg_catalog'::regnamespace THEN format_type(oid, -1)
                        WHEN typbasetype BETWEEN 1 AND 9999 THEN format_type(typbasetype, -1) ELSE 'text' END
            FROM pg_type WHERE oid = atttypid)
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE c.oid = to_regclass($1) AND relispopulated AND NOT attisdropped)",
                                                          {name_here});
  if (present.empty()) return std::nullopt;
  const std::string schema = name_here == table.name ? present[0][1] : follow::SqlWords(table.name).name(0);
  const char* type = table.is_materialized_view ? "materialized view" : "table";
  if (ignored.matches(type, table.name, schema, "")) return std::nullopt;
  Strings names;
  for (const ResultRow& column : present) names.push_back(column[0]);
  Strings columns = table.columns;
  core::add_all(columns, table.generated);
  std::erase_if(columns, [&](const std::string& name) {
    return !core::contains(names, name) || ignored.matches("column", table.name + '.' + name, schema, "");
  });
  std::map<std::string, std::string> types;
  if (table.is_translated) {
    for (const ResultRow& column : present) types[column[0]] = column[2];
    for (Connection* side : {&publisher, &subscriber}) side->query("SET bytea_output = escape");
  }
  load_index_expressions(publisher, table.name);
  load_index_expressions(subscriber, name_here);
  ComparedTable compared{.name = table.name,
                         .type = type,
                         .columns = columns,
                         .publisher = table_sql(publisher, table.name, columns, table.filter, types),
                         .subscriber = table_sql(subscriber, name_here, columns, "", types)};
  compared.publisher.hashes_text_alike = compared.subscriber.hashes_text_alike = hash_text_alike(publisher, subscriber);
  return compared;
}

}  // namespace ddlrepl::cli::diff
