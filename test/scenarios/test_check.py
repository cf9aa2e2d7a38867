"""ddlrepl check names what would fail or would not follow, and changes nothing."""

import json

import pytest

from command import check, clone
from harness import Database

pytestmark = pytest.mark.once


def findings(output):
    """The severity and message of each finding, by topic. Each must come with a cure."""
    report = json.loads(output.stdout)
    assert report["ok"] is False and all(finding["hint"] for finding in report["findings"])
    by_topic = {}
    for finding in report["findings"]:
        by_topic[finding["topic"]] = by_topic.get(finding["topic"], "") + "{severity}: {message}\n".format(**finding)
    return by_topic


def check_alone(database, *arguments):
    return database.node.installation.run("ddlrepl", "check", "--from", database.dsn, *arguments, check=False)


def test_a_plain_database_has_no_findings(lab):
    pair = lab.link()
    pair.pub.sql("CREATE TABLE t (id serial PRIMARY KEY, note json); CREATE TABLE small (a int)")
    pair.pub.sql("CREATE TABLE indexed (id int NOT NULL UNIQUE, note json)")
    done = check_alone(pair.pub)
    assert (done.returncode, done.stdout, done.stderr) == (0, "no findings\n", "")
    assert json.loads(check(pair, "--json").stdout) == {"ok": True, "findings": []}
    assert pair.pub.column("SELECT extname FROM pg_extension") == ["plpgsql"]


@pytest.mark.versions
def test_what_will_not_follow_is_named(lab):
    database = lab.database()
    database.sql(
        """CREATE TYPE wrapped AS (inside json[]); CREATE TABLE visit (detail wrapped);
           CREATE TABLE mute (id int PRIMARY KEY); ALTER TABLE mute REPLICA IDENTITY NOTHING;
           CREATE TABLE big AS SELECT generate_series(1, 50000);
           CREATE TABLE fine (id int NOT NULL UNIQUE, a json);
           ALTER TABLE fine REPLICA IDENTITY USING INDEX fine_id_key;
           CREATE UNLOGGED TABLE cache (id int); SELECT lo_from_bytea(0, 'x');
           CREATE FOREIGN DATA WRAPPER w; CREATE SERVER far FOREIGN DATA WRAPPER w;
           CREATE USER MAPPING FOR bob SERVER far OPTIONS (password 'hush')"""
        + f"; ALTER ROLE bob IN DATABASE {database.name} SET ddlrepl.capture = off"
    )
    done = check_alone(database, "--json")
    found = findings(done)
    assert done.returncode == 1 and "hush" not in done.stdout
    assert sorted(line.split()[2] for line in found["keyless tables"].splitlines()) == [
        "public.big",
        "public.mute",
        "public.visit",
    ]
    assert "public.big has no key, so replicating UPDATE and DELETE is slow" in found["keyless tables"]
    assert "public.cache" in found["unlogged tables"] and "has 1" in found["large objects"]
    assert "bob on far" in found["user mappings"] and "role bob is not captured" in found["sessions"]


def test_what_the_servers_lack_is_named(lab):
    old = lab.database(lab.node(wal_level="replica", shared_preload_libraries=""), "TEMPLATE template0 LOCALE 'C.utf8'")
    pair = lab.link(old, lab.database(lab.node(max_logical_replication_workers=0)))
    old.sql("CREATE ROLE carol; CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t OWNER TO carol")
    pooled = old.connect()
    found = findings(check(pair, "--json", status=1))
    assert "error: wal_level" in found["settings"] and "max_logical_replication_workers" in found["workers"]
    assert "warning: the locale" in found["locale"] and '"carol"' in found["roles, extensions and tablespaces"]
    assert str(pooled.connection.get_backend_pid()) in found["sessions"]
    assert "carol" not in check(pair, "--create", status=1).stdout


def test_a_missing_database_needs_create(lab):
    pair = lab.link(sub=Database(lab.subscriber, "absent"))
    assert 'error: database "absent" does not exist' in check(pair, status=1).stdout
    assert check(pair, "--create", "--publication=new").stdout == "no findings\n"


def test_a_running_subscription_is_checked_as_such(lab):
    pair = lab.link()
    pair.pub.sql("CREATE TABLE t (id int PRIMARY KEY)")
    pair.publish()
    clone(pair)
    assert check(pair).stdout == "no findings\n"
    pair.disable()
    pair.pub.sql("CREATE ROLE late LOGIN")
    found = findings(check(pair, "--json", status=1))
    assert "is disabled" in found["subscriptions"] and '"late"' in found["roles, extensions and tablespaces"]


@pytest.mark.versions
def test_server_settings_that_change_answers_are_named(lab):
    settings = {"timezone": "America/New_York", "default_text_search_config": "german", "datestyle": "iso, dmy"}
    pair = lab.link(lab.database(lab.node(**settings, intervalstyle="iso_8601")))
    pair.pub.sql(
        f"ALTER DATABASE {pair.pub.name} SET IntervalStyle = sql_standard; ALTER ROLE postgres SET timezone = 'UTC'"
    )
    found = findings(check(pair, "--json", status=1))["server settings"]
    assert all(value in found.lower() for value in ("america/new_york", "german", "iso, dmy")), found
    assert len(found.splitlines()) == 3
    same = lab.link(lab.database(lab.node(timezone="Etc/UTC", lc_monetary="POSIX", extra_float_digits=3)))
    assert check(same).stdout == "no findings\n"


def test_an_unreachable_server_is_trouble(lab):
    pair = lab.link()
    assert "subscriber: " in check(pair, "--to", f"{pair.sub.dsn} user=nobody_here", status=2).stderr
