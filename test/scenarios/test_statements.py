"""Each statement arrives exactly once, in order with the rows around it, and means what it meant."""

import psycopg2
import pytest

from harness.cases import scripts


@scripts(
    r"""
== rows between statements of one transaction
BEGIN;
CREATE TABLE parcel (id int PRIMARY KEY, grams int);
INSERT INTO parcel VALUES (1, 250);
ALTER TABLE parcel ADD courier text NOT NULL DEFAULT 'post';
INSERT INTO parcel VALUES (2, 900, 'bike');
ALTER TABLE parcel RENAME grams TO weight;
UPDATE parcel SET weight = weight + 1;
ALTER TABLE parcel DROP courier;
ALTER TABLE parcel RENAME TO shipment;
DELETE FROM shipment WHERE id = 1;
COMMIT;
== DO block with a loop
DO $$ BEGIN
  FOR day IN 1..3 LOOP
    EXECUTE format('CREATE TABLE day_%s (n int PRIMARY KEY)', day);
    EXECUTE format('INSERT INTO day_%s VALUES ($1)', day) USING day;
  END LOOP;
END $$;
== cached plan in a function
CREATE FUNCTION cycle(n int) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  DROP TABLE IF EXISTS latest; CREATE TABLE latest (n int PRIMARY KEY); INSERT INTO latest VALUES (n);
END $$;
SELECT cycle(n) FROM generate_series(1, 7) n;
== SQL function with several statements
CREATE TABLE tally (n int PRIMARY KEY);
CREATE FUNCTION widen() RETURNS void LANGUAGE sql AS
  'INSERT INTO tally VALUES (1); ALTER TABLE tally ADD CHECK (n > 0); CREATE INDEX ON tally (n);
   INSERT INTO tally VALUES (2)';
SELECT widen();
== procedure that commits and rolls back
CREATE PROCEDURE steps() LANGUAGE plpgsql AS $$ BEGIN
  CREATE TABLE kept (n int PRIMARY KEY); INSERT INTO kept VALUES (1); COMMIT;
  CREATE TABLE lost (n int); ROLLBACK;
  ALTER TABLE kept ADD m int DEFAULT 2;
END $$;
CALL steps();
== row trigger that runs DDL
CREATE TABLE tenant (name text PRIMARY KEY);
CREATE FUNCTION provision() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  EXECUTE format('CREATE SCHEMA %1$I; CREATE TABLE %1$I.note (id int PRIMARY KEY); INSERT INTO %1$I.note VALUES (1)',
                 NEW.name);
  RETURN NEW;
END $$;
CREATE TRIGGER provision AFTER INSERT ON tenant FOR EACH ROW EXECUTE FUNCTION provision();
INSERT INTO tenant VALUES ('north'), ('south');
== deferred trigger that runs DDL at commit
CREATE TABLE request (n int PRIMARY KEY);
CREATE FUNCTION serve() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN CREATE TABLE served (n int); RETURN NULL; END';
CREATE CONSTRAINT TRIGGER serve AFTER INSERT ON request INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION serve();
INSERT INTO request VALUES (1);
== savepoints and caught errors
BEGIN;
CREATE TABLE a (n int PRIMARY KEY);
SAVEPOINT s; ALTER TABLE a ADD undone int; CREATE TABLE b (); ROLLBACK TO s;
SAVEPOINT s; ALTER TABLE a ADD done int; RELEASE s;
DO $$ BEGIN CREATE TABLE c (); CREATE TABLE a (); EXCEPTION WHEN duplicate_table THEN CREATE TABLE d (); END $$;
INSERT INTO a VALUES (1, 2);
COMMIT;
== statements that do nothing
CREATE TABLE a (n int PRIMARY KEY);
CREATE TABLE IF NOT EXISTS a (other text);
ALTER TABLE a ADD COLUMN IF NOT EXISTS n text;
ALTER TABLE IF EXISTS absent ADD n int;
DROP TABLE IF EXISTS absent, a;
DROP SCHEMA IF EXISTS absent;
== comments, semicolons and multibyte text
/* é; */ CREATE TABLE "Größe; 表" ("a""b" text PRIMARY KEY DEFAULT ';--') \; -- ü;
COMMENT ON TABLE "Größe; 表" IS $x$ '; \ $$ $x$ \; INSERT INTO "Größe; 表" DEFAULT VALUES;
== client in another encoding
SET client_encoding = LATIN1;
CREATE TABLE "café" (n text PRIMARY KEY DEFAULT 'é');
== session in replica mode
SET session_replication_role = replica;
CREATE TABLE restored (n int PRIMARY KEY); INSERT INTO restored VALUES (1); CREATE TABLE gone (); DROP TABLE gone;
== concurrent index commands
CREATE TABLE item (id int PRIMARY KEY, code text); INSERT INTO item VALUES (1, 'a');
CREATE UNIQUE INDEX /* CONCURRENTLY */ CONCURRENTLY IF NOT EXISTS "concurrently" ON item (code);
CREATE INDEX CONCURRENTLY ON item (lower(code));
REINDEX INDEX CONCURRENTLY "concurrently";
REINDEX (CONCURRENTLY) TABLE item;
DROP INDEX CONCURRENTLY item_lower_idx;
== concurrent detach
CREATE TABLE reading (n int PRIMARY KEY) PARTITION BY RANGE (n);
CREATE TABLE low PARTITION OF reading FOR VALUES FROM (0) TO (10);
ALTER TABLE reading DETACH PARTITION low CONCURRENTLY;
INSERT INTO low VALUES (1);
== unique index that fails concurrently
CREATE TABLE item (id int PRIMARY KEY, code text); INSERT INTO item VALUES (1, 'a'), (2, 'a');
\set ON_ERROR_STOP off
CREATE UNIQUE INDEX CONCURRENTLY one_code ON item (code);
\set ON_ERROR_STOP on
CREATE TABLE alike (LIKE item INCLUDING ALL);
DELETE FROM item WHERE id = 2;
DROP INDEX one_code;
CREATE UNIQUE INDEX CONCURRENTLY one_code ON item (code);
== invalid index repaired by REINDEX
CREATE TABLE item (id int PRIMARY KEY, code text); INSERT INTO item VALUES (1, 'a'), (2, 'a');
\set ON_ERROR_STOP off
CREATE UNIQUE INDEX CONCURRENTLY one_code ON item (code);
\set ON_ERROR_STOP on
DELETE FROM item WHERE id = 2;
REINDEX INDEX one_code;
== maintenance
CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (2), (1);
VACUUM FULL item; ANALYZE item; REINDEX TABLE item; CLUSTER item USING item_pkey; INSERT INTO item VALUES (3);
CREATE INDEX backwards ON item (id DESC); CLUSTER item USING backwards; CLUSTER item USING backwards; CLUSTER;
== clustering a partitioned table (since 15)
CREATE TABLE reading (n int PRIMARY KEY) PARTITION BY RANGE (n);
CREATE TABLE low PARTITION OF reading FOR VALUES FROM (0) TO (10);
CLUSTER reading USING reading_pkey;
"""
)
def test_wherever_it_runs(pair, script):
    pair.pub.sql(script)
    pair.converge()


