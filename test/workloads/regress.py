"""Use PostgreSQL's own regression suite as a publisher's workload.

Each file runs on new clusters, after the set-up files it needs, and again on a server without ddlrepl.
The folder must belong to the major version of PG_CONFIG (15 or later), and hold regress.so.
"""

import argparse
import re
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from harness import Database, Diverged, Node, Pair, Stuck, Workspace
from harness.programs import SOURCE, clean_environment, give_to_server

# Worst first: a file gets the first of these that applies.
OUTCOMES = ("crashed", "stopped", "differed silently", "not compared", "refused on the publisher", "converged")

Errors = dict[str, str]  # "file.sql:line" -> the report of the statement that ends there


@dataclass
class Result:
    name: str
    findings: dict[str, str] = field(default_factory=dict)  # outcome -> details

    @property
    def outcome(self) -> str:
        return min([*self.findings, "converged"], key=OUTCOMES.index)


class Suite:
    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self.workspace = workspace
        self.folder = workspace.folder("regress")  # a copy that the server can read
        for name in ("sql", "data"):
            shutil.copytree(folder / name, self.folder / name)
        for library in folder.glob("*.so"):
            shutil.copy(library, self.folder)
        schedule = (folder / "parallel_schedule").read_text()
        self.names = " ".join(re.findall(r"^test: (.*)", schedule, re.M)).split()
        self._needs = {
            name: re.findall(r"\w+", on) for name, on in re.findall(r"^# (\w+) depends on (.*)", schedule, re.M)
        }
        self._indexes = set(re.findall(r"INDEX (\w+) ON (?:onek|tenk|road|iexit|ihighway)", self.text("create_index")))

    def text(self, name: str) -> str:
        return (self.folder / "sql" / f"{name}.sql").read_text(errors="replace")

    def with_set_up(self, name: str) -> list[str]:
        """The file and all that it needs, in the order of the schedule."""
        files = {"test_setup", name}
        for needed in self._needs.get(name, []):
            files.update(self.with_set_up(needed) if needed in self.names else [])
        if self._indexes & set(re.findall(r"\w+", self.text(name))):
            files.add("create_index")
        return sorted(files, key=self.names.index)

    def run_files(self, database: Database, files: list[str]) -> Errors:
        output = self.workspace.folder("output")
        (output / "results").mkdir()
        give_to_server(output / "results")
        environment = clean_environment() | {
            "PG_ABS_SRCDIR": str(self.folder),
            "PG_ABS_BUILDDIR": str(output),
            "PG_LIBDIR": str(self.folder),
            "PG_DLSUFFIX": ".so",
            "PGTZ": "America/Los_Angeles",
            "PGDATESTYLE": "Postgres, MDY",
            "PGOPTIONS": "-c intervalstyle=postgres_verbose",
        }
        errors = {}
        for name in files:
            options = ["-Xq", "-o", "/dev/null", "-d", database.dsn, "-f", f"{name}.sql"]
            done = database.node.installation.run(
                "psql", *options, check=False, env=environment, cwd=self.folder / "sql", input=""
            )
            for report in re.split(r"^psql:", done.stderr, flags=re.M):
                if found := re.match(r"(\S+:\d+): (?:ERROR|FATAL):", report):
                    errors[found.group(1)] = report.strip()
        return errors


def new_database(node: Node) -> Database:
    node.admin.sql("CREATE DATABASE regression")
    return Database(node, "regression")


def errors_without_ddlrepl(suite: Suite, files: list[str], set_up: str) -> Errors:
    node = suite.workspace.node(suite.workspace.publisher_installation, preload=False)
    try:
        database = new_database(node)
        database.sql(set_up)
        return suite.run_files(database, files)
    finally:
        node.destroy()


def refusals(suite: Suite, files: list[str], errors: Errors) -> list[str]:
    """The statements that fail only with ddlrepl: neither on a plain server, nor for the publication alone."""
    for set_up in ("", "CREATE PUBLICATION app FOR ALL TABLES"):
        if errors:
            expected = errors_without_ddlrepl(suite, files, set_up)
            errors = {place: report for place, report in errors.items() if place not in expected}
    return list(errors.values())


