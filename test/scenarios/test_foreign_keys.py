"""A foreign key is valid on the subscriber only if it holds there."""

import pytest

pytestmark = pytest.mark.versions

TABLES = "CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int PRIMARY KEY, p int);"
PARTED = TABLES.replace("p int);", "p int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF child DEFAULT;")
ROWS = "INSERT INTO parent VALUES (20); INSERT INTO child VALUES (1, 20);"
KEY = "ALTER TABLE child ADD FOREIGN KEY (p) REFERENCES parent"
CONVERT = "ALTER TABLE parent ALTER id TYPE bigint, ADD luck float8 DEFAULT random()"
VALID_KEYS = "SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND convalidated"


def stops_until_approved(pair):
    status = pair.blocked("violates foreign key")
    assert "approve" in status.hint
    pair.sub.query("SELECT ddlrepl.approve(%s)", status.event_id)
    pair.catch_up(patient=True)
    assert pair.sub.value(VALID_KEYS) == 0


@pytest.mark.parametrize(
    "statement",
    [
        KEY,
        f"{KEY}, ADD luck float8 DEFAULT random()",
        "ALTER TABLE child ADD q int DEFAULT 20 + (random() / 9)::int REFERENCES parent",
    ],
)
@pytest.mark.parametrize("schema", [TABLES, PARTED], ids=["plain", "partitioned"])
def test_key_to_a_table_outside_the_scope(lab, schema, statement):
    pair = lab.pair(schema, "FOR TABLE child")
    pair.pub.sql(ROWS + statement)
    stops_until_approved(pair)


@pytest.mark.since(15)
def test_key_to_a_table_behind_a_row_filter(lab):
    pair = lab.pair(TABLES, "FOR TABLE child, parent WHERE (id < 10)")
    pair.pub.sql(ROWS + KEY)
    stops_until_approved(pair)


@pytest.mark.since(15)
def test_key_of_a_table_that_enters_with_its_rows(lab):
    pair = lab.pair(
        "CREATE SCHEMA s; CREATE TABLE parent (id int PRIMARY KEY)", "FOR TABLE parent WHERE (id < 10)", "'{s}'"
    )
    pair.pub.sql(f"CREATE TABLE child (id int PRIMARY KEY, p int); {ROWS} {KEY}; ALTER TABLE child SET SCHEMA s")
    stops_until_approved(pair)


def test_own_row_breaks_a_key_of_an_owner_who_may_not_read_the_parent(lab):
    pair = lab.pair(f"{TABLES} ALTER TABLE child OWNER TO alice; GRANT REFERENCES ON parent TO alice")
    pair.sub.sql("INSERT INTO child VALUES (2, 99)")
    pair.pub.sql(f"{ROWS} SET ROLE alice; {KEY}")
    pair.blocked("violates foreign key")
    pair.sub.sql("DELETE FROM child WHERE id = 2")
    pair.converge(patient=True)


def test_key_is_added_before_the_first_copy(lab):
    pair = lab.link()
    pair.both(TABLES)
    pair.publish()
    pair.pub.sql("INSERT INTO parent VALUES (20)")
    pair.subscribe("enabled = false")
    pair.pub.sql(f"CREATE TABLE late AS SELECT 20 AS p; {KEY.replace('child', 'late')}")
    pair.enable()
    pair.converge(patient=True)


@pytest.mark.parametrize("layout", ["", "PARTITION BY LIST (id); CREATE TABLE some_notes PARTITION OF notes DEFAULT"])
def test_own_key_outlasts_a_conversion_that_sends_the_rows_again(lab, layout):
    pair = lab.pair(TABLES)
    pair.pub.sql(ROWS)
    pair.catch_up()
    pair.sub.sql(
        f"""CREATE TABLE notes (id int CONSTRAINT mine REFERENCES parent ON DELETE CASCADE) {layout};
            COMMENT ON CONSTRAINT mine ON notes IS 'ours'; INSERT INTO notes VALUES (20)"""
    )
    key = """SELECT pg_get_constraintdef(oid), obj_description(oid) FROM pg_constraint
             WHERE conrelid = 'notes'::regclass"""
    before = pair.sub.query(key)
    pair.pub.sql(CONVERT)
    pair.catch_up()
    assert pair.sub.query(key) == before and pair.sub.column("TABLE notes") == [20]
    pair.pub.sql("ALTER TABLE parent ALTER id TYPE int USING id + 1 + (random() / 9)::int")
    stops_until_approved(pair)


def test_resync_takes_away_a_row_that_an_own_key_needs(lab):
    pair = lab.pair(TABLES)
    pair.sub.sql(
        "CREATE TABLE notes (id int REFERENCES parent); INSERT INTO parent VALUES (5); INSERT INTO notes VALUES (5)"
    )
    pair.pub.sql("SELECT ddlrepl.resync('parent')")
    stops_until_approved(pair)
