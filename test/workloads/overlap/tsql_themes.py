"""The statements from which schedules of T-SQL sessions are drawn. Each is a batch.

{n} and {k} are as in themes.py. $ ends the names that would otherwise be taken by an earlier run.
"""

from .themes import Theme


def _function(name: str, result: str) -> str:
    return f"CREATE FUNCTION {name} (@a INT) RETURNS INT AS BEGIN RETURN {result} END"


def _immutable(*names: str) -> str:
    """Only such a function can be used in a computed column."""
    return " ".join(f"EXEC sp_babelfish_volatility '{name}', 'immutable'" for name in names)


def _together(statements: str) -> str:
    """No waiting session comes in between them, and an error leaves no transaction open."""
    return f"BEGIN TRY BEGIN TRAN {statements} COMMIT END TRY BEGIN CATCH IF @@TRANCOUNT > 0 ROLLBACK; THROW END CATCH"


def _swap(schema: str, one: str, other: str, kind: str = "OBJECT") -> str:
    """Gives the name `one` to the object `other`."""
    away = f"EXEC sp_rename '{schema}.{one}', '{one}{{n}}', '{kind}'"
    return _together(f"{away} EXEC sp_rename '{schema}.{other}', '{one}', '{kind}'")


def _property(action: str, table: str) -> str:
    value = "" if action == "drop" else "'{n}', "
    return f"EXEC sp_{action}extendedproperty 'Note', {value}'schema', 'a$', 'table', '{table}'"


TABLE = Theme(
    set_up=[
        "CREATE SCHEMA a$",
        "CREATE TABLE a$.t (id INT PRIMARY KEY, v INT) INSERT a$.t VALUES (1, 1), (2, 2), (3, 3)",
    ],
    ddl=[
        "ALTER TABLE a$.t ADD c{n} INT NOT NULL DEFAULT {n}",
        "ALTER TABLE a$.t ADD c{n} INT IDENTITY",
        "ALTER TABLE a$.t ALTER COLUMN v BIGINT",
        "ALTER TABLE a$.t ADD CHECK (v < 1000)",
        "CREATE INDEX i{n} ON a$.t (v)",
        "SELECT * INTO a$.copy{n} FROM a$.t",
        "TRUNCATE TABLE a$.t",
    ],
    dml=[
        "INSERT a$.t (id, v) VALUES ({n}, {n})",
        "UPDATE a$.t SET v = v + {n} WHERE id = {k}",
        "DELETE a$.t WHERE id = {k}",
        "SELECT id, v FROM a$.t",
    ],
)

