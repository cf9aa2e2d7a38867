"""The outcome check for the T-SQL statements that Babelfish finishes in ways of its own, by either route of replay."""

import pytest

from harness.babelfish import BabelfishPair

SHOP = """
CREATE TYPE Code FROM VARCHAR(5); CREATE ROLE Readers; CREATE TABLE T (A INT); CREATE TABLE U (A INT)
GO
CREATE PROCEDURE P @a INT AS SELECT 1
GO
GRANT EXECUTE ON P TO Readers; GRANT SELECT ON U TO Readers; GRANT SELECT, EXECUTE ON SCHEMA::dbo TO Readers
"""
READS = "SELECT relname FROM pg_class WHERE relname IN ('t', 'u') AND relacl::text ~ 'shop_readers' ORDER BY 1"


@pytest.fixture(params=["worker", "tds"])
def shop(request, babelfish_installation, lab):
    pair = BabelfishPair(lab, babelfish_installation).start(route=request.param)
    pair.pub_tds.sql(f"CREATE DATABASE shop\nGO\nUSE shop\nGO\n{SHOP}")
    pair.catch_up()
    return pair


def test_revoke_on_schema(shop):
    shop.sub_tds.sql("GRANT SELECT ON T TO Readers", "shop")
    shop.pub_tds.sql("REVOKE SELECT, EXECUTE ON SCHEMA::dbo FROM Readers", "shop")
    shop.catch_up()
    assert (shop.pub.column(READS), shop.sub.column(READS)) == (["u"], ["t", "u"])

    shop.sub_tds.sql("REVOKE SELECT ON T FROM Readers", "shop")
    shop.pub_tds.sql("GRANT SELECT ON SCHEMA::dbo TO Readers", "shop")
    shop.catch_up()
    # The author of the REVOKE may use this table, and cannot take back what its new owner has granted.
    shop.sub.sql("ALTER TABLE shop_dbo.t OWNER TO alice; GRANT ALL ON shop_dbo.t TO shop_dbo")
    shop.pub_tds.sql("REVOKE SELECT ON SCHEMA::dbo FROM Readers", "shop")
    shop.blocked("table shop_dbo.t would differ in its privilege SELECT for shop_readers")
    shop.sub.sql("ALTER TABLE shop_dbo.t OWNER TO shop_dbo")
    shop.catch_up(patient=True)
    assert shop.sub.column(READS) == ["u"]


def test_alter_procedure(shop):
    shop.sub_tds.sql("REVOKE EXECUTE ON P FROM Readers", "shop")
    for parameters in "@a INT", "@a Code", "@a Code":
        shop.pub_tds.sql(f"ALTER PROCEDURE P {parameters} AS SELECT 2", "shop")
    shop.catch_up()
    assert shop.sub_tds.sql("EXEC P 'x'", "shop") == "2"

    shop.pub_tds.sql("CREATE TYPE Amount FROM INT", "shop")
    shop.catch_up()
    # Here the name finds another type, which comes earlier in the search path.
    shop.sub.sql("CREATE DOMAIN sys.amount AS text; DROP DOMAIN shop_dbo.amount")
    shop.pub_tds.sql("ALTER PROCEDURE P @a Amount AS SELECT 3", "shop")
    shop.blocked("procedure shop_dbo.p(sys.amount)")
    assert shop.sub_tds.sql("EXEC P 'x'", "shop") == "2"
