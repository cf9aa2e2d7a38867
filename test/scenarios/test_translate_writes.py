"""A write on a translated copy stores what it would have stored on Babelfish, or is refused as it would have been."""

import contextlib
import os

import psycopg2
import pytest

from command import clone, differences
from harness import SqlError
from harness.programs import clean_environment, run
from manual import blocks
from test_translate import converge
from test_translate_command import cloned

# Values at the edges of each type, and just beyond them. A binary value is written as in T-SQL.
EDGES = {
    "TINYINT": ["0", "255", "256", "-1"],
    "Level": ["255", "256"],
    "MONEY": ["1.23455", "-1.23455", "922337203685477.5807", "922337203685477.5808", "-922337203685477.5809"],
    "SMALLMONEY": ["214748.3647", "214748.3648", "-214748.3648", "-214748.3649"],
    "DECIMAL(4, 2)": ["1.005", "99.994", "99.995"],
    "BINARY(3)": ["0x01", "0x010203", "0x01020304"],
    "Digest": ["0x5C", "0x010203"],
    "VARBINARY(2)": ["0x01", "0x0100", "0x010000"],
    "CHAR(3)": ["'a'", "'abc  '", "'abcd'"],
    "VARCHAR(3)": ["'a '", "'abc  '", "'abcd'"],
    "DATETIME": [
        "'1753-01-01'",
        "'1752-12-31 23:59:59.997'",
        "'2020-01-01 10:00:00.001'",
        "'9999-12-31 23:59:59.998'",
        "'9999-12-31 23:59:59.999'",
    ],
    "SMALLDATETIME": [
        "'2020-01-01 10:00:29.998'",
        "'2020-01-01 10:00:29.999'",
        "'1980-12-31 23:59:29.998'",
        "'1980-12-31 23:59:29.999'",
        "'1899-12-31 23:59:29.998'",
        "'1899-12-31 23:59:29.999'",
        "'2079-06-06 23:59:29.998'",
        "'2079-06-06 23:59:29.999'",
    ],
    "DATETIME2(1)": ["'2020-01-01 10:00:00.25'", "'0001-01-01'", "'10000-01-01'"],
}


def test_a_column_takes_what_it_takes_on_babelfish(translated):
    translated.tsql("CREATE TYPE Level FROM TINYINT; CREATE TYPE Digest FROM BINARY(2)")
    translated.tsql(f"CREATE TABLE T (Id INT, {', '.join(f'[C {n}] {name}' for n, name in enumerate(EDGES))})")
    cases = list(enumerate((f'"c {n}"', value) for n, values in enumerate(EDGES.values()) for value in values))
    with contextlib.suppress(SqlError):
        translated.tsql("\nGO\n".join(f"INSERT T (Id, {column}) VALUES ({n}, {value})" for n, (column, value) in cases))
    converge(translated)
    wanted = translated.sub.column("SELECT t::text FROM t ORDER BY id")
    assert len(cases) / 2 < len(wanted) < len(cases)

    for write in (
        "INSERT INTO t (id, {1}) VALUES ({0}, {2})",
        "INSERT INTO t VALUES ({0}); UPDATE t SET {1} = {2} WHERE id = {0}",
    ):
        translated.sub.query("DELETE FROM t")
        for number, (column, value) in cases:
            with contextlib.suppress(psycopg2.DataError, psycopg2.errors.CheckViolation):
                translated.sub.query(write.format(number, column, rf"'\x{value[2:]}'" if "0x" in value else value))
        assert translated.sub.column("SELECT t::text FROM t ORDER BY id") == wanted


