"""A partial scope brings what its objects need, and a schema that is added later brings all that it holds."""

import pytest

from command import clone, diff, differences, skip_unless_clonable

pytestmark = [pytest.mark.once, pytest.mark.versions]

COMMON = """
    CREATE SCHEMA common AUTHORIZATION alice; GRANT USAGE ON SCHEMA common TO bob; SET ROLE alice;
    CREATE TYPE common.mood AS ENUM ('ok', 'it''s'); COMMENT ON TYPE common.mood IS 'c';
    CREATE FUNCTION common.half(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 / 2';
    CREATE FUNCTION common.small(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN common.half($1) < 9;
    END';
    REVOKE ALL ON FUNCTION common.half FROM PUBLIC; GRANT EXECUTE ON FUNCTION common.half TO bob;
    CREATE DOMAIN common.size AS int DEFAULT 1 NOT NULL CHECK (common.small(VALUE));
    CREATE COLLATION common.plain (locale = 'C');
    CREATE TYPE common.pair AS (m common.mood[], s common.size, t text COLLATE common.plain);
    CREATE TYPE common.span AS RANGE (subtype = float8, subtype_diff = float8mi);
    CREATE SEQUENCE common.numbers START 5;
    CREATE FUNCTION common.touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE FUNCTION common.unused() RETURNS int LANGUAGE sql AS 'SELECT 1'; RESET ROLE;"""
USER = """
    CREATE TABLE sales.t (id int PRIMARY KEY DEFAULT nextval('common.numbers'), p common.pair,
        r common.span_multirange);
    CREATE TRIGGER touch BEFORE UPDATE ON sales.t FOR EACH ROW EXECUTE FUNCTION common.touch();
    INSERT INTO sales.t (p, r) VALUES ('({ok},2,x)', '{[1,2]}');"""
CHANGES = """
    ALTER TYPE common.mood ADD VALUE 'sad'; ALTER TYPE common.pair ADD ATTRIBUTE n int;
    CREATE FUNCTION common.limit() RETURNS int IMMUTABLE LANGUAGE sql RETURN 99;
    CREATE OR REPLACE FUNCTION common.small(int) RETURNS bool IMMUTABLE LANGUAGE sql RETURN $1 < common.limit();
    ALTER DOMAIN common.size SET DEFAULT 2; ALTER SEQUENCE common.numbers INCREMENT 2;
    ALTER SCHEMA common RENAME TO shared; CREATE SCHEMA elsewhere; ALTER TYPE shared.mood SET SCHEMA elsewhere;
    INSERT INTO sales.t (p) VALUES ('({sad},50,x,1)'); SELECT ddlrepl.sync_sequences();"""


@pytest.fixture
def sales(lab):
    return lab.pair("CREATE SCHEMA sales", "", "schemas => '{sales}'")


def is_current(pair):
    pair.converge("sales.t")
    assert diff(pair, "--data").stdout == "no differences\n"
    assert pair.sub.value("SELECT count(*) FROM pg_proc WHERE proname = 'unused'") == 0


def test_needs_are_brought_and_kept_current(sales):
    sales.pub.sql(COMMON + USER)
    is_current(sales)
    sales.pub.sql(CHANGES)
    is_current(sales)
    sales.sub.sql("ALTER TYPE elsewhere.mood ADD VALUE 'own'")
    assert differences(sales) == [("changed", "type", "elsewhere.mood", "labels")]


def test_what_a_clone_has_copied_is_kept_current_even_after_the_list_is_lost(lab):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.pub.sql("CREATE SCHEMA sales;" + COMMON + USER)
    pair.publish("FOR TABLE sales.t")
    clone(pair)
    pair.pub.sql("TRUNCATE ddlrepl.brought")
    pair.pub.sql(CHANGES)
    is_current(pair)


def test_a_type_that_is_replaced_twice_leaves_nothing_behind(sales):
    sales.pub.sql("CREATE TYPE state AS ENUM ('a'); CREATE TABLE sales.t (s state); INSERT INTO sales.t VALUES ('a')")
    for label in "bc":
        sales.pub.sql(
            f"""ALTER TYPE state RENAME TO old; CREATE TYPE state AS ENUM ('a', '{label}');
                ALTER TABLE sales.t ALTER s TYPE state USING s::text::state; DROP TYPE old"""
        )
    is_current(sales)
    assert sales.sub.column("SELECT typname FROM pg_type WHERE typtype = 'e'") == ["state"]


@pytest.mark.extension("citext")
def test_other_ways_to_need_something(sales):
    sales.pub.sql(
        COMMON
        + """CREATE EXTENSION citext; CREATE TABLE sales.t AS SELECT 'ok'::common.mood AS m, 'A'::citext AS c;
             CREATE VIEW sales.v AS SELECT common.half(4);
             CREATE TABLE moved (s common.span); ALTER TABLE moved SET SCHEMA sales;
             ALTER FUNCTION common.touch SET SCHEMA sales;
             CREATE TYPE sales.leaves AS ENUM ('a'); ALTER TABLE sales.t ADD l sales.leaves[];
             ALTER TYPE sales.leaves SET SCHEMA common; ALTER TYPE common.leaves ADD VALUE 'b';
             UPDATE sales.t SET l = '{b}'"""
    )
    is_current(sales)


