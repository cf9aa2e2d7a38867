"""Replay over a TDS connection."""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest
from psycopg2.errors import DeadlockDetected

from harness import BabelfishPair
from harness.babelfish import PASSWORD
from harness.programs import give_to_server

TABLE = "CREATE TABLE T (Id INT PRIMARY KEY)\nINSERT T VALUES (1)\nGO\n"
POOL = "SELECT pid FROM pg_stat_activity WHERE application_name = 'ddlrepl'"


@pytest.fixture
def unlinked(babelfish_installation, lab):
    return BabelfishPair(lab, babelfish_installation)


@pytest.fixture
def over_tds(unlinked):
    pair = unlinked.start(route="tds")
    pair.pub_tds.sql(TABLE)
    pair.catch_up()
    return pair


@pytest.mark.parametrize(
    "rename", ["USE master\nGO\nALTER DATABASE shop MODIFY NAME = store", "EXEC sp_renamedb 'shop', 'store'"]
)
def test_database_is_renamed(babelfish, rename):
    babelfish.pub_tds.sql("CREATE DATABASE shop")
    babelfish.pub_tds.sql(TABLE + "CREATE ROLE Readers\nGO\n" + rename, "shop")
    babelfish.pub_tds.sql("INSERT T VALUES (2)\nCREATE TABLE U (Id INT)", "store")
    babelfish.converge()
    assert babelfish.routes() == ["worker", "worker", "worker", "tds", "worker"]
    assert babelfish.sub_tds.sql("SELECT count(*) FROM T", "store") == "2"


def test_closed_sessions_do_not_keep_a_database_from_being_renamed(unlinked):
    pair = unlinked.start()
    pair.pub_tds.sql("CREATE DATABASE shop")
    pair.catch_up()
    with ExitStack() as sessions:
        for _ in range(4):
            sessions.enter_context(pair.sub_tds.session("shop"))
    with pair.sub_tds.session("shop"):
        pair.pub_tds.sql("ALTER DATABASE shop MODIFY NAME = store")
        pair.blocked("could not rename the database")
    pair.converge(patient=True)


def test_rename_is_refused_under_a_partial_publication(unlinked):
    unlinked.pub_tds.sql("CREATE DATABASE shop")
    unlinked.publish("", "schemas => '{shop_dbo}'")
    assert "ddlrepl cannot replicate" in unlinked.pub_tds.fails("ALTER DATABASE shop MODIFY NAME = store").message
    assert unlinked.pub_tds.sql("SELECT DB_NAME()", "shop") == "shop"


def test_transaction_with_rows_stays_in_the_worker(over_tds):
    over_tds.pub_tds.sql(
        """BEGIN TRAN ALTER TABLE T ADD A INT INSERT T (Id) VALUES (2) COMMIT
           BEGIN TRAN INSERT T (Id) VALUES (3) ALTER TABLE T ADD B INT COMMIT
           INSERT T (Id) VALUES (4)
           ALTER TABLE T ADD C INT NOT NULL DEFAULT 5 CHECK (C > 0)
           ALTER TABLE T DROP COLUMN A
           INSERT T (Id) VALUES (5)"""
    )
    over_tds.converge()
    assert over_tds.routes()[:3] == ["tds", "worker", "worker"] and over_tds.routes()[-1] == "tds"


def test_session_captures_nothing_of_its_own(unlinked):
    unlinked.sub.sql("CREATE EXTENSION ddlrepl; CREATE PUBLICATION onward FOR ALL TABLES")
    unlinked.sub.sql("SELECT ddlrepl.publish('onward')")
    pair = unlinked.start(route="tds")
    pair.sub.sql("SELECT ddlrepl.fence()")
    pair.pub_tds.sql(TABLE + "CREATE PARTITION FUNCTION F (INT) AS RANGE RIGHT FOR VALUES (1)")
    pair.catch_up()
    assert pair.routes() == ["tds", "tds"]
    events = "SELECT id, origin FROM ddlrepl.ddl_events WHERE dialect = 'tds' ORDER BY id"
    assert pair.sub.query(events) == pair.pub.query(events)


def test_freetds_is_loaded_only_when_it_is_needed(unlinked):
    def loaded():
        return "libsybdb" in Path(f"/proc/{pair.worker_pid()}/maps").read_text()

    pair = unlinked.start()
    pair.pub_tds.sql("CREATE DATABASE shop")
    pair.catch_up()
    assert not loaded()
    pair.pub_tds.sql("ALTER DATABASE shop MODIFY NAME = store")
    pair.catch_up()
    assert loaded()


def test_pool_is_used_again_and_closed_when_idle(over_tds):
    first = over_tds.sub.value(POOL)
    over_tds.pub_tds.sql("ALTER TABLE T ADD A INT")
    over_tds.catch_up()
    assert over_tds.sub.column(POOL) == [first]

    over_tds.sub.query("SELECT pg_terminate_backend(%s, 10000)", first)
    over_tds.sub.sql("ALTER DATABASE babelfish_db SET ddlrepl.tds_idle_timeout = '1s'")
    over_tds.pub_tds.sql("ALTER TABLE T ADD B INT")
    over_tds.converge()
    over_tds.sub.wait_for(f"SELECT NOT EXISTS ({POOL})")
    assert over_tds.routes() == ["tds"] * 3


