\echo Use "CREATE EXTENSION ddlrepl" to load this file. \quit

CREATE SCHEMA ddlrepl;
GRANT USAGE ON SCHEMA ddlrepl TO PUBLIC;

-- The library reads and writes these tables by column position.

CREATE SEQUENCE ddlrepl.event_ids;

CREATE TABLE ddlrepl.ddl_events (
    id               bigint NOT NULL DEFAULT nextval('ddlrepl.event_ids'),
    origin           text COLLATE "C" NOT NULL,
    happened_at      timestamptz NOT NULL DEFAULT now(),
    command_tag      text NOT NULL,
    ddl_text         text NOT NULL,
    search_path      text NOT NULL,
    role_name        text NOT NULL,
    dialect          text NOT NULL,
    logical_database text,
    physical_schema  text,
    context          jsonb NOT NULL,
    PRIMARY KEY (id, origin)
);
COMMENT ON TABLE ddlrepl.ddl_events IS 'schema changes, on their way to subscribers';

-- Not dumped, so that a restored copy becomes a node of its own.
CREATE TABLE ddlrepl.node (seed text COLLATE "C" PRIMARY KEY);
INSERT INTO ddlrepl.node VALUES (gen_random_uuid());

CREATE TABLE ddlrepl.publications (
    publication name PRIMARY KEY,
    schemas     name[],
    roles       boolean NOT NULL
);
COMMENT ON TABLE ddlrepl.publications IS 'what ddlrepl.publish has started';

CREATE TABLE ddlrepl.keyless_tables (
    relation regclass PRIMARY KEY,
    managed  boolean NOT NULL
);
COMMENT ON TABLE ddlrepl.keyless_tables IS 'tables without a key: ddlrepl set their replica identity, or must leave it';

CREATE TABLE ddlrepl.replay_log (
    event_id     bigint NOT NULL,
    origin       text COLLATE "C" NOT NULL,
    subscription name NOT NULL,
    command_tag  text NOT NULL,
    outcome      text NOT NULL,
    parts        integer[],
    happened_at  timestamptz NOT NULL,
    replayed_at  timestamptz NOT NULL,
    duration     interval NOT NULL,
    decided_by   text,
    decided_at   timestamptz,
    override_sql text,
    PRIMARY KEY (event_id, origin, subscription)
);
COMMENT ON TABLE ddlrepl.replay_log IS 'what became of each event that arrived';

CREATE TABLE ddlrepl.decisions (
    event_id     bigint NOT NULL,
    origin       text COLLATE "C" NOT NULL,
    override_sql text,
    decided_by   text NOT NULL,
    decided_at   timestamptz NOT NULL,
    PRIMARY KEY (event_id, origin)
);
COMMENT ON TABLE ddlrepl.decisions IS 'events to skip or override';

SELECT pg_extension_config_dump('ddlrepl.event_ids', '');
SELECT pg_extension_config_dump('ddlrepl.ddl_events', '');
SELECT pg_extension_config_dump('ddlrepl.publications', '');
SELECT pg_extension_config_dump('ddlrepl.keyless_tables', '');
SELECT pg_extension_config_dump('ddlrepl.replay_log', '');
SELECT pg_extension_config_dump('ddlrepl.decisions', '');

-- Functions for users. Each checks its caller's privileges itself.

