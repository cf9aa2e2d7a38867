"""Rules, mappings and decisions on a Babelfish subscriber, by either route of replay."""

import pytest

from harness import BabelfishPair

TABLE = "CREATE TABLE T (Id INT PRIMARY KEY, Name VARCHAR(9))\nGO\n"


@pytest.fixture(params=["worker", "tds"])
def replica(request, babelfish_installation, lab):
    pair = BabelfishPair(lab, babelfish_installation).start(route=request.param)
    pair.pub_tds.sql(TABLE)
    pair.catch_up()
    assert pair.routes() == [request.param]
    return pair


def approve(pair, reason):
    pair.sub.query("SELECT ddlrepl.approve(%s)", pair.blocked(reason).event_id)


def test_skipped_objects_are_left_out_of_later_statements(replica):
    replica.sub.sql("SELECT ddlrepl.add_rule('skip', object => 'master_dbo.private*')")
    replica.pub_tds.sql(
        """CREATE VIEW Shared AS SELECT Id FROM T
           GO
           CREATE VIEW PrivateNames AS SELECT Name FROM T
           GO
           CREATE VIEW Kept AS SELECT Id FROM T"""
    )
    replica.catch_up()
    assert not replica.sub.has("master_dbo.privatenames")
    replica.sub.sql("SELECT ddlrepl.drop_rule(id) FROM ddlrepl.rules")
    replica.pub_tds.sql("GRANT SELECT ON PrivateNames TO guest\nDROP VIEW dbo.Shared, dbo.PrivateNames")
    replica.converge()
    assert replica.sub.query("TABLE ddlrepl.skipped_objects") == []


def test_mapped_role(replica):
    replica.sub_tds.sql("CREATE ROLE Analysts")
    replica.sub.sql("SELECT ddlrepl.map_role('master_readers', 'master_analysts')")
    replica.pub_tds.sql("CREATE ROLE Readers\nGO\nGRANT SELECT ON T TO Readers")
    replica.catch_up()
    holders = "SELECT grantee::text FROM information_schema.table_privileges WHERE table_name = 't' AND grantee <> %s"
    assert replica.sub.column(holders, "master_dbo") == ["master_analysts"]


def test_rules_guard_databases_and_names(replica):
    replica.sub.sql("SELECT ddlrepl.add_rule('stop', 'DROP DATABASE'), ddlrepl.add_rule('skip', 'EXEC')")
    replica.pub_tds.sql("CREATE DATABASE shop\nGO\nDROP DATABASE shop")
    replica.blocked("stops replay")
    assert replica.sub_tds.sql("SELECT COUNT(*) FROM sys.databases WHERE name = 'shop'") == "1"
    approve(replica, "stops replay")
    replica.catch_up(patient=True)
    replica.pub_tds.sql("EXEC sp_rename 'T.Name', 'Label', 'COLUMN'\nGO\nINSERT T VALUES (1, 'a')")
    approve(replica, "rows would be lost")
    replica.converge(patient=True)


def test_own_view_stops_a_drop_until_it_is_approved(replica):
    replica.sub_tds.sql("CREATE VIEW Mine AS SELECT Id FROM T")
    replica.pub_tds.sql("DROP TABLE T")
    assert "ddlrepl.approve" in replica.blocked("mine").hint
    approve(replica, "mine")
    replica.converge(patient=True)
