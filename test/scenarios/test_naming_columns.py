"""Values of a type such as regclass, where they would arrive as the publisher's OIDs."""

import pytest

NAMES_IT = "names an object that is being dropped"


@pytest.mark.parametrize(
    "columns, value, drop",
    [
        ("named regclass PRIMARY KEY", "x", "DROP TABLE x"),
        ("named regclass", "x", "DROP TABLE x"),
        ("named regtype[]", "{int,x}", "DROP TABLE x"),
        ("named regnamespace PRIMARY KEY", "s", "DROP SCHEMA s"),
    ],
)
def test_replay_stops_until_the_rows_are_sent_again(pair, columns, value, drop):
    pair.pub.sql("CREATE TABLE x (); CREATE SCHEMA s; CREATE TABLE y (); DROP TABLE y")
    pair.pub.sql(f"CREATE TABLE t ({columns}, n int); INSERT INTO t VALUES ('{value}', 0); {drop}")
    pair.pub.sql("UPDATE t SET n = 1")
    pair.sub.sql(f"SELECT ddlrepl.approve({pair.blocked(NAMES_IT).event_id})")
    pair.pub.sql("SELECT ddlrepl.resync('t'); UPDATE t SET n = n + 1")
    pair.catch_up(patient=True)
    # The publisher's OID may be another object's here, so the text of the rows can differ.
    assert pair.sub.column("SELECT n FROM t") == [2]


def test_other_drops_go_on(pair):
    pair.pub.sql(
        """CREATE TABLE x (); CREATE TABLE y (); CREATE TABLE z ();
           CREATE TABLE t (named regclass PRIMARY KEY); INSERT INTO t VALUES ('x'), ('y');
           CREATE TABLE log (id int PRIMARY KEY, named regclass); INSERT INTO log VALUES (1, 'z');
           DELETE FROM t WHERE named = 'y'::regclass; DROP TABLE y, z; DELETE FROM log"""
    )
    pair.converge()


def test_such_values_are_not_taken_in_binary(lab):
    pair = lab.pair(options="binary = true")
    pair.pub.sql("CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t ADD named regclass; INSERT INTO t VALUES (1, 't')")
    pair.blocked("in binary")
    pair.alter("SET (binary = false)")
    pair.converge(patient=True)
    assert "in binary" in str(pair.sub.fails(f"ALTER SUBSCRIPTION {pair.subscription} SET (binary = true)"))
