"""Replay compares what a statement has changed on the two nodes, and leaves alone what a DBA has added."""

import pytest

pytestmark = [pytest.mark.once, pytest.mark.versions]

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v int)"
FUNCTION = "CREATE FUNCTION {}({}) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 1'"

# What both nodes have, what the subscriber then does, the publisher's statement, and what the error must say.
DIFFERENCES = {
    "a grant by a role that is no longer the owner": (
        f"{TABLE}; ALTER TABLE t OWNER TO alice",
        "ALTER TABLE t OWNER TO postgres; GRANT SELECT ON t TO alice",
        "SET ROLE alice; GRANT UPDATE ON t TO bob",
        ["table public.t", "privilege UPDATE for bob", '"granted" on the publisher', '"not granted" here'],
    ),
    "a column's privilege that is not revoked": (
        f"{TABLE}; GRANT SELECT (v) ON t TO bob; ALTER TABLE t OWNER TO alice",
        "ALTER TABLE t OWNER TO postgres; GRANT SELECT ON t TO alice",
        "SET ROLE alice; REVOKE SELECT (v) ON t FROM bob",
        ['column "v" of table public.t', "privilege SELECT for bob", '"granted" here'],
    ),
    "an existing table with another owner": (
        "",
        "CREATE TABLE t (n int); ALTER TABLE t OWNER TO bob",
        "CREATE TABLE IF NOT EXISTS t (n int)",
        ["table public.t", "owner", '"postgres"', '"bob"'],
    ),
    "an existing column with another default": (
        TABLE,
        "ALTER TABLE t ADD w int DEFAULT 7",
        "ALTER TABLE t ADD IF NOT EXISTS w int DEFAULT 5",
        ['column "w" of table public.t', "default", '"5"', '"7"'],
    ),
    "an existing sequence with another increment": (
        "",
        "CREATE SEQUENCE s INCREMENT 2",
        "CREATE SEQUENCE IF NOT EXISTS s",
        ["sequence public.s", "increment", '"1"', '"2"'],
    ),
    "an existing label in another place": (
        "CREATE TYPE e AS ENUM ('a', 'b')",
        "ALTER TYPE e ADD VALUE 'c' BEFORE 'a'",
        "ALTER TYPE e ADD VALUE IF NOT EXISTS 'c'",
        ["type public.e", "labels", '"a,b,c"', '"c,a,b"'],
    ),
    "a view over a column of another type": (
        TABLE,
        "ALTER TABLE t ALTER v TYPE bigint",
        "CREATE VIEW w AS SELECT v FROM t",
        ['column "v" of view public.w', "type", '"integer"', '"bigint"'],
    ),
    "a view that lacks a column": (
        TABLE,
        "ALTER TABLE t DROP v",
        "CREATE VIEW w AS TABLE t",
        ["view public.w", 'column "v"', "none here"],
    ),
    "a call that finds another overload": (
        f"{TABLE}; {FUNCTION.format('f', 'bigint')}",
        f"DROP FUNCTION f; {FUNCTION.format('f', 'int')}",
        "CREATE VIEW w AS SELECT f(v) FROM t",
        ["public.w", "dependencies", "public.f(bigint)", "public.f(integer)"],
    ),
    "a policy whose function is in another schema": (
        f"{TABLE}; CREATE SCHEMA s; {FUNCTION.format('f', '')}",
        "ALTER FUNCTION f SET SCHEMA s",
        "SET search_path = s, public; CREATE POLICY p ON t USING (f() = 1)",
        ["policy p on public.t", "public.f()", "s.f()"],
    ),
    "a foreign key to another primary key": (
        TABLE,
        "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (v)",
        "CREATE TABLE u (r int REFERENCES t)",
        ["u_r_fkey", "referenced key", "public.t (id)", "public.t (v)"],
    ),
    "a child that inherits another check": (
        f"{TABLE}; ALTER TABLE t ADD CONSTRAINT k CHECK (v > 0)",
        "ALTER TABLE t DROP CONSTRAINT k, ADD CONSTRAINT k CHECK (v < 0)",
        "CREATE TABLE u () INHERITS (t)",
        ["k on public.u", "expression", "(v > 0)", "(v < 0)"],
    ),
    "a change that reaches another published table": (
        f"{TABLE}; CREATE TABLE u (id int PRIMARY KEY, v int)",
        "ALTER TABLE u INHERIT t",
        "ALTER TABLE t ADD w int",
        ["table public.u", 'column "w"'],
    ),
    "a view that only the subscriber would lose": (
        TABLE,
        "CREATE VIEW report AS SELECT v FROM t",
        "ALTER TABLE t DROP v CASCADE",
        ["would drop view public.report"],
    ),
    "a column that only the subscriber would lose": (
        f"{TABLE}; CREATE DOMAIN d AS int",
        "ALTER TABLE t ADD mine d",
        "DROP DOMAIN d CASCADE",
        ["would drop table column public.t.mine"],
    ),
}


