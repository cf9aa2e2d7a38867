"""Source files joined into batches, so that the compiler or clang-tidy reads their headers once and not for each.

Two files of one namespace may use one private name, so they are kept apart. That is decided from the text, which
can miss a clash; whoever compiles a batch must therefore fall back on its single files when it fails.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

ANONYMOUS_NAMESPACE = re.compile(r"^namespace \{$.*?^\}  // namespace$", re.M | re.S)
# clang-format does not indent a namespace, so its declarations begin in the first column.
DECLARED_NAME = re.compile(r"^(?=\w)(?!namespace|extern)(?:[\w:<>,*& ]*?[ *&])(\w+) ?(?:[({=;\[]|: )", re.M)
STATIC_OR_MACRO = re.compile(r"^(?:static [\w:<>,*& ]*?|#define )(\w+) ?[({=;\[\n]", re.M)
UNQUALIFIED_USE = re.compile(r"(?<![\w.>:])(\w+(?=\()|(?:k?[A-Z])\w*)")
STANDARD_INCLUDE = re.compile(r"^#include <\w+>$", re.M)
NAMED_NAMESPACE = re.compile(r"^namespace ([\w:]+) \{$", re.M)

# The files of these folders are batched apart from all others, because other programs link them.
SEPARATE_FOLDERS = ("/src/core/", "/src/cli/", "/test/unit/")
# This leaves the extension with enough batches for a few processors.
MOST_LINES_IN_A_BATCH = 8000


class _SourceFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        text = re.sub(r'"(?:[^"\\\n]|\\.)*"', '""', path.read_text())
        private_text = "\n".join(ANONYMOUS_NAMESPACE.findall(text))
        self.private_names = set(DECLARED_NAME.findall(private_text) + STATIC_OR_MACRO.findall(text))
        self.all_names = self.private_names | set(UNQUALIFIED_USE.findall(re.sub("//.*", "", text)))
        self.standard_includes = set(STANDARD_INCLUDE.findall(text))
        self.namespace = "".join(f"{name}::" for name in NAMED_NAMESPACE.findall(text)[:1])
        self.lines = text.count("\n")

    def hides_a_name_of(self, other: "_SourceFile") -> bool:
        return other.namespace.startswith(self.namespace) and bool(self.private_names & other.all_names)

    def fits_into(self, group: list["_SourceFile"]) -> bool:
        has_room = sum(file.lines for file in group) < MOST_LINES_IN_A_BATCH
        return has_room and not any(self.hides_a_name_of(file) or file.hides_a_name_of(self) for file in group)


def write_batches(paths: Iterable[Path], folder: Path) -> dict[Path, list[Path]]:
    """Write files into `folder` that include the given ones, and return which includes which."""
    groups: dict[str, list[list[_SourceFile]]] = defaultdict(list)
    for file in map(_SourceFile, sorted(paths)):
        candidates = groups[next((folder for folder in SEPARATE_FOLDERS if folder in str(file.path)), "")]
        group = next(filter(file.fits_into, candidates), None)
        if group:
            group.append(file)
        else:
            candidates.append([file])

    folder.mkdir(parents=True, exist_ok=True)
    batches = {}
    for group in (group for candidates in groups.values() for group in candidates):
        batch = folder / "-".join(group[0].path.parts[-3:])
        # The server's headers redefine printf and its relatives, so the standard ones have to come first.
        lines = sorted(set().union(*(file.standard_includes for file in group)))
        lines += [f'#include "{file.path}"  // NOLINT(bugprone-suspicious-include)' for file in group]
        text = "\n".join([*lines, ""])
        if not batch.exists() or batch.read_text() != text:  # make goes by the time of the last change
            batch.write_text(text)
        batches[batch] = [file.path for file in group]
    return batches
