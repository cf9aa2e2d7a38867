"""Waiting for a condition, with a deadline."""

import time
from collections.abc import Callable
from typing import Optional, TypeVar

T = TypeVar("T")

DEADLINE = 60.0


def wait_until(condition: Callable[[], Optional[T]], what: str, seconds: float = DEADLINE) -> T:
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    pause = 0.002
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:.0f} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return result
