"""ddlrepl clone takes an empty database to a streaming subscriber."""

import os
import pty
import re
from pathlib import Path

import pytest

from command import clone, diff, differences, installation_for, skip_unless_clonable, slots
from manual import section

pytestmark = pytest.mark.once

EVERY_KIND = Path(__file__).with_name("every_kind.sql").read_text()


@pytest.fixture
def link(lab):
    skip_unless_clonable(lab)
    return lab.link()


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
def test_large_tables_arrive_frozen_unless_a_foreign_key_is_in_the_way(link):
    link.pub.sql(
        """CREATE TABLE alone AS SELECT generate_series(1, 40000) AS id;
           CREATE TABLE parted (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF parted DEFAULT;
           CREATE TABLE referenced (id int PRIMARY KEY);
           CREATE TABLE filtered (id int PRIMARY KEY REFERENCES referenced);
           INSERT INTO parted TABLE alone; INSERT INTO referenced TABLE alone; INSERT INTO filtered VALUES (1), (2);
           ANALYZE"""
    )
    link.publish("FOR TABLE alone, parted, referenced, filtered WHERE (id > 1)")
    clone(link)
    frozen = "SELECT relname FROM pg_class WHERE relallvisible > 0 AND relnamespace = 'public'::regnamespace ORDER BY 1"
    assert link.sub.column(frozen) == ["alone", "part"]
    diff(link, "--data")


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


@pytest.mark.parametrize("scope", ["FOR ALL TABLES", "FOR TABLE parent, child"])
def test_foreign_key_keeps_its_index(link, scope):
    link.pub.sql(
        """CREATE TABLE parent (code varchar); CREATE UNIQUE INDEX padded ON parent (code bpchar_ops);
           ALTER TABLE parent ADD PRIMARY KEY (code); CREATE TABLE child (code varchar REFERENCES parent (code));
           INSERT INTO parent VALUES ('a'); INSERT INTO child VALUES ('a ')"""
    )
    link.publish(scope)
    clone(link)
    assert link.sub.value("SELECT conindid::regclass::text FROM pg_constraint WHERE contype = 'f'") == "padded"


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
    places = {command: (f"docs/{command}.md", "Options") for command in ("clone", "switchover", "diff")}
    places |= {"check": ("docs/clone.md", "ddlrepl check"), "follow": ("docs/guides/follow.md", "Options")}
    for command, place in places.items():
        options = re.findall(r"(?<=`)--[a-z][a-z-]+", section(*place))
        assert f"Options of {command}" in usage and [option for option in options if option not in usage] == []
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


@pytest.mark.versions
@pytest.mark.since(18)
def test_not_null_keeps_a_name_that_another_table_has_too(link):
    link.pub.sql(
        """CREATE TABLE p (id int NOT NULL) PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF p DEFAULT;
           CREATE TABLE a PARTITION OF p FOR VALUES FROM (0) TO (9); ALTER TABLE p DETACH PARTITION a"""
    )
    link.publish()
    clone(link)
    link.pub.sql("ALTER TABLE p DROP CONSTRAINT p_id_not_null")
    link.converge()
