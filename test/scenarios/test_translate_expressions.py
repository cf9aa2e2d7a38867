"""Each translated operator, cast, function and kind of query must give what Babelfish itself gives.

Babelfish stores its answers in a table, which is replicated. The subscriber compares them with the translated view.
test_translate_casts.py goes further for casts and arithmetic.
"""

import contextlib
import os
import random
import re

import psycopg2
import pytest

from command import diff
from harness import SqlError

SEED = int(os.environ.get("TRANSLATE_SEED") or 1)
ROWS = 80

LETTERS = "aAbBcz019 %_[.-\\é"


def text(rng, longest, letters=LETTERS):
    value = "".join(rng.choices(letters, k=rng.randint(0, longest - 2))) + " " * rng.choice([0, 0, 1, 2])
    return f"N'{value}'"


def number(rng, limit, scale=0):
    whole = rng.choice(
        [rng.randint(-3, 9), rng.randint(-3, 9), rng.randint(-999, 999), rng.randint(-limit, limit), limit]
    )
    whole = max(-limit, min(limit, whole))
    return (
        f"{whole}.{rng.choice([0, 5 * 10 ** (scale - 1), rng.randrange(10**scale)]):0{scale}}" if scale else str(whole)
    )


def moment(rng, digits):
    day = rng.choice(
        ["2024-02-29", "1999-12-31", "2023-01-31", f"{rng.randint(1901, 2078)}-{rng.randint(1, 12):02}-28"]
    )
    time = rng.choice(["00:00:00", "23:59:59", "12:30:29", f"{rng.randrange(24):02}:{rng.randrange(60):02}:30"])
    return f"'{day} {time}.{rng.choice(['0', '997', str(rng.randrange(10**digits)).zfill(digits)])}'"


COLUMNS = {
    "i INT": lambda rng: number(rng, 2**31 - 1),
    "j INT": lambda rng: str(rng.randint(-1, 6)),
    "k INT": lambda rng: str(rng.randint(0, 4)),
    "y TINYINT": lambda rng: str(rng.choice([0, 1, 2, 7, 255])),
    "h SMALLINT": lambda rng: number(rng, 2**15 - 1),
    "g BIGINT": lambda rng: number(rng, 2**63 - 1),
    "b BIT": lambda rng: rng.choice("01"),
    "n NUMERIC(9, 2)": lambda rng: number(rng, 10**7 - 1, 2),
    "p DECIMAL(14, 6)": lambda rng: number(rng, 10**8 - 1, 6),
    "m MONEY": lambda rng: number(rng, 10**9, 4),
    "sm SMALLMONEY": lambda rng: number(rng, 214747, 4),
    "f FLOAT": lambda rng: number(rng, 10**12, 3),
    "r REAL": lambda rng: number(rng, 10**4, 4),
    "v VARCHAR(8)": lambda rng: text(rng, 8),
    "w VARCHAR(3)": lambda rng: text(rng, 3, "aAb"),
    "nv NVARCHAR(8)": lambda rng: text(rng, 8, "aAbB éÉ新"),
    "c CHAR(4)": lambda rng: text(rng, 4, "aAb1"),
    "nc NCHAR(4)": lambda rng: text(rng, 4, "aAb"),
    "tx TEXT": lambda rng: text(rng, 4, "aAb"),
    "cs VARCHAR(4) COLLATE Latin1_General_CS_AS": lambda rng: text(rng, 4, "aAbB"),
    "digits VARCHAR(9)": lambda rng: rng.choice(["'12'", "' -7 '", "''", "'0'", "'+5'", "'007'"]),
    "pattern VARCHAR(9)": lambda rng: rng.choice(
        ["'a%'", "'%[0-9]%'", "'_'", "'%B'", "'[^a]%'", "'%.%'", "'a'", "'%'"]
    ),
    "doc NVARCHAR(50)": lambda rng: rng.choice(
        [
            """'{"a": 1, "b": {"c": "x"}}'""",
            "'[1]'",
            "'{'",
            "''",
            "'1'",
            """'{"a": true, "b": []}'""",
            """'{"a": null}'""",
            r"""'{"a": "q\"é", "a": 2}'""",
            """'{"a": [1.50, {"c": 2}], "b": [{"c": 3}]}'""",
        ]
    ),
    "vb VARBINARY(4)": lambda rng: rng.choice(["0x", "0x01", "0x0100", "0x5C", "0xFF01"]),
    "u UNIQUEIDENTIFIER": lambda rng: f"'{rng.getrandbits(32):08x}-0000-0000-0000-{rng.getrandbits(48):012x}'",
    "d DATE": lambda rng: moment(rng, 3)[:11] + "'",
    "dt DATETIME": lambda rng: moment(rng, 3),
    "du DATETIME": lambda rng: moment(rng, 3),
    "sd SMALLDATETIME": lambda rng: moment(rng, 3),
    "d2 DATETIME2": lambda rng: moment(rng, 6),
    "o DATETIMEOFFSET": lambda rng: moment(rng, 3)[:-1] + rng.choice([" +00:00'", " -08:00'", " +14:00'"]),
}

