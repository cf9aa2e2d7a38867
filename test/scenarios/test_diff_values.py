"""However diff hashes rows, two of them are alike exactly if their values print alike."""

import pytest

from command import diff, differences

pytestmark = [pytest.mark.once, pytest.mark.versions]

TYPES = "CREATE TYPE mood AS ENUM ({}); CREATE DOMAIN amount AS int; CREATE TYPE spot AS (x int, y text);"

# No two values of a type print alike, though some are equal by its operator or by its own hash function.
VALUES = {
    "bool": ["true", "false"],
    "smallint": ["0", "-1", "255"],
    "int": ["0", "-1", "65535"],
    "bigint": ["0", "1", "4294967296", "-1", "4294967295"],
    "date": ["2000-01-01", "infinity", "-infinity", "0001-01-01 BC", "0001-01-01"],
    "time": ["00:00", "24:00", "00:00:00.000001"],
    "timetz": ["12:00+00", "13:00+01"],
    "timestamp": ["2000-01-01", "2000-01-01 00:00:00.000001", "infinity"],
    "timestamptz": ["2000-01-01 00:00+00", "2000-01-01 00:00+01", "-infinity"],
    "interval": ["1 day", "24 hours"],
    "uuid": ["0" * 32, "0" * 31 + "1", "1" + "0" * 31],
    "text": ["", " ", "a", "A", "a ", "é"],
    "varchar": ["", "a", "a "],
    "bpchar": ["", "a", "a "],
    "bytea": ["", r"\x00", r"\x0000", r"\x0000000000000000"],
    "float8": ["0", "-0", "NaN", "0.1", "0.10000000000000002"],
    "numeric": ["1", "1.0", "NaN"],
    "jsonb": ["1", "1.0", "null"],
    "int[]": ["{}", "{NULL}", "{1}", "[0:0]={1}"],
    "mood": ["sad", "glad"],
    "amount": ["0", "1"],
    "spot": ["(,)", '(,"")', "(1,)"],
}


@pytest.fixture
def pair(lab):
    """Two databases with the extension, between which nothing replicates."""
    pair = lab.link()
    # Schema public has another owner and other grants before 15.
    pair.both("CREATE EXTENSION ddlrepl; ALTER SCHEMA public OWNER TO postgres; GRANT ALL ON SCHEMA public TO PUBLIC")
    return pair


def tables_that_differ(pair, *arguments):
    return {found[2] for found in differences(pair, "--data", *arguments) if found[0] == "rows"}


def calls_of_row_hash(pair, *arguments, status=0):
    """How often the subscriber has called the function, once the command's sessions have ended."""
    pair.sub.sql(f"ALTER DATABASE {pair.sub.name} SET track_functions = 'all'")
    diff(pair, "--data", *arguments, status=status)
    return pair.sub.wait_for("SELECT calls FROM pg_stat_user_functions WHERE funcname = 'row_hash'")


def test_the_values_of_each_type_are_told_apart(pair):
    pair.pub.sql(TYPES.format("'sad', 'glad'"))
    for name, values in VALUES.items():
        hashes = f"SELECT count(DISTINCT ddlrepl.row_hash(v::{name})) FROM unnest(%s::text[]) v"
        assert pair.pub.value(hashes, [*values, None]) == len(values) + 1, name
    rows = ["'ab', ''", "'a', 'b'", "'', 'ab'", "NULL, 'ab'", "'ab', NULL", "NULL, NULL", "1, 2", "2, 1"]
    assert len({pair.pub.value(f"SELECT ddlrepl.row_hash({row})") for row in rows}) == len(rows)


@pytest.mark.parametrize("on_subscriber", ["", "DROP EXTENSION ddlrepl"], ids=["with the extension", "without"])
def test_a_changed_value_of_each_type_is_found(pair, on_subscriber):
    pair.pub.sql(TYPES.format("'sad', 'glad'"))
    pair.sub.sql(TYPES.format("'glad'") + "ALTER TYPE mood ADD VALUE 'sad' BEFORE 'glad';" + on_subscriber)
    script = changes = ""
    for number, (name, values) in enumerate(VALUES.items()):
        rows = "".join(f", ({key}, '{value}')" for key, value in enumerate(values))
        script += (
            f"CREATE TABLE t{number} (id int PRIMARY KEY, v {name}); INSERT INTO t{number} VALUES (-1, NULL){rows};"
        )
        changes += f"UPDATE t{number} SET v = '{values[1]}' WHERE id = 0;"
    pair.both(script)
    assert diff(pair, "--data").stdout == "no differences\n"
    pair.sub.sql(changes)
    assert tables_that_differ(pair) == {f"public.t{number}" for number in range(len(VALUES))}


