"""An amount of money travels as the publisher's lc_monetary writes it."""

from contextlib import closing

import pytest

from command import clone, skip_unless_clonable
from harness.database import SqlError
from harness.follower import FollowedPair
from harness.programs import run

pytestmark = pytest.mark.versions

# It writes "$ 12,34", which the locale C reads as 1234.
PESOS = "es_AR.UTF-8"
TABLE = "CREATE TABLE t (id int PRIMARY KEY, price money)"
INSERT = "INSERT INTO t VALUES ({}, 12.34)"
PRICES = "SELECT DISTINCT price::numeric::text FROM t"
MISREAD = "would misread the amounts of type money"


@pytest.fixture(scope="module")
def locales(workspace):
    folder = workspace.publisher_installation.root / "locales"
    folder.mkdir(exist_ok=True)
    for name in ("es_AR", "en_US"):
        run(["localedef", "-i", name, "-f", "UTF-8", folder / f"{name}.UTF-8"])
    return folder


@pytest.fixture
def sides(lab, locales, monkeypatch):
    """Two databases on servers that have those locales."""
    monkeypatch.setenv("LOCPATH", str(locales))
    return lab.link(*(lab.database(lab.node(node.installation)) for node in (lab.publisher, lab.subscriber)))


def choose(database, locale):
    database.sql(f"ALTER DATABASE {database.name} SET lc_monetary = '{locale}'")


def start(pair):
    pair.publish()
    pair.subscribe()
    pair.catch_up()


@pytest.mark.parametrize(
    "before, script",
    [
        ("", TABLE + ";" + INSERT.format(1)),
        (
            "CREATE TYPE item AS (n int); CREATE TABLE bill (lines item[])",
            """ALTER TYPE item ADD ATTRIBUTE price money; INSERT INTO bill VALUES (ARRAY[(1, 12.34)::item]);
               CREATE VIEW t AS SELECT lines[1].price FROM bill""",
        ),
    ],
    ids=["column", "field"],
)
def test_first_amount_stops_replay_until_the_nodes_write_alike(sides, before, script):
    choose(sides.pub, PESOS)
    start(sides)
    sides.pub.sql(before + "; CREATE TABLE without_money (n int)")
    sides.catch_up()
    sides.pub.sql(script)
    assert "lc_monetary" in sides.blocked(MISREAD).hint
    choose(sides.sub, PESOS)
    sides.catch_up(patient=True)
    assert sides.sub.column(PRICES) == ["12.34"]
    sides.in_state("streaming")


def test_first_amount_does_not_come_from_a_sender_with_an_earlier_setting(sides):
    choose(sides.pub, PESOS)
    start(sides)
    choose(sides.pub, "C")
    sides.pub.sql(f"BEGIN; {TABLE}; DROP TABLE t; {TABLE}; {INSERT.format(1)}; COMMIT")
    sides.catch_up()
    assert sides.sub.column(PRICES) == ["12.34"]
    sides.in_state("streaming")


@pytest.mark.since(16)
@pytest.mark.parametrize("options", ["streaming = on", "streaming = parallel", "two_phase = true"])
def test_first_amount_comes_in_a_large_prepared_transaction(lab, options):
    publisher = lab.node(lab.publisher.installation, logical_decoding_work_mem="64kB", max_prepared_transactions=2)
    subscriber = lab.node(lab.subscriber.installation, max_prepared_transactions=2)
    pair = lab.link(lab.database(publisher), lab.database(subscriber))
    pair.both("CREATE TABLE filler (n int)")
    pair.publish()
    pair.subscribe(options=options)
    pair.catch_up()
    fill = "INSERT INTO filler SELECT generate_series(1, 5000)"
    pair.pub.sql(f"BEGIN; {fill}; {TABLE}; {INSERT.format(1)}; {fill}; PREPARE TRANSACTION 'a'; COMMIT PREPARED 'a'")
    pair.converge(patient=True)


@pytest.mark.once
def test_subscription_is_refused_before_the_first_copy(sides):
    sides.both(TABLE)
    sides.pub.sql(INSERT.format(1))
    choose(sides.pub, PESOS)
    sides.publish()
    with pytest.raises(SqlError, match=MISREAD):
        sides.subscribe()
    assert sides.pub.value("SELECT count(*) FROM pg_replication_slots") == 0
    sides.sub.sql(f"CREATE ROLE keeper SUPERUSER LOGIN; ALTER ROLE keeper SET lc_monetary = '{PESOS}'")
    sides.subscribe(owner="keeper")
    sides.catch_up()
    assert sides.sub.column(PRICES) == ["12.34"]


@pytest.mark.once
def test_locales_that_write_alike_get_along(sides):
    choose(sides.pub, "en_US.UTF-8")
    start(sides)
    sides.pub.sql(TABLE + ";" + INSERT.format(1))
    sides.converge()


@pytest.mark.parametrize("side", ["pub", "sub"])
def test_reload_under_a_running_worker_is_a_gap_with_or_without_preload(lab, sides, side):
    sides.both(TABLE)
    start(sides)
    sides.in_state("streaming")
    node = getattr(sides, side).node
    node.configure(lc_monetary=PESOS)
    node.reload()
    sides.in_state("gap", "may have been misread")
    if lab.preload:
        sides.disable()
        sides.enable()
        sides.pub.sql(INSERT.format(1))
        sides.sub.wait_for("SELECT error LIKE %s FROM ddlrepl.status", f"%{MISREAD}%")
        assert sides.sub.column(PRICES) == []


@pytest.mark.once
def test_clone_is_refused_unless_it_brings_the_databases_setting(lab, sides):
    skip_unless_clonable(lab)
    choose(sides.pub, PESOS)
    sides.pub.sql(TABLE + ";" + INSERT.format(1))
    sides.pub.sql("CREATE DOMAIN fee AS money; CREATE TYPE item AS (fee fee); CREATE TABLE bill (items item[])")
    sides.publish()
    assert f"{MISREAD} in public.bill, public.t" in clone(sides, status=2).stderr
    assert not sides.sub.has("t")
    clone(sides, "--create", "--writable")
    sides.pub.sql(INSERT.format(2))
    sides.catch_up()
    assert sides.sub.query("SELECT count(*) FROM t WHERE price::numeric = 12.34") == [(2,)]


@pytest.mark.once
def test_follower_needs_no_common_setting(lab, sides):
    if lab.subscriber.major < (17 if lab.publisher.major >= 17 else 15):
        pytest.skip("needs a newer subscriber")
    choose(sides.pub, PESOS)
    with closing(FollowedPair(lab, sides.pub, sides.sub)) as pair:
        pair.start(before=TABLE + ";" + INSERT.format(1))
        choose(sides.sub, "C")
        pair.disable()
        pair.enable()
        pair.pub.sql(INSERT.format(2))
        pair.catch_up()
        assert pair.sub.query("SELECT count(*) FROM t WHERE price::numeric = 12.34") == [(2,)]
