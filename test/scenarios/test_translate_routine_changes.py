"""When routines are translated, what is left out, and that the publisher's statements never suffer from it."""

from test_translate import converge


def reasons(pair):
    pair.untranslated()
    return dict(pair.sub.query("SELECT identity, reason FROM ddlrepl.untranslated"))


# The body of a procedure, whose first line is line 2, and the line and the words of the reason.
LEFT_OUT = [
    ("SELECT 1\nSELECT 2", 3, "a second result set"),
    ("WHILE @n > 0\nSELECT 1", 3, "a second result set"),
    ("IF @n = 1 SELECT 1 AS A\nELSE SELECT 'x' AS A", 3, "differs from an earlier one"),
    ("SET @n = 1\n\nEXEC ('SELECT 1')", 4, "dynamic SQL"),
    ("DELETE #callers", 2, 'relation "#callers" does not exist'),
    ("DECLARE c CURSOR FOR SELECT A FROM Missing", 2, 'relation "missing" does not exist'),
    ("DELETE T\nIF @@ERROR <> 0 RETURN 1", 3, "@@ERROR"),
    ("EXEC Twice\nSET @n = @@ROWCOUNT", 3, "@@ROWCOUNT"),
    ("EXEC Twice\nSET @n = @@IDENTITY", 3, "@@IDENTITY"),
    ("RAISERROR('x', 16, 1)\nDELETE T", 3, "going on after RAISERROR"),
    ("BEGIN TRY\nEXEC Twice\nEND TRY BEGIN CATCH PRINT 'x' END CATCH", 3, "may have written"),
    ("DELETE T\nROLLBACK", 3, "exactly one BEGIN TRANSACTION"),
    ("BEGIN TRAN\nSAVE TRAN here\nCOMMIT", 3, "SAVE TRANSACTION"),
    ("DECLARE @t TABLE (A INT)\nBEGIN TRAN INSERT @t VALUES (1)\nROLLBACK", 4, "a table variable"),
    ("SET ROWCOUNT 1\nDELETE T", 3, "under SET ROWCOUNT"),
    ("SET DATEFIRST 1", 2, "SET datefirst"),
    ("CREATE TABLE U (A INT)", 2, "CREATE TABLE"),
    ("DECLARE @t TABLE (A INT CHECK (A > 0))", 2, "a check"),
    ("SELECT name FROM sys.tables", 2, "sys.tables"),
    ("EXEC sp_who", 2, "sys.sp_who, which it calls"),
    ("UPDATE T SET A = 1 OUTPUT deleted.A", 2, "OUTPUT of deleted"),
    ("INSERT T EXEC Twice", 2, "INSERT ... EXEC"),
]


def test_what_has_no_translation_is_listed_with_its_line(translated):
    batches = ["CREATE TABLE T (A INT)", "CREATE PROCEDURE Twice AS INSERT T VALUES (1) INSERT T VALUES (2)"]
    batches += [f"CREATE PROCEDURE P{number} @n INT AS\n{body}" for number, (body, _, _) in enumerate(LEFT_OUT)]
    batches += [
        "CREATE PROCEDURE Mixed @n INT OUTPUT AS SET @n = 1 SELECT 2",
        "CREATE TRIGGER Replacing ON T INSTEAD OF DELETE AS RETURN",
        "CREATE PROCEDURE Ping AS EXEC Pong",
        "CREATE PROCEDURE Pong AS EXEC Ping",
    ]
    translated.tsql("\nGO\n".join(batches))
    listed = reasons(translated)
    for number, (body, line, words) in enumerate(LEFT_OUT):
        reason = listed.pop(f"shop_dbo.p{number}(integer)")
        assert reason.startswith(f"line {line}: ") and words in reason, (body, reason)
    assert "both sets an OUTPUT parameter and returns rows" in listed.pop("shop_dbo.mixed(integer)")
    assert "INSTEAD OF" in listed.pop("replacing on shop_dbo.t")
    assert sorted(listed) == ["shop_dbo.ping()", "shop_dbo.pong()"]
    converge(translated)


