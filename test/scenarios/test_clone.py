"""ddlrepl clone takes an empty database to a streaming subscriber, or leaves nothing on the publisher."""

import itertools
import os
import pty
import re
import signal
import subprocess
import threading
from pathlib import Path

import psycopg2
import pytest

from command import clone, diff, differences, finish, installation_for, start
from harness import BabelfishPair, wait_until
from harness.programs import SOURCE, clean_environment

pytestmark = pytest.mark.once

EVERY_KIND = Path(__file__).with_name("every_kind.sql").read_text()

# Copying `gate`, the smallest table, waits while the subscriber's advisory lock 1 is taken.
GATE = """
CREATE TABLE gate (id int PRIMARY KEY CHECK (pg_advisory_xact_lock_shared(1) IS NOT NULL)); INSERT INTO gate VALUES (1);
CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE SCHEMA s;
CREATE TABLE s.a AS SELECT n AS id, 'sad'::mood FROM generate_series(1, 5000) n; ALTER TABLE s.a ADD PRIMARY KEY (id);
CREATE TABLE s.b AS TABLE s.a; ANALYZE;
"""

MIGRATIONS = [
    "CREATE TABLE m{n} AS SELECT g AS id, random() FROM generate_series(1, 200) g",
    "ALTER TABLE m{n} ADD PRIMARY KEY (id), ADD at timestamptz DEFAULT clock_timestamp()",
    "ALTER TABLE pgbench_tellers ADD c{n} int DEFAULT {n}",
    "ALTER TABLE m{n} ALTER id TYPE bigint USING id + 1000",
    "ALTER TABLE m{n} RENAME TO r{n}",
    "UPDATE r{n} SET random = 0 WHERE id % 2 = 0",
    "CREATE INDEX ON r{n} (at)",
    "ALTER TABLE pgbench_tellers DROP c{n}",
    "DROP TABLE IF EXISTS r{old}",
]


@pytest.fixture
def link(lab):
    pair = lab.link()
    if pair.sub.node.major < 17 <= pair.pub.node.major:
        pytest.skip("pg_restore of 17 cannot restore to an older server")
    return pair


def slots(pair):
    return pair.pub.column("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")


def clone_up_to_the_gate(pair):
    pair.pub.sql(GATE)
    pair.publish()
    gate = pair.sub.connect()
    gate.execute("SELECT pg_advisory_lock(1)")
    process = start(pair, "clone", environment={"TMPDIR": str(pair.sub.node.folder)})
    pair.sub.wait_for("SELECT true FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND objid = 1")
    return process, gate.connection.close


def wrap_programs(lab, pair, script):
    """A folder for --bindir whose programs run `script` first."""
    folder = lab.workspace.folder()
    for name in ("pg_dump", "pg_restore"):
        (folder / name).write_text(f'#!/bin/sh\n{script}\nexec {installation_for(pair).program(name)} "$@"\n')
        (folder / name).chmod(0o755)
    return folder


@pytest.mark.versions
@pytest.mark.parametrize("jobs", [1, 3])
def test_everything_arrives_and_then_streams(link, jobs):
    link.pub.sql(EVERY_KIND + "CREATE UNLOGGED TABLE scratch AS SELECT 1 AS a; CREATE USER MAPPING FOR bob SERVER far")
    link.publish()
    done = clone(link, "--jobs", jobs)
    assert (done.stdout, done.stderr) == (
        f'copied 12 rows of 7 tables; subscription "{link.subscription}" is streaming\n',
        "",
    )
    assert slots(link) == [link.subscription]
    assert link.sub.value("SELECT count FROM a_summary") == 3
    assert link.sub.value("""SELECT nextval('"Shop"."Order_id_seq"')""") == 6
    local = "TABLE scratch UNION ALL SELECT 1 FROM pg_user_mapping UNION ALL SELECT 1 FROM pg_publication"
    assert link.sub.query(local) == []
    link.pub.sql("ALTER TABLE log ADD at int DEFAULT 1; UPDATE log SET at = 2; CREATE TABLE later AS TABLE customer")
    assert diff(link, "--data").stdout == "no differences\n"
    assert link.sub.query("TABLE log") == [("one", 2), ("one", 2)]


