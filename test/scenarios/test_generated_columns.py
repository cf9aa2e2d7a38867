"""A subscriber computes generated columns itself, and stops where it would come to other values."""

import pytest

from command import check, clone, skip_unless_clonable

pytestmark = [pytest.mark.once, pytest.mark.versions]

TOWN = "CREATE TABLE t (name text PRIMARY KEY, g text GENERATED ALWAYS AS ({}) STORED)"
OTHER_VALUES = 'other values than the publisher for column "g" of table "public.t"'
TAX = "CREATE OR REPLACE FUNCTION tax(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 * {}'"
BILL = f"""{TAX.format(2)}; CREATE FUNCTION due(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT public.tax($1)';
           CREATE TABLE t (id int PRIMARY KEY, net int, paid bool, g int GENERATED ALWAYS AS (due(net)) STORED);
           INSERT INTO t VALUES (1, 10, false)"""
DOCUMENT = """CREATE TABLE doc (body jsonb, code int NOT NULL,
                                id int GENERATED ALWAYS AS ((body ->> 'id')::int) STORED PRIMARY KEY)"""
EDITS = """INSERT INTO doc VALUES ('{"id": 1}', 1), ('{"id": 2}', 2);
           UPDATE doc SET body = '{"id": 3}' WHERE id = 1; DELETE FROM doc WHERE id = 2"""


def unlike_databases(lab):
    return {
        side: lab.database(node, f"TEMPLATE template0 ENCODING 'UTF8' LOCALE '{locale}'")
        for side, node, locale in (("pub", lab.publisher, "C.utf8"), ("sub", lab.subscriber, "C"))
    }


CAPITALS = """
CREATE EXTENSION citext;
CREATE FUNCTION shout(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT upper($1)';
CREATE FUNCTION code(int) RETURNS int IMMUTABLE RETURN ascii(shout(chr($1)));
CREATE FUNCTION holds(jsonb) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT $1::text ~* chr(233)'
"""


@pytest.mark.parametrize(
    "expression",
    [
        "upper(name)",
        "(name ~ '^[[:alpha:]]')::text",
        "shout(name)",
        "code(ascii(name))::text",
        "holds('[]')::text",
        """(name::citext COLLATE "C" = 'É')::text""",
        """('[]'::jsonb @? '$ ? (@ like_regex "É" flag "i")')::text""",
        "ts_headline('simple', name, 'é'::tsquery)",
    ],
)
def test_column_that_depends_on_another_locale_stops_replay(lab, expression):
    pair = lab.pair(CAPITALS, **unlike_databases(lab))
    pair.pub.sql(f"{TOWN.format(expression)}; INSERT INTO t VALUES ('x')")
    pair.sub.sql(f"SELECT ddlrepl.approve({pair.blocked(OTHER_VALUES).event_id})")
    pair.converge(patient=True)


def test_new_body_that_depends_on_another_locale_stops_replay(lab):
    pair = lab.pair(**unlike_databases(lab))
    pair.pub.sql(BILL)
    pair.converge()
    pair.pub.sql(TAX.format("ascii(upper(chr(2)))"))
    pair.blocked(OTHER_VALUES)


@pytest.mark.parametrize("via_root", [False, True])
def test_partition_key_that_depends_on_another_locale_stops_rows_that_come_by_the_root(lab, via_root):
    pair = lab.pair(scope=f"FOR ALL TABLES WITH (publish_via_partition_root = {via_root})", **unlike_databases(lab))
    pair.pub.sql("CREATE TABLE ranges (name text PRIMARY KEY) PARTITION BY RANGE (name)")
    pair.converge()
    pair.pub.sql("CREATE TABLE t (name text) PARTITION BY LIST (upper(name))")
    if via_root:
        pair.blocked('other values than the publisher for the partition key of table "public.t"')
    else:
        pair.converge()


def test_columns_that_do_not_depend_on_it_go_on(lab):
    pair = lab.pair(**unlike_databases(lab))
    expression = """md5(name) || upper(name COLLATE "C") || greatest(name, 'm')"""
    pair.pub.sql(f"{TOWN.format(expression)}; INSERT INTO t VALUES ('évry')")
    pair.converge()


