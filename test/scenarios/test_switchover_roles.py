"""After a switchover, the roles and what belongs to them are as on the old primary, wherever they were changed."""

import pytest

from command import clone, diff, differences, switchover, turned_round

pytestmark = pytest.mark.once

ROLES = """
SELECT rolname, rolsuper, rolinherit, rolcreatedb, rolcanlogin, rolconnlimit, rolpassword,
       coalesce(rolvaliduntil, 'infinity'), shobj_description(oid, 'pg_authid')
  FROM pg_authid WHERE oid >= 16384 AND rolname <> 'own' ORDER BY 1;
SELECT a.rolname, b.rolname, pg_has_role(a.oid, b.oid, 'USAGE'), pg_has_role(a.oid, b.oid, 'MEMBER WITH ADMIN OPTION')
  FROM pg_roles a, pg_roles b
  WHERE a.oid >= 16384 AND a.oid <> b.oid AND pg_has_role(a.oid, b.oid, 'MEMBER')
    AND 'own' NOT IN (a.rolname, b.rolname)
  ORDER BY 1, 2;
SELECT rolname, ARRAY(SELECT unnest(rolconfig) ORDER BY 1) FROM pg_roles WHERE rolconfig IS NOT NULL ORDER BY 1;
SELECT datdba::regrole, datconnlimit, grantee::regrole::text, privilege_type, is_grantable
  FROM pg_database, aclexplode(datacl) WHERE datname = current_database() AND pg_get_userbyid(grantee) <> 'own'
  ORDER BY 3, 4;
"""


@pytest.fixture
def pair(lab):
    """On servers of its own, since roles belong to the cluster."""
    return lab.link(lab.database(lab.node()), lab.database(lab.node(lab.subscriber.installation)))


@pytest.mark.versions
def test_changes_from_another_database_are_carried_there_and_back(pair):
    old, new = pair.pub, pair.sub
    old.sql(
        f"""CREATE ROLE team; CREATE ROLE leaver LOGIN IN ROLE pg_read_all_data, team; CREATE ROLE gone LOGIN;
            CREATE ROLE "it's me" LOGIN PASSWORD 'first' VALID UNTIL '2030-01-01' IN ROLE team;
            ALTER ROLE leaver SET work_mem = '5MB'; GRANT CONNECT ON DATABASE {old.name} TO gone, leaver"""
    )
    clone(pair, "--create")
    new.node.admin.sql(f"CREATE ROLE own LOGIN IN ROLE team ROLE alice; GRANT CREATE ON DATABASE {new.name} TO own")
    old.node.admin.sql(
        f"""ALTER ROLE leaver NOLOGIN; REVOKE pg_read_all_data FROM leaver; ALTER ROLE leaver RESET work_mem;
            REVOKE ALL ON DATABASE {old.name} FROM gone, PUBLIC; DROP ROLE gone; COMMENT ON ROLE team IS 'it''s a team';
            ALTER ROLE "it's me" PASSWORD 'second' CREATEDB CONNECTION LIMIT 3; GRANT team TO bob WITH ADMIN OPTION;
            ALTER ROLE "it's me" SET search_path = "$user", "A b"; REVOKE team FROM "it's me"; GRANT "it's me" TO team;
            CREATE ROLE hired LOGIN NOINHERIT PASSWORD 'third' IN ROLE team;
            GRANT CONNECT ON DATABASE {old.name} TO hired WITH GRANT OPTION;
            SET ROLE hired; GRANT CONNECT ON DATABASE {old.name} TO bob"""
    )
    old.sql("SELECT lo_create(1); ALTER LARGE OBJECT 1 OWNER TO hired")
    assert ("changed", "role", "leaver") in differences(pair, "--unreplicated")
    done = switchover(pair, "--reverse")
    assert new.sql(ROLES) == old.sql(ROLES) and "carried over role leaver" in done.stdout
    assert "SCRAM-SHA-256$" not in done.stdout + done.stderr + new.node.log()
    assert new.value(
        "SELECT pg_has_role('alice', 'own', 'MEMBER') AND has_database_privilege('own', %s, 'CREATE')", new.name
    )

    new.sql("DROP OWNED BY leaver")
    new.node.admin.sql(f"DROP ROLE leaver; ALTER DATABASE {new.name} OWNER TO alice; ALTER ROLE hired PASSWORD NULL")
    switchover(turned_round(pair), "--reverse")
    assert old.sql(ROLES) == new.sql(ROLES) and "leaver" not in old.sql(ROLES)
    diff(pair, "--unreplicated")