def test_copied_triggers_do_not_fire(link):
    link.pub.sql(
        """CREATE TABLE audit (id serial PRIMARY KEY); CREATE TABLE t AS SELECT 1 AS a;
           CREATE MATERIALIZED VIEW v AS TABLE t;
           CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO public.audit DEFAULT VALUES; END';
           CREATE FUNCTION on_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
           CREATE TRIGGER veto BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION on_row();
           ALTER TABLE t ENABLE ALWAYS TRIGGER veto;
           CREATE EVENT TRIGGER audit ON ddl_command_end EXECUTE FUNCTION on_ddl();
           ALTER EVENT TRIGGER audit ENABLE ALWAYS"""
    )
    link.publish()
    clone(link)
    diff(link, "--data")


@pytest.mark.extension("hstore")
def test_extensions_keep_their_version(link):
    link.pub.sql(
        "CREATE SCHEMA e; CREATE EXTENSION hstore SCHEMA e VERSION '1.7'; CREATE TABLE t AS SELECT 'a=>1'::e.hstore"
    )
    link.publish()
    clone(link)
    diff(link, "--data")
    if link.pub.node.major == link.sub.node.major:
        assert link.sub.value("SELECT extversion FROM pg_extension WHERE extname = 'hstore'") == "1.7"


@pytest.mark.versions
def test_column_options_and_json_arguments_cross_versions(link):
    link.pub.sql(
        """CREATE TABLE t (a int, b json); ALTER TABLE t ALTER a SET (n_distinct = 3);
           CREATE FUNCTION f(json, json[], jsonb) RETURNS json LANGUAGE sql AS 'SELECT $1';
           CREATE OPERATOR ### (LEFTARG = json, RIGHTARG = text, FUNCTION = json_object_field);
           COMMENT ON TABLE t IS 'ALTER a SET (pg_attver=1);'"""
    )
    link.publish()
    clone(link)
    assert diff(link).stdout == "no differences\n"
    assert "n_distinct=3" in link.sub.value(
        "SELECT attoptions FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum = 1"
    )


@pytest.mark.versions
def test_children_keep_the_order_of_their_columns(link):
    link.pub.sql(
        """CREATE TABLE asset (id int PRIMARY KEY); CREATE TABLE tagged (tag text);
           CREATE TABLE truck (plate text) INHERITS (asset, tagged); CREATE TABLE van (seats int) INHERITS (truck);
           ALTER TABLE asset ADD site text COLLATE "POSIX" NOT NULL DEFAULT 'x' CHECK (site <> ''),
             ADD twice int GENERATED ALWAYS AS (id * 2) STORED;
           ALTER TABLE truck ADD load serial, ALTER site SET STORAGE MAIN, ALTER site SET STATISTICS 7,
             ADD CHECK (plate <> site);
           COMMENT ON COLUMN truck.site IS 'where'; GRANT SELECT (site) ON truck TO bob;
           INSERT INTO van VALUES (1, 'tag', 'plate', 9, 'site');
           CREATE TABLE history (was truck); INSERT INTO history SELECT t FROM truck t;
           CREATE VIEW plates AS SELECT (was).plate, van FROM history, van"""
    )
    link.publish()
    clone(link)
    assert link.sub.query("TABLE plates") == [("plate", "(1,tag,plate,9,site,2,1)")]
    diff(link, "--data")
    link.pub.sql("ALTER TABLE asset DROP CONSTRAINT asset_site_check; ALTER TABLE asset DROP site CASCADE")
    diff(link, "--data")


