"""T-SQL over TDS between two Babelfish servers."""

import re

import pytest

from harness import BabelfishPair
from harness.cases import scripts

TABLE = "CREATE TABLE T (Id INT PRIMARY KEY, Name VARCHAR(10))\nINSERT T VALUES (1, 'a'), (2, 'b')\nGO\n"
CLERK = "CREATE LOGIN clerk WITH PASSWORD = 'open sesame'\nCREATE USER Clerk FOR LOGIN clerk\nGO\n"
PG_TSQL = "SET babelfishpg_tsql.sql_dialect = tsql;"


def with_shop(pair):
    pair.pub_tds.sql("CREATE DATABASE shop")
    return pair


@pytest.fixture
def shop(babelfish):
    """A streaming pair with the logical database shop, in each migration mode."""
    return with_shop(babelfish)


@pytest.fixture
def unlinked(babelfish_installation, lab):
    return BabelfishPair(lab, babelfish_installation)


@scripts(
    """
== truncation
CREATE TABLE Emptied (Id INT IDENTITY PRIMARY KEY, N INT)
INSERT Emptied (N) VALUES (1), (2)
TRUNCATE TABLE Emptied
INSERT Emptied (N) VALUES (3)
== tables, constraints and indexes
CREATE SCHEMA [Big Sales]
GO
CREATE TABLE [Big Sales].[Order Line] (
  Id INT IDENTITY(5, 5) CONSTRAINT PK_Line PRIMARY KEY CLUSTERED, Owner SYSNAME DEFAULT 'x', Bits VARBINARY(4),
  Price MONEY CHECK (Price > 0), Twice AS Price * 2 PERSISTED, T INT REFERENCES T (Id)) ON [PRIMARY]
INSERT [Big Sales].[Order Line] (Price, Bits, T) VALUES (1.5, 0x00FF, 1)
CREATE UNIQUE NONCLUSTERED INDEX ByPrice ON [Big Sales].[Order Line] (Price DESC) INCLUDE (Bits)
CREATE INDEX Gone ON [Big Sales].[Order Line] (T)
DROP INDEX Gone ON [Big Sales].[Order Line]
ALTER TABLE T ADD A INT
ALTER TABLE T ADD B NVARCHAR(MAX) DEFAULT N'新'
ALTER TABLE T ADD CONSTRAINT DF_A DEFAULT 7 FOR A
ALTER TABLE T DROP COLUMN Name
CREATE TABLE Keyless (N INT)
INSERT Keyless VALUES (1), (1)
UPDATE Keyless SET N = 2
CREATE TABLE ATableWhoseNameIsMuchLongerThanTheSixtyThreeBytesThatPostgreSQLAllowsForOne (N INT)
== views and routines come and go
CREATE VIEW V AS /* kept */ SELECT TOP 1 Id FROM T ORDER BY Id
GO
CREATE FUNCTION Inline1 (@a INT) RETURNS TABLE AS RETURN SELECT Id FROM T WHERE Id > @a
GO
CREATE TRIGGER Tr ON T INSTEAD OF DELETE AS PRINT 'no'
GO
CREATE TRIGGER Gone ON T AFTER INSERT AS PRINT 'yes'
GO
DISABLE TRIGGER Tr ON T
DROP TRIGGER Gone
DROP VIEW V
DROP PROCEDURE IF EXISTS Absent
EXEC ('CREATE VIEW V AS SELECT Name FROM T')
EXEC ('CREATE FUNCTION F () RETURNS INT AS BEGIN RETURN 1 END')
EXEC sp_babelfish_volatility 'F', 'immutable'
== procedure is altered
CREATE PROCEDURE dbo.P @a INT AS SELECT @a
GO
GRANT EXECUTE ON P TO guest
EXEC sp_addextendedproperty 'Note', 42, 'schema', 'dbo', 'procedure', 'P'
GO
ALTER PROCEDURE P @a INT AS SELECT @a + 1
GO
ALTER PROC dbo.P @a INT, @b VARCHAR(5) = 'x' AS SELECT @b
GO
BEGIN TRAN
EXEC ('ALTER PROCEDURE P AS SELECT 0')
ROLLBACK
== DDL inside a procedure
CREATE PROCEDURE Archive @n INT AS BEGIN
  DECLARE @bag TABLE (n INT)
  CREATE TABLE #work (Id INT, Name VARCHAR(10))
  INSERT #work SELECT * FROM T
  SELECT * INTO #more FROM T
  CREATE INDEX ix ON #work (Id)
  ALTER TABLE #work ADD X INT
  SELECT id, name INTO Archived FROM #work WHERE Id > @n
  CREATE INDEX ix ON Archived (Name)
END
GO
EXEC Archive 1
== new columns
ALTER TABLE T ADD Seq INT IDENTITY(3, 3)
ALTER TABLE T ADD Day1 DATETIME NOT NULL DEFAULT GETDATE()
ALTER TABLE T ADD Utc DATETIMEOFFSET DEFAULT SYSDATETIMEOFFSET()
ALTER TABLE T ADD Token UNIQUEIDENTIFIER DEFAULT NEWID()
ALTER TABLE T ADD Who NVARCHAR(50) DEFAULT SUSER_NAME()
ALTER TABLE T ADD Stamp VARBINARY(20) DEFAULT CAST(APP_NAME() AS VARBINARY(20))
ALTER TABLE T ALTER COLUMN Name NVARCHAR(20)
== literals of binary types and sql_variant
ALTER TABLE T ADD A SQL_VARIANT DEFAULT 'text'
ALTER TABLE T ADD B SQL_VARIANT DEFAULT GETDATE()
ALTER TABLE T ADD C VARBINARY(9) DEFAULT 0x0A0B CHECK (C <> CONVERT(VARBINARY(9), 'abcd'))
GO
CREATE VIEW V AS SELECT CAST('abcd' AS BINARY(4)) AS B, CAST('a' AS SQL_VARIANT) AS V
== types and sequences
CREATE TYPE Code FROM VARCHAR(5) NOT NULL
CREATE TYPE Batch AS TABLE (a INT PRIMARY KEY)
CREATE TYPE Gone AS TABLE (a INT)
CREATE SEQUENCE S AS INT START WITH 5
ALTER SEQUENCE S INCREMENT BY 2
DROP TYPE Gone
== renames and properties
CREATE VIEW V AS SELECT 1 AS One
GO
CREATE PROCEDURE P AS SELECT 1
GO
EXEC sp_addextendedproperty 'Note', N'it''s 新', 'schema', 'dbo', 'table', 'T', 'column', 'Name'
EXEC sp_addextendedproperty 'Gone', 1
EXEC sp_updateextendedproperty @name = 'Gone', @value = 2.5
EXEC sp_addextendedproperty 'Empty'
EXEC sp_dropextendedproperty 'Gone'
EXEC sp_rename 'T.Name', 'Label', 'COLUMN'
EXEC sp_rename 'T', 'Things', 'OBJECT'
EXEC sp_rename 'V', 'W', 'OBJECT'
EXEC sp_rename 'P', 'Q', 'OBJECT'
GO
INSERT Things VALUES (3, 'c')
== users, roles and grants
CREATE LOGIN clerk WITH PASSWORD = 'open sesame', DEFAULT_DATABASE = shop
CREATE LOGIN gone WITH PASSWORD = 'open sesame'
CREATE USER Clerk FOR LOGIN clerk
CREATE USER Gone FOR LOGIN gone
EXEC sp_addrole 'Readers'
EXEC sp_addrolemember 'Readers', 'Clerk'
CREATE ROLE Writers
ALTER ROLE Writers ADD MEMBER Gone
EXEC sp_droprolemember 'Writers', 'Gone'
ALTER ROLE Writers WITH NAME = Scribes
GRANT SELECT, UPDATE (Name) ON T TO Readers
GRANT SELECT, INSERT, EXECUTE ON SCHEMA::dbo TO Readers, Scribes
GRANT DELETE ON SCHEMA::dbo TO public
REVOKE SELECT ON SCHEMA::dbo FROM Readers
ALTER USER Clerk WITH DEFAULT_SCHEMA = guest
ALTER USER Clerk WITH NAME = Senior
DROP USER Gone
ALTER SERVER ROLE sysadmin ADD MEMBER gone
ALTER SERVER ROLE sysadmin DROP MEMBER gone
DROP LOGIN gone
ALTER LOGIN clerk DISABLE
== domain mappings
EXEC sys.babelfish_add_domain_mapping_entry 'old', 'old.example'
GO
EXEC sys.babelfish_truncate_domain_mapping_table
GO
EXEC sys.babelfish_add_domain_mapping_entry 'gone', 'gone.example'
EXEC sys.babelfish_add_domain_mapping_entry 'office', 'office.example'
EXEC sys.babelfish_remove_domain_mapping_entry 'gone'
GO
CREATE LOGIN [office\\clerk] FROM WINDOWS
== default schema is taken away
CREATE LOGIN clerk WITH PASSWORD = 'open sesame'
CREATE USER Clerk FOR LOGIN clerk WITH DEFAULT_SCHEMA = guest
ALTER USER Clerk WITH DEFAULT_SCHEMA = NULL
== table variable outlives a rollback
BEGIN TRAN
DECLARE @bag TABLE (n INT)
INSERT @bag VALUES (1)
ROLLBACK
INSERT T SELECT n + 10, 'c' FROM @bag
== drops of several objects, not all of which are sent
CREATE PROCEDURE P AS SELECT 1
GO
CREATE FUNCTION F () RETURNS INT AS BEGIN RETURN 1 END
GO
CREATE TABLE [Old Things] (N INT)
CREATE TABLE #work (N INT)
GRANT SELECT ON [Old Things] TO guest
GRANT EXECUTE ON P TO guest
EXEC sp_addextendedproperty 'Note', 1, 'schema', 'dbo', 'procedure', 'P'
GO
DROP PROCEDURE IF EXISTS Absent, P
DROP FUNCTION IF EXISTS dbo.F, dbo.Absent
DROP TABLE #work, [Old Things]
== what Babelfish changes without a statement
CREATE LOGIN clerk WITH PASSWORD = 'open sesame'
CREATE LOGIN boss WITH PASSWORD = 'open sesame'
CREATE USER clerk FOR LOGIN clerk
REVOKE CONNECT FROM clerk
BEGIN TRAN
GRANT CONNECT TO guest
SAVE TRAN s
GRANT CONNECT TO Clerk
ROLLBACK TRAN s
COMMIT
ALTER AUTHORIZATION ON DATABASE::shop TO boss
== database is dropped and made again
CREATE PARTITION FUNCTION F (INT) AS RANGE RIGHT FOR VALUES (10)
USE master
DROP DATABASE shop
CREATE DATABASE shop
GO
USE shop
CREATE TABLE T (Other INT)
INSERT T VALUES (1)
== partition functions of each kind of type
CREATE PARTITION FUNCTION Ints (INT) AS RANGE RIGHT FOR VALUES (20, -10, 1 + 1)
CREATE PARTITION FUNCTION [Some Texts] (NVARCHAR(5)) AS RANGE RIGHT FOR VALUES (N'it''s', N'新')
CREATE PARTITION FUNCTION Codes (CHAR(3)) AS RANGE RIGHT FOR VALUES ('a', 'bc')
CREATE PARTITION FUNCTION Amounts (DECIMAL(9, 2)) AS RANGE RIGHT FOR VALUES (1.5, 100)
CREATE PARTITION FUNCTION Prices (MONEY) AS RANGE RIGHT FOR VALUES (1.5)
CREATE PARTITION FUNCTION Floats (FLOAT) AS RANGE RIGHT FOR VALUES (0.1, 1e30)
CREATE PARTITION FUNCTION Times (DATETIME2) AS RANGE RIGHT FOR VALUES ('2020-01-02 03:04:05.678', SYSDATETIME())
CREATE PARTITION FUNCTION Days (DATE) AS RANGE RIGHT FOR VALUES ('2020-01-02')
CREATE PARTITION FUNCTION Bits (VARBINARY(4)) AS RANGE RIGHT FOR VALUES (0x0A, 0xFF00)
CREATE PARTITION FUNCTION Tokens (UNIQUEIDENTIFIER) AS RANGE RIGHT FOR VALUES (NEWID())
== partitioned tables
BEGIN TRAN
CREATE PARTITION FUNCTION F (INT) AS RANGE RIGHT FOR VALUES (10)
CREATE PARTITION SCHEME Tens AS PARTITION F ALL TO ([PRIMARY])
SAVE TRAN s
CREATE TABLE Undone (A INT) ON Tens (A);
ROLLBACK TRAN s
CREATE TABLE Early (A INT) ON Tens (A);
INSERT Early VALUES (1), (11)
DROP TABLE Early
DROP PARTITION SCHEME Tens
DROP PARTITION FUNCTION F
CREATE PARTITION FUNCTION F (INT) AS RANGE RIGHT FOR VALUES (5, 50)
CREATE PARTITION SCHEME Tens AS PARTITION F TO ([PRIMARY], [PRIMARY], [PRIMARY])
CREATE TABLE P (A INT, Zip CHAR(2) CHECK (Zip LIKE '[0-9][0-9]')) ON Tens (A);
COMMIT
CREATE INDEX ix ON P (Zip) ON Tens (A);
INSERT P VALUES (1, '11'), (11, '22'), (111, '33')
EXEC sp_rename 'P', 'Parts', 'OBJECT'
UPDATE Parts SET A = A * 10
CREATE PARTITION SCHEME Gone AS PARTITION F ALL TO ([PRIMARY])
DROP PARTITION SCHEME Gone
== full-text indexes
EXEC sp_babelfish_configure 'escape_hatch_fulltext', 'ignore'
GO
CREATE UNIQUE INDEX ix ON T (Id)
CREATE FULLTEXT INDEX ON T (Name) KEY INDEX ix
DROP FULLTEXT INDEX ON T
CREATE FULLTEXT INDEX ON dbo.T (Name) KEY INDEX ix
INSERT T VALUES (3, 'c d')
== what drivers ask
CREATE VIEW V AS SELECT table_name FROM INFORMATION_SCHEMA.TABLES
GO
EXEC sp_describe_first_result_set N'SELECT * FROM T'
== plans that are only shown
SET BABELFISH_SHOWPLAN_ALL ON
GO
CREATE TABLE Never (Id INT)
DROP TABLE T
== settings of the session
SET ANSI_NULLS OFF
SET QUOTED_IDENTIFIER OFF
SET ROWCOUNT 1
GO
CREATE PROCEDURE P AS SELECT "text"
GO
SELECT Name INTO Few FROM T
SET ANSI_NULLS ON
SET QUOTED_IDENTIFIER ON
GO
CREATE VIEW V AS SELECT "Id" FROM T
"""
)
@pytest.mark.parametrize("mode, route", [("multi-db", "worker"), ("single-db", "worker"), ("multi-db", "tds")])
def test_converges(babelfish_installation, lab, mode, route, script):
    pair = with_shop(BabelfishPair(lab, babelfish_installation, mode).start(route=route))
    pair.pub_tds.sql(TABLE + script, "shop")
    pair.converge()
    assert "ERROR:" not in pair.sub.node.log()
    assert route in pair.routes()


