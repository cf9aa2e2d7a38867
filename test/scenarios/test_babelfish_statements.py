"""Each kind of T-SQL statement converges, in both migration modes and on both routes of replay."""

import pytest

from harness import BabelfishPair
from harness.cases import scripts
from test_babelfish import TABLE, with_shop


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