@pytest.mark.versions
@pytest.mark.extension("citext")
@pytest.mark.extension("pageinspect")
def test_extensions_keep_their_owner(link):
    link.pub.sql(
        """SET ROLE alice; CREATE EXTENSION citext; RESET ROLE;
           BEGIN; ALTER ROLE bob SUPERUSER; SET ROLE bob; CREATE EXTENSION pageinspect; RESET ROLE;
           ALTER ROLE bob NOSUPERUSER; COMMIT"""
    )
    link.sub.sql(f"REVOKE CREATE ON DATABASE {link.sub.name} FROM alice")
    link.publish()
    clone(link)
    owners = "SELECT extname, extowner::regrole FROM pg_extension UNION SELECT typname, typowner::regrole FROM pg_type"
    assert {"citext|alice", "citext|postgres", "pageinspect|bob"} <= set(link.sub.sql(owners).split())
    lent = "SELECT rolsuper OR has_database_privilege('alice', %s, 'CREATE') FROM pg_roles WHERE rolname = 'bob'"
    assert link.sub.value(lent, link.sub.name) is False
    diff(link)
    link.sub.sql("DROP EXTENSION citext; CREATE EXTENSION citext")
    assert differences(link) == [("changed", "extension", "citext", "owner")]


def test_another_locale_or_encoding_is_a_warning(lab):
    pair = lab.link(
        lab.database(options="TEMPLATE template0 LOCALE 'C.utf8'"),
        lab.database(lab.subscriber, "TEMPLATE template0 ENCODING LATIN1"),
    )
    pair.publish()
    for warnings in clone(pair).stderr, diff(pair).stderr:
        assert "the locale is C.utf8 on the publisher and C on the subscriber" in warnings
        assert "the encoding is UTF8 on the publisher and LATIN1" in warnings and "order of text" in warnings


@pytest.mark.since(15)
def test_filtered_rows_may_violate_a_check_that_is_not_valid(link):
    link.pub.sql(
        """CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3);
           ALTER TABLE t ADD CHECK (id > 2) NOT VALID"""
    )
    link.publish("FOR TABLE t WHERE (id > 1)")
    clone(link)
    assert link.sub.column("TABLE t") == [2, 3]
    diff(link, "--data")


@pytest.mark.versions
@pytest.mark.extension("file_fdw")
@pytest.mark.parametrize("whole", [True, False])
def test_materialized_views_are_filled_without_a_foreign_server(link, whole):
    link.pub.sql(
        """CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
           CREATE FOREIGN TABLE far (a int) SERVER files OPTIONS (program 'echo 7');
           CREATE VIEW near AS TABLE far; CREATE MATERIALIZED VIEW kept AS TABLE near; CREATE INDEX ON kept (a);
           ALTER FOREIGN TABLE far OPTIONS (SET program 'false');
           CREATE TABLE t (id int PRIMARY KEY, b int); INSERT INTO t VALUES (1, 2);
           CREATE MATERIALIZED VIEW grouped AS SELECT b FROM t GROUP BY id"""
    )
    link.publish(*([] if whole else ["", "schemas => '{public}'"]))
    warnings = clone(link).stderr
    assert link.sub.column("TABLE grouped") == [2]
    if whole:
        assert link.sub.column("TABLE kept") == [7] and not warnings
        diff(link)
    else:
        assert "public.kept is not populated, because it reads a foreign table" in warnings


def test_a_table_list_brings_what_the_tables_need(link):
    link.pub.sql(EVERY_KIND + "CREATE ROLE stranger; ALTER TABLE log OWNER TO stranger")
    link.publish('FOR TABLE "Shop"."Order", customer WITH (publish_via_partition_root)')
    clone(link)
    link.pub.sql('INSERT INTO "Shop"."Order" (customer) VALUES (2); ALTER TABLE customer ADD age int')
    diff(link, "--data")
    assert link.sub.value('SELECT count(*) FROM "Shop"."Order" JOIN customer c ON c.id = customer AND age IS NULL') == 6
    assert not link.sub.has("log") and not link.sub.has("names") and link.sub.has("customer_new")


