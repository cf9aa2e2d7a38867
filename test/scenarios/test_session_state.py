"""Statements that read or store a setting, or whose effect does not show in their command tag."""

import pytest

pytestmark = [pytest.mark.once, pytest.mark.versions]


def test_custom_settings_that_a_statement_reads_are_sent_and_no_others(pair):
    pair.pub.sql(
        """CREATE TABLE t (id int PRIMARY KEY, tenant text); INSERT INTO t VALUES (1, 'north');
           CREATE FUNCTION region() RETURNS text LANGUAGE plpgsql
             AS $$ BEGIN RETURN current_setting('app.' || 'region'); END $$;
           SET app.tenant = 'north'; SET app.region = 'north'; SET app.secret = 'hidden';
           ALTER TABLE t ADD CHECK (tenant = current_setting('app.tenant'));
           ALTER TABLE t ADD CHECK (tenant = region())"""
    )
    pair.converge()
    custom = [{k: v for k, v in event.context.get("settings", {}).items() if "." in k} for event in pair.events()]
    assert custom[-2:] == [{"app.tenant": "north"}, {"app.region": "north"}]


def test_routine_may_set_its_role(pair):
    pair.pub.sql(
        """CREATE SCHEMA s; CREATE TABLE s.t (n int); GRANT ALL ON SCHEMA public, s TO alice;
           GRANT SELECT ON s.t TO alice;
           CREATE FUNCTION f(int) RETURNS int LANGUAGE sql SET role = alice SET search_path = s AS 'TABLE t';
           CREATE PROCEDURE p() LANGUAGE sql AS 'SELECT'; ALTER PROCEDURE p SET ROLE TO bob;
           SET ROLE alice; CREATE FUNCTION g() RETURNS int LANGUAGE sql SET role FROM CURRENT AS 'SELECT 1'"""
    )
    pair.converge()
    assert pair.sub.value("SELECT proconfig FROM pg_proc WHERE proname = 'g'") == ["role=alice"]


def test_role_may_set_its_role(lab):
    pair = lab.pair(arguments="roles => true")
    try:
        pair.pub.sql("CREATE ROLE becomes_bob IN ROLE bob; ALTER ROLE becomes_bob SET role = bob")
        pair.catch_up()
        assert pair.sub.value("SELECT rolconfig FROM pg_roles WHERE rolname = 'becomes_bob'") == ["role=bob"]
    finally:
        pair.pub.sql("DROP ROLE IF EXISTS becomes_bob")
        pair.catch_up()


@pytest.mark.parametrize("what", ["INDEX t_pkey", "TABLE CONCURRENTLY t", "SCHEMA public"])
def test_reindex_moves_indexes_to_another_tablespace(pair, what):
    pair.pub.sql("CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE)")
    where = "SELECT indexname, tablespace FROM pg_indexes WHERE tablename = 't' ORDER BY 1"
    pair.both("SET allow_in_place_tablespaces = on; CREATE TABLESPACE for_reindex LOCATION ''")
    try:
        pair.pub.sql(f"REINDEX (TABLESPACE for_reindex) {what}")
        pair.pub.sql("CREATE TABLE next_event ()")
        pair.catch_up()
        assert pair.sub.query(where) == pair.pub.query(where)
        assert pair.sub.query(where)[0] == ("t_pkey", "for_reindex")
    finally:
        pair.both("DROP TABLE t; DROP TABLESPACE for_reindex")
