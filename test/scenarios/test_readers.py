"""The reader inside the server and the command's reader make the same model of a schema."""

import json
import re
from pathlib import Path

import pytest

from harness.programs import run

pytestmark = [pytest.mark.once, pytest.mark.versions]

SCRIPTS = ["every_kind.sql", "rarer_kinds.sql", "dressed_table.sql"]

KINDS = """access method, aggregate, cast, collation, column, conversion, default acl, domain constraint, event trigger,
    extension, foreign table, foreign-data wrapper, function, index, language, materialized view, operator,
    operator class, operator family, policy, procedure, rule, schema, sequence, server, statistics object, table,
    table constraint, text search configuration, text search dictionary, text search parser, text search template,
    transform, trigger, type, view"""

CATALOGS = """SELECT attrelid::regclass::text FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE attname = 'oid' AND relkind = 'r' AND NOT relisshared AND relnamespace = 'pg_catalog'::regnamespace"""


def read_over_libpq(database):
    """The names of all properties of the model, and the objects."""
    build = database.node.installation.build
    build.make("print-schema")
    properties, *objects = map(json.loads, run([build.folder / "print-schema", database.dsn]).stdout.splitlines())
    return set(properties), {(line[0], line[1]): dict(zip(line[2::2], line[3::2])) for line in objects}


def read_in_server(database):
    addresses = ["SELECT 'pg_class'::regclass::oid, attrelid, attnum::int FROM pg_attribute WHERE attnum > 0"]
    addresses += [f"SELECT tableoid, oid, 0 FROM {catalog}" for catalog in database.column(CATALOGS)]
    rows = database.query(
        f"""WITH a (catalog, object, number) AS MATERIALIZED ({" UNION ALL ".join(addresses)}),
                 read AS MATERIALIZED (SELECT *, read_object(catalog, object, number) AS properties FROM a
                                       WHERE object >= 16384 OR object = 2200)
            SELECT CASE number WHEN 0 THEN type ELSE 'column' END, identity, properties
            FROM read, pg_identify_object(catalog, object, number) WHERE properties <> '{{}}'"""
    )
    return {(kind, identity.replace(" on language ", " language ")): found for kind, identity, found in rows}


@pytest.mark.extension("hstore")
def test_the_two_readers_agree_on_every_kind_of_object(lab):
    database = lab.database(lab.publisher)
    for script in SCRIPTS:
        database.sql(Path(__file__).with_name(script).read_text())
    database.sql(
        """CREATE EXTENSION IF NOT EXISTS ddlrepl;
           CREATE FUNCTION read_object(oid, oid, int) RETURNS jsonb STRICT LANGUAGE c
             AS 'ddlrepl', 'ddlrepl_read_object';
           UPDATE pg_inherits SET inhdetachpending = true WHERE inhrelid = '"Shop".early'::regclass;
           UPDATE pg_class SET reltablespace = (SELECT oid FROM pg_tablespace WHERE spcname = 'pg_default')
              WHERE oid = 'log'::regclass"""
    )
    if database.node.major >= 16:
        database.sql("UPDATE pg_collation SET collicurules = '&a < c' WHERE collname = 'plain'")
    properties, over_libpq = read_over_libpq(database)
    in_server = read_in_server(database)
    for name, found in over_libpq.items():
        assert in_server.get(name) == found, name

    # Two readers that both found nothing would agree as well.
    assert {kind for kind, _ in over_libpq} == set(re.split(r",\s+", KINDS))
    seen = {"setting" if name.startswith("setting ") else name for found in over_libpq.values() for name in found}
    assert properties - seen == (set() if database.node.major >= 16 else {"rules"})
