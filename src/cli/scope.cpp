#include "cli/scope.hpp"

#include <algorithm>

namespace ddlrepl::cli {
namespace {

// The row filter and column list that one publication has for one table.
struct PublicationTerms {
  std::string table;
  std::string filter{};
  std::string columns{};  // an array of names; empty for all
};

// Given `roots (oid, tag)`, defines `tree (oid, tag, depth)` with their partitions. pg_partition_tree would lock them.
constexpr const char* kPartitionTree = R"(
  tree (oid, tag, depth) AS (
    SELECT oid, tag, 0 FROM roots
    UNION
    SELECT c.oid, tag, depth + 1 FROM tree JOIN pg_inherits ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid
    WHERE c.relispartition))";

void read_schemas(Connection& publisher, const Strings& publications, PublicationScope& scope) {
  Strings sources = {"false"};
  if (publisher.major() >= 15) {
    sources.emplace_back(
        R"(oid IN (SELECT pnnspid FROM pg_publication_namespace JOIN pg_publication p ON p.oid = pnpubid
                                    WHERE pubname = ANY ($1)))");
  }
  if (has_extension(publisher, "ddlrepl")) {
    sources.emplace_back("nspname IN (SELECT unnest(schemas) FROM ddlrepl.publications WHERE publication = ANY ($1))");
  }
  const Strings schemas =
      publisher.column("SELECT quote_ident(nspname), $1::name[] FROM pg_namespace WHERE nspname <> 'ddlrepl' AND (" +
                           core::join(sources, " OR ") + ")",
                       {array_of(publications)});
  scope.schemas.insert(schemas.begin(), schemas.end());

  const std::string relations = std::string(R"(
    WITH RECURSIVE roots (oid, tag) AS (
      SELECT prrelid, 0 FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = ANY ($1)
      UNION
      SELECT oid, 0 FROM pg_class WHERE relnamespace = ANY ($2::regnamespace[]) AND relkind NOT IN ('i', 'I')),)") +
                                kPartitionTree + R"(
    SELECT format('%I.%I', nspname, relname), c.oid
    FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname <> 'ddlrepl')";
  for (const ResultRow& row : publisher.query(relations, {array_of(publications), array_of(schemas)})) {
    scope.relations.emplace(row[0], row[1]);
  }
}

// A row is sent when any publication's filter lets it through, and so is a column.
void read_tables(Connection& publisher, const std::vector<PublicationTerms>& terms, PublicationScope& scope,
                 const std::string& persistence = "p") {
  Strings tables;
  Strings lists;
  for (const PublicationTerms& one : terms) {
    tables.push_back(one.table);
    lists.push_back(one.columns);
  }
  // Where one publication sends a partition and another its root, the root's terms decide.
  const std::string leaves = std::string(R"(
    WITH RECURSIVE roots (oid, tag) AS (SELECT * FROM unnest($1::oid[]) WITH ORDINALITY),)") +
                             kPartitionTree + R"(,
    leaves AS (SELECT *, max(depth) OVER (PARTITION BY oid) AS top FROM tree)
    SELECT c.oid, format('%I.%I', nspname, relname), tag,
           (c.relpages + coalesce((SELECT relpages FROM pg_class WHERE oid = c.reltoastrelid), 0))::bigint
             * current_setting('block_size')::int
    FROM leaves JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind = 'r' AND relpersistence = $2 AND depth = top ORDER BY 2)";
  std::map<std::string, std::size_t> index;
  std::set<std::string> unfiltered;
  Strings leaf_oids;
  Strings leaf_lists;
  for (const ResultRow& row : publisher.query(leaves, {array_of(tables), persistence})) {
    const auto [at, added] = index.emplace(row[0], scope.tables.size());
    if (added) scope.tables.push_back({.oid = row[0], .name = row[1], .bytes = std::stoll(row[3])});
    const PublicationTerms& one = terms.at(std::stoul(row[2]) - 1);
    std::string& filter = scope.tables[at->second].filter;
    if (one.filter.empty()) unfiltered.insert(row[0]);
    filter = unfiltered.count(row[0]) != 0 ? "" : (filter.empty() ? "(" : filter + " OR (") + one.filter + ")";
    leaf_oids.push_back(row[0]);
    leaf_lists.push_back(one.columns);
  }

  // A Babelfish subscriber makes each rowversion itself, and its COPY refuses them.
  const char* columns = R"(
    SELECT attrelid, attname, attgenerated <> '',
           bool_or(list = '' OR attname = ANY (nullif(list, '')::name[])), atttypid::regtype::text = 'sys.sql_variant',
           atttypid::regtype::text IN ('sys.rowversion', 'sys."timestamp"')
    FROM unnest($1::oid[], $2::text[]) leaves (oid, list) JOIN pg_attribute ON attrelid = oid
    WHERE attnum > 0 AND NOT attisdropped
      AND ($3 OR atttypid::regtype::text NOT IN ('sys.rowversion', 'sys."timestamp"'))
    GROUP BY attrelid, attnum, attname, attgenerated, atttypid ORDER BY attrelid, attnum)";
  for (const ResultRow& row :
       publisher.query(columns, {array_of(leaf_oids), array_of(leaf_lists), scope.is_translated ? "true" : "false"})) {
    PublishedTable& table = scope.tables[index.at(row[0])];
    (row[2] == "t" ? table.generated : row[3] == "t" ? table.columns : table.left_out).push_back(row[1]);
    if (row[4] == "t" && !scope.is_translated) table.has_variant = true;
    if (row[5] == "t") table.rowversion = row[1];
    table.is_translated = scope.is_translated;
  }
  for (PublishedTable& table : scope.tables) {
    if (!table.left_out.empty()) table.generated.clear();
  }
}

}  // namespace