def end(pair, victim, worker, session):
    if victim == "server":
        pair.sub.node.restart("immediate")
        pair.sub.close()
    else:
        pair.sub.query("SELECT pg_terminate_backend(%s)", worker if victim == "worker" else session)


@pytest.mark.parametrize("victim", ["worker", "session", "server"])
@pytest.mark.parametrize("moment", ["before_both_commits", "between_the_commits", "after_both_commits"])
def test_crash_neither_loses_nor_repeats(over_tds, moment, victim):
    pair = over_tds
    pair.sub.node.configure(**{"ddlrepl.lock_timeout": 0})
    pair.sub.node.reload()
    waiting = "SELECT pid FROM pg_locks WHERE NOT granted"
    table, receipt = pair.sub.connect(), pair.sub.connect()
    table.execute("BEGIN; LOCK master_dbo.t")
    pair.pub_tds.sql("ALTER TABLE T ADD CHECK (Id > 0)")  # It would succeed a second time.
    session, worker = pair.sub.wait_for(waiting), pair.worker_pid()
    if moment == "between_the_commits":
        # The worker has to wait for this row when it writes its own to the log.
        receipt.execute(
            """BEGIN;
               SET LOCAL session_replication_role = replica;
               INSERT INTO ddlrepl.replay_log (event_id, origin, subscription, command_tag, outcome, happened_at,
                                               replayed_at, duration)
               SELECT event_id + 1, origin, subscription, '', '', now(), now(), '0' FROM ddlrepl.replay_log"""
        )
    if moment != "before_both_commits":
        table.execute("COMMIT")
    if moment == "between_the_commits":
        pair.sub.wait_for(waiting + " AND pid = %s", worker)
        assert "committed over tds" in pair.sub.column("SELECT outcome FROM ddlrepl.replay_log")
    if moment == "after_both_commits":
        pair.catch_up()

    end(pair, victim, worker, session)
    for connection in (table, receipt):
        connection.connection.close()
    pair.pub_tds.sql("INSERT T VALUES (2)")
    pair.converge(patient=True)
    assert pair.outcomes() == ["applied", "applied"]


def test_session_that_would_wait_for_the_worker(over_tds):
    pair = over_tds
    pair.sub.node.configure(**{"ddlrepl.lock_timeout": 0})
    pair.sub.node.reload()
    between = pair.sub.connect()
    between.execute("BEGIN; LOCK master_dbo.t")
    pair.pub_tds.sql("ALTER TABLE T ADD A INT")
    pair.sub.wait_for("SELECT pid FROM pg_locks WHERE NOT granted")
    # This waits for the worker, which waits for the session, which waits for this.
    try:
        between.execute("LOCK ddlrepl.ddl_events")
    except DeadlockDetected:
        pass  # Once the worker runs the statement itself, the server sees the circle, and may end either side.
    between.execute("ROLLBACK")
    pair.converge(patient=True)
    assert "would wait for a lock of the apply worker" in pair.sub.node.log()


def test_error_is_the_workers(over_tds):
    over_tds.sub_tds.sql("CREATE TABLE U (Id INT)")
    over_tds.pub_tds.sql("CREATE TABLE U (Id INT PRIMARY KEY)")
    over_tds.blocked("already exists")
    over_tds.sub_tds.sql("DROP TABLE U")
    over_tds.converge(patient=True)


def test_password(unlinked):
    node = unlinked.sub.node
    (node.data / "pg_hba.conf").write_text("local all all trust\nhost all all 127.0.0.1/32 password\n")
    node.reload()
    pair = unlinked.start(route="tds")
    pair.pub_tds.sql(TABLE)
    assert "ddlrepl.tds_password_file" in pair.blocked("could not log in").hint

    passwords = node.data / "passwords"
    passwords.write_text(f"other:wrong\r\nSA:{PASSWORD}\r\n")
    give_to_server(passwords).chmod(0o644)
    node.configure(**{"ddlrepl.tds_password_file": "passwords"})
    node.reload()
    pair.sub.wait_for("SELECT hint LIKE '%%0600%%' FROM ddlrepl.status")
    passwords.chmod(0o600)
    pair.converge(patient=True)
    assert pair.routes() == ["tds"] and PASSWORD not in node.log()


def test_statement_has_only_its_authors_rights(over_tds):
    pair = over_tds
    pair.pub_tds.sql(
        """CREATE LOGIN clerk WITH PASSWORD = 'open sesame'
           CREATE USER clerk FOR LOGIN clerk
           GO
           CREATE SCHEMA Desk AUTHORIZATION clerk"""
    )
    pair.pub_tds.sql("CREATE TABLE Desk.Mine (Id INT)", "master", "clerk", "open sesame")
    pair.converge()
    assert set(pair.routes()) == {"tds"}
    pair.sub.sql("REVOKE CREATE ON SCHEMA master_desk FROM master_clerk")
    pair.pub_tds.sql("CREATE TABLE Desk.More (Id INT)", "master", "clerk", "open sesame")
    pair.blocked("permission denied")

    subscription = pair.sub.value("SELECT oid FROM pg_subscription")
    request = json.dumps({"role_name": "master_clerk", "subscription": subscription})
    script = f"SELECT set_config('ddlrepl.tds_event', '{request}', false)"
    assert "for the apply worker" in pair.sub_tds.fails(script, "master", "clerk", "open sesame").message
