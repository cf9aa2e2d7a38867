"""Running the ddlrepl command on a pair."""

import json
import subprocess

import pytest

from harness import Pair
from harness.installation import clean_environment


def installation_for(pair):
    return max((pair.pub.node.installation, pair.sub.node.installation), key=lambda installation: installation.major)


def skip_unless_clonable(lab):
    if lab.subscriber.major < 17 <= lab.publisher.major:
        pytest.skip("pg_restore of 17 cannot restore to an older server")


def slots(pair):
    return pair.pub.column("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")


def start(pair, command, *arguments, environment=None, **options):
    """Start the command in the background; later arguments override the pair's own."""
    names = ["--publication", pair.publication, "--subscription", pair.subscription] if command == "clone" else []
    return subprocess.Popen(
        [installation_for(pair).program("ddlrepl"), command, "--from", pair.pub.dsn, "--to", pair.sub.dsn]
        + [*names, *map(str, arguments)],
        env=clean_environment() | (environment or {}),
        encoding="utf-8",
        **({"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options),
    )


def turned_round(pair):
    """The pair as it is after a switchover with --reverse."""
    return Pair(pair.sub, pair.pub, pair.subscription)


def read_up_to(process, text):
    assert any(text in line for line in process.stdout), process.stderr.read()


def finish(process, status=0):
    """Wait for the command, require its exit status, and return its output."""
    try:
        stdout, stderr = process.communicate(timeout=1800)
    finally:
        process.kill()
    assert process.returncode == status, f"{stdout}{stderr}"
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)


def clone(pair, *arguments, status=0, **options):
    return finish(start(pair, "clone", *arguments, **options), status)


def check(pair, *arguments, status=0):
    return finish(start(pair, "check", *arguments), status)


def switchover(pair, *arguments, status=0):
    return finish(start(pair, "switchover", *arguments), status)


def mend(pair, *arguments, status=0):
    return finish(start(pair, "mend", *arguments), status)


def diff(pair, *arguments, status=0):
    return finish(start(pair, "diff", *arguments), status)


def differences(pair, *arguments):
    """What diff finds, as (kind, type, identity, the properties that differ...)."""
    report = json.loads(diff(pair, "--json", *arguments, status=1).stdout)
    assert report["equal"] is False
    return [
        (found["kind"], found["type"], found["identity"], *(change["property"] for change in found["changes"]))
        for found in report["differences"]
    ]
