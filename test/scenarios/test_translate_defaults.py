"""PostgreSQL stores DEFAULT NULL for some types only, and that is no difference in a translated copy."""

from command import diff

TYPES = """NVARCHAR(MAX) NVARCHAR(9) VARCHAR(MAX) VARCHAR(9) NCHAR(2) NTEXT TEXT VARBINARY(MAX) VARBINARY(4)
    BINARY(2) IMAGE BIT TINYINT INT MONEY DECIMAL(5,2) FLOAT DATE TIME DATETIME DATETIME2 SMALLDATETIME
    DATETIMEOFFSET UNIQUEIDENTIFIER XML SQL_VARIANT Note""".split()


def test_default_null(translated):
    columns = ", ".join(f"C{number} {name} NULL DEFAULT NULL" for number, name in enumerate(TYPES))
    translated.tsql(
        f"""CREATE TYPE Note FROM NVARCHAR(MAX)
            GO
            CREATE TABLE T (Id INT PRIMARY KEY, Other NVARCHAR(MAX) DEFAULT N'a', {columns})
            ALTER TABLE T ADD Later NVARCHAR(MAX) DEFAULT (NULL)"""
    )
    assert diff(translated).stdout == "no differences\n"
    translated.sub.sql("ALTER TABLE shop_dbo.t ALTER other DROP DEFAULT")
    assert "shop_dbo.t.other" in diff(translated, status=1).stdout
