"""switchover --reverse never harms the new primary, and leaves a subscription like the one that it ends."""

import pytest

from command import clone, diff, skip_unless_clonable, switchover, turned_round
from harness import Database, Pair
from harness.waiting import wait_until

pytestmark = pytest.mark.once

KEYED = "CREATE TABLE t (id serial PRIMARY KEY, v int);"

# PostgreSQL 15 gave this schema another owner and other grants, which a switchover would find.
SAME_PUBLIC = "ALTER SCHEMA public OWNER TO postgres; GRANT ALL ON SCHEMA public TO PUBLIC;"


def needs_upgrade_to(lab, major):
    if not lab.publisher.major < major <= lab.subscriber.major:
        pytest.skip(f"needs a publisher before {major}, and a subscriber from {major} on")


@pytest.mark.versions
@pytest.mark.parametrize("key", ["PRIMARY KEY", "", "NOT NULL UNIQUE"])
def test_a_table_that_would_reject_updates_is_refused_beforehand(lab, key):
    needs_upgrade_to(lab, 18)
    pair = lab.link()
    pair.pub.sql(
        f"""CREATE TABLE item (id int {key}, price int, gross int GENERATED ALWAYS AS (price * 2) STORED);
            ALTER TABLE item REPLICA IDENTITY FULL; INSERT INTO item VALUES (1, 1)"""
    )
    clone(pair, "--create")
    assert "would reject UPDATE and DELETE of public.item" in switchover(pair, "--reverse", status=2).stderr
    assert pair.sub.query("TABLE pg_publication") == []
    pair.pub.sql(
        f"ALTER TABLE item REPLICA IDENTITY DEFAULT {'' if key == 'PRIMARY KEY' else ', ADD PRIMARY KEY (id)'}"
    )
    switchover(pair, "--reverse")
    pair.sub.sql("UPDATE item SET price = 3")
    diff(turned_round(pair), "--data")


@pytest.mark.versions
def test_the_author_is_warned_of_what_the_old_primary_lacks(lab):
    needs_upgrade_to(lab, 18)
    pair = lab.pair(before=SAME_PUBLIC + KEYED)
    switchover(pair, "--reverse")
    newer = {
        "ALTER TABLE t ADD u uuid DEFAULT UUIDv7 ( )": "uuidv7()",
        "CREATE FUNCTION f() RETURNS uuid LANGUAGE sql AS 'SELECT pg_catalog.uuidv4()'": "uuidv4()",
        "ALTER TABLE t ADD w int GENERATED ALWAYS AS (v + 1)": "virtual generated columns",
        "ALTER TABLE t ADD CHECK (v > 0) not\n enforced": "NOT ENFORCED",
    }
    for statement, lacked in newer.items():
        assert f"PostgreSQL {lab.publisher.major} lacks {lacked}" in pair.sub.notices(f"BEGIN; {statement}; ROLLBACK")
    assert pair.sub.notices("ALTER TABLE t ADD r float8 DEFAULT random(); COMMENT ON TABLE t IS 'uuidv7()'") == ""
    diff(turned_round(pair))
    pair.pub.sql(f"DROP SUBSCRIPTION {pair.subscription}")
    assert pair.sub.notices(next(iter(newer))) == ""


@pytest.mark.versions
def test_the_options_are_kept(lab):
    oldest = min(lab.publisher.major, lab.subscriber.major)
    options = {
        14: "binary, synchronous_commit = local",
        15: "disable_on_error, two_phase",
        16: "origin = none, run_as_owner",
    }
    chosen = ", ".join(text for major, text in options.items() if major <= oldest)
    pair = lab.pair(before=SAME_PUBLIC + KEYED, options=chosen)
    stored = """SELECT key, value FROM pg_subscription s, jsonb_each_text(to_jsonb(s)) WHERE subname = %s AND
                subdbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND
                key IN ('subbinary', 'subsynccommit', 'subdisableonerr', 'subtwophasestate',
                        'suborigin', 'subrunasowner')"""
    before = dict(pair.sub.query(stored, pair.subscription))
    switchover(pair, "--reverse")
    pair.sub.sql("INSERT INTO t DEFAULT VALUES")
    diff(turned_round(pair), "--data")
    after = dict(pair.pub.query(stored, pair.subscription))
    assert after["subbinary"] == "true" and all(
        before[key] == after[key] for key in before.keys() & after.keys() - {"subtwophasestate"}
    )
    assert oldest < 15 or after["subtwophasestate"] in ("p", "e")


