"""--pause and --resume: clients are held back only for the pause, and are always let go, to the right server."""

import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg2
import pytest

from background import begin
from command import clone, finish, read_up_to, skip_unless_clonable, start, switchover, turned_round
from harness import wait_until
from harness.pgbouncer import NEEDS_PGBOUNCER, PGBOUNCER, pgbouncer
from test_switchover import AT_THE_GATE, INSERT, KEYED, hold_last_commit, require_switched, require_unchanged

pytestmark = pytest.mark.once


@pytest.fixture
def pair(lab):
    pair = lab.pair()
    pair.pub.sql(KEYED + INSERT)
    return pair


class Calls:
    """Commands that note that they have run, and then do what the test adds."""

    def __init__(self, folder):
        self.file = folder / "calls"
        self.file.touch()

    def options(self, pause="true", resume="true"):
        return [f"--pause=echo pause >>{self.file}; {pause}", f"--resume=echo $DDLREPL_PRIMARY >>{self.file}; {resume}"]

    def made(self):
        return self.file.read_text().split()

    def last_attempt(self):
        """On a busy machine, any attempt may be given up."""
        made = self.made()
        assert made[:-2] == ["pause", "from"] * (len(made) // 2 - 1)
        return made[-2:]


@pytest.fixture
def calls(tmp_path):
    return Calls(tmp_path)


def write_on(database):
    return f"{database.node.installation.program('psql')} '{database.dsn}' -Xqc '{INSERT}'"


def is_running(pid_file):
    status = Path(f"/proc/{int(pid_file.read_text())}/status")
    return status.exists() and "(zombie)" not in status.read_text()


def test_the_commands_run_right_around_the_pause(pair, calls):
    resume = f"echo at $DDLREPL_HOST $DDLREPL_PORT; [ $DDLREPL_PRIMARY = from ] || {write_on(pair.sub)}"
    done = finish(
        start(pair, "switchover", "--reverse", *calls.options(write_on(pair.pub), resume), stderr=subprocess.STDOUT)
    )
    assert calls.last_attempt() == ["pause", "to"]
    said = done.stdout
    assert said.index(f"at {pair.sub.node.folder} {pair.sub.node.port}") < said.index("dropped subscription")
    assert pair.sub.value("SELECT count(*) FROM t") == 2 + calls.made().count("pause")
    require_switched(pair, reverse=True)

    calls.file.write_text("")
    assert "already been done" in switchover(pair, *calls.options()).stdout
    assert calls.made() == ["to"]


def test_the_start_of_the_way_back_is_not_between_them(lab, calls):
    """Before PostgreSQL 16, the launcher of subscriptions sleeps for this interval after it has started a worker."""
    nodes = [lab.node(node.installation, wal_retrieve_retry_interval="5s") for node in (lab.publisher, lab.subscriber)]
    pair = lab.pair(pub=lab.database(nodes[0]), sub=lab.database(nodes[1]))
    stamp = f"date +%s.%N >>{calls.file}"
    for _ in range(3):
        switchover(pair, "--reverse", "--pause", stamp, "--resume", stamp)
        pair = turned_round(pair)
    stamps = list(map(float, calls.made()))
    assert max(resumed - paused for paused, resumed in zip(stamps[::2], stamps[1::2])) < 3


def test_a_failing_pause_is_resumed(pair, calls):
    error = switchover(pair, "--reverse", *calls.options("exit 3"), status=2).stderr
    assert "the command of --pause exited with 3" in error and "still the primary" in error
    assert calls.made() == ["pause", "from"]
    require_unchanged(pair)


def test_a_pause_may_ask_for_another_attempt(pair, calls):
    done = switchover(pair, *calls.options(f"grep -q from {calls.file} || exit 124"))
    assert "trying again" in done.stdout and calls.made()[:2] == ["pause", "from"]
    assert calls.last_attempt() == ["pause", "to"]


@pytest.mark.parametrize("ending", ["timeout", signal.SIGINT, signal.SIGKILL])
def test_a_hanging_pause_is_ended_and_resumed(pair, calls, tmp_path, ending):
    child = tmp_path / "child"
    options = calls.options(f"sleep 600 & echo $! >{child}; wait")
    process = start(pair, "switchover", *options, f"--timeout={3 if ending == 'timeout' else 300}")
    wait_until(lambda: child.exists() and child.read_text(), "the command to start")
    if ending != "timeout":
        process.send_signal(ending)
    error = finish(process, -ending if ending == signal.SIGKILL else 2).stderr
    assert ("did not end within 3 seconds" in error) == (ending == "timeout") and "still the primary" in error
    assert calls.made() == ["pause", "from"]
    wait_until(lambda: not is_running(child), "the command's child to end")
    require_unchanged(pair)


@pytest.mark.parametrize("resume, complaint", [("exit 1", "exited with 1"), ("sleep 600", "did not end within")])
def test_a_failing_resume_does_not_stop_the_switchover(pair, calls, resume, complaint):
    options = calls.options(resume=f"[ $DDLREPL_PRIMARY = from ] || {resume}")
    error = switchover(pair, "--reverse", "--timeout=4", *options, status=2).stderr
    assert f"--resume {complaint}" in error and "DDLREPL_PRIMARY=to" in error and "switchover is done" in error
    require_switched(pair, reverse=True)


def test_resume_runs_after_a_refusal_unless_the_primary_is_in_doubt(pair, calls):
    switchover(turned_round(pair), *calls.options(), status=2)
    assert calls.made() == []
    pair.disable()
    switchover(pair, *calls.options(), status=2)
    assert calls.made() == ["from"]


def test_resume_runs_after_a_pause_that_took_too_long(pair, calls):
    pair.catch_up()
    blocker = begin(pair.sub, "LOCK ddlrepl.suspended IN SHARE MODE")
    process = start(pair, "switchover", *calls.options())
    read_up_to(process, "trying again")
    assert calls.made()[:2] == ["pause", "from"]
    blocker.execute("COMMIT")
    finish(process)
    assert calls.last_attempt() == ["pause", "to"]


def test_a_kill_between_the_two_commits_is_undone_and_resumed(pair, calls):
    hold_last_commit(pair)
    process = start(pair, "switchover", *calls.options())
    pair.sub.wait_for(AT_THE_GATE)
    process.kill()
    assert "still the primary" in finish(process, -signal.SIGKILL).stderr
    assert calls.last_attempt() == ["pause", "from"]
    require_unchanged(pair)


@pytest.mark.parametrize("step", ["pausing writes", "last write has arrived", "is fenced", "dropped subscription"])
def test_after_a_kill_the_pooler_is_at_a_server_that_takes_writes(pair, calls, step):
    process = start(pair, "switchover", "--reverse", *calls.options())
    read_up_to(process, step)
    process.kill()
    process.communicate()
    {"from": pair.pub, "to": pair.sub}[(["from"] + calls.made())[-1]].sql(INSERT)
    switchover(pair, "--reverse", *calls.options())
    assert calls.made()[-1] == "to"
    require_switched(pair, reverse=True)


@pytest.mark.versions
@pytest.mark.skipif(not PGBOUNCER, reason=NEEDS_PGBOUNCER)
def test_clients_of_pgbouncer_see_no_error(lab):
    pair = lab.link(lab.database(name="app"), lab.database(lab.subscriber, name="app"))
    pair.pub.sql(KEYED)
    skip_unless_clonable(lab)
    clone(pair, "--create")
    acknowledged, done = [], threading.Event()

    def write(dsn):
        with closing(psycopg2.connect(dsn)) as connection:
            while not done.wait(0.005):
                with connection, connection.cursor() as cursor:
                    cursor.execute(INSERT)
                    written = cursor.fetchone()[0]
                acknowledged.append(written)

    with pgbouncer(lab, pair.pub.node) as pooler, ThreadPoolExecutor() as pool:
        clients = [pool.submit(write, pooler.dsn("app")) for _ in range(3)]
        try:
            # PAUSE waits for this transaction, and gives up.
            with closing(psycopg2.connect(pooler.dsn("app"))) as reader:
                reader.cursor().execute("SELECT 1")
                process = start(pair, "switchover", "--reverse", *pooler.options, environment=pooler.environment)
                read_up_to(process, "trying again")
                reader.commit()
            finish(process)
            for _ in range(2):
                count = len(acknowledged)
                wait_until(lambda: len(acknowledged) > count + 10 or any(c.done() for c in clients), "more writes")
                pair = turned_round(pair)
                finish(start(pair, "switchover", "--reverse", *pooler.options, environment=pooler.environment))
            # The recipe's --resume can be repeated.
            finish(start(pair, "switchover", "--reverse", *pooler.options, environment=pooler.environment))
        finally:
            done.set()
        for client in clients:
            client.result()
    assert pair.sub.column("SELECT id FROM t ORDER BY 1") == sorted(acknowledged)
