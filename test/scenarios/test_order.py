"""Statements that run in one order and commit in another, and the locks that ddlrepl adds for them."""

import psycopg2
import pytest
from background import Background, begin

KEYED = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 5)"
TWINS = """CREATE SCHEMA live; CREATE TABLE live.t (id int PRIMARY KEY); CREATE TABLE live.u (id int PRIMARY KEY);
           CREATE SCHEMA next; CREATE TABLE next.t (id int PRIMARY KEY)"""
EXCHANGE = "ALTER SCHEMA live RENAME TO tmp; ALTER SCHEMA next RENAME TO live; ALTER SCHEMA tmp RENAME TO next"
ENUM = "CREATE TYPE e AS ENUM ('a', 'b'); CREATE TABLE t (id int PRIMARY KEY, v e); CREATE TABLE other (id int)"
RELABEL = "ALTER TYPE e RENAME VALUE 'a' TO 'z'"
PATH = "SET search_path = early, public"
HERS = "CREATE SCHEMA s; GRANT ALL ON SCHEMA s TO alice"


def times(factor, name="f"):
    return f"CREATE OR REPLACE FUNCTION {name}(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 * {factor}'"


CALLS_F = "CREATE FUNCTION g(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN public.f($1); END'"

# Each case has a schema, what an open transaction does, and what a second session then commits. In the first group the
# second session overtakes the first; in the other it has to wait.
OVERTAKING = {
    "grant on all tables": (KEYED, "GRANT SELECT ON ALL TABLES IN SCHEMA public TO bob", "CREATE TABLE secret ()"),
    "grant on no table": ("", "GRANT SELECT ON ALL TABLES IN SCHEMA public TO bob", "CREATE TABLE secret ()"),
    "revoke on all routines": (times(1), "REVOKE ALL ON ALL ROUTINES IN SCHEMA public FROM PUBLIC", times(2, "g")),
    "reassign owned": (
        "CREATE TABLE old (id serial); ALTER TABLE old OWNER TO alice; CREATE TABLE new ()",
        "REASSIGN OWNED BY alice TO bob",
        "ALTER TABLE new OWNER TO alice",
    ),
    "drop owned": (
        f"{KEYED}; CREATE TABLE old (); ALTER TABLE old OWNER TO bob; CREATE TABLE new ()",
        "DROP OWNED BY bob",
        "ALTER TABLE new OWNER TO bob; GRANT SELECT ON t TO bob",
    ),
    "like": (KEYED, "CREATE TABLE u (LIKE t INCLUDING ALL, r int REFERENCES u)", "CREATE UNIQUE INDEX ON t (v)"),
    "hidden table": (KEYED, f"{PATH}; CREATE VIEW v AS SELECT id FROM t", "CREATE TABLE early.t (id int)"),
    "hidden target": (KEYED, f"{PATH}; ALTER TABLE t ADD w int", "CREATE TABLE early.t (id int)"),
    "hidden type": (ENUM, f"{PATH}; CREATE TABLE n (v e)", "CREATE TYPE early.e AS ENUM ('x')"),
    "hidden sequence": (
        "CREATE SEQUENCE q",
        f"{PATH}; CREATE TABLE n (v int DEFAULT nextval('q'))",
        "CREATE SEQUENCE early.q",
    ),
    "closer overload": (times(1).replace("(int)", "(bigint)"), "CREATE VIEW v AS SELECT f(1)", times(2)),
    "another tenant": (
        "",
        "CREATE SCHEMA a; ALTER DEFAULT PRIVILEGES IN SCHEMA a GRANT SELECT ON TABLES TO bob; CREATE TABLE a.t ()",
        """CREATE SCHEMA x; ALTER DEFAULT PRIVILEGES IN SCHEMA x GRANT SELECT ON TABLES TO bob; CREATE TABLE x.t ();
           REVOKE ALL ON SCHEMA x FROM PUBLIC; ALTER SCHEMA x RENAME TO b""",
    ),
    "a plain default's function": (
        f"{times(1)}; CREATE TABLE t (id int PRIMARY KEY DEFAULT f(1))",
        "INSERT INTO t DEFAULT VALUES",
        times(2),
    ),
}

