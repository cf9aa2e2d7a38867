#include "cli/diff/translation.hpp"

namespace ddlrepl::cli::diff {
namespace {

// Each query gives an object's kind, schema, table and name as ddlrepl.translated_pieces does, and then properties.
// Expressions are left out, because the publisher cannot print them as the subscriber's server would.

// Both sides have these alike.
constexpr const char* kRelations = R"(
  SELECT CASE relkind WHEN 'S' THEN 'sequence' WHEN 'v' THEN 'view' WHEN 'i' THEN 'index' WHEN 'I' THEN 'index'
                      ELSE 'table' END,
         relnamespace::regnamespace, coalesce((SELECT quote_ident(relname) FROM pg_class WHERE oid = indrelid), ''),
         quote_ident(relname),
         (SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = c.oid AND relispartition) AS "partition of",
         (SELECT format('%s by %s, from %s to %s', seqstart, seqincrement, seqmin, seqmax)
          FROM pg_sequence WHERE seqrelid = c.oid) AS "values",
         (SELECT string_agg(lower(attname::text COLLATE "C"), ', ' ORDER BY attnum) FROM pg_attribute
          WHERE attrelid = c.oid AND relkind = 'v') AS "columns",
         (SELECT string_agg(attname, ', ' ORDER BY place)
          FROM unnest(indkey::int2[]) WITH ORDINALITY k (number, place)
          JOIN pg_attribute ON (attrelid, attnum) = (indrelid, number) WHERE attgenerated = '') AS "indexed columns",
         indisunique AS "unique", nullif(indpred IS NOT NULL, false) AS "filtered"
  FROM pg_class c LEFT JOIN pg_index ON indexrelid = c.oid
  WHERE relkind IN ('r', 'p', 'S', 'v') OR (relkind IN ('i', 'I') AND NOT relispartition AND relname !~ '_tsql_padded$'
    AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = c.oid AND contype <> 'f')))";

constexpr const char* kConstraints = R"(
  SELECT CASE contype WHEN 'c' THEN 'check' WHEN 'f' THEN 'foreign key' ELSE 'key' END, relnamespace::regnamespace,
         quote_ident(relname), quote_ident(conname),
         (SELECT string_agg(attname, ', ' ORDER BY attgenerated, place)
          FROM unnest(conkey) WITH ORDINALITY k (number, place)
          JOIN pg_attribute ON (attrelid, attnum) = (conrelid, number) WHERE contype <> 'c') AS "columns",
         nullif(confrelid, 0)::regclass AS "references", trim(confupdtype::text || confdeltype::text) AS "actions"
  FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
  WHERE contype IN ('c', 'f', 'p', 'u') AND conparentid = 0 AND NOT (relispartition AND coninhcount > 0))";

constexpr const char* kSchemas =
    "SELECT 'schema', '', '', oid::regnamespace FROM pg_namespace WHERE nspname <> 'public'";

// These two say the same of columns and alias types, on the publisher and on the subscriber.
constexpr const char* kWantedTypes = R"(
  SELECT kind, schema_name, table_name, name, type, collation_name AS "collation", not_null AS "not null",
         filled_by AS "filled by"
  FROM ddlrepl.translated_pieces() WHERE NOT is_implicit OR kind = 'sequence')";

constexpr const char* kPresentTypes = R"(
  SELECT 'column', relnamespace::regnamespace, quote_ident(relname), quote_ident(attname),
         format_type(atttypid, atttypmod) AS "type", nullif(nullif(attcollation, 0), 100)::regcollation AS "collation",
         attnotnull AS "not null", CASE WHEN attgenerated <> '' THEN 'expression' WHEN attidentity <> '' THEN 'identity'
                                        WHEN atthasdef THEN 'default' END AS "filled by"
  FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
  WHERE relkind IN ('r', 'p') AND NOT relispartition AND attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT 'domain', typnamespace::regnamespace, '', quote_ident(typname), format_type(typbasetype, typtypmod),
         nullif(nullif(typcollation, 0), 100)::regcollation, typnotnull, NULL
  FROM pg_type WHERE typtype = 'd')";

