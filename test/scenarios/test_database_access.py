"""The database's owner and privileges follow, though the subscriber's database has another name."""

import pytest

from background import begin

ACCESS = """
SELECT datdba::regrole::text, grantee::regrole::text, privilege_type, grantor::regrole::text, is_grantable
FROM pg_database, aclexplode(datacl) WHERE datname = current_database() ORDER BY 2, 3
"""


@pytest.fixture
def pair(lab):
    return lab.pair(arguments="roles => true")


def require_same(pair):
    pair.converge()
    assert pair.sub.query(ACCESS) == pair.pub.query(ACCESS)


@pytest.mark.versions
def test_a_new_role_creates_its_schema_and_an_old_one_is_dropped(pair):
    database = f"DATABASE {pair.pub.name}"
    pair.pub.sql(
        f"""CREATE ROLE "new one"; GRANT CREATE, CONNECT ON {database} TO "new one" WITH GRANT OPTION;
            REVOKE ALL ON {database} FROM PUBLIC; ALTER ROLE "new one" RENAME TO billing;
            SET ROLE billing; CREATE SCHEMA billing; GRANT CONNECT ON {database} TO bob"""
    )
    require_same(pair)
    pair.pub.sql(
        f"REVOKE GRANT OPTION FOR CONNECT ON {database} FROM billing CASCADE; ALTER {database} OWNER TO billing"
    )
    require_same(pair)
    pair.pub.sql(f"DROP SCHEMA billing; ALTER {database} OWNER TO alice; DROP ROLE billing")
    require_same(pair)
    assert pair.pub.value("SELECT outcome FROM ddlrepl.explain(%s)", f"GRANT ALL ON {database} TO bob") == "sent"
    assert pair.pub.value("SELECT outcome FROM ddlrepl.explain('GRANT ALL ON DATABASE postgres TO bob')") == "local"


def test_a_change_from_another_database_goes_with_the_next_event(pair):
    pair.pub.sql("CREATE ROLE billing")
    pair.pub.node.admin.sql(f"GRANT CREATE ON DATABASE {pair.pub.name} TO billing")
    pair.pub.sql(
        "BEGIN; CREATE TABLE undone (); ROLLBACK; SET ROLE billing; CREATE SCHEMA billing; DROP SCHEMA billing"
    )
    require_same(pair)
    pair.pub.node.admin.sql(f"REVOKE CREATE ON DATABASE {pair.pub.name} FROM billing")
    pair.pub.sql("DROP ROLE billing")
    require_same(pair)


def test_sessions_that_overlap_wait_for_nothing_and_end_up_right(pair):
    pair.pub.node.admin.sql(f"GRANT CREATE ON DATABASE {pair.pub.name} TO bob")
    slow = begin(pair.pub, "CREATE TABLE slow ()")
    pair.pub.sql(f"SET lock_timeout = '5s'; REVOKE CREATE ON DATABASE {pair.pub.name} FROM bob")
    slow.execute("COMMIT")
    pair.pub.sql("CREATE TABLE next ()")
    require_same(pair)


@pytest.mark.once
def test_what_the_subscriber_has_chosen_stays(lab):
    pair = lab.pair()
    pair.sub.sql(
        f"CREATE ROLE stand_in; SELECT ddlrepl.map_role('alice', 'stand_in');"
        f"GRANT CREATE ON DATABASE {pair.sub.name} TO bob"
    )
    pair.pub.sql(
        f"""CREATE ROLE unknown; GRANT TEMP ON DATABASE {pair.pub.name} TO unknown, alice;
            SET ddlrepl.capture = off; REVOKE CONNECT ON DATABASE {pair.pub.name} FROM PUBLIC;
            RESET ddlrepl.capture; CREATE TABLE next ()"""
    )
    pair.catch_up()
    held = {(grantee, privilege) for _, grantee, privilege, _, _ in pair.sub.query(ACCESS)}
    assert held >= {("bob", "CREATE"), ("stand_in", "TEMPORARY"), ("-", "CONNECT")}


@pytest.mark.once
def test_an_author_gains_no_right_on_the_subscriber(lab):
    pair = lab.link()
    pair.pub.sql(f"ALTER DATABASE {pair.pub.name} OWNER TO alice")
    pair = lab.pair(pub=pair.pub, sub=pair.sub)
    pair.pub.sql(f"GRANT CREATE ON DATABASE {pair.pub.name} TO bob", "alice")
    pair.blocked('role "alice" may not grant')
    pair.sub.sql(f"ALTER DATABASE {pair.sub.name} OWNER TO alice")
    pair.catch_up(patient=True)
    require_same(pair)


@pytest.mark.once
def test_a_cascade_gets_it_once_and_a_partial_scope_does_not(lab, pair):
    onward = lab.pair(pub=pair.sub, sub=lab.database(lab.node(lab.subscriber.installation)))
    partial = lab.link(pair.pub, publication="part")
    partial.publish("")
    partial.subscribe()
    before = partial.sub.query(ACCESS)
    pair.pub.sql(f"GRANT CREATE ON DATABASE {pair.pub.name} TO bob; SET ROLE bob; CREATE SCHEMA bobs")
    pair.catch_up()
    pair.sub.sql("CREATE VIEW own AS SELECT")
    require_same(onward)
    assert onward.sub.column("SELECT command_tag FROM ddlrepl.replay_log ORDER BY replayed_at") == [
        "GRANT",
        "CREATE SCHEMA",
        "CREATE VIEW",
    ]
    partial.catch_up()
    assert partial.sub.query(ACCESS) == before
