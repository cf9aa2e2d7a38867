// Queries about the others who use a publisher. Both the extension and the command ask them.
#pragma once

namespace ddlrepl::core {

// The publications FOR ALL TABLES that a slot may be reading, but for those in the array $1. Such a publication takes
// ddlrepl's tables along, and a subscriber that lacks them stops at their first row. Only a slot that is being read
// tells which publications it serves. The columns are a message, its detail, and a hint.
//
// The cure keeps the name, and takes one transaction, so that a slot finds the publication at every point of the WAL.
constexpr const char* kEndangeredPublications = R"(
  SELECT format('publication "%s" is FOR ALL TABLES, so ddlrepl would stop its subscribers', pubname),
    format('It would send rows of ddlrepl''s own tables to %s, and a subscriber without those tables stops.', slots),
    format('Make it name what it carries; its subscribers go on as they are: BEGIN; DROP PUBLICATION %1$I; '
           'CREATE PUBLICATION %1$I%2$s WITH (publish = %3$L, publish_via_partition_root = %4$s%5$s); '
           'ALTER PUBLICATION %1$I OWNER TO %6$s; COMMIT;', pubname,
           CASE WHEN current_setting('server_version_num')::integer >= 150000
             THEN (SELECT ' FOR TABLES IN SCHEMA ' || string_agg(quote_ident(nspname), ', ' ORDER BY nspname)
                   FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$|ddlrepl$)')
             ELSE (SELECT ' FOR TABLE ' || string_agg(format('ONLY %I.%I', nspname, relname), ', ' ORDER BY c.oid)
                   FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                   WHERE pg_relation_is_publishable(c.oid) AND NOT relispartition AND nspname <> 'ddlrepl') END,
           concat_ws(', ', 'insert', CASE WHEN pubupdate THEN 'update' END, CASE WHEN pubdelete THEN 'delete' END,
                     CASE WHEN pubtruncate THEN 'truncate' END), pubviaroot::text,
           CASE WHEN to_jsonb(p) ->> 'pubgencols' = 's' THEN ', publish_generated_columns = stored' END,
           pubowner::regrole)
  FROM pg_publication p, LATERAL (
    SELECT string_agg(format('slot "%s"', slot_name), ', ' ORDER BY slot_name)
    FROM pg_replication_slots LEFT JOIN pg_stat_activity ON pid = active_pid
    WHERE database = current_database() AND plugin = 'pgoutput' AND (
      query LIKE 'START\_REPLICATION %publication\_names%)' AND pubname !~ '["'']' AND
      lower(substring(query FROM 'publication_names.*')) !~
        ('["'', ]' || regexp_replace(lower(pubname), '\W', '.', 'g') || '["'', ]')) IS NOT TRUE) readers (slots)
  WHERE puballtables AND pubinsert AND slots IS NOT NULL AND pubname <> ALL ($1::name[]) ORDER BY pubname)";

// The standbys that are attached to the server, or have a slot there.
constexpr const char* kStandbys = R"(
  SELECT coalesce(nullif(r.application_name, ''), 'process ' || pid) FROM pg_stat_replication r
  JOIN pg_stat_activity USING (pid) WHERE datid IS NULL AND r.state <> 'backup'
  UNION ALL SELECT slot_name FROM pg_replication_slots WHERE slot_type = 'physical' AND NOT active ORDER BY 1)";

}  // namespace ddlrepl::core
