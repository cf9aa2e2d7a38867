"""Whatever keeps failing shows steadily in ddlrepl.status, and goes when it passes."""

import pytest

from harness import wait_until

KEYED = "CREATE TABLE t (id int PRIMARY KEY, v text)"

pytestmark = pytest.mark.versions


def steady(pair, state):
    """Wait for the state, require it all through three more errors, and return the last row."""
    pair.in_state(state)
    since, seen = pair.sub.node.log_position(), []

    def look():
        seen.append(pair.sub.status(pair.subscription))
        return pair.sub.node.log(since).count("ERROR:") >= 3

    wait_until(look, "three more errors")
    assert {(row.state, bool(row.error), bool(row.hint)) for row in seen} == {(state, True, True)}
    return seen[-1]


def steady_failure(lab, pair, error):
    """Without preloading the error is only counted, and 14 does not even do that."""
    status = steady(pair, "blocked" if lab.preload or lab.subscriber.major >= 15 else "down")
    assert error in status.error if lab.preload else "log" in status.hint
    return status


def passes(pair):
    pair.catch_up(patient=True)
    assert pair.in_state("streaming").error is None


def test_failing_row(lab):
    pair = lab.pair(KEYED)
    pair.sub.sql("INSERT INTO t VALUES (1)")
    pair.pub.sql("INSERT INTO t VALUES (1)")
    status = steady_failure(lab, pair, "t_pkey")
    assert status.event_id is None and ("conflicting row" in status.hint) == lab.preload
    pair.sub.sql("DELETE FROM t")
    passes(pair)


def test_failing_commit(lab):
    pair = lab.pair(KEYED)
    pair.sub.sql(
        """CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not today'; END $$;
           CREATE CONSTRAINT TRIGGER late AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse();
           ALTER TABLE t ENABLE REPLICA TRIGGER late"""
    )
    pair.pub.sql("INSERT INTO t VALUES (1)")
    steady_failure(lab, pair, "not today")
    pair.sub.sql("DROP TRIGGER late ON t")
    passes(pair)


def test_failing_copy(lab):
    if not lab.preload and lab.subscriber.major < 15:
        pytest.skip("14 does not count errors")
    pair = lab.link()
    pair.both(f"{KEYED}; INSERT INTO t VALUES (1)")
    pair.publish()
    pair.subscribe()
    assert ("Truncate" in steady_failure(lab, pair, "t_pkey").hint) == lab.preload
    pair.sub.sql("TRUNCATE t")
    passes(pair)


@pytest.mark.since(16)
def test_failing_parallel_worker(lab):
    pub = lab.database(lab.node(logical_decoding_work_mem="64kB"))
    pair = lab.pair(KEYED, options="streaming = parallel", pub=pub)
    pair.sub.sql("INSERT INTO t VALUES (3000)")
    pair.pub.sql("INSERT INTO t SELECT generate_series(1, 3000)")
    steady_failure(lab, pair, "t_pkey")
    assert "parallel" in lab.logs()["subscriber"]
    pair.sub.sql("DELETE FROM t")
    passes(pair)


def test_failing_connection(lab, pair):
    pair.disable()
    pair.alter(f"CONNECTION '{pair.pub.dsn} dbname=absent'")
    pair.enable()
    pair.sub.node.wait_for_log("could not connect", times=2)
    status = steady(pair, "down")
    assert '"absent" does not exist' in status.error if lab.preload else "log" in status.hint
    pair.alter(f"CONNECTION '{pair.pub.dsn}'")
    passes(pair)


def preloaded_pair(lab, before):
    node = lab.node(lab.subscriber.installation, shared_preload_libraries="ddlrepl")
    return lab.pair(before, sub=lab.database(node))


@pytest.mark.once
def test_hint_names_the_empty_search_path(lab):
    pair = preloaded_pair(
        lab,
        f"""{KEYED}; CREATE FUNCTION helper(text) RETURNS text IMMUTABLE RETURN $1;
            CREATE FUNCTION key(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN helper($1); END';
            CREATE INDEX ON t (key(v))""",
    )
    pair.pub.sql("INSERT INTO t VALUES (1, 'a')")
    assert "empty search_path" in pair.blocked("helper(text) does not exist").hint
    pair.sub.sql("ALTER FUNCTION key SET search_path = public")
    passes(pair)


@pytest.mark.once
def test_failure_goes_even_if_nothing_is_left_to_write(lab):
    pair = preloaded_pair(lab, KEYED)
    pair.sub.sql("INSERT INTO t VALUES (1)")
    pair.pub.sql("INSERT INTO t VALUES (1)")
    pair.blocked("t_pkey")
    pair.sub.sql(
        """CREATE FUNCTION drop_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
           CREATE TRIGGER drop_row BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION drop_row();
           ALTER TABLE t ENABLE REPLICA TRIGGER drop_row"""
    )
    passes(pair)
    pair.disable()
    pair.in_state("disabled")


@pytest.mark.once
def test_status_shows_the_running_statement_and_the_lag(lab):
    node = lab.node(lab.subscriber.installation, **{"ddlrepl.lock_timeout": 0})
    pair = lab.pair(KEYED, sub=lab.database(node))
    report = pair.sub.connect()
    report.execute("BEGIN; TABLE t")
    pair.pub.sql("ALTER TABLE t ADD w int; INSERT INTO t SELECT generate_series(1, 1000)")
    pair.sub.wait_for("SELECT waiting_for ~ %s FROM ddlrepl.status", f"lock.*{report.connection.get_backend_pid()}")
    status = pair.sub.status(pair.subscription)
    assert status.running == "ALTER TABLE t ADD w int" and status.running_since and status.lag_time
    pair.pub.wait_for("SELECT lag_bytes > 50000 AND retained_bytes >= lag_bytes FROM ddlrepl.status")
    report.execute("COMMIT")
    pair.converge()
    status = pair.sub.status(pair.subscription)
    assert (status.running, status.running_since) == (None, None)
    pair.pub.wait_for("SELECT lag_bytes < 50000 AND hint IS NULL FROM ddlrepl.status")
    pair.disable()
    pair.pub.wait_for("SELECT state = 'capturing' AND hint ~ %s FROM ddlrepl.status", pair.subscription)
