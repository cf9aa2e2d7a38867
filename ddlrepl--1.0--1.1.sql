\echo Use "ALTER EXTENSION ddlrepl UPDATE" to load this file. \quit

-- Rows that are sent again

CREATE FUNCTION ddlrepl.resync("table" regclass)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_resync';

CREATE FUNCTION ddlrepl.receive_row() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_receive_row';
REVOKE ALL ON FUNCTION ddlrepl.receive_row FROM PUBLIC;

CREATE FUNCTION ddlrepl.explain(sql text)
RETURNS TABLE (statement text, command_tag text, outcome text, publications text[], resent_tables text[],
               resent_bytes bigint, reason text)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_explain';

-- Pending detaches

CREATE FUNCTION ddlrepl.refuse_pending_detach()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_refuse_pending_detach';

-- Approval, and the log

ALTER TABLE ddlrepl.replay_log ADD COLUMN rule bigint, ADD COLUMN route text;
ALTER TABLE ddlrepl.decisions ADD COLUMN approved boolean NOT NULL DEFAULT false, ADD COLUMN rule bigint;
COMMENT ON TABLE ddlrepl.decisions IS 'events to skip, override or approve';

CREATE FUNCTION ddlrepl.approve(event_id bigint, origin text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_approve';

-- What must not run on both nodes

CREATE TABLE ddlrepl.suspended (
    kind     text NOT NULL,
    relation regclass NOT NULL,
    name     text NOT NULL,
    PRIMARY KEY (relation, name, kind)
);
COMMENT ON TABLE ddlrepl.suspended IS 'triggers and jobs whose effects arrive from the publisher, until ddlrepl.resume';
SELECT pg_extension_config_dump('ddlrepl.suspended',
                                'WHERE relation::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_class)');

CREATE FUNCTION ddlrepl.suspend(tables regclass[] DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_suspend';

CREATE FUNCTION ddlrepl.resume()
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_resume';

CREATE FUNCTION ddlrepl.suspend_job() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_suspend_job';
REVOKE ALL ON FUNCTION ddlrepl.suspend_job FROM PUBLIC;

-- A subscriber that differs on purpose

CREATE SEQUENCE ddlrepl.rule_ids;
CREATE TABLE ddlrepl.rules (
    id           bigint PRIMARY KEY DEFAULT nextval('ddlrepl.rule_ids'),
    action       text NOT NULL CHECK (action IN ('skip', 'stop')),
    command_tag  text,
    object       text,
    subscription text,
    added_by     text NOT NULL,
    added_at     timestamptz NOT NULL
);
COMMENT ON TABLE ddlrepl.rules IS 'statements to skip, or to stop before';

CREATE TABLE ddlrepl.skipped_objects (
    type        text NOT NULL,
    identity    text NOT NULL,
    schema_name text NOT NULL,
    table_name  text NOT NULL,
    rule        bigint NOT NULL,
    PRIMARY KEY (type, identity)
);
COMMENT ON TABLE ddlrepl.skipped_objects IS 'the publisher''s objects that a rule has left out here';

CREATE TABLE ddlrepl.mappings (
    kind           text NOT NULL CHECK (kind IN ('role', 'tablespace')),
    publisher_name name NOT NULL,
    local_name     name NOT NULL,
    PRIMARY KEY (kind, publisher_name)
);
COMMENT ON TABLE ddlrepl.mappings IS 'the names that the publisher''s roles and tablespaces have here';

CREATE TABLE ddlrepl.index_queue (
    relation   regclass NOT NULL,
    name       name NOT NULL,
    event_id   bigint NOT NULL,
    origin     text NOT NULL,
    definition text NOT NULL,
    tablespace text NOT NULL,
    author     regrole NOT NULL,
    settings   jsonb NOT NULL,
    queued_at  timestamptz NOT NULL,
    error      text,
    retry_at   timestamptz,
    PRIMARY KEY (relation, name)
);
COMMENT ON TABLE ddlrepl.index_queue IS 'indexes that a background worker has yet to build';

SELECT pg_extension_config_dump('ddlrepl.rule_ids', '');
SELECT pg_extension_config_dump('ddlrepl.rules', '');
SELECT pg_extension_config_dump('ddlrepl.skipped_objects', '');
SELECT pg_extension_config_dump('ddlrepl.mappings', '');
SELECT pg_extension_config_dump('ddlrepl.index_queue', '');

CREATE FUNCTION ddlrepl.add_rule(action text, command_tag text DEFAULT NULL, object text DEFAULT NULL,
                                 subscription text DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_add_rule';

CREATE FUNCTION ddlrepl.drop_rule(id bigint)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_drop_rule';

CREATE FUNCTION ddlrepl.map_role("from" text, "to" text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_map_role';

CREATE FUNCTION ddlrepl.map_tablespace("from" text, "to" text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_map_tablespace';

CREATE FUNCTION ddlrepl.start_index_builder()
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_start_index_builder';
REVOKE ALL ON FUNCTION ddlrepl.start_index_builder FROM PUBLIC;
GRANT EXECUTE ON FUNCTION ddlrepl.start_index_builder TO pg_monitor;

-- Status

CREATE FUNCTION ddlrepl.trouble(subscription oid, OUT event_id bigint, OUT origin text, OUT ddl_text text,
                                OUT error text, OUT hint text, OUT since timestamptz, OUT state text, OUT rule bigint)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_trouble';
REVOKE ALL ON FUNCTION ddlrepl.trouble FROM PUBLIC;
GRANT EXECUTE ON FUNCTION ddlrepl.trouble TO pg_monitor;

CREATE OR REPLACE VIEW ddlrepl.status AS
WITH disabled_event_trigger AS (
    SELECT format('event trigger "%s" is not enabled always', evtname) AS error,
           format('Run ALTER EVENT TRIGGER %I ENABLE ALWAYS.', evtname) AS hint
    FROM pg_event_trigger
    WHERE evtname LIKE '!ddlrepl\_%' AND evtenabled <> 'A'
), slot AS (
    SELECT s.slot_name, s.active, a.query, r.replay_lag,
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
       problem.error,
       coalesce(problem.hint, 'Nothing reads slot "' || slots.unread || '".  Look at ddlrepl.status on its '
                'subscriber.  One that has stopped at an unknown format needs upgrading.') AS hint,
       NULL::timestamptz AS since, NULL::bigint AS rule,
       slots.lag_bytes::bigint, slots.lag_time, slots.retained_bytes::bigint,
       NULL::text AS running, NULL::timestamptz AS running_since, NULL::text AS waiting_for
FROM ddlrepl.publications c
LEFT JOIN pg_publication p ON p.pubname = c.publication
CROSS JOIN LATERAL (
    -- Only a slot that is being read tells which publications it serves.
    SELECT max(greatest(lag_bytes, 0)) AS lag_bytes, max(replay_lag) AS lag_time, max(retained_bytes) AS retained_bytes,
           min(slot_name) FILTER (WHERE NOT active) AS unread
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
    SELECT 'the publication lacks ddlrepl.ddl_events, or filters it', 'Call ddlrepl.publish again.'
    WHERE NOT p.puballtables AND NOT EXISTS (
        SELECT FROM pg_publication_rel r
        WHERE r.prpubid = p.oid AND r.prrelid = 'ddlrepl.ddl_events'::regclass
          AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL)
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
            WHEN EXISTS (SELECT FROM pg_subscription_rel r WHERE r.srsubid = s.oid AND r.srsubstate <> 'r')
                THEN 'copying'
            ELSE 'streaming' END,
       f.event_id, f.origin, f.ddl_text,
       CASE WHEN f.state = 'blocked' THEN f.error ELSE coalesce(problem.error, f.error) END,
       CASE WHEN f.state = 'blocked' THEN f.hint ELSE coalesce(problem.hint, f.hint) END,
       f.since, f.rule,
       NULL, greatest(clock_timestamp() - f.since, worker.lag_time), NULL,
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

-- The fence, and switchover

-- The library reads this table by column position. It is not dumped, so a restored copy takes writes.
CREATE TABLE ddlrepl.fence_state (
    fenced     boolean PRIMARY KEY DEFAULT true CHECK (fenced),
    since      timestamptz NOT NULL DEFAULT now(),
    reason     text,
    switchover jsonb
);
COMMENT ON TABLE ddlrepl.fence_state IS 'has a row while this database refuses writes';

-- Unlogged, so that no publication carries it.
CREATE UNLOGGED TABLE ddlrepl.copied_large_objects (large_object oid PRIMARY KEY);
COMMENT ON TABLE ddlrepl.copied_large_objects IS 'what an unfinished switchover has copied here, and may replace';

CREATE FUNCTION ddlrepl.fence(reason text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_fence';

CREATE FUNCTION ddlrepl.unfence()
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_unfence';

CREATE FUNCTION ddlrepl.bypass_fence()
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_bypass_fence';

CREATE FUNCTION ddlrepl.sessions_without_library()
RETURNS integer[] LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_sessions_without_library';

-- From Babelfish to stock PostgreSQL

-- A WAL sender reads this table as it was at its place in the stream, to know how to print values.
ALTER TABLE ddlrepl.publications ADD COLUMN translate boolean NOT NULL DEFAULT false, SET (user_catalog_table = true);

-- Two functions of this name would make calls ambiguous. A user's view or function that calls the old one keeps it.
DO $$
BEGIN
    DROP FUNCTION ddlrepl.publish(text, text[], boolean);
EXCEPTION WHEN dependent_objects_still_exist THEN
    ALTER FUNCTION ddlrepl.publish(text, text[], boolean) RENAME TO publish_1_0;
END $$;

CREATE FUNCTION ddlrepl.publish(publication text, schemas text[] DEFAULT NULL, roles boolean DEFAULT false,
                                translate boolean DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_publish';

-- Compressing an event of a few kilobytes would take as long as describing it.
ALTER TABLE ddlrepl.ddl_events SET (toast_tuple_target = 8160);

-- The library reads and writes these two by column position. The first holds OIDs, and so is not dumped.
CREATE TABLE ddlrepl.translated_objects (
    catalog oid,
    object  oid,
    pieces  jsonb NOT NULL,
    PRIMARY KEY (catalog, object)
) WITH (toast_tuple_target = 8160);
COMMENT ON TABLE ddlrepl.translated_objects IS 'the PostgreSQL form in which each object was last sent';

CREATE TABLE ddlrepl.untranslated (
    kind     text COLLATE "C",
    identity text COLLATE "C",
    reason   text NOT NULL,
    source   text NOT NULL,
    PRIMARY KEY (kind, identity)
);
COMMENT ON TABLE ddlrepl.untranslated IS 'the Babelfish publisher''s objects that have no PostgreSQL form';
SELECT pg_extension_config_dump('ddlrepl.untranslated', '');

CREATE FUNCTION ddlrepl.translated_schema()
RETURNS TABLE (statement text, after_rows boolean) LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_translated_schema';

CREATE FUNCTION ddlrepl.translated_pieces()
RETURNS TABLE (kind text, schema_name text, table_name text, name text, type text, collation_name text,
               not_null boolean, filled_by text, is_unique boolean, is_implicit boolean)
LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_translated_pieces';

-- The new tables are protected as those of version 1.0 are.

DO $$
DECLARE
    relation regclass;
    grantee text;
BEGIN
    FOREACH relation IN ARRAY '{ddlrepl.suspended, ddlrepl.rule_ids, ddlrepl.rules, ddlrepl.skipped_objects,
                               ddlrepl.mappings, ddlrepl.index_queue, ddlrepl.fence_state,
                               ddlrepl.copied_large_objects, ddlrepl.translated_objects,
                               ddlrepl.untranslated}'::regclass[] LOOP
        -- Default privileges must not open them to anyone.
        FOR grantee IN
            SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
            FROM pg_class c, aclexplode(c.relacl) a
            WHERE c.oid = relation AND a.grantee <> c.relowner
            UNION SELECT 'PUBLIC'
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', relation, grantee);
        END LOOP;
        CONTINUE WHEN (SELECT relkind <> 'r' FROM pg_class WHERE oid = relation);
        EXECUTE format('CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s '
                       'EXECUTE FUNCTION ddlrepl.guard()', relation);
        EXECUTE format('CREATE TRIGGER keep_local BEFORE INSERT OR UPDATE OR DELETE ON %s '
                       'FOR EACH ROW EXECUTE FUNCTION ddlrepl.guard()', relation);
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER guard, ENABLE REPLICA TRIGGER keep_local', relation);
    END LOOP;
END $$;

GRANT SELECT ON ddlrepl.suspended, ddlrepl.rules, ddlrepl.skipped_objects, ddlrepl.mappings,
                ddlrepl.untranslated TO PUBLIC;
GRANT SELECT ON ddlrepl.fence_state TO pg_monitor;

-- Subscriptions that are older than this version may stream.

CREATE FUNCTION ddlrepl.warn_of_streaming() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_warn_of_streaming';
SELECT ddlrepl.warn_of_streaming();
DROP FUNCTION ddlrepl.warn_of_streaming;
