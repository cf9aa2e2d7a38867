"""Running other programs, and what to tell the user when one fails."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[2]

# The server refuses to run as root.
SERVER_USER = "nobody" if os.geteuid() == 0 else None

BUILD_ADVICE = "Check that the packages listed in docs/installing.md are installed."
PG_CONFIG_ADVICE = "Set PG_CONFIG to the pg_config of an installation of PostgreSQL 14 to 18 that includes the server."
NEEDS_BABELFISH = "needs BABELFISH_PG_CONFIG and FreeTDS's tsql"
SERVER_ADVICE = "Check that TMPDIR has free space and a short path, and that programs may run from it."


def give_to_server(path: Path) -> Path:
    """Let the server's OS user write to `path`."""
    if SERVER_USER:
        shutil.chown(path, SERVER_USER)
    return path


def clean_environment() -> dict[str, str]:
    """The environment, without what would point libpq at another server or confuse a child make."""
    inherited = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")
    kept = {k: v for k, v in os.environ.items() if not re.match("PG[A-Z]", k) and k not in inherited}
    return kept | {"LC_ALL": "C.UTF-8"}


class ProgramFailed(RuntimeError):
    """What a program said when it failed, followed by a line of advice."""


def run(command: list[Any], check: bool = True, advice: str = "", **options: Any) -> "subprocess.CompletedProcess[str]":
    """Run a program, capturing its output; when it fails, the error shows that output and `advice`."""
    options.setdefault("env", clean_environment())
    options.setdefault("timeout", 1800)
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, encoding="utf-8", errors="replace", **options)
    except OSError as error:
        raise ProgramFailed(f"cannot run {words[0]}: {error.strerror}\n{advice or BUILD_ADVICE}") from None
    if check and done.returncode:
        output = (done.stdout[-4000:] + done.stderr).rstrip()
        raise ProgramFailed(f"{' '.join(words)} ended with {done.returncode}:\n{output}\n{advice}".rstrip())
    return done
