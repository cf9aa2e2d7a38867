"""The publisher's other consumers, and its standbys, notice nothing."""

import json
import re

import pytest

from command import check, clone, skip_unless_clonable, switchover
from manual import blocks

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v int);"
ROWS = "INSERT INTO t SELECT g, g FROM generate_series(1, 20) g;"
LUCK = "ALTER TABLE t ADD luck float8 DEFAULT random();"


def make_slot(database, plugin="test_decoding"):
    database.query("SELECT pg_create_logical_replication_slot(%s, %s)", f"cdc_{database.name}", plugin)


def read_slot(database):
    database.sql("SET synchronous_commit = on; SELECT pg_logical_emit_message(true, 'flush', '')")
    return database.column("SELECT data FROM pg_logical_slot_get_changes(%s, NULL, NULL)", f"cdc_{database.name}")


def changes_of_users_tables(database):
    return [line for line in read_slot(database) if re.match(r"table (?!ddlrepl\.)", line)]


def plain_subscriber(lab, source, schema, scope):
    """A subscriber without ddlrepl, of the publication feed."""
    feed = lab.link(source, publication="feed")
    feed.sub.sql(schema)
    source.sql(f"CREATE PUBLICATION feed {scope}")
    if source.node is feed.sub.node:
        source.query("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", feed.subscription)
    feed.sub.sql(
        f"""CREATE SUBSCRIPTION {feed.subscription} CONNECTION '{source.dsn}' PUBLICATION feed
            WITH (create_slot = {source.node is not feed.sub.node})"""
    )
    feed.catch_up()
    return feed


def require_following(feed, key):
    feed.pub.sql(f"INSERT INTO t (id) VALUES ({key})")
    feed.catch_up()
    assert feed.sub.value("SELECT count(*) FROM t") == feed.pub.value("SELECT count(*) FROM t")


@pytest.mark.versions
@pytest.mark.parametrize(
    "statement",
    [
        LUCK,
        "SELECT ddlrepl.resync('t')",
        "ALTER TABLE t ALTER v TYPE text USING md5(v::text)",
        "ALTER TABLE t SET UNLOGGED; ALTER TABLE t SET LOGGED",
    ],
)
def test_no_slot_on_either_side_sees_rows_that_are_sent_again(pair, statement):
    pair.pub.sql(TABLE + ROWS)
    pair.catch_up()
    for database in (pair.pub, pair.sub):
        make_slot(database)
    pair.pub.sql(statement + "; INSERT INTO t (id) VALUES (99)")
    pair.converge()
    for database in (pair.pub, pair.sub):
        (only,) = changes_of_users_tables(database)
        assert only.startswith("table public.t: INSERT: id[integer]:99")


def test_plain_subscribers_on_either_side_go_on(lab, pair):
    pair.pub.sql(TABLE + ROWS)
    pair.catch_up()
    schema = TABLE + "ALTER TABLE t ADD luck float8"
    feeds = [plain_subscriber(lab, source, schema, "FOR TABLE t") for source in (pair.pub, pair.sub)]
    assert "WARNING" not in pair.pub.notices(LUCK + "SELECT ddlrepl.resync('t'); INSERT INTO t (id) VALUES (99)")
    pair.converge("t")
    for feed in feeds:
        feed.catch_up()
        assert feed.sub.value("SELECT count(*) FROM t") == 21


@pytest.mark.once
@pytest.mark.versions
def test_plain_subscriber_of_all_tables_is_foreseen_and_the_cure_works(lab):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.pub.sql(TABLE + ROWS)
    feed = plain_subscriber(lab, pair.pub, TABLE, "FOR ALL TABLES WITH (publish = 'insert, update')")
    findings = json.loads(check(pair, "--create", "--json", status=1).stdout)["findings"]
    (error,) = (finding for finding in findings if finding["severity"] == "error")
    assert '"feed"' in error["message"] and feed.subscription in error["detail"]
    refusal = clone(pair, "--create", status=2).stderr
    assert '"feed"' in refusal and "Nothing has been changed" in refusal
    assert pair.pub.column("SELECT extname FROM pg_extension") == ["plpgsql"]

    pair.pub.sql("CREATE EXTENSION ddlrepl")
    require_following(feed, 98)
    feed.disable()
    publish = "BEGIN; CREATE PUBLICATION app FOR ALL TABLES; SELECT ddlrepl.publish('app'); COMMIT"
    assert '"feed"' in pair.pub.fails(publish).message

    pair.pub.sql("INSERT INTO t VALUES (97)")
    pair.pub.sql(error["hint"][error["hint"].index("BEGIN") :])
    assert pair.pub.query("SELECT pubupdate, pubdelete FROM pg_publication") == [(True, False)]
    clone(pair, "--create")
    pair.pub.sql("CREATE INDEX ON t (v); SELECT ddlrepl.resync('t')")
    feed.enable()
    require_following(feed, 99)
    pair.converge("t")