CREATE FUNCTION ddlrepl.publish(publication text, schemas text[] DEFAULT NULL, roles boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_publish';

CREATE FUNCTION ddlrepl.unpublish(publication text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_unpublish';

CREATE FUNCTION ddlrepl.sync_sequences()
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_sync_sequences';

CREATE FUNCTION ddlrepl.skip(event_id bigint, origin text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_skip';

CREATE FUNCTION ddlrepl.override(event_id bigint, sql text, origin text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_override';

CREATE FUNCTION ddlrepl.prune(older_than interval)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_prune';

CREATE FUNCTION ddlrepl.origin()
RETURNS text LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'ddlrepl_origin';

CREATE FUNCTION ddlrepl.hold_ddl()
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_hold_ddl';

CREATE FUNCTION ddlrepl.follow_tables(subscription name, tables regclass[])
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_follow_tables';

-- Status

CREATE FUNCTION ddlrepl.failure(subscription oid, OUT event_id bigint, OUT origin text, OUT ddl_text text,
                                OUT error text, OUT hint text, OUT since timestamptz)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_failure';

CREATE VIEW ddlrepl.status AS
WITH disabled_event_trigger AS (
    SELECT format('event trigger "%s" is not enabled always', evtname) AS error,
           format('Run ALTER EVENT TRIGGER %I ENABLE ALWAYS.', evtname) AS hint
    FROM pg_event_trigger
    WHERE evtname LIKE '!ddlrepl\_%' AND evtenabled <> 'A'
)
SELECT 'publication' AS kind, c.publication AS name,
       CASE WHEN problem.error IS NULL THEN 'capturing' ELSE 'misconfigured' END AS state,
       NULL::bigint AS event_id, NULL::text AS origin, NULL::text AS ddl_text,
       problem.error, problem.hint, NULL::timestamptz AS since
FROM ddlrepl.publications c
LEFT JOIN pg_publication p ON p.pubname = c.publication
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
       CASE WHEN f.error IS NOT NULL THEN 'blocked'
            WHEN problem.error IS NOT NULL THEN 'misconfigured'
            WHEN NOT s.subenabled THEN 'disabled'
            WHEN NOT EXISTS (SELECT FROM pg_stat_subscription w
                             WHERE w.subid = s.oid AND w.relid IS NULL AND w.pid IS NOT NULL) THEN 'down'
            WHEN EXISTS (SELECT FROM pg_subscription_rel r WHERE r.srsubid = s.oid AND r.srsubstate <> 'r')
                THEN 'copying'
            ELSE 'streaming' END,
       f.event_id, f.origin, f.ddl_text, coalesce(f.error, problem.error),
       CASE WHEN f.error IS NULL THEN problem.hint ELSE f.hint END, f.since
FROM pg_subscription s
CROSS JOIN LATERAL ddlrepl.failure(s.oid) f
LEFT JOIN pg_subscription_rel bridge ON bridge.srsubid = s.oid AND bridge.srrelid = 'ddlrepl.ddl_events'::regclass
LEFT JOIN LATERAL (
    SELECT 'the subscription lacks ddlrepl.ddl_events',
           'Call ddlrepl.publish on the publisher, then run ALTER SUBSCRIPTION ... REFRESH PUBLICATION.'
    WHERE bridge.srrelid IS NULL
    UNION ALL
    -- 0/1 marks a bridge that the publisher did not list, and over which nothing has come since.
    SELECT 'the publisher has not been seen to publish ddlrepl.ddl_events',
           'Call ddlrepl.publish on the publisher, then run ALTER SUBSCRIPTION ... REFRESH PUBLICATION.'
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
WHERE s.subdbid = (SELECT oid FROM pg_database WHERE datname = current_database());

-- Triggers

CREATE FUNCTION ddlrepl.replay() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_replay';
CREATE FUNCTION ddlrepl.guard() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_guard';
CREATE FUNCTION ddlrepl.on_ddl() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_on_ddl';
CREATE FUNCTION ddlrepl.on_subscription() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_on_subscription';
CREATE FUNCTION ddlrepl.await_events() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_await_events';

CREATE TRIGGER replay BEFORE INSERT ON ddlrepl.ddl_events FOR EACH ROW EXECUTE FUNCTION ddlrepl.replay();
ALTER TABLE ddlrepl.ddl_events ENABLE REPLICA TRIGGER replay;

DO $$
DECLARE
    relation regclass;
    grantee text;
BEGIN
    -- Default privileges must not open these tables to anyone.
    FOR relation, grantee IN
        SELECT DISTINCT c.oid, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
        FROM pg_class c, aclexplode(c.relacl) a
        WHERE c.relnamespace = 'ddlrepl'::regnamespace AND a.grantee <> c.relowner
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', relation, grantee);
    END LOOP;

    FOR relation IN SELECT oid FROM pg_class WHERE relnamespace = 'ddlrepl'::regnamespace AND relkind = 'r' LOOP
        EXECUTE format('CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s '
                       'EXECUTE FUNCTION ddlrepl.guard()', relation);
        CONTINUE WHEN relation = 'ddlrepl.ddl_events'::regclass;
        EXECUTE format('CREATE TRIGGER keep_local BEFORE INSERT OR UPDATE OR DELETE ON %s '
                       'FOR EACH ROW EXECUTE FUNCTION ddlrepl.guard()', relation);
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER guard, ENABLE REPLICA TRIGGER keep_local', relation);
    END LOOP;
END $$;

REVOKE ALL ON FUNCTION ddlrepl.replay, ddlrepl.guard, ddlrepl.on_ddl, ddlrepl.on_subscription, ddlrepl.failure
FROM PUBLIC;
GRANT SELECT ON ddlrepl.publications, ddlrepl.keyless_tables TO PUBLIC;
GRANT SELECT ON ddlrepl.status TO pg_monitor;
GRANT EXECUTE ON FUNCTION ddlrepl.failure TO pg_monitor;

-- Subscriptions that exist already take events from here on.
SELECT ddlrepl.await_events();
DROP FUNCTION ddlrepl.await_events;

-- Event triggers fire in name order, and these must come before any other.
CREATE EVENT TRIGGER "!ddlrepl_start" ON ddl_command_start EXECUTE FUNCTION ddlrepl.on_ddl();
CREATE EVENT TRIGGER "!ddlrepl_drop" ON sql_drop EXECUTE FUNCTION ddlrepl.on_ddl();
CREATE EVENT TRIGGER "!ddlrepl_end" ON ddl_command_end EXECUTE FUNCTION ddlrepl.on_ddl();
CREATE EVENT TRIGGER "!ddlrepl_subscription_start" ON ddl_command_start
WHEN TAG IN ('ALTER SUBSCRIPTION', 'DROP SUBSCRIPTION') EXECUTE FUNCTION ddlrepl.on_subscription();
CREATE EVENT TRIGGER "!ddlrepl_subscription_end" ON ddl_command_end
WHEN TAG IN ('CREATE SUBSCRIPTION', 'ALTER SUBSCRIPTION') EXECUTE FUNCTION ddlrepl.on_subscription();
ALTER EVENT TRIGGER "!ddlrepl_start" ENABLE ALWAYS;
ALTER EVENT TRIGGER "!ddlrepl_drop" ENABLE ALWAYS;
ALTER EVENT TRIGGER "!ddlrepl_end" ENABLE ALWAYS;
ALTER EVENT TRIGGER "!ddlrepl_subscription_start" ENABLE ALWAYS;
ALTER EVENT TRIGGER "!ddlrepl_subscription_end" ENABLE ALWAYS;