def test_roles_that_insert_exec_makes(unlinked):
    pair = unlinked.start()
    calls = [f"sp_addrole '{role}'" for role in ("Readers", "Big Writers", "Gone")]
    calls += [f"sp_addrolemember 'Readers', '{member}'" for member in ("Big Writers", "Gone")]
    calls += ["sp_droprolemember 'Readers', 'Gone'", "sp_droprole 'Gone'"]
    pair.pub_tds.sql("CREATE TABLE Sink (N INT)\n" + "\n".join(f"INSERT Sink EXEC {call}" for call in calls))
    pair.converge()
    assert pair.sub_tds.sql("SELECT IS_ROLEMEMBER('Readers', 'Big Writers')") == "1"
    # Babelfish logs this for any INSERT ... EXEC of a procedure that is written in C.
    assert all("TupleDesc reference leak" in line for line in pair.pub.node.new_trouble())


@pytest.mark.parametrize(
    "statement", ["INSERT T EXEC sp_addextendedproperty 'Note', 1", "CREATE SCHEMA S CREATE VIEW V AS SELECT 1 AS N"]
)
def test_what_cannot_be_sent_is_refused(unlinked, statement):
    pair = unlinked.start()
    assert "ddlrepl cannot replicate" in pair.pub_tds.fails(TABLE + statement).message
    pair.converge()


