#include "cli/diff/table_sql.hpp"

#include <map>
#include <set>

#include "cli/diff/translation.hpp"
#include "cli/follow/share.hpp"
#include "cli/index_expressions.hpp"

namespace ddlrepl::cli::diff {
namespace {

// The ways to hash a row, from the slowest to the fastest.
enum class Hashing { md5_of_text, hash_of_text, row_hash };

// Without the extension, any role may own the schema. Only a superuser can have made a function in C.
constexpr const char* kHashingAbilities = R"(
  SELECT hashtextextended('A sample of more than twelve bytes ' COLLATE "C", 0),
         EXISTS (SELECT FROM pg_proc p JOIN pg_language l ON l.oid = prolang
                 WHERE proname = 'row_hash' AND pronamespace = to_regnamespace('ddlrepl') AND lanname = 'c'
                   AND has_schema_privilege(pronamespace, 'USAGE') AND has_function_privilege(p.oid, 'EXECUTE')))";

// The server's own hash depends on the encoding, and on the machine's byte order.
Hashing fastest_hashing(Connection& publisher, Connection& subscriber, const PublishedTable& table) {
  if (publisher.setting("server_encoding") != subscriber.setting("server_encoding")) return Hashing::md5_of_text;
  const ResultRow there = publisher.query(kHashingAbilities).at(0);
  const ResultRow here = subscriber.query(kHashingAbilities).at(0);
  if (there[0] != here[0]) return Hashing::md5_of_text;
  return there[1] == "t" && here[1] == "t" && !table.is_translated ? Hashing::row_hash : Hashing::hash_of_text;
}

// The columns that do not have the same built-in type on both sides, unless neither has one. The values of such a
// column may print alike, and yet be stored differently.
Strings columns_of_other_types(Connection& publisher, const std::string& table, Connection& subscriber,
                               const std::string& table_here) {
  const std::string query = R"(SELECT attname, CASE WHEN atttypid < 10000 THEN atttypid END FROM pg_attribute
                               WHERE attrelid = to_regclass($1) AND attnum > 0)";
  const std::vector<ResultRow> there = publisher.query(query, {table});
  const std::set<ResultRow> published(there.begin(), there.end());
  Strings columns;
  for (const ResultRow& column : subscriber.query(query, {table_here})) {
    if (!published.contains(column)) columns.push_back(column[0]);
  }
  return columns;
}

// A function takes at most 100 arguments, so each call hands its result to the next.
std::string row_hash_of(const Strings& values) {
  constexpr std::size_t kValuesPerCall = 99;
  Strings arguments;
  const auto call = [&] { return "ddlrepl.row_hash(" + core::join(arguments, ", ") + ')'; };
  for (const std::string& value : values) {
    if (arguments.size() > kValuesPerCall) arguments = {call()};
    arguments.push_back(value);
  }
  return arguments.empty() ? "0" : call();
}

// What the SQL of both sides is made from.
struct RowForm {
  Strings columns;
  Hashing hashing;
  Strings hashed_as_text{};
  std::map<std::string, std::string> types{};  // A column that is in here is converted to that type.
};

TableSql table_sql(Connection& connection, const std::string& table, const std::string& filter, const RowForm& form) {
  Strings values;
  Strings hashed_values;
  for (const std::string& column : form.columns) {
    const bool may_be_suspended = table == "cron.job" && column == "active" && tracks_suspended(connection);
    std::string value = may_be_suspended
                            ? "active OR jobid::text IN (SELECT name FROM ddlrepl.suspended WHERE kind = 'job')"
                            : connection.identifier(column);
    if (form.types.contains(column)) value = as_subscribers_type(value, form.types.at(column));
    values.push_back(value);
    hashed_values.push_back(core::contains(form.hashed_as_text, column) ? "ROW(" + value + ')' : value);
  }
  const std::string text = "ROW(" + core::join(values, ", ") + ")::text";
  const std::string encoding = connection.setting("server_encoding");
  const bool is_utf8 = encoding == "UTF8" || encoding == "SQL_ASCII";
  const std::string md5 = is_utf8 ? "md5(" + text + ")" : "md5(convert_to(" + text + ", 'UTF8'))";
  std::string number = number_of_md5(md5);
  if (form.hashing == Hashing::hash_of_text) number = "hashtextextended(" + text + " COLLATE \"C\", 0)";
  if (form.hashing == Hashing::row_hash) number = row_hash_of(hashed_values);
  return {.table = table,
          .rows = "FROM ONLY " + table + " WHERE (" + (filter.empty() ? "true" : filter) + ")",
          .text = text,
          .hash = md5,
          .number = number};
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
  RowForm form{.columns = columns, .hashing = fastest_hashing(publisher, subscriber, table)};
  if (form.hashing == Hashing::row_hash)
    form.hashed_as_text = columns_of_other_types(publisher, table.name, subscriber, name_here);
  if (table.is_translated) {
    for (const ResultRow& column : present) form.types[column[0]] = column[2];
  }
  ComparedTable compared{.name = table.name,
                         .type = type,
                         .columns = columns,
                         .publisher = table_sql(publisher, table.name, table.filter, form),
                         .subscriber = table_sql(subscriber, name_here, "", form),
                         .is_translated = table.is_translated};
  prepare_sessions(publisher, subscriber, compared);
  return compared;
}

void prepare_sessions(Connection& publisher, Connection& subscriber, const ComparedTable& table) {
  if (table.is_translated) {
    for (Connection* side : {&publisher, &subscriber}) side->query("SET bytea_output = escape");
  }
  load_index_expressions(publisher, table.publisher.table);
  load_index_expressions(subscriber, table.subscriber.table);
}

}  // namespace ddlrepl::cli::diff