bool PublicationScope::covers(const std::string& schema, const std::string& relation) const {
  if (schema == "ddlrepl" || schema.starts_with("pg_temp") || schema.starts_with("pg_toast")) return false;
  return everything || schemas.contains(schema) || relations.contains(relation);
}

bool PublicationScope::has_partial_tables() const {
  return std::ranges::any_of(
      tables, [](const PublishedTable& table) { return !table.filter.empty() || !table.left_out.empty(); });
}

PublicationScope read_scope(Connection& publisher, const Strings& publications) {
  PublicationScope scope;
  scope.publications = publications;
  scope.everything = publisher.holds("EXISTS (SELECT FROM pg_publication WHERE puballtables AND pubname = ANY ($1))",
                                     {array_of(publications)});
  scope.is_translated = translates(publisher, publications);
  if (!scope.everything) read_schemas(publisher, publications, scope);

  const std::string listed = std::string("SELECT c.oid, format('%I.%I', schemaname, tablename), ") +
                             (publisher.major() >= 15 ? "rowfilter, attnames" : "'', ''") + R"(
    FROM pg_publication_tables JOIN pg_namespace n ON nspname = schemaname
      JOIN pg_class c ON relnamespace = n.oid AND relname = tablename
    WHERE pubname = ANY ($1) AND schemaname <> 'ddlrepl' ORDER BY 2)";
  std::vector<PublicationTerms> terms;
  for (const ResultRow& row : publisher.query(listed, {array_of(publications)})) {
    terms.push_back({.table = row[0], .filter = row[2], .columns = row[3]});
    if (scope.published.empty() || scope.published.back() != row[1]) scope.published.push_back(row[1]);
  }
  read_tables(publisher, terms, scope);
  return scope;
}

PublicationScope read_whole_database(Connection& publisher) {
  PublicationScope scope;
  scope.everything = true;
  std::vector<PublicationTerms> terms;
  for (const std::string& oid : publisher.column(R"(
         SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
         WHERE relkind = 'r' AND pg_relation_is_publishable(c.oid) AND nspname <> 'ddlrepl')")) {
    terms.push_back({.table = oid});
  }
  read_tables(publisher, terms, scope);
  return scope;
}

Strings unlogged_tables(Connection& connection) {
  return connection.column(R"(
    SELECT format('%I.%I', nspname, relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind = 'r' AND relpersistence = 'u' AND nspname <> 'ddlrepl'
      AND NOT (nspname = 'sys' AND EXISTS (SELECT FROM pg_extension WHERE extname = 'babelfishpg_tsql')) ORDER BY 1)");
}

void add_unlogged_tables(Connection& publisher, PublicationScope& scope) {
  std::vector<PublicationTerms> terms;
  for (const std::string& oid :
       publisher.column("SELECT unnest($1::regclass[])::oid", {array_of(unlogged_tables(publisher))}))
    terms.push_back({.table = oid});
  PublicationScope unlogged;
  unlogged.is_translated = scope.is_translated;
  read_tables(publisher, terms, unlogged, "u");
  for (const PublishedTable& table : unlogged.tables) {
    if (scope.everything || scope.relations.contains(table.name)) scope.tables.push_back(table);
  }
}

std::vector<PublishedTable> read_filled_views(Connection& publisher) {
  std::vector<PublishedTable> views;
  for (const ResultRow& row : publisher.query(R"(
         SELECT c.oid, c.oid::regclass, relpages::bigint * current_setting('block_size')::int, attname
         FROM pg_class c LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
         WHERE relkind = 'm' AND relispopulated ORDER BY c.oid, attnum)")) {
    if (views.empty() || views.back().oid != row[0]) {
      views.push_back({.oid = row[0], .name = row[1], .bytes = std::stoll(row[2]), .is_materialized_view = true});
    }
    if (!row[3].empty()) views.back().columns.push_back(row[3]);
  }
  return views;
}

// A subscriber that is not sent all rows and columns fills its views from those that it has.
void add_materialized_views(Connection& publisher, PublicationScope& scope) {
  if (scope.is_translated || scope.has_partial_tables()) return;
  for (PublishedTable& view : read_filled_views(publisher)) {
    if (scope.everything || scope.relations.contains(view.name)) scope.tables.push_back(std::move(view));
  }
}

bool has_ddlrepl_table(Connection& connection, const std::string& name) {
  return connection.holds("count(*) > 0 FROM pg_class WHERE relname = $1 AND relnamespace = to_regnamespace('ddlrepl')",
                          {name});
}

bool translates(Connection& publisher, const Strings& publications) {
  return is_babelfish(publisher) && has_ddlrepl_table(publisher, "untranslated") &&
         publisher.holds("bool_or(translate) IS TRUE FROM ddlrepl.publications WHERE publication = ANY ($1)",
                         {array_of(publications)});
}

Strings missing_publications(Connection& publisher, const Strings& publications) {
  return publisher.column("SELECT unnest($1::text[]) EXCEPT SELECT pubname FROM pg_publication",
                          {array_of(publications)});
}

bool has_extension(Connection& connection, const std::string& name) {
  return connection.holds("EXISTS (SELECT FROM pg_extension WHERE extname = $1)", {name});
}

}  // namespace ddlrepl::cli
