"""The way from each earlier release to this version, with the real releases built from git history."""

import json
import re

import pytest

from harness.programs import SOURCE
from harness.releases import COMMITS, source_of_release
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
# These add the kinds of event and the content that only format 2 and later ones have.
LATER_MIGRATION = """
SET search_path = {0}; CREATE MATERIALIZED VIEW lucky AS SELECT id, random() < 2 AS sure FROM renamed;
CREATE TABLE words (id int PRIMARY KEY, word text); INSERT INTO words VALUES (1, 'a');
ALTER TABLE words ALTER word TYPE varchar(9) USING upper(word); GRANT SELECT (word) ON words TO bob;
ALTER TABLE p DETACH PARTITION child; SELECT ddlrepl.resync('words');
"""
FORMAT_OF = {"1.0": 1, "1.1": 2}
UPDATE = "ALTER EXTENSION ddlrepl UPDATE"
SYMBOL = r"'MODULE_PATHNAME', '(\w+)'"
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


@pytest.fixture(params=COMMITS)
def version(request):
    return request.param


@pytest.fixture
def release(version):
    return source_of_release(version) or pytest.skip(f"needs the git history, to build ddlrepl {version}")


def migration(version, schema):
    return (MIGRATION if version == "1.0" else MIGRATION + LATER_MIGRATION).format(schema)


def assert_waits_for_update(pair):
    status = pair.blocked("has not been updated")
    assert UPDATE in status.hint
    return status


@pytest.fixture
def old_pair(lab, version, release):
    """A streaming pair on two installations of the release, which has carried a migration."""
    pub, sub = (
        lab.database(lab.node(lab.workspace.installation_of_release(node.installation, release)))
        for node in (lab.publisher, lab.subscriber)
    )
    pair = lab.pair(pub=pub, sub=sub)
    pair.pub.sql(migration(version, "history"))
    pair.catch_up()
    assert (pair.pub.value(VERSION), pair.pub.column(FORMATS)) == (version, [FORMAT_OF[version]])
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


def test_subscriber_first_waits_only_for_its_own_update(old_pair, version):
    """The steps differ with and without preloading."""
    pair = old_pair
    pair.disable()
    pair.pub.sql(migration(version, "in_flight"))
    install_new_files(pair.sub)
    pair.enable()
    assert_waits_for_update(pair)
    assert not pair.sub.has("in_flight.t") and not pair.sub.has("in_flight.renamed")
    pair.sub.sql(UPDATE)
    pair.converge()
    assert pair.sub.value("SELECT nextval('in_flight.t_id_seq')") == 3

    pair.pub.sql(migration(version, "to_the_updated"))
    pair.catch_up()

    pair.disable()
    pair.pub.sql(migration(version, "old_library"))
    install_new_files(pair.pub)
    pair.pub.sql(migration(version, "new_library"))
    pair.pub.sql(UPDATE)
    pair.pub.sql(migration(version, "all_new"))
    pair.enable()
    pair.converge()
    assert pair.sub.column(FORMATS) == [FORMAT_OF[version], 3]
    assert pair.outcomes() == ["applied"] * len(pair.events())
    assert "replaying event" not in pair.sub.node.log()


def test_publisher_first_stops_the_subscriber_until_its_upgrade(old_pair, version):
    pair = old_pair
    pair.disable()
    pair.pub.sql(migration(version, "in_flight"))
    install_new_files(pair.pub)
    pair.pub.sql(migration(version, "too_new"))
    pair.pub.sql(UPDATE)
    pair.pub.sql(migration(version, "updated"))
    pair.enable()
    status = pair.blocked("format")
    assert "ddlrepl" in status.hint and "update" in status.hint.lower()
    assert pair.sub.has("in_flight.renamed") and not pair.sub.has("too_new.renamed")

    install_new_files(pair.sub)
    assert_waits_for_update(pair)
    pair.sub.sql(UPDATE)
    pair.pub.sql(migration(version, "all_new"))
    pair.converge()
    assert pair.outcomes() == ["applied"] * len(pair.events())


