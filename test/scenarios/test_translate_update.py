"""A copy that ddlrepl 1.1 has translated gets the present translation. The real release is built from git history."""

import pytest

from command import diff
from harness import TranslatedPair
from harness.releases import source_of_release
from test_translate import converge
from test_translate_writes import KEYS, require_keys_to_ignore_padding

SHOP = f"""{KEYS}
CREATE TABLE T (Id INT PRIMARY KEY, R REAL, Exact AS CAST(R AS DECIMAL(18, 2)) PERSISTED, Twice AS Id * 2, Y TINYINT,
                Due SMALLDATETIME, Version ROWVERSION, CONSTRAINT Small CHECK (CAST(R AS MONEY) < 200000))
CREATE INDEX ByExact ON T (Exact); CREATE INDEX ByDue ON T (Due)
INSERT T (Id, R) VALUES (1, 123456.78)
CREATE TABLE Heap (Code VARCHAR(5) NOT NULL UNIQUE, N INT); INSERT Heap VALUES ('a', 1)
GO
CREATE VIEW Dues AS SELECT Id, Due FROM T
GO
CREATE VIEW OnTop AS SELECT Due FROM Dues
GO
CREATE VIEW Rates AS SELECT CAST(R AS DECIMAL(18, 2)) AS Rate FROM T
GO
CREATE VIEW Tried AS SELECT TRY_CAST(R AS INT) AS N FROM T
GO
EXEC sp_addextendedproperty 'MS_Description', 'kept', 'schema', 'dbo', 'view', 'Dues'
"""


@pytest.mark.once
@pytest.mark.since(15)
@pytest.mark.parametrize("step", ["update", "statement"])
def test_copy_of_an_earlier_release_is_brought_up_to_date(lab, babelfish_installation, step):
    release = source_of_release("1.1") or pytest.skip("needs the git history, to build ddlrepl 1.1")
    installation = lab.workspace.installation_of_release(babelfish_installation, release)
    pair = TranslatedPair(lab, installation).start()
    pair.tsql(SHOP)
    pair.catch_up()
    assert pair.sub.sql("SELECT exact FROM t; TABLE rates").split() == ["123457.00"] * 2

    installation.install_ddlrepl()
    pair.pub.node.restart()
    pair.tsql("UPDATE Heap SET N = 2")
    if step == "update":
        assert "ALTER EXTENSION ddlrepl UPDATE" in diff(pair, status=2).stderr
    else:
        pair.tsql("CREATE TABLE Later (Code VARCHAR(5) REFERENCES P)")
    pair.pub.sql("ALTER EXTENSION ddlrepl UPDATE")
    pair.tsql("UPDATE Heap SET N = 3; ALTER TABLE T ADD Note INT")
    pair.catch_up(patient=True)
    converge(pair)

    assert pair.untranslated() == []
    assert pair.sub.sql("SELECT exact FROM t; TABLE rates").split() == ["123456.78"] * 2
    assert pair.sub.value("SELECT obj_description('dues'::regclass)") == "kept"
    assert pair.sub.value("SELECT ddlrepl_tsql.ilike('Ann ', '[a]%n')")
    written = "INSERT INTO t (id, due) VALUES (2, '2020-01-01 10:00:29.7') RETURNING due, version IS NOT NULL"
    assert pair.sub.sql(written) == "2020-01-01 10:00:00|t"
    assert pair.sub.fails("UPDATE t SET y = 256").sqlstate == "23514"
    require_keys_to_ignore_padding(pair.sub)
