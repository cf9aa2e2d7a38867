"""What clone and diff have to know about Babelfish."""

import pytest

from command import clone, diff, differences
from harness import BabelfishPair
from test_babelfish_rows import TSQL_TABLE

SHOP = """
CREATE PARTITION FUNCTION ByTen (INT) AS RANGE RIGHT FOR VALUES (10)
CREATE PARTITION SCHEME Tens AS PARTITION ByTen ALL TO ([PRIMARY])
CREATE TABLE Parts (A INT, Zip CHAR(2) CHECK (Zip LIKE '[0-9][0-9]')) ON Tens (A);
INSERT Parts VALUES (1, '11'), (11, '22')
CREATE TABLE Things (A INT, Bits VARBINARY(4) DEFAULT 0x0A0B, Pair BINARY(2) DEFAULT 0x0C, Seen SMALLDATETIME,
                     Short NVARCHAR(5) DEFAULT N'a', Long NVARCHAR(50) CHECK (Long LIKE '99[0-9]%'))
INSERT Things (A, Seen) VALUES (1, CAST(2.001 AS SMALLDATETIME))
GO
CREATE TYPE Note FROM NVARCHAR(MAX)
CREATE TABLE Nulls (A NVARCHAR(MAX) DEFAULT NULL, B NVARCHAR(9) DEFAULT NULL, C VARCHAR(MAX) DEFAULT NULL,
                    D VARBINARY(MAX) DEFAULT NULL, E NCHAR(2) DEFAULT NULL, F BINARY(2) DEFAULT NULL,
                    G Note DEFAULT NULL,
                    H MONEY DEFAULT NULL, I TINYINT DEFAULT NULL, J NTEXT DEFAULT NULL, K SYSNAME NULL DEFAULT NULL,
                    L IMAGE DEFAULT NULL, M SMALLMONEY DEFAULT NULL, N DECIMAL(5, 2) DEFAULT NULL, O BIT DEFAULT NULL,
                    P NVARCHAR(MAX) DEFAULT 'a', Q Note DEFAULT N'a', R SYSNAME DEFAULT 'a', S MONEY DEFAULT '1',
                    CHECK (ISNULL(A, NULL) <> CAST(NULL AS NVARCHAR(MAX))))
GO
CREATE VIEW V AS SELECT ISNULL(Short, Long) AS Either FROM Things
GO
CREATE LOGIN boss WITH PASSWORD = 'a-test'
CREATE LOGIN clerk WITH PASSWORD = 'a-test'
ALTER SERVER ROLE sysadmin ADD MEMBER boss
CREATE USER clerk FOR LOGIN clerk
CREATE ROLE Payroll
ALTER ROLE Payroll ADD MEMBER clerk
"""


@pytest.mark.parametrize("mode", ["multi-db", "single-db"])
def test_clone_is_the_same_in_tsql(lab, babelfish_installation, mode):
    pair = BabelfishPair(lab, babelfish_installation, mode)
    pair.pub_tds.sql("CREATE DATABASE shop")
    pair.pub_tds.sql(TSQL_TABLE + SHOP, "shop")
    pair.publish(arguments="roles => true")
    clone(pair)
    diff(pair, "--data")

    pair.pub_tds.sql(
        """ALTER SERVER ROLE sysadmin DROP MEMBER boss
           ALTER ROLE Payroll DROP MEMBER clerk
           CREATE PARTITION FUNCTION ByHundred (INT) AS RANGE RIGHT FOR VALUES (100)
           CREATE TABLE More (A INT) ON Tens (A);
           INSERT More VALUES (1), (11)""",
        "shop",
    )
    diff(pair, "--data")
    members = "SELECT IS_SRVROLEMEMBER('sysadmin', 'boss'), IS_ROLEMEMBER('Payroll', 'clerk')"
    assert pair.sub_tds.sql(members, "shop") == "0|0"
    defaults = "BEGIN TRAN INSERT Things (A) VALUES (5) SELECT Bits, Pair FROM Things WHERE A = 5 ROLLBACK"
    assert pair.sub_tds.sql(defaults, "shop") == pair.pub_tds.sql(defaults, "shop")

    pair.sub_tds.sql("DROP PARTITION FUNCTION ByHundred", "shop")
    assert [found[1:3] for found in differences(pair)] == [("T-SQL partition function", "shop.ByHundred")]


