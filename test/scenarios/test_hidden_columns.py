"""Columns whose values a publication does not send: by hide_columns, or by the DBA's own column list."""

import pytest

from command import check, clone, diff, differences, skip_unless_clonable
from harness.wire import Wire

pytestmark = [pytest.mark.once, pytest.mark.since(15)]

CUSTOMER = """CREATE SCHEMA sales; CREATE SCHEMA other;
    CREATE TABLE sales.customer (id int PRIMARY KEY, name text, legacy text,
                                 email text NOT NULL UNIQUE DEFAULT 'none' CHECK (email IS NOT NULL));
    INSERT INTO sales.customer VALUES (1, 'a', 'x', 'a@secret'), (2, 'b', 'y', 'b@secret');"""
HIDE = "SELECT ddlrepl.hide_columns('app', 'sales.customer', '{email}')"


def replica(lab, schema=CUSTOMER, scope="", then=HIDE):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.pub.sql(schema)
    pair.publish(scope, "schemas => '{sales}'")
    pair.pub.sql(then)
    clone(pair)
    pair.wire = Wire(pair.pub, "app")
    return pair


@pytest.fixture
def hidden(lab):
    return replica(lab)


@pytest.fixture(params=["hidden", "listed"])
def either(lab, request):
    if request.param == "hidden":
        return replica(lab)
    return replica(lab, scope="FOR TABLE sales.customer (id, name, legacy)", then="")


def follows_without_secrets(pair, insert="INSERT INTO sales.customer (id) VALUES (99)", table="sales.customer"):
    pair.pub.sql(insert)
    pair.catch_up()
    assert pair.wire.found("@secret") == []
    assert "@secret" not in pair.sub.sql(f"TABLE {table}")
    assert pair.sub.column(f"SELECT id FROM {table} ORDER BY 1") == pair.pub.column(
        f"SELECT id FROM {table} ORDER BY 1"
    )
    assert diff(pair, "--data").stdout == "no differences\n"


def test_hidden_values_stay_hidden_and_new_columns_follow(hidden):
    hidden.pub.sql(
        """ALTER TABLE sales.customer RENAME email TO mail; ALTER TABLE sales.customer RENAME name TO email;
           ALTER TABLE sales.customer ALTER mail TYPE varchar(99) USING mail || '.org', ALTER email TYPE varchar(9);
           ALTER TABLE sales.customer DROP legacy, ADD token uuid DEFAULT gen_random_uuid();
           ALTER TABLE sales.customer RENAME TO client; ALTER TABLE sales.client RENAME TO customer;
           UPDATE sales.customer SET mail = id || '@secret'; SELECT ddlrepl.resync('sales.customer')"""
    )
    follows_without_secrets(hidden)
    query = "SELECT id, email, token FROM sales.customer ORDER BY id"
    assert hidden.sub.query(query) == hidden.pub.query(query)


def test_constraints_of_unsent_columns_stop_nothing(either):
    either.pub.sql(
        """ALTER TABLE sales.customer DROP CONSTRAINT customer_email_check, ADD CHECK (id > 0),
               ADD CONSTRAINT known CHECK (email IS NOT NULL) NOT VALID, ALTER email SET DEFAULT 'x@secret';
           ALTER TABLE sales.customer VALIDATE CONSTRAINT known;
           ALTER TABLE sales.customer RENAME CONSTRAINT known TO given;
           COMMENT ON CONSTRAINT given ON sales.customer IS 'c';
           ALTER TABLE sales.customer ALTER email DROP NOT NULL;
           ALTER TABLE ONLY sales.customer ALTER email SET NOT NULL;
           ALTER TABLE sales.customer ADD CHECK (coalesce(email, '') <> ''), ADD UNIQUE NULLS NOT DISTINCT (email);
           CREATE UNIQUE INDEX one ON sales.customer (coalesce(email, '')); ALTER INDEX sales.one RENAME TO two;
           CREATE INDEX plain ON sales.customer (name, email); DROP INDEX sales.two, sales.plain;
           CREATE TABLE sales.mail (id int PRIMARY KEY, address text REFERENCES sales.customer (email));
           ALTER TABLE sales.mail DROP CONSTRAINT mail_address_fkey;
           ALTER TABLE sales.mail ADD FOREIGN KEY (address) REFERENCES sales.customer (email);
           ALTER TABLE sales.mail ADD cc text REFERENCES sales.customer (email) DEFERRABLE DEFAULT 'x' CHECK (cc <> '');
           ALTER TABLE sales.customer ADD domain text NOT NULL GENERATED ALWAYS AS (split_part(email, '@', 2)) STORED;
           ALTER TABLE sales.customer ALTER email SET DEFAULT 'n';
           CREATE TABLE sales.alike (LIKE sales.customer INCLUDING ALL)"""
    )
    follows_without_secrets(either)
    kept = "SELECT conname FROM pg_constraint WHERE conrelid = 'sales.customer'::regclass AND contype <> 'n' ORDER BY 1"
    assert either.sub.column(kept) == ["customer_id_check", "customer_pkey"]


