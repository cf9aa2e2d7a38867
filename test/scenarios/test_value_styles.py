"""The settings under which a database shows values do not change those that it sends."""

import pytest

from command import skip_unless_clonable, switchover, turned_round

pytestmark = pytest.mark.versions

STYLES = {"extra_float_digits": 0, "datestyle": "SQL, DMY", "intervalstyle": "sql_standard", "timezone": "Asia/Kolkata"}
TABLE = "CREATE TABLE t (id int PRIMARY KEY, f float8, at timestamptz, lasted interval)"
INSERT = "INSERT INTO t VALUES ({}, 0.1::float8 + 0.2, '2024-02-03 10:00+00', make_interval(days => -1, hours => -2))"
EXACT = """SELECT count(*) FROM t WHERE (f, at, lasted)
             = (0.1::float8 + 0.2, '2024-02-03 10:00+00', make_interval(days => -1, hours => -2))"""


def set_styles(database):
    for name, value in STYLES.items():
        database.sql(f"ALTER DATABASE {database.name} SET {name} = '{value}'")


def test_copy_and_stream(lab):
    pair = lab.link()
    pair.both(TABLE)
    set_styles(pair.pub)
    pair.pub.sql(INSERT.format(1))
    pair.publish()
    pair.subscribe()
    pair.catch_up()
    pair.pub.sql(INSERT.format(2))
    pair.catch_up()
    pair.alter(f"CONNECTION '{pair.pub.dsn} options=-cwork_mem=5MB'")
    pair.disable()
    pair.enable()
    pair.pub.sql(INSERT.format(3))
    pair.catch_up()
    assert pair.sub.value(EXACT) == 3


@pytest.mark.once
def test_way_back(lab):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.both(TABLE)
    set_styles(pair.pub)
    set_styles(pair.sub)
    pair.publish()
    pair.subscribe()
    pair.catch_up()
    switchover(pair, "--reverse")
    pair.sub.sql(INSERT.format(1))
    turned_round(pair).catch_up()
    assert pair.pub.value(EXACT) == 1


def test_subscribers_settings_do_not_change_arrays_and_xml_with_or_without_preload(lab):
    pair = lab.pair()
    database = f"ALTER DATABASE {pair.sub.name}"
    pair.disable()
    pair.sub.sql(f"{database} SET array_nulls = off; {database} SET xmloption = document")
    pair.enable()
    pair.pub.sql("CREATE TABLE t (id int PRIMARY KEY, a text[], x xml); INSERT INTO t VALUES (1, '{NULL}', 'a<b/>')")
    if not lab.preload:
        pair.blocked("array_nulls is off")
        pair.sub.sql(f"{database} RESET array_nulls")
    pair.catch_up(patient=True)
    assert pair.sub.query("SELECT a, x::text FROM t") == [([None], "a<b/>")]
