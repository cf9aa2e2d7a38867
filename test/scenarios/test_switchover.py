"""ddlrepl switchover makes the subscriber the primary and loses nothing, or changes nothing."""

import signal
import threading

import pytest

from command import clone, diff, finish, read_up_to, start, switchover, turned_round
from harness import BabelfishPair

pytestmark = pytest.mark.once

KEYED = "CREATE TABLE t (id serial PRIMARY KEY, v int);"
INSERT = "INSERT INTO t DEFAULT VALUES RETURNING id"
AT_THE_GATE = "SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"

UNREPLICATED = """
SELECT oid, lomowner::regrole, lomacl, obj_description(oid, 'pg_largeobject'), md5(lo_get(oid))
  FROM pg_largeobject_metadata ORDER BY 1;
TABLE cache ORDER BY 1;
SELECT usename, srvname, umoptions FROM pg_user_mappings ORDER BY 1;
SELECT setrole::regrole::text, entry FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase,
  unnest(setconfig) entry WHERE datname = current_database() AND entry !~ 'ddlrepl' ORDER BY 1, 2;
SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = 'public' ORDER BY 1;
"""


@pytest.fixture
def pair(lab):
    pair = lab.pair()
    pair.pub.sql(KEYED + INSERT)
    return pair


def slots(database):
    return database.column("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")


def require_switched(pair, reverse):
    assert pair.pub.fails(INSERT).sqlstate == "25006"
    pair.sub.sql(INSERT)
    assert slots(pair.pub) == [] and pair.sub.status(pair.subscription) is None
    assert len(slots(pair.sub)) == reverse
    if reverse:
        turned_round(pair).converge("t")


def require_unchanged(pair):
    pair.pub.sql(INSERT)
    pair.converge("t")
    assert slots(pair.sub) == [] and pair.sub.query("TABLE pg_publication") == []


@pytest.mark.versions
def test_everything_moves_there_and_back(pair):
    """With and without preload."""
    old, new = pair.pub, pair.sub
    old.sql(
        f"""CREATE UNLOGGED TABLE cache (id serial, twice int GENERATED ALWAYS AS (id * 2) STORED);
            INSERT INTO cache DEFAULT VALUES; CREATE SEQUENCE tickets; SELECT setval('tickets', 77);
            CREATE TABLE parts (a int) PARTITION BY LIST (a); CREATE TABLE part PARTITION OF parts DEFAULT;
            SELECT lo_from_bytea(1, 'one'), lo_from_bytea(2, 'two'), lo_create(3), lo_put(3, 9000, 'sparse');
            ALTER LARGE OBJECT 1 OWNER TO alice; GRANT SELECT ON LARGE OBJECT 1 TO bob WITH GRANT OPTION;
            COMMENT ON LARGE OBJECT 2 IS 'it''s two';
            CREATE FOREIGN DATA WRAPPER w; CREATE SERVER far FOREIGN DATA WRAPPER w;
            CREATE USER MAPPING FOR bob SERVER far OPTIONS (password 'hush'); CREATE USER MAPPING FOR PUBLIC SERVER far;
            ALTER DATABASE {old.name} SET work_mem = '9MB';
            ALTER ROLE bob IN DATABASE {old.name} SET search_path = "$user", "A b" """
    )
    new.sql(f"ALTER DATABASE {new.name} SET statement_timeout = '1h'")
    done = switchover(pair, "--reverse")
    assert "they were paused for" in done.stdout and "hush" not in done.stdout + new.node.log()
    assert new.sql(UNREPLICATED) == old.sql(UNREPLICATED) and "hush" in new.sql(UNREPLICATED)
    assert f'"{new.name}"' in old.fails(INSERT).detail
    require_switched(pair, reverse=True)

    new.sql(
        f"""ALTER TABLE t ADD w uuid DEFAULT gen_random_uuid(); INSERT INTO parts VALUES (1); UPDATE parts SET a = 2;
            SELECT lo_unlink(1), lo_put(2, 0, 'TWO'), nextval('tickets'); UPDATE cache SET id = 5;
            DROP USER MAPPING FOR PUBLIC SERVER far; ALTER DATABASE {new.name} RESET work_mem"""
    )
    switchover(turned_round(pair), "--reverse")
    assert old.sql(UNREPLICATED) == new.sql(UNREPLICATED) and "work_mem" not in old.sql(UNREPLICATED)
    require_switched(turned_round(pair), reverse=True)
    old.sql("ALTER TABLE t DROP v")
    diff(pair, "--data")


