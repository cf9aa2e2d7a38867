"""Statements that mean something else, or are refused, in a later major version."""

import pytest

from command import diff
from harness.cases import scripts

pytestmark = [pytest.mark.once, pytest.mark.versions]

MEMBERS = """SELECT member::regrole::text, bool_or(admin_option) FROM pg_auth_members
             WHERE roleid = 'staff'::regrole GROUP BY 1 ORDER BY 1"""


@pytest.mark.parametrize(
    "statement",
    ["REVOKE staff FROM bob", "ALTER GROUP staff DROP USER bob", "REVOKE ADMIN OPTION FOR staff FROM bob"],
)
def test_revoking_a_membership_that_another_role_has_granted(lab, statement):
    pair = lab.pair(arguments="roles => true")
    pair.pub.sql("CREATE ROLE staff; GRANT staff TO alice WITH ADMIN OPTION")
    pair.pub.sql("GRANT staff TO bob WITH ADMIN OPTION", user="alice")
    pair.pub.sql(statement)
    pair.converge()
    assert pair.sub.query(MEMBERS) == pair.pub.query(MEMBERS)
    assert (("bob", True) in pair.sub.query(MEMBERS)) == (lab.publisher.major >= 16)


def test_changing_the_logging_of_a_partitioned_table(pair):
    if pair.pub.node.major >= 18:
        pytest.skip("needs a publisher before PostgreSQL 18")
    pair.pub.sql(
        """CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
           CREATE TABLE rest PARTITION OF t DEFAULT;
           INSERT INTO t VALUES (1);
           ALTER TABLE t SET UNLOGGED;
           ALTER TABLE t SET LOGGED, ADD note text;
           INSERT INTO t VALUES (2, 'two')"""
    )
    pair.converge()


def require_no_difference(pair, *arguments):
    """Each version gives the schema public its own owner and grants, so those are made alike first."""
    pair.catch_up()
    pair.both("ALTER SCHEMA public OWNER TO postgres; GRANT ALL ON SCHEMA public TO PUBLIC")
    diff(pair, *arguments)


def skip_unless_publisher_is_before(lab, major):
    if lab.publisher.major >= major:
        pytest.skip(f"needs a publisher before PostgreSQL {major}")


def test_sequences_of_unlogged_tables_stay_logged(lab, pair):
    skip_unless_publisher_is_before(lab, 15)
    pair.pub.sql(
        """CREATE UNLOGGED TABLE t (id serial); ALTER TABLE t ADD n int GENERATED ALWAYS AS IDENTITY;
           CREATE TABLE u (id serial); ALTER TABLE u SET UNLOGGED;
           CREATE SCHEMA s CREATE UNLOGGED TABLE v (id serial)"""
    )
    pair.converge()


def test_unlogged_partitioned_table(lab, pair):
    skip_unless_publisher_is_before(lab, 18)
    pair.pub.sql(
        """CREATE UNLOGGED TABLE t (id serial PRIMARY KEY) PARTITION BY RANGE (id);
           CREATE UNLOGGED TABLE fleeting PARTITION OF t FOR VALUES FROM (0) TO (9);
           CREATE TABLE lasting PARTITION OF t DEFAULT; INSERT INTO t VALUES (10); ALTER TABLE t ADD v int;
           CREATE SCHEMA s CREATE UNLOGGED TABLE u (id int) PARTITION BY HASH (id)"""
    )
    require_no_difference(pair, "--data", "--live")
    assert pair.sub.value("SELECT id FROM lasting") == 10


@scripts(
    """
== check
ALTER TABLE t ADD CONSTRAINT t_v_not_null CHECK (v > 0);
== inherited
CREATE TABLE child (w int NOT NULL) INHERITS (t); ALTER TABLE t ADD CONSTRAINT child_w_not_null CHECK (v > 0);
== dropped if it exists
ALTER TABLE t DROP CONSTRAINT IF EXISTS t_v_not_null, ADD w int;
== renamed
ALTER INDEX t_pkey RENAME TO t_id_not_null; ALTER TABLE t RENAME CONSTRAINT t_id_not_null TO t_v_not_null;
== given twice
CREATE TABLE u (a int CONSTRAINT filled NOT NULL, b int CONSTRAINT filled NOT NULL);
== domain
CREATE DOMAIN d AS int NOT NULL; ALTER DOMAIN d ADD CONSTRAINT d_not_null CHECK (VALUE > 0);
== part of a foreign key
CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF p DEFAULT;
ALTER TABLE t ADD CONSTRAINT fk FOREIGN KEY (v) REFERENCES p;
ALTER TABLE t ADD CONSTRAINT fk_1 FOREIGN KEY (id) REFERENCES p; ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES p;
"""
)
def test_names_that_only_a_later_version_has_taken(lab, pair, script):
    skip_unless_publisher_is_before(lab, 17)
    pair.pub.sql("CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL);" + script)
    require_no_difference(pair)


