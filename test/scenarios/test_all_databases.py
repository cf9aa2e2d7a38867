"""--all-databases: a whole server is checked, cloned, compared, switched over and cleaned up, all of it or none."""

import json
import signal

import pytest

from background import begin, repeating
from command import check, clone, diff, finish, read_up_to, skip_unless_clonable, start, switchover, turned_round
from harness import Database, Pair
from test_switchover import AT_THE_GATE, INSERT, KEYED, hold_last_commit
from test_switchover_consumers import make_slot, read_slot
from test_switchover_pooler import Calls

pytestmark = pytest.mark.once

ALL = "--all-databases"
IGNORE_GATE = "--ignore=function public.gate*"
ODD_NAMES = ["Odd Name", "odd_name", "odd name", 'it\'s "x"=\\ü', "postgresql://x", "l" * 62 + "1", "l" * 62 + "2"]


def database_on(node, name):
    database = Database(node, name)
    quoted = name.replace("\\", "\\\\").replace("'", "\\'")
    database.dsn = f"host={node.folder} port={node.port} user=postgres dbname='{quoted}'"
    return database


class Servers(Pair):
    """Two servers of the test's own. As a pair, they are their databases "postgres"."""

    def __init__(self, lab, names=("app", "billing"), old=None, new=None):
        skip_unless_clonable(lab)
        self.old = lab.node(**old or {})
        self.new = lab.node(lab.subscriber.installation, **new or {})
        super().__init__(self.old.admin, self.new.admin, "up", "up")
        self.names = ["postgres"]
        self.pub.sql(KEYED)
        for name in names:
            self.add(name)

    def add(self, name):
        self.pub.query('CREATE DATABASE "{}"'.format(name.replace('"', '""')))
        self.names.append(name)
        self.pair(name).pub.sql(KEYED + INSERT)

    def pair(self, name):
        return Pair(database_on(self.old, name), database_on(self.new, name), f"up_{name}", "up")

    def writable(self):
        """The databases that take writes, on the old server and on the new one."""
        return tuple(
            [name for name in self.names if not database_on(node, name).psql(INSERT).stderr]
            for node in (self.old, self.new)
        )

    def require_unmoved(self):
        assert self.writable() == (self.names, [])
        diff(self, ALL, "--data", IGNORE_GATE)
        assert self.sub.query("TABLE pg_replication_slots") == []

    def require_moved(self):
        """With the way back."""
        assert self.writable() == ([], self.names)
        diff(turned_round(self), ALL, "--data", IGNORE_GATE)
        assert self.pub.query("TABLE pg_replication_slots") == []


@pytest.fixture
def servers(lab):
    servers = Servers(lab)
    clone(servers, "--create", ALL)
    return servers


@pytest.mark.versions
def test_odd_names_move_there_and_back(lab):
    servers = Servers(lab, ODD_NAMES)
    servers.pub.close()  # Without preloading, check would name this session.
    servers.pub.sql("CREATE DATABASE model IS_TEMPLATE true; CREATE DATABASE closed ALLOW_CONNECTIONS false")
    assert "to follow 8 databases takes 8 slots" in check(servers, ALL).stdout
    clone(servers, "--create", ALL, "--connection", servers.pub.dsn)
    assert sorted(servers.sub.column("SELECT datname FROM pg_database WHERE oid >= 16384")) == sorted(ODD_NAMES)
    with repeating(servers.pair("Odd Name").pub, INSERT):
        result = json.loads(switchover(servers, ALL, "--reverse", "--json").stdout)
    assert {one["to"]: one["switched"] for one in result["databases"]} == dict.fromkeys(servers.names, True)
    servers.require_moved()
    switchover(turned_round(servers), ALL, "--reverse")
    assert servers.writable() == (servers.names, [])
    finish(start(servers, "clean-up", ALL))
    for node in (servers.old, servers.new):
        assert node.admin.query("TABLE pg_replication_slots") == node.admin.query("TABLE pg_subscription") == []
    assert servers.writable() == (servers.names, [])


def test_roles_and_slots_move_with_the_server(servers):
    """A statement about a role in a template is captured nowhere, and two databases then depend on that role."""
    app, billing = servers.pair("app"), servers.pair("billing")
    Database(servers.old, "template1").sql(
        """CREATE ROLE late LOGIN; ALTER ROLE late IN DATABASE app SET work_mem = '5MB';
           ALTER ROLE late IN DATABASE billing SET work_mem = '6MB'"""
    )
    servers.pub.sql("CREATE ROLE carol")
    billing.pub.sql("GRANT SELECT ON t TO carol")
    make_slot(app.pub)
    switchover(servers, ALL, "--carry-slots")
    assert [pair.sub.sql("SHOW work_mem", "late") for pair in (app, billing)] == ["5MB", "6MB"]
    app.sub.sql(INSERT)
    assert read_slot(app.sub) == [2]
    diff(servers, ALL, "--unreplicated", "--no-wait", "--ignore=t_id_seq")