def test_event_is_readable(shop):
    shop.pub_tds.sql(
        TABLE + "CREATE INDEX ix ON dbo.T (Name)\nDROP INDEX ix ON dbo.T\nEXEC sp_rename 'T.Name', 'N', 'COLUMN'",
        "shop",
    )
    *_, dropped, renamed = shop.events()
    assert (dropped.ddl_text.lower(), dropped.dialect) == ("drop index ix on dbo.t", "tds")
    assert (dropped.logical_database, dropped.physical_schema) == ("shop", shop.physical("dbo"))
    assert dropped.role_name == shop.physical("dbo") and dropped.search_path.startswith(shop.physical("dbo"))
    assert dropped.context["settings"]["babelfishpg_tsql.quoted_identifier"] == "on"
    assert renamed.ddl_text == "EXEC sp_rename 'dbo.T.Name', 'N', 'COLUMN'"


@pytest.mark.parametrize("route", ["worker", "tds"])
def test_escape_hatches_of_the_subscriber_do_not_count(unlinked, route):
    unlinked.sub_tds.sql("EXEC sp_babelfish_configure 'escape_hatch_storage_options', 'strict', 'server'")
    pair = unlinked.start(route=route)
    pair.pub_tds.sql(
        """CREATE PARTITION FUNCTION F (INT) AS RANGE RIGHT FOR VALUES (10)
           GO
           CREATE PARTITION SCHEME Tens AS PARTITION F ALL TO ([PRIMARY])
           GO
           CREATE TABLE T (A INT, Name VARCHAR(9) SPARSE) ON Tens (A)"""
    )
    pair.converge()
    assert pair.routes() == [route] * 3


