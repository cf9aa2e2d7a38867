"""A failed replay stops the subscription, says why, and can be repaired from SQL."""

import pytest

MIGRATION = """BEGIN; INSERT INTO t VALUES (1); CREATE INDEX taken ON t (n); INSERT INTO t VALUES (2); COMMIT;
               INSERT INTO t VALUES (3)"""
TAKEN = 'relation "taken" already exists'


def obstruct(pair):
    """Run a migration whose index name is taken on the subscriber."""
    pair.pub.sql("CREATE TABLE t (n int PRIMARY KEY)")
    pair.sub.sql("CREATE VIEW taken AS SELECT")
    pair.pub.sql(MIGRATION)
    return pair.blocked(TAKEN)


def decision(pair, event_id):
    return pair.sub.query("SELECT outcome, decided_by FROM ddlrepl.replay_log WHERE event_id = %s", event_id)


def test_status_tells_of_the_event_and_the_error(pair):
    status = obstruct(pair)
    event = pair.events()[-1]
    assert (status.event_id, status.origin, status.ddl_text) == (event.id, event.origin, "CREATE INDEX taken ON t (n)")
    assert pair.sub.query("TABLE t") == []
    pair.sub.node.wait_for_log(f"replaying event {event.id} (CREATE INDEX", times=2)
    assert pair.blocked(TAKEN).since == status.since >= event.happened_at


def test_replication_goes_on_once_the_cause_is_fixed(pair):
    obstruct(pair)
    pair.sub.sql("DROP VIEW taken")
    pair.converge()
    status = pair.in_state("streaming")
    assert status.error is None and status.event_id is None


@pytest.mark.once
def test_blocked_state_outlasts_a_restart(lab):
    pair = lab.pair(sub=lab.database(lab.node(lab.subscriber.installation)))
    event_id = obstruct(pair).event_id
    pair.sub.node.restart("immediate")
    assert pair.blocked(TAKEN).event_id == event_id


def test_skip_keeps_the_rest_of_the_transaction(pair):
    event_id = obstruct(pair).event_id
    pair.sub.query("SELECT ddlrepl.skip(%s)", event_id)
    pair.catch_up()
    assert pair.sub.column("TABLE t ORDER BY n") == [1, 2, 3]
    assert decision(pair, event_id) == [("skipped", "postgres")]


def test_worker_that_runs_notices_the_first_decision_and_the_first_mapping(pair):
    pair.pub.sql("CREATE TABLE first (id int PRIMARY KEY)")
    pair.catch_up()
    worker = pair.worker_pid()
    pair.sub.sql(f"SELECT ddlrepl.skip({pair.events()[-1].id + 1}); SELECT ddlrepl.map_role('alice', 'bob')")
    pair.pub.sql("CREATE VIEW skipped AS SELECT 1; CREATE VIEW mapped AS SELECT 1; ALTER VIEW mapped OWNER TO alice")
    pair.catch_up()
    assert pair.sub.query("SELECT viewname, viewowner FROM pg_views WHERE schemaname = 'public'") == [("mapped", "bob")]
    assert pair.worker_pid() == worker


def test_override_runs_in_place_of_the_event(pair):
    status = obstruct(pair)
    pair.sub.query("SELECT ddlrepl.override(%s, 'CREATE INDEX ON absent (n)')", status.event_id)
    pair.sub.wait_for("SELECT error ~ 'absent' FROM ddlrepl.status")
    repair = "DROP VIEW taken; CREATE INDEX taken ON t (n)"
    pair.sub.query("SELECT ddlrepl.override(%s, %s, %s)", status.event_id, repair, status.origin)
    pair.converge()
    assert decision(pair, status.event_id) == [("overridden", "postgres")]


def test_approved_event_runs_as_sent_and_the_last_decision_counts(pair):
    event_id = obstruct(pair).event_id
    pair.sub.query("SELECT ddlrepl.skip(%s), ddlrepl.approve(%s)", event_id, event_id)
    pair.sub.sql("DROP VIEW taken")
    pair.converge()
    assert decision(pair, event_id) == [("approved", "postgres")]


@pytest.mark.parametrize("call", ["skip(%s)", "override(%s, 'DROP TABLE t; CREATE TABLE t (n int PRIMARY KEY)')"])
def test_table_made_by_hand_still_gets_its_rows(pair, call):
    pair.sub.sql("CREATE TABLE t (n int PRIMARY KEY)")
    pair.pub.sql("BEGIN; CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1); COMMIT")
    pair.sub.query(f"SELECT ddlrepl.{call}", pair.blocked('"t" already exists').event_id)
    pair.converge()


@pytest.mark.since(15)
def test_beside_disable_on_error(lab):
    pair = lab.pair(options="disable_on_error = true")
    event_id = obstruct(pair).event_id
    pair.sub.wait_for("SELECT NOT subenabled FROM pg_subscription WHERE subname = %s", pair.subscription)
    assert pair.blocked(TAKEN).event_id == event_id
    pair.sub.query("SELECT ddlrepl.skip(%s)", event_id)
    pair.enable()
    pair.catch_up()
    assert pair.sub.column("TABLE t ORDER BY n") == [1, 2, 3]


