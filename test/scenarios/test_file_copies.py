"""A file-level copy of a node has that node's origin, and hands out the same IDs for other events."""

import shutil

import pytest

from harness.database import Database

pytestmark = pytest.mark.once


def copy_of(lab, database):
    copy = lab.node(database.node.installation, start=False)
    settings = (copy.data / "postgresql.conf").read_text()
    owner = copy.data.stat()
    database.close()
    database.node.stop()
    shutil.rmtree(copy.data)
    shutil.copytree(database.node.data, copy.data)
    (copy.data / "postgresql.conf").write_text(settings)
    for path in [copy.data, *copy.data.rglob("*")]:
        shutil.chown(path, owner.st_uid, owner.st_gid)
    database.node.start()
    copy.start()
    return Database(copy, database.name)


def test_subscriber_of_both_runs_the_events_of_both_and_passes_them_on(lab):
    first = lab.link(lab.database(lab.node()))
    first.publish("", "schemas => '{public}'")
    second = lab.link(copy_of(lab, first.pub), first.sub)
    onward = lab.link(first.sub)
    onward.publish()
    for pair in (first, second, onward):
        pair.subscribe()
        pair.catch_up()
    first.pub.sql("CREATE TABLE a (n int PRIMARY KEY); INSERT INTO a VALUES (1)")
    second.pub.sql("CREATE TABLE b (n int PRIMARY KEY); INSERT INTO b VALUES (2)")
    assert [(event.id, event.origin) for event in first.events()] == [(e.id, e.origin) for e in second.events()]
    first.converge("a")
    second.converge("b")
    onward.converge("a", "b")


def test_subscriber_that_is_a_copy_does_not_take_an_event_for_its_own(lab):
    pair = lab.link(lab.database(lab.node()))
    pair.publish()
    pair.sub = copy_of(lab, pair.pub)
    pair.sub.sql("CREATE VIEW own AS SELECT 1")
    pair.subscribe()
    pair.pub.sql("CREATE TABLE t (n int PRIMARY KEY)")
    pair.converge("t")
