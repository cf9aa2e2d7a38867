"""Rows of Babelfish tables are stored under T-SQL's rules."""

import pytest

from harness import BabelfishPair
from harness.cases import scripts
from harness.pair import Stuck

ROWVERSIONS = "EXEC sp_babelfish_configure 'escape_hatch_rowversion', 'ignore'\nGO\n"

# Each expression of this table means something else in PostgreSQL's dialect.
TSQL_TABLE = r"""
CREATE TABLE Ref (Code INT PRIMARY KEY)
INSERT Ref VALUES (1), (2), (3)
GO
CREATE FUNCTION Known (@a INT) RETURNS INT AS BEGIN RETURN (SELECT COUNT(*) FROM Ref WHERE Code = @a) END
GO
CREATE FUNCTION Twice (@a INT) RETURNS INT AS BEGIN RETURN @a * 2 END
GO
CREATE FUNCTION Fourfold (@a INT) RETURNS INT AS BEGIN RETURN dbo.Twice(dbo.Twice(@a)) END
GO
EXEC sp_babelfish_volatility 'Fourfold', 'immutable'
GO
CREATE TABLE T (
  Id INT PRIMARY KEY CHECK (dbo.Known(Id) = 1), Zip CHAR(2) CHECK (Zip LIKE '[0-9][0-9]'), Padded NCHAR(3),
  Code VARCHAR(9) COLLATE Latin1_General_CS_AS, Four AS dbo.Fourfold(Id) PERSISTED,
  Kind AS CASE WHEN Code LIKE '[0-9]%' THEN 1 WHEN Code LIKE '\%' THEN 2 ELSE 0 END PERSISTED)
CREATE UNIQUE INDEX Lettered ON T (Zip) WHERE Code NOT LIKE '[0-9]%'
INSERT T (Id, Zip, Padded, Code) VALUES (1, '12', N'新', '7up'), (2, '12', N'a', '\a'), (3, '12', NULL, '8')
DELETE Ref WHERE Code = 3
GO
"""


@pytest.fixture
def unlinked(babelfish_installation, lab):
    return BabelfishPair(lab, babelfish_installation)


def test_expressions_mean_what_they_meant_to_the_client(babelfish):
    babelfish.pub_tds.sql("CREATE DATABASE shop")
    babelfish.pub_tds.sql(TSQL_TABLE + "UPDATE T SET Code = '9', Zip = '34' WHERE Id = 2", "shop")
    babelfish.converge()
    # A new worker has no logical database.
    babelfish.disable()
    babelfish.enable()
    babelfish.pub_tds.sql("DELETE T WHERE Id = 1\nINSERT T (Id, Zip, Code) VALUES (1, '56', '\\')", "shop")
    babelfish.converge()
    assert babelfish.sub_tds.sql("SELECT Four, Kind FROM T ORDER BY Id", "shop").split() == ["4|2", "8|1", "12|1"]
    assert "ERROR:" not in babelfish.sub.node.log()


def test_plain_tables_keep_postgresql_rules(unlinked):
    pair = unlinked.start()
    pair.pub_tds.sql(TSQL_TABLE)
    pair.pub.sql(
        """CREATE TABLE public.p (
             a text PRIMARY KEY CHECK (a LIKE '[0-9]%'), b bool GENERATED ALWAYS AS (a LIKE '%\\_') STORED);
           BEGIN;
           INSERT INTO p (a) VALUES ('[0-9]_');
           DELETE FROM master_dbo.t WHERE id = 3;
           INSERT INTO p (a) VALUES ('[0-9]x');
           COMMIT"""
    )
    pair.converge()
    assert pair.sub.column('SELECT b FROM p ORDER BY a COLLATE "C"') == [True, False]


def test_initial_copy(unlinked):
    unlinked.pub_tds.sql(TSQL_TABLE)
    unlinked.sub_tds.sql(TSQL_TABLE + "DELETE T\nDELETE Ref")
    unlinked.start().converge()
    assert "ERROR:" not in unlinked.sub.node.log()


@pytest.mark.parametrize("streaming", ["on", "parallel"])
def test_streamed_transaction(unlinked, streaming):
    unlinked.pub.node.configure(logical_decoding_work_mem="64kB")
    unlinked.pub.node.restart()
    pair = unlinked.start(options=f"streaming = {streaming}")
    pair.pub_tds.sql(
        """CREATE TABLE T (Id INT PRIMARY KEY, Zip CHAR(2) CHECK (Zip LIKE '[0-9][0-9]'))
           INSERT T SELECT n, '12' FROM generate_series(1, 2000) AS s (n)"""
    )
    pair.converge()
    assert pair.pub.wait_for("SELECT stream_txns > 0 FROM pg_stat_replication_slots")


