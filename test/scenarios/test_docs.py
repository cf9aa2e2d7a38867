"""The SQL in the docs runs as written."""

import re

import pytest

from harness.programs import SOURCE
from manual import blocks, with_addresses

pytestmark = pytest.mark.once


def app_databases(lab):
    return lab.link(lab.database(name="app"), lab.database(lab.subscriber, name="app"))


def started_from_the_readme(lab):
    pair = app_databases(lab)
    pair.subscription = "app"
    publisher, subscriber = blocks("README.md")[0].split("\n\n")
    pair.pub.sql(publisher)
    pair.sub.sql(with_addresses(subscriber, pair))
    pair.pub.sql(
        "CREATE TABLE orders (id serial PRIMARY KEY, day date, placed_at date); INSERT INTO orders DEFAULT VALUES"
    )
    pair.converge()
    return pair


def test_troubleshooting(lab):
    pair = started_from_the_readme(lab)
    status, skip, override, decided, events, sequences, unload, streaming = blocks("docs/troubleshooting.md")
    for name, repair in (("a", skip), ("b", override)):
        pair.sub.sql(f"CREATE VIEW {name} AS SELECT")
        pair.pub.sql(f"CREATE INDEX {name} ON orders (day)")
        pair.blocked(f'"{name}" already exists')
        assert "already exists" in pair.sub.sql(status)
        pair.sub.sql(repair)
        pair.catch_up()
    assert pair.sub.has("orders_by_day") and len(pair.sub.sql(decided).splitlines()) == 2
    assert "CREATE INDEX b" in pair.pub.sql(events)
    assert pair.pub.sql(sequences) == "1"
    pair.sub.sql(streaming)
    pair.pub.node.admin.sql(unload)
    assert pair.pub.sql("SHOW session_preload_libraries") == ""


def test_scope_and_reference(lab):
    pair = started_from_the_readme(lab)
    publish, keep_local = blocks("docs/scope.md")
    pair.pub.sql(keep_local)
    pair.catch_up()
    shop = lab.database()
    shop.sql(f"CREATE EXTENSION ddlrepl; {publish}")
    pair.sub.sql(blocks("docs/reference.md")[1])
    assert shop.status("shop").state == "capturing" and not pair.sub.has("only_here")
    assert pair.sub.sql("SHOW ddlrepl.lock_timeout") == "500ms"


def test_events_rows_and_suspension(lab):
    pair = started_from_the_readme(lab)
    pair.pub.sql("ALTER TABLE orders ADD luck float8 DEFAULT random()")
    assert pair.pub.sql(blocks("docs/reference.md")[0]).count("ADD luck") == 3
    explain, resync, renew = blocks("docs/rows.md")
    pair.pub.sql(
        f"""CREATE FUNCTION tax(net int) RETURNS int IMMUTABLE RETURN net / 10;
            CREATE TABLE bills (net int PRIMARY KEY, due int GENERATED ALWAYS AS (tax(net)) STORED);
            INSERT INTO bills VALUES (100); {renew}"""
    )
    pair.converge("bills")
    pair.pub.sql(resync)
    assert pair.pub.sql(explain).startswith("sent|{public.orders}|")
    pair.converge()
    assert pair.sub.sql("".join(blocks("docs/replicated.md")[1:])).split() == ["0", "0"]


def test_replica_in_the_readme(lab):
    pair = started_from_the_readme(lab)
    pair.pub.sql("CREATE ROLE app_owner")
    pair.sub.sql(f"CREATE ROLE report_owner; {blocks('README.md')[1]}")
    pair.pub.sql("ALTER TABLE orders OWNER TO app_owner; DROP TABLE orders")
    assert pair.blocked("stops replay").rule
    assert pair.sub.value("SELECT tableowner FROM pg_tables WHERE tablename = 'orders'") == "report_owner"


def test_outcomes(lab):
    pair = started_from_the_readme(lab)
    pair.sub.sql("CREATE VIEW days AS SELECT day FROM orders")
    pair.pub.sql("DROP TABLE orders CASCADE")
    pair.sub.sql(blocks("docs/replicated.md")[0].replace("42", str(pair.blocked("would drop").event_id)))
    pair.converge(patient=True)


def test_fence(lab):
    pair = started_from_the_readme(lab)
    fence, unfence = blocks("docs/switchover.md")[0].splitlines()
    pair.pub.sql(fence)
    error = pair.pub.fails("INSERT INTO orders DEFAULT VALUES")
    shown = f"ERROR:  {error.message}\nDETAIL:  {error.detail}\nHINT:  {error.hint}\n"
    assert shown in (SOURCE / "docs/switchover.md").read_text()
    pair.pub.sql(f"{unfence} INSERT INTO orders DEFAULT VALUES")
    pair.converge()


def test_links_lead_to_pages_and_headings_that_exist():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = [
        (page, *link)
        for page in [*SOURCE.glob("*.md"), *SOURCE.glob("docs/**/*.md")]
        for link in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())
    ]
    assert len(links) > 50
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {path}#{anchor}"


def test_pages_that_the_source_names_exist():
    files = [SOURCE / "Makefile", *SOURCE.glob("*.sql")]
    files += [
        file for folder in ("src", "scripts", "debian") for file in (SOURCE / folder).rglob("*") if file.is_file()
    ]
    pages = {page for file in files for page in re.findall(rb"docs/[\w/-]+\.md", file.read_bytes())}
    assert pages and [page for page in pages if not (SOURCE / page.decode()).exists()] == []


@pytest.mark.since(16)
def test_security(lab):
    pair = started_from_the_readme(lab)
    pair.both("CREATE ROLE app_owner; GRANT CREATE ON SCHEMA public TO app_owner")
    pair.alter("SET (password_required = false)")
    pair.sub.sql(blocks("docs/security.md")[0])
    pair.pub.sql("SET ROLE app_owner; CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1)")
    pair.converge("t", patient=True)
    pair.pub.sql("DROP TABLE t")
    pair.blocked("cannot become")


def test_manual_page_has_each_command_and_option_of_the_help(workspace):
    installation = workspace.publisher_installation
    page = installation.build.folder / "ddlrepl.1"
    if not page.exists():
        pytest.skip("needs help2man")
    usage = installation.run("ddlrepl", "--help").stdout
    words = re.findall(r"--[a-z-]+|(?<=^  ddlrepl )[a-z]+", usage, re.M)
    assert {"clone", "--from"} <= set(words)
    assert [word for word in words if word not in page.read_text().replace("\\-", "-")] == []
