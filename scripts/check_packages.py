"""Install the Debian package and the source archive outside the checkout: afresh, and over a running 1.0."""

import argparse
import json
import os
import re
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

from harness import Database, Installation, Pair, Workspace
from harness.node import initialize_template
from harness.programs import BUILD_ADVICE, SOURCE, run
from harness.releases import source_of_release

from .demo import MIGRATION

Installer = Callable[[Installation], object]


def package_installer(folder_of_packages: Path) -> Installer:
    def install(installation: Installation) -> None:
        [package] = folder_of_packages.glob(f"postgresql-{installation.major}-ddlrepl_*.deb")
        run(["dpkg-deb", "--extract", package, installation.root])

    return install


def archive_installer(archive: Path, folder: Path) -> Installer:
    zipfile.ZipFile(archive).extractall(folder)
    [source] = folder.iterdir()
    assert source.name == "{name}-{version}".format(**json.loads((source / "META.json").read_text()))

    def install(installation: Installation) -> None:
        make = ["make", "-C", source, f"PG_CONFIG={installation.pg_config}"]
        run([*make, f"-j{len(os.sched_getaffinity(0))}"], advice=BUILD_ADVICE)
        run([*make, "install", f"DESTDIR={installation.root}"])

    return install


def start_as_in_the_readme(workspace: Workspace, install: Installer) -> Pair:
    installation = Installation(os.environ.get("PG_CONFIG") or "pg_config", workspace.folder("server"))
    installation.copy_server()
    install(installation)
    initialize_template(installation)
    pub, sub = (workspace.node(installation, preload=False).admin for _ in range(2))
    example = re.findall(r"^```sql\n(.*?)^```", (SOURCE / "README.md").read_text(), re.M | re.S)[0]
    on_publisher, on_subscriber = example.split("\n\n")
    pub.sql(on_publisher)
    sub.sql(on_subscriber.replace("host=publisher dbname=app", pub.dsn))
    pub.sql(MIGRATION)
    pair = Pair(pub, sub, "app")
    pair.converge()
    return pair


def upgrade(pair: Pair, install: Installer) -> None:
    """Follow docs/installing.md, with a statement on its way."""
    pair.disable()
    pair.pub.sql("ALTER TABLE customers ADD before_upgrade float8 DEFAULT random()")
    install(pair.pub.node.installation)
    for side in (pair.sub, pair.pub):
        side.close()
        side.sql("ALTER EXTENSION ddlrepl UPDATE")
    pair.pub.sql("ALTER TABLE customers ADD after_upgrade float8 DEFAULT random()")
    pair.enable()
    pair.converge()


def version_in(database: Database) -> str:
    return str(database.value("SELECT extversion FROM pg_extension WHERE extname = 'ddlrepl'"))


def report(what: str, pair: Pair) -> None:
    pair.pub.node.installation.run("ddlrepl", "diff", "--from", pair.pub.dsn, "--to", pair.sub.dsn, "--data")
    print(f"{what}: version {version_in(pair.sub)} replicated {len(pair.outcomes())} statements", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("folder_of_packages", type=Path)
    arguments = parser.parse_args()
    release = source_of_release("1.0") or sys.exit("This needs ddlrepl 1.0 from the git history. Use a full clone.")
    with Workspace() as workspace:
        for name, install in (
            ("package", package_installer(arguments.folder_of_packages)),
            ("archive", archive_installer(arguments.archive, workspace.folder())),
        ):
            fresh = start_as_in_the_readme(workspace, install)
            report(f"{name}, installed afresh", fresh)
            upgraded = start_as_in_the_readme(workspace, lambda server: server.install_earlier_ddlrepl(release))
            upgrade(upgraded, install)
            assert version_in(upgraded.sub) == version_in(fresh.sub)
            report(f"{name}, installed over 1.0", upgraded)


if __name__ == "__main__":
    main()
