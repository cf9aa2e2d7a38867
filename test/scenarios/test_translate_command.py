"""clone, diff and switchover, from Babelfish to stock PostgreSQL."""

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
    assert (kinds.count("column"), len(kinds)) == (1, 13)  # The column is of sql_variant.
    assert pair.sub.value("SELECT obj_description('heap'::regclass)") == "No key"
    pair.tsql(
        """DELETE Heap WHERE ASCII(Name) = 65; ALTER TABLE Parts DROP CONSTRAINT Owned; DROP INDEX ByCode ON Parts
           EXEC sp_rename 'Heap.Name', 'Title', 'COLUMN'; DROP VIEW OnTop; UPDATE Every SET C0 = 0"""
    )
    converge(pair)
    diff(pair, "--data", "--live")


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
    ]


def test_clone_into_stock_postgresql_asks_for_translation(unpublished):
    unpublished.publish()
    assert "translate => true" in clone(unpublished, status=2).stderr


def test_switchover(unpublished):
    pair = cloned(unpublished, SHOP + "CREATE PROCEDURE Tidy AS DELETE Heap")
    assert "Leave out --reverse" in switchover(pair, "--reverse", status=2).stderr
    pair.tsql("INSERT Every (C15) VALUES ('last')")
    assert "untranslated procedure shop_dbo.tidy()" in switchover(pair).stderr
    pair.tds.fails("INSERT Heap (Name) VALUES ('late')", "shop")

    # The copy does not need ddlrepl any more.
    pair.sub.sql("DROP EXTENSION ddlrepl")
    assert pair.sub.value("INSERT INTO every (c15) VALUES ('new') RETURNING id") == 3
    assert pair.sub.column("SELECT name FROM a") == ["A", "A"]