def test_schemas_bring_their_objects_but_no_outward_key(link):
    link.pub.sql(EVERY_KIND + 'CREATE VIEW "Shop".v AS SELECT twice(1); CREATE TYPE "Shop".e AS ENUM ()')
    link.publish("", """schemas => '{Shop}'""")
    assert "left out foreign key" in clone(link).stderr
    link.pub.sql('CREATE TABLE "Shop".later AS SELECT 1 AS a')
    diff(link, "--data")
    assert link.sub.value('TABLE "Shop".v') == 2 and not link.sub.has("customer")
    assert link.sub.value('SELECT count(*) FROM "Shop"."Order"') == 5


@pytest.mark.since(15)
def test_row_filters_and_column_lists(link):
    link.pub.sql(
        """CREATE TABLE parent (id int PRIMARY KEY, secret text); INSERT INTO parent VALUES (1, 'a'), (2, 'b'), (3, '');
           CREATE TABLE child (id int PRIMARY KEY REFERENCES parent); INSERT INTO child VALUES (1), (2)"""
    )
    link.publish("FOR TABLE parent (id) WHERE (id = 2), child")
    link.pub.sql("CREATE PUBLICATION more FOR TABLE parent (id) WHERE (id = 3); SELECT ddlrepl.publish('more')")
    clone(link, "--publication=more")
    assert link.sub.query("TABLE parent ORDER BY 1") == [(2, None), (3, None)]
    assert link.sub.column("TABLE child") == [1, 2]
    diff(link, "--data")


def test_all_problems_are_told_at_once(lab):
    pair = lab.link(lab.database(lab.node(wal_level="replica", max_replication_slots=0)))
    pair.pub.sql("CREATE ROLE carol; CREATE TABLE t (); ALTER TABLE t OWNER TO carol")
    pair.sub.sql("CREATE TABLE leftover ()")
    old = wrap_programs(lab, pair, "echo 'pg_dump (PostgreSQL) 13.4'; exit")
    error = clone(pair, "--bindir", old, "--connection", f"{pair.pub.dsn} dbname=nope", status=2).stderr
    for problem in (
        'wal_level is "replica"',
        "no free replication slot",
        'extension "ddlrepl" is missing on the publisher',
        'publication "app" does not exist',
        'role "carol" is missing on the subscriber',
        "pg_dump is version 13, which is too old",
        "not empty: it has table public.leftover",
        "cannot connect to the publisher",
    ):
        assert problem in error
    assert error.count("hint:") > error.count("error:")


def test_a_missing_extension_is_named(link):
    link.publish()
    files = [link.pub.node.installation.sharedir / "extension" / name for name in ("rare.control", "rare--1.sql")]
    files[0].write_text("default_version = '1'\n")
    files[1].write_text("")
    link.pub.sql("CREATE EXTENSION rare")
    for file in files:
        file.unlink()
    assert 'extension "rare" is missing on the subscriber' in clone(link, status=2).stderr


def test_the_publisher_needs_no_superuser(link):
    link.pub.sql("CREATE ROLE reader LOGIN; CREATE TABLE t AS SELECT 1 AS a")
    link.publish()
    error = clone(link, "--from", f"{link.pub.dsn} user=reader", status=2).stderr
    assert "REPLICATION attribute" in error and "pg_read_all_data" in error
    link.pub.sql("ALTER ROLE reader REPLICATION; GRANT pg_read_all_data TO reader")
    clone(link, "--from", f"{link.pub.dsn} user=reader")
    link.converge()


