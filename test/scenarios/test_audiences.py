"""A subscriber is sent only the events, the parts and the values of its own publications."""

import json

import pytest

from command import check, clone, diff, skip_unless_clonable
from harness.wire import Wire

pytestmark = pytest.mark.once

TEAMS = """CREATE SCHEMA sales; CREATE SCHEMA secret_hr;
           CREATE TABLE sales.orders (id int PRIMARY KEY, v int);
           CREATE TABLE secret_hr.pay (id int PRIMARY KEY, v int);"""


def publish_hr(pair, scope="", arguments="schemas => '{secret_hr}'"):
    pair.pub.sql(f"CREATE PUBLICATION secret_feed {scope}; SELECT ddlrepl.publish('secret_feed', {arguments})")


@pytest.fixture
def sales(lab):
    pair = lab.pair(TEAMS, "", "schemas => '{sales}'")
    pair.sub.sql("DROP SCHEMA secret_hr CASCADE")
    return pair


STATEMENTS = """
    CREATE VIEW secret_hr.leaving AS SELECT 'secret layoffs' AS plan, v FROM sales.orders;
    ALTER TABLE secret_hr.pay ADD bonus text DEFAULT 'secret fill' || now();
    INSERT INTO secret_hr.pay VALUES (1, 1); ALTER TABLE secret_hr.pay ADD r float8 DEFAULT random();
    CREATE MATERIALIZED VIEW secret_hr.totals AS SELECT 'secret rows' AS note;
    CREATE TABLE secret_hr.child () INHERITS (sales.orders);
    ALTER TABLE sales.orders ADD w int DEFAULT 3;
    GRANT SELECT ON sales.orders, secret_hr.pay TO bob;
    GRANT INSERT ON ALL TABLES IN SCHEMA sales, secret_hr TO bob;
    ALTER TABLE sales.orders DROP v CASCADE;
    CREATE TYPE sales.mood AS ENUM ('ok'); ALTER TABLE secret_hr.pay ADD m sales.mood; DROP TYPE sales.mood CASCADE;
    CREATE TABLE sales.old (); CREATE TABLE secret_hr.old (); DROP TABLE sales.old, secret_hr.old;
    CREATE TABLE sales.hers (); CREATE TABLE secret_hr.hers ();
    ALTER TABLE sales.hers OWNER TO alice; ALTER TABLE secret_hr.hers OWNER TO alice; REASSIGN OWNED BY alice TO bob;
    CREATE SEQUENCE secret_hr.numbers; SELECT ddlrepl.sync_sequences();
    CREATE ROLE secret_payroll LOGIN PASSWORD 'x';
    INSERT INTO sales.orders VALUES (1)"""


@pytest.mark.since(15)
@pytest.mark.parametrize(
    "scope, arguments", [("", "schemas => '{secret_hr}', roles => true"), ("FOR ALL TABLES", "roles => true")]
)
def test_nothing_of_another_publication_is_on_the_wire(sales, scope, arguments):
    publish_hr(sales, scope, arguments)
    wire, other = Wire(sales.pub, "app"), Wire(sales.pub, "secret_feed")
    sales.pub.sql(STATEMENTS)
    sales.converge("sales.orders", "sales.hers")
    assert wire.found("secret", "SCRAM", "sales.orders") == ["sales.orders"]
    assert other.found("secret layoffs", "secret rows", "SCRAM") == ["secret layoffs", "secret rows", "SCRAM"]
    assert diff(sales, "--data").stdout == "no differences\n"


@pytest.mark.versions
def test_a_lone_publication_gets_only_its_parts(sales):
    wire = Wire(sales.pub, "app")
    sales.pub.sql(STATEMENTS)
    sales.converge("sales.orders", "sales.hers")
    assert wire.found("secret", "SCRAM") == []


@pytest.mark.since(15)
@pytest.mark.parametrize("second", ["schemas", "all"])
def test_a_subscriber_of_two_publications_runs_each_event_once(lab, second):
    pair = lab.pair(TEAMS, "", "schemas => '{sales}'")
    publish_hr(pair, *(("FOR ALL TABLES", "roles => false") if second == "all" else ()))
    pair.alter("SET PUBLICATION app, secret_feed")
    pair.catch_up()
    pair.pub.sql(STATEMENTS.replace("CREATE ROLE", "-- "))
    pair.pub.sql(
        """ALTER TABLE sales.orders ADD r float8 DEFAULT random();
           CREATE TABLE sales.moved AS SELECT 1 AS n; ALTER TABLE sales.moved SET SCHEMA secret_hr;
           INSERT INTO secret_hr.moved VALUES (2)"""
    )
    pair.converge()
    assert set(pair.outcomes()) == {"applied"}


@pytest.mark.since(15)
def test_rows_that_are_sent_again_are_the_union_of_two_filters(lab):
    pair = lab.pair("CREATE TABLE t (id int PRIMARY KEY)", "FOR TABLE t WHERE (id < 3)")
    publish_hr(pair, "FOR TABLE t WHERE (id IN (2, 7))", "roles => false")
    pair.alter("SET PUBLICATION app, secret_feed")
    pair.pub.sql("INSERT INTO t SELECT generate_series(1, 9); ALTER TABLE t ADD r float8 DEFAULT random()")
    pair.catch_up()
    assert pair.sub.query("TABLE t ORDER BY 1") == pair.pub.query("SELECT * FROM t WHERE id IN (1, 2, 7) ORDER BY 1")