def test_statement_on_a_missing_table_fails_only_when_it_is_reached(translated):
    translated.tsql(
        """CREATE TABLE T (A INT)
           GO
           CREATE PROCEDURE Old @n INT AS BEGIN
             IF @n = 1 DELETE dbo.Gone
             IF @n = 2 BEGIN TRY IF EXISTS (SELECT * FROM Gone) RETURN END TRY BEGIN CATCH RETURN END CATCH;
             WITH Named AS (SELECT A FROM T) SELECT @n + COUNT(*) AS N FROM Named
           END"""
    )
    assert reasons(translated) == {
        "at line 2 of shop_dbo.old(integer)": 'relation "shop_dbo.gone" does not exist',
        "at line 3 of shop_dbo.old(integer)": 'relation "gone" does not exist',
    }
    assert translated.tsql("EXEC Old 3") == translated.sub.sql("SELECT * FROM old(3)") == "3"
    for n in 1, 2:
        error = translated.sub.fails(f"SELECT * FROM old({n})")
        assert error.message == translated.tds.fails(f"EXEC Old {n}", "shop").message
    translated.tsql("CREATE TABLE Gone (A INT)")
    assert translated.untranslated() == []
    assert translated.sub.sql("SELECT * FROM old(1)") == "1"


def test_catch_gets_the_errors_that_it_gets_on_babelfish(translated):
    def catcher(name):
        return f"""CREATE PROCEDURE To{name} @text VARCHAR(20) AS BEGIN
                     BEGIN TRY DECLARE @value {name} = CAST(@text AS {name}) END TRY
                     BEGIN CATCH SELECT ERROR_NUMBER() END CATCH
                   END"""

    uncaught = ["INT", "FLOAT", "BIT", "DATE", "DATETIME", "UNIQUEIDENTIFIER"]
    translated.tsql("\nGO\n".join(map(catcher, [*uncaught, "MONEY"])))
    assert translated.untranslated() == []
    for name in uncaught:
        translated.tds.fails(f"EXEC To{name} '2020-13-45'", "shop")
        assert translated.sub.fails(f"SELECT * FROM to{name}('2020-13-45')").sqlstate.startswith("22")
    assert translated.tsql("EXEC ToMoney 'x'") == translated.sub.sql("SELECT * FROM tomoney('x')") == "293"


def test_routines_follow_what_they_use(translated):
    def answer():
        assert translated.untranslated() == []
        return translated.sub.query("SELECT * FROM outside()")

    translated.tsql("CREATE PROCEDURE Outside AS EXEC Inside\nGO\nCREATE PROCEDURE Inside AS SELECT * FROM [The Rows]")
    assert translated.untranslated() == [("statement", "at line 1 of shop_dbo.inside()")]
    translated.tsql("CREATE TABLE [The Rows] (A INT); INSERT [The Rows] VALUES (1)")
    assert answer() == [(1,)]
    translated.pub.sql("""ALTER TABLE shop_dbo."the rows" ADD b int DEFAULT 2""")
    assert answer() == [(1, 2)]
    translated.tsql("ALTER TABLE [The Rows] ALTER COLUMN A VARCHAR(5)")
    assert answer() == [("1", 2)]

    # With the same parameters and columns it stays the same object, on which the DBA's own may depend.
    translated.tsql("ALTER PROCEDURE Inside AS SELECT B FROM [The Rows]")
    assert answer() == [(2,)]
    translated.sub.sql("CREATE VIEW public.own AS SELECT * FROM inside()")
    translated.tsql("ALTER PROCEDURE Inside AS SELECT B + 1 AS B FROM [The Rows]")
    assert answer() == translated.sub.query("TABLE own") == [(3,)]
    translated.sub.sql("DROP VIEW own")

    translated.tsql("BEGIN TRAN; DROP TABLE [The Rows]; ROLLBACK; EXEC sp_rename 'The Rows', 'Other', 'OBJECT'")
    assert "does not exist" in reasons(translated)["at line 1 of shop_dbo.inside()"]
    assert translated.sub.fails("CALL outside()").sqlstate == "42P01"
    translated.tsql("CREATE VIEW [The Rows] AS SELECT 7 AS B")
    assert answer() == [(8,)]
    assert translated.tsql("EXEC Outside") == "8"
    converge(translated)
    translated.tds.sql("DROP DATABASE shop")
    assert translated.untranslated() == []