def test_an_always_trigger_fires_on_the_primary_alone(lab):
    pair = lab.link()
    pair.pub.sql(
        KEYED
        + """CREATE TABLE audit (id serial PRIMARY KEY);
             CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN INSERT INTO public.audit DEFAULT VALUES; RETURN NULL; END';
             CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note();
             ALTER TABLE t ENABLE ALWAYS TRIGGER note"""
    )
    clone(pair, "--create")
    for writes in (1, 2, 3):
        pair.pub.sql(f"SET session_replication_role = replica; {INSERT}")
        diff(pair, "--data")
        assert pair.sub.value("SELECT count(*) FROM audit") == writes
        switchover(pair, "--reverse")
        pair = turned_round(pair)


def test_an_open_transaction_is_waited_for_and_arrives(pair):
    pair.pub.sql("CREATE UNLOGGED TABLE cache (a int); SELECT lo_from_bytea(1, 'a'), lo_from_bytea(2, 'b')")
    writer = pair.pub.connect()
    writer.execute(f"BEGIN; {INSERT}; INSERT INTO cache VALUES (1); SELECT lo_put(1, 0, 'c'), lo_unlink(2)")
    process = start(pair, "switchover")
    read_up_to(process, "waiting for open transactions")
    pair.pub.sql(INSERT)
    writer.execute("COMMIT")
    finish(process)
    assert pair.sub.column("SELECT id FROM t ORDER BY 1") == [1, 2, 3]
    assert pair.sub.sql(UNREPLICATED) == pair.pub.sql(UNREPLICATED)
    require_switched(pair, reverse=False)
    assert "already been done" in switchover(pair).stdout


@pytest.mark.parametrize("obstacle", ["writer", "prepared", "lock"])
def test_a_timeout_names_the_obstacle_and_changes_nothing(pair, obstacle):
    pair.catch_up()
    session = (pair.sub if obstacle == "lock" else pair.pub).connect()
    named, release = f"process {session.connection.get_backend_pid()} ", "COMMIT"
    session.execute("BEGIN; LOCK t" if obstacle == "lock" else f"BEGIN; {INSERT}")
    if obstacle == "prepared":
        session.execute("PREPARE TRANSACTION 'slow'")
        named, release = "prepared transaction 'slow'", "COMMIT PREPARED 'slow'"
    pair.pub.sql(INSERT)
    error = switchover(pair, "--timeout=2", "--reverse", status=2).stderr
    assert "within 2 seconds" in error and named in error and "still the primary" in error
    session.execute(release)
    require_unchanged(pair)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_writers_see_no_error_from_a_pause_that_is_cut_short(pair, ending):
    pair.catch_up()
    blocker = pair.sub.connect()
    blocker.execute("BEGIN; LOCK ddlrepl.suspended IN SHARE MODE")  # The new primary cannot be opened.
    process = start(pair, "switchover")
    pair.pub.wait_for("SELECT true FROM pg_locks WHERE relation = 1 AND mode = 'ExclusiveLock' AND granted")
    writing = threading.Thread(target=pair.pub.sql, args=[INSERT])
    writing.start()
    process.send_signal(ending)
    finish(process, 2 if ending == signal.SIGINT else -ending)
    writing.join()
    blocker.execute("COMMIT")
    assert pair.pub.value("SELECT count(*) FROM t") == 2
    require_unchanged(pair)


def hold_last_commit(pair):
    """The commit that opens the new primary waits until the session that this returns has ended."""
    pair.pub.sql("SELECT lo_create(1)")
    pair.sub.sql(
        """SELECT ddlrepl.bypass_fence(); SET ddlrepl.capture = off;
           CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END' SET lock_timeout = 0;
           CREATE CONSTRAINT TRIGGER gate AFTER DELETE ON ddlrepl.copied_large_objects INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION gate();
           ALTER TABLE ddlrepl.copied_large_objects ENABLE ALWAYS TRIGGER gate"""
    )
    gate = pair.sub.connect()
    gate.execute("SELECT pg_advisory_lock(7)")
    return gate


def kill_between_the_two_commits(pair):
    gate = hold_last_commit(pair)
    process = start(pair, "switchover", "--reverse")
    pair.sub.wait_for(AT_THE_GATE)
    process.kill()
    finish(process, -signal.SIGKILL)
    pair.sub.wait_for(f"SELECT NOT ({AT_THE_GATE})")
    assert pair.pub.fails(INSERT).sqlstate == "25006"
    return gate


def test_a_kill_between_the_two_commits_can_be_finished(pair):
    kill_between_the_two_commits(pair).connection.close()
    switchover(pair, "--reverse")
    require_switched(pair, reverse=True)


