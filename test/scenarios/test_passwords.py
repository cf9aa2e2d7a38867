"""With passwords => false, roles travel without their verifiers, and a switchover carries those."""

import pytest

from command import clone, skip_unless_clonable, switchover, turned_round

PASSWORDS = "SELECT rolname, rolpassword, rolconnlimit FROM pg_authid WHERE rolname ~ '^(svc|encrypted)' ORDER BY 1"
VERIFIERS = "SELECT count(*) FROM pg_logical_slot_peek_changes('cdc', NULL, NULL) WHERE data ~ 'SCRAM-SHA|md5\\w{32}'"
LOAD = "LOAD 'ddlrepl';"


def watch(database):
    database.query("SELECT pg_create_logical_replication_slot('cdc', 'test_decoding')")


@pytest.mark.versions
def test_statements_arrive_without_their_verifiers(lab):
    pair = lab.pair(arguments="roles => true, passwords => false")
    watch(pair.pub)
    pair.pub.sql(
        f"""{LOAD} CREATE ROLE svc LOGIN ENCRYPTED PASSWORD 'a' CONNECTION LIMIT 3; CREATE USER encrypted PASSWORD 'b';
            SET password_encryption = md5; ALTER ROLE encrypted WITH PASSWORD 'c' CONNECTION LIMIT 4"""
    )
    pair.pub.sql("CREATE TEMP TABLE loads_the_library (); ALTER ROLE CURRENT_USER PASSWORD 'own'", user="svc")
    pair.pub.node.admin.sql("CREATE ROLE svc_elsewhere PASSWORD 'd'; ALTER ROLE svc PASSWORD 'e'")
    pair.pub.sql("CREATE TABLE t ()")
    pair.catch_up()
    assert pair.sub.query(PASSWORDS) == [("encrypted", None, 4), ("svc", None, 3), ("svc_elsewhere", None, -1)]
    assert pair.pub.value(VERIFIERS) == 0
    pair.sub.sql("ALTER ROLE svc PASSWORD 'local'")
    pair.pub.sql(f"{LOAD} ALTER ROLE svc PASSWORD NULL")
    pair.catch_up()
    assert pair.sub.query(PASSWORDS)[1] == ("svc", None, 3)


@pytest.mark.since(15)
@pytest.mark.once
def test_only_the_publication_with_passwords_gets_them(lab):
    pair = lab.pair(scope="", arguments="roles => true")
    other = lab.link(pair.pub, lab.database(lab.node(lab.subscriber.installation)), publication="bare")
    other.publish("", "roles => true, passwords => false")
    other.subscribe()
    watch(other.sub)
    for statement in ("CREATE ROLE svc PASSWORD 'a'", "ALTER ROLE svc PASSWORD 'b'"):
        pair.pub.sql(LOAD + statement)
        for each in (pair, other):
            each.catch_up()
        assert pair.sub.query(PASSWORDS) == pair.pub.query(PASSWORDS)
        assert other.sub.query(PASSWORDS) == [("svc", None, -1)] and other.sub.value(VERIFIERS) == 0


@pytest.mark.once
def test_cascade_keeps_them_from_a_publication_without_passwords(lab):
    pair = lab.pair(arguments="roles => true")
    onward = lab.link(pair.sub, lab.database(lab.node(lab.subscriber.installation)), publication="onward")
    onward.publish(arguments="roles => true, passwords => false")
    onward.subscribe()
    watch(pair.sub)
    pair.pub.sql(f"{LOAD} CREATE ROLE svc PASSWORD 'a'; ALTER ROLE svc PASSWORD 'b'")
    pair.converge()
    onward.catch_up()
    assert onward.sub.query(PASSWORDS) == [("svc", None, -1)] and pair.sub.value(VERIFIERS) == 0


@pytest.mark.versions
def test_switchover_carries_them_there_and_back(lab):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.pub.sql("CREATE ROLE svc LOGIN PASSWORD 'first'")
    clone(pair, "--create")
    for each, new_role in ((pair, "svc_there"), (turned_round(pair), "svc_back")):
        watch(each.pub)
        each.pub.sql(f"{LOAD} ALTER ROLE svc PASSWORD '{new_role}'; CREATE ROLE {new_role} LOGIN PASSWORD 'new'")
        assert each.pub.value(VERIFIERS) == 0
        each.pub.query("SELECT pg_drop_replication_slot('cdc')")
        switchover(each, "--reverse")
        assert each.sub.query(PASSWORDS) == each.pub.query(PASSWORDS)
        assert each.sub.value("SELECT count(*) FROM ddlrepl.ddl_events WHERE context::text ~ 'SCRAM-SHA'") == 0


@pytest.mark.once
def test_a_login_in_tsql_gets_its_password_at_the_switchover(babelfish):
    pair = babelfish
    pair.pub.sql(f"SELECT ddlrepl.publish('{pair.publication}', roles => true, passwords => false)")
    pair.pub_tds.sql("CREATE LOGIN svc WITH PASSWORD = 'open sesame'\nGO\nALTER LOGIN svc WITH PASSWORD = 'another'")
    pair.catch_up()
    assert pair.sub.query(PASSWORDS) == [("svc", None, -1)]
    assert pair.pub.value("SELECT count(*) FROM ddlrepl.ddl_events WHERE context::text ~ 'SCRAM-SHA|sesame'") == 0
    switchover(pair)
    assert pair.sub.query(PASSWORDS) == pair.pub.query(PASSWORDS)