@pytest.mark.once
def test_what_the_old_version_stored_is_read_after_the_upgrade(lab, old_pair, version):
    pair = old_pair
    pair.pub.query("SELECT pg_create_logical_replication_slot('json', 'ddlrepl')")
    pair.sub.sql("CREATE VIEW taken AS SELECT")
    pair.pub.sql("CREATE VIEW taken AS SELECT;" + migration(version, "behind"))
    before = pair.blocked('"taken" already exists')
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
@pytest.mark.parametrize("version", ["1.1"])
def test_configuration_and_a_fence_outlast_the_upgrade(old_pair, version):
    pair = old_pair
    pair.sub.sql(
        "SELECT ddlrepl.add_rule('skip', 'CREATE VIEW'), ddlrepl.map_role('alice', 'bob'), ddlrepl.fence('no')"
    )
    install_new_files(pair.sub)
    assert "is fenced" in pair.sub.fails("CREATE TABLE intruder ()").message
    pair.sub.sql(UPDATE)
    assert "is fenced" in pair.sub.fails("CREATE TABLE intruder ()").message
    pair.pub.sql("CREATE VIEW left_out AS SELECT; CREATE TABLE mapped (); ALTER TABLE mapped OWNER TO alice")
    pair.catch_up()
    assert not pair.sub.has("left_out")
    assert pair.sub.value("SELECT tableowner FROM pg_tables WHERE tablename = 'mapped'") == "bob"


@pytest.mark.once
def test_dumps_of_the_old_version_restore_and_go_on(lab, old_pair, version):
    old_pair.sub.sql("SELECT ddlrepl.skip(1000000, origin => 'elsewhere')")
    pair = lab.link()
    for old, new in ((old_pair.pub, pair.pub), (old_pair.sub, pair.sub)):
        new.sql(old.node.installation.run("pg_dump", "--no-subscriptions", old.dsn).stdout)
        assert new.value(VERSION) != version
        for table in ("ddl_events", "publications", "replay_log", "decisions", "keyless_tables"):
            query = f"SELECT to_jsonb(t) FROM ddlrepl.{table} t"
            stored, restored = old.column(query), new.column(query)
            assert len(restored) == len(stored)
            assert all(any(row.items() <= other.items() for other in restored) for row in stored)
    assert pair.pub.status("app").state == "capturing"
    pair.subscribe("copy_data = false")
    pair.pub.sql(migration(version, "restored") + "ALTER TABLE history.keyless ADD PRIMARY KEY (id)")
    pair.converge()


def test_the_old_sql_scripts_are_unchanged(version, release):
    scripts = list(release.glob("ddlrepl--*.sql"))
    assert any(script.name.endswith(f"--{version}.sql") for script in scripts)
    for script in scripts:
        assert (SOURCE / script.name).read_bytes() == script.read_bytes()


@pytest.mark.once
def test_the_library_has_every_function_that_a_script_names(lab):
    database = lab.database(lab.publisher)
    symbols = {name for script in SOURCE.glob("ddlrepl--*.sql") for name in re.findall(SYMBOL, script.read_text())}
    assert "ddlrepl_await_events" in symbols
    for symbol in symbols:
        database.query(f"CREATE FUNCTION {symbol}() RETURNS void LANGUAGE c AS '$libdir/ddlrepl', '{symbol}'")


@pytest.fixture
def not_updated(lab, version):
    """A streaming pair with this version's library and the release's SQL objects, under which publish is refused."""
    pair = lab.link()
    for side in (pair.pub, pair.sub):
        side.sql(f"CREATE EXTENSION ddlrepl VERSION '{version}'")
    pair.pub.sql("CREATE PUBLICATION app FOR ALL TABLES")
    assert UPDATE in pair.pub.fails("SELECT ddlrepl.publish('app')").hint
    pair.pub.sql("INSERT INTO ddlrepl.publications VALUES ('app', NULL, false)")
    pair.pub.sql(f"ALTER DATABASE {pair.pub.name} SET session_preload_libraries = ddlrepl")
    pair.pub.close()
    pair.subscribe()
    return pair