def test_capture_leaves_the_session_alone(shop):
    script = """CREATE TABLE N (Id INT IDENTITY(100, 1) PRIMARY KEY, V INT)
                INSERT N (V) VALUES (1), (2), (3)
                SELECT * INTO M FROM N
                SELECT @@ROWCOUNT, SCOPE_IDENTITY(), @@IDENTITY, @@TRANCOUNT"""
    assert shop.pub_tds.sql(script, "shop") == "3|102|102|0"


def test_statement_runs_as_its_author(shop):
    shop.pub_tds.sql(
        CLERK + "CREATE SCHEMA Desk AUTHORIZATION Clerk\nGO\nALTER USER Clerk WITH DEFAULT_SCHEMA = Desk", "shop"
    )
    script = "CREATE TABLE Mine (Id INT PRIMARY KEY)\nINSERT Mine VALUES (1)\nGO\nCREATE VIEW V AS SELECT * FROM Mine"
    shop.pub_tds.sql(script, "shop", "clerk", "open sesame")
    shop.converge()
    assert shop.sub.value("SELECT relowner::regrole::text FROM pg_class WHERE relname = 'mine'") == "shop_clerk"


def test_passwords_travel_as_verifiers(shop):
    hatch = "EXEC sp_babelfish_configure 'escape_hatch_login_old_password', 'ignore'\nGO\n"
    shop.pub_tds.sql(
        CLERK + hatch + "ALTER LOGIN clerk WITH PASSWORD = N'it''s sesame' OLD_PASSWORD = 'open sesame'", "shop"
    )
    shop.converge()
    assert shop.sub_tds.sql("SELECT USER_NAME()", "shop", "clerk", "it's sesame") == "Clerk"
    assert "sesame" not in str(shop.pub.query("TABLE ddlrepl.ddl_events")) + shop.pub.node.log() + shop.sub.node.log()


