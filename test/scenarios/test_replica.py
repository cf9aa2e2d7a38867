"""A subscriber that differs on purpose: rules, mappings and its own views."""

import pytest

from command import skip_unless_clonable
from manual import blocks, shell

pytestmark = pytest.mark.once

KEYED = "CREATE TABLE t (id int PRIMARY KEY, v int)"


def approve(pair, status):
    pair.sub.query("SELECT ddlrepl.approve(%s)", status.event_id)


def test_rules_skip_and_stop_and_are_logged(lab):
    pair = lab.pair(f"{KEYED}; CREATE TABLE u (id int PRIMARY KEY); CREATE TABLE other (id int PRIMARY KEY)")
    skip = pair.sub.value("SELECT ddlrepl.add_rule(' Skip', 'grant', 'T', %s)", pair.subscription)
    stop = pair.sub.value("SELECT ddlrepl.add_rule('stop', E'drop\\n table', 'public.*')")
    pair.sub.sql("CREATE VIEW report AS TABLE u")
    pair.pub.sql("GRANT SELECT ON t TO bob; GRANT SELECT ON other TO bob; GRANT UPDATE ON t, other TO bob")
    pair.pub.sql("DROP TABLE u CASCADE")
    pair.sub.query("SELECT ddlrepl.skip(%s)", pair.blocked("only some").event_id)
    status = pair.blocked(f"rule {stop} stops")
    assert status.rule == stop and "approve" in status.hint
    approve(pair, status)
    approve(pair, pair.blocked("report"))  # Getting past the rule has not given the view away.
    pair.catch_up(patient=True)
    log = pair.sub.query("SELECT outcome, rule FROM ddlrepl.replay_log ORDER BY event_id")
    assert log[:3] == [("skipped", skip), ("applied", None), ("skipped", skip)] and log[3][0] == "approved"
    assert pair.sub.column("SELECT has_table_privilege('bob', n, 'SELECT') FROM unnest('{t,other}'::text[]) n") == [
        False,
        True,
    ]


def test_later_statements_on_skipped_objects_do_not_stop_replay(lab):
    pair = lab.pair("CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY LIST (id); CREATE SCHEMA s")
    pair.sub.sql(
        """SELECT ddlrepl.add_rule('skip', 'CREATE INDEX', 'heavy*'), ddlrepl.add_rule('skip', 'CREATE TRIGGER'),
                  ddlrepl.add_rule('skip', 'CREATE VIEW')"""
    )
    pair.pub.sql(
        """CREATE INDEX heavy ON t (v); CREATE INDEX light ON t (id); CREATE VIEW w AS SELECT 1 AS n;
           CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
           ALTER INDEX heavy RENAME TO renamed; COMMENT ON INDEX renamed IS 'slow'; ALTER TABLE t ALTER v TYPE bigint;
           CREATE TABLE part PARTITION OF t DEFAULT; ALTER TABLE t RENAME TO u; ALTER TABLE u SET SCHEMA s;
           ALTER TRIGGER g ON s.u RENAME TO h; ALTER TABLE s.u DISABLE TRIGGER h; DROP TRIGGER h ON s.u;
           GRANT SELECT ON w, s.u TO bob; COMMENT ON COLUMN w.n IS 'one'; ALTER VIEW w RENAME TO x; DROP VIEW x;
           DROP INDEX s.renamed, s.light; INSERT INTO s.u VALUES (1, 1)"""
    )
    pair.converge()


@pytest.mark.parametrize("statement", ["CREATE TABLE u (id int PRIMARY KEY)", "ALTER TABLE t RENAME v TO w"])
def test_rule_that_would_lose_rows_stops(lab, statement):
    pair = lab.pair(KEYED)
    rule = pair.sub.value("SELECT ddlrepl.add_rule('skip')")
    pair.pub.sql(statement)
    pair.blocked("rows would be lost")
    pair.sub.query("SELECT ddlrepl.drop_rule(%s)", rule)
    pair.converge(patient=True)