def test_a_failure_after_such_a_kill_lifts_the_fence(pair):
    kill_between_the_two_commits(pair)
    pair.disable()
    assert "is disabled" in switchover(pair, "--reverse", status=2).stderr
    pair.enable()
    pair.pub.sql(INSERT)
    pair.converge("t")
    assert slots(pair.sub) == []


@pytest.mark.parametrize("step", ["waiting for open", "last write has arrived", "is fenced", "dropped subscription"])
def test_running_it_again_finishes_after_a_kill(pair, step):
    process = start(pair, "switchover", "--reverse")
    read_up_to(process, step)
    process.kill()
    process.communicate()
    switchover(pair, "--reverse")
    require_switched(pair, reverse=True)


def test_a_table_that_the_application_drops_does_not_collide_with_the_last_steps(pair):
    pair.pub.sql("CREATE TABLE obsolete ()")
    process = start(pair, "switchover", "--timeout=5")
    read_up_to(process, "is fenced")
    process.kill()
    process.communicate()
    migration = pair.sub.connect()
    migration.execute("BEGIN; DROP TABLE obsolete")
    switchover(pair, "--timeout=5")
    migration.execute("COMMIT")
    assert pair.sub.value("SELECT count(*) FROM pg_subscription") == 0


def test_two_at_once_switch_once(pair):
    processes = [start(pair, "switchover", "--reverse") for _ in range(2)]
    assert sorted("already been done" in finish(process).stdout for process in processes) == [False, True]
    require_switched(pair, reverse=True)


def test_a_second_subscriber_cannot_become_a_second_primary(lab, pair):
    other = lab.link(pair.pub)
    other.sub.sql(KEYED)
    other.subscribe()
    assert other.subscription in switchover(pair).stderr
    assert "switched over to another one" in switchover(other, status=2).stderr


def test_what_would_lose_rows_is_refused(lab, pair):
    assert "not swapped" in switchover(turned_round(pair), status=2).stderr
    assert "same database" in switchover(pair, "--to", pair.pub.dsn, status=2).stderr
    assert "not a superuser" in switchover(pair, "--to", f"{pair.sub.dsn} user=bob", status=2).stderr
    partial = lab.pair(before=KEYED, scope="FOR TABLE t")
    assert "FOR ALL TABLES" in switchover(partial, status=2).stderr

    pair.pub.sql("SELECT lo_from_bytea(1, 'theirs')")
    pair.sub.sql("SELECT lo_from_bytea(1, 'mine'), lo_from_bytea(2, 'kept'); CREATE TABLE own ()")
    assert "large objects of its own" in switchover(pair, status=2).stderr
    pair.sub.sql("SELECT lo_unlink(1)")
    assert "it lacks public.own" in switchover(pair, "--reverse", status=2).stderr
    pair.pub.sql("SET ddlrepl.capture = off; CREATE TABLE unseen (); SELECT lo_unlink(1)")
    assert "table public.unseen: only on the publisher" in switchover(pair, status=2).stderr
    assert "does not bring the rows of public.unseen" in switchover(pair, "--ignore=unseen", status=2).stderr
    require_unchanged(pair)
    assert pair.sub.column("SELECT oid FROM pg_largeobject_metadata") == [2]


def test_babelfish(lab, babelfish_installation):
    pair = BabelfishPair(lab, babelfish_installation)
    pair.pub_tds.sql("CREATE DATABASE Shop")
    pair.pub_tds.sql("CREATE TABLE Orders (Id int IDENTITY PRIMARY KEY, Name nvarchar(9))", "Shop")
    clone(pair, "--create")
    insert = "INSERT Orders (Name) VALUES ('a')"
    pair.pub_tds.sql(insert, "Shop")
    switchover(pair, "--reverse")
    for write in (insert, "CREATE TABLE More (Id int)", "EXEC sp_addextendedproperty 'Note', 'x'", "CREATE DATABASE B"):
        assert "is fenced" in pair.pub_tds.fails(write, "Shop").message
    pair.sub_tds.sql(f"{insert}\nGO\nALTER TABLE Orders ADD Note varchar(9)", "Shop")
    turned_round(pair).catch_up()
    assert pair.pub_tds.sql("SELECT COUNT(*), COUNT(Note) FROM Orders", "Shop") == "2|0"
    switchover(turned_round(pair), "--reverse")
    pair.pub_tds.sql(insert, "Shop")
    diff(pair, "--data")
    assert pair.sub_tds.sql("SELECT Id FROM Orders ORDER BY Id", "Shop").split() == ["1", "2", "3"]
