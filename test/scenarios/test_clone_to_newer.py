"""A clone to a later major version carries the schema, or check has named what is in the way."""

import signal

import pytest

from command import check, clone, diff, finish, start, switchover, turned_round

pytestmark = [pytest.mark.once, pytest.mark.versions]

DATABASES = "SELECT datname FROM pg_database ORDER BY 1"
INDEXED = """CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
             CREATE FUNCTION inner_one(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1';"""


@pytest.fixture
def upgrade(lab):
    if not lab.publisher.major < 16 < 18 <= lab.subscriber.major:
        pytest.skip("needs a publisher before PostgreSQL 16, and a subscriber from 18 on")
    return lab.link()


def test_names_and_privileges_that_only_the_new_version_has(upgrade):
    upgrade.pub.sql(
        """CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL); CREATE TABLE child () INHERITS (t);
           ALTER TABLE t ADD CONSTRAINT t_v_not_null CHECK (v > 0) NOT VALID; GRANT ALL ON t TO bob;
           CREATE UNLOGGED TABLE p (id int) PARTITION BY HASH (id);
           SET ROLE alice; CREATE MATERIALIZED VIEW m AS SELECT 1 AS n; REVOKE ALL ON m FROM alice"""
    )
    clone(upgrade, "--create")
    upgrade.pub.sql("REFRESH MATERIALIZED VIEW m", "alice")
    upgrade.catch_up()
    diff(upgrade)
    assert not upgrade.sub.value("SELECT has_table_privilege('bob', 't', 'MAINTAIN')")


@pytest.mark.extension("earthdistance")
def test_index_whose_function_relies_on_the_search_path(upgrade):
    upgrade.pub.sql(
        """CREATE EXTENSION earthdistance CASCADE; CREATE TABLE spot (id int PRIMARY KEY, lat float8, kind regclass);
           CREATE INDEX ON spot USING gist (ll_to_earth(lat, 2)); INSERT INTO spot VALUES (1, 48, 'spot')"""
    )
    check(upgrade, "--create")
    clone(upgrade, "--create")
    upgrade.pub.sql("INSERT INTO spot VALUES (2, 40)")
    diff(upgrade, "--data", "--live")
    switchover(upgrade)


@pytest.mark.extension("pg_stat_statements")
def test_extension_keeps_its_version_for_a_view_of_its_row_type(upgrade):
    upgrade.pub.sql(
        """CREATE EXTENSION pg_stat_statements;
           CREATE FUNCTION busy() RETURNS SETOF pg_stat_statements LANGUAGE sql AS 'TABLE public.pg_stat_statements';
           CREATE VIEW busy_queries AS SELECT * FROM busy()"""
    )
    clone(upgrade, "--create")
    diff(upgrade)