def test_bad_input_is_refused_and_good_input_survives_a_dump(lab):
    database, restored = lab.database(), lab.database()
    database.sql("CREATE EXTENSION ddlrepl")
    assert "skip, stop" in database.fails("SELECT ddlrepl.add_rule('ignore')").hint
    assert "DROP TABLE" in database.fails("SELECT ddlrepl.add_rule('skip', 'TRUNCATE')").hint
    for call in (
        "add_rule(NULL)",
        "add_rule('skip', object => 'a.b.c')",
        "add_rule('skip', subscription => 'absent')",
        "drop_rule(99)",
        "drop_rule(NULL)",
        "map_role('there', 'absent')",
        "map_role(NULL, 'bob')",
        "map_role('public', 'bob')",
        "map_tablespace('there', 'absent')",
    ):
        assert database.fails(f"SELECT ddlrepl.{call}").hint
    for call in ("add_rule('skip')", "drop_rule(1)", "map_role('a', 'alice')"):
        assert database.fails(f"SELECT ddlrepl.{call}", user="alice").sqlstate == "42501"
    database.sql(
        """SELECT ddlrepl.add_rule('stop', 'DROP TABLE'), ddlrepl.map_role('"There"', ' BOB'),
                  ddlrepl.map_role('gone', 'bob'), ddlrepl.map_role('gone', NULL)"""
    )
    restored.sql(lab.publisher.installation.run("pg_dump", "-d", database.dsn).stdout)
    assert restored.query("TABLE ddlrepl.mappings") == [("role", "There", "bob")]
    assert restored.query("SELECT id, command_tag, ddlrepl.add_rule('skip') FROM ddlrepl.rules") == [
        (1, "DROP TABLE", 2)
    ]


def test_roles_and_tablespaces_are_mapped_wherever_they_are_named(lab):
    pair = lab.pair(arguments="roles => true")
    pair.pub.sql(f"CREATE TABLESPACE fast LOCATION '{lab.workspace.folder()}'")
    pair.sub.sql(f"CREATE TABLESPACE slow LOCATION '{lab.workspace.folder()}'")
    pair.sub.sql(
        """SELECT ddlrepl.map_role('app', 'alice'), ddlrepl.map_role('reader', 'bob'),
                  ddlrepl.map_tablespace('fast', 'slow')"""
    )
    pair.pub.sql(
        f"""CREATE ROLE app; CREATE ROLE reader; ALTER ROLE app NOLOGIN; CREATE SCHEMA AUTHORIZATION app;
           GRANT CREATE ON DATABASE {pair.pub.name} TO app; GRANT CREATE ON TABLESPACE fast TO app;
           ALTER DEFAULT PRIVILEGES FOR ROLE app GRANT SELECT ON TABLES TO reader;
           CREATE TABLE app.fast (id int PRIMARY KEY USING INDEX TABLESPACE fast, app text DEFAULT 'app')
             TABLESPACE fast;
           ALTER TABLE app.fast OWNER TO app; CREATE POLICY reader ON app.fast TO reader USING (true);
           SET default_tablespace = fast; CREATE INDEX i ON app.fast (app); RESET default_tablespace;
           SET ROLE app; CREATE TABLE app.mine (id int PRIMARY KEY); GRANT UPDATE ON app.mine TO reader;
           GRANT USAGE ON SCHEMA app TO reader"""
    )
    pair.catch_up()
    relations = """SELECT relname, relowner::regrole::text, spcname FROM pg_class c LEFT JOIN pg_tablespace t
                   ON t.oid = reltablespace WHERE relnamespace = 'app'::regnamespace
                   AND relname <> 'mine_pkey' ORDER BY 1"""
    in_slow = [(name, "alice", "slow") for name in ("fast", "fast_pkey", "i")]
    assert pair.sub.query(relations) == [*in_slow, ("mine", "alice", None)]
    assert pair.sub.query("SELECT policyname, roles::text FROM pg_policies") == [("reader", "{bob}")]
    assert pair.sub.sql("INSERT INTO app.fast VALUES (1) RETURNING app", user="alice") == "app"
    pair.sub.sql("UPDATE app.mine SET id = id", user="bob")
    assert pair.sub.value("SELECT to_regrole('app')") is None


