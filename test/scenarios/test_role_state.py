"""A change to roles that no statement in the published database has shown goes ahead of the next event."""

import pytest

from background import begin
from harness.cases import scripts

TAGS = "SELECT command_tag FROM ddlrepl.ddl_events ORDER BY id"
LIMIT = "SELECT rolconnlimit FROM pg_roles WHERE rolname = 'clerk'"


@pytest.fixture
def pair(lab):
    pair = lab.pair(arguments="roles => true")
    pair.pub.sql(
        f"""CREATE ROLE team; CREATE ROLE clerk LOGIN PASSWORD 'first' VALID UNTIL 'infinity' IN ROLE team;
            ALTER ROLE clerk SET work_mem = '5MB'; COMMENT ON ROLE clerk IS 'old';
            GRANT CONNECT ON DATABASE {pair.pub.name} TO clerk"""
    )
    return pair


def elsewhere(pair, script):
    pair.pub.node.admin.sql(script.replace("{database}", pair.pub.name))


@pytest.mark.once
@pytest.mark.versions
@scripts(
    """
== new
CREATE ROLE "it's me" LOGIN NOINHERIT PASSWORD 'open sesame' VALID UNTIL '2040-01-01 12:00+02' IN ROLE team, pg_monitor;
GRANT CREATE ON DATABASE {database} TO "it's me"; COMMENT ON ROLE "it's me" IS 'it''s \\ me';
== altered
ALTER ROLE clerk NOLOGIN CREATEDB CONNECTION LIMIT 3 PASSWORD 'open sesame'; ALTER ROLE clerk RESET work_mem;
ALTER ROLE clerk SET search_path = "$user", "A b"; ALTER ROLE team SET app.tenant = 'a, b';
COMMENT ON ROLE clerk IS NULL;
== memberships
REVOKE team FROM clerk; GRANT clerk TO team WITH ADMIN OPTION; SET ROLE team; GRANT clerk TO bob;
== dropped
REVOKE ALL ON DATABASE {database} FROM clerk; DROP ROLE clerk;
== created again
REVOKE ALL ON DATABASE {database} FROM clerk; DROP ROLE team; CREATE ROLE team LOGIN;
== renamed and replaced
ALTER ROLE clerk RENAME TO porter; ALTER ROLE porter NOLOGIN PASSWORD NULL; CREATE ROLE clerk CREATEDB;
== renamed over a dropped one
DROP ROLE team; ALTER ROLE clerk RENAME TO team;
== names swapped
ALTER ROLE clerk RENAME TO x; ALTER ROLE team RENAME TO clerk; ALTER ROLE x RENAME TO team;
"""
)
def test_changes_from_another_database(lab, pair, script):
    elsewhere(pair, script)
    pair.pub.sql("BEGIN; CREATE TABLE undone (); ROLLBACK; CREATE TABLE next ()", "alice")
    pair.converge()
    sent = pair.pub.column(TAGS)
    pair.pub.sql("CREATE VIEW later AS SELECT; DROP VIEW later")
    assert pair.pub.column(TAGS) == [*sent, "CREATE VIEW", "DROP VIEW"]
    visible = str(
        pair.pub.query("SELECT ddl_text FROM ddlrepl.ddl_events UNION SELECT s::text FROM ddlrepl.sent_roles s")
    )
    assert "SCRAM" not in visible and "sesame" not in visible + "".join(lab.logs().values())


def test_first_statement_of_a_session_that_is_older_than_the_preloading(lab):
    pair = lab.link()
    pooled = pair.pub.connect()
    pair.publish(arguments="roles => true")
    pair.subscribe()
    pooled.execute("CREATE ROLE clerk CONNECTION LIMIT 0")
    pooled.execute("CREATE TABLE t (); ALTER TABLE t OWNER TO clerk")
    pair.converge()


@pytest.mark.once
def test_what_is_captured_or_meant_to_stay_local_is_not_sent_again(pair):
    sent = pair.pub.column(TAGS)
    assert sent == ["CREATE ROLE", "CREATE ROLE", "ALTER ROLE", "COMMENT", "GRANT"]
    elsewhere(pair, "ALTER ROLE clerk CONNECTION LIMIT 2")
    pair.pub.sql("SET ddlrepl.capture = off; CREATE ROLE hidden; ALTER ROLE clerk NOLOGIN")
    pair.pub.sql("ALTER ROLE team RENAME TO crew; CREATE TABLE next ()")
    pair.catch_up()
    assert pair.pub.column(TAGS) == [*sent, "ALTER ROLE", "ALTER ROLE", "CREATE TABLE"]
    assert pair.sub.value(LIMIT + " AND rolcanlogin AND to_regrole('hidden') IS NULL") == 2


@pytest.mark.once
def test_changes_while_no_publication_carries_roles_stay_local(pair):
    pair.pub.sql("SELECT ddlrepl.publish('app'); CREATE ROLE hidden; SELECT ddlrepl.publish('app', roles => true)")
    pair.pub.sql("CREATE TABLE next ()")
    pair.catch_up()
    assert pair.sub.value("SELECT to_regrole('hidden')") is None