def test_rules_follow_their_column_and_leave_the_publishers_rows_alone(translated):
    long_name = "é" * 31
    translated.tsql(
        f"""CREATE TABLE T (Id INT PRIMARY KEY, Y TINYINT, Gone BINARY(2), Price SMALLMONEY, [{long_name}] TINYINT)
            INSERT T (Id, Price) VALUES (1, 200000); UPDATE T SET Price = Price * 2
            EXEC sp_rename 'T.Y', 'Z', 'COLUMN'; EXEC sp_rename 'T', 'U', 'OBJECT'; ALTER TABLE U DROP COLUMN Gone"""
    )
    converge(translated)
    assert translated.sub.value("UPDATE u SET z = 1 RETURNING price") == 400000
    error = translated.sub.fails("UPDATE u SET z = 256")
    assert (error.sqlstate, error.message) == (
        "23514",
        'value for column "z" of relation "u" violates the limits of type tinyint',
    )
    translated.tsql("ALTER TABLE U ALTER COLUMN Z SMALLINT")
    translated.catch_up()
    translated.sub.sql("UPDATE u SET z = 256; ALTER TABLE u DISABLE TRIGGER price_tsql_limit")
    assert differences(translated) == [("changed", "column rule", "price_tsql_limit on shop_dbo.u", "disabled")]


def test_rowversion_goes_on_above_the_publishers(unpublished):
    pair = cloned(unpublished, "CREATE TABLE T (N INT, Version ROWVERSION NOT NULL); INSERT T (N) VALUES (1)")
    pair.tsql("INSERT T (N) VALUES (2)")
    converge(pair)
    pair.sub.sql("GRANT USAGE ON SCHEMA shop_dbo TO alice; GRANT ALL ON t TO alice")
    versions = [max(pair.sub.column("SELECT encode(version, 'hex') FROM t"))]
    for write in ("INSERT INTO t VALUES (3)", "UPDATE t SET n = 1 WHERE n = 1", r"INSERT INTO t VALUES (4, '\x00')"):
        versions.append(pair.sub.sql(f"{write} RETURNING encode(version, 'hex')", user="alice"))
    assert versions == sorted(set(versions)) and {len(version) for version in versions} == {16}


KEYS = """
CREATE TABLE P (Code VARCHAR(5) PRIMARY KEY, Name NVARCHAR(9), Digest VARBINARY(4) UNIQUE)
CREATE UNIQUE INDEX ByName ON P (Name) WHERE Name IS NOT NULL
CREATE TABLE C (Code VARCHAR(5)); CREATE TABLE D (Code CHAR(5) REFERENCES P ON DELETE SET NULL ON UPDATE CASCADE)
INSERT P VALUES ('a', 'x', 0x01); INSERT C VALUES ('A '); INSERT D VALUES ('a')
ALTER TABLE C ADD CONSTRAINT Owned FOREIGN KEY (Code) REFERENCES P ON DELETE CASCADE ON UPDATE CASCADE
"""


def require_keys_to_ignore_padding(copy):
    for row, sqlstate in [
        ("p (code) VALUES ('a ')", "23505"),
        ("p VALUES ('b', 'X ')", "23505"),
        (r"p VALUES ('b', NULL, '\x0100')", "23505"),
        ("c VALUES ('b')", "23503"),
    ]:
        assert copy.fails(f"INSERT INTO {row}").sqlstate == sqlstate
    assert copy.value("SELECT bool_and(convalidated) FROM pg_constraint WHERE contype = 'f'")
    copy.sql("INSERT INTO c VALUES ('a  '); INSERT INTO p (code) VALUES ('a') ON CONFLICT (code) DO NOTHING")
    assert copy.sql("BEGIN; UPDATE p SET code = 'z'; TABLE c; TABLE d; ROLLBACK").split() == ["z", "z", "z"]
    assert copy.sql("DELETE FROM p; SELECT count(*) FROM c; SELECT count(code) FROM d").split() == ["0", "0"]


