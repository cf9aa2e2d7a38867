"""The manual's examples of the ddlrepl command run as written, and print what it shows."""

import re

import pytest

from command import skip_unless_clonable
from harness import Database
from harness.programs import SOURCE
from manual import blocks, shell, transcripts

pytestmark = pytest.mark.once


@pytest.fixture
def uncloned(lab):
    """The database app with a table, and the name of one that the other server does not have yet."""
    skip_unless_clonable(lab)
    pair = lab.link(lab.database(name="app"), Database(lab.subscriber, "app"))
    pair.subscription = "app"
    pair.pub.sql(
        """CREATE TABLE orders (id serial PRIMARY KEY, total int, placed date);
           CREATE INDEX orders_placed_idx ON orders (placed);
           INSERT INTO orders (total) SELECT generate_series(1, 1200)"""
    )
    yield pair
    pair.sub.close()


@pytest.fixture
def cloned(uncloned):
    shell(blocks("docs/clone.md", "sh")[0], uncloned)
    uncloned.converge()
    return uncloned


def test_check(lab):
    pair = lab.link(lab.database(lab.node(wal_level="replica")))
    pair.pub.sql("CREATE UNLOGGED TABLE cache (key text PRIMARY KEY)")
    [(command, shown)] = transcripts("docs/clone.md")
    assert shell(command, pair, status=1) == shown


def test_diff(cloned):
    cloned.sub.sql("SELECT ddlrepl.unfence(); ALTER TABLE orders ALTER total TYPE bigint; DROP INDEX orders_placed_idx")
    cloned.sub.sql("DELETE FROM orders WHERE id = 1")
    command, shown = transcripts("docs/diff.md")[0]
    assert shell(command, cloned, status=1) == shown


def test_diff_under_writes(cloned):
    cloned.pub.sql("INSERT INTO orders VALUES (77777, 1)")
    cloned.catch_up()
    cloned.sub.sql("SELECT ddlrepl.bypass_fence(); UPDATE orders SET total = 2 WHERE id = 77777")
    command, shown = transcripts("docs/diff.md")[1]
    assert shell(command, cloned, status=1) == shown


def test_switchover(cloned):
    cloned.pub.sql("ALTER DATABASE app SET work_mem = '8MB'")
    command, shown = transcripts("docs/switchover.md")[0]

    def without_figures(text):
        return re.sub(r"[\d.]+ (second|sequence)s?", r"some \1s", text.replace('"upgrade"', '"app"'))

    assert without_figures(shell(command, cloned)) == without_figures(shown)


def test_mend(cloned):
    cloned.disable()
    cloned.pub.wait_for("SELECT NOT active FROM pg_replication_slots WHERE slot_name = 'app'")
    cloned.pub.sql("SELECT pg_drop_replication_slot('app'); DELETE FROM orders WHERE id = 1")
    [(command, shown)] = transcripts("docs/failover.md")
    assert shell(command, cloned) == shown
    assert cloned.sub.sql(blocks("docs/failover.md")[0]) == "f"


def test_upgrade_in_the_readme(uncloned):
    shell(blocks("README.md", "sh")[1], uncloned)
    assert uncloned.sub.sql("INSERT INTO orders DEFAULT VALUES RETURNING id") == "1201"
    uncloned.pub.wait_for("SELECT count(*) = 1201 FROM orders")


def test_check_of_the_upgrade_guide(lab):
    skip_unless_clonable(lab)
    pair = lab.link(lab.node().admin, lab.node(lab.subscriber.installation).admin)
    pair.pub.sql("CREATE TABLE readings (value json)")
    check = blocks("docs/guides/upgrade.md", "sh")[0]
    assert "readings" in shell(check, pair, status=1)
    pair.pub.sql("ALTER TABLE readings ADD id serial PRIMARY KEY")
    assert shell(check, pair).endswith("no findings\n")


def test_examples_of_the_manual_page(uncloned):
    page = (SOURCE / "docs/ddlrepl.h2m").read_text().replace("\\-", "-")
    shell("\n".join(re.findall(r"^ddlrepl \w.*", page, re.M)), uncloned)
    assert uncloned.pub.fails("DELETE FROM orders").sqlstate == "25006"


def test_replica_of_a_publisher_with_tables(lab):
    skip_unless_clonable(lab)
    pair = lab.link(lab.database(name="app"), lab.database(lab.subscriber, name="app"))
    on_publisher, on_replica = blocks("docs/guides/replica.md")[:2]
    pair.pub.sql("CREATE ROLE app_owner; CREATE TABLE orders AS SELECT 1 AS id; ALTER TABLE orders OWNER TO app_owner")
    pair.pub.sql(on_publisher)
    pair.sub.sql(on_replica)
    shell(blocks("docs/guides/replica.md", "sh")[0], pair)
    assert pair.sub.sql("SELECT id, tableowner FROM orders, pg_tables WHERE tablename = 'orders'") == "1|report_owner"
