"""A table that comes back into the scope has missed its DDL, and so may lack something or have too much."""

import pytest

pytestmark = pytest.mark.once

TRIGGER = "CREATE TRIGGER {} BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();"
TABLE = f"""CREATE TABLE t (id int PRIMARY KEY, v int REFERENCES t, CONSTRAINT small CHECK (v < 9));
            CREATE INDEX by_v ON t (v); GRANT SELECT ON t TO alice; {TRIGGER.format("first")}
            CREATE POLICY ours ON t TO alice, bob USING (true); ALTER TABLE t ENABLE ROW LEVEL SECURITY;"""
LEAVE, ENTER = "ALTER PUBLICATION app DROP TABLE t;", "ALTER PUBLICATION app ADD TABLE t;"
DIFFERS = "differs from the publisher's"

MISSED = [
    TRIGGER.format("second"),
    "CREATE POLICY mine ON t TO alice USING (true)",
    "ALTER TABLE t ADD CONSTRAINT again FOREIGN KEY (v) REFERENCES t",
    "GRANT INSERT ON t TO bob",
    "ALTER TABLE t OWNER TO bob",
    "DROP TRIGGER first ON t",
    "DROP POLICY ours ON t",
    "DROP INDEX by_v",
    "ALTER TABLE t DROP CONSTRAINT t_v_fkey",
    "ALTER TABLE t DROP CONSTRAINT small",
    "ALTER TABLE t DISABLE ROW LEVEL SECURITY",
    "REVOKE SELECT ON t FROM alice",
]


@pytest.mark.parametrize("missed", MISSED)
def test_what_the_table_has_missed_stops_replay(lab, missed):
    pair = lab.pair(scope="")
    pair.sub.sql("CREATE ROLE stand_in; SELECT ddlrepl.map_role('alice', 'stand_in')")
    pair.pub.sql(TABLE + ENTER + LEAVE + ENTER)
    pair.catch_up()
    pair.pub.sql(f"{LEAVE} {missed}; {ENTER}")
    pair.blocked(DIFFERS)
    pair.sub.sql("DROP TABLE t")
    pair.catch_up(patient=True)
    assert pair.sub.has("t")


@pytest.mark.parametrize("missed", [MISSED[0], *MISSED[3:6], *MISSED[-4:]])
def test_it_stops_a_follower_too(managed, missed):
    managed.start(before=TABLE, scope="FOR TABLE t")
    managed.pub.sql(LEAVE + ENTER)
    managed.catch_up()
    managed.pub.sql(f"{LEAVE} {missed}; {ENTER}")
    managed.blocked(DIFFERS)


def come_back_with_own_additions(pair):
    pair.catch_up()
    pair.sub.sql("CREATE INDEX own ON t (v, id); GRANT UPDATE ON t TO bob")
    pair.pub.sql(f"{LEAVE} {ENTER} {LEAVE} {ENTER}")
    pair.catch_up()
    pair.pub.sql(f"{LEAVE} DROP INDEX by_v; {ENTER}")
    pair.sub.sql(f"SELECT ddlrepl.approve({pair.blocked(DIFFERS).event_id})")
    pair.catch_up(patient=True)
    assert pair.sub.has("own") and pair.sub.has("by_v")


def test_own_additions_stay(lab):
    pair = lab.pair(scope="")
    pair.pub.sql(TABLE + ENTER)
    come_back_with_own_additions(pair)


def test_own_additions_stay_on_a_follower(managed):
    managed.start(before=TABLE, scope="FOR TABLE t")
    come_back_with_own_additions(managed)


def test_key_between_tables_that_leave_together_is_not_taken_for_an_addition(lab):
    pair = lab.pair(scope="")
    both = "ALTER PUBLICATION app {} TABLE t, u;"
    pair.pub.sql(f"{TABLE} CREATE TABLE u (id int PRIMARY KEY REFERENCES t); {both.format('ADD')}")
    pair.catch_up()
    pair.pub.sql(f"{both.format('DROP')} ALTER PUBLICATION app ADD TABLE u; ALTER PUBLICATION app DROP TABLE u")
    pair.catch_up()
    pair.pub.sql(f"ALTER TABLE u DROP CONSTRAINT u_id_fkey; {both.format('ADD')}")
    pair.blocked(DIFFERS)
