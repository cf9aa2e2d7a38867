\echo Use "ALTER EXTENSION ddlrepl UPDATE" to load this file. \quit

-- Proving that a subscription follows a publisher

CREATE FUNCTION ddlrepl.send_probe(OUT event_id bigint, OUT origin text, OUT happened_at timestamptz)
LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_send_probe';

CREATE FUNCTION ddlrepl.has_brought(subscription name, event_id bigint, origin text, happened_at timestamptz)
RETURNS boolean LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN EXISTS (SELECT FROM ddlrepl.replay_log l
               WHERE l.subscription = $1 AND l.event_id = $2 AND l.happened_at = $4
                 AND split_part(l.origin, '@', 1) = $3);

CREATE FUNCTION ddlrepl.publisher_of(subscription name)
RETURNS text LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_publisher_of';

REVOKE ALL ON FUNCTION ddlrepl.send_probe, ddlrepl.has_brought, ddlrepl.publisher_of FROM PUBLIC;
GRANT EXECUTE ON FUNCTION ddlrepl.send_probe, ddlrepl.has_brought, ddlrepl.publisher_of TO pg_monitor;

-- Comparing rows

CREATE FUNCTION ddlrepl.row_hash(VARIADIC "any")
RETURNS bigint LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'ddlrepl_row_hash';

-- Gaps in the stream

-- It is not dumped, because a restored subscription begins anew.
CREATE TABLE ddlrepl.slots (
    subscription name PRIMARY KEY,
    token        text NOT NULL,
    gap          text,
    gap_since    timestamptz,
    gap_hint     text,   -- only for a gap that the slot has not caused
    timeline     bigint  -- this node's, at the last look at the slot
);
COMMENT ON TABLE ddlrepl.slots IS 'the slot that each subscription reads, and why it may have missed changes';

CREATE FUNCTION ddlrepl.slot_token(slot name)
RETURNS text LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_slot_token';

CREATE FUNCTION ddlrepl.clear_gap(subscription name)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_clear_gap';

-- Privileges on the database

-- The library reads and writes this table by column position. It holds OIDs, and so is not dumped.
CREATE TABLE ddlrepl.sent_access (entries text[] NOT NULL);
COMMENT ON TABLE ddlrepl.sent_access IS 'the database''s owner and privileges, as subscribers have last been told';

-- Roles

-- The same holds for this table. Of a password it has only a digest of the verifier.
CREATE TABLE ddlrepl.sent_roles (entries text[] NOT NULL);
COMMENT ON TABLE ddlrepl.sent_roles IS 'the cluster''s roles, as subscribers have last been told';

CREATE FUNCTION ddlrepl.send_role_changes() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_send_role_changes';

-- Statements that fire no event trigger

-- The library reads and writes this table by column position. It holds OIDs, and so is not dumped.
CREATE TABLE ddlrepl.sent_owners (entries text[] NOT NULL);
COMMENT ON TABLE ddlrepl.sent_owners IS 'one object of each owner, by which an unseen REASSIGN OWNED is noticed';

CREATE FUNCTION ddlrepl.on_truncate() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_on_truncate';

CREATE FUNCTION ddlrepl.keep_large_values() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_keep_large_values';

CREATE FUNCTION ddlrepl.equip_publications() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_equip_publications';
SELECT ddlrepl.equip_publications();
DROP FUNCTION ddlrepl.equip_publications;

-- Switchover

CREATE FUNCTION ddlrepl.sequence_position(sequence oid, OUT last_value bigint, OUT is_called boolean)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_sequence_position';

CREATE FUNCTION ddlrepl.set_sequence_position(sequence oid, last_value bigint, is_called boolean)
RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_set_sequence_position';

CREATE TABLE ddlrepl.copied_roles (role regrole PRIMARY KEY);
COMMENT ON TABLE ddlrepl.copied_roles IS 'the roles that came from the publisher, and that a switchover may remove';

-- The library reads this table by column position.
CREATE TABLE ddlrepl.older_followers (
    slot  name PRIMARY KEY,
    major integer NOT NULL,
    lacks text[] NOT NULL
);
COMMENT ON TABLE ddlrepl.older_followers IS 'subscribers of an older major version, and the built-in names they lack';

-- Storing rows faithfully

CREATE FUNCTION ddlrepl.load_library() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_load_library';

-- The library reads and writes this table by column position. It holds OIDs, and so is not dumped.
CREATE TABLE ddlrepl.notes (entries text[] NOT NULL);
COMMENT ON TABLE ddlrepl.notes IS 'what subscriptions remember of their copies, of unchecked keys and of locales';