def test_table_that_is_there_already_is_refused(lab):
    pair = lab.link(**unlike_databases(lab))
    pair.both(TOWN.format("upper(name)"))
    pair.publish()
    with pytest.raises(Exception, match=OTHER_VALUES):
        pair.subscribe()
    assert pair.pub.value("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()") == 0


def test_clone_into_another_locale_stops(lab):
    skip_unless_clonable(lab)
    pair = lab.link(**unlike_databases(lab))
    pair.pub.sql(TOWN.format("upper(name)"))
    pair.publish()
    assert OTHER_VALUES in clone(pair, status=2).stderr


def test_clone_compares_the_values(lab):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.pub.sql(
        """CREATE FUNCTION who(int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN current_user; END';
           CREATE TABLE t (id int PRIMARY KEY, g text GENERATED ALWAYS AS (who(id)) STORED);
           GRANT INSERT ON t TO alice; SET ROLE alice; INSERT INTO t VALUES (1);
           RESET ROLE; REVOKE INSERT ON t FROM alice"""
    )
    pair.publish()
    assert "generated columns of table public.t: g" in clone(pair, status=2).stderr


def test_function_that_gives_other_values_stops_replay(pair):
    pair.pub.sql(f"{BILL}; {TAX.format(3)}; UPDATE t SET net = net")
    status = pair.blocked("holds values that its function no longer gives")
    assert f"ddlrepl.approve({status.event_id})" in status.hint
    pair.sub.sql(f"SELECT ddlrepl.approve({status.event_id})")
    pair.converge(patient=True)


@pytest.mark.parametrize(
    "body",
    ["EXECUTE 'SELECT public.t' || 'ax($1)' INTO n USING n", "n := public.Between_Them(n)"],
    ids=["by a name that is put together", "through a volatile function"],
)
def test_function_that_is_called_in_a_roundabout_way_stops_replay(lab, body):
    subscriber = lab.database(lab.subscriber)
    lab.subscriber.admin.query(f"ALTER DATABASE {subscriber.name} SET ddlrepl.trust_generated_columns = on")
    pair = lab.pair(sub=subscriber)
    pair.pub.sql(
        f"""{BILL}; CREATE FUNCTION between_them(int) RETURNS int LANGUAGE sql AS 'SELECT public.tax($1)';
            CREATE OR REPLACE FUNCTION due(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN {body}; RETURN n; END $$"""
    )
    pair.converge()
    pair.pub.sql(TAX.format(3))
    pair.blocked("holds values that its function no longer gives")


CALLER = "CREATE FUNCTION f({}) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN {}; END'"
CALLEE = "CREATE FUNCTION inner_one(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT {}($1)'"
OPERATOR = "CREATE OPERATOR !! (rightarg = text, function = {})"
SEARCH = """CREATE TEXT SEARCH DICTIONARY d (template = simple); CREATE TEXT SEARCH CONFIGURATION c (COPY = simple);
            ALTER TEXT SEARCH CONFIGURATION c ALTER MAPPING FOR asciiword WITH d"""

