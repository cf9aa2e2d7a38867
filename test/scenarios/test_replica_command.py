"""The ddlrepl command on a replica that differs on purpose."""

import pytest

from command import clone, diff, differences, skip_unless_clonable
from harness import Database

pytestmark = [pytest.mark.once, pytest.mark.versions]

SCHEMA = """
CREATE ROLE "App"; CREATE ROLE reader; CREATE SCHEMA app AUTHORIZATION "App"; GRANT USAGE ON SCHEMA app TO reader;
CREATE TABLE app.fast (id int PRIMARY KEY USING INDEX TABLESPACE fast, reader text DEFAULT 'App') TABLESPACE fast;
CREATE TABLE app.parted (id int) PARTITION BY LIST (id) TABLESPACE spare;
ALTER TABLE app.fast OWNER TO "App"; CREATE POLICY reader ON app.fast TO reader USING (true);
ALTER DEFAULT PRIVILEGES FOR ROLE "App" GRANT SELECT ON TABLES TO reader;
GRANT SELECT ON app.fast TO reader WITH GRANT OPTION; INSERT INTO app.fast VALUES (1);
SET ROLE reader; GRANT SELECT ON app.fast TO PUBLIC
"""

MAPPINGS = ['--map-role="App"=alice', "--map-role", " Reader = BOB"]
MAPPINGS += ["--map-tablespace=fast=slow", "--map-tablespace=spare=pg_default"]


@pytest.fixture
def link(lab):
    skip_unless_clonable(lab)
    link = lab.link()
    for database, name in ((link.pub, "fast"), (link.pub, "spare"), (link.sub, "slow")):
        database.sql(f"CREATE TABLESPACE {name} LOCATION '{lab.workspace.folder()}'")
    link.pub.sql(SCHEMA)
    link.publish()
    return link


@pytest.mark.parametrize("create", [False, True], ids=["into a database", "with --create"])
def test_clone_maps_names_and_diff_respects_that(lab, link, create):
    if create:
        link = lab.link(link.pub, Database(link.sub.node, "made_by_clone"))
    clone(link, *MAPPINGS, *["--create", "--writable"] * create)
    link.pub.sql('SET ROLE "App"; CREATE TABLE app.later (id int PRIMARY KEY)')
    diff(link, "--data")
    assert link.sub.query(
        "SELECT tablename, tableowner, tablespace FROM pg_tables WHERE schemaname = 'app' ORDER BY 1"
    ) == [
        ("fast", "alice", "slow"),
        ("later", "alice", None),
        ("parted", "postgres", None),
    ]
    assert link.sub.sql("SELECT reader FROM app.fast; TABLE app.later", user="bob") == "App"
    assert link.sub.value("SELECT to_regrole('reader')") is None
    link.sub.sql("ALTER TABLE app.later OWNER TO bob")
    assert ("changed", "table", "app.later", "owner", "privileges") in differences(link)


def test_bad_mapping_changes_nothing(link):
    assert "--map-role" in clone(link, status=2).stderr
    for bad in ("reader", "=bob", "reader=", "a.b=bob", 'a="bob', "a=b=c"):
        assert "FROM=TO" in clone(link, *MAPPINGS, "--map-role", bad, status=2).stderr
    assert '"absent" is missing' in clone(link, *MAPPINGS, "--map-tablespace=fast=absent", status=2).stderr
    assert not link.sub.has("ddlrepl.mappings") and not link.sub.has("app.fast")


def test_diff_leaves_out_what_rules_have_skipped_and_nothing_else(lab):
    pair = lab.pair(
        "CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE u (id int PRIMARY KEY); CREATE VIEW w AS SELECT"
    )
    pair.sub.sql(
        """SELECT ddlrepl.add_rule('skip', 'GRANT', 't'), ddlrepl.add_rule('skip', 'CREATE INDEX'),
                  ddlrepl.add_rule('skip', 'DROP VIEW'), ddlrepl.add_rule('skip', 'COMMENT', 'public.*')"""
    )
    pair.pub.sql("GRANT SELECT ON t TO bob; CREATE INDEX ON t (v); DROP VIEW w; COMMENT ON COLUMN t.v IS 'value'")
    diff(pair, "--data")
    pair.pub.sql(
        """SET ddlrepl.capture = off; GRANT SELECT ON u TO bob; CREATE INDEX lost ON u (id);
           ALTER TABLE t ALTER v SET DEFAULT 1"""
    )
    assert differences(pair) == [
        ("missing", "index", "public.lost"),
        ("changed", "column", "public.t.v", "default"),
        ("changed", "table", "public.u", "privileges"),
    ]
