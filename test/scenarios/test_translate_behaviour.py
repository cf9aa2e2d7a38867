"""A translated copy takes writes as Babelfish would, and lists what it lacks."""

from test_translate import converge


def test_identity_and_defaults(translated):
    translated.tsql(
        """CREATE TABLE T (Id NUMERIC(9) IDENTITY(-5, -5) PRIMARY KEY, Token UNIQUEIDENTIFIER DEFAULT NEWSEQUENTIALID(),
                           Made DATETIME2 DEFAULT SYSUTCDATETIME(), Due DATE DEFAULT DATEADD(day, 3, GETUTCDATE()),
                           Author SYSNAME DEFAULT SUSER_SNAME(), Active BIT DEFAULT ((1)), N INT)
           INSERT T (N) VALUES (1), (2)"""
    )
    translated.pub.sql("SELECT ddlrepl.sync_sequences()")
    converge(translated)
    assert translated.sub.query(
        "INSERT INTO t (n) VALUES (3) RETURNING id, token IS NOT NULL, due - made::date, author, active"
    ) == [(-15, True, 3, "postgres", True)]


def test_constraints(translated):
    translated.tsql(
        """CREATE TABLE P (Id INT PRIMARY KEY, Name VARCHAR(9) UNIQUE, Zip CHAR(3) CHECK (Zip LIKE '[0-9][0-9]'),
                           Code INT, Live BIT NOT NULL DEFAULT 1)
           CREATE UNIQUE INDEX LiveCodes ON P (Code) WHERE Live = 1 AND Code IS NOT NULL
           CREATE TABLE C (A INT REFERENCES P ON DELETE CASCADE, B INT REFERENCES P ON UPDATE SET NULL)
           INSERT P VALUES (1, 'abc', '12', 1, 1), (2, NULL, NULL, 1, 0)
           INSERT C VALUES (1, NULL), (NULL, 2)"""
    )
    converge(translated)
    for rejected, sqlstate in [
        ("p (id, name) VALUES (3, 'ABC')", "23505"),
        ("p (id, name) VALUES (3, NULL)", "23505"),
        ("p (id, name, code) VALUES (3, 'x', 1)", "23505"),
        ("p (id, name, zip) VALUES (3, 'x', '1x')", "23514"),
        ("p (id, name, live) VALUES (3, 'x', NULL)", "23502"),
        ("c VALUES (9, NULL)", "23503"),
    ]:
        assert translated.sub.fails(f"INSERT INTO {rejected}").sqlstate == sqlstate
    assert translated.sub.column("SELECT id FROM p WHERE name = 'Abc'") == [1]
    translated.sub.sql("DELETE FROM p WHERE id = 1; UPDATE p SET id = 3")
    assert translated.sub.query("TABLE c") == [(None, None)]


def test_descriptions_become_comments(translated):
    def described(procedure, value, *target):
        arguments = ", ".join(f"N'{argument}'" for argument in ("MS_Description", *value, "schema", "dbo", *target))
        translated.tsql(f"EXEC sp_{procedure}extendedproperty {arguments}")
        translated.catch_up()
        return translated.sub.query(
            """SELECT obj_description('shop_dbo'::regnamespace), obj_description('t'::regclass),
                      col_description('t'::regclass, 1)"""
        )[0]

    translated.tsql("CREATE TABLE T ([A b] INT)")
    assert described("add", ["all"]) == ("all", None, None)
    assert described("add", ["it''s é"], "table", "T") == ("all", "it's é", None)
    assert described("add", ["one"], "table", "T", "column", "A b") == ("all", "it's é", "one")
    assert described("update", ["two"], "table", "T", "column", "A b") == ("all", "it's é", "two")
    assert described("drop", [], "table", "T") == ("all", None, "two")


UNTRANSLATABLE = """
CREATE FUNCTION Twice (@n INT) RETURNS INT AS BEGIN RETURN ISNUMERIC(@n) * 2 END
GO
CREATE TABLE T (Id INT PRIMARY KEY, V VARCHAR(9) CONSTRAINT Numeral CHECK (ISNUMERIC(V) = 1),
                N INT DEFAULT dbo.Twice(2))
GO
CREATE PROCEDURE Tidy AS EXEC ('DELETE T')
GO
CREATE TRIGGER Watch ON T AFTER INSERT AS EXEC ('SET NOCOUNT ON')
GO
CREATE VIEW Doubled AS SELECT dbo.Twice(Id) AS N FROM T
GO
CREATE VIEW OnTop AS SELECT N FROM Doubled
GO
CREATE LOGIN clerk WITH PASSWORD = 'a-test'
CREATE USER clerk FOR LOGIN clerk
CREATE ROLE Payroll
GRANT SELECT ON T TO clerk
GRANT EXECUTE ON Tidy TO clerk
"""