@scripts(
    r"""
== search path
CREATE SCHEMA front; CREATE SCHEMA back;
CREATE TYPE front.size AS ENUM ('s'); CREATE TYPE back.size AS ENUM ('l');
SET search_path = absent, back, front;
CREATE TABLE shirt (size size PRIMARY KEY DEFAULT 'l');
== empty search path
SELECT set_config('search_path', '', false);
CREATE TABLE public.shirt (id int PRIMARY KEY);
== schema of the user
CREATE SCHEMA AUTHORIZATION alice;
SET ROLE alice; CREATE TABLE mine (id int PRIMARY KEY); INSERT INTO mine VALUES (1);
RESET ROLE; CREATE TABLE mine (id int PRIMARY KEY);
== security definer
CREATE SCHEMA vault AUTHORIZATION alice;
SET ROLE alice;
CREATE FUNCTION open_box() RETURNS void SECURITY DEFINER SET search_path = vault LANGUAGE sql AS 'CREATE TABLE box ()';
SET ROLE bob; SELECT open_box();
== session user and current user
CREATE TABLE a (); CREATE TABLE b ();
GRANT SELECT ON a TO alice WITH GRANT OPTION;
SET ROLE alice; CREATE TABLE c (); GRANT SELECT ON c TO SESSION_USER;
CREATE POLICY mine ON c TO SESSION_USER, CURRENT_USER USING (true);
GRANT SELECT ON a TO bob;
== dates, times and intervals
SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kathmandu'; SET IntervalStyle = sql_standard;
SET timezone_abbreviations = 'Australia';
CREATE TABLE slot (d date DEFAULT '03/04/2020', t timestamptz DEFAULT '2020-01-01 12:00',
                   z timestamptz DEFAULT '2020-01-01 12:00 EAST', i interval DEFAULT '-1 2:03:04');
== string and array syntax
SET standard_conforming_strings = off; SET escape_string_warning = off; SET array_nulls = off;
SET transform_null_equals = on; SET xmloption = document;
CREATE TABLE odd (s text DEFAULT 'a\tb\'c', a text[] DEFAULT '{NULL}', CHECK (s = NULL OR true));
== unchecked function body
SET check_function_bodies = off;
CREATE FUNCTION early() RETURNS int LANGUAGE sql AS 'SELECT n FROM not_yet';
== storage defaults
CREATE ACCESS METHOD heap_too TYPE TABLE HANDLER heap_tableam_handler;
SET default_table_access_method = heap_too;
CREATE TABLE stored (n int PRIMARY KEY);
== SET FROM CURRENT
SET work_mem = '13MB'; SET search_path = public, pg_temp;
CREATE FUNCTION tuned() RETURNS int SET work_mem FROM CURRENT SET search_path FROM CURRENT LANGUAGE sql AS 'SELECT 1';
== the literal now
CREATE TABLE since (t timestamptz DEFAULT 'now', d timestamp CHECK (d > 'now'));
CREATE VIEW born AS SELECT 'now'::timestamptz AS at;
== partition bound from an expression
CREATE TABLE log (at timestamptz, n float8) PARTITION BY RANGE (at);
CREATE TABLE recent PARTITION OF log FOR VALUES FROM (now()) TO (clock_timestamp() + random() * interval '1 day');
CREATE TABLE older (LIKE log);
ALTER TABLE log ATTACH PARTITION older FOR VALUES FROM (MINVALUE) TO (now() - interval '1 day');
== settings do not outlast their statement
CREATE SCHEMA side AUTHORIZATION alice;
BEGIN;
SET LOCAL ROLE alice; SET LOCAL search_path = side; SET LOCAL DateStyle = 'German, DMY';
CREATE TABLE first (d date PRIMARY KEY DEFAULT '01.02.2020');
RESET ROLE; RESET search_path; RESET DateStyle;
CREATE TABLE second (d date PRIMARY KEY DEFAULT '01/02/2020');
INSERT INTO second DEFAULT VALUES;
COMMIT;
"""
)
@pytest.mark.versions
def test_keeps_its_meaning(pair, script):
    pair.pub.sql(script)
    pair.converge()


