"""Fixtures and helpers for the tests of ddlrepl follow. PYTEST_DONT_REWRITE, since tests import it too."""

from contextlib import closing

import pytest

import command
from harness.follower import FollowedPair

KEYED = "CREATE TABLE t (id serial PRIMARY KEY, v int); INSERT INTO t (v) VALUES (1)"


@pytest.fixture
def managed(lab):
    """A publisher and a managed subscriber, with nothing between them yet."""
    command.skip_unless_clonable(lab)
    if lab.subscriber.major < 15:
        pytest.skip("needs PostgreSQL 15 on the subscriber")
    with closing(FollowedPair(lab)) as pair:
        yield pair


@pytest.fixture
def followed(managed):
    return managed.start(before=KEYED)


def run(pair, name, *arguments, status=0):
    """Run another command as the follower's role, and return all that it prints."""
    done = command.finish(command.start(pair, name, "--to", pair.target, *arguments), status)
    return done.stdout + done.stderr


def refusal(pair, *arguments):
    """What a follower with these options says as it exits."""
    names = ["--publication", pair.publication, "--subscription", pair.subscription, "--map-role=postgres=admin"]
    return run(pair, "follow", *names, *arguments, status=2)
