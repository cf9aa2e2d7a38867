"""From Babelfish to stock PostgreSQL: structure and rows."""

import pytest

from command import diff
from harness import BabelfishPair, TranslatedPair, wait_until

EVERY_TYPE = {
    # T-SQL's type: PostgreSQL's type, a value, and its text on the subscriber
    "BIT": ("boolean", "1", "t"),
    "TINYINT": ("smallint", "255", "255"),
    "SMALLINT": ("smallint", "-32768", "-32768"),
    "INT": ("integer", "2147483647", "2147483647"),
    "BIGINT": ("bigint", "-9223372036854775808", "-9223372036854775808"),
    "DECIMAL": ("numeric(18,0)", "12", "12"),
    "NUMERIC(38, 10)": ("numeric(38,10)", "0.0000000001", "0.0000000001"),
    "MONEY": ("numeric(19,4)", "-922337203685477.5808", "-922337203685477.5808"),
    "SMALLMONEY": ("numeric(10,4)", "214748.3647", "214748.3647"),
    "REAL": ("real", "0.1", "0.1"),
    "FLOAT": ("double precision", "1e-300", "1e-300"),
    "CHAR(3)": ("character(3)", "'a'", "a  "),
    "NCHAR(3)": ("character(3)", "N'新'", "新  "),
    "VARCHAR(5)": ("character varying(5)", r"'a\ '", "a\\ "),
    "NVARCHAR(MAX)": ("text", "N'é😀'", "é😀"),
    "SYSNAME": ("character varying(128)", "'x'", "x"),
    "TEXT": ("text", "'t'", "t"),
    "NTEXT": ("text", "N'ü'", "ü"),
    "BINARY(3)": ("bytea", "0x5C", r"\x5c0000"),
    "VARBINARY(MAX)": ("bytea", "0x5C7800FF30", r"\x5c7800ff30"),
    "IMAGE": ("bytea", "0x3078", r"\x3078"),
    "UNIQUEIDENTIFIER": ("uuid", "'6F9619FF-8B86-D011-B42D-00C04FC964FF'", "6f9619ff-8b86-d011-b42d-00c04fc964ff"),
    "DATE": ("date", "'0001-01-01'", "0001-01-01"),
    "TIME(3)": ("time(3) without time zone", "'23:59:59.999'", "23:59:59.999"),
    "DATETIME": ("timestamp(3) without time zone", "'1753-01-01 00:00:00.997'", "1753-01-01 00:00:00.997"),
    "SMALLDATETIME": ("timestamp without time zone", "'2079-06-06 23:59'", "2079-06-06 23:59:00"),
    "DATETIME2": ("timestamp without time zone", "'9999-12-31 23:59:59.999999'", "9999-12-31 23:59:59.999999"),
    "DATETIMEOFFSET(1)": ("timestamp(1) with time zone", "'2024-01-01 13:00:00.5 +01:00'", "2024-01-01 12:00:00.5+00"),
    "XML": ("xml", "'<a b=\"c\"/>'", '<a b="c"/>'),
    "SQL_VARIANT": ("text", "CAST(1.50 AS NUMERIC(5, 2))", "1.50"),
}
COLUMNS = ", ".join(f"C{number} {name}" for number, name in enumerate(EVERY_TYPE))
NAMES = ", ".join(f"C{number}" for number in range(len(EVERY_TYPE)))
VALUES = ", ".join(value for _, value, _ in EVERY_TYPE.values())


def converge(pair):
    pair.catch_up()
    diff(pair, "--data")


def require_every_type(pair, table):
    pair.sub.query("SET TimeZone = UTC")
    types = (
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = %s::regclass AND attname ~ '^c\\d'"
    )
    assert pair.sub.column(f"{types} ORDER BY attnum", table) == [wanted for wanted, _, _ in EVERY_TYPE.values()]
    texts = ", ".join(f"concat(c{number})" for number in range(len(EVERY_TYPE)))
    assert pair.sub.query(f"SELECT {texts} FROM {table}") == [tuple(text for _, _, text in EVERY_TYPE.values())]


