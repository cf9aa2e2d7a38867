"""Statements that mean something else, or are refused, in a later major version."""

import pytest

pytestmark = [pytest.mark.once, pytest.mark.versions]

MEMBERS = """SELECT member::regrole::text, bool_or(admin_option) FROM pg_auth_members
             WHERE roleid = 'staff'::regrole GROUP BY 1 ORDER BY 1"""


@pytest.mark.parametrize(
    "statement",
    ["REVOKE staff FROM bob", "ALTER GROUP staff DROP USER bob", "REVOKE ADMIN OPTION FOR staff FROM bob"],
)
def test_revoking_a_membership_that_another_role_has_granted(lab, statement):
    pair = lab.pair(arguments="roles => true")
    pair.pub.sql("CREATE ROLE staff; GRANT staff TO alice WITH ADMIN OPTION")
    pair.pub.sql("GRANT staff TO bob WITH ADMIN OPTION", user="alice")
    pair.pub.sql(statement)
    pair.converge()
    assert pair.sub.query(MEMBERS) == pair.pub.query(MEMBERS)
    assert (("bob", True) in pair.sub.query(MEMBERS)) == (lab.publisher.major >= 16)


def test_changing_the_logging_of_a_partitioned_table(pair):
    if pair.pub.node.major >= 18:
        pytest.skip("needs a publisher before PostgreSQL 18")
    pair.pub.sql(
        """CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
           CREATE TABLE rest PARTITION OF t DEFAULT;
           INSERT INTO t VALUES (1);
           ALTER TABLE t SET UNLOGGED;
           ALTER TABLE t SET LOGGED, ADD note text;
           INSERT INTO t VALUES (2, 'two')"""
    )
    pair.converge()