NUMBERS = """
i + j; i - h; y + y; y * h; i / j; i % j; g / j; -i; ~i; ~b; i & j; i | h; i ^ j; b & 1; n * p; n / p; n / j; n + 1.5
n % 3; p - i; m * j; m / j; m * sm; m / sm; j / m; m + sm; sm / j; sm - y; -m; m * n; m / n; m * f; f * r
f / j; r + n; ABS(i); ABS(y); ABS(m); ABS(f); SIGN(n); SIGN(i); SIGN(m); SIGN(f); ROUND(n, 1); ROUND(p, j)
ROUND(m, 2); ROUND(h, -1); ROUND(f, 1); ROUND(p, 2, k); FLOOR(n); FLOOR(i); FLOOR(m); CEILING(p); CEILING(g)
CEILING(f); POWER(j, k); POWER(f, 2); SQRT(ABS(f)); SQUARE(h); EXP(j); LOG(k + 1); LOG10(ABS(f) + 1)
PI(); GREATEST(i, j); LEAST(n, p); ISNULL(i, 0); ISNULL(b, 0); ISNULL(m, 1.23456); ISNULL(n, j); COALESCE(y, n, 0)
NULLIF(j, 0); NULLIF(b, 1); CHOOSE(j, 5, 6.5); IIF(i > 0, m, j); CASE j WHEN 1 THEN n WHEN 2 THEN f END; digits + 1
CAST(sm * j AS MONEY); j / sm; g / m; SIGN(g); SIGN(h); SIGN(y); SIGN(sm); POWER(n % 1000, 2); LOG(ABS(n) + 1)
SIN(r); COS(j); TAN(n); ATAN(f); ASIN(k / 4.0); ACOS(k / 4.0); ROUND(r, 3); m * r
"""

CASTS = """
CAST(n AS INT); CAST(p AS BIGINT); CAST(f AS BIGINT); CAST(r AS SMALLINT); CAST(m AS INT); CAST(k AS TINYINT)
CAST(i AS BIT); CAST(n AS BIT); CAST(b AS INT); CAST(b AS MONEY); CAST(i AS MONEY); CAST(p AS MONEY); CAST(f AS MONEY)
CAST(m AS DECIMAL(15, 1)); CAST(f AS NUMERIC(19, 2)); CAST(n AS FLOAT); CAST(m AS FLOAT); CAST(p AS REAL)
CAST(digits AS INT); CAST(digits AS BIGINT); CAST(digits AS NUMERIC(5, 1)); CAST(i AS VARCHAR(12))
CAST(h AS NVARCHAR); CAST(j AS CHAR(5)); CAST(n AS VARCHAR(20)); CAST(m AS VARCHAR(30)); CAST(m / j AS VARCHAR(30))
CAST(b AS VARCHAR(1)); CAST(u AS VARCHAR(36)); CAST(d AS VARCHAR(10)); CAST(v AS VARCHAR(3)); CAST(c AS VARCHAR(9))
CAST(nv AS NCHAR(4)); CAST(v AS CHAR(9)); CAST(tx AS VARCHAR(MAX)); CAST(c AS TEXT)
CAST(CAST(u AS CHAR(36)) AS UNIQUEIDENTIFIER); CAST(dt AS DATE); CAST(d2 AS DATE); CAST(dt AS TIME)
CAST(d AS DATETIME); CAST(d2 AS DATETIME); CAST(dt AS SMALLDATETIME); CAST(d2 AS DATETIME2(1))
CAST(dt AS DATETIMEOFFSET); CAST(j AS DATETIME); CAST(0 AS DATETIME); CAST(N'20200102' AS DATE)
CAST(0x01 AS BINARY(4)); CAST('true' AS BIT); CAST(N'abc' AS NCHAR(5)); CONVERT(BIT, 0); CONVERT(INT, n)
CONVERT(VARCHAR(12), i); CONVERT(NVARCHAR(3), v); CONVERT(VARCHAR(36), u); CONVERT(DATE, dt); CONVERT(DATETIME, d)
CONVERT(DATETIME, '2020-01-02'); CONVERT(DATE, '20200102'); CONVERT(DECIMAL(15, 2), i); CONVERT(VARCHAR(20), n)
CONVERT(VARCHAR(7), dt, 120); CAST(r AS DECIMAL(18, 4)); CAST(r AS MONEY); CAST(m AS REAL); TRY_CAST(v AS INT)
TRY_CAST(p AS INT); TRY_CAST(r * 2 AS DECIMAL(6, 3)); TRY_CONVERT(SMALLINT, i); CAST(dt AS VARCHAR(30))
CAST(f AS VARCHAR(30)); CONVERT(VARCHAR(30), m, 1); CAST(dt AS FLOAT); CAST(i AS BINARY(6))
"""
CASTS += "".join(f"; CONVERT(VARCHAR(30), dt, {style})" for style in (0, 101, 112, 120, 121, 126))
CASTS += "".join(f"; CONVERT(VARCHAR(30), d, {style})" for style in (23, 101, 112))