CALLER = "CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE {}; CREATE INDEX doomed ON t (f(id))"
REFUSED = {
    "VIEW public doomed": """CREATE VIEW doomed AS SELECT checkpoints_timed FROM pg_stat_bgwriter;
                             CREATE VIEW above AS TABLE doomed""",
    "INDEX public doomed": INDEXED + CALLER.format("sql AS 'SELECT inner_one($1)'"),
    "public.t could take no rows": INDEXED + CALLER.format("plpgsql AS 'BEGIN RETURN inner_one($1); END'"),
    "public.child.v would differ": """CREATE TABLE t (v int NOT NULL); CREATE TABLE child () INHERITS (t);
                                      ALTER TABLE child ALTER v DROP NOT NULL""",
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_the_new_version_refuses_is_named_beforehand(upgrade, words):
    upgrade.pub.sql(REFUSED[words])
    before = upgrade.sub.column(DATABASES)
    report = check(upgrade, "--create", status=1).stdout
    errors = [line for line in report.splitlines() if line.startswith("error: ")]
    assert len(errors) == 1 and words in errors[0], report
    assert "Nothing has been changed" in clone(upgrade, "--create", status=2).stderr
    assert upgrade.sub.column(DATABASES) == before
    assert upgrade.pub.query("TABLE pg_publication") == []


def test_the_scratch_database_outlasts_neither_an_interrupt_nor_the_next_run(upgrade):
    upgrade.pub.sql(
        "CREATE ROLE unknown; CREATE TABLE t (id int PRIMARY KEY); CREATE POLICY p ON t TO unknown USING (true)"
    )
    upgrade.pub.sql("SELECT format('CREATE VIEW v%s AS SELECT 1', g) FROM generate_series(1, 300) g \\gexec")
    before = upgrade.sub.column(DATABASES)
    upgrade.sub.sql("CREATE DATABASE ddlrepl_scratch_0")
    process = start(upgrade, "check", "--create")
    upgrade.sub.wait_for("SELECT count(*) FROM pg_database WHERE datname ~ '^ddlrepl_scratch_[1-9]'")
    process.send_signal(signal.SIGINT)
    finish(process, 2)
    assert upgrade.sub.column(DATABASES) == before
    check(upgrade, "--create")


def test_a_role_with_createrole_goes_on_managing_roles(upgrade):
    upgrade.pub.sql("CREATE ROLE keeper CREATEROLE; CREATE ROLE clerk; CREATE ROLE deputy IN ROLE keeper")
    assert 'role "keeper" manage "deputy"\n' in check(upgrade, "--create", status=1).stdout
    clone(upgrade, "--create")
    switchover(upgrade, "--reverse")
    upgrade.sub.sql("SET ROLE keeper; ALTER ROLE clerk LOGIN")
    assert not upgrade.sub.value("SELECT pg_has_role('keeper', 'clerk', 'USAGE')")
    switchover(turned_round(upgrade), "--reverse")
    upgrade.pub.sql("GRANT keeper TO clerk; GRANT bob TO keeper")
    upgrade.catch_up()
    assert upgrade.sub.value("SELECT pg_has_role('clerk', 'bob', 'USAGE')")


@pytest.mark.extension("hstore")
def test_the_target_may_hold_an_extension_in_its_own_schema(lab):
    pair = lab.link()
    pair.pub.sql(
        "CREATE SCHEMA addons AUTHORIZATION alice; GRANT USAGE ON SCHEMA addons TO bob; CREATE EXTENSION hstore"
    )
    pair.sub.sql("CREATE SCHEMA addons; CREATE EXTENSION hstore SCHEMA addons")
    assert '"hstore" is in schema addons on the subscriber' in clone(pair, "--create", status=2).stderr
    pair.pub.sql("ALTER EXTENSION hstore SET SCHEMA addons")
    clone(pair, "--create")
    diff(pair)


def test_words_that_the_new_version_stems_otherwise(upgrade):
    upgrade.pub.sql(
        """CREATE TABLE t (word text PRIMARY KEY, g tsvector GENERATED ALWAYS AS (to_tsvector('german', word)) STORED);
           INSERT INTO t VALUES ('Schauspielerinnen aehnlich')"""
    )
    findings = check(upgrade, "--create", status=1).stdout
    assert "generated columns of table public.t: g" in findings and 'the stemmer "german"' in findings
    clone(upgrade, "--create", "--ignore=public.t.g")
    switchover(upgrade, "--ignore=public.t.g")


def test_power_has_the_publishers_digits(upgrade):
    upgrade.pub.sql("CREATE TABLE t (id int PRIMARY KEY, v numeric); INSERT INTO t VALUES (1, 3)")
    clone(upgrade, "--create")
    upgrade.pub.sql("ALTER TABLE t ALTER v TYPE numeric USING v ^ -25")
    upgrade.converge("t")


def test_trigger_on_a_partitioned_table_takes_the_way_back(upgrade):
    upgrade.pub.sql(
        "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF p DEFAULT"
    )
    clone(upgrade, "--create")
    switchover(upgrade, "--reverse")
    back = turned_round(upgrade)
    back.pub.sql(
        """CREATE TRIGGER quiet BEFORE UPDATE ON p FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
           CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (10);
           CREATE TABLE high (LIKE p); ALTER TABLE p ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
           ALTER TABLE p DETACH PARTITION low"""
    )
    back.converge("p", "rest", "low", "high")
    back.pub.sql("DROP TRIGGER quiet ON p")
    back.converge("p", "rest", "low", "high")