def test_logins_stay_local_unless_asked_for(unlinked):
    pair = with_shop(unlinked.start(roles=False))
    pair.pub_tds.sql(CLERK, "shop")
    assert "clerk" in pair.blocked().error
    pair.sub_tds.sql("CREATE LOGIN clerk WITH PASSWORD = 'another'")
    pair.converge()


def test_three_dialects_in_any_order(shop):
    dbo = shop.physical("dbo")
    shop.catch_up()
    worker = shop.worker_pid()
    for n in range(2):
        shop.pub_tds.sql(f"CREATE TABLE A{n} (Id INT PRIMARY KEY)\nGO\nCREATE VIEW V{n} AS SELECT * FROM A{n}", "shop")
        shop.pub.sql(
            f"SET ROLE {dbo}; {PG_TSQL} CREATE TABLE {dbo}.B{n} (Id INT IDENTITY PRIMARY KEY, Name NVARCHAR(5))"
        )
        shop.pub.sql(f"CREATE TABLE public.c{n} (id int PRIMARY KEY); ALTER TABLE {dbo}.b{n} ADD c text")
        shop.pub_tds.sql(f"ALTER TABLE B{n} ADD D INT\nINSERT B{n} (Name) VALUES ('x')", "shop")
    shop.converge()
    assert [event.dialect for event in shop.events()][-5:] == ["tds", "pg-tsql", "postgres", "postgres", "tds"]
    assert shop.worker_pid() == worker

    shop.pub.sql(f"SET ROLE {dbo}; {PG_TSQL} CREATE VIEW {dbo}.W AS SELECT TOP 1 Id FROM {dbo}.A0")
    shop.pub_tds.sql("CREATE VIEW X AS SELECT * FROM W", "shop")
    shop.converge()
    assert "ERROR:" not in shop.sub.node.log()


