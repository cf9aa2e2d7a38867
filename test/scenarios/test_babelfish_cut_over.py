"""No ROWVERSION goes backwards when a Babelfish subscriber becomes the primary."""

import re

import pytest

from command import check, switchover
from harness import BabelfishPair
from test_babelfish_rows import ROWVERSIONS
from test_switchover import turned_round

WRITE = "UPDATE T SET N = N + 1\nSELECT CAST(Version AS BIGINT) FROM T"


@pytest.fixture
def versioned(babelfish_installation, lab):
    pair = BabelfishPair(lab, babelfish_installation).start()
    pair.pub_tds.sql(
        ROWVERSIONS + "CREATE TABLE T (Id INT PRIMARY KEY, N INT, Version ROWVERSION)\nINSERT T (Id, N) VALUES (1, 0)"
    )
    return pair


def use_up_ids(database):
    database.sql("DO $$ BEGIN FOR n IN 1..5000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$")


def set_epoch(node, epoch):
    node.stop()
    node.installation.run_as_server("pg_resetwal", "--epoch", epoch, node.data)
    node.start()


def test_switchover_advances_the_counter(versioned):
    use_up_ids(versioned.pub)
    first = int(versioned.pub_tds.sql(WRITE))
    assert "ROWVERSION values would go backwards" in check(versioned, status=1).stdout
    assert "ROWVERSION" not in switchover(versioned, "--reverse").stderr
    second = int(versioned.sub_tds.sql(WRITE))
    use_up_ids(versioned.sub)
    third = int(versioned.sub_tds.sql(WRITE))
    switchover(turned_round(versioned), "--reverse")
    assert first < second < third < int(versioned.pub_tds.sql(WRITE))
    assert versioned.pub_tds.sql("SELECT N FROM T") == "4"


def test_large_gap_needs_a_new_epoch(babelfish_installation, lab):
    pair = BabelfishPair(lab, babelfish_installation)
    set_epoch(pair.pub.node, 3)
    pair.start()
    pair.pub_tds.sql(ROWVERSIONS + "CREATE TABLE T (N INT, Version ROWVERSION)\nINSERT T (N) VALUES (0)")
    refusal = switchover(pair, status=2).stderr
    before = int(pair.pub_tds.sql(WRITE))
    pair.catch_up()
    set_epoch(pair.sub.node, re.findall(r"pg_resetwal --epoch (\d+)", refusal)[0])
    switchover(pair)
    assert int(pair.sub_tds.sql(WRITE)) > before