def test_all_privileges_are_those_of_the_publishers_version(lab, pair):
    skip_unless_publisher_is_before(lab, 17)
    pair.both("CREATE ROLE leaver")
    pair.pub.sql(
        """CREATE TABLE t (id serial); GRANT ALL ON t, t_id_seq TO leaver;
           ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO leaver; CREATE TABLE u ();
           ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM leaver;
           GRANT ALL ON ALL TABLES IN SCHEMA public TO leaver;
           REVOKE SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER ON t, u FROM leaver;
           SET ROLE alice; CREATE MATERIALIZED VIEW m AS SELECT 1 AS n; REVOKE ALL ON m FROM alice;
           REFRESH MATERIALIZED VIEW m"""
    )
    require_no_difference(pair)
    assert pair.sub.column("SELECT objid::regclass::text FROM pg_shdepend WHERE refobjid = 'leaver'::regrole") == [
        "t_id_seq"
    ]


RIGHTS = """SELECT a.rolname, b.rolname, pg_has_role(a.oid, b.oid, 'USAGE') FROM pg_roles a, pg_roles b
            WHERE a.oid >= 16384 AND pg_has_role(a.oid, b.oid, 'MEMBER') ORDER BY 1, 2"""


@scripts(
    """
== every role is managed
SET ROLE keeper; ALTER ROLE clerk PASSWORD 'second' CREATEDB; ALTER ROLE clerk SET work_mem = '5MB';
COMMENT ON ROLE clerk IS 'x'; GRANT clerk, pg_monitor TO bob; ALTER ROLE clerk RENAME TO porter;
CREATE ROLE hired CREATEDB IN ROLE porter; GRANT keeper TO hired; DROP ROLE porter;
== the grantor leaves
GRANT clerk TO keeper WITH ADMIN OPTION; SET ROLE keeper; GRANT clerk TO bob; RESET ROLE;
GRANT clerk TO alice GRANTED BY bob; REVOKE clerk FROM keeper; DROP OWNED BY keeper; DROP ROLE keeper;
== the member stops inheriting
GRANT clerk TO keeper; ALTER ROLE keeper NOINHERIT;
"""
)
def test_roles_keep_the_rules_of_the_publishers_version(lab, script):
    skip_unless_publisher_is_before(lab, 16)
    pair = lab.pair("CREATE ROLE keeper CREATEROLE; CREATE ROLE clerk", arguments="roles => true")
    pair.pub.sql(script)
    pair.converge()
    assert pair.sub.query(RIGHTS) == pair.pub.query(RIGHTS)


def test_createrole_does_not_cover_a_superuser_of_the_subscriber(lab):
    skip_unless_publisher_is_before(lab, 16)
    pair = lab.pair("CREATE ROLE keeper CREATEROLE; CREATE ROLE clerk", arguments="roles => true")
    pair.sub.sql("ALTER ROLE clerk SUPERUSER")
    pair.pub.sql("SET ROLE keeper; ALTER ROLE clerk PASSWORD 'mine'")
    pair.blocked("must be superuser" if lab.subscriber.major < 16 else "permission denied")
    assert pair.sub.value("SELECT rolpassword FROM pg_authid WHERE rolname = 'clerk'") is None


COLUMNS = "SELECT attname FROM pg_attribute WHERE attrelid = 'v'::regclass AND attnum > 0 ORDER BY attnum"


@scripts(
    """
== all
CREATE VIEW v AS SELECT*FROM pg_stat_database;
== of one table among two
SELECT 'é'; CREATE VIEW v AS SELECT n, "S".*, 2 * n AS twice FROM pg_stat_database "S", generate_series(1, 2) n;
== short form
CREATE VIEW v AS TABLE pg_stat_database;
== fields of a function's result
CREATE VIEW v AS SELECT (pg_stat_get_activity((0))).*, (pg_get_keywords()).word AS one, (pg_get_keywords()) . *;
== in a subquery, with a join
CREATE MATERIALIZED VIEW v AS
WITH s AS (SELECT * FROM pg_stat_database JOIN pg_stat_database_conflicts USING (datid, datname))
SELECT * FROM s WITH NO DATA;
== replaced
CREATE VIEW v AS SELECT datid FROM pg_stat_database; CREATE OR REPLACE VIEW v AS SELECT * FROM pg_stat_database;
== of a function
CREATE FUNCTION f() RETURNS SETOF pg_stat_database LANGUAGE sql AS 'TABLE pg_stat_database';
CREATE VIEW v AS SELECT * FROM f();
== without a name
CREATE VIEW v AS SELECT true, 1 AS one, false AS no, 1 = 1 AND true AS yes;
"""
)
def test_a_view_has_the_publishers_columns(pair, script):
    pair.pub.sql(script)
    pair.catch_up()
    assert pair.sub.column(COLUMNS) == pair.pub.column(COLUMNS)


