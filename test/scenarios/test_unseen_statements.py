"""Statements that fire no event trigger, from sessions that have not loaded the library."""

from concurrent.futures import ThreadPoolExecutor

import pytest

BY_ROOT = "WITH (publish_via_partition_root)"

PARTITIONS = """
CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE high (id int PRIMARY KEY);
ALTER TABLE p ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
"""

OWNED = """
CREATE SCHEMA shop AUTHORIZATION alice;
SET ROLE alice;
CREATE TABLE shop.t (id serial PRIMARY KEY);
CREATE TYPE mood AS ENUM ('ok');
CREATE FUNCTION f() RETURNS int LANGUAGE sql RETURN 1;
CREATE VIEW v AS SELECT 1 AS n;
GRANT SELECT ON v TO bob;
RESET ROLE;
CREATE TABLE bobs (); ALTER TABLE bobs OWNER TO bob;
"""


def unseen(pair, script):
    """Without preloading, run a script in a session that does not have the library."""
    pair.pub.node.admin.query(f"ALTER DATABASE {pair.pub.name} RESET session_preload_libraries")
    pair.pub.sql(script)


def reassignments(pair):
    return [event.ddl_text for event in pair.events() if event.command_tag == "REASSIGN OWNED"]


@pytest.mark.parametrize("is_older_than_publish", [False, True])
def test_truncate_of_a_partition(lab, is_older_than_publish):
    pair = lab.pair(PARTITIONS if is_older_than_publish else "", f"FOR ALL TABLES {BY_ROOT}")
    pair.pub.sql(("" if is_older_than_publish else PARTITIONS) + "INSERT INTO p VALUES (1), (11)")
    for partition in "low", "high":
        unseen(pair, f"TRUNCATE {partition}")
        pair.converge()


def test_truncate_after_the_publication_has_changed(lab):
    pair = lab.pair(PARTITIONS, "FOR ALL TABLES WITH (publish_via_partition_root, publish = 'insert')")
    pair.pub.sql("INSERT INTO p VALUES (1), (11); ALTER PUBLICATION app SET (publish = 'insert, truncate')")
    unseen(pair, "TRUNCATE low")
    pair.converge()
    pair.pub.sql("SELECT ddlrepl.unpublish('app')")
    assert not pair.pub.query("SELECT FROM pg_trigger WHERE tgfoid = 'ddlrepl.on_truncate'::regproc")


def test_owner_disables_all_triggers(lab):
    pair = lab.pair(scope=f"FOR ALL TABLES {BY_ROOT}")
    pair.pub.sql(PARTITIONS + "INSERT INTO p VALUES (1), (11)", user="alice")
    unseen(pair, "SET ROLE alice; ALTER TABLE low DISABLE TRIGGER ALL; ALTER TABLE high DISABLE TRIGGER ALL")
    unseen(pair, "TRUNCATE low, high")
    pair.converge()


def test_status_names_a_partition_without_its_triggers(lab):
    pair = lab.pair(PARTITIONS, f"FOR ALL TABLES {BY_ROOT}")
    pair.pub.sql(
        """WITH gone AS (DELETE FROM pg_trigger WHERE tgrelid = 'low'::regclass RETURNING oid)
           DELETE FROM pg_depend USING gone WHERE objid = gone.oid"""
    )
    assert "partition low" in pair.pub.status("app").error
    pair.pub.sql("SELECT ddlrepl.publish('app')")
    assert pair.pub.status("app").state == "capturing"


def test_cascade_receives_by_the_partition_and_publishes_by_the_root(lab):
    pair = lab.pair()
    onward = lab.pair(scope=f"FOR ALL TABLES {BY_ROOT}", pub=pair.sub, sub=lab.database(lab.publisher))
    pair.pub.sql(f"BEGIN; {PARTITIONS} INSERT INTO p VALUES (1), (11); TRUNCATE low; INSERT INTO p VALUES (2); COMMIT")
    pair.catch_up()
    onward.converge()
    pair.disable()
    pair.enable()
    pair.pub.sql("TRUNCATE high")
    pair.catch_up()
    onward.converge()
    assert onward.sub.column("TABLE p") == [2]


@pytest.mark.parametrize(
    "statement, next_statement",
    [
        ("REASSIGN OWNED BY alice TO bob", "SET ROLE bob; ALTER TABLE shop.t RENAME TO u"),
        ("REASSIGN OWNED BY alice, bob TO postgres", "DROP SCHEMA shop CASCADE"),
        ("REASSIGN OWNED BY alice TO bob", "SELECT ddlrepl.send_probe()"),
        ("BEGIN; REASSIGN OWNED BY alice TO bob; CREATE TABLE later (); COMMIT", ""),
    ],
)
def test_reassign_owned(lab, statement, next_statement):
    pair = lab.pair()
    pair.pub.sql(OWNED)
    unseen(pair, statement)
    pair.pub.sql(next_statement)
    pair.converge()