@pytest.mark.parametrize("mode", ["multi-db", "single-db"])
def test_clone_then_streams(lab, babelfish_installation, mode):
    pair = BabelfishPair(lab, babelfish_installation, mode)
    pair.pub_tds.sql("CREATE DATABASE Shop\nGO\nCREATE LOGIN Clerk WITH PASSWORD = 'a-test'")
    pair.pub_tds.sql(
        """CREATE SCHEMA Sales
           GO
           CREATE TABLE Sales.Orders (Id int IDENTITY PRIMARY KEY, Name nvarchar(20) UNIQUE, Price money DEFAULT 1,
                                      Placed datetime DEFAULT GETDATE(), Anything sql_variant, Twice AS Id * 2)
           EXEC sp_babelfish_configure 'escape_hatch_rowversion', 'ignore'
           GO
           CREATE TABLE Stamped (Id int PRIMARY KEY, Version rowversion, A datetime2, B datetimeoffset, C varbinary(3),
                                 D uniqueidentifier, E bit, F nchar(2), G smallmoney, H tinyint, V sql_variant)
           INSERT Stamped (Id, A, B, C, D, E, F, G, H, V)
             VALUES (1, '2020-01-02', '2020-01-02 03:04 +05:00', 0x01, NEWID(), 1, N'é', 2, 3, 4)
           CREATE TYPE Ids AS TABLE (Id int)
           GO
           CREATE VIEW Sales.Names AS SELECT Name FROM Sales.Orders
           GO
           CREATE PROCEDURE Sales.Place @Name nvarchar(20) AS INSERT Sales.Orders (Name) VALUES (@Name)
           GO
           CREATE USER Clerk FOR LOGIN Clerk
           GRANT SELECT ON Sales.Orders TO Clerk
           EXEC sp_addextendedproperty 'Note', 'kept', 'schema', 'Sales'
           INSERT Sales.Orders (Name, Anything) VALUES (N'Zoë', CAST(7 AS int))""",
        "Shop",
    )
    pair.publish(arguments="roles => true")
    clone(pair, "--jobs=2")
    assert pair.sub_tds.sql("SELECT Name, Twice FROM Sales.Orders", "Shop", "Clerk", "a-test") == "Zoë|2"
    assert pair.sub_tds.sql("SELECT SQL_VARIANT_PROPERTY(Anything, 'BaseType') FROM Sales.Orders", "Shop") == "int"
    pair.pub_tds.sql("ALTER TABLE Sales.Orders ADD Note varchar(10)\nGO\nEXEC Sales.Place 'Ann'", "Shop")
    if mode == "multi-db":
        pair.pub_tds.sql("CREATE DATABASE Later\nGO\nUSE Later\nGO\nSELECT 1 AS One INTO T")
    assert diff(pair, "--data").stdout == "no differences\n"
    assert pair.sub_tds.sql("SELECT Name FROM Sales.Names ORDER BY 1", "Shop").split() == ["Ann", "Zoë"]
    pair.sub_tds.sql("EXEC sp_updateextendedproperty 'Note', 'lost', 'schema', 'Sales'", "Shop")
    assert [found[:2] for found in differences(pair)] == [("changed", "T-SQL property")]


def test_clone_with_mappings(lab, babelfish_installation):
    pair = BabelfishPair(lab, babelfish_installation)
    for database, name in ((pair.pub, "fast"), (pair.sub, "slow")):
        database.sql(f"CREATE TABLESPACE {name} LOCATION '{lab.workspace.folder()}'")
    pair.pub_tds.sql("CREATE TABLE T (Id INT) INSERT T VALUES (1) CREATE ROLE Readers GRANT SELECT ON T TO Readers")
    pair.pub.sql(
        """ALTER TABLE master_dbo.t SET TABLESPACE fast; CREATE ROLE reports; CREATE TABLE plain (id int);
           ALTER TABLE plain OWNER TO reports"""
    )
    pair.sub_tds.sql("CREATE ROLE Analysts")
    pair.publish(arguments="roles => true")
    clone(pair, "--map-tablespace=fast=slow", "--map-role=reports=bob", "--map-role=master_readers=master_analysts")

    assert pair.sub.value("SELECT tablespace FROM pg_tables WHERE tablename = 't'") == "slow"
    assert pair.sub.value("SELECT tableowner FROM pg_tables WHERE tablename = 'plain'") == "bob"
    may_read = "SELECT has_table_privilege('master_analysts', 'master_dbo.t', 'SELECT')"
    noted = "SELECT grantee::text FROM sys.babelfish_schema_permissions"
    assert pair.sub.value(may_read) and pair.sub.column(noted) == ["master_analysts"]
    pair.pub_tds.sql("REVOKE SELECT ON T FROM Readers")
    pair.catch_up()
    assert not pair.sub.value(may_read) and pair.sub.column(noted) == []
