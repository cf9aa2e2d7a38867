"""The output plugin gives rows as wal2json does, and statements in their place."""

import json
import re

import psycopg2
import pytest

from harness import BabelfishPair
from manual import blocks

pytestmark = pytest.mark.once

TYPES = r"""
CREATE TYPE "Mood" AS ENUM ('fine'); CREATE DOMAIN count AS int;
CREATE TABLE "odd ""name" (
  id int PRIMARY KEY, gone int, small int2, big int8, o oid, f4 real, f8 float8, n numeric(10,2), nan numeric, yes bool,
  t text, v varchar(5), c char(3), bytes bytea, at timestamptz, j jsonb, list int[], mood "Mood", moods "Mood"[],
  d count, q "char", twice int GENERATED ALWAYS AS (id * 2) STORED, wide text);
ALTER TABLE "odd ""name" DROP gone, ALTER wide SET STORAGE EXTERNAL;
CREATE TABLE whole (a int, b text); ALTER TABLE whole REPLICA IDENTITY FULL;
CREATE TABLE indexed (a int PRIMARY KEY, b int NOT NULL UNIQUE);
ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_b_key;
"""

CHANGES = r"""
INSERT INTO "odd ""name" VALUES (1, -32768, -9223372036854775808, 4294967295, '-Infinity', 1e-300, 1.5, 'NaN', true,
  E'"é\\\n\x01' || repeat('compressed', 1000), 'v', 'c', '\x00ff', '2020-01-02 03:04+05', '{"a": [1]}', '{1,NULL}',
  'fine', '{fine}', 3, 'q', DEFAULT, repeat('x', 10000));
INSERT INTO "odd ""name" (id) VALUES (2);
UPDATE "odd ""name" SET yes = false;
UPDATE "odd ""name" SET id = 3 WHERE id = 1;
DELETE FROM "odd ""name";
BEGIN; INSERT INTO whole VALUES (1, NULL); UPDATE whole SET b = 'b'; DELETE FROM whole; COMMIT;
BEGIN; INSERT INTO indexed VALUES (1, 2); UPDATE indexed SET a = 5; UPDATE indexed SET b = 6; DELETE FROM indexed;
COMMIT;
TRUNCATE whole, indexed;
"""


class Consumer:
    def __init__(self, database, plugin="ddlrepl"):
        self.database = database
        self.slot = f"{database.name}_{plugin}"
        database.query("SELECT pg_create_logical_replication_slot(%s, %s)", self.slot, plugin)

    def lines(self, **options):
        words = [word for name, value in options.items() for word in (name.replace("_", "-"), str(value))]
        query = "SELECT data FROM pg_logical_slot_peek_changes(%s, NULL, NULL, VARIADIC %s::text[])"
        return self.database.column(query, self.slot, words)

    def records(self, **options):
        return [json.loads(line, parse_constant=pytest.fail) for line in self.lines(**options)]

    def outline(self, **options):
        """Each record but B and C, as its action and its table or command."""
        changes = (record for record in self.records(**options) if record["action"] not in "BC")
        return [f"{record['action']} {record.get('table') or record['command_tag']}" for record in changes]

    def values(self, **options):
        return [[column["value"] for column in r["columns"]] for r in self.records(**options) if "columns" in r]


def published(lab, options=""):
    pair = lab.link(lab.database(options=options))
    pair.publish()
    return pair.pub


@pytest.fixture
def database(lab):
    return published(lab)


@pytest.mark.parametrize(
    "options", [{}, {"include_xids": 1, "include_timestamp": 1, "include_lsn": 1}, {"add_tables": "*.whole"}]
)
def test_rows_are_those_of_wal2json(lab, options):
    if not lab.publisher.installation.has_library("wal2json"):
        pytest.skip("needs wal2json")
    database = lab.database()
    database.sql(TYPES)
    ours, theirs = Consumer(database), Consumer(database, "wal2json")
    database.sql(CHANGES)
    assert ours.lines(format_version=2, **options) == theirs.lines(format_version=2, **options)
    assert "U whole" in ours.outline(**options)


def test_special_values_give_valid_json(lab):
    database = lab.database()
    database.sql(TYPES)
    consumer = Consumer(database)
    database.sql(CHANGES)
    database.query("SET bytea_output = escape")
    rows = [{c["name"]: c["value"] for c in r["columns"]} for r in consumer.records() if "columns" in r]
    assert (rows[0]["f4"], rows[0]["nan"], rows[0]["bytes"], rows[0]["wide"]) == (None, None, "00ff", "x" * 10000)
    assert rows[2]["yes"] is False and "wide" not in rows[2]
    assert consumer.outline()[-2:] == ["T whole", "T indexed"]
    assert consumer.values(numeric_data_types_as_string="on")[0][4:8] == ["-Infinity", "1e-300", "1.50", "NaN"]


