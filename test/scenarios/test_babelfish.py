"""T-SQL over TDS between two Babelfish servers."""

import re

import pytest

from harness import BabelfishPair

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


def test_views_of_one_name_in_one_transaction_keep_their_sources(shop):
    shop.pub_tds.sql(
        """CREATE SCHEMA Other
           GO
           BEGIN TRANSACTION
           EXEC ('CREATE VIEW dbo.V AS SELECT 1 AS N')
           SAVE TRANSACTION Trial
           EXEC ('CREATE VIEW Other.V AS SELECT 2 AS N')
           ROLLBACK TRANSACTION Trial
           EXEC ('CREATE VIEW Other.V AS SELECT 3 AS N')
           EXEC ('DROP VIEW dbo.V')
           EXEC ('CREATE VIEW dbo.V AS SELECT 4 AS N')
           COMMIT""",
        "shop",
    )
    shop.converge()
    assert shop.sub_tds.sql("SELECT a.N, b.N FROM dbo.V a, Other.V b", "shop") == "4|3"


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
    pair.blocked("clerk")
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
    pair.pub.sql("SELECT ddlrepl.resync(oid) FROM pg_class WHERE relname = 't'")
    pair.converge()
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
    pair.blocked("without Babelfish")


def test_different_migration_modes(babelfish_installation, lab):
    pair = with_shop(BabelfishPair(lab, babelfish_installation, "multi-db", "single-db").start())
    pair.blocked("migration mode")


def test_missing_database_and_user(unlinked):
    pair = with_shop(unlinked)
    pair.pub_tds.sql(CLERK, "shop")
    pair.start()
    pair.pub_tds.sql("CREATE ROLE Readers\nGO\nALTER ROLE Readers ADD MEMBER Clerk", "shop")
    pair.blocked('logical database "shop" does not exist')
    pair.sub_tds.sql("CREATE DATABASE shop")
    pair.sub.wait_for("SELECT error LIKE '%%clerk%%' FROM ddlrepl.status")
    pair.sub_tds.sql(CLERK, "shop")
    pair.converge(patient=True)


def test_owner_who_is_not_a_login(unlinked):
    unlinked.publish()
    unlinked.subscribe()
    status = with_shop(unlinked).blocked("not a Babelfish login")
    assert "OWNER TO" in status.hint
    unlinked.alter("OWNER TO sa")
    unlinked.converge(patient=True)


def test_error_in_tsql_stops_replay_until_it_is_overridden(unlinked):
    pair = with_shop(unlinked.start())
    pair.catch_up()
    pair.sub_tds.sql("CREATE VIEW V AS SELECT 2 AS N", "shop")
    pair.pub_tds.sql("CREATE VIEW V AS SELECT 1 AS N\nGO\n" + TABLE, "shop")
    status = pair.blocked("already exists")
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