@pytest.mark.once
@pytest.mark.parametrize(
    "change, undoing",
    [
        ("ALTER ROLE clerk CONNECTION LIMIT 5", "ALTER ROLE clerk CONNECTION LIMIT 7"),
        ("REVOKE team FROM clerk", "GRANT team TO clerk"),
        ("CREATE ROLE hired", "DROP ROLE hired"),
        ("DROP ROLE team", "CREATE ROLE team PASSWORD 'new' ROLE clerk, bob"),
    ],
)
def test_sessions_that_overlap_wait_for_nothing_and_end_up_right(pair, change, undoing):
    elsewhere(pair, change)
    slow = begin(pair.pub, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; CREATE TABLE slow ()")
    pair.pub.sql(f"SET lock_timeout = '5s'; SET default_transaction_isolation = serializable; {undoing}")
    slow.execute("COMMIT")
    pair.pub.sql("CREATE TABLE next ()")
    pair.converge()


@pytest.mark.once
def test_the_subscribers_own_roles_are_spared_or_asked_about(pair):
    pair.sub.sql(
        """CREATE ROLE stand_in; SELECT ddlrepl.map_role('clerk', 'stand_in');
           CREATE ROLE dba SUPERUSER; CREATE ROLE twin LOGIN"""
    )
    elsewhere(pair, "ALTER ROLE clerk NOLOGIN CREATEDB; CREATE ROLE stand_in CREATEDB; CREATE ROLE twin LOGIN")
    pair.pub.sql("CREATE TABLE first ()")
    pair.catch_up()
    assert pair.sub.value("SELECT rolcreatedb FROM pg_roles WHERE rolname = 'stand_in'") is False
    elsewhere(pair, "CREATE ROLE dba LOGIN")
    pair.pub.sql("CREATE TABLE second ()")
    pair.sub.query("SELECT ddlrepl.approve(%s)", pair.blocked('role "dba"').event_id)
    pair.catch_up(patient=True)
    assert pair.sub.query("SELECT rolsuper, rolcanlogin FROM pg_roles WHERE rolname = 'dba'") == [(False, True)]


@pytest.mark.once
def test_two_databases_tell_one_server_of_the_same_roles(lab, pair):
    other = lab.pair(arguments="roles => true")
    pair.catch_up()
    pair.disable()
    pair.pub.sql("CREATE ROLE hired; ALTER ROLE hired LOGIN; ALTER ROLE team CREATEDB; DROP ROLE team")
    other.pub.sql("CREATE TABLE t (); ALTER TABLE t OWNER TO hired")
    other.converge()
    pair.enable()
    pair.converge()


@pytest.mark.once
def test_a_database_that_lags_leaves_no_older_value_behind(lab, pair):
    other = lab.pair(arguments="roles => true")
    pair.catch_up()
    pair.disable()
    pair.pub.sql("ALTER ROLE team CONNECTION LIMIT 1")
    other.pub.sql("ALTER ROLE team CONNECTION LIMIT 2")
    other.pub.sql("CREATE TABLE t ()")
    other.converge()
    pair.enable()
    pair.catch_up()
    pair.converge()


@pytest.mark.once
def test_a_cascade_gets_each_change_once(lab):
    pair = lab.pair(arguments="roles => true")
    onward = lab.pair(arguments="roles => true", pub=pair.sub, sub=lab.database(lab.node(lab.subscriber.installation)))
    elsewhere(pair, "CREATE ROLE clerk")
    pair.pub.sql("ALTER ROLE clerk LOGIN")
    pair.catch_up()
    pair.sub.sql("CREATE VIEW own AS SELECT")
    onward.converge()
    tags = onward.sub.column("SELECT command_tag FROM ddlrepl.replay_log ORDER BY replayed_at")
    assert tags == ["CREATE ROLE", "ALTER ROLE", "CREATE VIEW"]


@pytest.mark.once
@pytest.mark.versions
@pytest.mark.parametrize("is_captured", [True, False])
def test_an_older_subscriber_keeps_a_membership_until_its_last_grant_is_revoked(lab, is_captured):
    if lab.subscriber.major < 16:
        pytest.skip("needs PostgreSQL 16")
    pair = lab.pair(arguments="roles => true", pub=lab.database(lab.subscriber), sub=lab.database(lab.publisher))
    pair.pub.sql("CREATE ROLE team; GRANT team TO alice WITH ADMIN TRUE; GRANT team TO bob WITH ADMIN OPTION")
    rights = "SELECT pg_has_role('bob', 'team', 'USAGE'), pg_has_role('bob', 'team', 'MEMBER WITH ADMIN OPTION')"
    for statement, expected in [
        ("GRANT team TO bob GRANTED BY alice", (True, True)),
        ("REVOKE team FROM bob", (True, False)),
        ("REVOKE team FROM bob", (True, False)),
        ("REVOKE team FROM alice CASCADE", (False, False)),
    ]:
        (pair.pub if is_captured else pair.pub.node.admin).sql(statement)
        pair.pub.sql("COMMENT ON SCHEMA public IS NULL")
        pair.catch_up()
        assert pair.sub.query(rights) == pair.pub.query(rights) == [expected]