@scripts(
    """
== one DROP of both kinds
CREATE TEMP TABLE scratch (); CREATE TABLE a (); CREATE TABLE b ();
DROP TABLE a, scratch, b;
== one GRANT on both kinds
CREATE TEMP TABLE scratch (); CREATE TABLE a ();
GRANT SELECT ON scratch, a TO bob;
== temporary table hides a permanent one
CREATE TABLE twin (id int PRIMARY KEY); CREATE TEMP TABLE twin (id int);
ALTER TABLE twin ADD only_here int; CREATE INDEX ON twin (id); COMMENT ON TABLE twin IS 'temporary';
GRANT SELECT ON twin TO bob; ALTER TABLE twin RENAME id TO n; DROP TABLE twin;
ALTER TABLE twin ADD everywhere int;
== pg_temp first on the path
SET search_path = pg_temp, public;
CREATE TABLE scratch (id int); CREATE TABLE public.real (id int PRIMARY KEY);
== permanent table LIKE a temporary one
CREATE TEMP TABLE draft (id int PRIMARY KEY, label text NOT NULL DEFAULT 'x' CHECK (label <> ''), UNIQUE (label));
COMMENT ON COLUMN draft.label IS 'copied';
CREATE TABLE final (LIKE draft INCLUDING ALL, extra int);
INSERT INTO final VALUES (1);
== cascade reaches a temporary view
CREATE TABLE base (id int); CREATE TEMP VIEW peek AS TABLE base; DROP TABLE base CASCADE;
"""
)
def test_temporary_beside_permanent(pair, script):
    pair.pub.sql(script)
    pair.converge()