def test_new_column_outside_a_list_is_bare(lab):
    pair = replica(lab, scope="FOR TABLE sales.customer (id, name)", then="")
    notices = pair.pub.notices(
        """ALTER TABLE sales.customer ADD ssn text NOT NULL DEFAULT 'x@secret' CHECK (ssn <> ''), ADD n serial UNIQUE,
               ADD k int GENERATED ALWAYS AS IDENTITY, ADD at text DEFAULT now() || '@secret';
           ALTER SEQUENCE sales.customer_n_seq INCREMENT 2; SELECT ddlrepl.sync_sequences()"""
    )
    assert 'leaves out the values of new column "ssn"' in notices
    follows_without_secrets(pair)
    assert pair.sub.query("SELECT DISTINCT ssn, n, k, at FROM sales.customer") == [(None, None, None, None)]


def test_dropping_a_listed_column_leaves_the_table_following(either):
    either.pub.sql(
        """CREATE DOMAIN sales.word AS text; ALTER TABLE sales.customer DROP legacy CASCADE;
           ALTER TABLE sales.customer ADD w sales.word; DROP DOMAIN sales.word CASCADE"""
    )
    follows_without_secrets(either, "INSERT INTO sales.customer VALUES (3, 'c', 'c@secret')")


def test_dropping_a_filters_column_is_a_finding_of_all_three(lab):
    pair = replica(
        lab, scope="FOR TABLE sales.customer (id, name) WHERE (legacy = 'x') WITH (publish = insert)", then=""
    )
    assert "does not carry the rows" in pair.pub.notices("ALTER TABLE sales.customer DROP legacy CASCADE")
    pair.pub.sql("INSERT INTO sales.customer VALUES (3, 'c', 'c@secret'); SELECT ddlrepl.publish('app', '{sales}')")
    assert "sales.customer is in scope" in pair.pub.status("app").error
    assert "no rows are sent of sales.customer" in check(pair, status=1).stdout
    assert differences(pair, "--data") == [("rows", "table", "sales.customer", "replication")]


def test_a_table_that_is_taken_out_stays_out_and_comes_back_as_the_dba_says(either):
    either.pub.sql(
        """ALTER PUBLICATION app DROP TABLE sales.customer; SELECT ddlrepl.publish('app', '{sales}');
           ALTER TABLE sales.customer SET UNLOGGED; ALTER TABLE sales.customer SET LOGGED;
           INSERT INTO sales.customer VALUES (3, 'c', 'z', 'c@secret')"""
    )
    assert either.pub.column("SELECT tablename FROM pg_publication_tables") == ["ddl_events"]
    either.pub.sql("ALTER PUBLICATION app ADD TABLE sales.customer (id, name)")
    follows_without_secrets(either)
    assert either.pub.status("app").state == "capturing"


@pytest.mark.parametrize(
    "away, back",
    [("SET UNLOGGED", "sales.customer SET LOGGED"), ("SET SCHEMA other", "other.customer SET SCHEMA sales")],
)
def test_a_table_that_was_away_comes_back_on_its_old_terms(either, away, back):
    either.pub.sql(f"ALTER TABLE sales.customer {away}; ALTER TABLE {back}")
    follows_without_secrets(either)


@pytest.mark.parametrize("away", ["ALTER PUBLICATION app DROP TABLE {}", "ALTER TABLE {} SET SCHEMA other"])
@pytest.mark.parametrize("scope", ["", "FOR TABLE sales.customer (id, name, legacy)"])
def test_a_table_that_leaves_tells_nothing_of_its_hidden_columns(lab, scope, away):
    pair = replica(lab, CUSTOMER.replace("'none'", "'secret'"), scope, "" if scope else HIDE)
    pair.pub.sql(away.format("sales.customer"))
    pair.catch_up()
    assert pair.wire.found("secret") == []