@pytest.mark.parametrize("way", ["stream", "clone"])
def test_keys_ignore_padding(unpublished, way):
    if way == "clone":
        cloned(unpublished, KEYS)
    else:
        unpublished.start().tsql(KEYS)
        unpublished.tsql(
            """ALTER TABLE P ALTER COLUMN Code VARCHAR(9); ALTER TABLE C ALTER COLUMN Code VARCHAR(9)
               EXEC sp_rename 'C', 'E', 'OBJECT'; EXEC sp_rename 'E', 'C', 'OBJECT'
               CREATE TABLE N (V VARCHAR(5) UNIQUE, I INT UNIQUE); INSERT N VALUES ('1', 2)
               ALTER TABLE N ALTER COLUMN V INT; ALTER TABLE N ALTER COLUMN I VARCHAR(5)"""
        )
    converge(unpublished)
    require_keys_to_ignore_padding(unpublished.sub)


def test_keys_ignore_padding_after_a_clone_or_a_restore_of_the_copy(unpublished, lab):
    copy = cloned(unpublished, KEYS).sub
    copy.sql(f"DROP SUBSCRIPTION {unpublished.subscription}; DROP EXTENSION ddlrepl")
    onward = lab.link(copy, lab.database(lab.node(lab.subscriber.installation)))
    onward.publish()
    clone(onward)

    restored, folder = lab.database(lab.subscriber), lab.workspace.folder()
    installation = lab.subscriber.installation
    installation.run("pg_dump", "-Fc", "--no-publications", "-N", "ddlrepl", "-f", folder / "shop.dump", copy.dsn)
    environment = clean_environment() | {"NEW": restored.dsn, "PATH": f"{installation.bindir}:{os.defpath}"}
    (recipe,) = blocks("docs/translation.md", "sh")
    run(["sh", "-ec", recipe], cwd=folder, env=environment)
    for database in onward.sub, restored:
        database.sql(f"ALTER DATABASE {database.name} SET search_path = shop_dbo")
        database.close()
        require_keys_to_ignore_padding(database)


def test_partitioned_table_has_the_rules(translated):
    translated.tsql(
        """CREATE PARTITION FUNCTION ByDay (SMALLDATETIME) AS RANGE RIGHT FOR VALUES ('2020-01-01')
           CREATE PARTITION SCHEME Days AS PARTITION ByDay ALL TO ([PRIMARY])
           CREATE TABLE T (Code VARCHAR(5), Day SMALLDATETIME, Y TINYINT, PRIMARY KEY (Code, Day)) ON Days (Day);
           CREATE PARTITION FUNCTION ByName (VARCHAR(5)) AS RANGE RIGHT FOR VALUES ('m')
           CREATE PARTITION SCHEME Halves AS PARTITION ByName ALL TO ([PRIMARY])
           CREATE TABLE U (Code VARCHAR(5) PRIMARY KEY) ON Halves (Code);
           INSERT T VALUES ('a', '2021-01-01 10:01', 1)"""
    )
    converge(translated)
    assert translated.sub.fails("INSERT INTO t VALUES ('a ', '2021-01-01 10:00:40')").sqlstate == "23505"
    assert translated.sub.fails("UPDATE t SET y = -1").sqlstate == "23514"
    assert [kind for kind, _ in translated.untranslated()] == ["padding"]


def test_user_name_is_that_of_the_logins_user(translated):
    translated.tsql(
        """CREATE TABLE T (Id INT, Author SYSNAME DEFAULT USER_NAME(), Again SYSNAME DEFAULT CURRENT_USER)
           CREATE LOGIN clerk WITH PASSWORD = 'a-test'; CREATE USER head_clerk FOR LOGIN clerk
           CREATE ROLE buyers; ALTER ROLE buyers ADD MEMBER head_clerk; GRANT INSERT ON T TO buyers
           INSERT T (Id) VALUES (1)"""
    )
    translated.tds.sql("INSERT T (Id) VALUES (2)", "shop", "clerk", "a-test")
    translated.catch_up()
    translated.sub.sql("GRANT shop_head_clerk TO bob; INSERT INTO t VALUES (3)")
    translated.sub.sql("INSERT INTO t VALUES (4)", user="bob")
    assert translated.sub.query("SELECT author, again FROM t ORDER BY id") == [("dbo",) * 2, ("head_clerk",) * 2] * 2
