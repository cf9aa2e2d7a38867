"""Install the Debian package, the archive and a git clone outside the checkout, and replicate with each."""

import argparse
import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path

from harness import Installation, Pair, Workspace
from harness.programs import SOURCE, run
from harness.node import initialize_template

from .demo import MIGRATION


def build_and_install(source: Path, installation: Installation) -> None:
    make = ["make", "-C", source, f"PG_CONFIG={installation.pg_config}"]
    run([*make, f"-j{len(os.sched_getaffinity(0))}"])
    run([*make, "install", f"DESTDIR={installation.root}"])


def replicate(workspace: Workspace, name: str, install: Callable[[Installation], object]) -> None:
    installation = Installation(os.environ.get("PG_CONFIG") or "pg_config", workspace.folder("server"))
    installation.copy_server()
    install(installation)
    initialize_template(installation)
    pub, sub = (workspace.node(installation, preload=False).admin for _ in range(2))
    pair = Pair(pub, sub, "app")
    pair.publish()
    pair.subscribe()
    pub.sql(MIGRATION)
    pair.converge()
    installation.run("ddlrepl", "diff", "--from", pub.dsn, "--to", sub.dsn, "--data")
    print(f"{name}: installed, and replicated {len(pair.outcomes())} statements", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("folder_of_packages", type=Path)
    arguments = parser.parse_args()
    with Workspace() as workspace:

        def package(installation: Installation) -> None:
            [file] = arguments.folder_of_packages.glob(f"postgresql-{installation.major}-ddlrepl_*.deb")
            run(["dpkg-deb", "--extract", file, installation.root])

        def archive(installation: Installation) -> None:
            folder = workspace.folder()
            zipfile.ZipFile(arguments.archive).extractall(folder)
            [source] = folder.iterdir()
            assert source.name == "{name}-{version}".format(**json.loads((source / "META.json").read_text()))
            build_and_install(source, installation)

        def clone(installation: Installation) -> None:
            source = workspace.folder() / "ddlrepl"
            run(["git", "clone", SOURCE.as_uri(), source])
            build_and_install(source, installation)

        for install in (package, archive, clone):
            replicate(workspace, install.__name__, install)


if __name__ == "__main__":
    main()
