"""The source of earlier releases, from the checkout's git history."""

import fcntl
import shutil
from pathlib import Path
from typing import Optional

from .programs import SOURCE, run

COMMITS = {"1.0": "e5159fe683ef9e260f410b7ea291ad5a8a0287c6", "1.1": "701c5a945a896659ec61759e75433f928e3ea230"}


def source_of_release(version: str) -> Optional[Path]:
    """That release, unpacked under build/; None in a source archive or a clone that lacks the commit."""
    git = ["git", "-c", f"safe.directory={SOURCE}", "-C", SOURCE]
    if not shutil.which("git") or run([*git, "cat-file", "-e", COMMITS[version]], check=False).returncode:
        return None
    folder = SOURCE / "build" / f"release-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "source").exists():
            run([*git, "archive", "--prefix=unpacking/", "-o", folder / "source.tar", COMMITS[version]])
            shutil.unpack_archive(folder / "source.tar", folder)
            (folder / "unpacking").rename(folder / "source")
    return folder / "source"
