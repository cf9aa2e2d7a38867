"""clone, diff and switchover, from Babelfish to stock PostgreSQL."""

import re

from command import clone, diff, differences, switchover
from test_translate import COLUMNS, NAMES, VALUES, converge, require_every_type
from test_translate_behaviour import UNTRANSLATABLE

SHOP = f"""
CREATE TYPE Code FROM VARCHAR(5) NOT NULL
CREATE PARTITION FUNCTION ByTen (INT) AS RANGE RIGHT FOR VALUES (10)
CREATE PARTITION SCHEME Tens AS PARTITION ByTen ALL TO ([PRIMARY])
GO
CREATE TABLE Every (Id INT IDENTITY PRIMARY KEY, {COLUMNS}, Version ROWVERSION)
INSERT Every ({NAMES}) VALUES ({VALUES})
CREATE TABLE Parts (A INT PRIMARY KEY, Code Code, Owner INT CONSTRAINT Owned REFERENCES Every) ON Tens (A);
CREATE INDEX ByCode ON Parts (Code)
INSERT Parts (A, Code, Owner) VALUES (1, 'a', 1), (11, 'b', NULL)
CREATE TABLE Heap (Name VARCHAR(5) CONSTRAINT Named CHECK (Name <> ''), Photo IMAGE, Size AS LEN(Name))
INSERT Heap VALUES ('a', 0x5C), ('A', 0x5C)
EXEC sp_addextendedproperty 'MS_Description', 'No key', 'schema', 'dbo', 'table', 'Heap'
GO
CREATE VIEW Z AS SELECT Name FROM Heap
GO
CREATE VIEW A AS SELECT UPPER(Name) AS Name FROM Z
GO
"""


def cloned(pair, script=SHOP):
    pair.tds.sql("CREATE DATABASE shop")
    pair.tsql(script)
    pair.publish(arguments="translate => true")
    clone(pair)
    return pair


def test_clone_goes_on_as_a_stream(unpublished):
    pair = cloned(unpublished, SHOP + UNTRANSLATABLE)
    converge(pair)
    require_every_type(pair, "every")
    kinds = [kind for kind, _ in pair.untranslated()]
    assert (kinds.count("column"), len(kinds)) == (1, 10)  # The column is of sql_variant.
    assert pair.sub.value("SELECT obj_description('heap'::regclass)") == "No key"
    pair.tsql(
        """DELETE Heap WHERE ASCII(Name) = 65; ALTER TABLE Parts DROP CONSTRAINT Owned; DROP INDEX ByCode ON Parts
           EXEC sp_rename 'Heap.Name', 'Title', 'COLUMN'; DROP VIEW OnTop; UPDATE Every SET C0 = 0"""
    )
    converge(pair)
    diff(pair, "--data", "--live")


def test_remains_of_an_interrupted_clone(unpublished):
    unpublished.publish(arguments="translate => true")
    unpublished.sub.sql("CREATE SCHEMA shop_dbo")
    assert "cannot be resumed.  Clone into a new database." in clone(unpublished, status=2).stderr


def test_diff_finds_what_differs(unpublished):
    pair = cloned(unpublished)
    pair.sub.sql(
        r"""UPDATE heap SET name = 'A'; UPDATE every SET c19 = '\x5c7800ff31';
            ALTER TABLE heap DROP CONSTRAINT named, ALTER photo SET NOT NULL; DROP VIEW a;
            ALTER TABLE parts DROP CONSTRAINT owned,
              ADD CONSTRAINT owned FOREIGN KEY (owner) REFERENCES every ON DELETE CASCADE;
            ALTER TABLE every ALTER c13 TYPE varchar(5) COLLATE "C", ADD own int"""
    )
    assert sorted(differences(pair, "--data")) == [
        ("changed", "column", "shop_dbo.every.c13", "collation"),
        ("changed", "column", "shop_dbo.heap.photo", "not null"),
        ("changed", "foreign key", "owned on shop_dbo.parts", "actions"),
        ("extra", "column", "shop_dbo.every.own"),
        ("missing", "check", "named on shop_dbo.heap"),
        ("missing", "view", "shop_dbo.a"),
        ("rows", "table", "shop_dbo.every", "row count"),
        ("rows", "table", "shop_dbo.heap", "row count"),
        ("rows", "view", "shop_dbo.z", "row count"),
    ]


def test_clone_into_stock_postgresql_asks_for_translation(unpublished):
    unpublished.publish()
    assert "translate => true" in clone(unpublished, status=2).stderr


def test_switchover(unpublished):
    pair = cloned(unpublished, SHOP + "CREATE PROCEDURE Tidy AS EXEC ('DELETE Heap')")
    assert "Leave out --reverse" in switchover(pair, "--reverse", status=2).stderr
    pair.tsql("INSERT Every (C15) VALUES ('last')")
    assert "untranslated procedure shop_dbo.tidy()" in switchover(pair).stderr
    pair.tds.fails("INSERT Heap (Name) VALUES ('late')", "shop")

    # The copy does not need ddlrepl any more.
    pair.sub.sql("DROP EXTENSION ddlrepl")
    assert pair.sub.value("INSERT INTO every (c15) VALUES ('new') RETURNING id") == 3
    assert pair.sub.column("SELECT name FROM a") == ["A", "A"]


VIEWS = """
CREATE TABLE T (Id INT PRIMARY KEY, R REAL, Name VARCHAR(9), Code CHAR(3), Photo VARBINARY(2), Due DATETIME, M MONEY)
INSERT T VALUES (1, 123456.78, 'a1', 'x', 0x5C00, '2020-01-01', 1), (2, NULL, 'A1 ', '', NULL, NULL, 0)
GO
CREATE VIEW Exact AS SELECT *, CAST(R AS DECIMAL(18, 2)) AS D, Due + 1 AS Later, TRY_CAST(Name AS INT) AS Tried
  FROM T WHERE Name LIKE '_[0-9]%'
GO
CREATE VIEW Spelled AS SELECT Name, COUNT(*) AS N FROM T GROUP BY Name
GO
CREATE VIEW Lucky AS SELECT NEWID() AS Token
GO
CREATE VIEW OnLucky AS SELECT Token FROM Lucky
GO
CREATE VIEW Failing AS SELECT Id / M AS Share FROM T
"""


def test_diff_compares_the_answers_of_views(unpublished):
    pair = cloned(unpublished, VIEWS)
    pair.sub.sql("UPDATE t SET id = 1 WHERE id = 1")  # Now the copy reads the other spelling of the name first.
    for arguments in (["--data"], ["--data", "--live"]):
        warnings = diff(pair, *arguments).stderr
        assert re.findall(r"answers of view shop_dbo.(\w+)", warnings) == ["failing", "lucky", "onlucky"]

    definition = pair.sub.value("SELECT pg_get_viewdef('exact')").replace("ddlrepl_tsql.real_to_numeric", "")
    pair.sub.sql(f"CREATE OR REPLACE VIEW exact AS {definition}")
    diff(pair)
    for arguments in (["--data"], ["--data", "--live"]):
        assert differences(pair, *arguments) == [("rows", "view", "shop_dbo.exact", "row count")]
    diff(pair, "--data", "--ignore", "shop_dbo.exact")
    assert pair.pub.fails("SELECT ddlrepl.view_answers('shop_dbo.exact')").sqlstate == "0A000"
    assert pair.pub.fails("SELECT * FROM ddlrepl.view_answers('shop_dbo.t') t (a int)").sqlstate == "42809"
    assert pair.pub.fails("SELECT * FROM ddlrepl.view_answers('shop_dbo.exact') t (a int)").sqlstate == "42804"