@pytest.mark.parametrize("way", ["uri", "variable", "file"])
def test_the_password_is_used_and_never_shown(lab, link, way):
    node = lab.node(log_statement="all")
    pair = lab.link(lab.database(node), lab.database(lab.node(link.sub.node.installation, log_statement="all")))
    pair.pub.sql("CREATE ROLE copier LOGIN SUPERUSER PASSWORD 'hush ''hush'; CREATE TABLE t AS SELECT 1 AS a")
    pair.publish()
    (node.data / "pg_hba.conf").write_text("local all copier scram-sha-256\nlocal all postgres trust\n")
    node.restart()
    folder = wrap_programs(lab, pair, 'echo "$@" "$(tr "\\0" " " </proc/$PPID/cmdline)" >>"$(dirname "$0")/arguments"')
    (folder / "pgpass").write_text("*:*:*:copier:hush 'hush\n")
    (folder / "pgpass").chmod(0o600)
    uri = f"postgresql://copier{':hush%20%27hush' if way == 'uri' else ''}@/{pair.pub.name}?host={node.folder}"
    environment = {"variable": {"PGPASSWORD": "hush 'hush"}, "file": {"PGPASSFILE": str(folder / "pgpass")}}.get(way)
    done = clone(pair, "--from", uri, "--bindir", folder, environment=environment)
    pair.converge()
    arguments = (folder / "arguments").read_text()
    assert "--snapshot" in arguments
    assert "hush" not in arguments + done.stdout + done.stderr + pair.sub.node.log()


def test_a_malformed_connection_string_is_not_repeated(link):
    error = clone(link, "--from", "postgresql://me:hush%zz@/db", "--to", "password=a hush", status=2).stderr
    assert error.count("is not valid") == 2 and "hush" not in error


def test_help_and_version(link):
    usage = clone(link, "--help").stdout
    for command in ("check", "clone", "switchover", "diff"):
        options = re.findall(
            r"--[a-z][a-z-]+", (SOURCE / f"docs/{command}.md").read_text().split("## Options")[1].split("##")[0]
        )
        assert f"Options of {command}:" in usage and [option for option in options if option not in usage] == []
    version = link.pub.value("SELECT default_version FROM pg_available_extensions WHERE name = 'ddlrepl'")
    assert clone(link, "--version").stdout == f"ddlrepl {version}\n"


def test_progress_shows_on_a_terminal(link):
    link.pub.sql("CREATE TABLE t AS SELECT 1 AS a")
    link.publish()
    screen, terminal = pty.openpty()
    clone(link, stderr=terminal)
    assert b"copying rows: 1 of 1 tables" in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)


def test_ddl_during_the_copy(link):
    process, open_gate = clone_up_to_the_gate(link)
    link.pub.sql("ALTER SCHEMA s RENAME TO r; CREATE TABLE new AS TABLE r.a; DELETE FROM r.a WHERE id < 10")
    statements = ["ALTER TABLE r.a ALTER id TYPE bigint USING id * 2", "DROP TABLE r.b"]
    threads = [threading.Thread(target=link.pub.sql, args=[statement]) for statement in statements]
    for thread in threads:
        thread.start()
    link.pub.wait_for("SELECT count(*) = 2 FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND NOT granted")
    open_gate()
    finish(process)
    for thread in threads:
        thread.join()
    link.converge()
    assert link.sub.value("SELECT min(id) FROM r.a") == 20 and not link.sub.has("r.b")


def test_a_type_that_changes_during_the_copy_is_not_copied_wrongly(link):
    process, open_gate = clone_up_to_the_gate(link)
    rename = "ALTER TYPE mood RENAME VALUE '{}' TO '{}';"
    link.pub.sql(rename.format("sad", "x") + rename.format("fine", "sad") + rename.format("x", "fine"))
    open_gate()
    assert "type public.mood changed on the publisher" in finish(process, 2).stderr
    assert slots(link) == []


