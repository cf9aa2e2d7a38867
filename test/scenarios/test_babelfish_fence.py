"""What a TDS client can and cannot do behind the fence."""

import pytest

from harness import SqlError
from harness.babelfish import start_babelfish

SET_UP = """
CREATE TABLE T (Id INT IDENTITY PRIMARY KEY, N INT)
INSERT T (N) VALUES (1), (2)
CREATE SEQUENCE S
CREATE TYPE List AS TABLE (N INT)
EXEC sys.babelfish_add_domain_mapping_entry 'EXAMPLE', 'example.internal'
GO
CREATE FUNCTION Both_ () RETURNS @r TABLE (N INT) AS BEGIN INSERT @r SELECT N FROM T RETURN END
GO
CREATE FUNCTION Long_ (@n INT) RETURNS VARCHAR(MAX) AS
BEGIN RETURN (SELECT STRING_AGG(CAST(NEWID() AS VARCHAR(MAX)), '') FROM generate_series(1, @n)) END
GO
CREATE PROCEDURE Sum_ @l List READONLY AS SELECT SUM(N) FROM @l
GO
CREATE PROCEDURE Write_ AS BEGIN INSERT T (N) VALUES (3) SELECT 1 END
"""

# Each with its result, or None where that differs from run to run.
READS = {
    "DECLARE @t TABLE (Id INT IDENTITY PRIMARY KEY, N INT) INSERT @t (N) SELECT N FROM T SELECT SUM(N) FROM @t": "3",
    "DECLARE @l List INSERT @l VALUES (4), (5) EXEC Sum_ @l": "9",
    "SELECT SUM(N) FROM dbo.Both_()": "3",
    "SELECT * INTO #t FROM T\nGO\nUPDATE #t SET N = T.N * 2 FROM T WHERE T.Id = #t.Id SELECT SUM(N) FROM #t": "6",
    """DROP TABLE IF EXISTS #t CREATE TABLE #t (N INT UNIQUE) CREATE INDEX I ON #t (N) ALTER TABLE #t ADD M INT
       GO
       INSERT #t (N) VALUES (1) DELETE #t TRUNCATE TABLE #t SELECT COUNT(*) FROM #t DROP TABLE #t""": "0",
    "CREATE TABLE #t (V VARCHAR(MAX)) INSERT #t SELECT dbo.Long_(500) FROM T SELECT COUNT(*) FROM #t": "2",
    """BEGIN TRAN CREATE TABLE #t (N INT PRIMARY KEY) INSERT #t VALUES (1)
       BEGIN TRY INSERT #t VALUES (1) END TRY BEGIN CATCH SELECT ERROR_NUMBER() END CATCH COMMIT""": "2627",
    "DECLARE c CURSOR FOR SELECT N FROM T ORDER BY N OPEN c FETCH c CLOSE c DEALLOCATE c": "1",
    "EXEC ('CREATE TABLE #t (N INT PRIMARY KEY) INSERT #t VALUES (7) SELECT N FROM #t')": "7",
    "EXEC sp_who": None,
    "EXEC sp_describe_first_result_set N'SELECT N FROM T'": None,
    "EXEC sp_tables EXEC sp_columns 'T' EXEC sp_helpdb EXEC sp_helpuser": None,
    "DBCC CHECKIDENT (T, NORESEED)": None,
}

WRITES = [
    "DBCC CHECKIDENT (T, RESEED, 100)",
    "SELECT NEXT VALUE FOR S",
    "TRUNCATE TABLE T",
    "SELECT * INTO U FROM T",
    "CREATE TABLE #t (N INT)\nGO\nDROP TABLE #t, T",
    "CREATE TABLE #t (N INT) INSERT #t EXEC Write_",
    "DECLARE @t TABLE (N INT) DELETE T OUTPUT deleted.N INTO @t",
    "DECLARE @t TABLE (N BIGINT) INSERT @t SELECT NEXT VALUE FOR S",
    "BEGIN TRAN CREATE TABLE #t (N INT) REVOKE CONNECT FROM clerk INSERT #t VALUES (1) COMMIT",
    "BEGIN TRAN EXEC ('CREATE TABLE #t (N INT)') REVOKE CONNECT FROM clerk COMMIT",
    "CREATE PARTITION FUNCTION F (INT) AS RANGE RIGHT FOR VALUES (1)",
    "EXEC sp_addextendedproperty 'Note', 'x'",
    "EXEC sp_rename 'T', 'U', 'OBJECT'",
    "EXEC sys.babelfish_truncate_domain_mapping_table",
]

TABLES = "SELECT oid FROM pg_class WHERE relpersistence <> 't' ORDER BY 1"
STATE = """
SELECT IDENT_CURRENT('T'), (SELECT SUM(N) FROM T), (SELECT COUNT(*) FROM sys.objects WHERE name IN ('T', 'U')),
  (SELECT COUNT(*) FROM sys.babelfish_domain_mapping), (SELECT COUNT(*) FROM sys.partition_functions)
"""


@pytest.fixture
def server(babelfish_installation, lab):
    database, tds = start_babelfish(lab, babelfish_installation)
    database.sql("CREATE EXTENSION ddlrepl")
    tds.sql(SET_UP + "GO\nCREATE LOGIN clerk WITH PASSWORD = 'a-test' CREATE USER clerk FOR LOGIN clerk")
    database.sql("SELECT ddlrepl.fence()")
    return database, tds


def outcome_of(tds, script):
    try:
        return tds.sql(script)
    except SqlError as error:
        return f"error: {error.message}"


def test_reads_go_on(server):
    database, tds = server
    before = database.column(TABLES)
    outcomes = {script: outcome_of(tds, script) for script in READS}
    wrong = {
        script: outcome
        for script, outcome in outcomes.items()
        if outcome.startswith("error") or READS[script] not in (None, outcome)
    }
    assert wrong == {}
    assert database.column(TABLES) == before


def test_writes_are_refused(server):
    database, tds = server
    outcomes = {script: outcome_of(tds, script) for script in WRITES}
    assert {script: outcome for script, outcome in outcomes.items() if "is fenced" not in outcome} == {}
    assert tds.sql(STATE) == "2|3|1|1|0"
    database.sql("SELECT ddlrepl.unfence()")
    assert tds.sql("DBCC CHECKIDENT (T, RESEED, 100) WITH NO_INFOMSGS\nSELECT IDENT_CURRENT('T')") == "100"
