"""Users, roles and grants on a translated copy."""

from test_translate import converge
from test_translate_command import cloned

STAFF = """
CREATE TABLE T (A INT IDENTITY, B INT); CREATE TABLE Secret (A INT)
GO
CREATE PROCEDURE Everything AS SELECT A FROM T
GO
CREATE LOGIN {0} WITH PASSWORD = 'a-test'; CREATE USER {0} FOR LOGIN {0}; CREATE ROLE {0}s
ALTER ROLE {0}s ADD MEMBER {0}
GRANT SELECT ON T TO {0}s; GRANT UPDATE (B) ON T TO {0}; GRANT EXECUTE ON Everything TO {0}
"""
ATTEMPTS = ["SELECT FROM everything()", "UPDATE t SET b = 1", "DELETE FROM t", "TABLE secret"]


def allowed(pair, role):
    pair.catch_up()
    return [sql.split()[0] for sql in ATTEMPTS if not pair.sub.psql(f"SET ROLE {role}; {sql}").stderr]


def test_grants_follow(translated):
    translated.tsql(STAFF.format("teller"))
    assert translated.untranslated() == [("login", "teller")]
    assert allowed(translated, "shop_teller") == ["SELECT", "UPDATE"]
    assert allowed(translated, "shop_tellers") == []
    assert not translated.sub.value("SELECT bool_or(rolcanlogin) FROM pg_roles WHERE rolname ~ 'teller'")

    # The procedure is made anew with another result, and the user gets another name.
    translated.tsql("ALTER PROCEDURE Everything AS SELECT * FROM T\nGO\nALTER USER teller WITH NAME = cashier")
    assert allowed(translated, "shop_cashier") == ["SELECT", "UPDATE"]
    translated.tsql("ALTER ROLE tellers DROP MEMBER cashier")
    assert allowed(translated, "shop_cashier") == ["UPDATE"]
    translated.tsql("EXEC sp_addrolemember 'tellers', 'cashier'; GRANT SELECT, DELETE ON SCHEMA::dbo TO tellers")
    assert allowed(translated, "shop_cashier") == ["SELECT", "UPDATE", "DELETE", "TABLE"]
    translated.tsql("DROP TABLE Secret; CREATE TABLE Secret (A INT)")
    assert allowed(translated, "shop_cashier") == ["SELECT", "UPDATE", "DELETE", "TABLE"]
    translated.tsql("REVOKE SELECT, DELETE ON SCHEMA::dbo FROM tellers")
    assert allowed(translated, "shop_cashier") == ["SELECT", "UPDATE"]
    translated.tsql("REVOKE SELECT ON T FROM tellers")
    assert allowed(translated, "shop_cashier") == ["UPDATE"]

    translated.tsql("GRANT EXECUTE ON SCHEMA::dbo TO tellers\nGO\nCREATE PROCEDURE Later AS RETURN")
    translated.catch_up()
    translated.sub.sql("SET ROLE shop_cashier; CALL later()")
    translated.tsql("REVOKE EXECUTE ON SCHEMA::dbo FROM tellers")
    translated.catch_up()
    assert translated.sub.fails("SET ROLE shop_cashier; CALL later()").sqlstate == "42501"
    converge(translated)

    translated.tds.sql("DROP DATABASE shop")
    translated.catch_up()
    assert translated.sub.column("SELECT rolname FROM pg_roles WHERE rolname ~ 'teller|cashier'") == []


def test_clone_brings_grants(unpublished):
    """An earlier copy on the same server has left one of the roles behind."""
    unpublished.sub.sql(
        """DROP ROLE IF EXISTS shop_porters; CREATE ROLE shop_porters;
           COMMENT ON ROLE shop_porters IS 'Translated from Babelfish by ddlrepl'"""
    )
    pair = cloned(unpublished, STAFF.format("porter"))
    assert allowed(pair, "shop_porter") == ["SELECT", "UPDATE"]
    pair.tds.sql("DROP DATABASE shop")
    pair.catch_up()


def test_role_that_the_subscriber_already_has_gets_no_grants(translated):
    translated.sub.sql("CREATE ROLE shop_keeper")
    translated.tsql("CREATE ROLE keeper")
    translated.blocked('role "shop_keeper" already exists')
    translated.sub.sql("DROP ROLE shop_keeper")
    translated.catch_up(patient=True)
    translated.tsql("DROP ROLE keeper")
    translated.catch_up()