CREATE FUNCTION ddlrepl.note_own_write() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_note_own_write';
CREATE FUNCTION ddlrepl.check_copy() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_check_copy';

CREATE FUNCTION ddlrepl.outdated_column(schema name, "table" name)
RETURNS text LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_outdated_column';
CREATE FUNCTION ddlrepl.unreliable_columns("table" regclass, other_major integer)
RETURNS TABLE (name text, reason text) LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_unreliable_columns';

CREATE FUNCTION ddlrepl.equip_subscriptions() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_equip_subscriptions';
SELECT ddlrepl.equip_subscriptions();
DROP FUNCTION ddlrepl.equip_subscriptions;

-- What a publication's subscribers may see

ALTER TABLE ddlrepl.publications ADD COLUMN passwords boolean NOT NULL DEFAULT true,
                                 ADD COLUMN share_events boolean NOT NULL DEFAULT false;

-- Two functions of this name would make calls ambiguous. A user's view or function that calls the old one keeps it.
DO $$
BEGIN
    DROP FUNCTION ddlrepl.publish(text, text[], boolean, boolean);
EXCEPTION WHEN dependent_objects_still_exist THEN
    ALTER FUNCTION ddlrepl.publish(text, text[], boolean, boolean) RENAME TO publish_1_1;
END $$;

CREATE FUNCTION ddlrepl.publish(publication text, schemas text[] DEFAULT NULL, roles boolean DEFAULT false,
                                translate boolean DEFAULT NULL, passwords boolean DEFAULT NULL,
                                share_events boolean DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_publish';

CREATE FUNCTION ddlrepl.hide_columns(publication text, "table" regclass, columns text[])
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_hide_columns';

-- The library reads and writes these two tables by column position.
CREATE TABLE ddlrepl.listings (
    publication    name,
    relation       regclass,
    columns        text[] NOT NULL,
    unsent_columns text[] NOT NULL,
    row_filter     text NOT NULL,
    adds_columns   boolean NOT NULL,
    taken_out      boolean NOT NULL,
    PRIMARY KEY (relation, publication)
);
COMMENT ON TABLE ddlrepl.listings IS 'hidden columns, and the terms of tables that a publication does not carry now';
SELECT pg_extension_config_dump('ddlrepl.listings',
                                'WHERE relation::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_class)');

-- It holds OIDs, and so is not dumped. Two transactions may add the same row.
CREATE TABLE ddlrepl.brought (publication oid NOT NULL, catalog oid NOT NULL, object oid NOT NULL);
CREATE INDEX brought_objects ON ddlrepl.brought (catalog, object, publication);
COMMENT ON TABLE ddlrepl.brought IS 'objects that are in a publication''s scope because something there has needed them';

CREATE FUNCTION ddlrepl.tables_without_rows(publication name) RETURNS TABLE (relation oid, name text)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_tables_without_rows';

CREATE FUNCTION ddlrepl.needed_objects(publication name) RETURNS TABLE (classid oid, objid oid)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_needed_objects';

CREATE FUNCTION ddlrepl.withheld_objects(publication name)
RETURNS TABLE (classid oid, objid oid, objsubid integer, removal text)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_withheld_objects';

CREATE FUNCTION ddlrepl.published_schema(publication name)
RETURNS TABLE (statement text, after_rows boolean, object text)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_published_schema';

-- With this a clone learns whether an event has come, and needs no right to read events.
CREATE FUNCTION ddlrepl.event_summary() RETURNS text LANGUAGE sql STABLE SECURITY DEFINER
RETURN (SELECT pg_catalog.md5(pg_catalog.concat_ws(' ', pg_catalog.count(*), pg_catalog.sum(id))) FROM ddlrepl.ddl_events);

CREATE FUNCTION ddlrepl.filter_events() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_filter_events';
SELECT ddlrepl.filter_events();
DROP FUNCTION ddlrepl.filter_events;

-- Comparing a view on Babelfish with its translation

CREATE FUNCTION ddlrepl.view_traits(view regclass, OUT caveat text, OUT picks_spelling boolean)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_view_traits';

CREATE FUNCTION ddlrepl.view_answers(view regclass)
RETURNS SETOF record LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_view_answers';

-- Other consumers

-- With this option, dropping the table stops every slot that is behind. Only Babelfish needs it.
DO $$
BEGIN
    IF pg_relation_size('ddlrepl.publications') = 0
       AND NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'babelfishpg_tsql') THEN
        ALTER TABLE ddlrepl.publications RESET (user_catalog_table);
    END IF;
END $$;

