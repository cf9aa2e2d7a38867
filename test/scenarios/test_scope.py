"""What is replicated follows the publication."""

import psycopg2
import pytest
from background import begin

from harness.cases import scripts

TWO_TABLES = "CREATE TABLE inside (id int PRIMARY KEY, v int); CREATE TABLE outside (id int PRIMARY KEY, v int);"
SCHEMAS = "CREATE SCHEMA shared; CREATE SCHEMA private;"


@pytest.fixture(params=[pytest.param("IN SCHEMA", marks=pytest.mark.since(15)), "schemas =>"])
def by_schema(request, lab):
    """A pair that replicates the schema `shared`, declared in either way."""
    if request.param == "IN SCHEMA":
        return lab.pair(SCHEMAS, scope="FOR TABLES IN SCHEMA shared")
    return lab.pair(SCHEMAS, scope="", arguments="schemas => '{shared}'")


@pytest.fixture
def by_table(lab):
    """A pair that replicates the table `inside`; both sides also have `outside`."""
    return lab.pair(TWO_TABLES, scope="FOR TABLE inside")


def columns(database, table):
    query = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped"
    return database.column(query + " ORDER BY attnum", table)


def test_objects_of_a_schema_follow_and_others_stay(by_schema):
    objects = """CREATE TYPE {0}.e AS ENUM ('a'); CREATE TABLE {0}.t (id serial PRIMARY KEY, e {0}.e);
                 INSERT INTO {0}.t DEFAULT VALUES; CREATE VIEW {0}.v AS TABLE {0}.t; GRANT USAGE ON SCHEMA {0} TO bob;
                 CREATE FUNCTION {0}.f() RETURNS int RETURN 1; CREATE TABLE {0}.c AS SELECT random();"""
    by_schema.pub.sql(objects.format("shared") + objects.format("private"))
    by_schema.catch_up()
    assert not by_schema.sub.has("private.t")
    by_schema.both("DROP SCHEMA private CASCADE")
    by_schema.converge()


