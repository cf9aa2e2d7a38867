"""The statements from which schedules are drawn, grouped by the objects over which they compete.

Sessions have the search path `a, b`. In a statement, {n} stands for a number that no other statement of the schedule
has, and {k} for the key of one of the first rows. The functions in the schema `lib` give another value on the
subscriber than on the publisher, whatever they claim.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Theme:
    set_up: list[str]
    ddl: list[str]
    dml: list[str]
    # These cannot run inside a transaction block.
    alone: list[str] = field(default_factory=list)


# Every schedule has this table, beside the objects of one or two other themes.
TABLE = Theme(
    set_up=[
        "CREATE SCHEMA a",
        "CREATE SCHEMA b",
        "CREATE TABLE a.t (id int PRIMARY KEY, v int)",
        "INSERT INTO a.t VALUES (1, 1), (2, 2), (3, 3)",
    ],
    ddl=[
        "ALTER TABLE t ADD c{n} int DEFAULT {n}",
        "ALTER TABLE t ADD c{n} int DEFAULT lib.volatile()",
        "ALTER TABLE t ADD c{n} int DEFAULT lib.stable()",
        "ALTER TABLE t ADD c{n} serial",
        "ALTER TABLE t ALTER v TYPE bigint USING v + lib.immutable()",
        "ALTER TABLE t ALTER v TYPE numeric",
        "ALTER TABLE t ALTER v SET DEFAULT {n}",
        "ALTER TABLE t ALTER v SET NOT NULL",
        "ALTER TABLE t ADD CHECK (v < 1000)",
        "ALTER TABLE t ADD CHECK (v > 1) NOT VALID",
        "CREATE INDEX ON t (v)",
        "CREATE TABLE copy{n} AS TABLE t",
        "COMMENT ON TABLE t IS '{n}'",
        "TRUNCATE t CASCADE",
    ],
    dml=[
        "INSERT INTO t (id, v) VALUES ({n}, {n})",
        "INSERT INTO t (id) VALUES ({n})",
        "INSERT INTO t (id, v) VALUES ({k}, {n}) ON CONFLICT (id) DO UPDATE SET v = {n}",
        "UPDATE t SET v = v + {n} WHERE id = {k}",
        "UPDATE t SET id = {n} WHERE id = {k}",
        "DELETE FROM t WHERE id = {k}",
        "TABLE t",
        "SELECT 1",
    ],
)

THEMES = {
    "readers": Theme(
        set_up=[],
        ddl=[
            "ALTER TABLE t ADD c{n} int DEFAULT lib.volatile()",
            "ALTER TABLE t SET UNLOGGED; UPDATE t SET v = {n}; ALTER TABLE t SET LOGGED",
            "ALTER TABLE t DROP v",
            "ALTER TABLE t SET SCHEMA b",
        ],
        dml=["DECLARE c CURSOR FOR TABLE t; FETCH 1 FROM c", "FETCH ALL FROM c", "TABLE t FOR SHARE", "SELECT 1"],
        alone=["VACUUM FULL t", "CLUSTER t USING t_pkey"],
    ),
    "names": Theme(
        set_up=["CREATE TABLE b.t (id int PRIMARY KEY, v int)", "CREATE TABLE b.u (id int PRIMARY KEY, v int)"],
        ddl=[
            "ALTER SCHEMA a RENAME TO c; ALTER SCHEMA b RENAME TO a; ALTER SCHEMA c RENAME TO b",
            "ALTER SCHEMA a RENAME TO c",
            "ALTER TABLE a.t RENAME TO old{n}",
            "ALTER TABLE b.u SET SCHEMA a",
            "CREATE TABLE a.u (id int PRIMARY KEY, v int)",
            "CREATE TABLE new{n} AS SELECT {n} AS n",
            "CREATE VIEW view{n} AS SELECT id FROM u",
            "CREATE TABLE ref{n} (id int REFERENCES u)",
            "ALTER TABLE u ADD c{n} int",
            "GRANT SELECT ON u TO bob",
            "DROP TABLE t CASCADE",
        ],
        dml=["INSERT INTO u (id) VALUES ({n})", "INSERT INTO b.t (id) VALUES ({n})", "UPDATE u SET v = {n}", "TABLE u"],
    ),
    "privileges": Theme(
        set_up=[
            "GRANT ALL ON SCHEMA a, b TO alice",
            "GRANT SELECT, REFERENCES ON a.t TO alice WITH GRANT OPTION",
            "CREATE TABLE a.hers (id int)",
            "ALTER TABLE a.hers OWNER TO alice",
        ],
        ddl=[
            "GRANT SELECT ON ALL TABLES IN SCHEMA a TO bob",
            "REVOKE SELECT ON ALL TABLES IN SCHEMA a FROM alice, bob CASCADE",
            "ALTER DEFAULT PRIVILEGES GRANT INSERT ON TABLES TO bob",
            "ALTER DEFAULT PRIVILEGES FOR ROLE alice IN SCHEMA a GRANT UPDATE ON TABLES TO bob",
            "CREATE TABLE new{n} (id int)",
            "SET ROLE alice; CREATE TABLE new{n} (id int); RESET ROLE",
            "SET ROLE alice; CREATE TABLE ref{n} (id int REFERENCES t); RESET ROLE",
            "SET ROLE alice; GRANT SELECT ON t TO bob; RESET ROLE",
            "SET ROLE alice; COMMENT ON TABLE hers IS '{n}'; RESET ROLE",
            "REVOKE CREATE ON SCHEMA a FROM alice",
            "REVOKE REFERENCES ON t FROM alice",
            "GRANT UPDATE (v) ON t TO bob",
            "ALTER TABLE t OWNER TO alice",
            "ALTER TABLE hers OWNER TO bob",
            "ALTER TABLE hers SET SCHEMA b",
            "ALTER SCHEMA a OWNER TO bob",
            "REASSIGN OWNED BY alice TO bob",
            "DROP OWNED BY alice CASCADE",
        ],
        dml=["SET ROLE alice; INSERT INTO hers VALUES ({n}); RESET ROLE", "TABLE hers"],
    ),
    "likeness": Theme(
        set_up=[],
        ddl=[
            "CREATE TABLE like{n} (LIKE t INCLUDING ALL)",
            "CREATE TABLE child{n} () INHERITS (t); INSERT INTO child{n} (id, v) VALUES ({n}, {n})",
            "CREATE VIEW view{n} AS TABLE t",
            "CREATE UNIQUE INDEX ON t (v)",
            "CREATE STATISTICS stat{n} ON id, v FROM t",
            "COMMENT ON COLUMN t.v IS '{n}'",
            "ALTER TABLE t RENAME v TO w",
        ],
        dml=["TABLE t"],
        alone=["CREATE INDEX CONCURRENTLY ON t (v)"],
    ),
    "functions": Theme(
        set_up=["CREATE FUNCTION b.f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + 1'"],
        ddl=[
            *["CREATE OR REPLACE FUNCTION b.f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + {n}'"] * 2,
            "CREATE FUNCTION a.f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 - {n}'",
            "ALTER FUNCTION b.f RENAME TO g",
            "DROP FUNCTION b.f CASCADE",
            "ALTER TABLE t ALTER v TYPE bigint USING f(id)",
            "ALTER TABLE t ADD c{n} int DEFAULT f(1)",
            "ALTER TABLE t ADD c{n} int GENERATED ALWAYS AS (f(id)) STORED",
            "CREATE VIEW view{n} AS SELECT f(1)",
        ],
        dml=["INSERT INTO t (id, v) VALUES ({n}, f(1))", "UPDATE t SET v = f(id)"],
    ),
    "generated column": Theme(
        set_up=[
            "CREATE FUNCTION b.h(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + 1'",
            "CREATE TABLE a.g (id int PRIMARY KEY, made int GENERATED ALWAYS AS (b.h(id)) STORED)",
        ],
        ddl=[
            "CREATE OR REPLACE FUNCTION b.h(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + {n}'",
            "ALTER TABLE g ALTER made DROP EXPRESSION",
            "ALTER TABLE g ADD c{n} int DEFAULT lib.volatile()",
        ],
        dml=["INSERT INTO g (id) VALUES ({n})", "UPDATE g SET id = id + 100", "TABLE g"],
    ),
    "enum": Theme(
        set_up=["CREATE TYPE b.e AS ENUM ('x', 'y')", "CREATE TABLE a.labelled (id int PRIMARY KEY, e b.e, es b.e[])"],
        ddl=[
            "ALTER TYPE e RENAME VALUE 'x' TO 'z'",
            "ALTER TYPE e RENAME VALUE 'x' TO 'z'; ALTER TYPE e RENAME VALUE 'y' TO 'x'",
            "ALTER TYPE e ADD VALUE 'v{n}' BEFORE 'y'",
            "ALTER TYPE b.e RENAME TO e{n}",
            "CREATE TYPE a.e AS ENUM ('y', 'x')",
            "ALTER TABLE t ADD c{n} e DEFAULT 'x'",
            "CREATE TABLE new{n} AS SELECT 'x'::e",
        ],
        dml=[
            "INSERT INTO labelled VALUES ({n}, 'x')",
            "INSERT INTO labelled VALUES ({n}, 'y', ARRAY['x']::e[])",
            "UPDATE labelled SET e = 'x'",
            "TABLE labelled",
        ],
    ),
    "domain": Theme(
        set_up=["CREATE DOMAIN b.d AS int DEFAULT 1", "CREATE TABLE a.checked (id int PRIMARY KEY, d b.d)"],
        ddl=[
            "ALTER DOMAIN d SET DEFAULT {n}",
            "ALTER DOMAIN d ADD CHECK (VALUE > 0)",
            "ALTER DOMAIN d ADD CHECK (VALUE > 1) NOT VALID",
            "ALTER DOMAIN d SET NOT NULL",
            "ALTER DOMAIN d DROP CONSTRAINT d_check",
            "ALTER TABLE t ADD c{n} d",
            "ALTER TABLE checked ADD c{n} int DEFAULT lib.volatile()",
            "CREATE TABLE new{n} AS SELECT 0::d",
        ],
        dml=[
            "INSERT INTO checked (id) VALUES ({n})",
            "INSERT INTO checked VALUES ({n}, 0)",
            "INSERT INTO checked VALUES ({n}, NULL)",
            "DELETE FROM checked",
        ],
    ),
    "composite type": Theme(
        set_up=["CREATE TYPE b.pt AS (x int, y int)", "CREATE TABLE a.points (id int PRIMARY KEY, p b.pt)"],
        ddl=[
            "ALTER TYPE pt ADD ATTRIBUTE z{n} int",
            "ALTER TYPE pt DROP ATTRIBUTE x",
            "ALTER TYPE pt RENAME ATTRIBUTE y TO w",
            "ALTER TABLE t ADD c{n} pt DEFAULT '(1,2)'",
            "CREATE TABLE typed{n} OF pt",
        ],
        dml=["INSERT INTO points (id, p.y) VALUES ({n}, {n})", "UPDATE points SET p.y = {n}", "TABLE points"],
    ),
    "partitions": Theme(
        set_up=[
            "CREATE TABLE a.p (id int NOT NULL, v int) PARTITION BY RANGE (id)",
            "CREATE TABLE a.low PARTITION OF a.p FOR VALUES FROM (0) TO (100)",
            "CREATE TABLE a.high (id int NOT NULL, v int)",
            "INSERT INTO a.low VALUES (1, 1); INSERT INTO a.high VALUES (101, 1)",
        ],
        ddl=[
            "ALTER TABLE p ATTACH PARTITION high FOR VALUES FROM (100) TO (300)",
            "ALTER TABLE p DETACH PARTITION low",
            "CREATE TABLE rest PARTITION OF p DEFAULT",
            "ALTER TABLE p ADD c{n} int DEFAULT lib.volatile()",
            "ALTER TABLE p ADD PRIMARY KEY (id)",
            "ALTER TABLE p DROP v",
            "CREATE INDEX ON p (v)",
            "TRUNCATE p",
            "DROP TABLE low",
        ],
        dml=[
            "INSERT INTO p (id) VALUES ({n})",
            "INSERT INTO high (id) VALUES (100 + {n})",
            "UPDATE p SET id = id + 100 WHERE id = 1",
            "DELETE FROM low",
            "TABLE p",
        ],
        alone=["ALTER TABLE p DETACH PARTITION low CONCURRENTLY"],
    ),
    "foreign keys": Theme(
        set_up=[
            "CREATE TABLE a.r (id int, t int REFERENCES a.t ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED)",
            "INSERT INTO a.r VALUES (1, 1)",
        ],
        ddl=[
            "ALTER TABLE t ADD c{n} int DEFAULT lib.volatile()",
            "ALTER TABLE r ADD c{n} int DEFAULT lib.volatile()",
            "ALTER TABLE r DROP CONSTRAINT r_t_fkey",
            "ALTER TABLE r ADD FOREIGN KEY (id) REFERENCES t NOT VALID",
            "ALTER TABLE r VALIDATE CONSTRAINT r_id_fkey",
            "DROP TABLE r",
        ],
        dml=["INSERT INTO r VALUES ({n}, {k})", "INSERT INTO r VALUES ({n}, {n})", "DELETE FROM r", "TABLE r"],
    ),
    "indexes": Theme(
        set_up=["CREATE UNIQUE INDEX one_v ON a.t (v)"],
        ddl=[
            "DROP INDEX one_v",
            "ALTER INDEX one_v RENAME TO index{n}",
            "ALTER TABLE t ADD UNIQUE USING INDEX one_v",
            "REINDEX TABLE t",
        ],
        dml=["INSERT INTO t (id, v) VALUES ({n}, {k})", "UPDATE t SET v = {k} WHERE id = 2", "TABLE t"],
        alone=[
            "DROP INDEX CONCURRENTLY one_v",
            "CREATE UNIQUE INDEX CONCURRENTLY ON t (v)",
            "REINDEX INDEX CONCURRENTLY one_v",
        ],
    ),
    "keys": Theme(
        set_up=["CREATE TABLE a.k (id int NOT NULL, v numeric)", "INSERT INTO a.k VALUES (1, 1), (2, 1.0), (3, 3)"],
        ddl=[
            "ALTER TABLE k ADD PRIMARY KEY (id)",
            "CREATE UNIQUE INDEX k_id ON k (id)",
            "ALTER TABLE k ALTER id DROP NOT NULL",
            "ALTER TABLE k ADD c{n} int DEFAULT lib.volatile()",
            "ALTER TABLE t DROP CONSTRAINT t_pkey CASCADE",
        ],
        dml=["INSERT INTO k VALUES ({k}, {n})", "UPDATE k SET v = {n} WHERE id = {k}", "DELETE FROM k WHERE id = {k}"],
        alone=["CREATE UNIQUE INDEX CONCURRENTLY k_id ON k (id)"],
    ),
    "materialized view": Theme(
        set_up=["CREATE MATERIALIZED VIEW a.m AS SELECT id FROM a.t", "CREATE UNIQUE INDEX ON a.m (id)"],
        ddl=[
            "REFRESH MATERIALIZED VIEW m",
            "REFRESH MATERIALIZED VIEW CONCURRENTLY m",
            "REFRESH MATERIALIZED VIEW m WITH NO DATA",
            "CREATE MATERIALIZED VIEW m{n} AS SELECT id, lib.volatile() FROM t",
            "CREATE MATERIALIZED VIEW m{n} AS TABLE m",
        ],
        dml=["INSERT INTO t (id, v) VALUES ({n}, {n})", "DELETE FROM t WHERE id = {k}", "TABLE m"],
    ),
}
