"""Tables of SQL scripts as test parameters."""

import re
from typing import Any

import pytest


def scripts(text: str) -> Any:
    """Parametrise `script` with the sections of `text`, each opened by a line `== name`.

    `== name (since 16)` needs that server version, and `== name (extension hstore)` that extension.
    """
    parts = re.split(r"^== (.*?)(?: \((since|extension) (\w+)\))?\n", text, flags=re.M)[1:]
    cases = []
    for name, need, what, script in zip(*[iter(parts)] * 4):
        marks = [getattr(pytest.mark, need)(int(what) if need == "since" else what)] if need else []
        cases.append(pytest.param(script, id=re.sub(r"\W+", "_", name), marks=marks))
    return pytest.mark.parametrize("script", cases)
