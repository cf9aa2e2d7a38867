"""Replicate a small migration between two throw-away clusters, show the result, and switch over."""

import argparse
import signal
import sys
import textwrap

from harness import Database, Pair, Workspace

MIGRATION = """\
CREATE TABLE customers (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL);
INSERT INTO customers (name) VALUES ('Ada'), ('Grace'), ('Edsger');
BEGIN;
ALTER TABLE customers ADD COLUMN token uuid DEFAULT gen_random_uuid();
ALTER TABLE customers RENAME name TO full_name;
UPDATE customers SET full_name = upper(full_name) WHERE id = 1;
COMMIT;
CREATE INDEX CONCURRENTLY ON customers (full_name);
CREATE TABLE winners AS SELECT id, full_name FROM customers ORDER BY random() LIMIT 2;
"""


def show(side: str, database: Database, script: str) -> None:
    print(f"\n-- on the {side}\n{script.strip()}", flush=True)
    options = ["-Xq", "-v", "ON_ERROR_STOP=1", "-P", "footer=off", "-d", database.dsn]
    done = database.node.installation.run("psql", *options, input=script)
    if output := (done.stderr + done.stdout).rstrip():
        print(textwrap.indent(output, "    "))


def switch_over(pair: Pair) -> None:
    print('\n$ ddlrepl switchover --from "$PUBLISHER" --to "$SUBSCRIBER" --reverse', flush=True)
    arguments = ["switchover", "--from", pair.pub.dsn, "--to", pair.sub.dsn, "--reverse"]
    print(textwrap.indent(pair.sub.node.installation.run("ddlrepl", *arguments).stdout.rstrip(), "    "))
    insert = "INSERT INTO customers (full_name) VALUES ('Barbara') RETURNING id;"
    print(f"\n-- on the old primary\n{insert}\n    ERROR:  {pair.pub.fails(insert).message}")
    show("new primary", pair.sub, insert)
    Pair(pair.sub, pair.pub, pair.subscription).converge()
    show("old primary", pair.pub, "SELECT id, full_name FROM customers ORDER BY id;")
    print("\nThe subscriber is now the primary, and the old primary follows it.")


def demonstrate(workspace: Workspace) -> Pair:
    print("Building ddlrepl and starting two clusters", flush=True)
    pub = workspace.node(workspace.publisher_installation, preload=False).admin
    sub = workspace.node(workspace.subscriber_installation, preload=False).admin
    pair = Pair(pub, sub, "app")
    show(
        "publisher",
        pub,
        "CREATE EXTENSION ddlrepl;\nCREATE PUBLICATION app FOR ALL TABLES;\nSELECT ddlrepl.publish('app');",
    )
    show(
        "subscriber", sub, f"CREATE EXTENSION ddlrepl;\nCREATE SUBSCRIPTION app CONNECTION '{pub.dsn}' PUBLICATION app;"
    )
    show("publisher", pub, MIGRATION)
    show(
        "publisher", pub, "SELECT id, command_tag, left(ddl_text, 70) AS ddl_text FROM ddlrepl.ddl_events ORDER BY id;"
    )
    pair.converge()
    for script in (
        "\\d customers",
        "TABLE customers ORDER BY id;",
        "TABLE winners;",
        "SELECT kind, name, state FROM ddlrepl.status;",
    ):
        show("subscriber", sub, script)
    print("\nBoth sides have the same schema and the same rows.")
    switch_over(pair)
    return pair


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave both clusters running")
    keep = parser.parse_args().keep
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    workspace = Workspace()
    try:
        pair = demonstrate(workspace)
    except BaseException:
        workspace.close()
        raise
    if not keep:
        workspace.close()
        return 0
    print("\nBoth clusters are still running.")
    for side, database in (("old primary:", pair.pub), ("new primary:", pair.sub)):
        print(f"  {side} {database.node.installation.program('psql')} -h {database.node.folder} -U postgres")
    print(f"  stop and remove them: {workspace.write_removal_script()}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