def resent_tables(pair):
    return pair.pub.column(
        """SELECT t ->> 'name' FROM ddlrepl.ddl_events, jsonb_array_elements(context -> 'tables') t
           WHERE t ? 'resent' ORDER BY id"""
    )


def test_every_type_arrives_exactly(translated):
    translated.tsql(f"CREATE TABLE T (Id INT PRIMARY KEY, {COLUMNS}); INSERT T VALUES (1, {VALUES})")
    converge(translated)
    require_every_type(translated, "t")
    assert not translated.sub.value("SELECT to_regnamespace('sys')")
    translated.sub.sql("DELETE FROM t")
    translated.pub.sql("SELECT ddlrepl.resync(oid) FROM pg_class WHERE relname = 't'")
    converge(translated)
    require_every_type(translated, "t")


def test_every_type_fills_a_new_column(translated):
    translated.tsql("CREATE TABLE T (Id INT PRIMARY KEY); INSERT T VALUES (1)")
    for number, (name, (_, value, _)) in enumerate(EVERY_TYPE.items()):
        # Babelfish 4.3 itself fails with "tuple already updated by self" if these come with a default.
        if name in ("TINYINT", "MONEY", "SMALLMONEY"):
            translated.tsql(f"ALTER TABLE T ADD C{number} {name}\nGO\nUPDATE T SET C{number} = {value}")
            translated.tsql(f"ALTER TABLE T ADD DEFAULT {value} FOR C{number}")
        else:
            translated.tsql(f"ALTER TABLE T ADD C{number} {name} DEFAULT {value}")
    converge(translated)
    require_every_type(translated, "t")
    assert resent_tables(translated) == []
    translated.sub.sql("DELETE FROM t; INSERT INTO t (id) VALUES (2)")
    require_every_type(translated, "t")


def test_the_servers_own_initial_copy_is_read_rightly(unpublished):
    pair = unpublished
    pair.tds.sql("CREATE DATABASE shop")
    pair.tsql(f"CREATE TABLE T ({COLUMNS}, Version ROWVERSION, Id INT PRIMARY KEY)")
    pair.tsql(f"INSERT T ({NAMES}, Id) VALUES ({VALUES}, 1)")
    pair.publish(arguments="translate => true")
    pair.sub.sql(";".join(pair.pub.column("SELECT statement FROM ddlrepl.translated_schema()")))
    pair.subscribe()
    pair.catch_up()
    require_every_type(pair, "t")
    assert pair.sub.value("SELECT octet_length(version) FROM t") == 8


def test_binary_subscription_stops(translated):
    translated.alter("SET (binary = true)")
    translated.disable()
    translated.enable()
    translated.tsql("CREATE TABLE T (Id INT PRIMARY KEY, M MONEY); INSERT T VALUES (1, 2)")
    wait_until(lambda: "would misread" in translated.sub.node.log(), "the subscription to stop")
    assert not translated.sub.has("t") or not translated.sub.query("TABLE t")
    translated.alter("SET (binary = false)")
    translated.catch_up(patient=True)
    converge(translated)


def test_rowversion_has_the_publishers_values(translated):
    translated.tsql(
        """CREATE TABLE T (N INT, Version ROWVERSION); INSERT T (N) VALUES (1), (2)
           UPDATE T SET N = 3 WHERE N = 1; DELETE T WHERE N = 2"""
    )
    converge(translated)
    version = translated.pub.value("SELECT format('%s', version) FROM shop_dbo.t")
    assert translated.sub.column("SELECT '0x' || encode(version, 'hex') FROM t") == [version]
    assert translated.untranslated() == []


def test_the_event_keeps_the_users_text(translated):
    translated.tsql("CREATE TABLE T (Active BIT)")
    assert (
        translated.pub.query(
            """SELECT ddl_text, context #> '{translation,steps}' FROM ddlrepl.ddl_events
           WHERE command_tag = 'CREATE TABLE'"""
        )
        == [("CREATE TABLE T (Active BIT)", ["CREATE TABLE shop_dbo.t (active boolean)"])]
    )


