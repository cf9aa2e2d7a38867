#!/usr/bin/python3
"""Report each include in src/ that points the wrong way, and each hook or use of Babelfish outside its folder."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Optional

# A folder may include its own headers and those of the folders before it.
LAYERS = "core pg store dialect catalog statements rows subscription capture replay fence babelfish plugin".split()
MAY_INCLUDE = {layer: LAYERS[: position + 1] for position, layer in enumerate(LAYERS)} | {"cli": ["core", "cli"]}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')

# What only some folders may do: its pattern, those folders, and what the others do instead.
PRIVILEGES = [
    (
        re.compile(r"\b(babelfish|translate)::|babelfishpg_|\bbbf_|\bsys\.\w|\"sys\"|\bpltsql|\bis_tds_conn\b"),
        ("babelfish", "cli"),
        "calls into Babelfish or tests for it; ask dialect/dialect.hpp",
    ),
    (
        re.compile(r"\bRegister(Sub)?XactCallback\b|(?<!const )\b\w+_hook\s*=[^=]|\bexchange\([\w>.-]+_hook\s*,"),
        ("pg",),
        "installs a hook or a transaction callback; give it a phase in pg/hooks.hpp",
    ),
]


def folder_of_header(source: Path, includer: Path, name: str) -> Optional[str]:
    """The folder of src/ that holds the header, or None for a header of the server or of a library."""
    for candidate in ((includer.parent / name).resolve(), (source / name).resolve()):
        if candidate.is_file() and candidate.is_relative_to(source):
            return candidate.relative_to(source).parts[0]
    return None


def violations(source: Path) -> Iterator[str]:
    # Files directly in src/ join the parts together, and so may include anything.
    for path in sorted(source.glob("*/**/*.[ch]pp")):
        folder, shown = path.relative_to(source).parts[0], path.relative_to(source.parent)
        if folder not in MAY_INCLUDE:
            yield f"{shown}: {folder}/ has no place in the order; add it to LAYERS in scripts/check_includes.py"
            continue
        for number, line in enumerate(path.read_text().splitlines(), start=1):
            include = INCLUDE.match(line)
            target = include and folder_of_header(source, path, include[1])
            if include and target and target not in MAY_INCLUDE[folder]:
                yield f"{shown}:{number}: includes {include[1]}, but may use only {', '.join(MAY_INCLUDE[folder])}"
            for pattern, folders, complaint in PRIVILEGES:
                if folder not in folders and not line.lstrip().startswith("//") and pattern.search(line):
                    yield f"{shown}:{number}: {complaint}"


def main() -> int:
    source = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "src"
    findings = list(violations(source.resolve()))
    for finding in findings:
        print(finding)
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
