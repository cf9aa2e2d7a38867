"""OPENJSON gives on a translated copy the rows that it gives on Babelfish."""

from command import diff
from test_translate import converge

ORDERS = [
    '{"n": 7, "s": "Über \\"it\\"", "b": true, "d": "2020-02-29T10:11:12.345", "m": 1.23456, "o": {"k": [1,  2]}}',
    '[{"n": "12", "s": "", "b": 0}, {}, {"s": null, "o": {"x": 1}, "g": "6F9619FF-8B86-D011-B42D-00C04FC964FF"}]',
    '[{"n": {"a": 1}, "s": 1.50e1, "m": "2.5", "long-key": "abcdefgh"}]',
    '{"inside": [{"n": 1}, {"n": 2}], "N": 3}',
    '{"inside": 5}',
    "[]",
]
LISTS = ['[1, "two", null, true, [3], {"a": 4}]', '["a ", "A", ""]', '{"inside": ["x"]}']
OPENED = [
    "Orders CROSS APPLY OPENJSON(Doc)",
    "Lists CROSS APPLY OPENJSON(Doc)",
    "Lists OUTER APPLY OPENJSON(Doc, '$.inside')",
    "Lists CROSS APPLY OPENJSON(Doc) WITH (v VARCHAR(3) '$', j NVARCHAR(MAX) '$' AS JSON)",
    "Lists CROSS APPLY OPENJSON(Doc, '$.absent') WITH (v VARCHAR(3) '$')",
    "Orders CROSS APPLY OPENJSON(Doc, '$.inside') WITH (n INT)",
    "Orders CROSS APPLY OPENJSON(Doc) WITH (n TINYINT, s NVARCHAR(MAX), b BIT, g UNIQUEIDENTIFIER, m MONEY)",
    "Orders CROSS APPLY OPENJSON(Doc) WITH (n INT, s NVARCHAR(7), c CHAR(12) '$.s', d DATETIME2(1), m DECIMAL(5, 2))",
    "Orders CROSS APPLY OPENJSON(Doc) WITH (d DATETIME, e DATE '$.d', m FLOAT, l VARCHAR(4) '$.\"long-key\"')",
    "Orders CROSS APPLY OPENJSON(Doc) WITH (o NVARCHAR(MAX) AS JSON, k NVARCHAR(MAX) '$.o.k' AS JSON, x INT '$.o.x')",
]


def test_views_answer_alike(translated):
    batches = []
    for table, documents in ("Orders", ORDERS), ("Lists", LISTS):
        rows = ", ".join(f"({number}, N'{document}')" for number, document in enumerate(documents))
        batches.append(f"CREATE TABLE {table} (Id INT, Doc NVARCHAR(MAX)); INSERT {table} VALUES {rows}, (9, NULL)")
    batches += [f"CREATE VIEW V{number} AS SELECT Id, j.* FROM {source} j" for number, source in enumerate(OPENED)]
    translated.tsql("\nGO\n".join(batches))
    assert translated.untranslated() == []
    assert all(translated.sub.query(f"TABLE v{number}") for number in range(len(OPENED)))
    compared = diff(translated, "--data")
    assert (compared.stdout, compared.stderr) == ("no differences\n", "")


def test_nothing_is_guessed(translated):
    translated.tsql(
        """CREATE PROCEDURE Keys @json NVARCHAR(MAX) AS BEGIN TRY SELECT * FROM OPENJSON(@json) WITH (a INT) END TRY
           BEGIN CATCH RETURN END CATCH
           GO
           CREATE VIEW Placed AS SELECT * FROM OPENJSON('[[1]]') WITH (a INT '$[0]')"""
    )
    converge(translated)
    assert translated.untranslated() == [("view", "shop_dbo.placed")]
    for document in '{"a": 1, "a": 2}', '[1, {"a": 2}]':
        assert translated.sub.fails(f"SELECT * FROM keys('{document}')").sqlstate == "0A000"