-- The library reads and writes this table by column position. It holds OIDs, and so is not dumped.
CREATE TABLE ddlrepl.sent_facts (entries text[] NOT NULL);
COMMENT ON TABLE ddlrepl.sent_facts IS 'event triggers and marked indexes, as subscribers have last been told';

CREATE FUNCTION ddlrepl.on_write() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_on_write';

-- Status

CREATE OR REPLACE VIEW ddlrepl.status AS
WITH disabled_event_trigger AS (
    SELECT format('event trigger "%s" is not enabled always', evtname) AS error,
           format('Run ALTER EVENT TRIGGER %I ENABLE ALWAYS.', evtname) AS hint
    FROM pg_event_trigger
    WHERE evtname LIKE '!ddlrepl\_%' AND evtenabled <> 'A'
), slot AS (
    SELECT s.slot_name, s.active, a.query, r.replay_lag,
           s.wal_status = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL AS is_lost,
           wal.position - s.confirmed_flush_lsn AS lag_bytes, wal.position - s.restart_lsn AS retained_bytes
    FROM pg_replication_slots s
    CROSS JOIN (SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
                            ELSE pg_current_wal_flush_lsn() END) AS wal (position)
    LEFT JOIN pg_stat_activity a ON a.pid = s.active_pid
    LEFT JOIN pg_stat_replication r ON r.pid = s.active_pid
    WHERE s.database = current_database() AND s.plugin = 'pgoutput'
), waits AS (
    SELECT pid, query, query_start, xact_start,
           CASE WHEN wait_event_type = 'Lock'
                THEN format('a lock (%s) that these processes hold or wait for: %s', wait_event,
                            array_to_string(pg_blocking_pids(pid), ', '))
                WHEN wait_event_type <> 'Activity' THEN wait_event_type || ': ' || wait_event END AS waiting_for
    FROM pg_stat_activity
)
SELECT 'publication' AS kind, c.publication AS name,
       CASE WHEN problem.error IS NULL THEN 'capturing' ELSE 'misconfigured' END AS state,
       NULL::bigint AS event_id, NULL::text AS origin, NULL::text AS ddl_text,
       coalesce(problem.error, 'replication slot "' || slots.lost || '" is lost') AS error,
       CASE WHEN problem.error IS NOT NULL THEN problem.hint
            WHEN slots.lost IS NOT NULL THEN 'Its subscriber has missed changes that can no longer be sent.  Run '
                                             'ddlrepl mend for it, or clone it again and drop the slot.'
            ELSE 'Nothing reads slot "' || slots.unread || '".  Look at ddlrepl.status on its subscriber.  One that '
                 'has stopped at an unknown format needs upgrading.' END AS hint,
       NULL::timestamptz AS since, NULL::bigint AS rule,
       slots.lag_bytes::bigint, slots.lag_time, slots.retained_bytes::bigint,
       NULL::text AS running, NULL::timestamptz AS running_since, NULL::text AS waiting_for
