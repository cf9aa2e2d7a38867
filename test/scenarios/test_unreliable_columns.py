"""Generated columns whose values do not follow from the row alone are found before any row can differ."""

import pytest

from command import check, clone, skip_unless_clonable

pytestmark = [pytest.mark.once, pytest.mark.versions]

COULD_DIFFER = "could compute other values than the publisher"
HELPERS = """CREATE TABLE rates (rate int); INSERT INTO rates VALUES (2); CREATE TYPE stamped AS (at timestamptz);
             CREATE FUNCTION stamp() RETURNS text LANGUAGE sql AS 'SELECT CLOCK_TIMESTAMP ()::text';"""


def function(argument, result, language="plpgsql", clause=""):
    body = f"BEGIN RETURN {result}; END" if language == "plpgsql" else f"SELECT ({result})::text"
    return f"""CREATE OR REPLACE FUNCTION f(v {argument}) RETURNS text IMMUTABLE LANGUAGE {language} {clause}
               AS $$ {body} $$;"""


def table(argument):
    return f"CREATE TABLE t (id int PRIMARY KEY, v {argument}, g text GENERATED ALWAYS AS (f(v)) STORED);"


DAY = function("timestamptz", "v::date") + table("timestamptz")

# Each has the argument's type, the function's result, and the reason.
UNRELIABLE = [
    ("timestamptz", "v::date", "goes by the setting TimeZone"),
    ("timestamptz", "extract(year FROM v)", "goes by the setting TimeZone"),
    ("timestamptz[]", "array_to_string(v, ' ')", "goes by the setting TimeZone"),
    ("text", "v::date - '2000-01-01'", "goes by the setting DateStyle"),
    ("int", "extract(epoch FROM '2020-01-01'::timestamptz) + v", "goes by the setting TimeZone"),
    ("jsonb", "(v ->> 'at')::timestamptz::date", "may go by the setting TimeZone"),
    ("interval", "v", "goes by the setting IntervalStyle"),
    ("bytea", "v", "goes by the setting bytea_output"),
    ("float8", "v", "goes by the setting extra_float_digits"),
    ("text", "to_tsvector(v)", "goes by the setting default_text_search_config"),
    ("int", "current_setting('app.rate', true)", "calls current_setting"),
    ("int", "v * (SELECT rate FROM public.rates)", 'reads "public.rates"'),
    ("int", "v || public.stamp()", "public.stamp calls clock_timestamp"),
    ("int", "CURRENT_DATE + v", "uses current_date"),
    ("date", "extract(year FROM age(v::timestamp))", "goes by the clock"),
    ("stamped", "v", "may go by the setting TimeZone"),
    ("int", "random()", "calls random"),
    ("int", "SESSION_USER", "uses session_user"),
]


@pytest.mark.parametrize("language", ["sql", "plpgsql"])
def test_reasons(lab, language):
    database = lab.pair(HELPERS).pub
    for argument, result, reason in UNRELIABLE:
        database.sql(function(argument, result, language) + table(argument))
        found = database.query("SELECT * FROM ddlrepl.unreliable_columns('t', %s)", database.node.major)
        assert len(found) == 1 and found[0][0] == "g" and found[0][1].endswith(reason), (result, found)
        database.sql("DROP TABLE t; DROP FUNCTION f")


def test_functions_that_are_as_good_as_immutable_go_on(pair):
    for number, (argument, value, result, clause) in enumerate(
        [
            ("timestamptz", "now", "v::date - '2000-01-01'", "SET TimeZone = 'Asia/Tokyo'"),
            ("timestamptz", "now", "to_char(v AT TIME ZONE 'UTC', 'YYYY-MM-DD')", ""),
            ("date", "today", "extract(year FROM v)", ""),
            ("text[]", "{a,b}", "array_to_string(v, ' ') || concat(1, 'now()') /* random() FROM rates */", ""),
            ("int", "1", "current_setting('App.Rate')", "SET app.rate = 2"),
            ("text", "12", "(SELECT sum(version) FROM generate_series(1, v::int) version)", ""),
        ]
    ):
        pair.pub.sql(
            f"""CREATE SCHEMA s{number}; SET search_path = s{number}; {function(argument, result, clause=clause)}
                {table(argument)} INSERT INTO t VALUES (1, '{value}')"""
        )
    pair.converge()


def test_replay_stops_once_for_a_table_and_its_partitions(pair):
    pair.pub.sql(DAY.replace("STORED)", "STORED) PARTITION BY RANGE (id)"))
    status = pair.blocked(COULD_DIFFER)
    assert "SET clause" in status.hint
    pair.sub.sql(f"SELECT ddlrepl.approve({status.event_id})")
    pair.pub.sql("CREATE TABLE rest PARTITION OF t DEFAULT; ALTER TABLE t ADD w int DEFAULT 1")
    pair.converge(patient=True)


def test_new_body_stops_replay(pair):
    pair.pub.sql(function("timestamptz", "extract(epoch FROM v)") + table("timestamptz"))
    pair.converge()
    pair.pub.sql(function("timestamptz", "v::date"))
    pair.blocked(COULD_DIFFER)