STRINGS = r"""
v + w; nv + N'x'; c + v; c + c; nc + nv; LEN(v); LEN(c); LEN(nv); LEN(i); DATALENGTH(w); DATALENGTH(nv); DATALENGTH(c)
DATALENGTH(vb); UPPER(v); LOWER(nv); UPPER(c); UPPER(cs); LTRIM(v); RTRIM(nv); RTRIM(c); TRIM(v); TRIM('ab' FROM v)
LEFT(v, k); RIGHT(nv, k); RIGHT(c, 2); SUBSTRING(v, j, k); SUBSTRING(c, 2, 9); SUBSTRING(vb, 2, 1); CHARINDEX('a', v)
CHARINDEX(w, v, j); CHARINDEX('A', cs); CHARINDEX(N'É', nv); PATINDEX('%[0-9]%', v); PATINDEX('a%', v)
PATINDEX('%b', nv); PATINDEX('%[^a-z]%', c); REPLACE(v, 'a', 'xy'); REPLACE(v, w, '-'); REPLACE(v, '.', '')
REPLACE(cs, 'a', 'z'); REPLACE(c, ' ', '_'); REPLICATE(w, j); REVERSE(nv); REVERSE(c); SPACE(j); STUFF(v, j, k, w)
CONCAT(v, i, nv); CONCAT(c, n, b); CONCAT_WS('-', v, w, j); ASCII(v); UNICODE(nv); CHAR(65 + j); NCHAR(j * 99)
ISJSON(doc); JSON_VALUE(doc, '$.a'); JSON_VALUE(doc, '$.b.c'); ISNULL(v, 'none'); ISNULL(c, 'x') + '|'; ISNULL(nv, w)
COALESCE(w, c, 'x'); NULLIF(w, 'a'); NULLIF(v, ''); IIF(b = 1, 'a', v); CHOOSE(j, 'a', 'b')
CASE w WHEN 'a' THEN 'first' WHEN 'B' THEN c END; ISNULL(vb, 0x5C00); TRANSLATE(v, 'ab', 'xy'); LEN(vb)
CONCAT(dt, f, r)
HASHBYTES('MD5', nv); HASHBYTES('sha2_256', c); HASHBYTES('SHA2_512', vb); HASHBYTES('SHA1', REPLICATE(v, id))
JSON_VALUE(doc, CONCAT('$."', 'a', '"')); JSON_VALUE(doc, '$.a[0]'); JSON_QUERY(doc, '$.b'); JSON_QUERY(doc, '$.a[1]')
JSON_MODIFY('{"a": 1}', '$."x-y"', v); JSON_MODIFY('{"a": 1, "bb": 2}', '$.a', w); JSON_MODIFY('{}', '$.a', j + 1)
JSON_MODIFY('{"a": 1}', 'strict $.a', w); JSON_MODIFY('{"a": [1]}', 'append $.a', w)
JSON_MODIFY('{}', 'append $.a', w)
JSON_MODIFY('{"a": [1, 2]}', '$.a[1]', CAST(b AS BIT)); JSON_MODIFY('{}', '$.a', JSON_QUERY(doc, '$.b'))
"""

