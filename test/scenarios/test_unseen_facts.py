"""A session without the library runs statements that fire no event trigger unseen. The next event carries them."""

import pytest

from harness.cases import scripts

SCHEMA = """
CREATE TABLE t (id int PRIMARY KEY, v int); CREATE INDEX by_v ON t (v); INSERT INTO t VALUES (1, 1), (2, 1);
CREATE FUNCTION quiet() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE EVENT TRIGGER old ON ddl_command_end EXECUTE FUNCTION quiet();
"""


@pytest.mark.versions
@scripts(
    """
== cluster
CLUSTER t USING by_v;
== new event trigger
CREATE EVENT TRIGGER "New" ON ddl_command_start WHEN TAG IN ('DROP TABLE', 'DROP VIEW') EXECUTE FUNCTION quiet();
ALTER EVENT TRIGGER "New" ENABLE REPLICA; COMMENT ON EVENT TRIGGER "New" IS 'it''s new';
== renamed event trigger
ALTER EVENT TRIGGER old RENAME TO older; ALTER EVENT TRIGGER older DISABLE;
== dropped event trigger
DROP EVENT TRIGGER old;
"""
)
def test_it_goes_ahead_of_the_next_event_with_or_without_preload(pair, script):
    pair.pub.node.admin.query(f"ALTER DATABASE {pair.pub.name} RESET session_preload_libraries")
    older = pair.pub.connect()
    older.execute(SCHEMA)
    older.execute("CREATE TABLE a ()")
    pair.pub.sql(script)
    older.execute("ALTER INDEX by_v RENAME TO by_value")
    pair.converge()
    events = len(pair.events())
    pair.pub.sql("CREATE TABLE b ()")
    assert len(pair.events()) == events + 1


def test_open_session_notices_the_first_event_trigger_with_or_without_preload(pair):
    session = pair.pub.connect()
    session.execute("CREATE FUNCTION quiet() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END'")
    session.execute("CREATE TABLE one (id int PRIMARY KEY)")
    pair.pub.node.admin.query(f"ALTER DATABASE {pair.pub.name} RESET session_preload_libraries")
    pair.pub.sql("CREATE EVENT TRIGGER first ON ddl_command_end EXECUTE FUNCTION quiet()")
    session.execute("CREATE TABLE two (id int PRIMARY KEY)")
    pair.converge()
    assert pair.sub.value("SELECT count(*) FROM pg_event_trigger WHERE evtname = 'first'") == 1


def test_index_that_becomes_valid_with_or_without_preload(pair):
    pair.pub.sql(SCHEMA)
    for name in ("mended", "dropped"):
        pair.pub.fails(f"CREATE UNIQUE INDEX CONCURRENTLY {name} ON t (v)")
    pair.pub.sql("UPDATE t SET v = id; REINDEX INDEX CONCURRENTLY mended")
    pair.pub.sql("DROP INDEX CONCURRENTLY dropped")
    pair.pub.sql("SELECT ddlrepl.send_probe()")
    pair.converge()


def test_what_is_kept_local_stays_so_with_or_without_preload(pair):
    pair.pub.sql(SCHEMA)
    pair.pub.sql("SET ddlrepl.capture = off; ALTER TABLE t CLUSTER ON by_v; DROP EVENT TRIGGER old")
    events = len(pair.events())
    pair.pub.sql("CREATE TABLE a ()")
    assert len(pair.events()) == events + 1


@pytest.mark.parametrize("kind", ["TABLE", "UNLOGGED TABLE", "MATERIALIZED VIEW"])
def test_relation_from_explain_analyze_arrives_or_stops_with_or_without_preload(lab, pair, kind):
    pair.pub.node.admin.query(f"ALTER DATABASE {pair.pub.name} RESET session_preload_libraries")
    create = f'CREATE {kind} "it\'s new" AS SELECT 1 AS n WHERE false'
    pair.pub.sql(f"EXPLAIN ANALYZE {create}")
    pair.pub.sql("CREATE TABLE a ()")
    if not lab.preload:
        assert "EXPLAIN ANALYZE" in pair.blocked("it's new\" does not exist").ddl_text
        pair.sub.sql(create)
        pair.pub.sql(f"DROP {kind.replace('UNLOGGED', '')} \"it's new\"; {create}")
    pair.converge(patient=True)


def test_relation_that_loses_its_last_index_is_no_new_one_with_or_without_preload(pair):
    pair.pub.sql("CREATE UNLOGGED TABLE t (n int); CREATE INDEX i ON t (n); DROP INDEX i; VACUUM t")
    pair.pub.sql("ALTER TABLE t RENAME TO u")
    pair.converge()