@pytest.mark.parametrize("mode", ["multi-db", "single-db"])
def test_life_of_a_database(lab, unpublished, babelfish_installation, mode):
    pair = (unpublished if mode == "multi-db" else TranslatedPair(lab, babelfish_installation, mode)).start()
    for script in [
        "CREATE SCHEMA Sales",
        "CREATE TYPE Sales.Code FROM VARCHAR(5) NOT NULL",
        "CREATE TYPE Ids AS TABLE (Id INT PRIMARY KEY)",
        "CREATE SEQUENCE Sales.Numbers AS INT START WITH 5 INCREMENT BY 2",
        """CREATE TABLE Sales.[Dra"ft] (Id INT IDENTITY PRIMARY KEY, Code Sales.Code, [Order] INT,
               Gone INT CHECK (Gone > 0), Number INT DEFAULT NEXT VALUE FOR Sales.Numbers)
           INSERT Sales.[Dra"ft] (Code) VALUES ('a'), ('b')""",
        'CREATE INDEX ByOrder ON Sales.[Dra"ft] ([Order] DESC) INCLUDE (Code) WHERE [Order] IS NOT NULL',
        'CREATE VIEW Codes AS SELECT Id, Code FROM Sales.[Dra"ft]',
        'ALTER TABLE Sales.[Dra"ft] DROP COLUMN Gone; DROP INDEX ByOrder ON Sales.[Dra"ft]',
        """EXEC sp_rename 'Sales.[Dra"ft]', 'Orders', 'OBJECT'""",
        "EXEC sp_rename 'Sales.Orders.Code', 'Label', 'COLUMN'",
        "EXEC sp_rename 'Sales.Numbers', 'Serials', 'OBJECT'; EXEC sp_rename 'Codes', 'Labels', 'OBJECT'",
        "EXEC sp_rename 'Sales.Code', 'Tag', 'USERDATATYPE'",
        "INSERT Sales.Orders (Label) VALUES ('c'); ALTER SEQUENCE Sales.Serials RESTART WITH 100 MINVALUE 5",
        "CREATE TABLE Lines (Id INT CONSTRAINT Ordered REFERENCES Sales.Orders); INSERT Lines VALUES (1)",
        "SELECT Id, Label, 1.5 AS Rate INTO Archive FROM Sales.Orders",
        "SELECT IDENTITY(INT, 10, 1) AS N, Label INTO Numbered FROM Sales.Orders",
        "BEGIN TRAN; CREATE TABLE Undone (A INT); ALTER TABLE Lines ADD B INT; ROLLBACK",
        "BEGIN TRAN; SAVE TRAN s; ALTER TABLE Lines ADD B INT; ROLLBACK TRAN s; ALTER TABLE Lines ADD C INT; COMMIT",
        "CREATE TABLE #Local (A INT); DECLARE @t TABLE (A INT); INSERT @t VALUES (1); DROP TABLE #Local",
        "ALTER TABLE Lines DROP CONSTRAINT Ordered; TRUNCATE TABLE Archive",
        "DROP TYPE Ids; DROP TABLE Lines, Numbered",
    ]:
        pair.tsql(script)
        converge(pair)
    assert pair.untranslated() == []
    assert pair.sub.column("SELECT code FROM labels ORDER BY id") == ["a", "b", "c"]

    pair.tds.sql("ALTER DATABASE shop MODIFY NAME = store")
    pair.tds.sql("INSERT Sales.Orders (Label) VALUES ('d')", "store")
    converge(pair)
    pair.tds.sql("CREATE TABLE InMaster (A INT); DROP DATABASE store")
    pair.catch_up()
    schemas = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|ddlrepl|information_schema|public)'"
    assert pair.sub.column(schemas) == ["master_dbo"]