DATES = """
YEAR(dt); MONTH(d); DAY(d2); DAY(sd); EOMONTH(dt); EOMONTH(d, j); DATEFROMPARTS(2000 + j, k + 1, 28); dt + j; dt - 1
DATEADD(month, j, d); DATEADD(day, h, d2); DATEADD(second, h, sd); DATEDIFF(day, d, dt); DATEDIFF(day, 0, dt)
DATEDIFF_BIG(millisecond, d2, dt); DATEDIFF_BIG(second, dt, du); DATEDIFF(second, dt, DATEADD(minute, j, dt))
DATENAME(month, dt); DATENAME(weekday, d); DATENAME(year, d2); DATEADD(day, DATEDIFF(day, 0, dt), 0)
ISNULL(dt, '19000101'); DATEPART(microsecond, d2); DATEPART(minute, CAST(dt AS TIME))
"""
DATES += "".join(
    f"; DATEPART({part}, {column})"
    for part in "year quarter month dayofyear day iso_week hour minute second millisecond".split()
    for column in ("dt", "d2")
)
DATES += "".join(
    f"; DATEADD({part}, j, dt)" for part in "yy qq mm wk dd dayofyear weekday hh mi ss millisecond".split()
)
DATES += "".join(f"; DATEDIFF({part}, dt, du)" for part in "year quarter month week day dayofyear hour minute".split())

CONDITIONS = r"""
i < j; n >= p; m > 0; m = n; sm <= 1.5; f <> i; y = 1; b = 1; b = j; b <> 0; j > b; b = 'true'; j BETWEEN 1 AND 3
v = w; w = 'a'; w < 'B'; w <> c; nv >= N'é'; c = 'a'; nc = w; tx = 'a'; cs = w COLLATE Latin1_General_CI_AS; cs < 'b'
w COLLATE Latin1_General_CS_AS = 'a'; UPPER(w) = cs COLLATE Latin1_General_CS_AS; v IS NULL
NOT (i > 0 OR j < 2 AND b = 0); dt > '2020-01-01'; dt < d2; d <= dt; sd = dt; o > d2; o < '2000-01-01 00:00 +01:00'
vb = 0x01; vb > 0x0100; u > '80000000-0000-0000-0000-000000000000'; w IN ('a', 'B '); nv NOT IN (N'a', N'')
y IN (1, 2); b IN (0, 1); j IN (k, 2, NULL); c IN ('a', 'b1'); v LIKE 'a%'; v LIKE '%a'; v NOT LIKE '%b%'; w LIKE '_'
w LIKE 'a'; w LIKE 'a '
w NOT LIKE 'a'; c LIKE 'a_'; c LIKE '[0-9a]%'; v LIKE '[a-c]%'; v LIKE '%[^a-z]%'; v LIKE '%[%_]%'
v LIKE '%[[]%'; v LIKE '!%%' ESCAPE '!'; v LIKE '%\%'; v LIKE '%.%'; v LIKE '%[-.]%'; v LIKE '[0-b]%'; nv LIKE N'%É%'
nv LIKE N'_新%'; cs LIKE 'a%'; cs LIKE 'a'; cs LIKE '[a-b]%'; v LIKE w + '%'; v LIKE pattern; i LIKE '1%'
"""