def test_trigger_follows_its_table_and_leaves_arriving_rows_alone(translated):
    def notes_after(write):
        translated.catch_up()
        counts = translated.sub.sql(f"BEGIN; {write}; SELECT count(*) FROM notes; ROLLBACK")
        return int(counts) - translated.sub.value("SELECT count(*) FROM notes")

    translated.tsql(
        """CREATE TABLE T (Id INT PRIMARY KEY, A INT); CREATE TABLE Notes (Id INT)
           GO
           CREATE TRIGGER Noted ON T AFTER INSERT, UPDATE AS IF UPDATE(Id) INSERT Notes SELECT Id FROM inserted
           GO
           INSERT T VALUES (1, 1); UPDATE T SET Id = 2"""
    )
    converge(translated)
    assert [notes_after(f"UPDATE t SET {column} = 2") for column in ("id", "a")] == [1, 0]
    translated.tsql("ALTER TABLE T ALTER COLUMN Id BIGINT; EXEC sp_rename 'T', 'U', 'OBJECT'")
    assert notes_after("UPDATE u SET id = 3; INSERT INTO u VALUES (4), (5)") == 3
    translated.tsql("ALTER TABLE U DISABLE TRIGGER Noted")
    assert notes_after("UPDATE u SET id = 3") == 0
    translated.tsql("ALTER TABLE U ENABLE TRIGGER Noted")
    assert notes_after("UPDATE u SET id = 3") == 1
    converge(translated)
    translated.tsql("DROP TABLE U")
    converge(translated)
    assert translated.sub.column("SELECT proname FROM pg_proc WHERE proname ~ '^noted'") == []


def test_routine_waits_for_no_lock_and_is_translated_later(translated):
    translated.tsql("CREATE TABLE T (A INT)")
    holder = translated.pub.connect()
    holder.execute("BEGIN; LOCK shop_dbo.t")
    translated.tsql("CREATE PROCEDURE Tidy AS DELETE T")
    holder.execute("COMMIT")
    assert "another session had locked" in reasons(translated)["shop_dbo.tidy()"]
    translated.tsql("CREATE TABLE Unrelated (A INT)")
    assert translated.untranslated() == []


def test_table_cannot_change_unseen_by_an_uncommitted_routine(translated):
    translated.tsql("CREATE TABLE T (A INT)")
    with translated.tds.session("shop") as session:
        session.run(["BEGIN TRAN", "CREATE PROCEDURE Everything AS SELECT * FROM T"])
        assert translated.pub.fails("SET lock_timeout = 100; ALTER TABLE shop_dbo.t ADD b int").sqlstate == "55P03"
        session.run(["COMMIT"])


def test_session_does_not_notice_a_translation(translated):
    """The routine has a table variable, a #table with the name of the session's own, and an error."""
    printed = translated.tsql(
        """CREATE TABLE #mine (A INT); INSERT #mine VALUES (5); BEGIN TRAN; CREATE TABLE T (A INT)
           GO
           CREATE PROCEDURE Good AS DECLARE @t TABLE (A INT); INSERT @t VALUES (6); SELECT A FROM @t
           GO
           CREATE PROCEDURE Bad AS UPDATE T SET Missing = 1 OUTPUT deleted.A INTO #mine
           GO
           SELECT @@ERROR, @@TRANCOUNT, XACT_STATE(); COMMIT
           EXEC Good; UPDATE #mine SET A = A + 2; SELECT A FROM #mine"""
    )
    assert printed.split() == ["0|1|1", "6", "7"]
    assert list(reasons(translated)) == ["shop_dbo.bad()"]
    assert translated.pub.column("SELECT relname FROM pg_class WHERE relkind = 'f'") == []


def test_another_version_of_babelfish_leaves_routines_untranslated(translated):
    translated.pub.sql("UPDATE pg_extension SET extversion = '9.9.0' WHERE extname = 'babelfishpg_tsql'")
    translated.tsql("CREATE PROCEDURE One AS SELECT 1")
    assert "routines of Babelfish 9.9.0" in reasons(translated)["shop_dbo.one()"]


def test_calling_from_postgresql(translated):
    translated.tsql(
        """CREATE PROCEDURE Add3 @a TINYINT = 1, @b INT, @sum INT = NULL OUTPUT AS SET @sum = @a + @b RETURN 4
           GO
           CREATE PROCEDURE Complain AS THROW 50001, 'no', 3
           GO
           CREATE PROCEDURE Exact @when DATETIME2(7) AS IF @when IS NOT NULL EXEC Exact NULL"""
    )
    translated.catch_up()
    assert translated.sub.sql('CALL add3("@b" => 2); SELECT ddlrepl_tsql.return_code()').split() == ["3", "4"]
    assert translated.sub.fails("CALL add3(5)").message == "parameter @b was not supplied"
    assert translated.sub.notices("CALL exact('2020-01-01')") == ""
    error = translated.sub.fails("CALL complain()")
    assert (error.sqlstate, error.message, error.detail) == ("P0001", "no", "Error 50001, severity 16, state 3.")
