"""A role that stands in for one of the publisher's is the subscriber's own. So are user mappings."""

import pytest

pytestmark = pytest.mark.once

SERVER = "CREATE FOREIGN DATA WRAPPER w; CREATE SERVER far FOREIGN DATA WRAPPER w"


@pytest.fixture
def mapped(lab):
    pair = lab.pair(arguments="roles => true")
    pair.pub.sql(f'CREATE ROLE "App"; GRANT CREATE ON DATABASE {pair.pub.name} TO "App"')
    pair.catch_up()
    pair.sub.sql(
        f"""CREATE ROLE stand_in; SELECT ddlrepl.map_role('"App"', 'stand_in');
            GRANT CREATE ON DATABASE {pair.sub.name} TO stand_in"""
    )
    return pair


@pytest.mark.parametrize("who", ["CURRENT_USER", "CURRENT_ROLE", "SESSION_USER"])
def test_a_mapped_role_does_not_alter_its_stand_in(mapped, who):
    mapped.pub.sql(
        f"""SET SESSION AUTHORIZATION "App"; ALTER ROLE {who} PASSWORD 'theirs'; ALTER ROLE {who} SET work_mem = '5MB';
            CREATE SCHEMA AUTHORIZATION {who}"""
    )
    mapped.catch_up()
    own = "SELECT a.rolpassword, rolconfig FROM pg_authid a JOIN pg_roles USING (rolname) WHERE rolname = 'stand_in'"
    assert mapped.sub.query(own) == [(None, None)]
    assert mapped.sub.value("SELECT nspowner::regrole::text FROM pg_namespace WHERE nspname = 'App'") == "stand_in"


def test_drop_owned_takes_what_came_from_the_publisher(mapped):
    mapped.pub.sql(
        """SET ROLE "App"; CREATE SCHEMA s; CREATE TABLE s.t (); ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO bob;
           ALTER DEFAULT PRIVILEGES IN SCHEMA s GRANT USAGE ON TYPES TO bob"""
    )
    mapped.sub.sql("SET ROLE stand_in; SELECT lo_create(7)")
    mapped.pub.sql('SET ROLE "App"; DROP OWNED BY CURRENT_USER')
    mapped.catch_up()
    assert mapped.sub.query("SELECT FROM pg_default_acl UNION ALL SELECT FROM pg_namespace WHERE nspname = 's'") == []
    assert mapped.sub.column("SELECT oid FROM pg_largeobject_metadata") == [7]


@pytest.mark.parametrize("statement", ["DROP SERVER far", "DROP ROLE leaver", "DROP OWNED BY alice"])
def test_user_mappings_that_are_left_over_stop_nothing(lab, statement):
    pair = lab.pair(f"CREATE ROLE leaver; {SERVER}; ALTER SERVER far OWNER TO alice", arguments="roles => true")
    pair.both("CREATE USER MAPPING FOR leaver SERVER far")
    pair.pub.sql(f"DROP USER MAPPING FOR leaver SERVER far; {statement}")
    pair.converge()
    assert pair.sub.query("TABLE pg_user_mappings") == []


def test_a_shared_stand_in_keeps_what_the_other_role_owns(mapped):
    mapped.sub.sql("SELECT ddlrepl.map_role('alice', 'stand_in'); GRANT CREATE ON SCHEMA public TO stand_in")
    mapped.pub.sql('CREATE TABLE t (); GRANT SELECT ON t TO "App"', "alice")
    mapped.pub.sql('REASSIGN OWNED BY "App" TO bob; DROP OWNED BY "App"')
    mapped.blocked("would drop table public.t")
    assert mapped.sub.value("SELECT relowner::regrole::text FROM pg_class WHERE relname = 't'") == "stand_in"