QUERIES = """
SELECT COUNT(*) a, COUNT(i) b, COUNT_BIG(DISTINCT w) c, SUM(h) d, SUM(y) e, SUM(m) f, SUM(n) g, SUM(DISTINCT j) h
  FROM T;
SELECT j, AVG(h) a, AVG(m) b, AVG(n) c, AVG(y) d, MIN(dt) e, MAX(d) f, MAX(m) g, LEN(MAX(w)) h, UPPER(RTRIM(MIN(c)))
  i FROM T GROUP BY j;
SELECT UPPER(RTRIM(w)) a, COUNT(*) b FROM T GROUP BY w HAVING COUNT(*) > 1 AND MAX(w) <> 'b';
SELECT LEN(c) a, YEAR(dt) b, COUNT(*) c FROM T GROUP BY c, YEAR(dt);
SELECT COUNT(*) a FROM (SELECT DISTINCT w, b FROM T) q;
SELECT DISTINCT TOP 3 j, b FROM T ORDER BY j DESC, b;
SELECT TOP 7 id, w FROM T ORDER BY w DESC, id;
SELECT id FROM T ORDER BY vb, id OFFSET 5 ROWS FETCH NEXT 20 ROWS ONLY;
SELECT UPPER(RTRIM(x)) a FROM (SELECT w x FROM T UNION SELECT c FROM T) q;
SELECT j a, v b FROM T UNION ALL SELECT n, nv FROM T UNION ALL SELECT 1, 'x';
SELECT a.id a, b.id b FROM T a LEFT JOIN T b ON b.id = a.id AND b.w LIKE 'b' WHERE a.w NOT LIKE 'a' OR a.c LIKE 'a';
SELECT j FROM T EXCEPT SELECT y FROM T;
SELECT COUNT(*) a FROM (SELECT w FROM T INTERSECT SELECT nv FROM T) q;
SELECT a.id a, b.id b, c.c FROM T a JOIN T b ON a.w = b.c LEFT JOIN T c ON c.id = a.j AND c.b = 1;
SELECT a.id a, b.id b FROM T a FULL JOIN T b ON a.nv = b.w CROSS JOIN (VALUES (1, 'a'), (2, 'b')) v (x, y) WHERE v.y
  = 'B';
SELECT a.id, q.n FROM T a OUTER APPLY (SELECT TOP 1 n FROM T b WHERE b.j = a.k ORDER BY id) q;
SELECT id, (SELECT c FROM T b WHERE b.id = a.j) + '|' x FROM T a WHERE EXISTS (SELECT * FROM T b WHERE b.k = a.j);
SELECT id FROM T WHERE w IN (SELECT c FROM T) AND j NOT IN (SELECT y FROM T WHERE y > 1) OR n > ALL (SELECT k FROM T
  WHERE k > 0);
WITH Small AS (SELECT id, w FROM T WHERE j < 2), Alike AS (SELECT * FROM Small WHERE w = 'A') SELECT * FROM Alike;
WITH Up (n, s) AS (SELECT 1, CAST('a' AS VARCHAR(9)) UNION ALL SELECT n + 1, CAST(s + 'b' AS VARCHAR(9)) FROM Up
  WHERE n < 5) SELECT * FROM Up;
SELECT id, ROW_NUMBER() OVER (PARTITION BY w ORDER BY id DESC) a, RANK() OVER (ORDER BY w) b, DENSE_RANK() OVER
  (ORDER BY j DESC) c FROM T;
SELECT id, SUM(h) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING) a, AVG(j) OVER (PARTITION BY b) b,
  COUNT(*) OVER () c FROM T;
SELECT id, LAG(v) OVER (ORDER BY id) a, LEAD(m, 2) OVER (ORDER BY id) b, NTILE(3) OVER (ORDER BY id) c,
  FIRST_VALUE(j) OVER (ORDER BY id) d FROM T;
SELECT j, STRING_AGG(w, ',') WITHIN GROUP (ORDER BY id) a, ROUND(STDEV(r), 2) b, ROUND(VARP(r), 0) c FROM T GROUP BY
  j
"""


def split(expressions):
    return [expression.strip() for line in expressions.splitlines() for expression in line.split(";") if expression]


def as_number(condition):
    if " NOT LIKE " in condition:  # Babelfish finds neither NOT LIKE nor its negation true of some strings.
        return f"IIF({condition}, 1, 0)"
    return f"CASE WHEN {condition} THEN 1 WHEN NOT ({condition}) THEN 0 END"


def fill_table(pair):
    rng = random.Random(SEED)
    rows = [
        f"({number}, {', '.join('NULL' if rng.random() < 0.1 else make(rng) for make in COLUMNS.values())})"
        for number in range(ROWS)
    ]
    names = ", ".join(column.split()[0] for column in COLUMNS)
    pair.tsql(f"CREATE TABLE T (id INT PRIMARY KEY, {', '.join(COLUMNS)})")
    pair.tsql("\n".join(f"INSERT T (id, {names}) VALUES {row}" for row in rows))


def run_all(pair, batches):
    """Some batches are expected to fail, as on an overflow. The others run all the same."""
    with contextlib.suppress(SqlError):
        # Babelfish leaves a transaction open when TRY_CAST has caught an error.
        pair.tsql("".join(f"{batch}\nGO\nIF @@TRANCOUNT > 0 COMMIT\nGO\n" for batch in batches))


def store_answers(pair, queries, by_row):
    """Make the view Qn of each query, and the table An with its rows. A row on which Babelfish fails is left out."""
    numbers = range(len(queries))
    pair.tsql("\nGO\n".join(f"CREATE VIEW Q{n} AS {queries[n]}" for n in numbers))
    run_all(pair, (f"SELECT * INTO A{n} FROM Q{n} WHERE 1 = 0\nGO\nINSERT A{n} SELECT * FROM Q{n}" for n in numbers))
    failed = [n for n in numbers if by_row and not pair.pub.value(f"SELECT count(*) FROM shop_dbo.a{n}")]
    run_all(pair, (f"INSERT A{n} SELECT * FROM Q{n} WHERE id = {row}" for n in failed for row in range(ROWS)))
    pair.catch_up(seconds=300)