// Only the subscriber has these. They make it take writes as Babelfish does.
constexpr const char* kBehaviour = R"(
  SELECT 'padded index', c.relnamespace::regnamespace, quote_ident(t.relname), quote_ident(c.relname), NULL AS "disabled"
  FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_class t ON t.oid = indrelid WHERE c.relname ~ '_tsql_padded$'
  UNION ALL
  SELECT 'column rule', relnamespace::regnamespace, quote_ident(relname), quote_ident(tgname), tgenabled <> 'O'
  FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid WHERE tgparentid = 0 AND tgname ~ '_tsql_(limit|adjust|renew)$')";

// A DBA's own routines, such as those that stand in for untranslated ones, are no difference.
constexpr const char* kRoutines = R"(
  WITH translated AS (SELECT * FROM pg_proc WHERE prosrc ^@ E'\n-- Translated from T-SQL by ddlrepl.'
                                               OR oid = to_regproc('ddlrepl_tsql.mark_column'))
  SELECT 'routine', pronamespace::regnamespace, '', quote_ident(proname) FROM translated
  UNION ALL
  SELECT 'trigger', relnamespace::regnamespace, quote_ident(relname), quote_ident(tgname)
  FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid JOIN translated p ON p.oid = tgfoid)";

constexpr const char* kListed = "SELECT 'untranslated ' || kind, '', '', identity FROM ddlrepl.untranslated";

constexpr std::size_t kNamingColumns = 4;

bool is_users(const std::string& schema) {
  return !schema.starts_with("pg_") && !core::contains({"information_schema", "ddlrepl", "ddlrepl_tsql"}, schema);
}

// Babelfish has these from the start. A subscriber that was not cloned gets one when something is created in it.
const Strings kInitialSchemas{"master_dbo", "master_guest", "msdb_dbo", "msdb_guest", "tempdb_dbo", "tempdb_guest"};

void add_objects(Connection& connection, const char* query, const IgnorePatterns& ignored, core::Schema& found) {
  Strings headings;
  connection.send(query);
  for (const ResultRow& row : connection.receive(&headings)) {
    const std::string& kind = row[0];
    const std::string& schema = kind == "schema" ? row[3] : row[1];
    const std::string table = row[2].empty() ? "" : schema + '.' + row[2];
    const std::string identity = row[1].empty()                     ? row[3]
                                 : table.empty() || kind == "index" ? schema + '.' + row[3]
                                 : kind == "column"                 ? table + '.' + row[3]
                                                                    : row[3] + " on " + table;
    const std::string relation = kind == "table" || kind == "view" ? identity : table;
    if (!is_users(schema) || ignored.matches(kind, identity, schema, relation)) continue;
    if (kind == "schema" && core::contains(kInitialSchemas, schema)) continue;
    core::SchemaObject& object = found.objects[{identity, kind}];
    object.schema = schema;
    object.relation = relation;
    for (std::size_t i = kNamingColumns; i < row.size(); i++)
      if (!row[i].empty() && row[i] != "f") object.properties.emplace(headings[i], row[i]);
  }
}

core::Schema read_shared(Connection& connection, const IgnorePatterns& ignored) {
  core::Schema found{.major = connection.major()};
  for (const char* query : {kSchemas, kRelations, kConstraints}) add_objects(connection, query, ignored, found);
  return found;
}

}  // namespace

core::Schema read_translation(Connection& publisher, const IgnorePatterns& ignored) {
  core::Schema wanted{.major = publisher.major()};
  add_objects(publisher, kWantedTypes, ignored, wanted);
  std::erase_if(wanted.objects, [](const auto& object) {
    return core::contains({"untranslated", "role", "grant", "view column", "replica identity"}, object.first.type);
  });
  const core::Schema present = read_shared(publisher, ignored);
  for (auto& [name, object] : wanted.objects)
    if (const auto found = present.objects.find(name); found != present.objects.end()) object = found->second;
  add_objects(publisher, kListed, ignored, wanted);
  return wanted;
}

core::Schema read_translated_copy(Connection& subscriber, const IgnorePatterns& ignored) {
  core::Schema found = read_shared(subscriber, ignored);
  for (const char* query : {kPresentTypes, kBehaviour, kRoutines, kListed})
    add_objects(subscriber, query, ignored, found);
  return found;
}

std::string as_subscribers_type(const std::string& column, const std::string& type) {
  const std::string value = "CASE WHEN " + column + " IS NOT NULL THEN format('%s', " + column + ")::" + type + " END";
  // Babelfish does not always store a decimal with all the zeros of its scale.
  return type == "numeric" ? "trim_scale(" + value + ')' : value;
}

}  // namespace ddlrepl::cli::diff
