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