WAITING = {
    "grant on a column beside a new owner": (KEYED, "ALTER TABLE t OWNER TO alice", "GRANT UPDATE (v) ON t TO bob"),
    "new owner beside a grant on a column": (KEYED, "GRANT UPDATE (v) ON t TO bob", "ALTER TABLE t OWNER TO alice"),
    "grant on a column of what is reassigned": (
        f"{KEYED}; ALTER TABLE t OWNER TO alice",
        "GRANT UPDATE (v) ON t TO PUBLIC",
        "REASSIGN OWNED BY alice TO bob",
    ),
    "index that becomes a constraint": (
        f"{KEYED}; CREATE UNIQUE INDEX one_v ON t (v)",
        "ALTER TABLE t ADD UNIQUE USING INDEX one_v",
        "ALTER INDEX one_v RENAME TO other",
    ),
    "drop of a table that is being renamed": (
        "CREATE TABLE early.t (); CREATE TABLE t ()",
        "ALTER TABLE early.t RENAME TO old",
        f"{PATH}; DROP TABLE t",
    ),
    "function that is replaced twice": (times(1), times(2), times(3)),
    "table that moves twice": (
        f"CREATE SCHEMA late; {KEYED}",
        "ALTER TABLE t SET SCHEMA early",
        f"{PATH}; ALTER TABLE t SET SCHEMA late",
    ),
    "default privileges after a table": ("", KEYED, "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO bob"),
    "table after default privileges": (
        "",
        "ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO bob",
        KEYED,
    ),
    "default privileges of a role that goes": (
        "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO bob",
        KEYED,
        "DROP OWNED BY bob",
    ),
    "schema of what is reassigned": (
        f"CREATE SCHEMA s; {times(1, 's.f')}; ALTER FUNCTION s.f OWNER TO alice",
        "REASSIGN OWNED BY alice TO bob",
        "ALTER SCHEMA s RENAME TO z",
    ),
    "schema privilege in use": (HERS, "SET ROLE alice; CREATE TABLE s.t ()", "REVOKE CREATE ON SCHEMA s FROM alice"),
    "table privilege in use": (
        f"{KEYED}; GRANT REFERENCES ON t TO alice",
        "SET ROLE alice; CREATE TABLE r (id int REFERENCES t)",
        "REVOKE ALL ON ALL TABLES IN SCHEMA public FROM alice",
    ),
    "ownership in use": (
        "CREATE SCHEMA s AUTHORIZATION alice",
        "SET ROLE alice; CREATE TABLE s.t ()",
        "ALTER SCHEMA s OWNER TO bob",
    ),
    "function of a conversion": (f"{KEYED}; {times(100)}", "ALTER TABLE t ALTER v TYPE bigint USING f(v)", times(9)),
    "function behind a new generated column": (
        f"{KEYED}; {times(100)}; {CALLS_F}",
        "ALTER TABLE t ADD w int GENERATED ALWAYS AS (g(v)) STORED",
        times(9),
    ),
    "function behind a writer's generated column": (
        f"{times(100)}; {CALLS_F}; CREATE TABLE t (id int PRIMARY KEY, w int GENERATED ALWAYS AS (g(id)) STORED)",
        "INSERT INTO t VALUES (1)",
        times(9),
    ),
    "renamed function": (times(1), "CREATE VIEW v AS SELECT f(1)", "ALTER FUNCTION f RENAME TO g"),
    "domain default": (
        f"{KEYED}; CREATE DOMAIN d int DEFAULT 1",
        "ALTER TABLE t ADD w d",
        "ALTER DOMAIN d SET DEFAULT 2",
    ),
    "domain check": (
        "CREATE DOMAIN d int; CREATE TABLE t (id d PRIMARY KEY)",
        "INSERT INTO t VALUES (0)",
        "ALTER DOMAIN d ADD CHECK (VALUE > 0) NOT VALID",
    ),
    "schemas beside a writer": (TWINS, "INSERT INTO live.t VALUES (1)", EXCHANGE),
    "schemas beside a statement": (TWINS, "CREATE VIEW v AS TABLE live.t", EXCHANGE),
    "enum label": (ENUM, "INSERT INTO t VALUES (1, 'a')", RELABEL),
    "enum label in a view": (ENUM, "CREATE VIEW w AS SELECT id FROM t WHERE v = 'a'", RELABEL),
    "enum label in a new table": (f"{ENUM}; INSERT INTO t VALUES (1, 'a')", "CREATE TABLE n AS TABLE t", RELABEL),
    "enum label deep in a value": (
        f"{ENUM}; CREATE DOMAIN d e[]; CREATE TYPE c AS (x d); CREATE TABLE u (id int PRIMARY KEY, v c)",
        "INSERT INTO u VALUES (1, ROW('{a}'))",
        RELABEL,
    ),
    "composite type": (
        "CREATE TYPE c AS (x int); CREATE TABLE t (id int PRIMARY KEY, v c)",
        "INSERT INTO t VALUES (1, ROW(1))",
        "ALTER TYPE c ADD ATTRIBUTE y int",
    ),
    "row type": (
        f"{KEYED}; CREATE TABLE u (id int PRIMARY KEY, v t)",
        "INSERT INTO u VALUES (1, '(1,2)')",
        "ALTER TABLE t DROP v",
    ),
}


