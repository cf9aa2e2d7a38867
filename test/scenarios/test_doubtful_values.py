"""An expression that is marked immutable may still give other values on a subscriber."""

import pytest

from harness.cases import scripts

FILLED = """CREATE TABLE t (id int PRIMARY KEY, v text);
            INSERT INTO t SELECT g, 'é' || g FROM generate_series(1, 200) g;"""
LIAR = "CREATE FUNCTION here(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT $1 || current_database()';"
HONEST = "CREATE FUNCTION here(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT $1 || 1';"
CONVERT = "ALTER TABLE t ALTER v TYPE text USING here(v)"
NO_DELETES = "FOR ALL TABLES WITH (publish = 'insert, update')"


def unlike_pair(lab, subscriber_options):
    pub = lab.database(options="TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C.utf8'")
    return lab.pair(pub=pub, sub=lab.database(lab.subscriber, f"TEMPLATE template0 {subscriber_options}"))


def rows(database):
    return database.query("TABLE t ORDER BY id")


@pytest.mark.versions
@scripts(
    """
== case
ALTER TABLE t ALTER v TYPE text USING upper(v);
== regular expression
ALTER TABLE t ALTER v TYPE text USING substring(v FROM '\\w+');
== bytes
ALTER TABLE t ALTER v TYPE text USING md5(v);
== cast to bytes
ALTER TABLE t ALTER v TYPE bytea USING v::bytea;
== default
ALTER TABLE t ADD w text DEFAULT upper('é');
== default beside a rewrite
ALTER TABLE t ADD w int DEFAULT octet_length('é'), ALTER id TYPE bigint;
"""
)
def test_locale_and_encoding_make_no_difference(lab, script):
    pair = unlike_pair(lab, "ENCODING 'LATIN1' LOCALE 'C'")
    pair.pub.connect().execute(FILLED + script)
    pair.catch_up()
    assert rows(pair.sub) == rows(pair.pub)


@scripts(
    """
== conversion
ALTER TABLE t ALTER v TYPE text USING here(v);
== default
ALTER TABLE t ADD w text DEFAULT here('x');
== default of a checked domain
CREATE DOMAIN d AS text DEFAULT here('x') CHECK (VALUE <> ''); ALTER TABLE t ADD w d;
== referenced key
ALTER TABLE t ADD UNIQUE (v); CREATE TABLE r (v text REFERENCES t (v));
ALTER TABLE t ALTER v TYPE text USING here(v);
== number of an object
CREATE TABLE o (r regclass); INSERT INTO o VALUES ('t'); ALTER TABLE o ALTER r TYPE bigint;
== hash of an enum
CREATE TYPE e AS ENUM ('a'); ALTER TABLE t ADD w int DEFAULT hashenum('a'::e);
"""
)
def test_functions_and_numbers_of_objects_make_no_difference(pair, script):
    pair.pub.sql(FILLED + LIAR + script)
    pair.converge()


@pytest.mark.parametrize("using", ["v::varchar(9)", "trim(v) || 'x'", "nullif(left(v, 2), '')", "id * 2", "v = 'a'"])
def test_plain_conversions_send_no_rows(pair, using):
    assert pair.pub.notices(f"{FILLED} ALTER TABLE t ALTER v TYPE text USING {using}") == ""
    pair.converge()


@pytest.mark.versions
@pytest.mark.parametrize("also", ["", ", ADD luck float8 DEFAULT random()"])
def test_generated_column_that_differs_stops_until_it_is_approved(pair, also):
    pair.pub.sql(f"{FILLED} {LIAR} ALTER TABLE t ADD g text GENERATED ALWAYS AS (here(v)) STORED {also}")
    pair.sub.query("SELECT ddlrepl.approve(%s)", pair.blocked("could compute other values").event_id)
    status = pair.blocked('has computed other values than the publisher for column "g"')
    assert "public.t" in status.error
    pair.sub.query("SELECT ddlrepl.approve(%s)", status.event_id)
    pair.catch_up(patient=True)
    assert pair.sub.value("SELECT count(g) FROM t") == 200


@pytest.mark.versions
@pytest.mark.parametrize("resend", ["ALTER TABLE t ADD luck float8 DEFAULT random()", "SELECT ddlrepl.resync('t')"])
def test_generated_values_from_a_replaced_function(pair, resend):
    function = "CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + {}';"
    pair.pub.sql(f"{function.format(1)} CREATE TABLE t (id int PRIMARY KEY, g int GENERATED ALWAYS AS (f(id)) STORED)")
    assert pair.pub.notices(function.format(2)) == ""
    pair.pub.sql(f"INSERT INTO t VALUES (1); {resend}")
    pair.converge()
    assert 'table "public.t" may hold generated values' in pair.pub.notices(function.format(3))
    pair.sub.sql(f"SELECT ddlrepl.approve({pair.blocked('no longer gives').event_id})")
    pair.pub.sql(resend.replace("luck", "more"))
    pair.blocked('has computed other values than the publisher for column "g"')