def test_a_truncation_just_after_the_snapshot_is_retried(link):
    link.pub.sql("CREATE TABLE t AS SELECT 1 AS a")
    link.publish()
    first, second, third = (link.pub.connect() for _ in range(3))

    def wait_for_the_clone_to_queue_behind(session):
        query = "SELECT true FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"
        link.pub.wait_for(query, session.connection.get_backend_pid())

    # A new slot waits for the running transactions twice, and not for those that start later.
    first.execute("BEGIN; SELECT txid_current()")
    process = start(link, "clone", "--lock-timeout=600")
    wait_for_the_clone_to_queue_behind(first)
    second.execute("BEGIN; SELECT txid_current()")
    first.execute("COMMIT")
    wait_for_the_clone_to_queue_behind(second)
    third.execute("BEGIN; TRUNCATE t; INSERT INTO t VALUES (2)")
    second.execute("COMMIT")
    wait_for_the_clone_to_queue_behind(third)
    third.execute("COMMIT")
    assert "schema changed while it was being read; trying again" in finish(process).stderr
    link.converge()


def test_a_long_migration_is_waited_out(link):
    link.pub.sql("CREATE TABLE t AS SELECT 1 AS a")
    link.publish()
    migration = link.pub.connect()
    migration.execute("BEGIN; CREATE TABLE u AS SELECT 2 AS b")
    process = start(link, "clone", "--lock-timeout=1")
    assert "trying again" in process.stderr.readline()
    migration.execute("DROP TABLE t; COMMIT")
    finish(process)
    link.converge()


@pytest.mark.parametrize("free_slots", [1, 2])
def test_ctrl_c_leaves_no_slot_and_says_how_to_start_again(lab, link, free_slots):
    pair = lab.link(lab.database(lab.node(max_replication_slots=free_slots)), link.sub)
    process, _ = clone_up_to_the_gate(pair)
    assert len(slots(pair)) == 1
    process.send_signal(signal.SIGINT)
    error = finish(process, 2).stderr
    assert "interrupted" in error and f'Drop its database "{pair.sub.name}"' in error
    assert slots(pair) == [] and not list(pair.sub.node.folder.glob("ddlrepl-clone-*"))
    again = lab.link(pair.pub)
    clone(again)
    again.converge()


def test_ctrl_c_while_the_slot_is_being_made(link):
    link.publish()
    link.pub.connect().execute("BEGIN; SELECT txid_current()")
    process = start(link, "clone", "--lock-timeout=600")
    wait_until(lambda: slots(link), "the slot")
    process.send_signal(signal.SIGINT)
    assert "Nothing has been changed" in finish(process, 2).stderr
    assert slots(link) == []


def test_even_a_kill_leaves_no_slot(link):
    process, _ = clone_up_to_the_gate(link)
    process.kill()
    finish(process, -signal.SIGKILL)
    assert wait_until(lambda: slots(link) == [], "the slot to go")


def test_a_failed_copy_leaves_no_slot(link):
    link.pub.sql(f"CREATE TABLE t (a int CHECK (current_database() = '{link.pub.name}')); INSERT INTO t VALUES (1)")
    link.pub.sql("CREATE TABLE u AS SELECT generate_series(1, 100000)")
    link.publish()
    error = clone(link, "--jobs=2", status=2).stderr
    assert "could not copy public.t" in error and "violates check constraint" in error and "partial copy" in error
    assert slots(link) == []