@scripts(
    """
== rowversion without a key
CREATE TABLE T (Id INT, Name VARCHAR(9), Version ROWVERSION)
CREATE INDEX ix ON T (Id, Version)
== computed primary key
CREATE TABLE T (Id INT, Name VARCHAR(9), Code AS Id * 10 + ASCII(Name) + DATALENGTH(Name) PERSISTED PRIMARY KEY)
== no key
CREATE TABLE T (Id INT, Name VARCHAR(9))
== no key, but an index
CREATE TABLE T (Id INT, Name VARCHAR(9))
CREATE INDEX ix ON T (Name)
"""
)
def test_changes_reach_the_right_row(unlinked, script):
    pair = unlinked.start()
    pair.pub_tds.sql(
        ROWVERSIONS
        + script
        + """
        GO
        INSERT T (Id, Name) VALUES (1, 'abc'), (1, 'abc '), (1, 'ABC'), (2, 'x')
        UPDATE T SET Id = 50 WHERE ASCII(Name) = 65
        DELETE T WHERE DATALENGTH(Name) = 4
        UPDATE T SET Id = Id + 100"""
    )
    pair.catch_up()
    rows = pair.sub_tds.sql("SELECT Id, Name + '.' FROM T ORDER BY Id")
    assert rows.splitlines() == ["101|abc.", "102|x.", "150|ABC."]


def test_one_instant_at_two_offsets(unlinked):
    pair = unlinked.start()
    pair.pub_tds.sql(
        """CREATE TABLE T (At DATETIMEOFFSET, V SQL_VARIANT)
           INSERT T (At) VALUES ('2020-01-01 12:00 +00:00'), ('2020-01-01 13:00 +01:00')
           INSERT T (V) VALUES (CAST(1 AS INT))
           INSERT T (V) VALUES (CAST(1 AS SMALLINT))
           DELETE T WHERE CAST(At AS VARCHAR(40)) LIKE '%13:00%' OR SQL_VARIANT_PROPERTY(V, 'BaseType') = 'smallint'"""
    )
    pair.converge()
    assert pair.sub_tds.sql("SELECT SQL_VARIANT_PROPERTY(V, 'BaseType') FROM T WHERE V IS NOT NULL") == "int"


def test_smalldatetime_keeps_its_seconds(unlinked):
    table = "CREATE TYPE Moment FROM SMALLDATETIME\nGO\nCREATE TABLE T (A SMALLDATETIME, B Moment)\n"
    row = "INSERT T VALUES (CAST('2000-10-10 12:34' AS SMALLDATETIME) + 0.11, CAST(2.001 AS SMALLDATETIME))\n"
    unlinked.pub_tds.sql(table + row)
    unlinked.sub_tds.sql(table)
    unlinked.start().converge()
    unlinked.pub_tds.sql(row + "UPDATE T SET B = B + 1")
    unlinked.converge()
    assert unlinked.sub.column("SELECT a::text FROM master_dbo.t") == ["2000-10-10 15:12:24"] * 2


def test_alias_types_keep_their_lengths(unlinked):
    pair = unlinked.start()
    pair.pub_tds.sql(
        """CREATE TYPE Code FROM NCHAR(3)
           GO
           CREATE TABLE T (Name SYSNAME, Padded Code)
           INSERT T VALUES (REPLICATE(N'😀', 128), N'新')"""
    )
    pair.converge()


def test_first_day_of_the_week_is_the_writers(unlinked):
    pair = unlinked.start()
    pair.pub_tds.sql(
        """CREATE TABLE T (Id INT PRIMARY KEY, D DATE DEFAULT '2020-01-01', W AS DATEPART(weekday, D) PERSISTED)
           CREATE TABLE Other (Id INT PRIMARY KEY)
           SET DATEFIRST 1
           INSERT T (Id) VALUES (1)
           INSERT Other VALUES (1)
           BEGIN TRAN
           SET DATEFIRST 2
           SAVE TRAN s
           INSERT T (Id) VALUES (9)
           ROLLBACK TRAN s
           INSERT T (Id) VALUES (2)
           SET DATEFIRST 7
           INSERT T (Id) VALUES (3)
           SET DATEFIRST 3
           INSERT T (Id) VALUES (4)
           INSERT T (Id) VALUES (5)
           COMMIT"""
    )
    pair.pub_tds.sql("INSERT T (Id) VALUES (6)")
    pair.converge()
    assert pair.sub_tds.sql("SELECT W FROM T ORDER BY Id").split() == ["3", "2", "4", "1", "1", "4"]
    assert pair.pub.value("SELECT count(*) FROM ddlrepl.ddl_events WHERE ddl_text ~ 'first day'") == 4


def test_check_of_the_subscriber_still_holds(unlinked):
    pair = unlinked.start()
    pair.pub_tds.sql("CREATE TABLE T (Zip CHAR(2))")
    pair.catch_up()
    pair.sub_tds.sql("ALTER TABLE T ADD CONSTRAINT Digits CHECK (Zip LIKE '[0-9][0-9]')")
    pair.pub_tds.sql("INSERT T VALUES ('12')\nGO\nINSERT T VALUES ('ab')")
    with pytest.raises(Stuck, match="digits"):
        pair.catch_up()
    assert pair.sub_tds.sql("SELECT * FROM T") == "12"


def test_warning_reaches_a_tds_client(unlinked):
    messages = unlinked.start().pub_tds.messages("CREATE TABLE T (Document XML)")
    assert "has no key, so it rejects UPDATE and DELETE" in messages and "Add a primary key" in messages