@pytest.mark.once
@pytest.mark.since(15)
def test_the_cure_in_the_manual(lab):
    pair = lab.link()
    pair.pub.sql(TABLE)
    feed = plain_subscriber(lab, pair.pub, TABLE, "FOR ALL TABLES")
    pair.pub.sql(blocks("docs/neighbours.md")[0])
    pair.publish()
    pair.pub.sql("CREATE INDEX ON t (v)")
    require_following(feed, 1)


@pytest.mark.once
def test_publication_of_all_tables_that_no_slot_reads_is_no_obstacle(lab):
    pair = lab.link()
    pair.pub.sql(TABLE + "CREATE PUBLICATION fee FOR ALL TABLES")
    plain_subscriber(lab, pair.pub, TABLE, "FOR TABLE t")
    pair.publish(arguments="share_events => false")


@pytest.mark.once
@pytest.mark.versions
@pytest.mark.parametrize("plugin", ["test_decoding", "ddlrepl"])
def test_slot_that_lags_outlasts_the_extension(lab, plugin):
    pair = lab.link()
    make_slot(pair.pub, plugin)
    pair.publish(arguments="roles => true")
    pair.pub.sql(
        f"""{TABLE} {ROWS} {LUCK} CREATE ROLE gone; DROP ROLE gone; GRANT TEMP ON DATABASE {pair.pub.name} TO bob;
            SELECT ddlrepl.unpublish('app'); DROP EXTENSION ddlrepl; INSERT INTO t VALUES (999)"""
    )
    assert any("999" in line and "id" in line for line in read_slot(pair.pub)[-6:])


@pytest.mark.once
def test_extension_stays_while_a_slot_could_not_do_without_it(lab):
    """Version 1.1 and Babelfish make ddlrepl.publications a catalog to decoding."""
    pair = lab.link()
    pair.pub.sql("CREATE EXTENSION ddlrepl; ALTER TABLE ddlrepl.publications SET (user_catalog_table)")
    make_slot(pair.pub)
    pair.publish()
    for statement in ("DROP EXTENSION ddlrepl", "DROP SCHEMA ddlrepl CASCADE"):
        assert pair.pub.fails(statement).sqlstate in ("55006", "2BP01")
    read_slot(pair.pub)
    pair.pub.sql(f"DROP EXTENSION ddlrepl; {TABLE} INSERT INTO t VALUES (1)")
    assert len(changes_of_users_tables(pair.pub)) == 1


@pytest.mark.once
@pytest.mark.versions
def test_standbys_must_be_confirmed_to_have_the_library(lab):
    skip_unless_clonable(lab)
    primary = lab.node(shared_preload_libraries="")
    pair = lab.link(lab.database(primary), lab.database(lab.node(lab.subscriber.installation)))
    pair.pub.sql(TABLE + ROWS)
    standby = lab.node(primary.installation, start=False)
    standby.become_standby_of(primary)
    primary.admin.wait_for("SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'")
    assert "standby of the publisher needs" in check(pair, "--create", status=1).stdout
    assert "--standbys-have-library" in clone(pair, "--create", status=2).stderr
    assert not pair.pub.has("ddlrepl.node")
    for call in ("fence()", "publish('app')"):
        script = f"BEGIN; CREATE EXTENSION ddlrepl; CREATE PUBLICATION app FOR ALL TABLES; SELECT ddlrepl.{call}"
        assert "walreceiver" in pair.pub.fails(script).message

    clone(pair, "--create", "--standbys-have-library")
    pair.pub.sql(LUCK)
    standby.admin.wait_for("SELECT pg_last_wal_replay_lsn() >= %s", pair.pub.value("SELECT pg_current_wal_lsn()"))
    assert standby.admin.sql(f"\\c {pair.pub.name}\nSELECT count(luck) FROM t") == "20"
    switchover(pair)
