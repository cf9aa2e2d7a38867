"""A statement commits after a copy has taken its snapshot, and before it has locked its table."""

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
