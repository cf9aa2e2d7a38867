"""What has had its effect on the publisher does not run again on the subscriber, and other extensions keep working."""

import threading

import pytest

AUDITED = """
CREATE TABLE audit (id int);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN INSERT INTO public.audit VALUES (NEW.id); RETURN NEW; END $$;
CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE early PARTITION OF t FOR VALUES FROM (0) TO (10);
CREATE TRIGGER a AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION audit();
"""


def states(database):
    return database.query("SELECT tgrelid::regclass::text, tgname, tgenabled FROM pg_trigger ORDER BY 1, 2")


def audited_once(pair):
    pair.catch_up()
    assert pair.sub.column("TABLE audit ORDER BY 1") == pair.pub.column("TABLE audit ORDER BY 1") != []


@pytest.mark.versions
def test_always_triggers_fire_once_and_are_always_again_after_resume(lab):
    pair = lab.pair(AUDITED)
    pair.pub.sql(
        """CREATE CONSTRAINT TRIGGER deferred AFTER INSERT ON early INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION audit();
           CREATE TRIGGER undone AFTER INSERT ON early FOR EACH ROW EXECUTE FUNCTION audit();
           CREATE TRIGGER dropped AFTER INSERT ON early FOR EACH ROW EXECUTE FUNCTION audit();
           BEGIN; ALTER TABLE t ENABLE ALWAYS TRIGGER a;
           ALTER TABLE early ENABLE ALWAYS TRIGGER deferred, ENABLE ALWAYS TRIGGER undone,
             ENABLE ALWAYS TRIGGER dropped;
           INSERT INTO t VALUES (1); COMMIT;
           CREATE TABLE late PARTITION OF t FOR VALUES FROM (10) TO (20);
           ALTER TRIGGER deferred ON early RENAME TO renamed; ALTER TABLE early ENABLE TRIGGER undone;
           DROP TRIGGER dropped ON early"""
    )
    audited_once(pair)
    pair.disable()
    pair.enable()
    pair.pub.sql("INSERT INTO t VALUES (2), (12)")
    audited_once(pair)
    assert pair.sub.sql("BEGIN; SELECT ddlrepl.resume(), ddlrepl.resume(); COMMIT") == "4|0"
    assert states(pair.sub) == states(pair.pub)
    assert pair.sub.value("SELECT ddlrepl.suspend('{t}')") == 4
    pair.pub.sql("INSERT INTO t VALUES (3), (13)")
    audited_once(pair)
    assert pair.sub.fails("SELECT ddlrepl.resume()", user="alice").sqlstate == "42501"


@pytest.mark.once
def test_trigger_that_the_subscribers_dba_enables_does_fire(lab):
    pair = lab.pair(AUDITED)
    pair.pub.sql("ALTER TABLE t ENABLE ALWAYS TRIGGER a")
    pair.catch_up()
    pair.sub.sql("ALTER TABLE t ENABLE ALWAYS TRIGGER a")
    pair.pub.sql("ALTER TABLE t ENABLE ALWAYS TRIGGER a; INSERT INTO t VALUES (1)")
    pair.catch_up()
    assert pair.sub.column("TABLE audit") == [1, 1]


@pytest.mark.once
@pytest.mark.extension("pg_repack")
@pytest.mark.parametrize("scope", ["FOR ALL TABLES", "FOR TABLE t"])
def test_pg_repack_under_writes(lab, scope):
    pair = lab.pair("CREATE TABLE t (id int PRIMARY KEY, v int)", scope=scope)
    pair.sub.sql("ALTER TABLE t ADD own text")
    pair.pub.sql("CREATE EXTENSION pg_repack; INSERT INTO t SELECT generate_series(1, 2000), 0")
    node = pair.pub.node
    server = ["-h", node.folder, "-p", node.port, "-U", "postgres", "-d", pair.pub.name]  # It takes no conninfo.
    writer, done = pair.pub.connect(), threading.Event()

    def write():
        while not done.wait(0.005):
            writer.execute("UPDATE t SET v = v + 1 WHERE id = 1")

    thread = threading.Thread(target=write)
    thread.start()
    try:
        for options in ([], ["--only-indexes"]):
            node.installation.run("pg_repack", *server, "-t", "t", "--no-kill-backend", *options)
    finally:
        done.set()
        thread.join()
    pair.catch_up()
    pair.sub.sql("ALTER TABLE t DROP own")
    pair.converge("t")


@pytest.mark.extension("pg_cron")
@pytest.mark.parametrize("copied", [False, True], ids=["replayed", "copied"])
def test_jobs_of_pg_cron_wait_for_the_cut_over(lab, copied):
    settings = {"shared_preload_libraries": "pg_cron" + ", ddlrepl" * lab.preload, "cron.use_background_workers": "on"}
    pair = lab.link(lab.node(**settings).admin, lab.node(lab.subscriber.installation, **settings).admin)
    jobs = "SELECT cron.schedule(name, '0 0 30 2 *', 'SELECT 1') FROM unnest('{kept,paused,gone}'::text[]) name"
    if copied:
        pair.both("CREATE EXTENSION pg_cron")
        pair.pub.sql(jobs)
    pair.publish()
    pair.subscribe()
    if not copied:
        pair.pub.sql(f"CREATE EXTENSION pg_cron; {jobs}")
    pair.catch_up()
    pair.pub.sql("UPDATE cron.job SET active = false WHERE jobname = 'paused'; SELECT cron.unschedule('gone')")
    pair.catch_up()
    active = "SELECT jobname FROM cron.job WHERE active"
    assert pair.sub.column(active) == []
    assert pair.sub.value("SELECT ddlrepl.resume()") == 1
    assert pair.sub.column(active) == ["kept"]
    assert pair.sub.value("SELECT ddlrepl.suspend()") == 1
    assert pair.sub.column(active) == []
    pair.sub.sql("DROP EXTENSION ddlrepl")


@pytest.mark.once
@pytest.mark.extension("pg_partman")
def test_pg_partman(pair):
    pair.pub.sql(
        """CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman;
           CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
           SELECT partman.create_parent('public.t', 'id', 'native', '10');
           UPDATE partman.part_config SET retention = '20', retention_keep_table = false;
           INSERT INTO t SELECT generate_series(1, 45); CALL partman.run_maintenance_proc();
           INSERT INTO t VALUES (60)"""
    )
    pair.converge()
    assert pair.sub.has("t_p60") and not pair.sub.has("t_p0")


@pytest.mark.once
@pytest.mark.extension("postgis_topology")
def test_postgis_topology(pair):
    pair.pub.sql("CREATE EXTENSION postgis_topology CASCADE")
    pair.pub.sql("SELECT topology.CreateTopology('roads', 4326)")
    pair.converge()
    assert pair.sub.sql("SHOW search_path") == pair.pub.sql("SHOW search_path")