@pytest.mark.parametrize(
    "rebuild",
    [
        "TRUNCATE t",
        "TRUNCATE t CASCADE",
        "VACUUM FULL t",
        "CLUSTER t USING t_pkey",
        "ALTER TABLE t ALTER n TYPE bigint",
        "ALTER TABLE t ADD luck float8 DEFAULT random()",
        "ALTER TABLE t SET UNLOGGED",
        "ALTER TABLE t ALTER id TYPE bigint",
        "ALTER TABLE t ADD twice int GENERATED ALWAYS AS (n * 2) STORED",
        "GRANT TRUNCATE ON t TO alice; SET ROLE alice; TRUNCATE t",
        "REVOKE CREATE ON SCHEMA public FROM PUBLIC; ALTER TABLE t OWNER TO bob; TRUNCATE t",
    ],
)
def test_invalid_index_that_a_rebuild_makes_valid(pair, rebuild):
    pair.pub.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 1)")
    pair.pub.fails("CREATE INDEX CONCURRENTLY inverse ON t ((1 / n))")
    pair.pub.sql(f"DELETE FROM t WHERE n = 0; VACUUM t; {rebuild}")
    pair.pub.sql("CREATE TABLE next_event ()")
    pair.converge()
    assert pair.sub.has("inverse")


def test_temporary_objects_make_no_event(pair):
    pair.pub.sql(
        """CREATE TEMP TABLE t (id serial PRIMARY KEY); ALTER TABLE t ADD r float8 DEFAULT random();
           CREATE INDEX ON t (r); CREATE VIEW implied AS TABLE t; CREATE TEMP SEQUENCE s; COMMENT ON TABLE t IS 'x';
           CREATE FUNCTION pg_temp.f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
           CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION pg_temp.f();
           CREATE POLICY p ON t USING (true); CREATE RULE r AS ON DELETE TO t DO INSTEAD NOTHING;
           CREATE TYPE pg_temp.e AS ENUM ('a'); CREATE TEMP TABLE u AS SELECT 1 AS n; SELECT 1 AS n INTO TEMP v;
           DROP TRIGGER g ON t; DROP POLICY p ON t; GRANT ALL ON t TO bob; DROP TABLE t CASCADE; DISCARD TEMP"""
    )
    assert pair.events() == []


def test_lasting_dependency_on_a_temporary_object_is_refused(pair):
    error = pair.pub.fails("CREATE TYPE pg_temp.mood AS ENUM ('ok'); CREATE TABLE diary (m pg_temp.mood)")
    assert "temporary" in error.message and error.hint
    pair.converge()


def test_rolled_back_ddl_leaves_nothing(pair):
    pair.pub.sql("BEGIN; CREATE TABLE never (n int); INSERT INTO never VALUES (1); ROLLBACK")
    pair.converge()
    assert pair.events() == [] and pair.outcomes() == []