def test_a_view_that_would_have_other_columns_stops(lab, pair):
    if not lab.publisher.major < 18 <= lab.subscriber.major:
        pytest.skip("needs a catalog that has gained columns")
    pair.pub.sql("CREATE SCHEMA s CREATE VIEW v AS SELECT * FROM pg_stat_database")
    pair.blocked("view s.v would differ in its column")


def test_detached_partition_with_a_foreign_key_to_its_parent(pair):
    pair.pub.sql(
        """CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF p DEFAULT;
           CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (9); ALTER TABLE p ADD above int REFERENCES p;
           ALTER TABLE p DETACH PARTITION low"""
    )
    # PostgreSQL 14 drops the partition's key, and later versions keep it.
    if (pair.pub.node.major == 14) != (pair.sub.node.major == 14):
        pair.blocked("lost foreign keys")
    else:
        pair.converge()


@pytest.mark.parametrize(
    "change", ["ADD w int NOT NULL DEFAULT 2", "ADD w serial PRIMARY KEY", "ALTER id DROP NOT NULL"]
)
def test_not_null_that_reaches_a_child_in_only_one_version(pair, change):
    pair.pub.sql(
        """CREATE TABLE parent (id int NOT NULL, v int); CREATE TABLE child (id int NOT NULL, v int, w int);
           ALTER TABLE child INHERIT parent; ALTER TABLE parent ALTER v SET NOT NULL, ALTER v TYPE int8;
           ALTER TABLE parent ALTER v DROP NOT NULL; ALTER TABLE parent ADD u int NOT NULL, ADD PRIMARY KEY (v);
           ALTER TABLE parent DROP CONSTRAINT parent_pkey"""
    )
    pair.converge()
    pair.pub.sql(f"ALTER TABLE parent {change}")
    if (pair.pub.node.major < 18) != (pair.sub.node.major < 18):
        pair.blocked("nullability")
    else:
        pair.converge()


PARTITIONS = """CREATE TABLE p (id int, v int, w int) PARTITION BY RANGE (id);
                CREATE TABLE middle PARTITION OF p DEFAULT PARTITION BY RANGE (id);
                CREATE TABLE leaf PARTITION OF middle DEFAULT;"""
COMMENTED_INDEXES = """CREATE INDEX on_v ON p (v); COMMENT ON INDEX on_v IS 'it''s made again';
                       CREATE INDEX on_w ON p (w); COMMENT ON INDEX on_w IS 'stays';
                       COMMENT ON INDEX leaf_w_idx IS 'own'; ALTER TABLE p ALTER v TYPE bigint"""


def test_partitions_copies_of_a_renamed_trigger(pair):
    pair.pub.sql(
        f"""{PARTITIONS} CREATE TRIGGER old AFTER UPDATE ON p FOR EACH ROW EXECUTE FUNCTION tsvector_update_trigger();
            ALTER TRIGGER old ON p RENAME TO new;
            ALTER TABLE leaf DISABLE TRIGGER {'old' if pair.pub.node.major == 14 else 'new'}"""
    )
    pair.catch_up()
    names = (
        "SELECT tgrelid::regclass::text, tgname, tgenabled FROM pg_trigger WHERE tgname IN ('old', 'new') ORDER BY 1"
    )
    assert pair.sub.query(names) == pair.pub.query(names)


def test_comments_of_partition_indexes_that_are_made_again(pair):
    pair.pub.sql(PARTITIONS + COMMENTED_INDEXES)
    pair.converge()


def test_comments_of_partition_indexes_with_a_follower(managed):
    managed.start()
    managed.pub.sql(PARTITIONS + COMMENTED_INDEXES)
    managed.converge()


def test_multirange_goes_with_its_range_if_it_does_on_the_publisher(pair):
    if pair.pub.node.major < 17 <= pair.sub.node.major:
        pytest.skip("needs a subscriber that can tell the two types apart")
    pair.pub.sql(
        """CREATE TYPE span AS RANGE (subtype = int); CREATE TYPE mood AS ENUM (); ALTER TYPE span OWNER TO alice;
           SET ROLE alice; REVOKE ALL ON TYPE span FROM PUBLIC; RESET ROLE; GRANT USAGE ON TYPE mood, span TO bob"""
    )
    pair.catch_up()
    access = """SELECT typowner::regrole::text, has_type_privilege('public', oid, 'USAGE'),
                       has_type_privilege('bob', oid, 'USAGE') FROM pg_type WHERE typname = 'span_multirange'"""
    assert pair.sub.query(access) == pair.pub.query(access)
