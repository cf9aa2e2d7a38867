#include "cli/unreplicated/publications.hpp"

#include "cli/scope.hpp"

namespace ddlrepl::cli {
namespace {

constexpr int kFirstWithFilters = 15;

constexpr const char* kColumnsAndFilter = R"(
  (SELECT ' (' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')' FROM pg_attribute
   WHERE attrelid = prrelid AND attnum = ANY (prattrs)), ' WHERE (' || pg_get_expr(prqual, prrelid) || ')')";

constexpr const char* kSchemas = R"(
  (SELECT 'TABLES IN SCHEMA ' || string_agg(pnnspid::regnamespace::text, ', ' ORDER BY pnnspid::regnamespace::text COLLATE "C")
   FROM pg_publication_namespace WHERE pnpubid = p.oid))";

// Without these rows, ddlrepl.publish would add tables that the DBA has taken out, and send hidden columns.
constexpr const char* kListings = R"(
  SELECT publication, format('DELETE FROM ddlrepl.listings WHERE publication = %L; INSERT INTO ddlrepl.listings VALUES %s;',
    publication, string_agg(format('((%L::ddlrepl.listings).*)', l), ', ' ORDER BY relation::text COLLATE "C"))
  FROM ddlrepl.listings l WHERE relation::oid IN (SELECT oid FROM pg_class) GROUP BY publication)";

struct StoredPublication {
  std::string definition;  // what follows the name in CREATE PUBLICATION
  std::string publish;     // the call of ddlrepl.publish, if it carries DDL
  std::string owner;
  std::string comment;
};

// ddlrepl.publish adds ddlrepl's own table again.
std::map<std::string, StoredPublication> read_publications(Connection& server) {
  const bool has_filters = server.major() >= kFirstWithFilters;
  std::map<std::string, StoredPublication> publications;
  for (const ResultRow& row : server.query(std::string(R"(
    SELECT pubname, concat(' FOR ' || nullif(concat_ws(', ', CASE WHEN puballtables THEN 'ALL TABLES' END, (
        SELECT 'TABLE ' || string_agg(concat('ONLY ', prrelid::regclass, )") +
                                           (has_filters ? kColumnsAndFilter : "NULL") +
                                           R"(), ', ' ORDER BY prrelid::regclass::text COLLATE "C")
        FROM pg_publication_rel JOIN pg_class c ON c.oid = prrelid
        WHERE prpubid = p.oid AND relnamespace <> 'ddlrepl'::regnamespace), )" +
                                           (has_filters ? kSchemas : "NULL") + R"(), ''),
      format(' WITH (publish = %L, publish_via_partition_root = %s%s)',
             concat_ws(', ', CASE WHEN pubinsert THEN 'insert' END, CASE WHEN pubupdate THEN 'update' END,
                       CASE WHEN pubdelete THEN 'delete' END, CASE WHEN pubtruncate THEN 'truncate' END),
             pubviaroot::text, CASE WHEN to_jsonb(p) ->> 'pubgencols' = 's' THEN ', publish_generated_columns = stored' END)),
      (SELECT format('SELECT ddlrepl.publish(%L, %L, %L, %L, %L, %L);', publication, schemas, roles,
                     nullif(translate, false), passwords, share_events)
       FROM ddlrepl.publications WHERE publication = pubname),
      pg_get_userbyid(pubowner), quote_nullable(obj_description(p.oid, 'pg_publication'))
    FROM pg_publication p)")) {
    publications[row[0]] = {.definition = row[1], .publish = row[2], .owner = row[3], .comment = row[4]};
  }
  if (has_ddlrepl_table(server, "listings"))
    for (const ResultRow& row : server.query(kListings))
      if (publications.contains(row[0])) publications.at(row[0]).publish.insert(0, row[1]);
  return publications;
}

}  // namespace

PublicationScripts mirror_publications(Connection& source, Connection& target, const NameMappings& mappings,
                                       const std::string& spared, bool with_spared, bool may_replace) {
  const std::map<std::string, StoredPublication> present = read_publications(target);
  PublicationScripts scripts;
  for (const auto& [name, wanted] : read_publications(source)) {
    const auto here = present.find(name);
    if (name == spared && (here != present.end() || !with_spared)) continue;
    const std::string publication = "PUBLICATION " + target.identifier(name);
    if (here != present.end()) {
      if (here->second.definition == wanted.definition && here->second.publish == wanted.publish) continue;
      if (!may_replace) {
        fail({.text = "the subscriber has another publication named " + in_quotes(name) + ", and slots that may use it",
              .hint = "Drop or rename it there, or make the two alike."});
      }
      scripts.create.add("publication", name, "DROP " + publication);
    }
    scripts.create.add("publication", name, "CREATE " + publication + wanted.definition);
    scripts.complete += wanted.publish + "ALTER " + publication + " OWNER TO " +
                        target.identifier(mappings.role(wanted.owner)) + "; COMMENT ON " + publication + " IS " +
                        wanted.comment + ';';
  }
  return scripts;
}

}  // namespace ddlrepl::cli
