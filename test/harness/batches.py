"""Source files joined into batches, so that the compiler or clang-tidy reads their headers once and not for each.

Two files may use one private name, so such files are kept apart. That is decided from the text, which can miss a
clash; whoever compiles a batch must therefore fall back on its single files when it fails.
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


class _SourceFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        text = re.sub(r'"(?:[^"\\\n]|\\.)*"', '""', path.read_text())
        private_text = "\n".join(ANONYMOUS_NAMESPACE.findall(text))
        self.private_names = set(DECLARED_NAME.findall(private_text) + STATIC_OR_MACRO.findall(text))
        self.all_names = self.private_names | set(UNQUALIFIED_USE.findall(re.sub("//.*", "", text)))
        self.standard_includes = set(STANDARD_INCLUDE.findall(text))

    def clashes_with(self, other: "_SourceFile") -> bool:
        return bool(self.private_names & other.all_names or other.private_names & self.all_names)


def write_batches(paths: Iterable[Path], folder: Path) -> dict[Path, list[Path]]:
    """Write files into `folder` that include the given ones, and return which includes which."""
    groups: dict[Path, list[list[_SourceFile]]] = defaultdict(list)
    for file in map(_SourceFile, sorted(paths)):
        candidates = groups[file.path.parent]
        group = next((group for group in candidates if not any(map(file.clashes_with, group))), None)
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
