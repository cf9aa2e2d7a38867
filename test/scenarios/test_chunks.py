"""Rows that are sent again reach each subscriber as its publications would send them."""

import json

import pytest

FILLED = "INSERT INTO t SELECT g, g, 'secret ' || g FROM generate_series(1, 30) g;"
PLAIN = "CREATE TABLE t (id int PRIMARY KEY, v int, note text);"
PARTITIONED = """CREATE TABLE t (id int PRIMARY KEY, v int, note text) PARTITION BY RANGE (id);
                 CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (15);
                 CREATE TABLE high (note text, gone int, v int, id int PRIMARY KEY); ALTER TABLE high DROP gone;
                 ALTER TABLE t ATTACH PARTITION high DEFAULT;"""
LUCK = "ALTER TABLE t ADD luck float8 DEFAULT random();"
CHUNKS = "SELECT data FROM pg_logical_slot_peek_changes('cdc', NULL, NULL) WHERE data ~ 'INSERT.*table_rows'"


@pytest.mark.since(15)
@pytest.mark.parametrize("schema, options", [(PLAIN, ""), (PARTITIONED, "WITH (publish_via_partition_root)")])
def test_filter_and_column_list_hold(lab, schema, options):
    pair = lab.pair(schema, f"FOR TABLE t (id, v) WHERE (id % 10 = 0) {options}")
    pair.pub.sql(FILLED)
    pair.pub.query("SELECT pg_create_logical_replication_slot('cdc', 'test_decoding')")
    pair.catch_up()
    pair.sub.sql("UPDATE t SET v = 0")
    pair.pub.sql("SELECT ddlrepl.resync('t')")
    pair.catch_up()
    assert pair.sub.query("TABLE t ORDER BY id") == [(10, 10, None), (20, 20, None), (30, 30, None)]
    chunks = pair.pub.column(CHUNKS)
    assert chunks and not any("secret" in chunk for chunk in chunks)


@pytest.mark.since(15)
def test_subscription_of_two_publications_takes_each_row_once(lab):
    pair = lab.pair(PLAIN, "FOR TABLE t WHERE (id % 2 = 0)")
    other = lab.link(pair.pub, publication="thirds")
    other.sub.sql(PLAIN)
    other.publish("FOR TABLE t WHERE (id % 3 = 0)")
    other.subscribe()
    pair.alter("ADD PUBLICATION thirds")
    pair.catch_up()
    pair.pub.sql(FILLED + LUCK)
    for each, wanted in ((pair, "id % 2 = 0 OR id % 3 = 0"), (other, "id % 3 = 0")):
        each.catch_up()
        assert each.sub.query("TABLE t ORDER BY id") == pair.pub.query(f"SELECT * FROM t WHERE {wanted} ORDER BY id")


@pytest.mark.versions
def test_publications_by_root_and_by_partition_in_one_subscription(lab):
    pair = lab.pair(PARTITIONED, "FOR TABLE t WITH (publish_via_partition_root)")
    other = lab.link(pair.pub, publication="leaves")
    other.sub.sql(PARTITIONED)
    other.publish("FOR TABLE t", "share_events => true")
    other.subscribe()
    pair.alter("ADD PUBLICATION leaves WITH (copy_data = false)")
    pair.catch_up()
    pair.pub.sql(FILLED + LUCK)
    pair.converge("t", "low", "high")
    other.converge("t", "low", "high")


@pytest.mark.since(15)
def test_cascade_sends_the_rows_under_its_own_filter(lab, pair):
    pair.pub.sql(PARTITIONED + FILLED)
    pair.catch_up()
    onward = lab.link(pair.sub, lab.database(lab.publisher), publication="onward")
    onward.sub.sql(PARTITIONED)
    onward.publish("FOR TABLE t WHERE (id > 10) WITH (publish_via_partition_root)")
    onward.subscribe()
    onward.catch_up()
    pair.pub.sql(LUCK)
    pair.converge("t")
    onward.catch_up()
    assert onward.sub.query("TABLE t ORDER BY id") == pair.pub.query("SELECT * FROM t WHERE id > 10 ORDER BY id")


@pytest.mark.versions
def test_odd_values_and_long_rows_arrive_whatever_the_settings(pair):
    pair.pub.sql(
        r"""CREATE TABLE nothing (); INSERT INTO nothing SELECT FROM generate_series(1, 3);
            CREATE TABLE t (id int PRIMARY KEY, a text, b bytea, c float8, d interval, e date, f text[], g regclass);
            INSERT INTO t VALUES (1, E'\t\r\n\\N', '\x00ff5c', 'NaN', '-1 day 2 hours', '2020-02-01', '{NULL}', 't'),
              (2, '\.', '', '-0', NULL, 'infinity', '{"NULL"}', NULL), (3, repeat('é€', 1500000), NULL, 1.0 / 3, NULL,
               NULL, NULL, NULL);
            INSERT INTO t (id, a) SELECT g, repeat(md5(g::text), 40) FROM generate_series(4, 2000) g;
            SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; SET extra_float_digits = -3;
            SELECT ddlrepl.resync('t'), ddlrepl.resync('nothing')"""
    )
    pair.converge()
    assert pair.pub.value("SELECT count(*) FROM ddlrepl.ddl_events WHERE context ->> 'kind' = 'table_rows'") == 0


def test_row_that_cannot_be_stored_stops_replay_until_that_is_mended(pair):
    pair.pub.sql(PLAIN + FILLED)
    pair.catch_up()
    pair.sub.sql("DELETE FROM t WHERE id = 5; ALTER TABLE t ADD CONSTRAINT mine CHECK (id <> 5)")
    pair.pub.sql("SELECT ddlrepl.resync('t')")
    assert "ddlrepl.skip" not in pair.blocked('"mine"').hint
    pair.sub.sql("ALTER TABLE t DROP CONSTRAINT mine")
    pair.converge(patient=True)


@pytest.mark.since(15)
def test_plugin_shows_whole_rows_on_both_sides(lab):
    pair = lab.pair(
        PLAIN + "ALTER TABLE t ADD twice int GENERATED ALWAYS AS (id * 2) STORED", "FOR TABLE t WHERE (id < 3)"
    )
    pair.pub.sql(FILLED)
    pair.catch_up()
    for database in (pair.pub, pair.sub):
        database.query("SELECT pg_create_logical_replication_slot(%s, 'ddlrepl')", database.name)
    pair.pub.sql("SELECT ddlrepl.resync('t')")
    pair.catch_up()
    for database in (pair.pub, pair.sub):
        database.sql("SELECT pg_logical_emit_message(true, 'flush', '')")
        lines = database.column("SELECT data FROM pg_logical_slot_get_changes(%s, NULL, NULL)", database.name)
        records = [record for record in map(json.loads, lines) if record["action"] in "TI"]
        assert records[0]["action"] == "T"
        rows = [tuple(column["value"] for column in record["columns"]) for record in records[1:]]
        assert sorted(rows) == database.query("TABLE t ORDER BY id")