FROM ddlrepl.publications c
LEFT JOIN pg_publication p ON p.pubname = c.publication
CROSS JOIN LATERAL (
    -- Only a slot that is being read tells which publications it serves.
    SELECT max(greatest(lag_bytes, 0)) AS lag_bytes, max(replay_lag) AS lag_time, max(retained_bytes) AS retained_bytes,
           min(slot_name) FILTER (WHERE NOT active) AS unread, min(slot_name) FILTER (WHERE is_lost) AS lost
    FROM slot
    WHERE coalesce(query NOT LIKE 'START\_REPLICATION%', true) OR strpos(query, '"' || c.publication || '"') > 0
) AS slots
LEFT JOIN LATERAL (
    SELECT 'the publication does not exist', 'Create it and call ddlrepl.publish, or call ddlrepl.unpublish.'
    WHERE p.oid IS NULL
    UNION ALL
    SELECT 'the publication does not publish inserts', 'Add insert to its publish parameter.'
    WHERE NOT p.pubinsert
    UNION ALL
    SELECT 'the publication lacks ddlrepl.ddl_events', 'Call ddlrepl.publish again, with the same arguments.'
    WHERE NOT p.puballtables AND NOT EXISTS (
        SELECT FROM pg_publication_rel r WHERE r.prpubid = p.oid AND r.prrelid = 'ddlrepl.ddl_events'::regclass)
    UNION ALL
    -- A restored dump of an earlier version has no filter, and neither has a server that was upgraded from 14.
    SELECT 'the publication carries the events of other publications', 'Call ddlrepl.publish again, with the same arguments.'
    FROM pg_publication_rel r
    WHERE r.prpubid = p.oid AND r.prrelid = 'ddlrepl.ddl_events'::regclass AND to_jsonb(r) @> '{"prqual": null}'
      AND EXISTS (SELECT FROM ddlrepl.publications WHERE publication <> c.publication)
    UNION ALL
    SELECT format('table %s is in scope, but the publication does not carry its rows', t.name),
           'Add it with ALTER PUBLICATION, or move it to another schema.  To send none of its rows, add it WHERE (false).'
    FROM ddlrepl.tables_without_rows(c.publication) t
    UNION ALL
    -- pg_upgrade leaves those triggers behind.
    SELECT format('a TRUNCATE of partition %s might not be sent', t.oid::regclass), 'Call ddlrepl.publish again.'
    FROM pg_class t
    WHERE p.pubviaroot AND p.pubtruncate AND t.relispartition AND t.relkind = 'r' AND t.relpersistence = 'p'
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND tgfoid = 'ddlrepl.on_truncate'::regproc)
    UNION ALL
    SELECT format('a row that enters the row filter of %s might lose large values', t.oid::regclass),
           'Call ddlrepl.publish again.'
    FROM pg_publication_rel r JOIN pg_class t ON r.prrelid = CASE WHEN p.pubviaroot AND t.relispartition
                                                                  THEN pg_partition_root(t.oid) ELSE t.oid END
    WHERE r.prpubid = p.oid AND p.pubupdate AND to_jsonb(r) ->> 'prqual' LIKE '%{VAR %'
      AND t.reltoastrelid <> 0 AND t.relpersistence = 'p' AND t.oid <> 'ddlrepl.ddl_events'::regclass
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND tgfoid = 'ddlrepl.keep_large_values'::regproc)
    UNION ALL
    SELECT 'wal_level is not logical', 'Set wal_level = logical and restart the server.'
    WHERE current_setting('wal_level') <> 'logical'
    UNION ALL
    TABLE disabled_event_trigger
    LIMIT 1
) AS problem (error, hint) ON true
UNION ALL
SELECT 'subscription', s.subname,
       CASE WHEN f.state = 'blocked' THEN 'blocked'
            WHEN problem.error IS NOT NULL THEN 'misconfigured'
            WHEN NOT s.subenabled THEN 'disabled'
            WHEN f.state = 'down' OR pg_is_in_recovery() THEN 'down'
            WHEN f.state = 'gap' THEN 'gap'
            WHEN EXISTS (SELECT FROM pg_subscription_rel r WHERE r.srsubid = s.oid AND r.srsubstate <> 'r')
                THEN 'copying'
            ELSE 'streaming' END,
       f.event_id, f.origin, f.ddl_text,
       CASE WHEN f.state = 'blocked' THEN f.error ELSE coalesce(problem.error, f.error) END,
       CASE WHEN f.state = 'blocked' THEN f.hint ELSE coalesce(problem.hint, f.hint) END,
       f.since, f.rule,
       NULL, greatest(CASE WHEN f.state <> 'gap' THEN clock_timestamp() - f.since END, worker.lag_time), NULL,
       worker.running, worker.running_since, worker.waiting_for