@pytest.mark.since(15)
def test_beside_skipping_the_whole_transaction(pair):
    obstruct(pair)
    lsn = pair.sub.node.wait_for_log("finished at ").rpartition("finished at ")[2].split()[0]
    pair.alter(f"SKIP (lsn = '{lsn}')")
    pair.catch_up()
    assert pair.sub.column("TABLE t") == [3]
    assert pair.in_state("streaming").error is None


def test_missing_role_is_named(pair):
    pair.pub.sql("CREATE ROLE carol; GRANT CREATE ON SCHEMA public TO carol; SET ROLE carol; CREATE TABLE t ()")
    status = pair.blocked('"carol"')
    assert status.hint
    pair.sub.sql("CREATE ROLE carol")
    pair.converge()


@pytest.mark.parametrize(
    "statement", ["CREATE TABLE only_there.t ()", "SET search_path = only_there, public; CREATE TABLE t ()"]
)
def test_missing_schema_is_named_and_nothing_lands_elsewhere(pair, statement):
    pair.pub.sql(f"SET ddlrepl.capture = off; CREATE SCHEMA only_there; RESET ddlrepl.capture; {statement}")
    status = pair.blocked("only_there")
    assert status.hint
    assert not pair.sub.has("public.t")
    pair.sub.sql("CREATE SCHEMA only_there")
    pair.converge()


def test_schema_that_only_the_subscriber_has_takes_nothing(pair):
    pair.sub.sql("CREATE SCHEMA postgres")
    pair.pub.sql("CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1)")
    pair.converge("public.t")


def test_missing_tablespace_is_named(lab, pair):
    def create(database):
        database.sql(f"CREATE TABLESPACE fast LOCATION '{lab.workspace.folder()}'")

    create(pair.pub)
    pair.pub.sql("SET default_tablespace = fast; CREATE TABLE t (n int PRIMARY KEY)")
    status = pair.blocked("fast")
    assert status.hint
    create(pair.sub)
    pair.converge()


@pytest.mark.once
@pytest.mark.extension("hstore")
def test_missing_extension_is_named(lab):
    node = lab.node(lab.workspace.installation_without(lab.subscriber.installation, "hstore"))
    pair = lab.pair(sub=lab.database(node))
    pair.pub.sql("CREATE EXTENSION hstore")
    status = pair.blocked("hstore")
    assert status.hint


@pytest.mark.parametrize(
    "local, statement, reason",
    [
        ("CREATE VIEW u_pkey AS SELECT", "CREATE TABLE u (n int PRIMARY KEY)", "u_pkey"),
        ("CREATE TABLE u (other text)", "CREATE TABLE IF NOT EXISTS u (n int)", "public.u"),
    ],
    ids=["generated_name_taken", "other_table_of_that_name"],
)
def test_same_text_with_another_result_stops(pair, local, statement, reason):
    pair.sub.sql(local)
    pair.pub.sql(statement)
    assert pair.blocked(reason).ddl_text == statement


def test_waiting_for_a_lock_is_bounded(lab):
    node = lab.node(lab.subscriber.installation, **{"ddlrepl.lock_timeout": "100ms"})
    pair = lab.pair("CREATE TABLE t (n int PRIMARY KEY)", sub=lab.database(node))
    report = pair.sub.connect()
    report.execute("BEGIN; TABLE t")
    pair.pub.sql("ALTER TABLE t ADD m int")
    pair.blocked("lock")
    assert pair.sub.sql("SET statement_timeout = '30s'; SELECT count(*) FROM t") == "0"
    report.execute("COMMIT")
    pair.converge()


def test_states_of_a_healthy_pair(pair):
    assert pair.pub.query("SELECT kind, name, state FROM ddlrepl.status") == [("publication", "app", "capturing")]
    assert pair.in_state("streaming").kind == "subscription"
    pair.disable()
    pair.in_state("disabled")
    pair.alter("CONNECTION 'host=" + str(pair.pub.node.folder) + " user=postgres dbname=absent'")
    pair.enable()
    pair.in_state("down")


def test_status_tells_of_a_publication_without_the_bridge(lab):
    pair = lab.pair(scope="", arguments="schemas => '{public}'")
    pair.pub.sql("SET ddlrepl.capture = off; ALTER PUBLICATION app DROP TABLE ddlrepl.ddl_events")
    status = pair.pub.status("app")
    assert status.state == "misconfigured" and "ddl_events" in status.error and status.hint


def test_status_tells_of_a_subscription_without_the_bridge(lab):
    pair = lab.link()
    pair.pub.sql("CREATE PUBLICATION app")
    pair.subscribe()
    assert "ddl_events" in pair.in_state("misconfigured").error


def test_status_tells_of_a_disabled_replay_trigger(pair):
    pair.sub.sql("ALTER TABLE ddlrepl.ddl_events DISABLE TRIGGER USER")
    pair.sub.sql(pair.in_state("misconfigured").hint.removeprefix("Run ").rstrip("."))
    pair.in_state("streaming")


def test_status_tells_of_a_disabled_event_trigger(pair):
    name = pair.pub.value("SELECT min(evtname) FROM pg_event_trigger WHERE evtevent = 'ddl_command_end'")
    pair.pub.sql(f'ALTER EVENT TRIGGER "{name}" DISABLE')
    status = pair.pub.status("app")
    assert status.state == "misconfigured" and name in status.error