def test_another_object_of_that_name_stops_replay(sales):
    sales.sub.sql("CREATE TYPE mood AS ENUM ('own'); CREATE TYPE same AS ENUM ('a')")
    sales.pub.sql(
        "CREATE TYPE same AS ENUM ('a'); CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE sales.t (s same, m mood)"
    )
    sales.blocked("type public.mood is entering the subscription, and differs")
    sales.sub.sql("DROP TYPE mood")
    sales.converge("sales.t", patient=True)


def test_what_cannot_be_written_stops_replay_until_it_is_there(sales):
    aggregate = "CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int)"
    sales.pub.sql(f"{aggregate}; CREATE VIEW sales.v AS SELECT total(1)")
    sales.blocked("aggregate public.total(integer) is entering the subscription, and does not exist")
    sales.sub.sql(aggregate)
    sales.catch_up(patient=True)
    assert sales.sub.value("TABLE sales.v") == 1


@pytest.mark.parametrize("how", ["publish", pytest.param("alter", marks=pytest.mark.since(15))])
def test_a_schema_that_is_added_later_arrives_whole(sales, how):
    sales.pub.sql(
        COMMON
        + """CREATE SCHEMA ops AUTHORIZATION bob; CREATE TYPE ops.level AS ENUM ('low');
             CREATE TABLE ops.t (id serial PRIMARY KEY, l ops.level, m common.mood) PARTITION BY RANGE (id);
             CREATE TABLE ops.t1 PARTITION OF ops.t DEFAULT; INSERT INTO ops.t (l) VALUES ('low');
             CREATE TABLE ops.keyless (t int REFERENCES ops.t); INSERT INTO ops.keyless VALUES (1);
             CREATE UNLOGGED TABLE ops.scratch (n int); CREATE SEQUENCE ops.tickets;
             CREATE FUNCTION ops.count() RETURNS bigint LANGUAGE sql RETURN (SELECT count(*) FROM ops.t);
             CREATE VIEW ops.v WITH (security_barrier) AS SELECT ops.count(), * FROM ops.t;
             GRANT SELECT ON ops.v TO alice;
             CREATE VIEW ops.w AS TABLE ops.v; CREATE MATERIALIZED VIEW ops.m AS SELECT id, random() FROM ops.t;
             CREATE INDEX ON ops.m (id); ALTER DEFAULT PRIVILEGES IN SCHEMA ops GRANT SELECT ON TABLES TO alice"""
    )
    sales.pub.sql(
        "SELECT ddlrepl.publish('app', schemas => '{sales, ops}')"
        if how == "publish"
        else "ALTER PUBLICATION app ADD TABLES IN SCHEMA ops"
    )
    sales.pub.sql("INSERT INTO ops.t (l) VALUES ('low'); UPDATE ops.keyless SET t = 2; CREATE TABLE ops.later ()")
    sales.catch_up()
    assert diff(sales, "--data").stdout == "no differences\n"
    assert sales.sub.value("SELECT count(*) FROM ops.w") == 2


def test_what_is_still_needed_of_a_schema_that_is_left_out_stays_current(lab):
    before = "CREATE SCHEMA sales; CREATE SCHEMA common; CREATE TYPE common.mood AS ENUM ('ok')"
    pair = lab.pair(f"{before}; CREATE TABLE sales.t (m common.mood)", "", "schemas => '{sales, common}'")
    pair.pub.sql(
        """SELECT ddlrepl.publish('app', schemas => '{sales}');
           ALTER TYPE common.mood ADD VALUE 'sad'; INSERT INTO sales.t VALUES ('sad')"""
    )
    is_current(pair)


def test_a_change_that_overlaps_the_bringing_is_not_lost(sales):
    sales.pub.sql(COMMON + "CREATE SCHEMA ops; CREATE TABLE ops.t (a int)")
    other = sales.pub.connect()
    for change, bringing in (
        ("ALTER TYPE common.mood ADD VALUE 'sad'", "CREATE TABLE sales.t (p common.pair)"),
        ("CREATE VIEW ops.v AS SELECT 1", "SELECT ddlrepl.publish('app', schemas => '{sales, ops}')"),
    ):
        other.execute(f"BEGIN; {change}")
        assert sales.pub.fails(f"SET lock_timeout = '200ms'; {bringing}").sqlstate == "55P03"
        other.execute("COMMIT")
        sales.pub.sql(bringing)
    is_current(sales)


def test_an_unlogged_table_that_moves_into_the_scope_is_made(sales):
    sales.pub.sql(COMMON + "CREATE UNLOGGED TABLE common.t (id serial PRIMARY KEY, m common.mood)")
    sales.pub.sql("ALTER TABLE common.t SET SCHEMA sales; INSERT INTO sales.t (m) VALUES ('ok')")
    sales.pub.sql("ALTER TABLE sales.t SET LOGGED")
    is_current(sales)
