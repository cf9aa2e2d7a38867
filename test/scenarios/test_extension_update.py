"""The way from ddlrepl 1.0 to this version, with the real 1.0 built from git history."""

import json

import pytest

from harness.programs import SOURCE
from harness.releases import source_of_release
from workloads.fuzz import fuzz
from workloads.workload import Workload

# Between them these statements use each kind of content that an event of format 1 can have.
MIGRATION = """
CREATE SCHEMA {0} AUTHORIZATION alice; SET ROLE alice; SET search_path = {0}; SET TimeZone = 'Asia/Tokyo';
CREATE TABLE t (id serial PRIMARY KEY, due timestamptz DEFAULT '2020-01-01'); INSERT INTO t DEFAULT VALUES;
CREATE TABLE child (id int PRIMARY KEY REFERENCES t); INSERT INTO child VALUES (1);
ALTER TABLE t ADD at timestamptz DEFAULT now(); ALTER TABLE t ADD luck float8 DEFAULT random();
CREATE TABLE keyless AS SELECT id, random() FROM t; UPDATE keyless SET id = 2;
CREATE TABLE p (id int) PARTITION BY LIST (id); ALTER TABLE p ATTACH PARTITION child DEFAULT;
CREATE INDEX CONCURRENTLY ON t (at); GRANT SELECT ON t TO SESSION_USER, bob;
CREATE UNLOGGED TABLE u AS SELECT 1 AS n; ALTER TABLE u SET LOGGED;
CREATE TEMP TABLE scratch (); CREATE TABLE gone (); DROP TABLE scratch, gone;
ALTER TABLE t RENAME TO renamed; INSERT INTO renamed DEFAULT VALUES;
RESET ROLE; SELECT ddlrepl.sync_sequences();
"""
UPDATE = "ALTER EXTENSION ddlrepl UPDATE"
VERSION = "SELECT extversion FROM pg_extension WHERE extname = 'ddlrepl'"
FORMATS = "SELECT DISTINCT (context -> 'format')::int FROM ddlrepl.ddl_events ORDER BY 1"

# Every member of the extension with its privileges, and what a dump of its definition would not show.
MEMBERS = """
SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name),
       coalesce(c.relacl, p.proacl, n.nspacl)::text, coalesce(pg_get_functiondef(p.oid), pg_get_viewdef(c.oid)),
       v.evtenabled, v.evttags, e.extcondition[array_position(e.extconfig, objid)],
       ARRAY(SELECT (attname, format_type(atttypid, atttypmod), attnotnull, attacl, pg_get_expr(adbin, adrelid))::text
             FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
             WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
       ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid ORDER BY 1),
       ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid ORDER BY 1),
       ARRAY(SELECT (pg_get_triggerdef(oid), tgenabled)::text FROM pg_trigger WHERE tgrelid = c.oid ORDER BY 1)
FROM pg_extension e
JOIN pg_depend ON refobjid = e.oid AND refclassid = e.tableoid AND deptype = 'e'
LEFT JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid)
LEFT JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid)
LEFT JOIN pg_namespace n ON (n.tableoid, n.oid) = (classid, objid)
LEFT JOIN pg_event_trigger v ON (v.tableoid, v.oid) = (classid, objid)
WHERE extname = 'ddlrepl' ORDER BY 1
"""


@pytest.fixture
def release():
    return source_of_release("1.0") or pytest.skip("needs the git history, to build ddlrepl 1.0")


@pytest.fixture
def old_pair(lab, release):
    """A streaming pair on two installations of 1.0, which has carried a migration."""
    pub, sub = (
        lab.database(lab.node(lab.workspace.installation_of_release(node.installation, release)))
        for node in (lab.publisher, lab.subscriber)
    )
    pair = lab.pair(pub=pub, sub=sub)
    pair.pub.sql(MIGRATION.format("history"))
    pair.catch_up()
    assert (pair.pub.value(VERSION), pair.pub.column(FORMATS)) == ("1.0", [1])
    return pair