@pytest.mark.since(15)
def test_a_checksum_is_of_the_published_rows_and_columns_alone(lab):
    pair = lab.pair(
        """CREATE TABLE t (id int PRIMARY KEY, a text, pay int);
           CREATE FUNCTION f(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT upper($1)'""",
        "FOR TABLE t (id, a) WHERE (id < 3)",
    )
    pair.pub.sql("INSERT INTO t SELECT n, 'x', n FROM generate_series(1, 50) n")
    pair.pub.sql("CREATE INDEX ON t (f(a))")
    pair.catch_up()
    pair.sub.sql("CREATE OR REPLACE FUNCTION f(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT $1'")
    pair.pub.sql("ALTER TABLE t ADD g text GENERATED ALWAYS AS (f(a)) STORED")
    pair.blocked("has computed other values")
    (checksum,) = pair.pub.value("SELECT context -> 'checksums' FROM ddlrepl.ddl_events ORDER BY id DESC LIMIT 1")
    assert (checksum["inputs"], sum(group["rows"] for group in checksum["groups"])) == (["id", "a"], 2)


@pytest.mark.since(15)
def test_the_filter_outlasts_changes_of_the_publication(sales):
    publish_hr(sales)
    sales.pub.sql(
        """ALTER PUBLICATION app SET TABLE sales.orders, ddlrepl.ddl_events;
           ALTER PUBLICATION app RENAME TO renamed"""
    )
    wire = Wire(sales.pub, "renamed")
    sales.pub.sql("COMMENT ON TABLE secret_hr.pay IS 'x'; COMMENT ON TABLE sales.orders IS 'shown'")
    assert wire.found("secret", "shown") == ["shown"]
    assert sales.pub.value("SELECT count(*) FROM ddlrepl.ddl_events WHERE command_tag = 'COMMENT'") == 2
    assert sales.pub.value("SELECT ddlrepl.prune('0')") >= 2


@pytest.mark.since(15)
def test_a_cascade_passes_on_only_what_each_outlet_may_see(lab):
    first = lab.pair(TEAMS)
    onward = lab.link(first.sub, lab.database(lab.publisher))
    onward.sub.sql("CREATE SCHEMA sales; CREATE TABLE sales.orders (id int PRIMARY KEY, v int)")
    onward.publish("", "schemas => '{sales}'")
    onward.subscribe()
    wire = Wire(first.sub, "app")
    first.pub.sql(
        """CREATE VIEW secret_hr.leaving AS SELECT 1; GRANT SELECT ON sales.orders, secret_hr.pay TO bob;
           CREATE TABLE secret_hr.child () INHERITS (sales.orders); ALTER TABLE sales.orders ADD w int;
           CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE sales.t (m mood); ALTER TYPE mood ADD VALUE 'sad';
           INSERT INTO sales.t VALUES ('sad')"""
    )
    first.converge()
    onward.converge("sales.orders", "sales.t")
    assert wire.found("secret") == []


@pytest.mark.versions
@pytest.mark.parametrize(
    "scope, arguments, leak",
    [
        ("FOR ALL TABLES", "roles => false", '"first" would receive statements about roles'),
        ("FOR ALL TABLES", "roles => true", '"app" would receive the verifiers of passwords'),
        ("", "schemas => '{sales}'", '"first" would receive statements on objects outside its scope'),
    ],
    ids=["roles", "passwords", "scope"],
)
def test_clone_foresees_that_it_would_share_events_and_the_cure_works(lab, scope, arguments, leak):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.pub.sql(
        f"""{TEAMS} CREATE EXTENSION ddlrepl; CREATE PUBLICATION first {scope};
            SELECT ddlrepl.publish('first', {arguments})"""
    )
    if scope or lab.publisher.major < 15:
        findings = json.loads(check(pair, "--create", "--publication", "app", "--json", status=1).stdout)["findings"]
        (error,) = (finding for finding in findings if finding["severity"] == "error")
        assert leak in error["message"]
        refusal = clone(pair, "--create", status=2).stderr
        assert leak in refusal and "Nothing has been changed" in refusal
        pair.pub.sql(error["hint"][error["hint"].index("BEGIN") :])
    clone(pair, "--create")
    pair.pub.sql("INSERT INTO secret_hr.pay VALUES (1, 1)")
    assert diff(pair, "--data").stdout == "no differences\n"


@pytest.mark.versions
def test_publish_refuses_events_that_cannot_be_kept_from_a_publication(lab):
    pair = lab.pair(TEAMS)
    pair.pub.sql("CREATE PUBLICATION second FOR ALL TABLES")
    refusal = pair.pub.fails("SELECT ddlrepl.publish('second', roles => true)")
    assert refusal.sqlstate == "55000" and 'publication "app" would receive statements about roles' in str(refusal)
    pair.pub.sql("SELECT ddlrepl.publish('second', roles => true, share_events => true)")
    pair.pub.sql("SELECT ddlrepl.publish('app'); CREATE PUBLICATION part")
    partial = "SELECT ddlrepl.publish('part', schemas => '{sales}')"
    if lab.publisher.major >= 15:
        pair.pub.sql(partial)
    else:
        assert "outside its scope" in str(pair.pub.fails(partial))