def test_generated_column_that_agrees_passes_once_approved_in_another_encoding(lab):
    pair = unlike_pair(lab, "ENCODING 'LATIN1' LOCALE 'C'")
    pair.pub.connect().execute(f"{FILLED} {HONEST} ALTER TABLE t ADD g text GENERATED ALWAYS AS (here(v)) STORED")
    pair.sub.sql(f"SELECT ddlrepl.approve({pair.blocked('would compute other values').event_id})")
    pair.catch_up(patient=True)
    assert rows(pair.sub) == rows(pair.pub)


def test_without_deletes_a_conversion_that_agrees_keeps_all_rows(lab):
    pair = lab.pair(scope=NO_DELETES)
    assert pair.pub.notices(f"{FILLED} {HONEST} DELETE FROM t WHERE id % 2 = 0; {CONVERT}") == ""
    pair.catch_up()
    assert pair.sub.value("SELECT count(*) FROM t WHERE v ~ (id || '1$')") == 200


def test_without_deletes_a_conversion_that_differs_stops(lab):
    pair = lab.pair(scope=NO_DELETES)
    pair.pub.sql(f"{FILLED} {LIAR} DELETE FROM t WHERE id % 2 = 0; {CONVERT}")
    pair.blocked('"v"')


@pytest.mark.parametrize("function", [HONEST, LIAR], ids=["agrees", "differs"])
def test_subscriber_with_rows_of_its_own_computes_and_checks(pair, function):
    pair.pub.sql(FILLED + function)
    pair.catch_up()
    pair.sub.sql("INSERT INTO t VALUES (0, 'own')")
    pair.pub.sql(CONVERT + "; INSERT INTO t VALUES (201, 'later')")
    if function == LIAR:
        pair.blocked('"v"')
        return
    pair.catch_up()
    assert pair.sub.sql("DELETE FROM t WHERE id = 0 RETURNING v") == "own1"
    pair.converge()


def test_table_that_another_subscription_writes_to_is_converted_in_place(lab, pair):
    pair.pub.sql(FILLED + HONEST)
    pair.catch_up()
    other = lab.link(sub=pair.sub)
    other.pub.sql("CREATE TABLE t (id int PRIMARY KEY, v text); CREATE PUBLICATION app FOR TABLE t")
    other.subscribe()
    other.catch_up()
    pair.pub.sql(CONVERT)
    pair.converge()


@pytest.mark.parametrize(
    "zone, conversion, is_doubtful",
    [
        ("Europe/Paris", "timestamptz", True),
        ("UTC", "timestamptz USING at AT TIME ZONE 'Europe/Paris'", True),
        ("UTC", "timestamptz USING at AT TIME ZONE v", True),
        ("UTC", "timestamptz USING (at::text || ' ' || v)::timestamptz", True),
        ("UTC", "timestamptz USING coalesce(at, '2030-06-01 12:00 Europe/Paris'::timestamptz)", True),
        ("UTC", "timestamptz USING date_trunc('day', at::timestamptz, 'Asia/Beirut')", True),
        ("UTC", "timestamptz", False),
        ("Etc/GMT+5", "timestamptz", False),
        ("Europe/Paris", "timestamptz USING at AT TIME ZONE 'UTC'", False),
        ("Europe/Paris", "timestamptz USING at AT TIME ZONE interval '2 hours'", False),
        ("Europe/Paris", "date", False),
    ],
)
def test_only_a_fixed_offset_means_the_same_on_every_host(pair, zone, conversion, is_doubtful):
    notices = pair.pub.notices(
        f"""CREATE TABLE t (id int PRIMARY KEY, at timestamp, v text);
            INSERT INTO t VALUES (1, '2030-06-01', 'Asia/Gaza');
            SET TimeZone = '{zone}'; ALTER TABLE t ALTER at TYPE {conversion}"""
    )
    pair.converge()
    assert ("sending 1 row" in notices) == is_doubtful


@pytest.mark.parametrize("count, error", [(5000, "has computed other values"), (12000, "can be compared")])
def test_one_other_value_among_many_rows_that_only_the_subscriber_has(lab, count, error):
    function = "CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE RETURN {}"
    pair = lab.pair(scope=NO_DELETES)
    pair.pub.sql(
        f"""{function.format('$1')}; CREATE TABLE t (id int PRIMARY KEY, v int);
            INSERT INTO t SELECT n, n FROM generate_series(1, {count}) n"""
    )
    pair.catch_up()
    pair.sub.sql(function.format("nullif($1, 7)") + "; INSERT INTO t SELECT -id, 0 FROM t")
    pair.pub.sql("ALTER TABLE t ALTER v TYPE bigint USING f(v)")
    pair.sub.sql(f"SELECT ddlrepl.approve({pair.blocked(error).event_id})")
    pair.catch_up(patient=True)
