"""Run Catch2, pg_regress and the scenarios, and total their results."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from harness import Workspace
from harness.programs import NEEDS_BABELFISH, SOURCE, run

TEST = SOURCE / "test"


def unit_tests(workspace: Workspace) -> Counter[str]:
    installation = workspace.publisher_installation
    installation.build.make("unit-tests")
    done = run([installation.build.folder / "unit-tests", "--reporter", "xml"], check=False)
    results = Counter(
        "passed" if ok == "true" else "failed" for ok in re.findall(r'<OverallResult success="(\w+)"', done.stdout)
    )
    if done.returncode:
        results["failed"] = max(results["failed"], 1)
        subprocess.run([installation.build.folder / "unit-tests"])
    return results


def regression_tests(workspace: Workspace) -> Counter[str]:
    """Run `make installcheck` against a throw-away cluster."""
    installation = workspace.publisher_installation
    node = workspace.node(installation, preload=False)
    server = f"PGHOST={node.folder}", f"PGPORT={node.port}", "PGUSER=postgres"
    done = installation.build.make("installcheck", *server, check=False)
    passed = len(re.findall(r"^ok \d+|\.\.\. ok ", done.stdout, re.M))
    trouble = node.new_trouble()
    node.destroy()
    if done.returncode or trouble:
        diffs = installation.build.folder / "regression.diffs"
        print(done.stdout, done.stderr, diffs.read_text() if diffs.exists() else "", *trouble, sep="\n")
    return Counter(passed=passed, failed=max(len(list(TEST.glob("sql/*.sql"))) - passed, len(trouble)))


def scenarios(workspace: Workspace) -> Counter[str]:
    report = workspace.root / "scenarios.xml"
    jobs = os.environ.get("JOBS") or str(len(os.sched_getaffinity(0)) + 1)
    status = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-n", jobs, f"--junitxml={report}"],
        cwd=TEST,
        env=os.environ | {"DDLREPL_TEST_WORKSPACE": str(workspace.root)},
    ).returncode
    results = _read_junit(report) if report.exists() else Counter()
    if status:
        results["failed"] = max(results["failed"], 1)
    return results


def _read_junit(report: Path) -> Counter[str]:
    outcomes: dict[tuple[object, object], str] = {}
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        outcome = "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"
        if any(skip.get("message") == NEEDS_BABELFISH for skip in case.iter("skipped")):
            outcome = "skipped for Babelfish"
        outcomes[case.get("classname"), case.get("name")] = outcome  # a failed clean-up is listed again, later
    results = Counter(outcomes.values())
    results["skipped"] += results["skipped for Babelfish"]
    return results


def summary(results: Counter[str]) -> str:
    return ", ".join(f"{results[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped"))


def main() -> int:
    total: Counter[str] = Counter()
    with Workspace() as workspace:
        print("Building ddlrepl", flush=True)
        parts = {"Catch2": unit_tests, "pg_regress": regression_tests, "Scenarios": scenarios}
        if os.environ.get("PART") in ("versions", "marked"):
            del parts["Catch2"]  # That code is the same for every server.
        for title, part in parts.items():
            results = part(workspace)
            print(f"{title}: {summary(results)}", flush=True)
            total += results
    if skipped := total["skipped for Babelfish"]:
        print(f"{skipped} Babelfish tests were skipped: each {NEEDS_BABELFISH}.")
    print(summary(total))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
