"""Each setting that can change a statement's result travels with it."""

import pytest

from harness import Pair

# A setting, a value that is not the default, and a statement whose result depends on it. The server's own casts and
# functions are evaluated on the subscriber, so the statements use those.
CASES = [
    ("DateStyle", "SQL, DMY", "CREATE VIEW v AS SELECT date '03/04/2020'"),
    ("IntervalStyle", "sql_standard", "CREATE VIEW v AS SELECT interval '-1 2:03:04'"),
    ("TimeZone", "Asia/Tokyo", "CREATE VIEW v AS SELECT timestamptz '2020-01-01'"),
    ("timezone_abbreviations", "India", "CREATE VIEW v AS SELECT timestamptz '2020-01-01 12:00 IST'"),
    ("standard_conforming_strings", "off", r"CREATE VIEW v AS SELECT text 'a\tb'"),
    ("array_nulls", "off", "CREATE VIEW v AS SELECT '{NULL}'::text[]"),
    ("transform_null_equals", "on", "CREATE VIEW v AS SELECT 1 = NULL AS missing"),
    ("default_table_access_method", "heap_too", "CREATE TABLE u ()"),
    ("bytea_output", "escape", "ALTER TABLE t ALTER bytes TYPE text"),
    ("extra_float_digits", "-10", "ALTER TABLE t ALTER fraction TYPE text"),
]

SET_UP = """CREATE ACCESS METHOD heap_too TYPE TABLE HANDLER heap_tableam_handler;
            CREATE TABLE t (id int PRIMARY KEY, bytes bytea, fraction float8);
            INSERT INTO t VALUES (1, 'abc', 1 / 3.0);"""


@pytest.mark.once
@pytest.mark.parametrize("setting, value, statement", CASES, ids=[case[0] for case in CASES])
def test_setting_travels_with_its_statement(lab, pair, setting, value, statement):
    pair.pub.sql(f"{SET_UP} SET {setting} = '{value}';\n{statement}")
    pair.converge()

    # The case proves something only if the statement gives another result without the setting.
    unset = lab.database()
    unset.sql("CREATE EXTENSION ddlrepl")
    unset.sql(SET_UP + statement)
    assert Pair(pair.pub, unset, "").differences()


@pytest.mark.versions
def test_ddlrepls_own_settings_take_their_places_among_the_others(lab):
    """The server finds a setting by its place, also among those that were given before the library was loaded."""
    others = ["ddlrep.z", "DDLREPL.Cap", "ddlrepl.capture_more", "ddlrepl.é", "ddlrepl2.a", "é.a", "zz.z"]
    given = "".join(f"SET {name} = 'given';" for name in others) + "SET ddlrepl.lock_timeout = '7s'; LOAD 'ddlrepl';"
    shown = "".join(f"SHOW {name};" for name in [*others, "ddlrepl.lock_timeout", "ddlrepl.capture"])
    assert lab.database().sql(given + shown).split() == ["given"] * len(others) + ["7s", "on"]
    own = "SELECT count(current_setting(name)) FILTER (WHERE name ~ 'ddlrepl') > 5, count(*) - count(DISTINCT name)"
    assert lab.database().sql(f"{given} {own} FROM pg_settings WHERE current_setting(name) IS NOT NULL") == "t|0"
