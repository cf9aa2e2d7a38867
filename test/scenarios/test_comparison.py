"""The comparison behind `converge` sees differences, within one major version and across two."""

import pytest

pytestmark = [pytest.mark.once, pytest.mark.versions]

TWINS = """
CREATE SCHEMA a; CREATE SCHEMA b;
CREATE TYPE a.size AS ENUM ('s'); CREATE TYPE b.size AS ENUM ('s');
CREATE TABLE a.t (id int PRIMARY KEY, n int NOT NULL); CREATE TABLE b.t (id int PRIMARY KEY, n int NOT NULL);
CREATE FUNCTION a.f() RETURNS int RETURN 1; CREATE FUNCTION b.f() RETURNS int RETURN 1;
CREATE VIEW alike AS SELECT id, (SELECT max(other.n) FROM b.t other) FROM a.t WHERE n > 1.5;
CREATE VIEW single AS SELECT id, n FROM a.t WHERE n > 1.5;
CREATE MATERIALIZED VIEW kept AS SELECT n FROM b.t;
CREATE TABLE child (m int NOT NULL) INHERITS (a.t);
INSERT INTO a.t VALUES (1, 1);
"""

# A script, and what stands in its gap on each side.
DIFFERENCES = [
    ("CREATE TABLE x (size {}.size)", "a", "b"),
    ("CREATE TABLE x (n int DEFAULT {}.f())", "a", "b"),
    ("CREATE TABLE x (id int REFERENCES {}.t)", "a", "b"),
    ("CREATE VIEW x AS SELECT id FROM {}.t", "a", "b"),
    ("CREATE VIEW x AS SELECT {}.n FROM a.t one, a.t two", "one", "two"),
    ("CREATE SEQUENCE {}.x", "a", "b"),
    ("CREATE TABLE x (n numeric DEFAULT {}.5)", "1", "2"),
    ("CREATE TABLE x (n int {})", "NULL", "NOT NULL"),
    ("CREATE TABLE x (); ALTER TABLE x OWNER TO {}", "alice", "bob"),
    ("GRANT {} ON SCHEMA public TO bob", "USAGE", "CREATE"),
    ("INSERT INTO b.t VALUES (1, {})", "1", "2"),
    ("INSERT INTO b.t VALUES (1, {}); REFRESH MATERIALIZED VIEW kept; DELETE FROM b.t", "1", "2"),
    ("REFRESH MATERIALIZED VIEW kept WITH {}", "DATA", "NO DATA"),
]
UNDO = """DROP VIEW IF EXISTS {view}; DROP SEQUENCE IF EXISTS a.x, b.x; DROP TABLE IF EXISTS {table};
          REVOKE ALL ON SCHEMA public FROM bob; DELETE FROM b.t; REFRESH MATERIALIZED VIEW kept"""


def test_equal_databases_are_equal_and_each_difference_shows(lab):
    pair = lab.link()
    pair.both(TWINS)
    assert pair.differences() == []
    for script, here, there in DIFFERENCES:
        pair.pub.query(script.format(here))
        pair.sub.query(script.format(there))
        assert pair.differences(), script
        view, table = ("x", "absent") if "VIEW" in script else ("absent", "x")
        for side in (pair.pub, pair.sub):
            side.query(UNDO.format(view=view, table=table))
    assert pair.differences() == []


ROLE_DIFFERENCES = [
    "CREATE ROLE dave",
    "ALTER ROLE carol CREATEDB",
    "ALTER ROLE carol PASSWORD 'secret'",
    "ALTER ROLE carol SET work_mem = '9MB'",
    "COMMENT ON ROLE carol IS 'new'",
    "GRANT bob TO carol",
]


def test_roles_count_where_the_publication_carries_them(lab):
    pair = lab.link()
    pair.both("CREATE EXTENSION ddlrepl; CREATE ROLE carol")
    pair.publish(arguments="roles => true")
    for script in ROLE_DIFFERENCES:
        assert pair.differences() == []
        pair.sub.query(script)
        assert pair.differences(), script
        pair.sub.query("DROP ROLE IF EXISTS carol, dave; CREATE ROLE carol")