def test_listing_the_table_again_does_not_show_hidden_columns(hidden):
    hidden.pub.sql(
        """ALTER PUBLICATION app SET TABLE sales.customer;
           BEGIN; ALTER PUBLICATION app DROP TABLE sales.customer; ALTER PUBLICATION app ADD TABLE sales.customer;
           COMMIT;
           SET ddlrepl.capture = off; ALTER TABLE sales.customer RENAME email TO mail; RESET ddlrepl.capture"""
    )
    hidden.catch_up()
    hidden.sub.sql("ALTER TABLE sales.customer RENAME email TO mail")
    hidden.pub.sql("ALTER TABLE sales.customer ADD later int; UPDATE sales.customer SET later = 1")
    follows_without_secrets(hidden)


def test_hiding_and_showing_on_a_running_replica(lab):
    pair = replica(
        lab, CUSTOMER + "ALTER TABLE sales.customer ADD n serial, ADD k int GENERATED ALWAYS AS IDENTITY", then=""
    )
    pair.pub.sql("CREATE TABLE sales.mail (id int PRIMARY KEY, address text REFERENCES sales.customer (email))")
    pair.pub.sql(HIDE.replace("{email}", "{EMAIL, n, k}"))
    follows_without_secrets(pair)
    pair.pub.sql(HIDE.replace("{email}", "{}"))
    pair.converge("sales.customer", "sales.mail")
    assert pair.pub.value("SELECT count(*) FROM ddlrepl.listings") == 0


@pytest.mark.parametrize("via_root", ["true", "false"])
def test_partitions_and_children_hide_what_their_parents_hide(lab, via_root):
    pair = replica(
        lab,
        """CREATE SCHEMA sales;
           CREATE TABLE sales.customer (id int PRIMARY KEY, email text NOT NULL DEFAULT 'd' CHECK (email <> ''))
               PARTITION BY RANGE (id);
           CREATE TABLE sales.low PARTITION OF sales.customer FOR VALUES FROM (0) TO (10);
           CREATE TABLE sales.parent (id int PRIMARY KEY, email text NOT NULL);
           INSERT INTO sales.customer VALUES (1, 'a@secret')""",
        f"WITH (publish_via_partition_root = {via_root})",
        f"{HIDE}; {HIDE.replace('customer', 'parent')}",
    )
    pair.pub.sql(
        """ALTER TABLE sales.customer RENAME email TO mail;
           CREATE TABLE sales.high PARTITION OF sales.customer FOR VALUES FROM (20) TO (100);
           CREATE TABLE outside (LIKE sales.customer INCLUDING ALL); INSERT INTO outside VALUES (11, 'o@secret');
           ALTER TABLE sales.customer ATTACH PARTITION outside FOR VALUES FROM (10) TO (20);
           ALTER TABLE sales.customer ADD r float8 DEFAULT random();
           INSERT INTO sales.customer VALUES (21, 'h@secret'), (12, 'p@secret');
           ALTER TABLE sales.customer DETACH PARTITION sales.low; INSERT INTO sales.low VALUES (2, 'l@secret');
           CREATE TABLE sales.child (PRIMARY KEY (id), CHECK (email IS NOT NULL)) INHERITS (sales.parent);
           INSERT INTO sales.child VALUES (1, 'c@secret')"""
    )
    follows_without_secrets(pair)
    assert pair.sub.query("SELECT id FROM sales.low UNION ALL SELECT id FROM sales.child") == [(1,), (2,), (1,)]


def test_values_that_are_derived_from_hidden_ones_stay_hidden(hidden):
    hidden.pub.sql(
        """ALTER TABLE sales.customer ADD copy text GENERATED ALWAYS AS (email) STORED;
           ALTER TABLE sales.customer ALTER copy DROP EXPRESSION;
           CREATE MATERIALIZED VIEW sales.addresses AS SELECT id, email FROM sales.customer;
           CREATE MATERIALIZED VIEW sales.whole AS SELECT c::text FROM sales.customer c;
           REFRESH MATERIALIZED VIEW sales.whole;
           CREATE MATERIALIZED VIEW sales.lottery AS SELECT id, random() FROM sales.customer;
           CREATE TABLE sales.names AS SELECT id, name FROM sales.customer;
           UPDATE sales.customer SET name = 'n'"""
    )
    follows_without_secrets(hidden)
    assert hidden.sub.query("TABLE sales.lottery ORDER BY 1") == hidden.pub.query("TABLE sales.lottery ORDER BY 1")
    assert hidden.sub.query("TABLE sales.addresses ORDER BY 1") == [(1, None), (2, None)]
    hidden.pub.sql("CREATE VIEW sales.v AS TABLE sales.customer; CREATE TABLE other.backup AS TABLE sales.customer")
    hidden.pub.sql(
        """CREATE FUNCTION other.addresses() RETURNS SETOF text LANGUAGE sql AS 'SELECT email FROM sales.customer';
           CREATE MATERIALIZED VIEW other.through_function AS SELECT other.addresses()"""
    )
    for statement in (
        "CREATE TABLE sales.backup AS TABLE other.through_function",
        "ALTER TABLE sales.customer ALTER name TYPE text USING email",
        "ALTER TABLE sales.customer ALTER name TYPE text USING customer::text",
        "CREATE TABLE sales.backup AS TABLE sales.v",
        "CREATE TABLE sales.backup AS TABLE sales.addresses",
        "SELECT c::text INTO sales.backup FROM sales.customer c",
    ):
        assert hidden.pub.fails(statement).sqlstate == "42501", statement


