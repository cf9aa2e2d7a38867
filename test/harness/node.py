"""One cluster, listening on a Unix socket in its own folder."""

import re
import shutil
from pathlib import Path

from .database import Database
from .installation import Installation
from .programs import SERVER_ADVICE, SERVER_USER, ProgramFailed, give_to_server, run
from .waiting import wait_until

PORT = 5432

# Ordinary roles that every cluster has.
ROLES = ("alice", "bob")

SETTINGS = {
    "listen_addresses": "",
    "port": PORT,
    "wal_level": "logical",
    "fsync": "off",
    "full_page_writes": "off",
    "autovacuum": "off",
    "jit": "off",
    "shared_buffers": "32MB",
    "timezone": "UTC",
    "wal_retrieve_retry_interval": "100ms",
    "wal_writer_delay": "10ms",
    "wal_writer_flush_after": 0,
    "max_worker_processes": 24,
    "max_logical_replication_workers": 16,
    "max_replication_slots": 24,
    "max_wal_senders": 24,
    "max_prepared_transactions": 8,
    "max_locks_per_transaction": 256,
    "log_checkpoints": "off",
    "log_line_prefix": "%m [%p %b] ",
}

# Crashes, failed assertions, sanitizer reports and leaked server resources.
TROUBLE = re.compile(
    r"^(?:TRAP: |==\d+==ERROR|\S+: runtime error: ).*"
    r"|\] (?:PANIC: |LOG: .* was terminated by signal ).*"
    r"|\] WARNING: .*(?:reference leak|refcount leak|was not closed|non-empty SPI stack|still active|in alloc).*",
    re.M,
)


def initialize_template(installation: Installation) -> None:
    """Run initdb once; each cluster is a copy of the result."""
    template = installation.root / "template"
    template.mkdir(mode=0o700)
    give_to_server(template)
    # pg_upgrade wants checksums on both sides or neither, and 18 has them by default.
    installation.run_as_server(
        "initdb",
        "-k",
        "-D",
        template,
        "-U",
        "postgres",
        "-A",
        "trust",
        "-E",
        "UTF8",
        "--locale=C",
        "-N",
        advice=SERVER_ADVICE,
    )
    settings = dict(SETTINGS)
    if (
        "output_plugin_libraries"
        in installation.run_as_server("postgres", "--describe-config").stdout
        + (template / "postgresql.conf").read_text()
    ):
        settings["output_plugin_libraries"] = "pgoutput, test_decoding, ddlrepl, wal2json"
    _append_settings(template, settings)
    roles = "".join(f"CREATE ROLE {role} LOGIN;" for role in ROLES)
    installation.run_as_server("postgres", "--single", "-D", template, "postgres", input=roles + "\n")


def _append_settings(data: Path, settings: dict[str, object]) -> None:
    with open(data / "postgresql.conf", "a") as file:
        file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())


class Node:
    def __init__(self, installation: Installation, folder: Path) -> None:
        self.installation = installation
        self.major = installation.major
        self.folder = folder
        self.data = folder / "data"
        self.log_file = folder / "log"
        self.port = PORT
        self.admin = Database(self, "postgres")
        self.trouble_checked_to = 0

    def copy_template(self) -> None:
        run(
            ["cp", "-a", (self.installation.root / "template").resolve(), self.data],
            user=SERVER_USER,
            advice=SERVER_ADVICE,
        )
        self.configure(unix_socket_directories=self.folder)

    def become_standby_of(self, primary: "Node") -> None:
        """Replace this stopped cluster with a physical standby of `primary`, and start it."""
        shutil.rmtree(self.data)
        self.installation.run_as_server(
            "pg_basebackup", "-D", self.data, "-d", primary.admin.dsn, "-R", "-N", "-c", "fast"
        )
        self.configure(unix_socket_directories=self.folder)
        self.start()

    def upgrade_from(self, old: "Node") -> None:
        """Stop `old`, move its contents into this stopped cluster with pg_upgrade, and start it."""
        old.stop()
        drop_roles = f"DROP ROLE {', '.join(ROLES)};\n"
        self.installation.run_as_server("postgres", "--single", "-D", self.data, "postgres", input=drop_roles)
        folders = ["-b", old.installation.bindir, "-B", self.installation.bindir, "-d", old.data, "-D", self.data]
        self.installation.run_as_server("pg_upgrade", *folders, "-U", "postgres", cwd=self.folder)
        self.start()

    def configure(self, **settings: object) -> None:
        """Add to postgresql.conf; follow with `reload` or `restart`."""
        _append_settings(self.data, settings)

    def pg_ctl(self, *arguments: str) -> None:
        try:
            self.installation.run_as_server(
                "pg_ctl", "-D", self.data, "-l", self.log_file, "-w", "-t", "180", *arguments
            )
        except ProgramFailed as error:
            raise ProgramFailed(f"{error}\n{self.log()[-3000:].rstrip()}\n{SERVER_ADVICE}") from None

    @property
    def running(self) -> bool:
        return (self.data / "postmaster.pid").exists()

    def start(self) -> None:
        self.pg_ctl("start")

    def stop(self, mode: str = "fast") -> None:
        self.pg_ctl("stop", "-m", mode)

    def restart(self, mode: str = "fast") -> None:
        self.stop(mode)
        self.start()

    def reload(self) -> None:
        self.pg_ctl("reload")

    def destroy(self) -> None:
        self.admin.close()
        if self.running:
            self.installation.run_as_server("pg_ctl", "-D", self.data, "stop", "-m", "immediate", check=False)
        shutil.rmtree(self.folder, ignore_errors=True)

    def log_position(self) -> int:
        return self.log_file.stat().st_size if self.log_file.exists() else 0

    def log(self, since: int = 0) -> str:
        """The server log, from an earlier `log_position`."""
        if not self.log_file.exists():
            return ""
        with open(self.log_file, "rb") as file:
            file.seek(since)
            return file.read().decode(errors="replace")

    def wait_for_log(self, text: str, times: int = 1) -> str:
        """Wait until the log has gained `text` so many times, and return what it gained."""
        since = self.log_position()
        return wait_until(
            lambda: log if (log := self.log(since)).count(text) >= times else None, f"{text!r} in the log"
        )

    def new_trouble(self) -> list[str]:
        """Signs of a crash or a leak that the log has gained since the last call."""
        since, self.trouble_checked_to = self.trouble_checked_to, self.log_position()
        return TROUBLE.findall(self.log(since))
