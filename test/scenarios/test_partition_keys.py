"""Partitions with a key of their own that lacks the partition key, while rows travel under the name of their root."""

import pytest

pytestmark = pytest.mark.versions

BY_ROOT = "FOR ALL TABLES WITH (publish_via_partition_root)"
SCHEMA = """CREATE TABLE p (id int NOT NULL, k int NOT NULL, v int) PARTITION BY LIST (k);
            CREATE TABLE rest PARTITION OF p DEFAULT;"""
ONE = "CREATE TABLE one PARTITION OF p FOR VALUES IN (1);"
KEYED_ONE = "CREATE TABLE one PARTITION OF p (PRIMARY KEY (id)) FOR VALUES IN (1);"
CHANGES = """INSERT INTO p SELECT id, k, 0 FROM generate_series(1, 4) id, generate_series(1, 2) k;
             UPDATE p SET id = 7 WHERE id = 1; DELETE FROM p WHERE id = 2; UPDATE p SET k = 3 WHERE id = 3 AND k = 1;
             UPDATE p SET v = 1 WHERE id = 4;"""
IDENTITY = "SELECT relreplident FROM pg_class WHERE relname = 'one'"


@pytest.mark.parametrize(
    "statements",
    [
        KEYED_ONE,
        f"{ONE} ALTER TABLE one ADD PRIMARY KEY (id);",
        f"{KEYED_ONE} ALTER TABLE one REPLICA IDENTITY DEFAULT;",
        f"{ONE} ALTER TABLE one REPLICA IDENTITY DEFAULT; ALTER TABLE one ADD PRIMARY KEY (id);",
        "CREATE TABLE one (LIKE p, PRIMARY KEY (id)); ALTER TABLE p ATTACH PARTITION one FOR VALUES IN (1);",
        """CREATE TABLE middle (LIKE p, PRIMARY KEY (id)) PARTITION BY RANGE (id);
           CREATE TABLE one PARTITION OF middle DEFAULT; ALTER TABLE p ATTACH PARTITION middle FOR VALUES IN (1);""",
        """CREATE TABLE middle PARTITION OF p FOR VALUES IN (1) PARTITION BY LIST ((v IS NULL));
           CREATE TABLE one PARTITION OF middle (PRIMARY KEY (id, k)) FOR VALUES IN (false);""",
    ],
)
def test_partition_gets_such_a_key(lab, statements):
    pair = lab.pair(SCHEMA, BY_ROOT)
    pair.pub.sql(statements + CHANGES)
    pair.converge()


def test_partition_had_it_before_publishing(lab):
    pair = lab.pair(SCHEMA + KEYED_ONE, BY_ROOT)
    pair.pub.sql(CHANGES)
    pair.converge()


def test_identity_is_full_only_while_rows_go_by_the_root(lab):
    pair = lab.pair()
    pair.pub.sql(SCHEMA + KEYED_ONE)
    assert pair.pub.value(IDENTITY) == "d"
    pair.pub.sql(f"ALTER PUBLICATION app SET (publish_via_partition_root); {CHANGES}")
    pair.converge()
    pair.pub.sql("ALTER TABLE p DETACH PARTITION one")
    pair.converge()
    assert pair.pub.value(IDENTITY) == "d"


def test_key_with_the_partition_key_is_left_alone(lab):
    pair = lab.pair(f"{SCHEMA} {ONE} ALTER TABLE one ADD PRIMARY KEY (k, id)", BY_ROOT)
    pair.pub.sql(CHANGES)
    pair.converge()
    assert pair.pub.value(IDENTITY) == "d"


def test_chosen_index_is_refused(lab):
    pair = lab.pair(f"{SCHEMA} {ONE} CREATE UNIQUE INDEX by_id ON one (id)", BY_ROOT)
    assert 'lacks column "k"' in str(pair.pub.fails("ALTER TABLE one REPLICA IDENTITY USING INDEX by_id"))
    pair.pub.sql(CHANGES)
    pair.converge()


@pytest.mark.since(15)
def test_another_publication_keeps_taking_updates(lab):
    pair = lab.link()
    pair.pub.sql(f"{SCHEMA} {KEYED_ONE} CREATE PUBLICATION feed FOR TABLE one (id, v); CREATE EXTENSION ddlrepl")
    refusal = pair.pub.fails(f"CREATE PUBLICATION app {BY_ROOT}; SELECT ddlrepl.publish('app')")
    assert 'lacks column "k"' in str(refusal)
    pair.pub.sql("UPDATE one SET v = 1")


@pytest.mark.since(15)
@pytest.mark.parametrize(
    "statement",
    [
        "CREATE PUBLICATION later FOR TABLE one (id, k)",
        "ALTER PUBLICATION feed ADD TABLE one (id, k)",
        "ALTER PUBLICATION inserts SET (publish = 'insert, update')",
    ],
)
def test_later_publication_cannot_make_it_reject_updates(lab, statement):
    pair = lab.pair(SCHEMA + KEYED_ONE, BY_ROOT)
    pair.pub.sql(
        """CREATE PUBLICATION feed; CREATE PUBLICATION whole FOR TABLE one;
           CREATE PUBLICATION inserts FOR TABLE one (id, k) WITH (publish = 'insert')"""
    )
    assert "would reject UPDATE" in str(pair.pub.fails(statement))
    pair.pub.sql(f"{CHANGES} ALTER TABLE one DROP CONSTRAINT one_pkey, ADD PRIMARY KEY (id, k)")
    pair.pub.sql(f"{statement}; UPDATE one SET v = 2")
    pair.converge()


def test_follower(managed):
    managed.start(before=SCHEMA, scope=BY_ROOT)
    managed.pub.sql(KEYED_ONE + CHANGES)
    managed.converge()


@pytest.mark.parametrize("statements", [KEYED_ONE, f"{ONE} ALTER TABLE one ADD PRIMARY KEY (id);"])
def test_only_the_middle_of_a_cascade_sends_by_the_root(lab, statements):
    first = lab.pair()
    second = lab.pair(scope=BY_ROOT, pub=first.sub)
    first.pub.sql(SCHEMA + statements + CHANGES)
    first.catch_up()
    second.converge()