VIEWS = """
GRANT SELECT ON t TO alice; SET ROLE alice;
CREATE VIEW report WITH (security_barrier) AS SELECT id, v FROM t WHERE v > 0 WITH CHECK OPTION;
COMMENT ON VIEW report IS 'it''s ours'; COMMENT ON COLUMN report.v IS 'value'; ALTER VIEW report ALTER id SET DEFAULT 1;
GRANT SELECT ON report TO bob WITH GRANT OPTION; GRANT UPDATE (v) ON report TO bob;
CREATE RULE keep AS ON DELETE TO report DO INSTEAD NOTHING;
CREATE VIEW top AS SELECT max(id) AS id FROM report;
CREATE MATERIALIZED VIEW both_of_them AS SELECT id FROM report JOIN top USING (id); CREATE INDEX ON both_of_them (id);
ALTER DEFAULT PRIVILEGES GRANT DELETE ON TABLES TO bob; SET ROLE bob; GRANT SELECT ON report TO PUBLIC;
"""


@pytest.mark.versions
def test_own_views_are_made_again_after_a_change_of_type(lab):
    pair = lab.pair(KEYED)
    pair.sub.sql(VIEWS)

    def dump():
        names = ["-t", "report", "-t", "top", "-t", "both_of_them"]
        text = pair.sub.node.installation.run("pg_dump", "-s", "-d", pair.sub.dsn, *names).stdout
        return [line for line in text.splitlines() if "restrict " not in line]

    before = dump()
    pair.pub.sql("ALTER TABLE t ALTER v TYPE bigint; INSERT INTO t VALUES (1, 5000000000)")
    pair.catch_up()
    assert dump() == before
    assert pair.sub.sql("SELECT v FROM report", user="bob") == "5000000000"


@pytest.mark.parametrize("change", ["ALTER v TYPE text", "DROP v", "DROP v CASCADE"])
def test_own_view_that_cannot_stay_stops_replay_until_approval(lab, change):
    pair = lab.pair(KEYED)
    pair.sub.sql("CREATE VIEW report AS SELECT v + 1 FROM t")
    pair.pub.sql(f"ALTER TABLE t {change}")
    status = pair.blocked("report")
    assert "approve" in status.hint and pair.sub.has("report")
    approve(pair, status)
    pair.converge(patient=True)


@pytest.mark.since(16)
def test_replay_takes_on_no_role_that_the_subscriptions_owner_may_not(lab):
    pair = lab.pair(f"{KEYED}; ALTER TABLE t OWNER TO alice")
    pair.alter("SET (password_required = false, run_as_owner = true)")
    pair.sub.sql(
        """CREATE VIEW report AS TABLE t; ALTER VIEW report OWNER TO bob; CREATE ROLE keeper LOGIN IN ROLE alice;
           GRANT ALL ON ddlrepl.ddl_events TO keeper; SELECT ddlrepl.map_role('alice', 'postgres')"""
    )
    pair.alter("OWNER TO keeper")
    pair.pub.sql("ALTER TABLE t ALTER v TYPE bigint", user="alice")
    pair.blocked('cannot become role "postgres"')
    pair.sub.sql("SELECT ddlrepl.map_role('alice', NULL)")
    assert "report" in pair.blocked('cannot become its owner "bob"').error


def test_the_page_on_a_reporting_replica(lab):
    skip_unless_clonable(lab)
    pair = lab.link(lab.database(name="app"), lab.database(lab.subscriber, name="app"))
    pair.subscription = "app"
    publisher, replica, view, approval, alert = blocks("docs/guides/replica.md")
    pair.pub.sql(
        "CREATE ROLE app_owner; GRANT ALL ON SCHEMA public TO app_owner; GRANT ALL ON DATABASE app TO app_owner"
    )
    pair.pub.sql(publisher)
    pair.sub.sql(replica)
    shell(blocks("docs/guides/replica.md", "sh")[0], pair)
    pair.pub.sql("SET ROLE app_owner; CREATE SCHEMA archive")
    pair.pub.sql("SET ROLE app_owner; CREATE TABLE orders (id int PRIMARY KEY, total int); CREATE TABLE old ()")
    pair.catch_up()
    pair.sub.sql(view)
    pair.pub.sql("ALTER TABLE orders ALTER total TYPE numeric; INSERT INTO orders VALUES (1, 2.5); DROP TABLE old")
    pair.blocked("stops replay")
    assert "rule" in pair.sub.sql(alert)
    pair.sub.sql(approval)
    pair.catch_up(patient=True)
    pair.sub.wait_for(f"SELECT count(*) = 0 FROM ({alert.replace(';', '')}) alerts")
    assert pair.sub.sql("TABLE revenue") == "2.5" and pair.pub.sql(alert) == ""
