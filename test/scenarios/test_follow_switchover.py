"""A switchover to a subscriber that ddlrepl follow feeds."""

import pytest

from following import run

pytestmark = pytest.mark.once


@pytest.mark.versions
def test_switchover_carries_what_replication_does_not(followed):
    pub, sub = followed.pub, followed.sub
    pub.sql(
        f"""CREATE ROLE carol LOGIN PASSWORD 'secret' IN ROLE bob; ALTER DATABASE {pub.name} SET work_mem = '7MB';
            CREATE UNLOGGED TABLE cache AS SELECT 5 AS n; SELECT lo_from_bytea(4242, repeat('ab', 700000)::bytea);
            ALTER LARGE OBJECT 4242 OWNER TO alice;
            CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.v = 9; RETURN NEW; END';
            CREATE TRIGGER a BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f();
            ALTER TABLE t ENABLE ALWAYS TRIGGER a"""
    )
    assert "ended follower" in run(followed, "switchover")
    assert followed.exit_status() == 0 and followed.in_state("finished")
    assert followed.differences() == []
    assert pub.fails("INSERT INTO t DEFAULT VALUES").sqlstate == "25006"
    assert pub.value("SELECT count(*) FROM pg_replication_slots") == 0
    assert sub.sql("INSERT INTO t DEFAULT VALUES RETURNING *; TABLE cache; SHOW work_mem") == "2|9\n5\n7MB"
    for query in (
        "SELECT md5(lo_get(4242))",
        "SELECT rolpassword, pg_has_role(oid, 'bob', 'USAGE') FROM pg_authid WHERE rolname = 'carol'",
    ):
        assert sub.query(query) == pub.query(query)
    assert "already been done" in run(followed, "switchover")
    followed.enable()
    assert followed.exit_status() == 0
    run(followed, "clean-up")
    assert sub.value("SELECT to_regnamespace('ddlrepl')") is None


def test_switchover_that_cannot_be_done_changes_nothing(followed):
    assert "--reverse needs the extension" in run(followed, "switchover", "--reverse", status=2)
    assert "mend does not work" in run(followed, "mend", status=2)
    followed.sub.sql("UPDATE t SET v = 5")
    assert "other rows" in run(followed, "switchover", status=2)
    followed.pub.sql("SELECT ddlrepl.resync('t'); INSERT INTO t DEFAULT VALUES")
    followed.converge()
