"""The commands of docs/guides/upgrade.md work as written; SUBSCRIBER_PG_CONFIG chooses the new version."""

import re

import pytest

from harness import Database
from harness.programs import SOURCE
from manual import shell


@pytest.mark.once
@pytest.mark.versions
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
    guide = (SOURCE / "docs/guides/upgrade.md").read_text()

    def follow(beginning):
        return shell(re.findall(f"^{re.escape(beginning)}.*", guide, re.M)[0], lab.link(old.node.admin, new.node.admin))

    follow("ddlrepl clone")
    old.sql("ALTER TABLE orders ADD paid bool; INSERT INTO orders (note) VALUES ('meanwhile')", "web")
    assert follow("ddlrepl diff") == "no differences\n"
    follow('ddlrepl switchover --all-databases --from "$OLD"')
    new.sql("ALTER TABLE orders DROP paid; INSERT INTO orders (note) VALUES ('after')", "web")
    follow('ddlrepl switchover --all-databases --from "$NEW"')
    assert old.sql("INSERT INTO orders (note) VALUES ('back') RETURNING id", "web") == "4"
    follow('ddlrepl switchover --all-databases --from "$OLD"')
    follow("ddlrepl clean-up")
    assert new.sql("TABLE notes", "web").split() == ["before", "meanwhile", "after", "back"]
    assert old.query("TABLE pg_replication_slots") == new.query("TABLE pg_replication_slots") == []