def test_the_way_that_values_are_stored_makes_no_difference(pair):
    long = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 1000) n)"
    pair.pub.sql(
        f"""CREATE TABLE t (id int PRIMARY KEY, gone int, packed text, apart text, short text, f float8);
            INSERT INTO t VALUES (1, 1, repeat('x', 99999), {long}, 'a', 'NaN');
            ALTER TABLE t DROP gone, ADD small smallint DEFAULT -1, ADD note text DEFAULT 'new'"""
    )
    pair.sub.sql(
        f"""CREATE TABLE t (note text, small smallint, f float8, short text, apart text, packed text, id int);
            ALTER TABLE t ALTER packed SET STORAGE EXTERNAL, ALTER short SET STORAGE PLAIN;
            INSERT INTO t VALUES ('new', -1, -'NaN'::float8, 'a', {long}, repeat('x', 99999), 1)"""
    )
    assert tables_that_differ(pair) == set()
    assert calls_of_row_hash(pair, status=1) == 1
    pair.sub.sql("UPDATE t SET packed = repeat('x', 99998) || 'y'")
    assert tables_that_differ(pair) == {"public.t"}


def test_columns_of_other_types_are_compared_as_they_print(pair):
    pair.both(TYPES.format("'sad'"))
    for side, types in (pair.pub, "int int text date date"), (pair.sub, "amount numeric mood text int"):
        a, b, c, d, e = types.split()
        side.sql(
            f"""CREATE TABLE alike (a {a}, b {b}, c {c}, d {d}); INSERT INTO alike VALUES (1, 2, 'sad', '2000-01-01');
                CREATE TABLE stored_alike (e {e})"""
        )
    pair.pub.sql("INSERT INTO stored_alike VALUES ('2000-01-02')")
    pair.sub.sql("INSERT INTO stored_alike VALUES (1)")
    assert tables_that_differ(pair) == {"public.stored_alike"}


def test_tables_of_any_width(pair):
    columns = ", ".join(f"c{number} int DEFAULT 0" for number in range(1600))
    pair.both(f"CREATE TABLE wide ({columns}); CREATE TABLE bare (); INSERT INTO wide DEFAULT VALUES")
    pair.pub.sql("INSERT INTO bare DEFAULT VALUES")
    assert tables_that_differ(pair) == {"public.bare"}
    for number in 0, 99, 100, 1599:
        pair.sub.sql(f"DELETE FROM wide; INSERT INTO wide (c{number}) VALUES (1)")
        assert tables_that_differ(pair) == {"public.bare", "public.wide"}


def test_privileges_and_row_security_hold(pair):
    as_bob = ["--to", f"{pair.sub.dsn} user=bob"]
    pair.both("CREATE TABLE t (id int, secret text); INSERT INTO t VALUES (1, 'a'); GRANT SELECT (id) ON t TO bob")
    assert "permission denied for table t" in diff(pair, "--data", *as_bob, status=2).stderr
    assert calls_of_row_hash(pair, "--ignore=t.secret", *as_bob) == 1
    pair.both("GRANT SELECT ON t TO bob; REVOKE ALL ON FUNCTION ddlrepl.row_hash FROM PUBLIC")
    diff(pair, "--data", *as_bob)
    pair.both("GRANT EXECUTE ON FUNCTION ddlrepl.row_hash TO bob; ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    assert "row-level security" in diff(pair, "--data", *as_bob, status=2).stderr


def test_a_function_of_that_name_that_is_not_the_extensions_is_not_called(pair):
    pair.both("DROP EXTENSION ddlrepl; DROP SCHEMA IF EXISTS ddlrepl; CREATE TABLE t (id int)")
    pair.both("CREATE SCHEMA ddlrepl; CREATE FUNCTION ddlrepl.row_hash(int) RETURNS bigint RETURN 0")
    pair.pub.sql("INSERT INTO t VALUES (1)")
    pair.sub.sql("INSERT INTO t VALUES (2)")
    assert tables_that_differ(pair) == {"public.t"}
