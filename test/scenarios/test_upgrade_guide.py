"""The commands of docs/upgrade.md work as written; SUBSCRIBER_PG_CONFIG chooses the new version."""

import re

import pytest

from harness import Database
from harness.installation import SOURCE, clean_environment, run


@pytest.mark.once
def test_the_upgrade_guide(lab):
    if lab.subscriber.major < lab.publisher.major:
        pytest.skip("the subscriber's version is the older one")
    old = lab.database(lab.node(), name="app")
    new = Database(lab.node(lab.subscriber.installation), "app")
    old.sql(
        """CREATE ROLE web LOGIN; GRANT CREATE ON SCHEMA public TO web; SET ROLE web;
           CREATE TABLE orders (id serial PRIMARY KEY, note text); INSERT INTO orders (note) VALUES ('before');
           CREATE VIEW notes AS SELECT note FROM orders WHERE id > 0"""
    )
    environment = clean_environment() | {"OLD": old.node.admin.dsn, "NEW": new.node.admin.dsn}
    environment["PATH"] = f"{new.node.installation.bindir}:{environment['PATH']}"
    output = ""
    for block in re.findall(r"^```sh\n(.*?)^```", (SOURCE / "docs/upgrade.md").read_text(), re.M | re.S):
        output += run(["sh", "-ec", block], env=environment).stdout
        if "ddlrepl clone" in block:
            old.sql("ALTER TABLE orders ADD paid bool; INSERT INTO orders (note) VALUES ('meanwhile')", "web")
    assert "no differences" in output
    assert new.sql("INSERT INTO orders (note, paid) VALUES ('after', true) RETURNING id", "web") == "3"
    assert new.sql("TABLE notes", "web").split() == ["before", "meanwhile", "after"]
    assert old.query("TABLE pg_replication_slots") == []
