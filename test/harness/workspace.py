"""The temporary folder that holds a run's installations and clusters."""

import os
import shlex
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import Optional

from .installation import Installation
from .node import Node, initialize_template
from .programs import SERVER_USER, give_to_server


class Workspace:
    """Installations come from PG_CONFIG, SUBSCRIBER_PG_CONFIG and BABELFISH_PG_CONFIG.

    Without `root` it makes a folder and removes it on close; with it, it joins another process's workspace.
    """

    def __init__(self, root: Optional[Path] = None) -> None:
        os.umask(0o022)  # the server's user must read what is installed
        self._owner = root is None
        self.root = root or Path(tempfile.mkdtemp(prefix="ddlrepl-"))
        self.root.chmod(0o755)
        self._nodes: list[Node] = []
        self._installations: dict[str, Installation] = {}

    def __enter__(self) -> "Workspace":
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for node in self._nodes:
            node.destroy()
        if self._owner:
            shutil.rmtree(self.root)

    def write_removal_script(self) -> Path:
        """A script that does what `close` does, for a workspace that outlives this process."""
        as_server = ["runuser", "-u", SERVER_USER, "--"] if SERVER_USER else []
        commands = [
            [*as_server, str(node.installation.program("pg_ctl")), "-D", str(node.data), "-m", "immediate", "stop"]
            for node in self._nodes
        ] + [["rm", "-rf", str(self.root)]]
        script = self.root / "remove"
        script.write_text("\n".join(["#!/bin/sh", "cd /", *map(shlex.join, commands), ""]))
        script.chmod(0o755)
        return script

    def installation(self, pg_config: str) -> Installation:
        """The private copy of that installation, with ddlrepl; built on first use."""
        pg_config = os.path.abspath(shutil.which(pg_config) or pg_config)
        if pg_config not in self._installations:
            root = self.root / pg_config.strip("/").replace("/", "-")
            installation = Installation(pg_config, root, sanitize=bool(os.environ.get("SANITIZE")))
            if not root.exists():
                installation.copy_server()
                installation.install_ddlrepl()
                initialize_template(installation)
            self._installations[pg_config] = installation
        return self._installations[pg_config]

    def installation_without(self, original: Installation, extension: str) -> Installation:
        """Another copy of an installation, which lacks an extension."""
        installation = self.copy_of(original)
        installation.install_ddlrepl()
        (installation.sharedir / "extension" / f"{extension}.control").unlink()
        return installation

    def installation_of_release(self, original: Installation, source: Path) -> Installation:
        """Another copy of an installation, with an earlier ddlrepl. Its `install_ddlrepl` upgrades it."""
        installation = self.copy_of(original)
        installation.install_earlier_ddlrepl(source)
        return installation

    def copy_of(self, original: Installation) -> Installation:
        """Another copy of an installation, without ddlrepl."""
        installation = Installation(original.pg_config, self.folder("copy"), original.sanitize)
        installation.copy_server()
        (installation.root / "template").symlink_to(original.root / "template")
        return installation

    @property
    def publisher_installation(self) -> Installation:
        return self.installation(os.environ.get("PG_CONFIG") or "pg_config")

    @property
    def subscriber_installation(self) -> Installation:
        other = os.environ.get("SUBSCRIBER_PG_CONFIG")
        return self.installation(other) if other else self.publisher_installation

    @property
    def babelfish_installation(self) -> Optional[Installation]:
        pg_config = os.environ.get("BABELFISH_PG_CONFIG")
        return self.installation(pg_config) if pg_config else None

    def folder(self, prefix: str = "files") -> Path:
        """A new folder that servers can write to."""
        path = Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir=self.root))
        path.chmod(0o755)
        return give_to_server(path)

    def node(self, installation: Installation, preload: bool = True, start: bool = True, **settings: object) -> Node:
        """A new cluster, which ends with the workspace at the latest."""
        node = Node(installation, self.folder("node"))
        self._nodes.append(node)
        node.copy_template()
        node.configure(**({"shared_preload_libraries": "ddlrepl" if preload else ""} | settings))
        if start:
            node.start()
        return node