def test_untranslated_objects_are_listed_until_they_go(translated):
    translated.tsql(UNTRANSLATABLE)
    assert translated.untranslated() == [
        ("check", "numeral on shop_dbo.t"),
        ("default", "shop_dbo.t.n"),
        ("function", "shop_dbo.twice(integer)"),
        ("grant", "shop_dbo.tidy()"),
        ("login", "clerk"),
        ("procedure", "shop_dbo.tidy()"),
        ("trigger", "watch on shop_dbo.t"),
        ("view", "shop_dbo.doubled"),
        ("view", "shop_dbo.ontop"),
    ]
    assert translated.sub.query("SELECT reason, source FROM ddlrepl.untranslated WHERE identity ~ 'doubled'") == [
        ("function shop_dbo.twice has no translation", "CREATE VIEW Doubled AS SELECT dbo.Twice(Id) AS N FROM T")
    ]

    translated.tsql(
        """INSERT T (Id, V) VALUES (1, '1')
           GO
           ALTER PROCEDURE Tidy AS EXEC ('DELETE T WHERE Id = 0')
           GO
           EXEC sp_addextendedproperty 'MS_Description', 'x', 'schema', 'dbo', 'view', 'Doubled'
           EXEC sp_rename 'OnTop', 'Above', 'OBJECT'
           EXEC sp_rename 'T', 'U', 'OBJECT'
           ALTER TABLE U DISABLE TRIGGER Watch"""
    )
    assert {("view", "shop_dbo.above"), ("trigger", "watch on shop_dbo.u")} < set(translated.untranslated())
    assert "Id = 0" in translated.sub.value("SELECT source FROM ddlrepl.untranslated WHERE kind = 'procedure'")
    converge(translated)

    translated.tsql(
        """DROP VIEW Above; DROP VIEW Doubled; DROP PROCEDURE Tidy; DROP TRIGGER Watch; REVOKE SELECT ON U FROM clerk
           ALTER TABLE U DROP CONSTRAINT Numeral; ALTER TABLE U DROP COLUMN N; DROP FUNCTION Twice
           DROP ROLE Payroll; DROP USER clerk; DROP LOGIN clerk"""
    )
    assert translated.untranslated() == []
    converge(translated)


def test_grant_to_guest_is_listed(translated):
    translated.tsql("GRANT SELECT ON SCHEMA::dbo TO guest")
    assert [kind for kind, identity in translated.untranslated() if "shop_dbo" in identity] == ["grant"]
    translated.tsql("REVOKE SELECT ON SCHEMA::dbo FROM guest")
    assert translated.untranslated() == []


def test_list_forgets_a_dropped_database(translated):
    translated.tsql(UNTRANSLATABLE)
    translated.tds.sql("DROP DATABASE shop")
    assert translated.untranslated() == [("login", "clerk")]


def test_tds_client_is_warned(translated):
    assert "procedure master_dbo.p() is not translated" in translated.tds.messages("CREATE PROCEDURE P AS GOTO x x:")
    assert "Warning" not in translated.tds.messages("CREATE TABLE T (A INT DEFAULT 1 CHECK (A > 0))")


def test_computed_column_without_a_translation_is_refused(translated):
    translated.tsql("CREATE TABLE T (O DATETIMEOFFSET)")
    error = translated.tds.fails("ALTER TABLE T ADD Hour AS DATEPART(hour, O)", "shop")
    assert "computed column shop_dbo.t.hour" in error.message and "plain column" in error.message
    translated.tsql("INSERT T VALUES ('2020-01-01 10:00 +05:00'); ALTER TABLE T ADD Hour INT")
    converge(translated)


def test_translation_leaves_the_sessions_state_alone(unpublished):
    script = """CREATE TABLE T (Id INT IDENTITY(7, 1), N INT); INSERT T (N) VALUES (1)
                ALTER TABLE T ADD D DATETIME DEFAULT CONVERT(DATETIME, '2020-01-01')
                CREATE TABLE U (D DATETIME DEFAULT CONVERT(DATETIME, 'never'), E DATE DEFAULT N'never')
                SELECT SCOPE_IDENTITY(), @@IDENTITY, @@TRANCOUNT, @@ERROR"""
    without = unpublished.tds.sql(script + "\nGO\nDROP TABLE T, U; SELECT @@TRANCOUNT")
    pair = unpublished.start()
    assert pair.tsql(script + "\nGO\nSELECT @@TRANCOUNT") == without
    assert pair.untranslated() == [("default", "shop_dbo.u.e")]