# Each has the objects, a column's type and value, a generated type and expression, a harmless change and another.
OTHER_OBJECTS = {
    "callee made anew": (
        f"{CALLEE.format('upper')}; {CALLER.format('text', 'public.inner_one($1)')}",
        ("text", "a", "text", "f(v)"),
        f"DROP FUNCTION inner_one; {CALLEE.format('initcap')}",
        f"DROP FUNCTION inner_one; {CALLEE.format('lower')}",
    ),
    "operator made anew": (
        f"{OPERATOR.format('upper')}; {CALLER.format('text', 'OPERATOR(public.!!) $1')}",
        ("text", "a", "text", "f(v)"),
        f"DROP OPERATOR !! (NONE, text); {OPERATOR.format('initcap')}",
        f"DROP OPERATOR !! (NONE, text); {OPERATOR.format('lower')}",
    ),
    "label": (
        f"CREATE TYPE e AS ENUM ('a'); {CALLER.format('e[]', '$1::text')}",
        ("e[]", "{a}", "text", "f(v)"),
        "ALTER TYPE e ADD VALUE 'z'",
        "ALTER TYPE e RENAME VALUE 'a' TO 'b'",
    ),
    "field": (
        f"CREATE TYPE c AS (a int); {CALLER.format('c', 'to_json($1)')}",
        ("c", "(1)", "text", "f(v)"),
        "ALTER TYPE c RENAME ATTRIBUTE a TO b; ALTER TYPE c RENAME ATTRIBUTE b TO a",
        "ALTER TYPE c RENAME ATTRIBUTE a TO b",
    ),
    "mapping": (
        SEARCH,
        ("text", "los gatos", "tsvector", "to_tsvector('public.c', v)"),
        "ALTER TEXT SEARCH CONFIGURATION c DROP MAPPING FOR email",
        "ALTER TEXT SEARCH CONFIGURATION c ALTER MAPPING FOR asciiword WITH spanish_stem",
    ),
    "dictionary": (
        SEARCH,
        ("text", "the dogs", "tsvector", "to_tsvector('public.c', v)"),
        "ALTER TEXT SEARCH DICTIONARY d (stopwords = german)",
        "ALTER TEXT SEARCH DICTIONARY d (stopwords = english)",
    ),
}


@pytest.mark.parametrize("case", OTHER_OBJECTS)
def test_other_change_that_puts_values_out_of_date_stops_replay(pair, case):
    objects, (input_type, value, result_type, expression), harmless, harmful = OTHER_OBJECTS[case]
    pair.pub.sql(
        f"""{objects};
            CREATE TABLE t (id int PRIMARY KEY, v {input_type},
                            g {result_type} GENERATED ALWAYS AS ({expression}) STORED);
            INSERT INTO t VALUES (1, '{value}'); BEGIN; {harmless}; COMMIT"""
    )
    pair.converge()
    pair.pub.sql(harmful)
    pair.blocked("holds values that its function no longer gives")


def test_time_zone_that_means_something_else_stops_replay(lab):
    subscriber = lab.database(lab.subscriber)
    lab.subscriber.admin.query(f"ALTER DATABASE {subscriber.name} SET timezone_abbreviations = 'India'")
    pair = lab.pair(sub=subscriber)
    table = (
        "CREATE TABLE {} (at timestamptz PRIMARY KEY, g timestamp GENERATED ALWAYS AS (at AT TIME ZONE '{}') STORED)"
    )
    pair.pub.sql(f"{table.format('alike', 'Asia/Tokyo')}; INSERT INTO alike VALUES (now())")
    pair.converge()
    pair.pub.sql(table.format("t", "IST"))
    pair.sub.sql(f"SELECT ddlrepl.approve({pair.blocked(OTHER_VALUES).event_id})")
    pair.pub.sql(
        """DROP TABLE t; CREATE FUNCTION f(timestamptz) RETURNS timestamp IMMUTABLE RETURN $1 AT TIME ZONE 'IST';
           CREATE TABLE u (at timestamptz PRIMARY KEY, g timestamp GENERATED ALWAYS AS (f(at)) STORED)"""
    )
    pair.sub.sql(f"SELECT ddlrepl.approve({pair.blocked('public.u').event_id})")
    pair.pub.sql("CREATE TABLE v (at timestamptz, z text, g timestamp GENERATED ALWAYS AS (at AT TIME ZONE z) STORED)")
    pair.blocked("public.v")


def test_time_zone_that_the_row_names_goes_on_under_the_same_rules(pair):
    if pair.pub.node.major != pair.sub.node.major:
        pytest.skip("the two installations may have different editions of the rules")
    pair.pub.sql(
        """CREATE TABLE t (zone text PRIMARY KEY, at timestamptz,
                           g timestamp GENERATED ALWAYS AS (at AT TIME ZONE zone) STORED);
           INSERT INTO t VALUES ('Asia/Tokyo', now())"""
    )
    pair.converge()