@pytest.mark.versions
def test_publisher_goes_on_capturing_under_the_old_sql_objects(not_updated, version):
    pair = not_updated
    pair.sub.sql(UPDATE)
    fuzz(pair, Workload(seed=0), steps=50)
    pair.pub.sql(migration(version, "shop"))
    pair.converge()
    assert pair.pub.value("SELECT ddlrepl.prune('0')") > 0 and pair.pub.value(VERSION) == version
    pair.pub.sql("SELECT ddlrepl.unpublish('app')")
    assert pair.pub.status("app") is None


@pytest.mark.versions
def test_subscriber_waits_under_the_old_sql_objects(not_updated, version):
    pair = not_updated
    if pair.sub.value("SHOW server_version_num") >= "15":
        pair.sub.sql(f"ALTER SUBSCRIPTION {pair.subscription} SET (disable_on_error = true)")
    if version != "1.0":
        assert UPDATE in pair.in_state("streaming").hint
    pair.pub.sql(migration(version, "shop"))
    status = assert_waits_for_update(pair)
    assert UPDATE in pair.sub.fails(f"SELECT ddlrepl.skip({status.event_id})").hint
    rolled_back = f"BEGIN; {UPDATE}; SELECT ddlrepl.skip(1000, 'x'); ROLLBACK"
    assert UPDATE in pair.sub.fails(f"{rolled_back}; SELECT ddlrepl.skip(1)").hint
    assert pair.outcomes() == []
    pair.sub.sql(UPDATE)
    pair.converge()
    assert pair.outcomes() == ["applied"] * len(pair.events())
    assert pair.in_state("streaming").hint is None


def test_update_stays_local(not_updated, version):
    pair = not_updated
    pair.sub.sql(UPDATE)
    pair.pub.sql(f"{UPDATE}; CREATE TABLE t AS SELECT 1 AS n")
    pair.converge()
    assert [event.command_tag for event in pair.events()] == ["CREATE TABLE AS"]


@pytest.mark.once
def test_update_mends_the_identity_of_a_partition(not_updated):
    not_updated.pub.sql(
        """ALTER PUBLICATION app SET (publish_via_partition_root); CREATE TABLE p (id int, k int) PARTITION BY LIST (k);
           CREATE TABLE one PARTITION OF p (PRIMARY KEY (id)) FOR VALUES IN (1); INSERT INTO p VALUES (1, 1), (2, 1);
           SET ddlrepl.capture = off; ALTER TABLE one REPLICA IDENTITY DEFAULT"""
    )
    not_updated.both(UPDATE)
    not_updated.pub.sql("DELETE FROM p WHERE id = 1")
    not_updated.converge(patient=True)


def test_a_fence_can_be_lifted_under_the_old_sql_objects(lab):
    database = lab.database(lab.publisher)
    database.sql("CREATE EXTENSION ddlrepl VERSION '1.1'; SELECT ddlrepl.fence()")
    assert "is fenced" in database.fails("CREATE TABLE t ()").message
    database.sql("SELECT ddlrepl.unfence(); CREATE TABLE t ()")


@pytest.mark.once
def test_a_function_that_calls_the_first_publish_goes_on_working(lab):
    database = lab.database(lab.publisher)
    database.sql(
        f"""CREATE EXTENSION ddlrepl VERSION '1.0'; CREATE PUBLICATION app FOR ALL TABLES;
        CREATE FUNCTION start() RETURNS void LANGUAGE sql RETURN ddlrepl.publish('app', roles => true);
        {UPDATE}; SELECT start()"""
    )
    assert database.query("SELECT publication, roles, translate FROM ddlrepl.publications") == [("app", True, False)]


@pytest.mark.once
@pytest.mark.versions
def test_updated_and_new_installations_have_the_same_objects(lab, not_updated, version):
    # Default privileges must not open the new tables, and the update must cope with a database in use.
    not_updated.pub.sql(migration(version, "shop") + "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO bob")
    for updated in (not_updated.pub, not_updated.sub):
        updated.sql(UPDATE)
        new = lab.database(updated.node)
        new.sql("CREATE EXTENSION ddlrepl")
        assert updated.value(VERSION) == new.value(VERSION)
        assert updated.query(MEMBERS) == new.query(MEMBERS)
        assert "table ddlrepl.ddl_events" in new.column(MEMBERS)
    not_updated.catch_up()