def test_a_database_that_came_later_is_found_and_added(servers):
    assert json.loads(check(servers, ALL, "--json").stdout) == dict(
        databases=3, slots=3, workers=3, ok=True, findings=[]
    )
    servers.add("late")
    [finding] = json.loads(check(servers, ALL, "--json", status=1).stdout)["findings"]
    assert (finding["database"], finding["severity"], finding["message"]) == ("late", "error", "it has not been cloned")
    servers.pair("app").sub.sql("SELECT ddlrepl.bypass_fence(); CREATE TABLE own ()")
    found = json.loads(diff(servers, ALL, "--json", status=1).stdout)["differences"]
    assert [(one["database"], one["kind"], one["type"]) for one in found] == [
        ("app", "extra", "table"),
        ("late", "missing", "database"),
    ]
    assert 'database "app": table public.own: only on the subscriber' in diff(servers, ALL, status=1).stdout
    assert 'database "late": it has not been cloned' in switchover(servers, ALL, status=2).stderr
    assert clone(servers, "--create", ALL).stdout.count("cloned already") == 3
    switchover(servers, ALL)
    assert servers.writable() == ([], servers.names)


def test_a_database_that_comes_during_the_switchover_stops_it(servers):
    psql = servers.old.installation.program("psql")
    pause = f"{psql} '{servers.pub.dsn}' -Xc 'CREATE DATABASE late' || true"
    assert "has been created since" in switchover(servers, ALL, "--pause", pause, "--resume=true", status=2).stderr
    assert servers.writable() == (servers.names, [])


def test_too_few_slots_or_workers_are_refused_before_anything_changes(lab):
    servers = Servers(lab, old={"max_replication_slots": 2}, new={"max_logical_replication_workers": 2})
    for said in (check(servers, ALL, status=1).stdout, clone(servers, "--create", ALL, status=2).stderr):
        assert "3 more subscriptions would need max_replication_slots = 3 on the publisher, where it is 2" in said
        assert "would need max_logical_replication_workers = 3 on the subscriber" in said
    assert (
        servers.pub.query("TABLE pg_publication") == [] and servers.sub.value("SELECT count(*) FROM pg_database") == 3
    )


def test_the_way_back_needs_room_for_all(lab):
    servers = Servers(lab, old={"max_logical_replication_workers": 2})
    clone(servers, "--create", ALL)
    assert "max_logical_replication_workers = 3" in switchover(servers, ALL, "--reverse", status=2).stderr
    servers.require_unmoved()


def test_a_finding_about_the_server_is_told_once(lab):
    servers = Servers(lab, old={"wal_level": "replica"})
    servers.pair("app").pub.sql("SELECT lo_create(1)")
    found = json.loads(check(servers, ALL, "--json", status=1).stdout)["findings"]
    assert sorted((one["topic"], one.get("database")) for one in found) == [
        ("large objects", "app"),
        ("settings", None),
    ]


def test_consumers_and_standbys_that_stay_behind_are_named(lab, servers):
    make_slot(servers.pair("app").pub)
    standby = lab.node(start=False, cluster_name="spare")
    standby.become_standby_of(servers.old)
    servers.pub.wait_for("SELECT count(*) = 4 FROM pg_stat_replication WHERE state = 'streaming'")
    said = check(servers, ALL, status=1).stdout
    assert 'database "app": a switchover leaves replication slot "cdc"' in said and "standbys behind" in said
    assert "cdc" not in check(servers, ALL, "--carry-slots", status=1).stdout
    said = switchover(servers, ALL, "--standbys-have-library").stderr
    assert 'database "app": a switchover leaves replication slot "cdc"' in said and "standbys behind" in said


def test_a_synchronous_standby_of_the_new_server_has_every_database(lab, servers):
    standby = lab.node(servers.new.installation, start=False)
    standby.become_standby_of(servers.new)
    servers.new.configure(synchronous_standby_names="walreceiver")
    servers.new.reload()
    servers.sub.wait_for("SELECT sync_state = 'sync' FROM pg_stat_replication")
    switchover(servers, ALL)
    servers.new.stop("immediate")
    standby.pg_ctl("promote")
    servers.new = standby
    assert servers.writable() == ([], servers.names)


