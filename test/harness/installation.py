"""A private copy of a PostgreSQL installation, with ddlrepl built and installed into it."""

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from .build import Build
from .programs import (
    BUILD_ADVICE,
    PG_CONFIG_ADVICE,
    SERVER_ADVICE,
    SERVER_USER,
    SOURCE,
    ProgramFailed,
    clean_environment,
    run,
)


class Installation:
    """The server finds its files relative to its own binary, so a copy under `root` is a whole installation."""

    def __init__(self, pg_config: str, root: Path, sanitize: bool = False) -> None:
        self.pg_config = shutil.which(pg_config) or pg_config
        self.root = root
        self.sanitize = sanitize
        self._sanitizer_starter = root / "start_sanitizer.so"
        *folders, version = run(
            [self.pg_config, "--bindir", "--pkglibdir", "--sharedir", "--libdir", "--version"], advice=PG_CONFIG_ADVICE
        ).stdout.splitlines()
        self._originals = [Path(folder) for folder in folders]
        self.bindir, self.pkglibdir, self.sharedir, self._libdir = (root / folder[1:] for folder in folders)
        self.major = int(re.findall(r"\d+", version)[0])
        digest = hashlib.sha256(f"{folders[0]} {version}".encode()).hexdigest()[:6]
        self._build_name = f"{self.major}-{digest}"
        self.build = Build(SOURCE, SOURCE / "build" / self._build_name, self.pg_config, sanitize)

    def copy_server(self) -> None:
        """Copy the programs and link to the rest, leaving out any ddlrepl that is installed there."""
        bindir, pkglibdir, sharedir, libdir = self._originals
        if not (bindir / "postgres").exists():
            raise ProgramFailed(f"there is no server in {bindir}\n{PG_CONFIG_ADVICE}")
        shutil.copytree(
            bindir, self.bindir, ignore=lambda folder, names: [n for n in names if _left_out(Path(folder, n))]
        )
        _link_entries(sharedir / "extension", self.sharedir / "extension")
        (self.sharedir / "man").mkdir()  # Through a link, the manual page would be installed into the original.
        _link_entries(sharedir, self.sharedir)
        _link_entries(pkglibdir, self.pkglibdir)
        if libdir.parent == bindir.parent:
            _link_entries(libdir, self._libdir)
        if not self._finds_own_files():
            self._rewrite_paths()
        if self.sanitize:
            # Otherwise p11-kit, which Debian's server loads, sets ASan off inside newlocale(), and the server hangs.
            empty_library = ["g++", "-shared", "-fPIC", "-x", "c++", os.devnull, "-o", self._sanitizer_starter]
            run([*empty_library, "-fsanitize=address", "-Wl,-z,initfirst"], advice=BUILD_ADVICE)

    def _finds_own_files(self) -> bool:
        return self.run("pg_config", "--sharedir", advice=SERVER_ADVICE).stdout.strip() == str(self.sharedir)

    def _rewrite_paths(self) -> None:
        """conda's programs hold fixed paths, padded with zeros so that an installer can replace them."""
        prefix = bytes(self.root)
        for name in ("postgres", "pg_config"):
            code = self.program(name).read_bytes()
            for path in map(bytes, self._originals[1:3]):
                code = code.replace(path + bytes(len(prefix) + 1), prefix + path + bytes(1))
            self.program(name).write_bytes(code)
        if not self._finds_own_files():
            raise ProgramFailed(
                f"the installation of {self.pg_config} does not work from another folder\n{SERVER_ADVICE}"
            )

    def install_ddlrepl(self) -> None:
        self.build.make("install", f"DESTDIR={self.root}")

    def install_earlier_ddlrepl(self, source: Path) -> None:
        """Install the source tree of an earlier release, whose warnings are of no interest any more."""
        build = Build(source, source.parent / self._build_name, self.pg_config, quick=True)
        build.make("install", f"DESTDIR={self.root}", "WERROR=")

    def program(self, name: str) -> Path:
        return self.bindir / name

    def has_extension(self, name: str) -> bool:
        return (self.sharedir / "extension" / f"{name}.control").exists()

    def has_library(self, name: str) -> bool:
        return (self.pkglibdir / f"{name}.so").exists()

    def run(self, name: str, *arguments: object, **options: Any) -> "subprocess.CompletedProcess[str]":
        """Run a client program such as pg_dump or ddlrepl; `check=False` tolerates failure."""
        return run([self.program(name), *arguments], **options)

    def run_as_server(self, name: str, *arguments: object, **options: Any) -> "subprocess.CompletedProcess[str]":
        """Run a program that owns a data directory, such as pg_ctl or pg_upgrade."""
        environment = clean_environment()
        if self.sanitize:
            # The server itself is not instrumented, so the runtime has to come first; it never frees at exit.
            runtimes = [run(["g++", f"-print-file-name={n}"]).stdout.strip() for n in ("libasan.so", "libstdc++.so")]
            environment["LD_PRELOAD"] = " ".join([*runtimes, str(self._sanitizer_starter)])
            environment["ASAN_OPTIONS"] = "detect_leaks=0:abort_on_error=1:detect_stack_use_after_return=0"
            environment["UBSAN_OPTIONS"] = "print_stacktrace=1"
        options.setdefault("cwd", self.root)
        return self.run(name, *arguments, user=SERVER_USER, env=environment, **options)


def _left_out(path: Path) -> bool:
    return path.name.startswith("ddlrepl") or not path.exists()


def _link_entries(original: Path, copy: Path) -> None:
    copy.mkdir(parents=True, exist_ok=True)
    for entry in original.iterdir():
        if not _left_out(entry) and not (copy / entry.name).exists():
            (copy / entry.name).symlink_to(entry)
