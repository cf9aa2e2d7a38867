"""A computed column that depends on SET DATEFIRST keeps the value that it got on the publisher."""

import pytest

from command import clone, diff
from harness import BabelfishPair
from harness.bulk_copy import bulk_copy
from test_babelfish_rows import ROWVERSIONS

# 2020-01-05 is a Sunday, which the check refuses unless the week begins on another day.
TABLES = """
CREATE TABLE T (Id INT PRIMARY KEY, D DATE DEFAULT '2020-01-01', N NCHAR(3), Version ROWVERSION,
                [Week Day] AS DATEPART(weekday, D) PERSISTED, Twice AS Id * 2 PERSISTED)
CREATE TABLE Keyless (D DATE, W AS CAST(DATEPART(dw, D) AS CHAR(2)) PERSISTED, CHECK (DATEPART(weekday, D) > 1))
CREATE TABLE Yearly (D DATE, N INT, Y AS DATEPART(year, D) PERSISTED)
GO
"""
ROWS = """
INSERT T (Id) VALUES (1)
INSERT Yearly (D) VALUES ('2020-01-01')
SET DATEFIRST 1
INSERT T (Id, N) VALUES (2, N'新')
INSERT Keyless (D) VALUES ('2020-01-05')
SET DATEFIRST 3
INSERT T (Id) VALUES (3)
INSERT Keyless (D) VALUES ('2020-01-05')
"""
DAYS = "SELECT [Week Day] FROM T ORDER BY Id SELECT W FROM Keyless ORDER BY W"


@pytest.fixture
def unlinked(babelfish_installation, lab):
    return BabelfishPair(lab, babelfish_installation)


@pytest.mark.parametrize("way", ["clone", "text copy", "binary copy"])
def test_after_a_copy(unlinked, way):
    pair = unlinked
    pair.pub_tds.sql(ROWVERSIONS + TABLES + ROWS)
    if way == "clone":
        pair.publish(arguments="roles => true")
        clone(pair)
    else:
        pair.sub_tds.sql(ROWVERSIONS + TABLES)
        pair.start(options=f"binary = {way == 'binary copy'}")
    assert pair.sub_tds.sql(DAYS).split() == ["4", "3", "1", "5", "7"]

    # Only an UPDATE that sets the date computes the day again.
    pair.pub_tds.sql("UPDATE T SET N = 'a' UPDATE Yearly SET N = 1 SET DATEFIRST 2 UPDATE T SET D = D WHERE Id = 3")
    pair.pub_tds.sql("BEGIN TRAN UPDATE T SET Id = Id + 10 INSERT T (Id) VALUES (20) COMMIT")
    pair.catch_up()
    assert pair.sub_tds.sql(DAYS).split() == ["4", "3", "2", "4", "5", "7"]
    assert pair.pub.value("SELECT count(*) FROM ddlrepl.ddl_events WHERE ddl_text ~ 'first day'") == 4
    diff(pair, "--data")


def test_copy_under_a_row_filter(unlinked):
    pair = unlinked
    pair.pub_tds.sql(ROWVERSIONS + TABLES + ROWS)
    pair.sub_tds.sql(ROWVERSIONS + TABLES + "ALTER TABLE T ADD Mine AS DATEPART(weekday, D) + 10 PERSISTED")
    pair.publish("FOR TABLE master_dbo.t WHERE (id > 1)")
    pair.subscribe(owner="sa")
    pair.catch_up()
    assert pair.sub_tds.sql("SELECT [Week Day], Mine FROM T ORDER BY Id").split() == ["3|14", "1|14"]


def test_rows_that_are_sent_again(unlinked):
    pair = unlinked.start()
    pair.pub_tds.sql(ROWVERSIONS + TABLES + ROWS)
    pair.pub_tds.sql("ALTER TABLE T ADD R UNIQUEIDENTIFIER NOT NULL DEFAULT NEWID()")
    pair.pub.sql("SELECT ddlrepl.resync('master_dbo.keyless')")
    pair.catch_up()
    assert pair.sub_tds.sql(DAYS).split() == ["4", "3", "1", "5", "7"]
    diff(pair, "--data")


def test_rows_of_a_bulk_copy(unlinked):
    pair = unlinked.start()
    pair.pub_tds.sql("CREATE TABLE T (Year INT PRIMARY KEY, W AS DATEPART(dw, DATEFROMPARTS(Year, 1, 5)) PERSISTED)")
    for year, day in ((2014, 1), (2020, 3), (2025, 7)):  # In each of these years, 5 January is a Sunday.
        bulk_copy(pair.pub_tds, "T", "Year", [year], f"SET DATEFIRST {day}")
    pair.catch_up()
    for server in (pair.pub_tds, pair.sub_tds):
        assert server.sql("SELECT W FROM T ORDER BY Year").split() == ["7", "5", "1"]
