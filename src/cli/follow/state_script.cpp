#include "cli/follow/state_script.hpp"

namespace ddlrepl::cli::follow {

const char* const kStateScript = R"sql(
CREATE SCHEMA IF NOT EXISTS ddlrepl;
COMMENT ON SCHEMA ddlrepl IS 'the state of ddlrepl follow';

CREATE TABLE ddlrepl.node AS SELECT gen_random_uuid() AS seed;
CREATE FUNCTION ddlrepl.origin() RETURNS text RETURN (SELECT seed::text FROM ddlrepl.node);

-- A follower's row changes in the same transaction as all that it applies.
CREATE TABLE ddlrepl.followers (
    id            integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    name          text NOT NULL UNIQUE,
    origin        text NOT NULL UNIQUE,
    cluster       text NOT NULL,
    publications  text[] NOT NULL,
    ignored       text[] NOT NULL DEFAULT '{}',
    slot          text NOT NULL,
    slot_token    text NOT NULL DEFAULT '',
    phase         text NOT NULL DEFAULT 'copying' CHECK (phase IN ('copying', 'following', 'finished')),
    position      pg_lsn NOT NULL DEFAULT '0/0',
    lag_bytes     bigint,
    current_as_of timestamptz
) WITH (fillfactor = 10);

-- `position` is where the transaction that fails has committed on the publisher.
CREATE TABLE ddlrepl.failures (
    follower integer PRIMARY KEY REFERENCES ddlrepl.followers ON DELETE CASCADE,
    state    text NOT NULL,
    position pg_lsn NOT NULL,
    event_id bigint,
    origin   text,
    ddl_text text,
    error    text NOT NULL,
    hint     text,
    since    timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE ddlrepl.follower_mappings (
    follower       integer REFERENCES ddlrepl.followers ON DELETE CASCADE,
    kind           text,
    publisher_name name,
    local_name     name NOT NULL,
    PRIMARY KEY (follower, kind, publisher_name)
);

CREATE TABLE ddlrepl.follower_untranslated (
    follower integer NOT NULL REFERENCES ddlrepl.followers ON DELETE CASCADE,
    kind     text NOT NULL,
    identity text NOT NULL,
    reason   text,
    source   text
);

-- The command names a follower in this setting, and then sees only that one's rows.
CREATE FUNCTION ddlrepl.is_chosen(follower integer) RETURNS boolean STABLE
RETURN coalesce(current_setting('ddlrepl.follower', true), '') IN ('', follower::text);
CREATE VIEW ddlrepl.mappings AS
SELECT kind, publisher_name, local_name, follower FROM ddlrepl.follower_mappings WHERE ddlrepl.is_chosen(follower);
CREATE VIEW ddlrepl.untranslated AS
SELECT kind, identity, reason, source, follower FROM ddlrepl.follower_untranslated WHERE ddlrepl.is_chosen(follower);

-- A table that has left the publication is stale, or mixed if it may have rows of this database's own too.
CREATE TABLE ddlrepl.followed_tables (
    relation       regclass PRIMARY KEY,
    follower       integer NOT NULL REFERENCES ddlrepl.followers ON DELETE CASCADE,
    state          text NOT NULL CHECK (state IN ('following', 'uncopied', 'stale', 'mixed')),
    pending_parent regclass,
    own_parts      text[]  -- what it had when it left the publication, and the publisher's did not
);
CREATE INDEX ON ddlrepl.followed_tables (follower) WHERE state <> 'following';

-- What an unfinished first copy has created.
CREATE TABLE ddlrepl.copied_objects (
    follower integer NOT NULL REFERENCES ddlrepl.followers ON DELETE CASCADE,
    classid  oid NOT NULL,
    objid    oid NOT NULL
);

CREATE TABLE ddlrepl.copied_large_objects (object oid PRIMARY KEY);
CREATE TABLE ddlrepl.differing_relations (relation regclass PRIMARY KEY);

CREATE TABLE ddlrepl.suspended_triggers (relation regclass, name text, PRIMARY KEY (relation, name));
CREATE VIEW ddlrepl.suspended AS
SELECT 'trigger' AS kind, coalesce(relid, relation) AS relation, name
FROM ddlrepl.suspended_triggers LEFT JOIN LATERAL pg_partition_tree(relation) ON true;

CREATE TABLE ddlrepl.replay_log (
    event_id     bigint,
    origin       text,
    subscription text,
    command_tag  text NOT NULL,
    outcome      text NOT NULL,
    happened_at  timestamptz,
    replayed_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    decided_by   text,
    override_sql text,
    PRIMARY KEY (event_id, origin, subscription, happened_at)
);

-- An empty origin was decided before the event had arrived, and stands for the only publisher.
CREATE TABLE ddlrepl.decisions (
    event_id     bigint,
    origin       text,
    override_sql text,
    decided_by   text NOT NULL DEFAULT current_user,
    decided_at   timestamptz NOT NULL DEFAULT now(),
    approved     boolean NOT NULL,
    PRIMARY KEY (event_id, origin)
);

-- A running follower holds the first of its two locks in one session, and applies changes in another with the second.
CREATE VIEW ddlrepl.follower_sessions AS
SELECT objid::bigint / 2 AS follower, objid::bigint % 2 = 1 AS applies, pid FROM pg_locks
WHERE locktype = 'advisory' AND classid = 'ddlrepl.followers'::regclass AND objsubid = 2 AND granted
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database());

CREATE VIEW ddlrepl.status AS
SELECT 'follower' AS kind, f.name,
       CASE WHEN phase = 'finished' THEN phase
            WHEN t.state = 'gap' THEN t.state
            WHEN NOT is_running THEN 'down'
            WHEN t.state IS NOT NULL THEN t.state
            WHEN phase = 'copying' OR f.id IN (SELECT follower FROM ddlrepl.followed_tables WHERE state = 'uncopied')
                THEN 'copying'
            ELSE 'streaming' END AS state,
       t.event_id, t.origin, t.ddl_text,
       coalesce(t.error, CASE WHEN is_missed THEN 'ddlrepl follow is not running' END) AS error,
       coalesce(t.hint, CASE WHEN is_missed THEN 'Start it.  The publisher keeps its WAL meanwhile.' END) AS hint,
       t.since, f.lag_bytes,
       CASE WHEN phase = 'following' THEN greatest(clock_timestamp() - current_as_of, '0') END AS lag_time,
       a.query AS running, a.query_start AS running_since,
       CASE WHEN wait_event_type = 'Lock'
            THEN format('a lock (%s) that these processes hold or wait for: %s', wait_event,
                        array_to_string(pg_blocking_pids(a.pid), ', '))
            ELSE wait_event_type || ': ' || wait_event END AS waiting_for,
       f.position
FROM ddlrepl.followers f
CROSS JOIN LATERAL (SELECT count(*) > 0, count(*) = 0 AND phase <> 'finished' FROM ddlrepl.follower_sessions
                    WHERE follower = f.id AND NOT applies) process (is_running, is_missed)
LEFT JOIN ddlrepl.failures t ON t.follower = f.id AND phase <> 'finished'
LEFT JOIN ddlrepl.follower_sessions s ON s.follower = f.id AND s.applies
LEFT JOIN pg_stat_activity a ON a.pid = s.pid AND a.state = 'active';

CREATE FUNCTION ddlrepl.decide(event_id bigint, origin text, sql text, approved boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    blocking text[] := ARRAY(SELECT f.origin FROM ddlrepl.failures f WHERE f.event_id = $1 AND f.origin = coalesce($2, f.origin));
BEGIN
    IF $1 IS NULL THEN
        RAISE 'the event is null' USING ERRCODE = 'null_value_not_allowed', HINT = 'Take its id from ddlrepl.status.';
    ELSIF $2 IS NULL AND cardinality(blocking) <> 1 AND (SELECT count(*) > 1 FROM ddlrepl.followers) THEN
        RAISE 'event % could come from more than one node', $1
        USING ERRCODE = 'ambiguous_parameter', HINT = 'Pass its origin too, as ddlrepl.status shows it.';
    ELSIF blocking = '{}' AND EXISTS (SELECT FROM ddlrepl.replay_log l WHERE l.event_id = $1 AND l.origin = coalesce($2, l.origin)) THEN
        RAISE 'event % has been dealt with already', $1 USING ERRCODE = 'object_not_in_prerequisite_state',
        HINT = 'ddlrepl.replay_log says how; ddlrepl.status names the event that blocks, if any.';
    ELSIF blocking = '{}' THEN
        RAISE WARNING 'event % is not blocking a follower', $1
        USING HINT = 'The decision is kept for when it arrives.  To take it back, delete it from ddlrepl.decisions.';
    END IF;
    INSERT INTO ddlrepl.decisions VALUES ($1, coalesce($2, blocking[1], ''), $3, DEFAULT, DEFAULT, $4)
    ON CONFLICT ON CONSTRAINT decisions_pkey
    DO UPDATE SET (override_sql, decided_by, decided_at, approved) = ($3, DEFAULT, DEFAULT, $4);
END $$;

CREATE FUNCTION ddlrepl.skip(event_id bigint, origin text DEFAULT NULL) RETURNS void
RETURN ddlrepl.decide(event_id, origin, NULL, false);

CREATE FUNCTION ddlrepl.approve(event_id bigint, origin text DEFAULT NULL) RETURNS void
RETURN ddlrepl.decide(event_id, origin, NULL, true);

CREATE FUNCTION ddlrepl.override(event_id bigint, sql text, origin text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF sql IS NULL THEN
        RAISE 'the SQL to run instead is null'
        USING ERRCODE = 'null_value_not_allowed', HINT = 'To run nothing, call ddlrepl.skip.';
    END IF;
    PERFORM ddlrepl.decide(event_id, origin, sql, false);
END $$;

CREATE FUNCTION ddlrepl.let_differ(relation regclass) RETURNS void
BEGIN ATOMIC INSERT INTO ddlrepl.differing_relations VALUES ($1) ON CONFLICT DO NOTHING; END;

-- The rows of an unlogged table are a copy that goes stale.
CREATE FUNCTION ddlrepl.follow_tables(follower text, tables regclass[]) RETURNS void
BEGIN ATOMIC
    INSERT INTO ddlrepl.followed_tables
    SELECT c.oid, (SELECT id FROM ddlrepl.followers WHERE name = $1), CASE relpersistence WHEN 'u' THEN 'stale' ELSE 'following' END
    FROM pg_class c WHERE c.oid = ANY ($2)
    ON CONFLICT (relation) DO UPDATE SET state = excluded.state, follower = excluded.follower;
END;

-- The follower then takes the slot as it finds it.
CREATE FUNCTION ddlrepl.clear_gap(follower text) RETURNS boolean
BEGIN ATOMIC
    WITH cleared AS (DELETE FROM ddlrepl.failures USING ddlrepl.followers f
                     WHERE f.id = failures.follower AND f.name = $1 AND state = 'gap' RETURNING f.id),
    reset AS (UPDATE ddlrepl.followers SET slot_token = '', position = '0/0' WHERE id IN (TABLE cleared))
    SELECT count(*) > 0 FROM cleared;
END;

CREATE FUNCTION ddlrepl.resume() RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY ARRAY(
        SELECT format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER %I', relation, name)
        FROM ddlrepl.suspended JOIN pg_trigger ON (tgrelid, tgname::text, tgenabled) = (relation::oid, name, 'O'))
    LOOP
        EXECUTE statement;
    END LOOP;
    DELETE FROM ddlrepl.suspended_triggers;
END $$;

CREATE FUNCTION ddlrepl.prune(older_than interval) RETURNS bigint
BEGIN ATOMIC
    DELETE FROM ddlrepl.decisions d WHERE decided_at <= now() - $1
        AND EXISTS (SELECT FROM ddlrepl.replay_log l WHERE l.event_id = d.event_id AND d.origin IN (l.origin, ''));
    WITH gone AS (DELETE FROM ddlrepl.replay_log WHERE replayed_at <= now() - $1 RETURNING 1) SELECT count(*) FROM gone;
END;

-- The rest is for the command.

CREATE FUNCTION ddlrepl.has_brought(subscription name, event_id bigint, origin text, happened_at timestamptz)
RETURNS boolean STABLE
RETURN EXISTS (SELECT FROM ddlrepl.replay_log l
               WHERE l.subscription = $1::text COLLATE "default" AND (l.event_id, l.origin, l.happened_at) = ($2, $3, $4));

-- The error at the end lets go of the sequence's lock, since there may be more sequences than the lock table holds.
CREATE FUNCTION ddlrepl.sequence_position(sequence oid, OUT last_value bigint, OUT is_called boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('SELECT last_value, is_called FROM %s', sequence::regclass) INTO last_value, is_called;
    RAISE no_data_found;
EXCEPTION WHEN no_data_found OR insufficient_privilege OR undefined_table THEN
END $$;

CREATE FUNCTION ddlrepl.set_sequence_position(sequence oid, last_value bigint, is_called boolean) RETURNS bigint
RETURN setval($1, $2, $3);

-- It gives nulls for an object that is not there.
CREATE FUNCTION ddlrepl.address_of(type text, names text[], arguments text[], OUT classid oid, OUT objid oid)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF type = 'composite type' THEN
        SELECT tableoid, oid INTO classid, objid FROM pg_class WHERE oid = to_regclass(format('%I.%I', names[1], names[2]));
    ELSE
        SELECT a.classid, a.objid INTO classid, objid FROM pg_get_object_address(type, names, arguments) a;
    END IF;
EXCEPTION WHEN undefined_object OR undefined_table OR undefined_function OR wrong_object_type OR invalid_schema_name THEN
END $$;

-- Default privileges must not open any of this to anyone.
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN SELECT 'PUBLIC' UNION SELECT a.grantee::regrole::text FROM pg_default_acl, aclexplode(defaclacl) a
                   WHERE a.grantee NOT IN (0, quote_ident(current_user)::regrole)
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA ddlrepl FROM %1$s; REVOKE ALL ON ALL TABLES IN SCHEMA ddlrepl FROM %1$s', grantee);
    END LOOP;
END $$;
GRANT USAGE ON SCHEMA ddlrepl TO pg_monitor;
GRANT SELECT ON ddlrepl.status, ddlrepl.followers, ddlrepl.replay_log, ddlrepl.mappings, ddlrepl.untranslated,
    ddlrepl.suspended TO pg_monitor;
)sql";

}  // namespace ddlrepl::cli::follow