THEMES = {
    "functions": Theme(
        set_up=[_function("a$.f", "1"), _function("a$.f_new", "@a"), _immutable("a$.f", "a$.f_new")],
        ddl=[
            *[_swap("a$", "f", "f_new")] * 3,
            "EXEC sp_rename 'a$.f', 'g{n}', 'OBJECT'",
            "DROP FUNCTION a$.f",
            _function("a$.f", "{n}"),
            "ALTER TABLE a$.t ADD CHECK (a$.f(id) > 0)",
            "ALTER TABLE a$.t ADD c{n} INT DEFAULT [A$].[F](2)",
            "ALTER TABLE a$.t ADD c{n} AS master.a$.f(id) PERSISTED",
            "CREATE TABLE a$.new{n} (id INT DEFAULT a$.f(2))",
            "CREATE VIEW a$.view{n} AS SELECT a$.f(2) AS x",
            "GRANT EXECUTE ON a$.f TO Readers",
        ],
        dml=["INSERT a$.t (id, v) VALUES ({n}, a$.f(2))", "UPDATE a$.t SET v = a$.f(id)"],
    ),
    "computed column": Theme(
        set_up=[
            _function("a$.inner_f", "@a + 1"),
            _function("a$.inner_new", "@a + 2"),
            _function("a$.outer_f", "[a$].[inner_f](@a)"),
            _immutable("a$.outer_f"),
            "CREATE TABLE a$.g (id INT PRIMARY KEY, v INT, made AS a$.outer_f(id) PERSISTED)",
            "INSERT a$.g (id) VALUES (1)",
        ],
        ddl=[
            *[_swap("a$", "inner_f", "inner_new")] * 2,
            _together("DROP FUNCTION a$.inner_f EXEC sp_rename 'a$.inner_new', 'inner_f', 'OBJECT'"),
            "ALTER TABLE a$.g ADD c{n} INT DEFAULT {n}",
            "ALTER TABLE a$.t ADD c{n} AS a$.outer_f(id) PERSISTED",
        ],
        dml=["INSERT a$.g (id) VALUES ({n})", "UPDATE a$.g SET id = id + 100", "UPDATE a$.g SET v = {n}"],
    ),
    "alias types": Theme(
        set_up=["CREATE TYPE a$.d FROM INT CREATE TYPE a$.d_new FROM BIGINT", "CREATE TABLE a$.typed (id INT, x a$.d)"],
        ddl=[
            *[_swap("a$", "d", "d_new", "USERDATATYPE")] * 3,
            "DROP TYPE a$.d_new",
            "ALTER TABLE a$.t ADD c{n} a$.d",
            "ALTER TABLE a$.t ADD c{n} a$.d_new",
            "CREATE TABLE a$.new{n} (x [a$].[D])",
            "SELECT x INTO a$.copy{n} FROM a$.typed",
            "CREATE TYPE a$.list{n} AS TABLE (x a$.d)",
            "CREATE PROCEDURE a$.p{n} @x a$.d AS SELECT @x",
        ],
        dml=["INSERT a$.typed VALUES ({n}, {n})", "UPDATE a$.typed SET x = {n}"],
    ),
    "tables": Theme(
        set_up=["CREATE TABLE a$.u (id INT PRIMARY KEY, v INT) CREATE TABLE a$.u_new (id INT PRIMARY KEY, v BIGINT)"],
        ddl=[
            *[_swap("a$", "u", "u_new")] * 2,
            "EXEC sp_rename 'a$.u.v', 'w{n}', 'COLUMN'",
            "DROP TABLE a$.u",
            "CREATE TABLE a$.ref{n} (id INT REFERENCES a$.u (id))",
            "CREATE VIEW a$.view{n} AS SELECT * FROM a$.u",
            "CREATE FUNCTION a$.rows{n} () RETURNS TABLE AS RETURN (SELECT * FROM a$.u)",
            "CREATE TRIGGER a$.trigger{n} ON a$.u AFTER INSERT AS UPDATE a$.t SET v = {n} WHERE id = {k}",
            "GRANT SELECT ON a$.u TO Readers",
            "GRANT UPDATE (v) ON a$.u TO Writers",
            _property("add", "u"),
            _property("drop", "u"),
        ],
        dml=["INSERT a$.u (id) VALUES ({n})", "INSERT a$.u_new (id) VALUES ({n})", "SELECT id FROM a$.u"],
    ),
    # A routine or a view looks for a name in its own schema, and then in dbo.
    "hidden names": Theme(
        set_up=["CREATE TABLE dbo.h$ (id INT) CREATE TABLE a$.other (id BIGINT)"],
        ddl=[
            "CREATE TABLE a$.h$ (id SMALLINT)",
            "EXEC sp_rename 'a$.other', 'h$', 'OBJECT'",
            *["CREATE VIEW a$.view{n} AS SELECT id FROM h$"] * 2,
            "CREATE FUNCTION a$.rows{n} () RETURNS TABLE AS RETURN (SELECT id FROM h$)",
        ],
        dml=["INSERT a$.other VALUES ({n})"],
    ),
    "sequences": Theme(
        set_up=["CREATE SEQUENCE a$.s START WITH 1 CREATE SEQUENCE a$.s_new START WITH 100"],
        ddl=[
            *[_swap("a$", "s", "s_new")] * 2,
            "DROP SEQUENCE a$.s",
            "ALTER SEQUENCE a$.s INCREMENT BY {n}",
            "CREATE TABLE a$.new{n} (id BIGINT DEFAULT NEXT VALUE FOR a$.s)",
            "ALTER TABLE a$.t ADD c{n} BIGINT DEFAULT NEXT VALUE FOR a$.s",
        ],
        dml=["INSERT a$.t (id) VALUES ({n})"],
    ),
    "procedures": Theme(
        set_up=[
            "CREATE PROCEDURE a$.p AS SELECT 1",
            "CREATE PROCEDURE a$.p_new AS SELECT 2",
            "CREATE TYPE a$.list AS TABLE (x INT) CREATE TYPE a$.list_new AS TABLE (x BIGINT)",
        ],
        ddl=[
            _swap("a$", "p", "p_new"),
            _swap("a$", "list", "list_new"),
            "ALTER PROCEDURE a$.p AS SELECT {n}",
            "DROP PROCEDURE a$.p",
            "DROP TYPE a$.list",
            "CREATE PROCEDURE a$.p{n} @rows a$.list READONLY AS SELECT x FROM @rows",
            "GRANT EXECUTE ON a$.p TO Readers",
            "REVOKE EXECUTE ON a$.p FROM Readers",
        ],
        dml=["EXEC a$.p"],
    ),
    "permissions": Theme(
        set_up=["CREATE ROLE r$ CREATE ROLE q$ GRANT SELECT ON a$.t TO r$"],
        ddl=[
            *["GRANT SELECT, EXECUTE ON SCHEMA::a$ TO r$"] * 2,
            "REVOKE SELECT, EXECUTE ON SCHEMA::a$ FROM r$",
            "GRANT INSERT ON a$.t TO q$",
            "REVOKE SELECT ON a$.t FROM r$",
            "CREATE TABLE a$.new{n} (id INT)",
            "CREATE PROCEDURE a$.q{n} AS SELECT {n}",
            "ALTER ROLE r$ ADD MEMBER q$",
            "ALTER ROLE r$ DROP MEMBER q$",
            "ALTER ROLE q$ WITH NAME = q{n}$",
            "DROP ROLE q$",
        ],
        dml=["SELECT id FROM a$.t"],
    ),
}
