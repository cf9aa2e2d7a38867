"""switchover --json tells a script what has happened, and prints nothing else to standard output."""

import json

import pytest

from command import switchover, turned_round
from manual import blocks
from test_switchover import KEYED

pytestmark = pytest.mark.once


def result_of(pair, *arguments, status=0):
    return json.loads(switchover(pair, "--json", *arguments, status=status).stdout)


def test_the_result_is_as_the_manual_shows_it(lab):
    pair = lab.pair(pub=lab.database(name="app"), sub=lab.database(lab.subscriber, name="app"))
    done = switchover(pair, "--json", "--reverse", "--pause=echo noise; sleep 0.1", "--resume=echo noise")
    result, shown = json.loads(done.stdout), json.loads(blocks("docs/switchover.md", "json")[0])
    assert result["paused_ms"] >= 100 and result == shown | {"paused_ms": result["paused_ms"]}
    assert "they were paused for" in done.stderr
    assert result_of(pair, "--reverse") == shown | {"paused_ms": 0}


def test_failures_say_which_server_is_the_primary(pair):
    def outcome(pair, *arguments):
        result = result_of(pair, *arguments, status=2)
        assert result["ok"] is False and result["advice"]
        return result["primary"], [one["switched"] for one in result["databases"]], result["errors"][0]["message"]

    assert outcome(pair, "--to", f"{pair.sub.dsn} dbname=nope")[:2] == ("unknown", [])
    assert outcome(turned_round(pair))[:2] == ("unknown", [False])
    assert outcome(pair, "--pause=exit 1", "--resume=true") == ("from", [False], "the command of --pause exited with 1")
    resume = "--resume=[ $DDLREPL_PRIMARY = from ]"
    assert outcome(pair, resume) == ("to", [True], "the command of --resume exited with 1")


def test_carried_slots_are_listed(pair):
    pair.pub.sql(KEYED + "SELECT pg_create_logical_replication_slot('feed', 'pgoutput')")
    [slot] = result_of(pair, "--carry-slots")["databases"][0]["carried_slots"]
    assert (slot["slot"], slot["plugin"], slot["ready"]) == ("feed", "pgoutput", False)
    assert slot["statements"][-1] == 'ALTER SUBSCRIPTION "feed" ENABLE;'
    pair.pub.query("SELECT pg_replication_slot_advance('feed', %s)", slot["last_position"])
    assert result_of(pair, "--carry-slots")["databases"][0]["carried_slots"] == [slot | {"ready": True}]
