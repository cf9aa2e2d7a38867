-- What the schedules' schemas hold, as lines of text. It takes a few milliseconds, where pg_dump takes a hundred.
-- It leaves out what ddlrepl does not promise to carry: invalid indexes, and rows of unlogged tables.

CREATE FUNCTION lib.sorted(aclitem[]) RETURNS text[] LANGUAGE sql STRICT
AS 'SELECT array_agg(item::text ORDER BY item::text) FROM unnest($1) item';

CREATE FUNCTION lib.state(schema_names name[]) RETURNS SETOF text LANGUAGE plpgsql SET search_path = '' AS $$
DECLARE
    schemas oid[] := ARRAY(SELECT oid FROM pg_namespace WHERE nspname = ANY (schema_names));
    first_user_oid CONSTANT oid := 16384;
    c record;
BEGIN
    RETURN QUERY
        SELECT concat_ws(' ', 'schema', nspname, nspowner::regrole, lib.sorted(nspacl))
        FROM pg_namespace WHERE oid = ANY (schemas)
        UNION ALL
        SELECT concat_ws(' ', 'default privileges', defaclrole::regrole, defaclnamespace::regnamespace, defaclobjtype,
                         lib.sorted(defaclacl))
        FROM pg_default_acl WHERE defaclnamespace = ANY (schemas || 0::oid)
        UNION ALL
        SELECT concat_ws(' ', 'type', oid::regtype, typowner::regrole, format_type(typbasetype, typtypmod), typnotnull,
                         pg_get_expr(typdefaultbin, 0),
                         ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder))
        FROM pg_type t WHERE oid >= first_user_oid AND typnamespace = ANY (schemas) AND typtype IN ('d', 'e')
        UNION ALL
        SELECT concat_ws(' ', 'function', oid::regprocedure, proowner::regrole, lib.sorted(proacl), prosrc)
        FROM pg_proc WHERE oid >= first_user_oid AND pronamespace = ANY (schemas)
        UNION ALL
        SELECT concat_ws(' ', 'constraint', conrelid::regclass, contypid::regtype, conname, pg_get_constraintdef(oid))
        FROM pg_constraint WHERE oid >= first_user_oid AND connamespace = ANY (schemas)
        UNION ALL
        SELECT concat_ws(' ', 'parent', inhrelid::regclass, inhparent::regclass, inhdetachpending) FROM pg_inherits
        UNION ALL
        SELECT concat_ws(' ', 'statistics', pg_get_statisticsobjdef(oid)) FROM pg_statistic_ext
        UNION ALL
        SELECT concat_ws(' ', 'comment', pg_describe_object(classoid, objoid, objsubid), description)
        FROM pg_description WHERE objoid >= first_user_oid AND classoid = 'pg_class'::regclass AND description ~ '^\d+$';

    FOR c IN SELECT oid, oid::regclass AS name, * FROM pg_class
             WHERE oid >= first_user_oid AND relnamespace = ANY (schemas)
    LOOP
        IF c.relkind IN ('i', 'I') THEN
            RETURN QUERY SELECT 'index ' || pg_get_indexdef(c.oid) FROM pg_index WHERE indexrelid = c.oid AND indisvalid;
            CONTINUE;
        END IF;
        RETURN NEXT concat_ws(' ', 'relation', c.name, c.relkind, c.relpersistence, c.relispopulated,
                              c.relowner::regrole, lib.sorted(c.relacl), pg_get_expr(c.relpartbound, c.oid),
                              CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END);
        RETURN NEXT concat_ws(' ', 'identity', c.name, c.relreplident);
        RETURN QUERY
            SELECT concat_ws(' ', 'column', c.name, rank() OVER (ORDER BY attnum), attname,
                             format_type(atttypid, atttypmod), attnotnull, attgenerated, lib.sorted(attacl),
                             (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = c.oid AND adnum = attnum))
            FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped;
        IF c.relkind IN ('r', 'm') AND c.relpersistence = 'p' AND c.relispopulated THEN
            RETURN QUERY EXECUTE format('SELECT %L || ROW(x.*) FROM ONLY %s x', format('row %s ', c.name), c.name);
        END IF;
    END LOOP;
END $$;
