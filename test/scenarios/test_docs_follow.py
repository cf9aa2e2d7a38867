"""The examples of docs/guides/follow.md, as they stand there, and the systemd unit."""

import re
import subprocess

import pytest

from command import installation_for
from harness.follower import ADMIN, KEYED
from harness.programs import SOURCE, clean_environment
from manual import blocks

pytestmark = pytest.mark.once

PUBLISH, MAKE_LOGIN, GRANT, STATUS, SKIP = blocks("docs/guides/follow.md")
CHECK, FOLLOW, DIFF, SWITCHOVER, FOLLOW_EU, FOLLOW_US = blocks("docs/guides/follow.md", "sh")


def start(pair, example, **variables):
    environment = clean_environment() | {name: pair.pub.dsn for name in ("OLD", "EU", "US")} | {"NEW": pair.target}
    environment["PATH"] = f"{installation_for(pair).bindir}:{environment['PATH']}"
    return subprocess.Popen(["sh", "-c", f"exec {example}"], env=environment | variables)


def follow(pair, example, name="app", **variables):
    pair.subscription = name
    pair.process = start(pair, example, **variables)
    pair.catch_up()


def test_from_the_start_to_the_switchover(managed):
    managed.pub.sql(f"{KEYED}; {PUBLISH} {MAKE_LOGIN}")
    as_replicator = {"OLD": f"{managed.pub.dsn} user=replicator"}
    managed.sub.sql(f"REVOKE SET ON PARAMETER session_replication_role FROM {ADMIN}; {GRANT}")
    assert start(managed, CHECK, **as_replicator).wait() == 0
    follow(managed, FOLLOW, **as_replicator)
    assert managed.sub.sql(STATUS, user=ADMIN).startswith("app|streaming|")
    managed.sub.sql("CREATE INDEX i ON t (v)")
    managed.pub.sql("CREATE INDEX i ON t (v)")
    managed.blocked("already exists")
    managed.sub.sql(SKIP, user=ADMIN)
    managed.converge(patient=True)
    assert start(managed, DIFF, **as_replicator).wait() == 0
    assert start(managed, SWITCHOVER).wait() == 0
    assert managed.exit_status() == 0


def test_the_readme_shows_the_same_command():
    assert FOLLOW in blocks("README.md", "sh")


def test_warehouse(managed):
    other = managed.another(sub=managed.sub)
    for pair, example, name in ((managed, FOLLOW_EU, "app"), (other, FOLLOW_US, "app_2")):
        pair.pub.sql(f"{KEYED}; {PUBLISH}")
        follow(pair, example, name)
    assert managed.sub.column("SELECT v FROM eu.t UNION ALL SELECT v FROM us.t") == [1, 1]


def test_command_of_the_systemd_unit(managed):
    """The shell stands in for systemd, which makes one word of ${NAME}, and splits $NAME."""
    unit = (SOURCE / "debian/ddlrepl-follow@.service").read_text()
    line = re.sub(r"\$\{\w+\}", r'"\g<0>"', re.findall("^ExecStart=/usr/bin/(.*)", unit, re.M)[0])
    variables = dict(setting.split("=", 1) for setting in blocks("docs/guides/follow.md", "ini")[0].splitlines())
    assert set(variables) == {"FROM", "TO", "OPTIONS"}
    managed.pub.sql(f"{KEYED}; {PUBLISH}")
    follow(managed, line, **variables | {"FROM": managed.pub.dsn, "TO": managed.target})
    managed.converge()
    managed.disable()