def disagreement(pair, number, by_row):
    """Numbers are compared by their value, and all else by its text."""
    if reason := pair.sub.value("SELECT reason FROM ddlrepl.untranslated WHERE identity = %s", f"shop_dbo.q{number}"):
        return reason
    wanted = pair.sub.query(f"SELECT * FROM a{number}")
    if len(wanted) < (ROWS // 4 if by_row else 1) or all(row[-1] is None for row in wanted):
        return f"Babelfish has given too few answers: {wanted[:3]}"
    chosen = f"WHERE id IN ({', '.join(str(row[0]) for row in wanted)})" if by_row else ""
    try:
        got = pair.sub.query(f"SELECT * FROM q{number} {chosen}")
    except psycopg2.Error as error:
        return str(error)

    def comparable(rows):
        return [tuple(bytes(value) if isinstance(value, memoryview) else value for value in row) for row in rows]

    wanted, got = comparable(wanted), comparable(got)
    missing = [row for row in wanted if wanted.count(row) != got.count(row)]
    if missing or len(wanted) != len(got):
        return f"Babelfish has {missing[:3]}, and PostgreSQL {[row for row in got if row not in wanted][:3]}"
    return None


@pytest.mark.parametrize("family", ["numbers", "casts", "strings", "dates", "conditions", "queries"])
def test_view_gives_what_babelfish_gives(translated, family):
    by_row = family != "queries"
    cases = {
        "numbers": split(NUMBERS),
        "casts": split(CASTS),
        "strings": split(STRINGS),
        "dates": split(DATES),
        "conditions": [as_number(condition) for condition in split(CONDITIONS)],
        "queries": QUERIES.split(";"),
    }[family]
    fill_table(translated)
    queries = [f"SELECT id, {case} AS answer FROM T" if by_row else case for case in cases]
    store_answers(translated, queries, by_row)
    found = [
        f"{case}: {fault}" for number, case in enumerate(cases) if (fault := disagreement(translated, number, by_row))
    ]
    assert not found, "\n".join([f"with TRANSLATE_SEED={SEED}", *found])


def test_computed_columns_hold_what_babelfish_holds(translated):
    computed = split(
        """m * j; n / 3; sm / 7; UPPER(v); LEFT(nv, 2); LEN(c); REPLACE(v, 'a', 'b'); CHARINDEX('b', v)
           ISNULL(w, 'none'); YEAR(dt); DATEADD(day, j, dt); DATEDIFF(day, dt, du); ROUND(p, 2); IIF(w = 'a', 1, 0)"""
    )
    fill_table(translated)
    translated.tsql("\n".join(f"ALTER TABLE T ADD x{number} AS {sql};" for number, sql in enumerate(computed)))
    translated.tsql("UPDATE T SET v = w, j = k WHERE id % 5 = 0")
    translated.catch_up()
    diff(translated, "--data")


def test_like_in_a_check_gives_what_babelfish_gives(translated):
    """Babelfish rewrites LIKE in a table's expressions. Each check says that LIKE gives the answer that is stored."""
    fill_table(translated)
    for number, condition in enumerate(condition for condition in split(CONDITIONS) if " LIKE " in condition):
        translated.tsql(
            f"""ALTER TABLE T ADD x{number} INT
                GO
                UPDATE T SET x{number} = 1 WHERE {condition}; UPDATE T SET x{number} = 0 WHERE NOT ({condition})
                ALTER TABLE T ADD CHECK (
                    x{number} IS NULL OR x{number} = 1 AND {condition} OR x{number} = 0 AND NOT ({condition}))"""
        )
    assert translated.untranslated() == []


def test_the_function_for_ported_queries_gives_what_like_gives(translated):
    fill_table(translated)
    translated.catch_up()
    for condition in split(CONDITIONS):
        if found := re.fullmatch(r"(v|w|c|nv) LIKE N?('[^']*[%_][^']*')(?: ESCAPE (\S+))?", condition):
            call = f"ddlrepl_tsql.ilike({', '.join(filter(None, found.groups()))})"
            wanted = translated.tsql(f"SELECT id FROM T WHERE {condition} ORDER BY id")
            assert translated.sub.sql(f"SELECT id FROM t WHERE {call} ORDER BY id") == wanted, condition
