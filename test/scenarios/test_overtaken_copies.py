"""Copies that the server would end without all of the publisher's rows."""

import pytest

SCHEMA = """
CREATE TYPE colour AS ENUM ('red', 'blue'); CREATE TYPE paint AS (colours colour[]);
CREATE TABLE t (id int PRIMARY KEY, a int, b int, paint paint) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF t DEFAULT
"""

COPY_HAS_ENDED = """
SELECT srsubstate = 'f' OR NOT EXISTS (SELECT FROM pg_stat_subscription WHERE relid = srrelid)
FROM pg_subscription_rel WHERE srrelid = 't'::regclass
"""


def swap(statement, one, other):
    return ";".join(statement.format(*names) for names in [(one, "aside"), (other, one), ("aside", other)])


def open_transaction(pair, sql):
    cursor = pair.pub.connect()
    cursor.execute(f"BEGIN; {sql}")
    return cursor


def await_wait_for(pair, cursor):
    waiters = "SELECT count(*) FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"
    pair.pub.wait_for(waiters, cursor.connection.get_backend_pid())


@pytest.mark.versions
@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE t ALTER a TYPE bigint",
        "ALTER TABLE t DETACH PARTITION high",
        swap("ALTER TABLE t RENAME {} TO {}", "a", "b"),
        "LOCK t;" + swap("ALTER TYPE colour RENAME VALUE '{}' TO '{}'", "red", "blue"),
    ],
    ids=["rewrite", "detach", "columns", "labels"],
)
def test_copy_that_has_read_a_later_table_starts_again(lab, statement):
    """The statement commits after the copy has taken its snapshot, and before it has locked its table."""
    pair = lab.link()
    pair.both(SCHEMA)
    pair.publish("FOR ALL TABLES WITH (publish_via_partition_root)")
    pair.pub.sql("INSERT INTO t VALUES (1, 2, 3, ROW('{red}')), (11, 12, 13, ROW('{blue}'))")
    pair.subscribe("enabled = false" + ", disable_on_error" * (lab.subscriber.major >= 15))
    replay_gate = pair.sub.connect()
    replay_gate.execute("BEGIN; LOCK ddlrepl.replay_log")

    # A new slot waits for the running transactions twice, and then takes its snapshot whatever has begun since.
    first = open_transaction(pair, "SELECT txid_current()")
    pair.enable()
    await_wait_for(pair, first)
    second = open_transaction(pair, "SELECT txid_current()")
    first.execute("COMMIT")
    await_wait_for(pair, second)
    migration = open_transaction(pair, statement)
    second.execute("COMMIT")
    await_wait_for(pair, migration)

    # These events let the worker see the copy end, before it comes to the statement.
    for _ in range(4):
        pair.pub.query("SELECT ddlrepl.send_probe()")
    migration.execute("COMMIT")
    pair.sub.wait_for(COPY_HAS_ENDED)
    replay_gate.execute("COMMIT")
    pair.converge(patient=True)


@pytest.mark.versions
def test_change_that_an_earlier_worker_has_left_to_the_copy_arrives(lab):
    pair = lab.link()
    pair.both("CREATE TABLE t (id int PRIMARY KEY)")
    pair.publish()
    pair.pub.sql("INSERT INTO t VALUES (1), (2)")
    pair.sub.sql(
        """INSERT INTO t VALUES (-1);
           CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END';
           CREATE TRIGGER gate BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION gate();
           ALTER TABLE t ENABLE REPLICA TRIGGER gate"""
    )
    gate = pair.sub.connect()
    gate.execute("SELECT pg_advisory_lock(1)")
    pair.subscribe()
    pair.sub.wait_for("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")

    pair.pub.sql("DELETE FROM t WHERE id = 1")
    position = pair.pub.value("SELECT pg_current_wal_lsn()")
    confirmed = "SELECT confirmed_flush_lsn >= %s FROM pg_replication_slots WHERE slot_name = %s"
    pair.pub.wait_for(confirmed, position, pair.subscription)
    pair.alter("DISABLE")
    pair.sub.wait_for("SELECT count(pid) = 1 FROM pg_stat_subscription WHERE subname = %s", pair.subscription)
    gate.execute("SELECT pg_advisory_unlock(1)")
    pair.sub.wait_for("SELECT count(pid) = 0 FROM pg_stat_subscription WHERE subname = %s", pair.subscription)
    pair.enable()
    if not lab.preload:
        pair.catch_up(patient=True)
        pair.in_state("gap", "may lack changes")
        pair.pub.sql("SELECT ddlrepl.send_probe()")
    pair.catch_up(patient=True)
    assert pair.sub.column("SELECT id FROM t ORDER BY id") == [-1, 2]
    pair.in_state("streaming")


def test_row_security_on_the_publisher_stops_a_copy(lab):
    pair = lab.link()
    pair.both("CREATE TABLE t (id int PRIMARY KEY)")
    pair.pub.sql(
        """CREATE ROLE copier LOGIN REPLICATION; GRANT SELECT ON t TO copier; INSERT INTO t VALUES (1), (2);
           ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (id = 1)"""
    )
    pair.publish()
    pair.sub.sql(
        f"""CREATE EXTENSION ddlrepl;
            CREATE SUBSCRIPTION {pair.subscription} CONNECTION '{pair.pub.dsn} user=copier' PUBLICATION app"""
    )
    assert "BYPASSRLS" in pair.blocked("row security may have kept rows").hint
    pair.pub.sql("ALTER ROLE copier BYPASSRLS")
    pair.catch_up(patient=True)
    assert pair.sub.column("SELECT id FROM t ORDER BY id") == [1, 2]


@pytest.mark.extension("postgres_fdw")
def test_copy_of_a_root_does_not_write_to_a_foreign_partition(lab):
    archive = lab.database()
    archive.sql("CREATE TABLE old (id int); INSERT INTO old VALUES (1)")
    options = ", ".join(
        f"{name} '{value}'" for name, value in (word.split("=") for word in archive.dsn.split()) if name != "user"
    )
    pair = lab.link()
    pair.both(
        f"""CREATE EXTENSION postgres_fdw; CREATE SERVER archive FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({options});
            CREATE USER MAPPING FOR postgres SERVER archive OPTIONS (user 'postgres');
            CREATE TABLE p (id int) PARTITION BY RANGE (id); CREATE TABLE recent PARTITION OF p DEFAULT;
            CREATE FOREIGN TABLE old PARTITION OF p FOR VALUES FROM (0) TO (10) SERVER archive"""
    )
    pair.pub.sql("INSERT INTO p VALUES (11)")
    pair.publish("FOR ALL TABLES WITH (publish_via_partition_root)")
    pair.subscribe()
    pair.blocked("is a foreign table")
    pair.pub.sql("ALTER PUBLICATION app SET (publish_via_partition_root = false)")
    pair.catch_up(patient=True)
    assert (archive.column("TABLE old"), pair.sub.column("TABLE recent")) == ([1], [11])
