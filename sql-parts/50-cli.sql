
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

DO $$
DECLARE
    relation regclass;
    grantee text;
BEGIN
    FOREACH relation IN ARRAY '{ddlrepl.fence_state, ddlrepl.copied_large_objects}'::regclass[] LOOP
        -- Default privileges must not open these tables to anyone.
        FOR grantee IN
            SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
            FROM pg_class c, aclexplode(c.relacl) a WHERE c.oid = relation AND a.grantee <> c.relowner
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
GRANT SELECT ON ddlrepl.fence_state TO pg_monitor;

CREATE FUNCTION ddlrepl.fence(reason text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_fence';

CREATE FUNCTION ddlrepl.unfence()
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_unfence';

CREATE FUNCTION ddlrepl.bypass_fence()
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_bypass_fence';

CREATE FUNCTION ddlrepl.sessions_without_library()
RETURNS integer[] LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_sessions_without_library';