def replicate(suite: Suite, files: list[str], pair: Pair, result: Result) -> Errors:
    # Tablespaces are never replicated.
    for name in set(re.findall(r"CREATE TABLESPACE (\w+) LOCATION ''", "".join(map(suite.text, files)))):
        pair.sub.sql(f"SET allow_in_place_tablespaces = on; CREATE TABLESPACE {name} LOCATION ''")
    pair.publish(arguments="roles => true")
    pair.subscribe()
    errors = suite.run_files(pair.pub, files)
    try:
        pair.catch_up(seconds=300)
        pair.sub.sql("SELECT ddlrepl.resume()")  # ENABLE ALWAYS triggers are suspended on purpose until then.
        pair.converge(seconds=300)
    except Stuck as stuck:
        status = pair.sub.status(pair.subscription)
        result.findings["stopped"] = f"{stuck}\n\nevent: {status and status.ddl_text}"
    except Diverged as diverged:
        result.findings["differed silently"] = str(diverged)
    return errors


def try_file(suite: Suite, name: str, preload: bool) -> Result:
    result, files, workspace = Result(name), suite.with_set_up(name), suite.workspace
    nodes = [
        workspace.node(side, preload) for side in (workspace.publisher_installation, workspace.subscriber_installation)
    ]
    pair = Pair(new_database(nodes[0]), new_database(nodes[1]), "regression_workload")
    errors: Errors = {}
    try:
        errors = replicate(suite, files, pair, result)
    except Exception as error:  # such as a schema that pg_dump cannot dump
        result.findings["not compared"] = str(error)
    finally:
        if trouble := [line for node in nodes for line in node.new_trouble()]:
            result.findings["crashed"] = "\n".join(trouble + [node.log()[-6000:] for node in nodes])
        for database in (pair.pub, pair.sub):
            database.close()
            database.node.destroy()
    if refused := refusals(suite, files, errors):
        result.findings["refused on the publisher"] = "\n".join(refused)
    return result


def report(result: Result, details: Path) -> None:
    file = details / f"{result.name}.txt"
    file.unlink(missing_ok=True)
    if result.findings:
        file.write_text("".join(f"==== {outcome}\n{text}\n\n" for outcome, text in result.findings.items()))
    lines = result.findings.get(result.outcome, "").splitlines()
    changed = [line for line in lines[2:] if line.startswith(("+", "-"))]
    reason = "".join((changed if result.outcome == "differed silently" else lines)[:1])
    print(f"{result.name:26} {result.outcome:25} {reason[:140]}".rstrip(), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="src/test/regress of a PostgreSQL source tree")
    parser.add_argument("files", nargs="*", help="regular expressions for whole file names; default: all")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--no-preload", action="store_true", help="leave shared_preload_libraries empty")
    parser.add_argument("--details", type=Path, default=SOURCE / "build/regress", help="default: build/regress")
    arguments = parser.parse_intermixed_args()
    if not (arguments.folder / "regress.so").exists():
        parser.error(f"{arguments.folder} has no regress.so; run make there")
    arguments.details.mkdir(parents=True, exist_ok=True)
    counts: Counter[str] = Counter()
    with Workspace() as workspace, ThreadPoolExecutor(arguments.jobs) as pool:
        _ = workspace.publisher_installation, workspace.subscriber_installation
        suite = Suite(workspace, arguments.folder)
        names = [name for name in suite.names if re.fullmatch("|".join(arguments.files) or ".*", name)]
        if not names:
            parser.error("no file of the schedule matches")
        for result in pool.map(lambda name: try_file(suite, name, not arguments.no_preload), names):
            report(result, arguments.details)
            counts[result.outcome] += 1
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in reversed(OUTCOMES)))
    print(f"{counts['converged'] / len(names):.1%} of {len(names)} files converged; details are in {arguments.details}")
    return 1 if counts["crashed"] or counts["differed silently"] else 0


if __name__ == "__main__":
    sys.exit(main())
