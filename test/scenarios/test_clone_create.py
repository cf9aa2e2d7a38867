"""ddlrepl clone --create starts from a plain database and an empty server."""

import pytest

from command import clone, diff, finish, skip_unless_clonable, start
from harness import Database

pytestmark = pytest.mark.once

GLOBALS = """
SELECT rolname, rolsuper, rolinherit, rolcreatedb, rolcanlogin, rolconnlimit, rolpassword, rolvaliduntil,
       shobj_description(oid, 'pg_authid') FROM pg_authid WHERE oid >= 16384 ORDER BY 1;
SELECT roleid::regrole::text, member::regrole::text, admin_option FROM pg_auth_members WHERE member >= 16384
  ORDER BY 1, 2;
SELECT setrole::regrole::text, setdatabase = 0, entry FROM pg_db_role_setting, unnest(setconfig) entry
  WHERE entry !~ 'ddlrepl' ORDER BY 1, 2, 3;
SELECT datdba::regrole, encoding, datcollate, datctype, datconnlimit, shobj_description(oid, 'pg_database'),
       ARRAY(SELECT unnest(datacl)::text ORDER BY 1) FROM pg_database WHERE datname = current_database();
"""


@pytest.fixture
def link(lab):
    skip_unless_clonable(lab)
    return lab.link(lab.database(options="TEMPLATE template0 LOCALE 'C.utf8'"), Database(lab.subscriber, "made"))


@pytest.mark.versions
def test_roles_and_the_database_are_made(link):
    name = link.pub.name
    link.pub.sql(
        f"""CREATE ROLE "Shop's" LOGIN CREATEDB PASSWORD 'hush' VALID UNTIL '2100-01-01' CONNECTION LIMIT 9;
            CREATE ROLE staff NOINHERIT; COMMENT ON ROLE staff IS 'who''s in'; CREATE ROLE clerk;
            GRANT staff TO "Shop's" WITH ADMIN OPTION; GRANT pg_monitor TO staff;
            SET ROLE "Shop's"; GRANT staff TO clerk; RESET ROLE;
            ALTER ROLE clerk SET search_path = "$user", "a, b", public;
            ALTER ROLE clerk IN DATABASE {name} SET DateStyle = 'SQL, DMY';
            ALTER DATABASE {name} OWNER TO "Shop's"; ALTER DATABASE {name} CONNECTION LIMIT 50;
            ALTER DATABASE {name} SET work_mem = '9MB'; ALTER DATABASE {name} SET app.mode = 'it''s';
            COMMENT ON DATABASE {name} IS 'the shop'; REVOKE TEMP ON DATABASE {name} FROM PUBLIC;
            GRANT TEMP ON DATABASE {name} TO staff WITH GRANT OPTION;
            SET ROLE staff; GRANT TEMP ON DATABASE {name} TO bob; RESET ROLE;
            CREATE TABLE t AS SELECT generate_series(1, 9) AS a; CREATE INDEX doubled ON t ((a * 2));
            ALTER TABLE t OWNER TO clerk"""
    )
    assert clone(link, "--create").stderr == ""
    assert link.sub.sql(GLOBALS) == link.pub.sql(GLOBALS)
    assert link.sub.value("SELECT count(*) FROM pg_stats WHERE tablename IN ('t', 'doubled')") == 2
    link.pub.sql("""UPDATE t SET a = 0; CREATE ROLE later; SET ROLE "Shop's"; REVOKE staff FROM clerk""")
    diff(link, "--data")
    assert link.sub.sql(GLOBALS) == link.pub.sql(GLOBALS)


@pytest.mark.versions
def test_the_copy_is_fenced_unless_it_is_to_be_writable(lab, link):
    link.pub.sql("CREATE TABLE t (id int PRIMARY KEY)")
    clone(link, "--create")
    assert "is fenced" in link.sub.fails("INSERT INTO t VALUES (1)").message
    writable = lab.link(link.pub, Database(lab.subscriber, "writable"))
    assert "goes with --create" in clone(writable, "--writable", status=2).stderr
    clone(writable, "--create", "--writable")
    writable.sub.sql("INSERT INTO t VALUES (1)")


def test_a_copy_that_could_not_be_fenced_is_refused_beforehand(lab):
    pair = lab.link(sub=Database(lab.node(lab.subscriber.installation, shared_preload_libraries=""), "made"))
    pair.pub.sql("CREATE ROLE traced LOGIN; ALTER ROLE traced SET session_preload_libraries = plpgsql")
    error = clone(pair, "--create", status=2).stderr
    assert "role traced would not load ddlrepl" in error and "Nothing has been changed" in error
    clone(pair, "--create", "--writable")


def test_publishing_does_not_hold_the_application_up(link):
    link.pub.sql("CREATE TABLE keyless AS SELECT 1 AS a")
    report = link.pub.connect()
    report.execute("BEGIN; TABLE keyless")
    process = start(link, "clone", "--create")
    link.pub.wait_for("SELECT true FROM pg_stat_activity WHERE application_name = 'ddlrepl' AND query ~ 'PUBLICATION'")
    link.pub.sql("UPDATE keyless SET a = 2")
    report.execute("COMMIT")
    finish(process)
    assert link.sub.column("TABLE keyless") == [2]


def test_it_does_not_publish_a_table_whose_updates_would_fail(link):
    link.pub.sql("CREATE TABLE visit AS SELECT '1'::json")
    assert "error: table public.visit has no key" in clone(link, "--create", status=2).stderr
    link.pub.sql("UPDATE visit SET json = '2'")
    assert not link.sub.node.admin.value("SELECT count(*) FROM pg_database WHERE datname = 'made'")
    link.publish()
    assert "warning: table public.visit has no key" in clone(link, "--create").stderr