@pytest.mark.parametrize("mode", ["multi-db", "single-db"])
def test_babelfish(lab, babelfish_installation, mode):
    pair = BabelfishPair(lab, babelfish_installation, mode)
    pair.pub_tds.sql("CREATE DATABASE Shop\nGO\nCREATE LOGIN Clerk WITH PASSWORD = 'a-test'")
    pair.pub_tds.sql(
        """CREATE SCHEMA Sales
           GO
           CREATE TABLE Sales.Orders (Id int IDENTITY PRIMARY KEY, Name nvarchar(20) UNIQUE, Price money DEFAULT 1,
                                      Placed datetime DEFAULT GETDATE(), Anything sql_variant, Twice AS Id * 2)
           EXEC sp_babelfish_configure 'escape_hatch_rowversion', 'ignore'
           GO
           CREATE TABLE Stamped (Id int PRIMARY KEY, Version rowversion, A datetime2, B datetimeoffset, C varbinary(3),
                                 D uniqueidentifier, E bit, F nchar(2), G smallmoney, H tinyint, V sql_variant)
           INSERT Stamped (Id, A, B, C, D, E, F, G, H, V)
             VALUES (1, '2020-01-02', '2020-01-02 03:04 +05:00', 0x01, NEWID(), 1, N'é', 2, 3, 4)
           CREATE TYPE Ids AS TABLE (Id int)
           GO
           CREATE VIEW Sales.Names AS SELECT Name FROM Sales.Orders
           GO
           CREATE PROCEDURE Sales.Place @Name nvarchar(20) AS INSERT Sales.Orders (Name) VALUES (@Name)
           GO
           CREATE USER Clerk FOR LOGIN Clerk
           GRANT SELECT ON Sales.Orders TO Clerk
           EXEC sp_addextendedproperty 'Note', 'kept', 'schema', 'Sales'
           INSERT Sales.Orders (Name, Anything) VALUES (N'Zoë', CAST(7 AS int))""",
        "Shop",
    )
    pair.publish(arguments="roles => true")
    clone(pair, "--jobs=2")
    assert pair.sub_tds.sql("SELECT Name, Twice FROM Sales.Orders", "Shop", "Clerk", "a-test") == "Zoë|2"
    assert pair.sub_tds.sql("SELECT SQL_VARIANT_PROPERTY(Anything, 'BaseType') FROM Sales.Orders", "Shop") == "int"
    pair.pub_tds.sql("ALTER TABLE Sales.Orders ADD Note varchar(10)\nGO\nEXEC Sales.Place 'Ann'", "Shop")
    if mode == "multi-db":
        pair.pub_tds.sql("CREATE DATABASE Later\nGO\nUSE Later\nGO\nSELECT 1 AS One INTO T")
    assert diff(pair, "--data").stdout == "no differences\n"
    assert pair.sub_tds.sql("SELECT Name FROM Sales.Names ORDER BY 1", "Shop").split() == ["Ann", "Zoë"]
    pair.sub_tds.sql("EXEC sp_updateextendedproperty 'Note', 'lost', 'schema', 'Sales'", "Shop")
    assert [found[:2] for found in differences(pair)] == [("changed", "T-SQL property")]


def test_under_pgbench_and_migrations(lab, link):
    """CLONE_SCALE=70 CLONE_ROUNDS=10 clones a database of 1 GB ten times."""
    installation = link.pub.node.installation
    installation.run("pgbench", "--initialize", "--quiet", "--scale", os.environ.get("CLONE_SCALE", 1), link.pub.dsn)
    link.publish()
    session = link.pub.connect()
    steps = (step.format(n=n, old=n - 3) for n in itertools.count(3) for step in MIGRATIONS)

    def migrate(stop, errors):
        try:
            while not stop.wait(0.02):
                session.execute(next(steps))
        except psycopg2.Error as error:
            errors.append(error)

    for _ in range(int(os.environ.get("CLONE_ROUNDS", 1))):
        pair = lab.link(link.pub)
        stop, errors = threading.Event(), []
        migrations = threading.Thread(target=migrate, args=[stop, errors])
        load = ["--no-vacuum", "--client=2", "--rate=200", "--time=3600", pair.pub.dsn]
        with subprocess.Popen([installation.program("pgbench"), *load], env=clean_environment()) as pgbench:
            migrations.start()
            try:
                clone(pair, "--jobs=2")
                pair.sub.wait_for("SELECT count(*) > 20 FROM ddlrepl.replay_log", seconds=600)
                assert pgbench.poll() is None
            finally:
                stop.set()
                migrations.join()
                pgbench.terminate()
        assert not errors
        pair.pub.wait_for("SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'")
        assert diff(pair, "--data").stdout == "no differences\n"
        pair.sub.sql(f"DROP SUBSCRIPTION {pair.subscription}; DROP TABLE pgbench_accounts")
