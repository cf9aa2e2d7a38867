"""Replay stops, and says why, where going on would give another result than the publisher's."""

import pytest

pytestmark = pytest.mark.once


def test_function_that_would_write_its_rows_a_second_time(pair):
    pair.pub.sql(
        """CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE TABLE checks (n int);
           CREATE FUNCTION noted(n int) RETURNS bool LANGUAGE sql AS
             'INSERT INTO public.checks VALUES (n) RETURNING true';
           ALTER TABLE t ADD CHECK (noted(n))"""
    )
    pair.blocked('write to table "public.checks" a second time')


def test_setting_whose_value_does_not_exist_on_the_subscriber(pair):
    configuration = "CREATE TEXT SEARCH CONFIGURATION only_there (COPY = english);"
    pair.pub.sql(
        f"""SET ddlrepl.capture = off; {configuration} RESET ddlrepl.capture;
            SET default_text_search_config = 'public.only_there'; CREATE TABLE t ()"""
    )
    pair.blocked("default_text_search_config")
    pair.sub.sql(configuration)
    pair.converge()


def test_sequence_that_the_subscriber_lacks(pair):
    pair.pub.sql(
        """SET ddlrepl.capture = off; CREATE SEQUENCE s; RESET ddlrepl.capture;
           SELECT setval('s', 41), ddlrepl.sync_sequences()"""
    )
    pair.blocked('sequence "public.s" does not exist')
    pair.sub.sql("CREATE SEQUENCE s")
    pair.catch_up()
    assert pair.sub.value("SELECT nextval('s')") == 42


def test_table_of_the_subscriber_that_hides_the_publishers_is_not_changed(pair):
    pair.pub.sql("CREATE SCHEMA front; CREATE TABLE t ()")
    pair.catch_up()
    pair.sub.sql("CREATE TABLE front.t ()")
    pair.pub.sql("SET search_path = front, public; ALTER TABLE t ADD n int")
    decided = "state = 'blocked' OR EXISTS (SELECT FROM ddlrepl.replay_log WHERE command_tag = 'ALTER TABLE')"
    pair.sub.wait_for(f"SELECT {decided} FROM ddlrepl.status")
    assert pair.sub.value("SELECT relnatts FROM pg_class WHERE oid = 'front.t'::regclass") == 0
    pair.sub.sql("DROP TABLE front.t")
    pair.converge()


def test_if_exists_does_not_hide_a_view_that_the_subscriber_lacks(pair):
    pair.pub.sql("SET ddlrepl.capture = off; CREATE VIEW v AS SELECT")
    pair.pub.sql("ALTER VIEW IF EXISTS v RENAME TO w")
    pair.blocked("does not exist")


@pytest.mark.extension("hstore")
def test_extension_in_another_version(lab, pair):
    if lab.publisher.major != lab.subscriber.major:
        pytest.skip("versions of extensions are compared only within a major version")
    pair.sub.sql("CREATE EXTENSION hstore VERSION '1.7'")
    pair.pub.sql("CREATE EXTENSION IF NOT EXISTS hstore VERSION '1.8'")
    pair.blocked('version "1.8" on the publisher, but "1.7" here')
    pair.sub.sql("ALTER EXTENSION hstore UPDATE TO '1.8'")
    pair.converge()


def test_override_that_a_cascade_could_not_pass_on(pair):
    pair.sub.sql("CREATE VIEW v AS SELECT; CREATE PUBLICATION onward FOR ALL TABLES; SELECT ddlrepl.publish('onward')")
    pair.pub.sql("CREATE VIEW v AS SELECT")
    pair.sub.query(
        "SELECT ddlrepl.override(%s, 'DO $$ BEGIN DROP VIEW v; END $$')", pair.blocked('"v" already exists').event_id
    )
    pair.sub.wait_for("SELECT error ~ 'publisher too' FROM ddlrepl.status WHERE kind = 'subscription'", seconds=30)
    assert pair.sub.has("v")


def test_ordinary_author_leaves_no_temporary_table_in_the_worker(pair):
    pair.pub.sql(
        """CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1);
           CREATE FUNCTION littering() RETURNS bool LANGUAGE plpgsql AS
             'BEGIN CREATE TEMP TABLE IF NOT EXISTS litter (); RETURN true; END';
           ALTER TABLE t ADD CHECK (public.littering())""",
        user="alice",
    )
    pair.blocked("security-restricted operation")