def test_the_roles_that_the_new_server_depends_on_are_spared(lab, pair):
    clone(pair, "--create")
    for side, password in ((pair.pub, "theirs"), (pair.sub, "ours")):
        side.node.admin.sql(
            f"ALTER ROLE postgres PASSWORD '{password}'; CREATE ROLE dba SUPERUSER LOGIN PASSWORD '{password}'"
        )
    passwords = "SELECT rolpassword FROM pg_authid WHERE rolname IN ('postgres', 'dba') ORDER BY rolname"
    before = pair.sub.column(passwords)
    assert 'role "dba" keeps' in switchover(pair, "--to", f"{pair.sub.dsn} user=dba").stderr
    assert pair.sub.column(passwords) == before


@pytest.mark.since(16)
def test_memberships_keep_their_grantors_and_options(pair):
    pair.pub.sql("CREATE ROLE team; CREATE ROLE lead; GRANT team TO lead WITH ADMIN TRUE; GRANT team TO alice")
    clone(pair, "--create")
    pair.pub.node.admin.sql(
        "GRANT team TO alice WITH INHERIT FALSE; GRANT team TO bob WITH SET FALSE GRANTED BY lead;"
        "GRANT SET ON PARAMETER jit TO bob"
    )
    switchover(pair)
    members = """SELECT member::regrole::text, grantor::regrole, admin_option, inherit_option, set_option,
                        has_parameter_privilege(member, 'jit', 'SET')
                 FROM pg_auth_members WHERE roleid = 'team'::regrole ORDER BY 1"""
    assert pair.sub.query(members) == pair.pub.query(members)


@pytest.mark.versions
def test_mappings_hold_for_all_that_is_carried_and_for_the_way_back(pair):
    old, new = pair.pub, pair.sub
    old.sql(
        f"""CREATE ROLE app LOGIN PASSWORD 'theirs'; GRANT CREATE ON DATABASE {old.name} TO app;
            GRANT CREATE ON SCHEMA public TO app; CREATE FOREIGN DATA WRAPPER w;
            CREATE SERVER far FOREIGN DATA WRAPPER w;
            CREATE USER MAPPING FOR app SERVER far OPTIONS (password 'hush'); ALTER ROLE app SET work_mem = '5MB';
            SET ROLE app; CREATE TABLE t (id int PRIMARY KEY); SELECT lo_create(1);
            GRANT SELECT ON LARGE OBJECT 1 TO bob;
            RESET ROLE; SELECT lo_create(2); GRANT ALL ON LARGE OBJECT 2 TO app"""
    )
    new.sql("CREATE ROLE stand_in LOGIN")
    clone(pair, "--create", "--map-role=app=stand_in")
    old.node.admin.sql(f"ALTER ROLE app IN DATABASE {old.name} SET search_path = a, public; GRANT pg_monitor TO app")
    switchover(pair, "--reverse")
    assert new.query("SELECT rolname, rolpassword FROM pg_authid WHERE rolname IN ('app', 'stand_in')") == [
        ("stand_in", None)
    ]
    assert (
        new.sql("SHOW work_mem; SHOW search_path; SELECT pg_has_role('pg_monitor', 'USAGE')", "stand_in")
        == "5MB\na, public\nt"
    )
    assert new.column("SELECT usename FROM pg_user_mappings") == ["stand_in"]
    new.sql(
        "SELECT lo_put(1, 0, 'mine'), lo_put(2, 0, 'granted'); ALTER TABLE t ADD v int; CREATE SCHEMA more", "stand_in"
    )
    diff(turned_round(pair))
    assert old.value("SELECT nspowner::regrole::text FROM pg_namespace WHERE nspname = 'more'") == "app"


@pytest.mark.extension("pg_cron")
def test_jobs_connect_to_the_new_primary(lab):
    def database(name, port):
        node = lab.node(start=False, shared_preload_libraries="ddlrepl, pg_cron")
        node.port = port
        node.admin = type(node.admin)(node, "postgres")
        node.configure(**{"port": port, "cron.database_name": name, "cron.host": node.folder})
        node.start()
        return lab.database(node, name=name)

    pair = lab.link(database("old", 5433), database("new", 5434))
    pair.pub.sql(
        """CREATE EXTENSION pg_cron;
           SELECT cron.schedule('0 3 1 1 *', 'SELECT 1'), cron.schedule('0 3 1 1 *', 'SELECT 2');
           UPDATE cron.job SET nodename = 'far.invalid' WHERE jobid = 2"""
    )
    clone(pair, "--create")
    jobs = "SELECT nodename, nodeport, database, active FROM cron.job ORDER BY jobid"
    for link in (pair, turned_round(pair)):
        switchover(link, "--reverse")
        primary = link.sub
        here = (str(primary.node.folder), primary.node.port, primary.name, True)
        assert primary.query(jobs) == [here, ("far.invalid", 5433, "old", True)]