def test_partitioned_table(translated):
    translated.tsql(
        """CREATE PARTITION FUNCTION ByDay (DATETIME) AS RANGE RIGHT FOR VALUES ('2020-01-01', '2021-01-01')
           CREATE PARTITION SCHEME Days AS PARTITION ByDay ALL TO ([PRIMARY])
           CREATE TABLE T (Id INT IDENTITY, Day DATETIME, Note VARCHAR(5) CHECK (Note <> ''),
                           PRIMARY KEY (Id, Day)) ON Days (Day);
           INSERT T (Day) VALUES ('2019-01-01'), ('2020-06-01'), ('2022-01-01')
           CREATE INDEX ByNote ON T (Note)
           ALTER TABLE T ADD Token UNIQUEIDENTIFIER DEFAULT NEWID()
           ALTER TABLE T ADD Flag BIT NOT NULL DEFAULT 1
           ALTER TABLE T ALTER COLUMN Note NCHAR(7)
           EXEC sp_rename 'T.Note', 'Remark', 'COLUMN'
           EXEC sp_rename 'T', 'Events', 'OBJECT'
           UPDATE Events SET Day = '2020-02-02' WHERE Id = 1"""
    )
    converge(translated)
    assert translated.sub.query("SELECT count(DISTINCT tableoid), count(DISTINCT token) FROM events") == [(2, 3)]
    translated.tsql("DROP TABLE Events")
    converge(translated)


@pytest.mark.parametrize(
    "before, value, after, is_resent",
    [
        ("INT", "1", "BIGINT", False),
        ("VARCHAR(5)", "'a '", "NVARCHAR(MAX)", False),
        ("DECIMAL(5, 2)", "1.5", "DECIMAL(9, 2)", False),
        ("DECIMAL(5, 2)", "1.99", "INT", True),
        ("CHAR(3)", "'a'", "VARCHAR(5)", True),
        ("INT", "7", "BIT", True),
        ("INT", "7", "VARBINARY(4)", True),
        ("DATETIME2", "'2020-01-01 10:00:29.9995'", "SMALLDATETIME", True),
        ("UNIQUEIDENTIFIER", "NEWID()", "VARCHAR(36)", True),
    ],
)
def test_conversion(translated, before, value, after, is_resent):
    translated.tsql(
        f"""CREATE TABLE T (Id INT PRIMARY KEY, V {before} UNIQUE); INSERT T VALUES (1, {value})
            ALTER TABLE T ALTER COLUMN V {after}"""
    )
    converge(translated)
    assert resent_tables(translated) == ["t"] * is_resent


def test_row_without_a_key_is_found_in_its_own_case(translated):
    translated.tsql(
        """CREATE TYPE Code FROM CHAR(3)
           GO
           CREATE TABLE T (V VARCHAR(3), C Code, N INT)
           INSERT T VALUES ('abc', 'x', 1), ('ABC', 'x', 1), ('abc', 'X', 1)
           UPDATE T SET N = 2 WHERE ASCII(V) = 65"""
    )
    converge(translated)
    translated.disable()
    translated.tsql("DELETE T WHERE ASCII(C) = 88")
    translated.enable()
    converge(translated)


def test_streaming_starts_again_at_any_position(translated):
    """A position with a letter in it, such as 0/246EF50, is no valid SQL."""
    translated.tsql("CREATE TABLE T (Id INT IDENTITY PRIMARY KEY, V VARBINARY(2))")
    for _ in range(8):
        translated.tsql("INSERT T (V) VALUES (0x5C01)")
        translated.catch_up()
        translated.disable()
        translated.enable()
    converge(translated)
    assert "ERROR:" not in translated.pub.node.log()


def test_key_with_a_computed_column(translated):
    translated.tsql(
        """CREATE TABLE T (A INT NOT NULL, N INT, B AS A * 2 PERSISTED NOT NULL, PRIMARY KEY (A, B))
           CREATE INDEX ByN ON T (N, B)
           INSERT T (A, N) VALUES (1, 1), (2, 1); UPDATE T SET N = 5 WHERE A = 1; DELETE T WHERE A = 2
           CREATE TABLE U (Id INT CONSTRAINT Keyed PRIMARY KEY, N INT, B AS N * 2); CREATE INDEX ByN ON U (N, B)
           INSERT U (Id, N) VALUES (1, 1); ALTER TABLE U DROP CONSTRAINT Keyed; UPDATE U SET N = 2"""
    )
    converge(translated)