def test_function_is_replaced_after_an_approved_table_in_one_transaction(pair):
    pair.sub.sql("SELECT ddlrepl.add_rule('stop', command_tag => 'CREATE TABLE')")
    pair.pub.sql(f"BEGIN; {BILL}; {TAX.format(3)}; COMMIT")
    pair.sub.sql(f"SELECT ddlrepl.approve({pair.blocked('stops replay before').event_id})")
    pair.blocked("holds values that its function no longer gives")


def test_rule_cannot_skip_a_change_to_the_function(pair):
    pair.pub.sql(BILL)
    pair.converge()
    pair.sub.sql("SELECT ddlrepl.add_rule('skip', command_tag => 'CREATE FUNCTION')")
    pair.pub.sql(f"{CALLEE.format('upper')}; {TAX.format('(1 + 1)')}")
    assert "tax" in pair.blocked("lost or misread").ddl_text


def test_function_that_gives_the_same_values_or_has_them_renewed_goes_on(pair):
    pair.pub.sql(f"{BILL}; {TAX.format('(1 + 1)')}; BEGIN; {TAX.format(3)}; UPDATE t SET net = net; COMMIT")
    pair.pub.sql("UPDATE t SET paid = true")
    pair.converge()


def test_another_index_stands_in_for_a_generated_key(pair):
    assert "primary key has a generated column" in pair.pub.notices(DOCUMENT)
    pair.pub.sql(f"CREATE UNIQUE INDEX ON doc (code); {EDITS}")
    pair.converge()


def test_generated_key_is_foreseen(lab):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.pub.sql(DOCUMENT)
    finding = "the key of table public.doc has a generated column"
    assert finding in check(pair, "--create", status=1).stdout
    assert finding in clone(pair, "--create", status=2).stderr
    pair.pub.sql("CREATE UNIQUE INDEX ON doc (code)")
    clone(pair, "--create", "--writable")
    pair.pub.sql(EDITS)
    pair.converge("doc")


def test_locale_that_changes_under_a_subscription_is_a_gap(lab):
    pair = lab.pair("CREATE COLLATION local (locale = 'C.utf8')")
    pair.pub.sql(TOWN.format("upper(name COLLATE local)"))
    pair.converge()
    pair.disable()
    # This stands for an upgrade of the operating system.
    pair.sub.sql("UPDATE pg_collation SET collcollate = 'C', collctype = 'C' WHERE collname = 'local'")
    pair.enable()
    pair.in_state("gap", 'collation "local" no longer works alike')
    pair.sub.query("SELECT ddlrepl.clear_gap(%s)", pair.subscription)
    pair.disable()
    pair.enable()
    pair.in_state("streaming")


@pytest.mark.parametrize(
    "table",
    [
        "(at timestamptz, g timestamp GENERATED ALWAYS AS (at AT TIME ZONE 'IST') STORED)",
        "(at timestamptz, z text, g timestamp GENERATED ALWAYS AS (at AT TIME ZONE z) STORED)",
        "(name text, g text GENERATED ALWAYS AS (upper(name COLLATE local)) STORED)",
        "(name text) PARTITION BY LIST (upper(name COLLATE local))",
    ],
)
def test_follower_stops_too(managed, table):
    managed.sub.node.admin.query(f"ALTER DATABASE {managed.sub.name} SET timezone_abbreviations = 'India'")
    managed.start(before="CREATE COLLATION local (locale = 'C.utf8')")
    managed.sub.sql("UPDATE pg_collation SET collcollate = 'C', collctype = 'C' WHERE collname = 'local'")
    managed.pub.sql(
        f"""ALTER PUBLICATION {managed.publication} SET (publish_via_partition_root);
            CREATE TABLE alike (name text PRIMARY KEY) PARTITION BY RANGE (name)"""
    )
    managed.converge("alike")
    managed.pub.sql(f"CREATE TABLE t {table}")
    managed.blocked("would compute other values than the publisher")