def test_values_do_not_depend_on_the_readers_settings(database):
    database.sql("CREATE DOMAIN blob AS bytea; CREATE TABLE t (f float8, p point, b blob, l bytea[], r regclass)")
    consumer = Consumer(database)
    database.sql("INSERT INTO t VALUES (0.1::float8 + 0.2, point(1 / 3.0, 0), 'a', '{a}', 't')")
    usual = consumer.values()
    database.query("SET extra_float_digits = -10; SET bytea_output = escape; SET search_path = ''")
    assert consumer.values() == usual
    assert (usual[0][0], usual[0][2]) == (0.1 + 0.2, r"\x61")


def test_a_table_that_takes_a_watched_name_is_told_of(database):
    database.sql("CREATE SCHEMA next; CREATE TABLE next.price (); CREATE TABLE draft (n int); CREATE TABLE other ()")
    consumer = Consumer(database)
    wanted = ["ALTER TABLE draft RENAME TO price", "DROP TABLE price", "ALTER TABLE next.price SET SCHEMA public"]
    database.sql(";".join(["ALTER TABLE draft RENAME n TO price", "ALTER TABLE other RENAME TO another", *wanted]))
    assert [r["ddl_text"] for r in consumer.records(add_tables="public.price") if "ddl_text" in r] == wanted


def test_partitions_go_by_their_root(database):
    database.sql(
        """CREATE TABLE t (a int, b text) PARTITION BY LIST (a); CREATE TABLE other (n int);
           CREATE TABLE one (b text, a int); ALTER TABLE t ATTACH PARTITION one FOR VALUES IN (1)"""
    )
    consumer = Consumer(database)
    database.sql(
        """CREATE TABLE two PARTITION OF t FOR VALUES IN (2); INSERT INTO t VALUES (1, 'x'), (2, 'y');
           INSERT INTO other VALUES (1); TRUNCATE one; TRUNCATE t;
           ALTER TABLE t RENAME TO u; INSERT INTO u VALUES (1)"""
    )
    options = {"partition_root": "on", "add_tables": "public.t"}
    assert consumer.outline(**options) == ["DDL CREATE TABLE", "I t", "I t", "T one", "T t", "DDL ALTER TABLE"]
    assert consumer.values(**options) == [[1, "x"], [2, "y"]]
    assert [r.get("root_table") for r in consumer.records(**options) if r["action"] == "T"] == ["t", None]


def test_the_example_in_the_docs_is_real(database):
    sql, shown = (blocks("docs/output-plugin.md", language)[0] for language in ("sql", "json"))

    def records(text):
        text = re.sub(r'"(origin|happened_at)":"[^"]*"', r'"\1":""', text.replace("\n ", ""))
        text = re.sub(r',{"action":"created","type":"not-null constraint"[^}]*}', "", text)
        return [json.loads(line) for line in text.splitlines() if line]

    assert records(database.sql(sql).partition("\n")[2]) == records(shown)


def test_a_statement_appears_in_its_place(database):
    consumer = Consumer(database)
    database.connect("alice").execute(
        "SET TimeZone = 'Asia/Tokyo'; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);"
        "ALTER TABLE t ADD b text; INSERT INTO t VALUES (2, 'b')"
    )
    records = consumer.records(skip_empty_xacts=True)
    assert [record["action"] for record in records] == ["B", "DDL", "I", "DDL", "I", "C"]
    create = records[1]
    assert (create["command_tag"], create["ddl_text"]) == ("CREATE TABLE", "CREATE TABLE t (id int PRIMARY KEY)")
    assert (create["context"]["role_name"], create["context"]["dialect"]) == ("alice", "postgres")
    assert create["context"]["settings"]["TimeZone"] == "Asia/Tokyo"
    table = {"action": "created", "type": "table", "identity": "public.t", "schema": "public", "table": "t"}
    assert table in create["objects"]
    assert consumer.values() == [[1], [2, "b"]]


def test_names_follow_the_catalogs(database):
    database.sql("CREATE SCHEMA s; CREATE TYPE e AS ENUM ('x'); CREATE TABLE s.t (a e PRIMARY KEY)")
    consumer = Consumer(database)
    renames = ["", "ALTER SCHEMA s RENAME TO r", "ALTER TYPE e RENAME TO f", "ALTER TABLE r.t RENAME a TO b"]
    for rename in renames:
        table = "r.t" if rename else "s.t"
        database.sql(f"{rename}; INSERT INTO {table} VALUES ('x'); DELETE FROM {table}")
    inserts = [
        (r["schema"], r["columns"][0]["name"], r["columns"][0]["type"]) for r in consumer.records() if "columns" in r
    ]
    assert inserts == [("s", "a", "e"), ("r", "a", "e"), ("r", "a", "f"), ("r", "b", "f")]