def test_one_query_string_gives_one_event_for_each_statement(pair):
    statements = ["CREATE TABLE t (n serial PRIMARY KEY)", "INSERT INTO t DEFAULT VALUES", "ALTER TABLE t ADD m int"]
    pair.pub.connect().execute(" ;\n".join(statements))
    pair.converge()
    assert [event.ddl_text for event in pair.events()] == statements[::2]
    assert pair.outcomes() == ["applied", "applied"]


@pytest.mark.parametrize("protocol", ["extended", "prepared"])
def test_extended_protocol(pair, protocol):
    script = """DROP TABLE IF EXISTS t;
                CREATE TABLE t (n int PRIMARY KEY);
                INSERT INTO t VALUES (:client_id);
                ALTER TABLE t ADD m int DEFAULT 1;"""
    pair.pub.node.installation.run("pgbench", "-n", "-t3", "-M", protocol, "-f-", pair.pub.dsn, input=script)
    pair.converge()
    assert [event.command_tag for event in pair.events()].count("ALTER TABLE") == 3


def test_event_describes_its_statement(pair):
    pair.pub.sql("SET search_path = public, other; CREATE TABLE t (n int PRIMARY KEY)", user="alice")
    pair.converge()
    [event] = pair.events()
    assert (event.command_tag, event.role_name, event.dialect) == ("CREATE TABLE", "alice", "postgres")
    assert event.search_path.replace(" ", "").startswith("public")
    assert event.logical_database is None and event.context["format"] == 3
    assert pair.sub.records("SELECT * FROM ddlrepl.ddl_events WHERE id = %s", event.id) == [event]


@pytest.mark.parametrize("first", ["CREATE TABLE t (n int)", "DO 'BEGIN CREATE TABLE t (n int); END'"])
def test_session_older_than_publish_is_captured_or_told(lab, first):
    pair = lab.link()
    old = pair.pub.connect()
    old.execute("SELECT 1")
    pair.publish()
    pair.subscribe()
    try:
        old.execute(first)
    except psycopg2.Error as error:
        assert not lab.preload and first.startswith("DO") and error.diag.message_hint
        old.execute(first)
    old.execute("INSERT INTO t VALUES (1); ALTER TABLE t ADD m int; INSERT INTO t VALUES (2, 2)")
    pair.converge()


@pytest.mark.once
@pytest.mark.parametrize(
    "first",
    [
        "ALTER TABLE t ADD PRIMARY KEY (n)",
        "ALTER TABLE t ADD at timestamptz DEFAULT now(), ADD luck float8 DEFAULT random()",
        "ALTER TABLE t ALTER n TYPE float8 USING random()",
        "ALTER TABLE t RENAME TO u",
        "ALTER TABLE p DETACH PARTITION part CONCURRENTLY",
        "CREATE TABLE today PARTITION OF p FOR VALUES IN (now())",
        "CREATE TABLE u AS SELECT n, random() FROM t",
        "CREATE INDEX CONCURRENTLY ON t (n)",
        "GRANT SELECT ON t TO SESSION_USER, bob",
        "DROP TABLE t, p",
    ],
)
def test_statement_that_loads_the_library(lab, first):
    pair = lab.link(lab.database(lab.node(shared_preload_libraries="")))
    pair.both(
        """CREATE TABLE t (n int); CREATE TABLE p (at timestamptz PRIMARY KEY) PARTITION BY LIST (at);
           CREATE TABLE part PARTITION OF p FOR VALUES IN ('2000-01-01')"""
    )
    old = pair.pub.connect()
    old.execute("INSERT INTO t VALUES (1), (2)")
    pair.publish()
    pair.subscribe()
    pair.catch_up()
    old.execute(first)
    pair.converge()
    assert [event.ddl_text for event in pair.events()] == [first]