def test_looking_leaves_no_plan_behind(lab):
    database = lab.pair().pub
    cursor = database.connect()
    cursor.execute(function("int", "extract(epoch FROM '1970-01-02'::timestamptz)::int") + table("int"))
    cursor.execute("SET TimeZone = 'Etc/GMT-1'; SELECT * FROM ddlrepl.unreliable_columns('t', 0); SELECT f(1)")
    assert cursor.fetchone() == (str(23 * 3600),)


def test_subscription_is_refused_until_the_column_is_trusted(lab):
    pair = lab.link()
    pair.both(DAY)
    pair.publish()
    with pytest.raises(Exception, match=COULD_DIFFER):
        pair.subscribe()
    pair.sub.node.admin.query(f"ALTER DATABASE {pair.sub.name} SET ddlrepl.trust_generated_columns = on")
    pair.subscribe()
    pair.pub.sql(function("timestamptz", "v::time"))
    pair.converge()


def test_clone_is_refused_until_the_column_is_ignored(lab):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.pub.sql(DAY)
    pair.publish()
    assert "goes by the setting TimeZone" in check(pair, status=1).stdout
    assert COULD_DIFFER in clone(pair, status=2).stderr
    assert not pair.sub.has("t")
    clone(pair, "--ignore=public.t.g")


@pytest.mark.parametrize("later", ["", "ALTER TABLE t RENAME TO u; ALTER TABLE u RENAME g TO h"])
def test_follower_stops_too(managed, later):
    managed.start()
    managed.pub.sql(f"BEGIN; {DAY} {later}; COMMIT")
    managed.blocked(COULD_DIFFER)


@pytest.mark.parametrize("kind", ["pair", "followed"])
@pytest.mark.parametrize("privilege", ["INSERT", "UPDATE (v)"])
def test_current_user_is_reliable_until_another_role_may_write(lab, request, kind, privilege):
    pair = request.getfixturevalue(kind)
    pair.pub.sql(f"DROP TABLE IF EXISTS t; SET ROLE alice; {function('int', 'current_user')} {table('int')}")
    pair.pub.sql("GRANT SELECT ON t TO bob")
    pair.catch_up()
    pair.pub.sql(f"GRANT {privilege} ON t TO bob")
    pair.blocked(COULD_DIFFER)


def test_looking_leaves_no_rows_behind(lab):
    database = lab.pair().pub
    database.sql(
        """CREATE TABLE calls (n int);
           CREATE FUNCTION count_call() RETURNS int LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO public.calls VALUES (1); RETURN 1; END';"""
        + function("text", "v || public.count_call()")
        + table("text")
    )
    database.query("SELECT * FROM ddlrepl.unreliable_columns('t', 15)")
    assert database.value("SELECT count(*) FROM calls") == 0


def test_first_copy_of_a_follower_is_refused_until_the_column_is_ignored(managed):
    managed.pub.sql(DAY)
    managed.publish()
    managed.enable()
    assert managed.exit_status() != 0 and COULD_DIFFER in managed.output()
    managed.options = ("--ignore=public.t.g",)
    managed.enable()
    managed.pub.sql("INSERT INTO t VALUES (1, now())")
    managed.catch_up(patient=True)
    assert managed.sub.value("SELECT count(g) FROM t") == 1


@pytest.mark.parametrize(
    "column, first_major",
    [
        ("tsvector GENERATED ALWAYS AS (to_tsvector('english', word)) STORED", 18),
        ("tsvector GENERATED ALWAYS AS (to_tsvector(language, word)) STORED", 18),
        ("tsvector GENERATED ALWAYS AS (words(word)) STORED", 18),
        ("text[] GENERATED ALWAYS AS (ts_lexize(dictionary, word)) STORED", 18),
        ("text[] GENERATED ALWAYS AS (stems(word)) STORED", 18),
        ("text[] GENERATED ALWAYS AS (ts_lexize(NULL::regdictionary, word)) STORED", 0),
        ("numeric GENERATED ALWAYS AS (n ^ -25) STORED", 16),
        ("tsvector GENERATED ALWAYS AS (to_tsvector('simple', word) || to_tsvector('spanish', word)) STORED", 0),
    ],
)
def test_built_in_function_that_has_changed_between_the_versions(pair, column, first_major):
    pair.pub.sql(
        f"""CREATE FUNCTION words(text) RETURNS tsvector IMMUTABLE RETURN to_tsvector('english', $1);
            CREATE FUNCTION stems(text) RETURNS text[] IMMUTABLE RETURN ts_lexize('english_stem', $1);
            CREATE TABLE t (word text PRIMARY KEY, language regconfig, dictionary regdictionary, n numeric, g {column});
            INSERT INTO t VALUES ('added', 'english', 'english_stem', 3)"""
    )
    if (pair.pub.node.major < first_major) != (pair.sub.node.major < first_major):
        pair.blocked(COULD_DIFFER)
    else:
        pair.converge()