def test_many_databases_in_one_transaction(unlinked):
    pair = unlinked.start()
    script = "".join(f"CREATE DATABASE d{n}\nGO\nUSE d{n}\nGO\n{TABLE}" for n in range(3))
    pair.pub_tds.sql(f"BEGIN TRAN\nGO\n{script}USE d0\nALTER TABLE T ADD N INT\nCOMMIT")
    pair.converge()
    assert pair.sub_tds.sql("SELECT count(*) FROM T", "d1") == "2"


def test_application_works_after_a_cut_over(shop):
    shop.pub_tds.sql(
        """CREATE TABLE Sale (Id INT IDENTITY PRIMARY KEY, Amount MONEY)
           CREATE TABLE Audit (Id INT PRIMARY KEY)
           GO
           CREATE TRIGGER Watch ON Sale AFTER INSERT AS INSERT Audit SELECT Id FROM inserted
           GO
           CREATE PROCEDURE Sell @amount MONEY = 2 AS INSERT Sale VALUES (@amount)
           GO
           CREATE VIEW Total AS SELECT count(*) AS Sales FROM Audit
           GO
           EXEC Sell""",
        "shop",
    )
    shop.pub.sql("SELECT ddlrepl.sync_sequences()")
    shop.converge()
    shop.disable()
    assert shop.sub_tds.sql("EXEC Sell 3\nSELECT Sales FROM Total", "shop") == "2"
    source = "SELECT OBJECT_DEFINITION(OBJECT_ID('Sell'))\nSELECT name, type FROM sys.objects ORDER BY name"
    assert shop.sub_tds.sql(source, "shop") == shop.pub_tds.sql(source, "shop")


def test_select_into_with_identity(shop):
    script = """EXEC sp_babelfish_configure 'escape_hatch_identity_function', 'ignore'
                GO
                SELECT IDENTITY(INT, 10, 2) AS seq, name INTO Numbered FROM T
                DELETE Numbered WHERE seq = 10"""
    shop.pub_tds.sql(TABLE + script, "shop")
    shop.catch_up()
    assert shop.sub_tds.sql("SELECT seq, name, IDENT_INCR('Numbered') FROM Numbered", "shop") == "12|b|2"


def test_each_server_makes_its_own_rowversions(shop):
    hatch = "EXEC sp_babelfish_configure 'escape_hatch_rowversion', 'ignore'\nGO\n"
    shop.pub_tds.sql(TABLE + hatch + "ALTER TABLE T ADD V ROWVERSION\nGO\nSELECT * INTO U FROM T", "shop")
    shop.catch_up()
    assert all("rows of" in line for line in shop.differences() if re.match(r"[-+](?![-+])", line))
    assert shop.sub_tds.sql("SELECT count(V) FROM (SELECT * FROM T UNION ALL SELECT * FROM U) a", "shop") == "4"


@pytest.mark.parametrize("binary", ["true", "false"])
def test_sql_variant_keeps_its_type(unlinked, binary):
    pair = with_shop(unlinked.start(options=f"binary = {binary}"))
    pair.pub_tds.sql(
        """CREATE TABLE T (Id INT PRIMARY KEY, V SQL_VARIANT, B VARBINARY(4), D DATETIME2, M MONEY, N NVARCHAR(5))
           INSERT T VALUES (1, CAST(42 AS INT), 0xC0DE, '2020-01-02', 1.5, N'新')
           ALTER TABLE T ADD W SQL_VARIANT DEFAULT GETDATE()""",
        "shop",
    )
    pair.converge()
    types = "SELECT SQL_VARIANT_PROPERTY(V, 'BaseType'), SQL_VARIANT_PROPERTY(W, 'BaseType') FROM T"
    assert pair.sub_tds.sql(types, "shop") == "int|datetime"