@pytest.mark.parametrize("name", ["a_before_ddlrepl", "z_after_ddlrepl"])
@pytest.mark.parametrize("mode", ["ENABLE", "ENABLE ALWAYS"])
def test_event_trigger_of_a_user_has_its_effects_once(pair, name, mode):
    pair.pub.sql(
        f"""CREATE TABLE audit (id serial PRIMARY KEY, object text);
            CREATE FUNCTION stamp() RETURNS event_trigger LANGUAGE plpgsql AS $$
            DECLARE made text := (SELECT min(object_identity) FROM pg_event_trigger_ddl_commands()
                                  WHERE object_type = 'table');
            BEGIN
              EXECUTE format('ALTER TABLE %s ADD stamped bool', made);
              INSERT INTO public.audit (object) VALUES (made);
            END $$;
            CREATE EVENT TRIGGER {name} ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION stamp();
            ALTER EVENT TRIGGER {name} {mode};
            CREATE TABLE watched (n int PRIMARY KEY);
            INSERT INTO watched VALUES (1, true)"""
    )
    pair.converge()
    assert pair.sub.column("SELECT object FROM audit") == ["public.watched"]


def test_replay_leaves_the_worker_as_it_found_it(pair):
    pair.pub.sql(
        """CREATE TABLE probe (n int PRIMARY KEY);
           CREATE FUNCTION report() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             RAISE LOG 'worker state: %', (current_user, current_setting('search_path'), current_setting('TimeZone'),
               current_setting('DateStyle'), current_setting('lock_timeout'), now() > '2001-01-01');
             RETURN NEW;
           END $$;
           CREATE TRIGGER report BEFORE INSERT ON probe FOR EACH ROW EXECUTE FUNCTION report();
           ALTER TABLE probe ENABLE REPLICA TRIGGER report"""
    )
    start = pair.sub.node.log_position()
    pair.pub.sql(
        """BEGIN; INSERT INTO probe VALUES (1);
           SET ROLE alice; SET TimeZone = 'Asia/Tokyo'; SET DateStyle = German; CREATE TABLE t (); RESET ROLE;
           INSERT INTO probe VALUES (2); COMMIT"""
    )
    pair.converge()
    before, after = [line.split("state: ")[1] for line in pair.sub.node.log(start).splitlines() if "state: " in line]
    assert before == after


def test_transactions_that_commit_out_of_order(pair):
    slow = pair.pub.connect()
    slow.execute("BEGIN; CREATE TABLE began_first (n int PRIMARY KEY); INSERT INTO began_first VALUES (1)")
    pair.pub.sql("CREATE TABLE ended_first (n int PRIMARY KEY)")
    pair.catch_up()
    slow.execute("COMMIT")
    pair.converge()
    assert pair.outcomes() == ["applied", "applied"]


def test_database_that_is_not_published_is_left_alone(lab):
    database = lab.database()
    said = database.notices(
        """CREATE EXTENSION ddlrepl; CREATE PUBLICATION plain FOR ALL TABLES;
           CREATE TABLE keyless (j json); CREATE TABLE copy AS SELECT 1 AS n;
           CREATE TYPE pg_temp.mood AS ENUM ('ok'); CREATE TABLE diary (m pg_temp.mood)"""
    )
    assert said == ""
    assert database.value("SELECT count(*) FROM ddlrepl.ddl_events") == 0
    assert database.value("SELECT relreplident FROM pg_class WHERE relname = 'copy'") == "d"


@pytest.mark.once
def test_publish_needs_logical_wal(lab):
    database = lab.database(lab.node(wal_level="replica"))
    error = database.fails("CREATE EXTENSION ddlrepl; CREATE PUBLICATION p FOR ALL TABLES; SELECT ddlrepl.publish('p')")
    assert "wal_level" in error.message + error.hint and error.hint


def test_renaming_a_toast_table_stays_local(pair):
    pair.pub.sql("CREATE TABLE t (id int PRIMARY KEY, v text)")
    toast = pair.pub.value("SELECT reltoastrelid::regclass::text FROM pg_class WHERE oid = 't'::regclass")
    pair.pub.sql(
        f"""SET allow_system_table_mods = on;
            ALTER INDEX {toast}_index RENAME TO wide_index; ALTER TABLE {toast} RENAME TO wide"""
    )
    pair.converge()
    assert [event.command_tag for event in pair.events()] == ["CREATE TABLE"]
