"""Running make on a source tree of ddlrepl, for one server and in a folder of its own."""

import fcntl
import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

from .batches import write_batches
from .programs import BUILD_ADVICE, run

# Set here, and not through the Makefile's OPTIMIZE, so that it also holds for the Makefile of an earlier release.
COMPILE_UNOPTIMIZED = "COMPILE.cc=$(CXX) $(CXXFLAGS) $(CPPFLAGS) -O0 -g0 -U_FORTIFY_SOURCE -c"


class Build:
    """`folder` is the start of the build folder's name; each way of compiling adds to it."""

    def __init__(self, source: Path, folder: Path, pg_config: str, sanitize: bool = False, quick: bool = False) -> None:
        self.source = source
        self._batched = quick or bool(os.environ.get("BATCH"))
        unoptimized = quick or os.environ.get("OPTIMIZE") == "0"
        variants = ["sanitize"] * sanitize + ["unoptimized"] * unoptimized + ["batched"] * self._batched
        self.folder = folder.with_name("-".join([folder.name, *variants]))
        self._variables = [f"PG_CONFIG={pg_config}", f"SANITIZE={'1' if sanitize else ''}", "OR_ADVISE="]
        self._variables += [COMPILE_UNOPTIMIZED] * unoptimized
        # A batch reads the standard headers once in any case.
        self._variables += ["PRECOMPILED="] * self._batched

    def make(self, *arguments: str, check: bool = True) -> "subprocess.CompletedProcess[str]":
        """Run make, one run at a time."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with open(self.folder / ".lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self._batched:
                return self._make(*arguments, check=check)
            done = self._make("--keep-going", *self._batched_objects(), *arguments, check=False)
            if done.returncode == 0:
                return done
            names = re.findall(r"\*\*\* \[.*(batches/\S+)\.o\]", done.stderr)
            # Most often the fault lies in one of the files that the compiler has named, which is quickly found out.
            suspects = set(re.findall(rf"{re.escape(str(self.source))}/(\S+)\.cpp:\d+", done.stderr))
            if suspects and (alone := self._make(*(f"{name}.o" for name in suspects), check=check)).returncode != 0:
                return alone
            with ExitStack() as undo:
                for name in names:
                    print(f"{name}.cpp does not compile as one, so its files are compiled singly")
                    (self.folder / f"{name}.failed").touch()
                    undo.callback((self.folder / f"{name}.failed").unlink)
                done = self._make(*self._batched_objects(), *arguments, check=check)
                if done.returncode == 0:  # Otherwise the fault lies in a file, and the batch gets another chance.
                    undo.pop_all()
            return done

    def _make(self, *arguments: str, check: bool) -> "subprocess.CompletedProcess[str]":
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        command = ["make", "-s", jobs, "-f", self.source / "Makefile", *self._variables, *arguments]
        return run(command, check, BUILD_ADVICE, cwd=self.folder)

    def _batched_objects(self) -> list[str]:
        """The Makefile's lists of objects, with batches in the place of single files."""
        sources = set(self.source.glob("src/**/*.cpp"))
        core, cli = (set(self.source.glob(f"src/{folder}/**/*.cpp")) for folder in ("core", "cli"))
        catch_main = self.source / "test/unit/main.cpp"
        lists = {
            "CORE_OBJS": self._objects_of(core),
            "OBJS": self._objects_of(sources - cli),
            "CLI_OBJS": self._objects_of(cli),
            "UNIT_TEST_OBJS": [
                "test/unit/main.o",
                *self._objects_of(set(catch_main.parent.glob("*.cpp")) - {catch_main}),
            ],
        }
        for name in (name for names in lists.values() for name in names):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return [f"{variable}={' '.join(names)}" for variable, names in lists.items()]

    def _objects_of(self, sources: set[Path]) -> list[str]:
        objects = []
        for batch, files in write_batches(sources, self.folder / "batches").items():
            if len(files) == 1 or batch.with_suffix(".failed").exists():
                objects += [file.relative_to(self.source) for file in files]
            else:
                objects.append(batch.relative_to(self.folder))
        return [str(path.with_suffix(".o")) for path in objects]
