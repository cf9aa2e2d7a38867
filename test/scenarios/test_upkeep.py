"""History, backups, upgrades, promotion and removal."""

import pytest

from harness import Database, Pair

MIGRATION = "CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1); ALTER TABLE t ADD m int;"
EVENTS = "SELECT origin, id, ddl_text FROM ddlrepl.ddl_events ORDER BY 1, 2"
LOG = "SELECT origin, event_id, outcome FROM ddlrepl.replay_log ORDER BY 1, 2"


def restore(lab, source, node):
    target = lab.database(node)
    target.sql(source.node.installation.run("pg_dump", source.dsn).stdout)
    return target


def test_prune_removes_only_what_is_old(pair):
    pair.pub.sql(MIGRATION)
    pair.catch_up()
    for side in (pair.sub, pair.pub):
        assert side.value("SELECT ddlrepl.prune('1 hour')") == 0
        assert side.value("SELECT ddlrepl.prune('0')") > 0
        assert side.query(EVENTS) == side.query(LOG) == []


@pytest.mark.parametrize(
    "removal", ["SELECT ddlrepl.prune('0')", "DELETE FROM ddlrepl.ddl_events", "TRUNCATE ddlrepl.ddl_events"]
)
@pytest.mark.parametrize("side", ["pub", "sub"])
def test_removing_history_does_not_harm_a_subscriber_that_is_behind(pair, removal, side):
    pair.pub.sql(MIGRATION)
    pair.catch_up()
    pair.disable()
    pair.pub.sql("ALTER TABLE t ADD before int")
    getattr(pair, side).sql(removal)
    pair.pub.sql("ALTER TABLE t ADD after int; UPDATE t SET before = 1, after = 2")
    pair.enable()
    pair.converge()


def test_incoming_rows_and_truncation_leave_a_nodes_own_tables_alone(pair):
    pair.sub.sql("CREATE PUBLICATION onward FOR ALL TABLES; SELECT ddlrepl.publish('onward')")
    pair.pub.sql(MIGRATION + "CREATE PUBLICATION other; SELECT ddlrepl.publish('other')")
    pair.catch_up()
    before = pair.sub.query(LOG), pair.sub.value("SELECT ddlrepl.origin()")
    pair.pub.sql("TRUNCATE ddlrepl.replay_log; TRUNCATE ddlrepl.publications; TRUNCATE ddlrepl.node")
    pair.catch_up()
    assert (pair.sub.query(LOG), pair.sub.value("SELECT ddlrepl.origin()")) == before
    assert pair.sub.column("SELECT name FROM ddlrepl.status WHERE kind = 'publication'") == ["onward"]


def test_restored_publisher_keeps_history_and_is_a_node_of_its_own(lab, pair):
    pair.pub.sql(MIGRATION + "CREATE TABLE keyless (n int)")
    copy = restore(lab, pair.pub, lab.publisher)
    assert copy.query(EVENTS) == pair.pub.query(EVENTS)
    assert copy.status("app").state == "capturing"
    copy.sql("ALTER TABLE keyless ADD PRIMARY KEY (n)")
    assert copy.value("SELECT count(DISTINCT origin) FROM ddlrepl.ddl_events") == 2
    assert copy.value("SELECT relreplident FROM pg_class WHERE relname = 'keyless'") == "d"


def test_restored_subscriber_keeps_history_and_replays_nothing(lab, pair):
    pair.pub.sql(MIGRATION)
    pair.catch_up()
    copy = lab.database(lab.subscriber)
    dump = lab.subscriber.installation.run("pg_dump", "--no-subscriptions", pair.sub.dsn).stdout
    copy.sql("SET session_replication_role = replica;\n" + dump)
    assert (copy.query(EVENTS), copy.query(LOG)) == (pair.sub.query(EVENTS), pair.sub.query(LOG))
    assert Pair(pair.sub, copy, "").differences() == []


def test_database_made_from_a_template_is_a_node_of_its_own(lab):
    pair = lab.link()
    pair.publish()
    pair.pub.close()
    copy = lab.database(options=f"TEMPLATE {pair.pub.name}")
    assert copy.value("SELECT ddlrepl.origin()") != pair.pub.value("SELECT ddlrepl.origin()")


def test_pg_upgrade_keeps_configuration_and_history(lab):
    newer = max(lab.publisher, lab.subscriber, key=lambda node: node.major)
    old = lab.link(lab.database(lab.node()), lab.database(newer))
    old.publish()
    old.pub.sql(MIGRATION)
    history = old.pub.query(EVENTS)
    node = lab.node(newer.installation, start=False)
    node.upgrade_from(old.pub.node)
    pair = Pair(Database(node, old.pub.name), old.sub, old.subscription)
    assert pair.pub.query(EVENTS) == history
    pair.sub.sql("CREATE TABLE t (n int PRIMARY KEY, m int)")
    pair.subscribe()
    pair.catch_up()
    pair.pub.sql("ALTER TABLE t ADD o int DEFAULT 3")
    pair.converge()
    assert pair.outcomes() == ["applied"]


