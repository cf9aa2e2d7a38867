"""Roles as replicated objects, and the privileges of authors and subscription owners."""

import pytest


def hand_to(pair, owner):
    """Make `owner`, who is no superuser, the subscription's owner."""
    pair.disable()
    pair.sub.sql(f"ALTER ROLE {owner} SUPERUSER")
    pair.alter("SET (run_as_owner = true, password_required = false)")
    pair.alter(f"OWNER TO {owner}")
    pair.sub.sql(f"ALTER ROLE {owner} NOSUPERUSER; GRANT INSERT, UPDATE, DELETE ON ddlrepl.ddl_events TO {owner}")
    pair.enable()


def test_roles_stay_local_unless_asked_for(pair):
    pair.pub.sql("CREATE ROLE carol")
    pair.catch_up()
    assert pair.sub.value("SELECT to_regrole('carol')") is None


def test_life_cycle_of_a_role(lab):
    pair = lab.pair(arguments="roles => true")
    pair.pub.sql(
        """CREATE ROLE staff; CREATE USER carol CONNECTION LIMIT 3 VALID UNTIL '2040-01-01' IN ROLE staff;
           CREATE ROLE dave; GRANT staff TO dave WITH ADMIN OPTION; ALTER ROLE dave CREATEDB;
           ALTER ROLE carol SET work_mem = '9MB'; ALTER ROLE dave RENAME TO david; COMMENT ON ROLE staff IS 'all';
           CREATE TABLE t (); ALTER TABLE t OWNER TO carol"""
    )
    pair.converge()
    assert pair.sub.value("SELECT pg_has_role('david', 'staff', 'MEMBER')")
    pair.pub.sql("REVOKE staff FROM david; DROP OWNED BY carol; DROP ROLE carol")
    pair.converge()


@pytest.mark.parametrize("encryption", ["scram-sha-256", "md5"])
@pytest.mark.parametrize(
    "statement",
    [
        "CREATE ROLE dave PASSWORD 'open sesame'",
        "ALTER USER carol ENCRYPTED PASSWORD E'open sesame' LOGIN",
        "DO $$ BEGIN ALTER ROLE carol PASSWORD $p$open sesame$p$; END $$",
    ],
    ids=["create", "alter", "nested"],
)
def test_password_travels_as_a_verifier(lab, statement, encryption):
    pair = lab.pair(arguments="roles => true")
    # 18 warns of MD5, and quotes the statement in the warning's context.
    pair.pub.sql(
        f"CREATE ROLE carol; SET log_min_messages = error; SET password_encryption = '{encryption}'; {statement}"
    )
    pair.converge()
    assert pair.sub.value("SELECT count(rolpassword) FROM pg_authid") == 1
    assert "sesame" not in str(pair.pub.query("TABLE ddlrepl.ddl_events")) + "".join(lab.logs().values())


def test_roles_between_databases_of_one_cluster_are_made_once(lab):
    pair = lab.pair(arguments="roles => true", sub=lab.database(lab.publisher))
    pair.pub.sql("CREATE ROLE carol; CREATE TABLE t (); ALTER TABLE t OWNER TO carol")
    pair.converge()


def test_ordinary_role_needs_no_grant_for_ddl(pair):
    pair.pub.sql(
        """CREATE TABLE t (n int); INSERT INTO t VALUES (1); ALTER TABLE t ADD luck float8 DEFAULT random();
           UPDATE t SET n = 2; CREATE TABLE c AS TABLE t; DROP TABLE t""",
        user="alice",
    )
    pair.converge()


def test_ordinary_role_creates_tables_that_join_a_publication_of_another_owner(lab):
    pair = lab.pair(scope="", arguments="schemas => '{public}'")
    pair.pub.sql("CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1)", user="alice")
    pair.converge()


@pytest.mark.parametrize(
    "statement",
    [
        "TABLE ddlrepl.ddl_events",
        "DELETE FROM ddlrepl.ddl_events",
        "INSERT INTO ddlrepl.ddl_events (id) VALUES (1)",
        "SELECT ddlrepl.publish('app')",
        "SELECT ddlrepl.unpublish('app')",
        "SELECT ddlrepl.prune('0')",
        "SELECT ddlrepl.sync_sequences()",
        "SELECT ddlrepl.skip(1)",
        "SELECT ddlrepl.override(1, 'SELECT')",
        "SET ddlrepl.capture = off",
    ],
)
def test_ordinary_role_is_denied(pair, statement):
    assert pair.pub.fails(statement, user="alice").sqlstate == "42501"


@pytest.mark.parametrize("escape", ["RESET ROLE", "SET ROLE postgres", "RESET SESSION AUTHORIZATION"])
def test_replay_cannot_leave_the_authors_role(pair, escape):
    pair.pub.sql(
        f"""CREATE FUNCTION who() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
              BEGIN {escape}; EXCEPTION WHEN OTHERS THEN NULL; END;
              RETURN current_user;
            END $$;
            CREATE MATERIALIZED VIEW seen AS SELECT public.who();
            CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1);
            ALTER TABLE t ADD CHECK (public.who() = 'alice')""",
        user="alice",
    )
    pair.converge()
    assert pair.sub.value("TABLE seen") == "alice"


def test_author_has_only_the_privileges_it_has_on_the_subscriber(pair):
    pair.sub.sql("REVOKE CREATE ON SCHEMA public FROM alice, PUBLIC")
    pair.pub.sql("CREATE TABLE t ()", user="alice")
    pair.blocked("permission denied")


@pytest.mark.since(16)
def test_owner_replays_only_for_roles_it_may_become(pair):
    pair.sub.sql("CREATE ROLE keeper LOGIN")
    hand_to(pair, "keeper")
    pair.pub.sql("CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1)", user="alice")
    status = pair.blocked("alice")
    assert status.hint
    pair.sub.sql("GRANT alice TO keeper")
    pair.converge("t")


@pytest.mark.since(16)
def test_owner_may_skip_but_gains_nothing_by_override(pair):
    pair.sub.sql("CREATE ROLE keeper LOGIN")
    hand_to(pair, "keeper")
    pair.pub.sql("CREATE VIEW by_superuser AS SELECT")
    event_id = pair.blocked('"postgres"').event_id
    assert pair.sub.fails(f"SELECT ddlrepl.skip({event_id})", user="bob").sqlstate == "42501"
    pair.sub.sql(f"SELECT ddlrepl.override({event_id}, 'ALTER ROLE keeper SUPERUSER')", user="keeper")
    pair.sub.node.wait_for_log("ERROR", times=2)
    assert pair.sub.value("SELECT rolsuper FROM pg_roles WHERE rolname = 'keeper'") is False
    pair.sub.sql(f"SELECT ddlrepl.skip({event_id})", user="keeper")
    pair.catch_up()
    assert pair.sub.column("SELECT decided_by FROM ddlrepl.replay_log WHERE outcome = 'skipped'") == ["keeper"]