def install_new_files(database):
    database.node.installation.install_ddlrepl()
    if database.value("SHOW shared_preload_libraries"):
        database.node.restart()
        return
    # Without preloading there is no restart: only sessions and workers have to start again.
    database.close()
    for name in database.column("SELECT subname FROM pg_subscription WHERE subenabled"):
        database.sql(f"ALTER SUBSCRIPTION {name} DISABLE")
        database.wait_for("SELECT count(pid) = 0 FROM pg_stat_subscription")
        database.sql(f"ALTER SUBSCRIPTION {name} ENABLE")


def test_subscriber_first_stops_nothing(old_pair):
    """The steps differ with and without preloading."""
    pair = old_pair
    pair.disable()
    pair.pub.sql(MIGRATION.format("in_flight"))
    install_new_files(pair.sub)
    pair.enable()
    pair.converge()
    assert pair.sub.value("SELECT nextval('in_flight.t_id_seq')") == 3

    pair.sub.sql(UPDATE)
    pair.pub.sql(MIGRATION.format("to_the_updated"))
    pair.catch_up()

    pair.disable()
    pair.pub.sql(MIGRATION.format("old_library"))
    install_new_files(pair.pub)
    pair.pub.sql(MIGRATION.format("new_library"))
    pair.pub.sql(UPDATE)
    pair.pub.sql(MIGRATION.format("all_new"))
    pair.enable()
    pair.converge()
    assert pair.sub.column(FORMATS) == [1, 3]
    assert pair.outcomes() == ["applied"] * len(pair.events())
    assert "replaying event" not in pair.sub.node.log()


def test_publisher_first_stops_the_subscriber_until_its_upgrade(old_pair):
    pair = old_pair
    pair.disable()
    pair.pub.sql(MIGRATION.format("in_flight"))
    install_new_files(pair.pub)
    pair.pub.sql(UPDATE)
    pair.pub.sql(MIGRATION.format("too_new"))
    pair.enable()
    status = pair.blocked()
    assert "format" in status.error and "ddlrepl" in status.hint and "pdate" in status.hint
    assert pair.sub.has("in_flight.renamed") and not pair.sub.has("too_new.renamed")

    install_new_files(pair.sub)
    pair.converge()
    assert pair.sub.value(VERSION) == "1.0"
    pair.sub.sql(UPDATE)
    pair.pub.sql(MIGRATION.format("all_new"))
    pair.converge()
    assert pair.outcomes() == ["applied"] * len(pair.events())


@pytest.mark.once
def test_what_the_old_version_stored_is_read_after_the_upgrade(lab, old_pair):
    pair = old_pair
    pair.pub.query("SELECT pg_create_logical_replication_slot('json', 'ddlrepl')")
    pair.sub.sql("CREATE VIEW taken AS SELECT")
    pair.pub.sql("CREATE VIEW taken AS SELECT;" + MIGRATION.format("behind"))
    before = pair.blocked()
    pair.disable()
    peek = "SELECT data FROM pg_logical_slot_peek_changes('json', NULL, NULL)"
    decoded = [json.loads(line) for line in pair.pub.column(peek)]
    assert "CREATE INDEX CONCURRENTLY" in str(decoded)
    pair.sub.query("SELECT ddlrepl.skip(%s)", before.event_id)

    for side in (pair.pub, pair.sub):
        install_new_files(side)
    assert [json.loads(line) for line in pair.pub.column(peek)] == decoded
    after = pair.sub.status(pair.subscription)
    assert (after.state, after.event_id, after.error) == ("blocked", before.event_id, before.error)
    pair.sub.sql(UPDATE)
    pair.enable()
    pair.converge()
    assert pair.outcomes().count("skipped") == 1