FROM pg_subscription s
CROSS JOIN LATERAL ddlrepl.trouble(s.oid) f
LEFT JOIN LATERAL (
    -- Of a leader and its parallel workers, this is the one that replays a statement, if any does.
    SELECT nullif(a.query, '') AS running, CASE WHEN a.query <> '' THEN a.query_start END AS running_since,
           a.waiting_for,
           CASE WHEN a.xact_start IS NULL THEN w.last_msg_receipt_time ELSE clock_timestamp() END
               - w.last_msg_send_time AS lag_time
    FROM pg_stat_subscription w JOIN waits a USING (pid)
    WHERE w.subid = s.oid AND w.relid IS NULL
    ORDER BY a.query = '', w.received_lsn IS NULL
    LIMIT 1
) AS worker ON true
LEFT JOIN pg_subscription_rel bridge ON bridge.srsubid = s.oid AND bridge.srrelid = 'ddlrepl.ddl_events'::regclass
LEFT JOIN LATERAL (
    SELECT 'the subscription lacks ddlrepl.ddl_events',
           'Call ddlrepl.publish on the publisher, then run ALTER SUBSCRIPTION ... REFRESH PUBLICATION.'
    WHERE bridge.srrelid IS NULL
    UNION ALL
    -- 0/1 marks a bridge over which, when the publisher was last asked, no events came for this subscription.
    SELECT 'the publisher has not been seen to publish ddlrepl.ddl_events for this subscription',
           format('Run SELECT ddlrepl.publish(%L) on the publisher, and then ALTER SUBSCRIPTION %I REFRESH '
                  'PUBLICATION here.  ddlrepl diff shows what was missed until then.', s.subpublications[1], s.subname)
    WHERE bridge.srsublsn = '0/1'
    UNION ALL
    SELECT 'trigger "replay" on ddlrepl.ddl_events is disabled',
           'Run ALTER TABLE ddlrepl.ddl_events ENABLE REPLICA TRIGGER replay.'
    WHERE NOT EXISTS (SELECT FROM pg_trigger
                      WHERE tgrelid = 'ddlrepl.ddl_events'::regclass AND tgname = 'replay' AND tgenabled IN ('R', 'A'))
    UNION ALL
    TABLE disabled_event_trigger
    LIMIT 1
) AS problem (error, hint) ON true
WHERE s.subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())
UNION ALL
SELECT 'index', q.name,
       CASE WHEN q.error IS NOT NULL THEN 'failed' WHEN build.pid IS NULL THEN 'queued' ELSE 'building' END,
       q.event_id, q.origin, q.definition, q.error,
       CASE WHEN NOT builder.started THEN 'No background worker is free.  Raise max_worker_processes.'
            WHEN q.error IS NOT NULL THEN 'Fix the cause, and the build is tried again.  To do without the index, '
                                          'delete it from ddlrepl.index_queue.' END,
       q.queued_at, NULL, NULL, NULL, NULL, build.progress, build.query_start, build.waiting_for
FROM ddlrepl.index_queue q
-- Without preloading, nothing else may start the builder after a restart of the server.
JOIN ddlrepl.start_index_builder() AS builder (started) ON true
LEFT JOIN LATERAL (
    SELECT a.pid, a.query_start, a.waiting_for,
           p.phase || CASE WHEN p.tuples_total > 0 THEN format(' (%s%%)', 100 * p.tuples_done / p.tuples_total)
                           WHEN p.blocks_total > 0 THEN format(' (%s%%)', 100 * p.blocks_done / p.blocks_total)
                           ELSE '' END AS progress
    FROM pg_stat_progress_create_index p JOIN waits a USING (pid) JOIN pg_class i ON i.oid = p.index_relid
    WHERE p.datname = current_database() AND p.relid = q.relation AND i.relname = q.name
) AS build ON true;

-- The new tables are protected as the older ones are.

DO $$
DECLARE
    relation regclass;
    grantee text;
BEGIN
    FOREACH relation IN ARRAY '{ddlrepl.slots, ddlrepl.notes, ddlrepl.listings, ddlrepl.brought,
                               ddlrepl.sent_access, ddlrepl.sent_roles, ddlrepl.sent_owners,
                               ddlrepl.copied_roles, ddlrepl.older_followers, ddlrepl.sent_facts}'::regclass[] LOOP
        -- Default privileges must not open them to anyone.
        FOR grantee IN
            SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
            FROM pg_class c, aclexplode(c.relacl) a
            WHERE c.oid = relation AND a.grantee <> c.relowner
            UNION SELECT 'PUBLIC'
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', relation, grantee);
        END LOOP;
        EXECUTE format('CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s '
                       'EXECUTE FUNCTION ddlrepl.guard()', relation);
        EXECUTE format('CREATE TRIGGER keep_local BEFORE INSERT OR UPDATE OR DELETE ON %s '
                       'FOR EACH ROW EXECUTE FUNCTION ddlrepl.guard()', relation);
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER guard, ENABLE REPLICA TRIGGER keep_local', relation);
    END LOOP;
END $$;

-- An old ddlrepl.publish that was kept for a user's view or function passes its arguments on.

DO $$
BEGIN
    IF to_regprocedure('ddlrepl.publish_1_0(text, text[], boolean)') IS NOT NULL THEN
        CREATE OR REPLACE FUNCTION ddlrepl.publish_1_0(publication text, schemas text[] DEFAULT NULL,
                                                       roles boolean DEFAULT false)
        RETURNS void LANGUAGE sql RETURN ddlrepl.publish($1, $2, $3);
    END IF;
    IF to_regprocedure('ddlrepl.publish_1_1(text, text[], boolean, boolean)') IS NOT NULL THEN
        CREATE OR REPLACE FUNCTION ddlrepl.publish_1_1(publication text, schemas text[] DEFAULT NULL,
                                                       roles boolean DEFAULT false, translate boolean DEFAULT NULL)
        RETURNS void LANGUAGE sql RETURN ddlrepl.publish($1, $2, $3, $4);
    END IF;
END $$;
