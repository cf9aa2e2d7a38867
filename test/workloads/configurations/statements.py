"""The schema that each trial begins with, and the statements that it adds to those of the plain workload."""

from ..workload import SET_UP

SCHEMA = f"""{SET_UP}
GRANT ALL ON SCHEMA other TO alice;
CREATE FUNCTION twice(bigint) RETURNS bigint IMMUTABLE LANGUAGE sql AS 'SELECT $1 * 2';
CREATE TABLE keyed (id bigint PRIMARY KEY, at timestamptz DEFAULT clock_timestamp(), luck float8 DEFAULT random());
CREATE TABLE keyless (id bigint, amount numeric DEFAULT round(1, (random() * 3)::int));
ALTER TABLE keyless ADD lasted interval DEFAULT '-1 day 2:00';
CREATE TABLE parted (id bigint PRIMARY KEY, shade colour DEFAULT 'red') PARTITION BY RANGE (id);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (500000);
CREATE TABLE parted_high PARTITION OF parted FOR VALUES FROM (500000) TO (MAXVALUE);
CREATE TABLE other.aside (id bigint PRIMARY KEY, raw bytea DEFAULT '\\x00ff');
CREATE TABLE steady (id bigint PRIMARY KEY, n bigint, luck float8);
INSERT INTO steady SELECT generate_series(1, 9);
INSERT INTO keyed SELECT generate_series(1, 9); INSERT INTO other.aside SELECT generate_series(1, 9);
INSERT INTO keyless SELECT generate_series(1, 9) / 3; INSERT INTO parted SELECT generate_series(499995, 500005);
"""

# What an object in scope needs from outside it has to be made on the subscriber by hand, so such ties are not made.
KEEP_SCHEMAS_APART = """
CREATE FUNCTION other.keep_apart() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
  IF EXISTS (
    SELECT FROM (SELECT conrelid, confrelid FROM pg_constraint UNION SELECT inhrelid, inhparent FROM pg_inherits
                 UNION SELECT ev_class, refobjid FROM pg_rewrite r JOIN pg_depend ON objid = r.oid) ties (one, another)
    JOIN pg_class a ON a.oid = one JOIN pg_class b ON b.oid = another
    WHERE one >= 16384 AND a.relnamespace <> b.relnamespace
      AND 'public'::regnamespace IN (a.relnamespace, b.relnamespace)
  ) THEN RAISE 'this ties the two schemas together'; END IF;
END $$;
CREATE EVENT TRIGGER keep_apart ON ddl_command_end EXECUTE FUNCTION other.keep_apart();
"""

MORE_CHANGES = [
    *["ALTER TABLE {parent} DETACH PARTITION {table}; ALTER TABLE {parent} ATTACH PARTITION {table} DEFAULT"] * 2,
    "CREATE TABLE {new} (LIKE {parent} INCLUDING ALL); INSERT INTO {new} (id) VALUES (-{number});"
    " ALTER TABLE {parent} ATTACH PARTITION {new} FOR VALUES FROM (-{number}) TO (1 - {number})",
    "TRUNCATE {parent}",
    "CREATE MATERIALIZED VIEW {new} AS SELECT id, random() FROM {table}",
    "CREATE INDEX ON {table} (twice(id)) WHERE id > {number}",
    "CREATE OR REPLACE FUNCTION twice(bigint) RETURNS bigint IMMUTABLE LANGUAGE sql AS 'SELECT $1 + $1 + 0 * {number}'",
    "ALTER TYPE colour RENAME VALUE 'red' TO '{name}'",
    "ALTER TABLE {table} ADD {name} bigint GENERATED ALWAYS AS (twice(id)) STORED",
    "ALTER TABLE {table} ADD {name} timestamptz DEFAULT '2024-02-03 10:00'",
    "ALTER TABLE {table} ALTER id TYPE numeric, ADD {name} uuid DEFAULT gen_random_uuid()",
    "ALTER TABLE {table} REPLICA IDENTITY FULL",
    "DELETE FROM {table} WHERE ctid = (SELECT max(ctid) FROM {table})",
    "DO $$ BEGIN SET LOCAL ROLE alice; CREATE TABLE {new} (id bigint PRIMARY KEY); RESET ROLE; END $$",
    "GRANT UPDATE ON {table} TO alice",
    # A plain subscriber follows this table too.
    "INSERT INTO steady (id, n) VALUES ({number}, 0)",
    "UPDATE steady SET n = {number} WHERE id % 2 = {number} % 2",
    "ALTER TABLE steady ADD spare float8 DEFAULT random()",
    "ALTER TABLE steady ADD token uuid DEFAULT gen_random_uuid()",
    "ALTER TABLE steady ALTER luck TYPE float8 USING random()",
    "SELECT ddlrepl.resync('steady')",
]

# These fire no event trigger, and run in a session of their own, which may not have loaded the library.
UNSEEN_CHANGES = ["REASSIGN OWNED BY alice TO bob", "TRUNCATE {table}", "CLUSTER steady USING steady_pkey"]

SECRET = "hunter2"

# Another publication carries this schema, so that its statements do make events.
VAULT = f"""
CREATE SCHEMA vault; CREATE TABLE vault.{SECRET} (id bigint PRIMARY KEY, word text DEFAULT '{SECRET}');
INSERT INTO vault.{SECRET} VALUES (1);
CREATE PUBLICATION vault; SELECT ddlrepl.publish('vault', schemas => '{{vault}}');
"""

SECRET_CHANGES = [
    change.replace("SECRET", SECRET)
    for change in (
        "ALTER TABLE vault.SECRET ADD {name} text DEFAULT upper('x') || 'SECRET'",
        "ALTER TABLE vault.SECRET ADD {name} float8 DEFAULT random()",
        "CREATE MATERIALIZED VIEW vault.{name} AS TABLE vault.SECRET",
        "GRANT SELECT ON {table}, vault.SECRET TO bob",
        "CREATE TABLE vault.SECRET_{name} (); DROP TABLE {table}, vault.SECRET_{name} CASCADE",
        "CREATE SEQUENCE vault.SECRET_{name}; SELECT ddlrepl.sync_sequences()",
        "ALTER TABLE vault.SECRET OWNER TO alice",
    )
]