@pytest.mark.once
def test_dumps_of_the_old_version_restore_and_go_on(lab, old_pair):
    old_pair.sub.sql("SELECT ddlrepl.skip(1000000, origin => 'elsewhere')")
    pair = lab.link()
    for old, new in ((old_pair.pub, pair.pub), (old_pair.sub, pair.sub)):
        new.sql(old.node.installation.run("pg_dump", "--no-subscriptions", old.dsn).stdout)
        assert new.value(VERSION) != "1.0"
        for table in ("ddl_events", "publications", "replay_log", "decisions", "keyless_tables"):
            query = f"SELECT to_jsonb(t) FROM ddlrepl.{table} t"
            stored, restored = old.column(query), new.column(query)
            assert len(restored) == len(stored)
            assert all(any(row.items() <= other.items() for other in restored) for row in stored)
    assert pair.pub.status("app").state == "capturing"
    pair.subscribe("copy_data = false")
    pair.pub.sql(MIGRATION.format("restored") + "ALTER TABLE history.keyless ADD PRIMARY KEY (id)")
    pair.converge()


def test_the_old_sql_script_is_unchanged(release):
    assert (SOURCE / "ddlrepl--1.0.sql").read_bytes() == (release / "ddlrepl--1.0.sql").read_bytes()


@pytest.fixture
def not_updated(lab):
    """A streaming pair with this version's library and the SQL objects of 1.0."""
    pair = lab.link()
    for side in (pair.pub, pair.sub):
        side.sql("CREATE EXTENSION ddlrepl VERSION '1.0'")
    pair.publish()
    pair.subscribe()
    return pair


@pytest.mark.versions
def test_new_library_works_under_the_old_sql_objects(not_updated):
    pair = not_updated
    fuzz(pair, Workload(seed=0), steps=50)
    pair.sub.sql("CREATE VIEW skipped AS SELECT; CREATE VIEW overridden AS SELECT")
    pair.pub.sql("CREATE VIEW skipped AS SELECT")
    pair.sub.query("SELECT ddlrepl.skip(%s)", pair.blocked().event_id)
    pair.catch_up()
    pair.pub.sql("CREATE VIEW overridden AS SELECT 1 AS n;" + MIGRATION.format("shop"))
    repair = "DROP VIEW overridden; CREATE VIEW overridden AS SELECT 1 AS n"
    pair.sub.query("SELECT ddlrepl.override(%s, %s)", pair.blocked().event_id, repair)
    pair.converge()
    pair.sub.node.installation.run("ddlrepl", "diff", "--from", pair.pub.dsn, "--to", pair.sub.dsn)
    for side in (pair.sub, pair.pub):
        assert side.value("SELECT ddlrepl.prune('0')") > 0 and side.value(VERSION) == "1.0"
    pair.pub.sql("SELECT ddlrepl.unpublish('app')")
    assert pair.pub.status("app") is None


def test_update_stays_local(not_updated):
    pair = not_updated
    pair.pub.sql(f"{UPDATE}; CREATE TABLE t AS SELECT 1 AS n")
    pair.converge()
    assert [event.command_tag for event in pair.events()] == ["CREATE TABLE AS"]
    assert pair.pub.value(VERSION) != pair.sub.value(VERSION) == "1.0"


@pytest.mark.once
@pytest.mark.versions
def test_updated_and_new_installations_have_the_same_objects(lab, not_updated):
    # Default privileges must not open the new tables, and the update must cope with a database in use.
    not_updated.pub.sql(MIGRATION.format("shop") + "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO bob")
    not_updated.catch_up()
    for updated in (not_updated.pub, not_updated.sub):
        updated.sql(UPDATE)
        new = lab.database(updated.node)
        new.sql("CREATE EXTENSION ddlrepl")
        assert updated.value(VERSION) == new.value(VERSION)
        assert updated.query(MEMBERS) == new.query(MEMBERS)
        assert "table ddlrepl.ddl_events" in new.column(MEMBERS)