def test_a_table_that_is_rebuilt_from_its_like_hides_the_same(either):
    either.pub.sql(
        """CREATE TABLE sales.new (LIKE sales.customer INCLUDING ALL); INSERT INTO sales.new TABLE sales.customer;
           DROP TABLE sales.customer; ALTER TABLE sales.new RENAME TO customer"""
    )
    follows_without_secrets(either)


def test_rows_of_an_open_transaction_do_not_outlive_the_hiding(lab):
    pair = replica(lab, then="")
    writer = pair.pub.connect()
    writer.execute("BEGIN; INSERT INTO sales.customer VALUES (3, 'c', 'z', 'c@secret')")
    for statement in (HIDE, "ALTER PUBLICATION app SET TABLE sales.customer (id, name)"):
        assert pair.pub.fails(f"SET lock_timeout = '50ms'; {statement}").sqlstate == "55P03"
    writer.execute("COMMIT")
    pair.pub.sql("ALTER PUBLICATION app SET TABLE sales.customer (id, name)")
    pair.catch_up()
    assert pair.sub.query("SELECT count(*), count(email) FROM sales.customer") == [(3, 0)]


def test_what_would_break_the_publishers_updates_is_refused(hidden):
    hidden.pub.sql("CREATE TABLE sales.keyless (a int, b int); CREATE VIEW sales.v AS SELECT 1 AS a")
    hidden.pub.sql("CREATE TABLE sales.parted (a int, b int) PARTITION BY LIST (b)")
    call = "SELECT ddlrepl.hide_columns({})".format
    for statement, sqlstate in (
        (call("'app', 'sales.customer', '{id}'"), "42P10"),
        (call("'app', 'sales.parted', '{b}'"), "42P10"),
        (call("'app', 'sales.keyless', '{b}'"), "55000"),
        (call("'app', 'sales.customer', '{id, name, legacy, email}'"), "22023"),
        (call("'app', 'sales.customer', '{nope}'"), "42703"),
        (call("'app', 'sales.v', '{a}'"), "42809"),
        (call("'nope', 'sales.customer', '{}'"), "42704"),
        (call("'app', NULL, '{}'"), "22004"),
        ("ALTER TABLE sales.customer REPLICA IDENTITY FULL", "42P10"),
        ("ALTER TABLE sales.customer DROP CONSTRAINT customer_pkey, ADD PRIMARY KEY (email)", "42P10"),
    ):
        assert hidden.pub.fails(statement).sqlstate == sqlstate, statement
    assert hidden.pub.fails(HIDE, user="alice").sqlstate == "42501"
    follows_without_secrets(hidden, "UPDATE sales.customer SET name = 'z'")


def test_a_restored_dump_goes_on_hiding(lab, hidden):
    hidden.pub.sql("ALTER TABLE sales.customer DROP legacy")
    restored = lab.database()
    restored.sql(hidden.pub.node.installation.run("pg_dump", hidden.pub.dsn).stdout)
    restored.sql("ALTER TABLE sales.customer DROP name, ADD later int")
    listed = "SELECT attnames::text FROM pg_publication_tables WHERE tablename = 'customer'"
    assert restored.value(listed) == "{id,later}"


def test_a_key_of_a_table_that_only_refers_to_a_hidden_column_stays_withheld(lab):
    """The table is unlogged, so that the publication has neither an entry nor terms for it."""
    pair = replica(lab)
    pair.pub.sql(
        """CREATE UNLOGGED TABLE sales.mail (address text CONSTRAINT known REFERENCES sales.customer (email));
           ALTER TABLE sales.mail DROP CONSTRAINT known, ADD note text"""
    )
    follows_without_secrets(pair)
    assert pair.sub.query("SELECT note FROM sales.mail") == []