def test_babelfish_subscriber_beside_a_translated_one(lab, unpublished, babelfish_installation):
    alike = BabelfishPair(lab, babelfish_installation).start()
    pair = lab.link(alike.pub, unpublished.sub, "plain")
    pair.publish(arguments="translate => true, share_events => true")
    pair.subscribe()
    alike.pub_tds.sql(
        """CREATE TABLE P (Id DECIMAL(5, 1) PRIMARY KEY, V VARBINARY(5), S SQL_VARIANT)
           CREATE TABLE C (P INT REFERENCES P)
           INSERT P VALUES (1, 0x5C00, 2); INSERT C VALUES (1)
           ALTER TABLE P ALTER COLUMN Id DECIMAL(9, 3)
           ALTER TABLE P ADD Token UNIQUEIDENTIFIER DEFAULT NEWID()"""
    )
    alike.converge()
    pair.catch_up()
    diff(pair, "--data")


def test_statements_of_a_postgresql_client(translated):
    translated.pub.sql(
        """CREATE TYPE mood AS ENUM ('ok');
           CREATE TABLE shop_dbo.t (id serial PRIMARY KEY, at timestamptz DEFAULT now(), tags int[], m mood, n int);
           INSERT INTO shop_dbo.t (tags, m, n) VALUES ('{1}', 'ok', 1);
           ALTER TABLE shop_dbo.t ALTER n TYPE int USING n + 1, ALTER n SET NOT NULL;
           CREATE INDEX CONCURRENTLY by_n ON shop_dbo.t ((n + 1));
           CREATE SCHEMA other;
           ALTER TABLE shop_dbo.t SET SCHEMA other;
           ALTER SCHEMA other RENAME TO moved;
           INSERT INTO moved.t (n) VALUES (5)"""
    )
    converge(translated)
    assert translated.untranslated() == [("column", "moved.t.m"), ("type", "public.mood")]


def test_statement_that_is_not_captured_is_not_sent_later(translated):
    translated.tsql("CREATE TABLE T (Id INT PRIMARY KEY)")
    translated.catch_up()
    translated.both("ALTER TABLE shop_dbo.t ADD by_hand int")
    translated.tsql("ALTER TABLE T ADD Sent INT")
    converge(translated)


def test_sessions_that_overlap_on_one_table(translated):
    translated.tsql("CREATE TABLE T (A INT, B INT)")
    first, second = translated.pub.connect(), translated.pub.connect()
    second.execute("SET lock_timeout = '5s'")
    first.execute("BEGIN; CREATE INDEX by_a ON shop_dbo.t (a)")
    second.execute("CREATE INDEX by_b ON shop_dbo.t (b)")
    first.execute("COMMIT")
    converge(translated)


def test_translation_goes_on_down_a_cascade(lab, translated):
    onward = lab.link(translated.sub, lab.database(lab.publisher))
    onward.publish()
    onward.subscribe()
    translated.tds.sql("CREATE TABLE T (V VARBINARY(3)); INSERT T VALUES (0x5C)\nGO\nCREATE PROCEDURE P AS EXEC ('')")
    translated.catch_up()
    onward.catch_up()
    assert onward.sub.value("SELECT encode(v, 'hex') FROM master_dbo.t") == "5c"
    assert onward.sub.column("SELECT kind FROM ddlrepl.untranslated") == ["procedure"]


def test_publish_says_when_it_cannot_translate(lab, unpublished):
    pub = unpublished.pub
    pub.sql("CREATE EXTENSION ddlrepl; CREATE PUBLICATION few; CREATE PUBLICATION app FOR ALL TABLES")
    assert "not FOR ALL TABLES" in pub.fails("SELECT ddlrepl.publish('few', translate => true)").message
    assert "Leave out roles" in pub.fails("SELECT ddlrepl.publish('app', NULL, true, true)").hint
    assert "does not hold Babelfish" in lab.pair().pub.fails("SELECT ddlrepl.publish('app', translate => true)").message

    pub.sql("SELECT ddlrepl.publish('app', translate => true); SELECT ddlrepl.publish('app', NULL, false)")
    assert pub.column("SELECT translate FROM ddlrepl.publications") == [True]
    pub.sql("SELECT ddlrepl.publish('app', translate => false)")
    assert pub.value("SELECT count(*) FROM ddlrepl.translated_objects") == 0