@pytest.mark.parametrize("name", DIFFERENCES)
def test_difference_stops_replay_until_it_is_approved(pair, name):
    shared, own, statement, words = DIFFERENCES[name]
    if "another published table" in name and pair.pub.node.installation.major != pair.sub.node.installation.major:
        pytest.skip("needs one major version on both sides")
    pair.pub.sql(f"{shared}; GRANT ALL ON SCHEMA public TO alice")
    pair.catch_up()
    pair.sub.sql(own)
    pair.pub.sql(statement)
    status = pair.blocked(words[0])
    assert [word for word in words if word not in status.error] == [], status.error
    assert f"ddlrepl.approve({status.event_id})" in status.hint
    pair.sub.query("SELECT ddlrepl.approve(%s)", status.event_id)
    pair.catch_up(patient=True)
    assert pair.outcomes()[-1] == "approved"


def test_what_a_dba_has_added_raises_no_alarm(pair):
    pair.pub.sql(
        f"""{TABLE}; CREATE TYPE e AS ENUM ('a'); {FUNCTION.format('f', '')};
            CREATE TABLE p (id int, v int) PARTITION BY RANGE (id); CREATE TABLE gone (id int PRIMARY KEY)"""
    )
    pair.catch_up()
    pair.sub.sql(
        """ALTER TABLE t ADD seen timestamptz DEFAULT now(), ALTER v SET DEFAULT 3, ADD CHECK (v > 0);
           CREATE INDEX ON t (v); CREATE INDEX ON gone (id); GRANT SELECT, DELETE ON t TO bob WITH GRANT OPTION;
           ALTER TYPE e ADD VALUE 'mine'; ALTER FUNCTION f OWNER TO bob;
           ALTER TABLE p ADD mine int DEFAULT 1, ADD CHECK (id > 0); CREATE INDEX ON p (v);
           CREATE TABLE my_partition PARTITION OF p FOR VALUES FROM (100) TO (200);
           ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO bob;
           ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC"""
    )
    pair.pub.sql(
        f"""ALTER TABLE t ALTER v TYPE bigint, ADD w int DEFAULT 1; GRANT SELECT, UPDATE ON t TO bob;
            REVOKE ALL ON t FROM bob CASCADE; ALTER TABLE t OWNER TO alice; CREATE VIEW everything AS TABLE t;
            ALTER TYPE e ADD VALUE 'b'; {FUNCTION.format('g', '')};
            {FUNCTION.format('f', '').replace('CREATE', 'CREATE OR REPLACE')};
            CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (100);
            ALTER TABLE p ADD w int DEFAULT 2 CHECK (w > 0), ADD PRIMARY KEY (id);
            CREATE TABLE child () INHERITS (t); DROP TABLE gone CASCADE; ALTER TABLE t DROP v CASCADE;
            GRANT ALL ON SCHEMA public TO postgres; ALTER TABLE t ENABLE ROW LEVEL SECURITY"""
    )
    pair.catch_up()
    assert set(pair.outcomes()) == {"applied"}


def test_settings_of_the_two_sessions_raise_no_alarm(pair):
    pair.pub.sql(
        r"""SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German'; SET IntervalStyle = 'iso_8601';
            SET bytea_output = escape; SET quote_all_identifiers = on; SET extra_float_digits = -5;
            CREATE TABLE t (at timestamptz DEFAULT '1.2.2020 3:00', i interval DEFAULT '1 day',
              b bytea DEFAULT '\x5c00',
                            f float8 DEFAULT '0.123456789012345', j json DEFAULT json_object('{a,b}'),
                            CHECK (extract(year FROM at AT TIME ZONE 'UTC') > 2000)) PARTITION BY RANGE (at);
            CREATE TABLE t1 PARTITION OF t FOR VALUES FROM ('1.1.2020') TO ('1.1.2021')"""
    )
    pair.catch_up()
    assert pair.outcomes() == ["applied"] * 2


def test_event_says_what_its_statement_changed(pair):
    pair.pub.sql(f"{TABLE}; ALTER TABLE t ALTER v TYPE bigint, OWNER TO alice")
    table = pair.events()[-1].context["outcome"]["objects"][0]
    assert (table["identity"], table["changed"]) == ("public.t", {"owner": "alice"})
    assert table["columns"] == {"v": {"changed": {"type": "bigint"}}}
