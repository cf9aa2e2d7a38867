"""Rows in ddl_events that ddlrepl did not write get a clear error, and crash nothing."""

import copy
import json
import os
from random import Random

import psycopg2
import pytest

HISTORY = """CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES; SET TimeZone = 'Asia/Tokyo';
             ALTER TABLE t ADD a timestamptz DEFAULT now(), ADD b float8 DEFAULT random();
             CREATE TABLE u AS TABLE t; SELECT ddlrepl.sync_sequences()"""
INSERT = """INSERT INTO ddlrepl.ddl_events (origin, command_tag, ddl_text, search_path, role_name, dialect, context)
            VALUES ('forged', 'CREATE TABLE', %s, 'public', 'postgres', %s, %s) RETURNING id"""
REQUIRED = {"format", "kind", "transaction_start", "sql", "action", "type", "last_value", "is_called"}
VALUES = [7, 0.5, "text", True, [0.5], {"a": 0.5}]
TEXTS = [
    "",
    ";",
    "SELECT 1",
    "COMMIT",
    "DO $$ BEGIN END $$",
    "CREATE TABLE a (); CREATE TABLE b ()",
    "CREATE TABLE (",
    "'",
]


def members(node):
    """Every (container, key) in a JSON tree."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], (dict, list)):
            yield from members(node[key])


def damaged(random, contexts):
    """A real context, as JSON text, with one fault in it."""
    context = copy.deepcopy(random.choice(contexts))
    container, key = random.choice(list(members(context)))
    fault = random.choice(["type", "type", "missing", "unknown", "deep", "format", "range", "whole"])
    if fault == "type":
        kind = type(container[key]) if container[key] is not None else str
        container[key] = random.choice([value for value in VALUES if type(value) is not kind])
    elif fault == "missing":
        # A column's "type" is one of any number of properties, unlike that of an object.
        required = [(c, k) for c, k in members(context) if k in REQUIRED and (k != "type" or "names" in c)]
        container, key = random.choice(required)
        del container[key]
    elif fault == "unknown":
        context["é" * random.randint(1, 99)] = 1
    elif fault == "deep":
        container[key] = "DEEP"
    elif fault == "format":
        context["format"] = random.choice([0, -1, 4, 2**40])
    elif fault == "range":
        context["transaction_start"] = random.choice([2**63 - 1, -(2**63), 10**400])
    else:
        context = random.choice([None, *VALUES])
    depth = random.choice([17, 200, 2000])
    return json.dumps(context).replace('"DEEP"', "[" * depth + "]" * depth)


def real_contexts(pair):
    pair.pub.sql(HISTORY)
    pair.catch_up()
    return pair.pub.column("SELECT context FROM ddlrepl.ddl_events ORDER BY id")


@pytest.mark.once
def test_replay_trigger_refuses_ten_thousand_contexts(pair):
    contexts, random, session = real_contexts(pair), Random(1), pair.sub.connect()
    session.execute("SET session_replication_role = replica")
    for _ in range(10_000):
        with pytest.raises(psycopg2.Error) as raised:
            session.execute(INSERT, ("CREATE TABLE x ()", "postgres", damaged(random, contexts)))
        assert raised.value.pgcode in ("22023", "0A000") and raised.value.diag.message_hint


@pytest.mark.once
def test_each_stops_the_worker_and_can_be_skipped(lab):
    pair = lab.pair(sub=lab.database(lab.node(lab.subscriber.installation, wal_retrieve_retry_interval="5ms")))
    contexts, random = real_contexts(pair), Random(2)
    plain = json.dumps({"format": 1, "publications": ["app"], "transaction_start": 0})
    for number in range(int(os.environ.get("MALFORMED_EVENTS", 100))):
        language = random.choice(["qualified", "tsql_statement", "tsql_batch", "tsql_call"])
        row = random.choice(
            [("CREATE TABLE x ()", "postgres", damaged(random, contexts))] * 5
            + [
                (random.choice(TEXTS), "postgres", plain),
                ("CREATE TABLE x ()", random.choice(["", "TDS", "tds"]), plain),
                ("", "postgres", json.dumps(json.loads(plain) | {"steps": [{"sql": "SELECT", "language": language}]})),
            ]
        )
        event_id = pair.pub.value(INSERT, *row)
        pair.sub.wait_for("SELECT error <> '' AND hint ~ 'skip' FROM ddlrepl.status WHERE event_id = %s", event_id)
        pair.sub.query("SELECT ddlrepl.skip(%s)", event_id)
        if number % 200 == 199:
            pair.pub.query("CHECKPOINT")  # or each new worker has all of this decoded again
    pair.pub.sql("ALTER TABLE t ADD c int")
    pair.converge(patient=True)


@pytest.mark.once
def test_event_past_the_size_limit_is_refused_on_both_sides(pair):
    error = pair.pub.fails(
        "DO $$ BEGIN EXECUTE format('COMMENT ON SCHEMA public IS %L', repeat('x', 65 << 20)); END $$"
    )
    assert error.sqlstate == "54000" and error.hint
    pair.pub.query(INSERT.replace("%s", "repeat('x', 65 << 20)", 1), "postgres", "{}")
    pair.blocked("larger than 64 MB")


@pytest.mark.once
def test_text_in_a_bad_encoding_never_arrives(lab):
    pair = lab.pair(pub=lab.database(options="TEMPLATE template0 ENCODING SQL_ASCII"))
    pair.pub.sql(r"DO $$ BEGIN EXECUTE E'CREATE TABLE caf\xe9 ()'; END $$")
    pair.sub.node.wait_for_log("invalid byte sequence")
    assert pair.outcomes() == []