def test_rewrites_catalogs_and_bookkeeping_never_appear(database):
    database.sql(
        """CREATE TABLE t (a int); INSERT INTO t VALUES (1);
           CREATE MATERIALIZED VIEW v AS TABLE t; CREATE UNIQUE INDEX ON v (a)"""
    )
    consumer = Consumer(database)
    database.sql(
        """ALTER TABLE t ALTER a SET STATISTICS 5; VACUUM FULL t; INSERT INTO t VALUES (2);
           REFRESH MATERIALIZED VIEW CONCURRENTLY v; CREATE TABLE u AS SELECT 1 AS a; ALTER TABLE u ALTER a TYPE bigint;
           CREATE SEQUENCE s; SELECT ddlrepl.sync_sequences(); SELECT ddlrepl.prune('0'); TRUNCATE ddlrepl.ddl_events"""
    )
    assert consumer.outline() == [
        "DDL ALTER TABLE",
        "I t",
        "DDL REFRESH MATERIALIZED VIEW",
        "DDL CREATE TABLE AS",
        "I u",
        "DDL ALTER TABLE",
        "DDL CREATE SEQUENCE",
    ]


def test_rows_that_are_sent_again_follow_a_truncation(database):
    database.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    consumer = Consumer(database)
    database.sql("ALTER TABLE t ADD r float8 DEFAULT random()")
    assert consumer.outline() == ["DDL ALTER TABLE", "T t", "I t", "I t"]
    assert consumer.outline(ddl="skip") == ["T t", "I t", "I t"]
    assert consumer.values() == [list(row) for row in database.query("TABLE t ORDER BY id")]


def test_ddl_and_table_options(database):
    consumer = Consumer(database)
    database.sql("CREATE SCHEMA s; CREATE TABLE s.a AS SELECT 1 AS x; CREATE TABLE b (x int); INSERT INTO b VALUES (1)")
    assert consumer.outline(ddl="skip") == ["I a", "I b"]
    assert consumer.outline(ddl="only") == ["DDL CREATE SCHEMA", "DDL CREATE TABLE AS", "DDL CREATE TABLE"]
    assert consumer.outline(add_tables="s.*") == ["DDL CREATE SCHEMA", "DDL CREATE TABLE AS", "I a"]
    assert consumer.outline(filter_tables="*.a") == ["DDL CREATE SCHEMA", "DDL CREATE TABLE", "I b"]


def test_transaction_options(database):
    consumer = Consumer(database)
    xid = int(database.sql("BEGIN; CREATE SCHEMA s; SELECT txid_current(); COMMIT"))
    assert consumer.records(ddl="skip")[-2:] == [{"action": "B"}, {"action": "C"}]
    assert consumer.records(ddl="skip", skip_empty_xacts="on") == []
    records = consumer.records(include_xids="on", include_timestamp="on", skip_empty_xacts="on")
    assert [(record["action"], record["xid"]) for record in records] == [("B", xid), ("DDL", xid), ("C", xid)]
    assert all(re.match(r"\d{4}-\d\d-\d\d ", record["timestamp"]) for record in records)


def test_only_local_leaves_out_what_was_replicated(pair):
    consumer = Consumer(pair.sub)
    pair.pub.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    pair.catch_up()
    pair.sub.sql("INSERT INTO t VALUES (2)")
    assert consumer.outline() == ["DDL CREATE TABLE", "I t", "I t"]
    assert consumer.outline(only_local=True) == ["I t"] and consumer.values(only_local=True) == [[2]]


@pytest.mark.parametrize(
    "name, value",
    [("colour", "red"), ("ddl", "some"), ("only-local", "maybe"), ("add-tables", "t"), ("format-version", "1")],
)
def test_a_wrong_option_is_named(lab, name, value):
    consumer = Consumer(lab.database())
    with pytest.raises(psycopg2.errors.InvalidParameterValue) as caught:
        consumer.lines(**{name: value})
    error = caught.value.diag
    assert f'"{name}"' in error.message_primary and error.message_hint
    assert name == "colour" or f'"{value}"' in error.message_primary