def test_roles_that_the_old_primary_could_not_tell_apart_are_refused(lab):
    pair = lab.link()
    pair.sub.sql("CREATE ROLE both_of_them")
    clone(pair, "--create", "--map-role=alice=both_of_them", "--map-role=bob=both_of_them")
    assert 'role "both_of_them" stands for alice, bob' in switchover(pair, "--reverse", status=2).stderr
    switchover(pair)


def test_what_is_left_on_the_old_primary_stops_no_statement(lab):
    pair = lab.link()
    pair.pub.sql(
        """CREATE DOMAIN d AS int; CREATE UNLOGGED TABLE u (v d); INSERT INTO u VALUES (-1);
           CREATE ROLE leaver; SELECT lo_create(1); ALTER LARGE OBJECT 1 OWNER TO leaver"""
    )
    clone(pair, "--create")
    switchover(pair, "--reverse")
    pair.sub.sql("DELETE FROM u; ALTER DOMAIN d ADD CHECK (VALUE > 0); SELECT lo_unlink(1); DROP ROLE leaver")
    diff(turned_round(pair))


def hosts(database, *nodes):
    hosts = ",".join(str(node.folder) for node in nodes)
    return f"host={hosts} port={database.node.port} user=postgres dbname={database.name}"


@pytest.mark.versions
def test_several_hosts_stay_in_the_connection_strings(lab):
    skip_unless_clonable(lab)
    pair, absent = lab.link(), lab.node(start=False)
    old = hosts(pair.pub, absent, pair.pub.node)
    new = hosts(pair.sub, absent, pair.sub.node) + " target_session_attrs=read-write"
    stored = "SELECT subconninfo FROM pg_subscription"
    clone(pair, "--create", "--from", old, "--to", new)
    assert old.split()[0] in pair.sub.value(stored) and "target_session_attrs=primary" in pair.sub.value(stored)
    switchover(pair, "--reverse", "--from", old, "--to", new)
    assert new.split()[0] in pair.pub.value(stored)
    diff(turned_round(pair))


def with_standby(lab, node):
    standby = lab.node(node.installation, start=False)
    node.admin.sql("SELECT pg_create_physical_replication_slot('standby', true)")
    standby.become_standby_of(node)
    conninfo = f"ALTER SYSTEM SET primary_conninfo = '{node.admin.dsn}'; ALTER SYSTEM SET primary_slot_name = standby"
    standby.admin.sql(f"{conninfo}; ALTER SYSTEM SET hot_standby_feedback = on")
    standby.restart()
    node.admin.wait_for("SELECT xmin IS NOT NULL FROM pg_replication_slots WHERE slot_name = 'standby'")
    return standby


@pytest.mark.since(17)
def test_slots_outlast_a_failover(lab):
    pair = lab.link(lab.database(lab.node()), lab.database(lab.node(lab.subscriber.installation)))
    pair.pub.sql(KEYED)
    standby = with_standby(lab, pair.pub.node)
    with_standby(lab, pair.sub.node)
    clone(pair, "--create", "--from", hosts(pair.pub, pair.pub.node, standby))
    standby.configure(sync_replication_slots="on")
    standby.reload()

    def move_on():
        """A standby keeps its copy of a slot only once the original has passed the moment of the first attempt."""
        pair.pub.sql("INSERT INTO t DEFAULT VALUES; SELECT pg_log_standby_snapshot(); INSERT INTO t DEFAULT VALUES")
        pair.catch_up()
        return standby.admin.value("SELECT true FROM pg_replication_slots WHERE synced AND NOT temporary")

    wait_until(move_on, "the standby to have the slot")
    pair.disable()
    standby.admin.wait_for("SELECT pg_last_wal_replay_lsn() >= %s", pair.pub.value("SELECT pg_current_wal_lsn()"))
    pair.pub.node.stop()
    standby.pg_ctl("promote")
    pair = Pair(Database(standby, pair.pub.name), pair.sub, pair.subscription)
    pair.enable()
    pair.pub.sql("ALTER TABLE t ADD w int; INSERT INTO t DEFAULT VALUES")
    pair.converge(patient=True)
    pair.in_state("streaming")
    switchover(pair, "--reverse")
    assert pair.sub.column("SELECT failover FROM pg_replication_slots WHERE slot_type = 'logical'") == [True]
    assert pair.pub.value("SELECT subfailover FROM pg_subscription")