def test_promoted_standby_of_a_subscriber_goes_on(lab):
    primary = lab.node(lab.subscriber.installation)
    pair = lab.pair(sub=lab.database(primary))
    pair.pub.sql(MIGRATION)
    pair.catch_up()
    pair.disable()
    standby = lab.node(primary.installation, start=False)
    standby.become_standby_of(primary)
    pair.sub = Database(standby, pair.sub.name)
    assert pair.sub.status(pair.subscription).state == "disabled"
    primary.stop()
    standby.pg_ctl("promote")
    pair.pub.sql("ALTER TABLE t ADD o int; CREATE TABLE u AS TABLE t")
    pair.enable()
    pair.converge()
    assert set(pair.outcomes()) == {"applied"}


def test_promoted_standby_of_a_publisher_goes_on_capturing(lab):
    pair = lab.link(lab.database(lab.node()))
    pair.publish()
    pair.both("CREATE TABLE t (n int PRIMARY KEY)")
    pair.pub.sql("COMMENT ON TABLE t IS NULL")
    standby = lab.node(start=False)
    standby.become_standby_of(pair.pub.node)
    pair.pub.node.stop()
    standby.pg_ctl("promote")
    pair.pub = Database(standby, pair.pub.name)
    pair.subscribe()
    pair.catch_up()
    pair.pub.sql("ALTER TABLE t ADD m int")
    pair.converge()
    assert (len(pair.events()), pair.outcomes()) == (2, ["applied"])


@pytest.mark.parametrize("removal", ["SELECT ddlrepl.unpublish('app')", "DROP EXTENSION ddlrepl CASCADE"])
def test_removal_undoes_what_publish_set_up(lab, removal):
    pair = lab.link()
    pair.pub.sql("CREATE TABLE t (n int PRIMARY KEY)")
    pair.publish("FOR TABLE t")
    open_session = pair.pub.connect()
    open_session.execute("ALTER TABLE t ADD m int")
    pair.pub.sql(removal)
    open_session.execute("ALTER TABLE t ADD o int; INSERT INTO t VALUES (1); UPDATE t SET m = 1")
    assert pair.pub.column("SELECT tablename FROM pg_publication_tables") == ["t"]
    assert pair.pub.query("SELECT setconfig FROM pg_db_role_setting") == []


def test_extension_can_be_dropped_on_both_sides_and_made_again(lab, pair):
    pair.pub.sql(MIGRATION + "DROP EXTENSION ddlrepl; INSERT INTO t VALUES (2)")
    pair.catch_up()
    pair.sub.sql("DROP EXTENSION ddlrepl")
    pair.pub.sql("INSERT INTO t VALUES (3)")
    pair.converge()
    pair.sub.sql("CREATE EXTENSION ddlrepl")
    pair.pub.sql("CREATE EXTENSION ddlrepl; SELECT ddlrepl.publish('app'); ALTER TABLE t ADD o int")
    pair.converge()


def test_sessions_load_the_library_while_the_database_is_published_or_fenced(lab):
    """With preload, the setting is left alone."""
    pair = lab.link()
    pair.pub.sql(f"ALTER DATABASE {pair.pub.name} SET session_preload_libraries = plpgsql")
    pair.publish()
    for step in ("SELECT", "SELECT ddlrepl.fence(); SELECT ddlrepl.unfence()"):
        pair.pub.sql(step)
        assert pair.pub.sql("SHOW session_preload_libraries") == ("plpgsql" if lab.preload else "plpgsql, ddlrepl")
    pair.pub.sql("SELECT ddlrepl.unpublish('app')")
    assert pair.pub.sql("SHOW session_preload_libraries") == "plpgsql"


@pytest.mark.once
def test_database_can_be_rescued_when_the_library_is_gone(lab):
    installation = lab.workspace.installation_without(lab.publisher.installation, "hstore")
    node = lab.node(installation, shared_preload_libraries="")
    database = lab.database(node)
    lab.link(database).publish()
    (installation.pkglibdir / "ddlrepl.so").unlink()
    assert 'could not access file "ddlrepl"' in database.psql("SELECT").stderr
    node.admin.sql(f"ALTER DATABASE {database.name} RESET session_preload_libraries")
    assert "could not access file" in str(database.fails("CREATE TABLE t ()"))
    node.stop()
    installation.run_as_server("postgres", "--single", "-D", node.data, database.name, input="DROP EXTENSION ddlrepl\n")
    node.start()
    database.sql("CREATE TABLE t ()")
    assert database.has("t")


def test_sync_sequences_lets_the_subscriber_take_over(pair):
    pair.pub.sql(
        """CREATE TABLE t (a serial PRIMARY KEY, b int GENERATED ALWAYS AS IDENTITY); CREATE SEQUENCE unused START 7;
           INSERT INTO t SELECT FROM generate_series(1, 40); SELECT ddlrepl.sync_sequences()"""
    )
    pair.converge()
    assert pair.sub.query("INSERT INTO t DEFAULT VALUES RETURNING a, b") == [(41, 41)]
    assert pair.sub.value("SELECT nextval('unused')") == 7


def test_new_seed_reaches_sessions_that_are_open(pair):
    session = pair.pub.connect()
    session.execute("CREATE TABLE a ()")
    pair.pub.sql("UPDATE ddlrepl.node SET seed = gen_random_uuid()")
    session.execute("CREATE TABLE b ()")
    assert len({event.origin for event in pair.events()}) == 2
    pair.converge()