def test_session_that_stays_open_hears_of_it(lab):
    pair = lab.pair()
    migration = pair.pub.connect()
    migration.execute("CREATE TABLE first (); CREATE TABLE second ()")
    for script in OWNED, "ALTER SCHEMA shop OWNER TO bob; DROP VIEW v":
        pair.pub.sql(script)
        migration.execute("COMMENT ON TABLE first IS 'a'; COMMENT ON TABLE first IS 'b'")
    unseen(pair, "REASSIGN OWNED BY alice TO bob")
    migration.execute("BEGIN; DROP TABLE second; ROLLBACK; DROP TABLE second")
    pair.converge()


def test_two_roles_swap_their_objects(lab):
    pair = lab.pair(OWNED.replace("GRANT SELECT ON v TO bob;", ""))
    if lab.preload:  # Each statement is then sent as it is.
        pair.sub.sql("CREATE ROLE go_between")
    unseen(
        pair,
        """CREATE ROLE go_between; REASSIGN OWNED BY alice TO go_between; REASSIGN OWNED BY bob TO alice;
           REASSIGN OWNED BY go_between TO bob; DROP ROLE go_between""",
    )
    pair.pub.sql("CREATE TABLE later ()")
    pair.converge()


@pytest.mark.parametrize("privilege", ["SELECT", "SELECT (n)"])
def test_role_in_between_loses_its_privileges_with_or_without_preload(lab, privilege):
    pair = lab.pair(OWNED.replace("GRANT SELECT", f"GRANT {privilege}"))
    unseen(pair, "REASSIGN OWNED BY alice TO bob; REASSIGN OWNED BY bob TO postgres")
    pair.pub.sql("CREATE TABLE later ()")
    if not lab.preload:
        pair.blocked("privilege SELECT for bob")
        pair.sub.sql("REVOKE ALL ON v FROM bob")
    pair.catch_up(patient=True)
    assert not pair.sub.value("SELECT has_any_column_privilege('bob', 'v', 'SELECT')")


def test_privileges_of_the_subscribers_own_role_stay(lab):
    pair = lab.pair(OWNED)
    pair.sub.sql("CREATE ROLE analyst; GRANT SELECT ON v TO analyst")
    unseen(pair, "REASSIGN OWNED BY alice TO postgres")
    pair.pub.sql("CREATE TABLE later ()")
    pair.catch_up()
    assert pair.sub.value("SELECT has_table_privilege('analyst', 'v', 'SELECT')")


def test_old_owner_is_dropped_and_the_heir_is_new(lab):
    pair = lab.pair(arguments="roles => true")
    pair.pub.sql("CREATE ROLE leaver; CREATE TABLE t (); ALTER TABLE t OWNER TO leaver")
    unseen(pair, "CREATE ROLE heir; REASSIGN OWNED BY leaver TO heir; DROP ROLE leaver")
    pair.pub.sql("CREATE TABLE later ()")
    pair.converge()


def test_reassign_owned_keeps_to_the_scope_and_spares_the_subscribers_own(lab):
    pair = lab.pair(OWNED, scope="", arguments="schemas => '{shop}'")
    pair.sub.sql("CREATE TABLE shop.own (); ALTER TABLE shop.own OWNER TO alice")
    unseen(pair, "REASSIGN OWNED BY alice TO bob")
    pair.pub.sql("CREATE TABLE shop.later ()")
    pair.catch_up()
    owners = "SELECT relowner::regrole::text FROM pg_class WHERE relname IN ('own', 't', 'v') ORDER BY relname"
    assert pair.sub.column(owners) == ["alice", "bob", "alice"]


def test_changes_that_are_seen_are_not_taken_for_a_reassignment(lab):
    pair = lab.pair()
    pair.pub.sql(
        OWNED
        + """ALTER SCHEMA shop OWNER TO bob; ALTER TABLE shop.t OWNER TO bob; ALTER TYPE mood OWNER TO bob;
             BEGIN; SAVEPOINT s; ALTER FUNCTION f OWNER TO bob; ROLLBACK TO s; ALTER FUNCTION f OWNER TO bob; COMMIT;
             SET ddlrepl.capture = off; ALTER VIEW v OWNER TO bob; RESET ddlrepl.capture; DROP VIEW v;
             REASSIGN OWNED BY bob TO alice; CREATE TABLE later ()"""
    )
    pair.converge()
    assert reassignments(pair) == ["REASSIGN OWNED BY bob TO alice"]


def test_statement_that_has_waited_for_the_reassignment(lab):
    pair = lab.pair()
    pair.pub.sql("CREATE TABLE t (); ALTER TABLE t OWNER TO alice")
    reassigning = pair.pub.connect()
    reassigning.execute("BEGIN; REASSIGN OWNED BY alice TO bob")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(pair.pub.sql, "ALTER TABLE t ADD c int")
        pair.pub.wait_for("SELECT count(*) FROM pg_locks WHERE NOT granted")
        reassigning.execute("COMMIT")
        waiting.result()
    pair.converge()