def test_scope_of_one_schema(unlinked):
    for tds in (unlinked.pub_tds, unlinked.sub_tds):
        tds.sql("CREATE DATABASE shop")
    unlinked.publish("", "schemas => '{shop_dbo}'")
    unlinked.subscribe(owner="sa")
    unlinked.pub_tds.sql(TABLE + "EXEC sp_rename 'T', 'U', 'OBJECT'\nCREATE TABLE guest.Outside (Id INT)", "shop")
    unlinked.catch_up()
    assert unlinked.sub_tds.sql("SELECT name FROM sys.tables\nSELECT count(*) FROM U", "shop").split() == ["u", "2"]
    columns = "V SQL_VARIANT DEFAULT 'text', B VARBINARY(4) DEFAULT 0x0A0B"
    unlinked.pub_tds.sql(f"CREATE TABLE guest.Late (Id INT PRIMARY KEY, {columns})", "shop")
    unlinked.pub.sql("ALTER TABLE shop_guest.late SET SCHEMA shop_dbo")
    unlinked.catch_up()
    assert unlinked.sub_tds.sql("INSERT Late (Id) VALUES (1)\nSELECT * FROM Late", "shop") == "1|text|0a0b"


def test_subscriber_without_babelfish(unlinked, lab):
    pair = lab.link(unlinked.pub)
    pair.publish()
    pair.subscribe()
    unlinked.pub_tds.sql("CREATE TABLE T (Id INT)")
    assert "without Babelfish" in pair.blocked().error


def test_different_migration_modes(babelfish_installation, lab):
    pair = with_shop(BabelfishPair(lab, babelfish_installation, "multi-db", "single-db").start())
    assert "migration mode" in pair.blocked().error


def test_missing_database_and_user(unlinked):
    pair = with_shop(unlinked)
    pair.pub_tds.sql(CLERK, "shop")
    pair.start()
    pair.pub_tds.sql("CREATE ROLE Readers\nGO\nALTER ROLE Readers ADD MEMBER Clerk", "shop")
    assert 'logical database "shop" does not exist' in pair.blocked().error
    pair.sub_tds.sql("CREATE DATABASE shop")
    pair.sub.wait_for("SELECT error LIKE '%%clerk%%' FROM ddlrepl.status")
    pair.sub_tds.sql(CLERK, "shop")
    pair.converge(patient=True)


def test_owner_who_is_not_a_login(unlinked):
    unlinked.publish()
    unlinked.subscribe()
    status = with_shop(unlinked).blocked()
    assert "not a Babelfish login" in status.error and "OWNER TO" in status.hint
    unlinked.alter("OWNER TO sa")
    unlinked.converge(patient=True)


def test_error_in_tsql_stops_replay_until_it_is_overridden(unlinked):
    pair = with_shop(unlinked.start())
    pair.catch_up()
    pair.sub_tds.sql("CREATE VIEW V AS SELECT 2 AS N", "shop")
    pair.pub_tds.sql("CREATE VIEW V AS SELECT 1 AS N\nGO\n" + TABLE, "shop")
    status = pair.blocked()
    assert "already exists" in status.error
    pair.sub.query(
        "SELECT ddlrepl.override(%s, %s)", status.event_id, "DROP VIEW V EXEC ('CREATE VIEW V AS SELECT 1 AS N')"
    )
    pair.converge(patient=True)


def test_worker_is_stopped_in_the_middle_of_tsql(unlinked):
    pair = with_shop(unlinked.start())
    pair.pub_tds.sql(TABLE, "shop")
    pair.catch_up()
    holder = pair.sub.connect()
    holder.execute("BEGIN; LOCK shop_dbo.t")
    pair.pub_tds.sql("CREATE VIEW V AS SELECT * FROM T", "shop")
    pair.sub.wait_for("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted")
    holder.execute("COMMIT")
    pair.converge(patient=True)


def test_publish_needs_the_library_preloaded(unlinked):
    unlinked.pub.node.configure(shared_preload_libraries="babelfishpg_tds")
    unlinked.pub.node.restart()
    error = unlinked.pub.fails("CREATE EXTENSION ddlrepl; CREATE PUBLICATION p; SELECT ddlrepl.publish('p')")
    assert "shared_preload_libraries" in error.message