@pytest.mark.parametrize("name", [*OVERTAKING, *WAITING])
def test_overlapping_statements_converge(pair, name):
    schema, first, second = OVERTAKING.get(name) or WAITING[name]
    pair.pub.sql(f"CREATE SCHEMA early; {schema}")
    session = begin(pair.pub, first)
    other = Background(pair.pub, second)
    assert other.waits() == (name in WAITING)
    session.execute("COMMIT")
    other.finish()
    if name.startswith("function behind a") and name.endswith("generated column"):
        pair.sub.sql(f"SELECT ddlrepl.approve({pair.blocked('no longer gives').event_id})")
        pair.catch_up(patient=True)
    pair.converge()


def test_membership_in_use_is_revoked_afterwards(lab):
    pair = lab.pair(arguments="roles => true")
    pair.pub.sql("CREATE ROLE staff ROLE alice; CREATE SCHEMA s AUTHORIZATION staff")
    session = begin(pair.pub, "SET ROLE alice; CREATE TABLE s.t ()")
    revoke = Background(pair.pub, "REVOKE staff FROM alice")
    session.execute("COMMIT")
    revoke.finish()
    pair.converge()


def test_tenants_whose_roles_are_joined_and_left_do_not_wait(lab):
    pair = lab.pair(arguments="roles => true")
    provision = "CREATE ROLE {0}; GRANT {0} TO postgres; CREATE SCHEMA AUTHORIZATION {0}; REVOKE {0} FROM postgres"
    session = begin(pair.pub, provision.format("north"))
    assert not Background(pair.pub, provision.format("south")).waits()
    session.execute("COMMIT")
    pair.converge()


@pytest.mark.parametrize(
    "first, added",
    [
        ("GRANT SELECT ON s.t TO bob", "TABLE s.t"),
        pytest.param("CREATE TABLE s.u (id int PRIMARY KEY)", "TABLES IN SCHEMA s", marks=pytest.mark.since(15)),
    ],
    ids=["grant", "new table"],
)
def test_scope_widens_beside_a_statement_outside_it(lab, first, added):
    pair = lab.pair(scope="")
    pair.pub.sql("CREATE SCHEMA s; CREATE TABLE s.t (id int PRIMARY KEY)")
    session = begin(pair.pub, first)
    widen = Background(pair.pub, f"ALTER PUBLICATION app ADD {added}")
    session.execute("COMMIT")
    widen.finish()
    pair.converge()


def test_root_is_renamed_beside_a_partition_s_writer(lab):
    pair = lab.pair(scope="FOR ALL TABLES WITH (publish_via_partition_root)")
    pair.pub.sql("CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE c PARTITION OF p DEFAULT")
    session = pair.pub.connect()
    session.execute("INSERT INTO c VALUES (0)")  # Only a session's first write locks the parent.
    session.execute("BEGIN; INSERT INTO c VALUES (1)")
    rename = Background(pair.pub, "ALTER TABLE p RENAME TO q")
    session.execute("COMMIT")
    rename.finish()
    pair.converge()


def test_rows_follow_exchanged_schemas(pair):
    pair.pub.sql(f"{TWINS}; INSERT INTO live.t VALUES (0); INSERT INTO next.t VALUES (10); {EXCHANGE}")
    pair.catch_up()
    pair.sub.sql("ANALYZE")  # This makes the worker look its tables up by name again.
    pair.pub.sql("INSERT INTO live.t VALUES (11); UPDATE live.t SET id = 12 WHERE id = 10")
    pair.converge()


def test_no_lock_is_held_while_another_is_awaited(pair):
    pair.pub.sql(TWINS)
    writer = begin(pair.pub, "INSERT INTO live.u VALUES (1)")
    exchange = Background(pair.pub, EXCHANGE)
    assert not Background(pair.pub, "INSERT INTO live.t VALUES (1)", writer).waits()
    writer.execute("COMMIT")
    exchange.finish()
    pair.converge()