@pytest.mark.parametrize("obstacle", ["disabled", "drift", "lock"])
def test_none_moves_if_one_cannot(servers, tmp_path, obstacle):
    billing, calls = servers.pair("billing"), Calls(tmp_path)
    if obstacle == "disabled":
        billing.disable()
    elif obstacle == "drift":
        billing.sub.sql("SELECT ddlrepl.bypass_fence(); UPDATE t SET v = 1")
    else:
        blocker = billing.sub.connect()
        blocker.execute("SELECT ddlrepl.bypass_fence(); BEGIN; LOCK ddlrepl.suspended IN SHARE MODE")
    error = switchover(servers, ALL, "--reverse", "--timeout=3", *calls.options(), status=2).stderr
    assert calls.made()[-1] == "from" and ("within 3 seconds" if obstacle == "lock" else 'database "billing"') in error
    if obstacle == "lock":
        blocker.execute("COMMIT")
    billing.enable()
    billing.sub.sql("SELECT ddlrepl.bypass_fence(); UPDATE t SET v = NULL")
    servers.require_unmoved()


def kill_at_the_last_commits(servers, held, *arguments):
    gates = [hold_last_commit(servers.pair(name)) for name in held]
    process = start(servers, "switchover", ALL, "--reverse", *arguments)
    servers.sub.wait_for(AT_THE_GATE.replace("> 0", f"= {len(held)}"))
    servers.sub.wait_for("SELECT count(*) = %s FROM pg_subscription WHERE subenabled", len(held))
    process.kill()
    error = finish(process, -signal.SIGKILL).stderr
    servers.sub.wait_for(f"SELECT NOT ({AT_THE_GATE})")
    for gate in gates:
        gate.connection.close()
    return error


def test_after_a_kill_before_any_has_moved_a_failure_lifts_every_fence(servers):
    kill_at_the_last_commits(servers, servers.names)
    assert servers.writable() == ([], [])
    servers.pair("billing").disable()
    assert "still the primary" in switchover(servers, ALL, "--reverse", status=2).stderr
    servers.pair("billing").enable()
    servers.require_unmoved()


def test_after_a_kill_when_one_has_moved_the_others_must_follow(servers, tmp_path):
    calls, billing = Calls(tmp_path), servers.pair("billing")
    assert "take no writes yet" in kill_at_the_last_commits(servers, ["billing"], *calls.options())
    assert calls.made()[-1] == "to" and servers.writable() == ([], ["postgres", "app"])
    servers.sub.sql("ALTER ROLE bob CONNECTION LIMIT 7")
    assert "with --all-databases" in switchover(billing, status=2).stderr
    billing.disable()
    assert "take no writes yet" in switchover(servers, ALL, "--reverse", status=2).stderr
    assert servers.writable()[0] == []
    billing.enable()
    switchover(servers, ALL, "--reverse")
    servers.require_moved()
    limit = "SELECT rolconnlimit FROM pg_roles WHERE rolname = 'bob'"
    assert servers.sub.value(limit) == servers.pub.value(limit) == 7


@pytest.mark.parametrize("step", ["pausing writes", "last write has arrived", "is fenced", "dropped subscription"])
def test_a_second_run_finishes_after_a_kill(servers, step):
    process = start(servers, "switchover", ALL, "--reverse")
    read_up_to(process, step)
    process.kill()
    process.communicate()
    assert [] in servers.writable()
    switchover(servers, ALL, "--reverse")
    servers.require_moved()


def test_a_database_that_has_moved_by_itself_does_not_bind_the_others(servers):
    switchover(servers.pair("app"), "--reverse")
    assert "still the primary" in switchover(servers, ALL, "--pause=false", "--resume=true", status=2).stderr
    assert servers.writable() == (["postgres", "billing"], ["app"])
    switchover(servers, ALL, "--reverse")
    servers.require_moved()


def test_a_role_that_is_on_its_way_is_not_made_twice(servers):
    app = servers.pair("app")
    servers.add("late")
    blocker = begin(app.sub, "SELECT ddlrepl.bypass_fence(); LOCK t")
    app.pub.sql(f"{INSERT}; CREATE ROLE carol")
    process = start(servers, "clone", "--create", ALL, "--lock-timeout=60")
    servers.sub.wait_for("SELECT true FROM pg_stat_activity WHERE datname = 'late' AND query ~ 'latest_end_lsn'")
    blocker.execute("COMMIT")
    finish(process)
    servers.require_unmoved()