def test_table_is_not_described_by_a_snapshot_older_than_its_constraint(by_table):
    migration = begin(by_table.pub, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT")
    by_table.both("ALTER TABLE outside ADD CHECK (v > 0)")
    with pytest.raises(psycopg2.errors.SerializationFailure, match="gained a constraint"):
        migration.execute("ALTER PUBLICATION app ADD TABLE outside")
    migration.execute("ROLLBACK")
    migration.execute("ALTER PUBLICATION app ADD TABLE outside")
    by_table.converge()


def test_table_that_moves_into_a_schema_is_created_and_filled(by_schema):
    by_schema.pub.sql(
        """CREATE TABLE private.t (id serial PRIMARY KEY, v text NOT NULL DEFAULT 'x' CHECK (v <> ''));
           CREATE INDEX ON private.t (v); ALTER TABLE private.t OWNER TO alice; GRANT SELECT ON private.t TO bob;
           INSERT INTO private.t DEFAULT VALUES;
           BEGIN; ALTER TABLE private.t SET SCHEMA shared; INSERT INTO shared.t DEFAULT VALUES; COMMIT;
           ALTER TABLE shared.t ADD w int"""
    )
    by_schema.converge()


def test_table_that_leaves_a_schema_moves_and_then_stops_following(by_schema):
    by_schema.pub.sql(
        """CREATE TABLE shared.t (id int PRIMARY KEY); INSERT INTO shared.t VALUES (1);
           ALTER TABLE shared.t SET SCHEMA private; INSERT INTO private.t VALUES (2); ALTER TABLE private.t ADD w int"""
    )
    by_schema.catch_up()
    assert by_schema.sub.has("private.t") and not by_schema.sub.has("shared.t")
    assert columns(by_schema.sub, "private.t") == ["id"]
    assert by_schema.sub.query("TABLE private.t") == [(1,)]


def test_table_that_leaves_and_comes_back_is_whole(by_schema):
    by_schema.pub.sql(
        """CREATE TABLE shared.t (id int PRIMARY KEY); INSERT INTO shared.t VALUES (1), (2);
           ALTER TABLE shared.t SET SCHEMA private; UPDATE private.t SET id = 3 WHERE id = 1;
           ALTER TABLE private.t SET SCHEMA shared"""
    )
    by_schema.converge()


def test_renamed_schema_stays_in_scope(by_schema):
    by_schema.pub.sql("ALTER SCHEMA shared RENAME TO common; CREATE TABLE common.t AS SELECT 1 AS n")
    by_schema.converge()


def test_schemas_cannot_narrow_a_publication_of_all_tables(pair):
    error = pair.pub.fails("SELECT ddlrepl.publish('app', schemas => '{public}')")
    assert error.sqlstate == "22023" and "FOR ALL TABLES" in error.message and "schemas" in error.hint
    pair.pub.sql("CREATE SCHEMA other; CREATE TABLE other.t AS SELECT 1 AS n")
    pair.converge()


def test_listed_table_brings_what_belongs_to_it(by_table):
    by_table.both("CREATE FUNCTION idle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'")
    changes = """ALTER TABLE {0} ADD w int CHECK (w > 0); CREATE INDEX ON {0} (w); CREATE INDEX {0}_i ON {0} (v);
                 ALTER INDEX {0}_i RENAME TO {0}_j; DROP INDEX {0}_j; CREATE POLICY p ON {0} USING (true);
                 CREATE TRIGGER g BEFORE INSERT ON {0} FOR EACH ROW EXECUTE FUNCTION idle();
                 COMMENT ON COLUMN {0}.w IS 'new'; GRANT SELECT ON {0} TO bob; INSERT INTO {0} VALUES (1, 2, 3);"""
    by_table.pub.sql(changes.format("inside") + changes.format("outside") + "CREATE TABLE other ()")
    by_table.converge("inside")
    assert columns(by_table.sub, "outside") == ["id", "v"] and not by_table.sub.has("other")


@scripts(
    """
== DROP TABLE
DROP TABLE outside, inside;
== GRANT
GRANT SELECT ON outside, inside TO bob;
== GRANT on a whole schema
GRANT SELECT ON ALL TABLES IN SCHEMA public TO bob;
"""
)
def test_statement_sends_the_part_in_scope(by_table, script):
    by_table.pub.sql(script)
    by_table.catch_up()
    query = "SELECT has_table_privilege('bob', oid, 'SELECT') FROM pg_class WHERE relname = %s"
    assert by_table.sub.query(query, "inside") == by_table.pub.query(query, "inside") != [(False,)]
    assert by_table.sub.query(query, "outside") == [(False,)]


@pytest.mark.parametrize("table", ["outside", "unseen"])
def test_table_added_to_the_publication_is_filled(by_table, table):
    by_table.pub.sql(
        f"""CREATE TABLE unseen (id int PRIMARY KEY, v int); INSERT INTO {table} VALUES (1, 1);
            ALTER PUBLICATION app ADD TABLE {table}; INSERT INTO {table} VALUES (2, 2); ALTER TABLE {table} ADD w int"""
    )
    by_table.converge(table)


def test_table_dropped_from_the_publication_stops_following(by_table):
    by_table.pub.sql(
        """INSERT INTO inside VALUES (1, 1); ALTER PUBLICATION app DROP TABLE inside;
           ALTER TABLE inside ADD w int; DELETE FROM inside"""
    )
    by_table.catch_up()
    assert by_table.sub.query("TABLE inside") == [(1, 1)]


@pytest.mark.parametrize("via_root", ["true", "false"])
@pytest.mark.parametrize("scope", ["FOR TABLE sale", "FOR ALL TABLES"])
def test_partitions_follow_their_root(lab, scope, via_root):
    pair = lab.pair(
        "CREATE TABLE sale (id int PRIMARY KEY) PARTITION BY RANGE (id)",
        scope=f"{scope} WITH (publish_via_partition_root = {via_root})",
    )
    pair.pub.sql(
        """CREATE TABLE low PARTITION OF sale FOR VALUES FROM (0) TO (10); INSERT INTO sale VALUES (1);
           CREATE TABLE high (id int PRIMARY KEY); INSERT INTO high VALUES (11);
           ALTER TABLE sale ATTACH PARTITION high DEFAULT; INSERT INTO sale VALUES (12);
           ALTER TABLE sale ADD luck float8 DEFAULT random(); CREATE INDEX ON high (luck); DELETE FROM low"""
    )
    pair.converge()
    pair.pub.sql("ALTER TABLE sale DETACH PARTITION high; INSERT INTO high VALUES (13); INSERT INTO sale VALUES (2)")
    pair.converge("sale", "low")
    assert pair.sub.value("SELECT count(*) FROM high") == (3 if scope == "FOR ALL TABLES" else 2)


@pytest.mark.since(15)
def test_rows_sent_again_respect_the_row_filter(lab):
    pair = lab.pair(TWO_TABLES, scope="FOR TABLE inside WHERE (id > 1)")
    pair.pub.sql("INSERT INTO inside VALUES (1), (2), (3); ALTER TABLE inside ADD luck float8 DEFAULT random()")
    pair.catch_up()
    assert pair.sub.query("TABLE inside ORDER BY id") == pair.pub.query("SELECT * FROM inside WHERE id > 1 ORDER BY id")


@pytest.mark.since(15)
def test_column_list_limits_values_and_not_columns(lab):
    pair = lab.pair(TWO_TABLES, scope="FOR TABLE inside (id, v)")
    pair.pub.sql(
        """ALTER TABLE inside ADD secret text; INSERT INTO inside VALUES (1, 1, 'hush');
           ALTER TABLE inside ALTER secret TYPE text USING random()"""
    )
    pair.catch_up()
    assert pair.sub.query("TABLE inside") == pair.pub.query("SELECT id, v, NULL FROM inside")


@pytest.mark.since(15)
def test_column_list_without_a_key_warns(lab):
    pair = lab.pair(TWO_TABLES, scope="FOR TABLE inside (id)")
    said = pair.pub.notices("ALTER TABLE inside DROP CONSTRAINT inside_pkey")
    assert "WARNING" in said and "inside" in said and "column list" in said


def test_subscriber_replays_only_its_publications(lab):
    first = lab.pair(TWO_TABLES, scope="FOR TABLE inside")
    second = lab.link(first.pub, publication="second")
    second.sub.sql(TWO_TABLES)
    second.publish("FOR TABLE outside")
    second.subscribe()
    second.catch_up()
    first.pub.sql("ALTER TABLE inside ADD a int; ALTER TABLE outside ADD b int; GRANT SELECT ON inside, outside TO bob")
    first.converge("inside")
    second.converge("outside")
    assert columns(first.sub, "outside") == columns(second.sub, "inside") == ["id", "v"]
    assert first.outcomes() == (["applied"] * 2 if lab.publisher.major >= 15 else ["applied", "ignored", "applied"])


def test_capture_off_keeps_ddl_local(pair):
    pair.pub.sql(
        "SET ddlrepl.capture = off; CREATE VIEW here AS SELECT; RESET ddlrepl.capture; CREATE VIEW there AS SELECT"
    )
    pair.catch_up()
    assert pair.sub.has("there") and not pair.sub.has("here")


def test_publish_again_changes_the_scope(lab):
    pair = lab.pair(SCHEMAS, scope="", arguments="schemas => '{shared}'")
    pair.pub.sql(
        """SELECT ddlrepl.publish('app', schemas => '{private}');
           CREATE TABLE shared.t AS SELECT 1 AS n; CREATE TABLE private.t AS SELECT 1 AS n"""
    )
    pair.converge("private.t")
    assert not pair.sub.has("shared.t")


def test_renamed_publication_is_still_captured(pair):
    pair.disable()
    pair.pub.sql("ALTER PUBLICATION app RENAME TO renamed; CREATE TABLE t ()")
    assert pair.pub.status("renamed").state == "capturing"
    assert pair.events()[-1].context["publications"] == ["renamed"]


@pytest.mark.versions
@pytest.mark.since(15)
def test_dropped_root_takes_along_a_partition_that_another_publication_lists(lab):
    schema = """CREATE TABLE p (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF p FOR VALUES IN (1);
                CREATE TABLE inside (id int PRIMARY KEY)"""
    pair = lab.pair(schema, scope="FOR TABLE part, inside")
    pair.pub.sql("CREATE PUBLICATION whole FOR TABLE p; SELECT ddlrepl.publish('whole'); DROP TABLE p")
    pair.catch_up()
    assert not pair.sub.has("part") and pair.sub.has("inside")


# Each of these brings the table `part` into the scope, without a statement that names both it and the publication.
WAYS_INTO_SCOPE = [
    "ALTER TABLE listed ATTACH PARTITION middle FOR VALUES IN (1)",
    "ALTER PUBLICATION app ADD TABLE middle",
    pytest.param("ALTER PUBLICATION app ADD TABLES IN SCHEMA upper", marks=pytest.mark.since(15)),
]


@pytest.mark.versions
@pytest.mark.parametrize("change", WAYS_INTO_SCOPE)
@pytest.mark.parametrize("is_rolled_back", [False, True])
def test_session_notices_that_a_table_it_has_looked_at_has_another_scope(lab, change, is_rolled_back):
    schema = """CREATE SCHEMA upper; SET search_path = public, upper;
                CREATE TABLE listed (id int PRIMARY KEY) PARTITION BY LIST (id);
                CREATE TABLE upper.middle (id int PRIMARY KEY) PARTITION BY LIST (id);
                CREATE TABLE part PARTITION OF middle FOR VALUES IN (1);"""
    pair = lab.pair(schema, scope="FOR TABLE listed")
    change = f"SET search_path = public, upper; {change}"
    session = pair.pub.connect()
    session.execute("COMMENT ON TABLE part IS NULL")  # It is not sent, and changes nothing.
    if is_rolled_back:
        session.execute(f"BEGIN; SAVEPOINT s; {change}; COMMENT ON TABLE part IS 'inside'; ROLLBACK TO s")
        session.execute("COMMENT ON TABLE part IS 'after'; COMMIT")
    else:
        pair.pub.sql(change)
        session.execute("COMMENT ON TABLE part IS 'after'")
    pair.catch_up()
    assert pair.sub.value("SELECT obj_description('part'::regclass)") == (None if is_rolled_back else "after")