@pytest.mark.parametrize("waits_first", ["application", "migration"])
def test_the_migration_is_the_victim_of_a_deadlock(pair, waits_first):
    pair.pub.sql(ENUM)
    sessions = {"application": begin(pair.pub, "INSERT INTO other VALUES (1)"), "migration": begin(pair.pub, RELABEL)}
    statements = {"application": "INSERT INTO t VALUES (1, 'b')", "migration": "ALTER TABLE other ADD v int"}
    order = sorted(sessions, key=lambda name: name != waits_first)
    running = {name: Background(pair.pub, statements[name], sessions[name]) for name in order}
    with pytest.raises(psycopg2.errors.DeadlockDetected):
        running["migration"].finish()
    running["application"].finish()
    sessions["application"].execute("COMMIT")
    pair.converge()


def test_a_statement_without_the_right_takes_no_lock(pair):
    pair.pub.sql(ENUM)
    begin(pair.pub, "INSERT INTO t VALUES (1, 'a')")
    assert pair.pub.fails(RELABEL, user="alice").sqlstate == "42501"


def test_grant_on_all_routines_takes_an_extension_as_a_whole(pair):
    pair.pub.sql("CREATE EXTENSION citext; CREATE FUNCTION ours() RETURNS int RETURN 1")
    pair.catch_up()
    pair.sub.sql(
        """CREATE FUNCTION newer() RETURNS int RETURN 1; ALTER EXTENSION citext ADD FUNCTION newer();
           CREATE FUNCTION mine() RETURNS int RETURN 1"""
    )
    pair.pub.sql("GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO bob")
    pair.catch_up()
    granted = "SELECT proname FROM pg_proc WHERE proname = ANY (%s) AND proacl::text ~ 'bob=' ORDER BY 1"
    assert pair.sub.column(granted, ["citext_eq", "mine", "newer", "ours"]) == ["citext_eq", "newer", "ours"]


def test_statements_on_all_objects_spare_the_subscriber_s_own(pair):
    pair.pub.sql(f"{KEYED}; ALTER TABLE t OWNER TO alice")
    pair.catch_up()
    pair.sub.sql("CREATE VIEW mine AS SELECT 1; ALTER VIEW mine OWNER TO alice; ALTER TABLE t ADD mine serial")
    pair.sub.sql("CREATE DATABASE only_here OWNER alice; GRANT CREATE ON TABLESPACE pg_default TO alice")
    pair.pub.sql(
        "GRANT SELECT ON ALL TABLES IN SCHEMA public TO bob; REASSIGN OWNED BY alice TO bob; DROP OWNED BY alice"
    )
    pair.catch_up()
    owners = """SELECT objid::regclass::text, refobjid::regrole::text
                FROM pg_shdepend JOIN pg_database d ON d.oid = dbid
                WHERE datname = current_database() AND deptype = 'o' ORDER BY 1"""
    assert pair.sub.query(owners) == [("mine", "alice"), ("t", "bob"), ("t_mine_seq", "bob")]
    assert not pair.sub.value("SELECT has_table_privilege('bob', 'mine', 'SELECT')")
    assert pair.sub.value("SELECT datdba::regrole::text FROM pg_database WHERE datname = 'only_here'") == "alice"
    assert pair.sub.value("SELECT has_tablespace_privilege('alice', 'pg_default', 'CREATE')")
    pair.sub.sql("REVOKE CREATE ON TABLESPACE pg_default FROM alice")


def test_like_leaves_out_what_the_subscriber_has_added(pair):
    pair.pub.sql(KEYED)
    pair.catch_up()
    pair.sub.sql("CREATE INDEX mine ON t (v)")
    pair.pub.sql(
        "CREATE TEMP TABLE draft (n int); CREATE TABLE u (LIKE t INCLUDING ALL, LIKE draft, r int REFERENCES t)"
    )
    pair.catch_up()
    pair.sub.sql("DROP INDEX mine")
    pair.converge()


@pytest.mark.parametrize(
    "column, change",
    [
        ("serial", "ALTER SEQUENCE t_id_seq MINVALUE 1000 START 1000"),
        ("int GENERATED ALWAYS AS IDENTITY", "ALTER TABLE t ALTER id SET MINVALUE 1000 SET START 1000"),
    ],
    ids=["serial", "identity"],
)
def test_bounds_move_past_the_subscriber_s_position(pair, column, change):
    pair.pub.sql(
        f"CREATE TABLE t (id {column} PRIMARY KEY); INSERT INTO t SELECT FROM generate_series(1, 1001); {change}"
    )
    pair.converge()


@pytest.mark.since(18)
def test_default_privileges_on_large_objects(lab):
    pair = lab.pair()
    pair.pub.sql("CREATE PUBLICATION part; SELECT ddlrepl.publish('part', schemas => '{public}')")
    pair.pub.sql("ALTER DEFAULT PRIVILEGES GRANT SELECT ON LARGE OBJECTS TO bob")
    pair.converge()
