"""The code that a table's owner has chosen runs as that owner, and never as the subscription's."""

import pytest

from command import clone, skip_unless_clonable, start

pytestmark = pytest.mark.versions

FUNCTIONS = """
CREATE FUNCTION checked(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  IF current_user <> 'alice' THEN RAISE 'ran as %', current_user; END IF;
  RETURN n;
END $$;
CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF current_user <> 'alice' THEN RAISE 'ran as %', current_user; END IF;
  RETURN coalesce(NEW, OLD);
END $$"""

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v int)"
REPLICA = "EXECUTE FUNCTION watch(); ALTER TABLE t ENABLE REPLICA TRIGGER a"
USES = {
    "generated": "CREATE TABLE t (id int PRIMARY KEY, v int, g int GENERATED ALWAYS AS (checked(v)) STORED)",
    "check": f"{TABLE}; ALTER TABLE t ADD CHECK (checked(v) > 0)",
    "keyword": f"{TABLE}; ALTER TABLE t ADD CHECK (current_user = 'alice'), ENABLE ROW LEVEL SECURITY",
    "index": f"{TABLE}; CREATE INDEX ON t (checked(v)) WHERE checked(id) > 0",
    "trigger": f"{TABLE}; CREATE TRIGGER a BEFORE INSERT OR UPDATE OR DELETE ON t FOR EACH ROW {REPLICA}",
    "deferred": f"{TABLE}; CREATE CONSTRAINT TRIGGER a AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW {REPLICA}",
    "truncate": f"{TABLE}; CREATE TRIGGER a BEFORE TRUNCATE ON t {REPLICA}",
}
DOMAIN = """CREATE DOMAIN d AS int; CREATE TABLE t (id int PRIMARY KEY, v d);
            ALTER DOMAIN d ADD CHECK (checked(VALUE) > 0)"""
WRITES = ["INSERT INTO t VALUES (1, 1), (2, 2)", "UPDATE t SET v = 3", "DELETE FROM t WHERE id = 1", "TRUNCATE t"]


def options(lab):
    return "run_as_owner = true" if lab.subscriber.major >= 16 else ""


def write_to_new_worker(pair, statement):
    """Without preloading, the new worker does not have the library."""
    pair.catch_up()
    pair.disable()
    pair.pub.sql(statement, user="alice")
    pair.enable()


@pytest.mark.parametrize("use", USES)
def test_rows_with_or_without_preload(lab, use):
    pair = lab.pair(options=options(lab))
    pair.pub.sql(f"{FUNCTIONS}; {USES[use]}; {'; '.join(WRITES)}", user="alice")
    for statement in WRITES:
        write_to_new_worker(pair, statement)
    pair.converge()


@pytest.mark.parametrize("use", ["generated", "keyword", "deferred", "domain"])
def test_copy_with_or_without_preload(lab, use):
    pair = lab.link()
    pair.both(f"SET ROLE alice; {FUNCTIONS}; {USES.get(use, DOMAIN)}")
    pair.pub.sql(WRITES[0], user="alice")
    pair.publish()
    pair.subscribe(options(lab))
    pair.converge()


def test_domain_is_checked_as_the_owner_or_asks_for_preload(lab):
    pair = lab.pair(options=options(lab))
    pair.pub.sql(f"{FUNCTIONS}; {DOMAIN}; {'; '.join(WRITES)}", user="alice")
    pair.pub.sql("CREATE OR REPLACE FUNCTION checked(n int) RETURNS int IMMUTABLE LANGUAGE sql RETURN n", user="alice")
    write_to_new_worker(pair, WRITES[0])
    if lab.preload:
        pair.converge()
    else:
        assert "shared_preload_libraries" in pair.blocked("unless ddlrepl is preloaded").hint


@pytest.mark.once
def test_owner_needs_no_privilege_on_the_table(lab):
    pair = lab.pair(options=options(lab))
    pair.pub.sql(
        f"""{FUNCTIONS}; {USES["check"]}; {WRITES[0]}; GRANT ALL ON t TO PUBLIC; REVOKE ALL ON t FROM alice;
            ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (true);
            {WRITES[1]}""",
        user="alice",
    )
    pair.converge()


@pytest.mark.once
def test_code_cannot_take_the_role_back_or_leave_settings_behind(lab):
    pair = lab.pair(options=options(lab))
    pair.pub.sql(
        f"""CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN
              IF current_setting('work_mem') = '77MB' THEN RAISE 'a setting has stayed'; END IF;
              SET work_mem = '77MB';
              IF NEW.id = 3 THEN RESET ROLE; END IF;
              RETURN NEW;
            END $$;
            {USES["trigger"]}; {WRITES[0]}""",
        user="alice",
    )
    pair.converge()
    pair.pub.sql("INSERT INTO t VALUES (3, 3)")
    pair.blocked('cannot set parameter "role"')


def test_partition_keeps_its_index_on_a_function_when_it_is_attached_again(pair):
    pair.pub.sql(
        """CREATE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 * 2';
           CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE one PARTITION OF p DEFAULT;
           CREATE INDEX ON p (twice(id)); INSERT INTO p VALUES (1);
           ALTER TABLE p DETACH PARTITION one; INSERT INTO one VALUES (2); ALTER TABLE p ATTACH PARTITION one DEFAULT"""
    )
    pair.converge()


CLOSED_TO_OWNER = {
    "partition": f"""{TABLE} PARTITION BY RANGE (id); CREATE TABLE leaf PARTITION OF t DEFAULT;
                     ALTER TABLE t OWNER TO bob; GRANT ALL ON t TO alice; ALTER TABLE leaf OWNER TO alice;
                     ALTER TABLE leaf ADD CHECK (checked(v) > 0)""",
    "row security": f"""{USES["check"]}; ALTER TABLE t OWNER TO alice, ENABLE ROW LEVEL SECURITY,
                        FORCE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (true)""",
}


@pytest.mark.parametrize("case", CLOSED_TO_OWNER)
def test_table_that_its_owner_could_not_write_with_or_without_preload(lab, case):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.pub.sql(f"{FUNCTIONS}; ALTER FUNCTION checked OWNER TO alice; {CLOSED_TO_OWNER[case]}")
    pair.publish("FOR ALL TABLES WITH (publish_via_partition_root)")
    is_stopped = lab.subscriber.major >= 16 and not lab.preload
    report, _ = start(pair, "check", "--publication", "app").communicate()
    assert ("would stop at the rows of public.t" in report) == is_stopped
    clone(pair)
    if is_stopped:
        pair.alter("SET (run_as_owner = true)")
    for statement in WRITES:
        write_to_new_worker(pair, statement)
    pair.converge()


@pytest.mark.parametrize(
    "obstacle",
    [
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
        "CREATE SCHEMA s; ALTER TABLE t SET SCHEMA s",
    ],
)
def test_copy_of_such_a_table_with_or_without_preload(lab, obstacle):
    pair = lab.link()
    pair.both(f"{FUNCTIONS}; SET ROLE alice; {USES['check']}")
    pair.pub.sql(f"SET ROLE alice; {WRITES[0]}")
    pair.both(obstacle)
    pair.publish()
    pair.subscribe()
    if lab.subscriber.major >= 16 and not lab.preload:
        pair.blocked("the copy of a table has failed")
        pair.alter("SET (run_as_owner = true)")
    pair.converge(patient=True)