@pytest.mark.parametrize(
    "encoding, stored, read",
    [
        ("LATIN1", "e9", "é"),
        ("EUC_JP", "c6fc" * 3000, "日" * 3000),
        ("WIN1252", "8081", "€\ufffd"),
        ("SQL_ASCII", "c3a9ff", "é\ufffd"),
    ],
    ids=lambda value: value[:9].encode("ascii", "ignore").decode(),
)
def test_other_encodings_give_valid_json_through_pg_recvlogical(lab, encoding, stored, read):
    database = published(lab, f"ENCODING {encoding} TEMPLATE template0")
    consumer = Consumer(database)
    database.sql(
        f"""DO $$ DECLARE word text = convert_from('\\x{stored}', '{encoding}'); BEGIN
              EXECUTE format('CREATE TABLE t (a text DEFAULT %L)', word); INSERT INTO t DEFAULT VALUES;
            END $$"""
        if encoding in ("LATIN1", "EUC_JP")
        else f"CREATE TABLE t (a text); INSERT INTO t VALUES (convert_from('\\x{stored}', '{encoding}'))"
    )
    end = database.value("SELECT pg_current_wal_lsn()")
    through_sql = consumer.lines()
    arguments = ["--dbname", database.dsn, "--slot", consumer.slot, "--start", "--endpos", end, "--file=-"]
    assert consumer.values() == [[read]]
    assert database.node.installation.run("pg_recvlogical", *arguments).stdout.splitlines() == through_sql
    statement = next(json.loads(line) for line in through_sql if '"DDL"' in line)
    assert "DEFAULT" not in statement["ddl_text"] or read in statement["ddl_text"]


def test_a_password_never_appears(lab):
    pair = lab.link()
    pair.publish(arguments="roles => true")
    consumer = Consumer(pair.pub)
    pair.pub.sql("CREATE ROLE carol PASSWORD 'hush'")
    assert consumer.outline() == ["DDL CREATE ROLE"]
    assert not re.search("hush|SCRAM", "".join(consumer.lines()))


@pytest.mark.parametrize("context", ["[]", '{"format": 999}', '{"format": 1, "objects": 7}'])
def test_a_malformed_event_does_not_stop_the_slot(database, context):
    database.sql("CREATE TABLE t (a int)")
    consumer = Consumer(database)
    database.sql(
        f"""INSERT INTO ddlrepl.ddl_events OVERRIDING SYSTEM VALUE
              SELECT (jsonb_populate_record(e, '{{"id": -1, "context": {context}}}')).*
              FROM ddlrepl.ddl_events e WHERE command_tag = 'CREATE TABLE';
            INSERT INTO t VALUES (1)"""
    )
    assert consumer.outline() == ["DDL CREATE TABLE", "I t"]
    assert next(record for record in consumer.records() if record["action"] == "DDL")["error"]


def test_memory_stays_flat_in_a_large_transaction(lab):
    database = lab.database()
    database.sql("CREATE TABLE t (id int, n numeric, body text)")
    consumer = Consumer(database)

    def peak_kilobytes(rows):
        database.sql(f"INSERT INTO t SELECT n, n, repeat('x', 100) FROM generate_series(1, {rows}) n")
        session = database.connect()
        session.execute("SET logical_decoding_work_mem = '1MB'; SET work_mem = '1MB'")
        session.execute("SELECT count(*) FROM pg_logical_slot_get_changes(%s, NULL, NULL)", [consumer.slot])
        assert session.fetchone()[0] >= rows + 2
        with open(f"/proc/{session.connection.get_backend_pid()}/status") as status:
            # Address space: resident memory would also count whichever shared pages happen to be mapped.
            return int(re.search(r"VmPeak:\s*(\d+)", status.read()).group(1))

    if lab.publisher.installation.sanitize:
        pytest.skip("the sanitizer keeps freed memory")
    small = peak_kilobytes(80_000)  # enough for the two blocks of 8 MB that some servers decode into
    assert peak_kilobytes(300_000) < small + 4096


def test_babelfish_gives_its_context_and_not_its_catalogs(lab, babelfish_installation):
    pair = BabelfishPair(lab, babelfish_installation)
    pair.publish()
    consumer = Consumer(pair.pub)
    pair.pub_tds.sql("CREATE DATABASE Shop\nGO\nUSE Shop\nGO\nCREATE TABLE T (A int)\nGO\nINSERT T VALUES (1)")
    pair.pub_tds.sql("CREATE VIEW V AS SELECT 1 AS A\nGO\nEXEC sp_rename 'V', 'W', 'OBJECT'\nGO\nDROP VIEW W", "Shop")
    assert [line for line in consumer.outline() if not line.startswith("DDL")] == ["I t"]
    context = next(r["context"] for r in consumer.records() if r.get("command_tag") == "CREATE TABLE")
    assert (context["dialect"], context["logical_database"].lower()) == ("tds", "shop")
