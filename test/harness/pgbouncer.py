"""A PgBouncer on a Unix socket, set up and driven by the recipe in docs/guides/upgrade.md."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .lab import Lab
from .node import ROLES, Node
from .programs import SERVER_USER, SOURCE, give_to_server, run
from .waiting import wait_until

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
NEEDS_PGBOUNCER = "needs pgbouncer"


class PgBouncer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        guide = (SOURCE / "docs/guides/upgrade.md").read_text().partition("## Poolers")[2]
        guide = guide.replace("/etc/pgbouncer", str(folder)).replace("/var/run/postgresql", str(folder))
        self.settings, script = re.findall(r"^```\w+\n(.*?)^```", guide, re.M | re.S)[:2]
        variables = script.partition("ddlrepl switchover")[0] + r"""printf '%s\0' "$POOLER" "$PAUSE" "$RESUME" """
        console, pause, resume, _ = run(["sh", "-ec", variables]).stdout.split("\0")
        self.environment = {"POOLER": console}
        self.options = ["--pause", pause, "--resume", resume]

    def dsn(self, database: str) -> str:
        return f"host={self.folder} port=6432 user=postgres dbname={database}"


@contextmanager
def pgbouncer(lab: Lab, primary: Node) -> Iterator[PgBouncer]:
    folder = give_to_server(lab.workspace.folder())
    pooler = PgBouncer(folder)
    pooler.environment["PATH"] = f"{primary.installation.bindir}:{os.environ['PATH']}"
    (folder / "primary.ini").write_text(f"* = host={primary.folder} port={primary.port}\n")
    (folder / "users").write_text("".join(f'"{role}" ""\n' for role in ("postgres", *ROLES)))
    (folder / "pgbouncer.ini").write_text(
        f"{pooler.settings}unix_socket_dir = {folder}\nauth_type = trust\nauth_file = {folder}/users\n"
    )
    with open(folder / "log", "w") as log:
        process = subprocess.Popen([str(PGBOUNCER), folder / "pgbouncer.ini"], user=SERVER_USER, stderr=log)
    try:
        wait_until(lambda: "process up" in (folder / "log").read_text(), "PgBouncer to listen")
        yield pooler
    finally:
        process.kill()
        process.wait()
