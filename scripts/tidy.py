"""Run clang-tidy on the given C++ files, or on all. It reads them in batches, which takes a fifth of the time."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.batches import write_batches
from harness.programs import SOURCE, run

FLAGS = ["-std=c++20", "-Wall", "-Wextra", "-Wno-unused-parameter", "-D_GNU_SOURCE", '-DDDLREPL_VERSION="lint"']


def main() -> int:
    everything = [*SOURCE.glob("src/**/*.cpp"), *SOURCE.glob("test/*/*.cpp")]
    files = {Path(name).resolve() for name in sys.argv[1:] or everything}
    # This file only compiles Catch2's own main function.
    files.discard(SOURCE / "test/unit/main.cpp")
    headers = run([os.environ.get("PG_CONFIG") or "pg_config", "--includedir-server", "--includedir"]).stdout
    flags = [*FLAGS, f"-I{SOURCE}/src", *(f"-isystem{folder}" for folder in headers.splitlines())]
    batches = write_batches(files, SOURCE / "build/tidy")

    def findings(path: Path) -> str:
        done = run(["clang-tidy", "--quiet", f"--config-file={SOURCE}/.clang-tidy", path, "--", *flags], check=False)
        if "[clang-diagnostic-error]" in done.stdout and path in batches:
            return "".join(map(findings, batches[path]))
        return done.stdout + re.sub(r"\d+ warnings? generated\.\n", "", done.stderr) if done.returncode else ""

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        report = "".join(pool.map(findings, batches))
    print(report, end="")
    return 1 if report else 0


if __name__ == "__main__":
    sys.exit(main())
