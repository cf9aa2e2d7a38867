"""Waiting for a condition, with a deadline."""

import time
from collections.abc import Callable
from typing import Optional, TypeVar

T = TypeVar("T")

DEADLINE = 60.0


def wait_until(condition: Callable[[], Optional[T]], what: str, seconds: float = DEADLINE) -> T:
    """Poll until `condition` gives something true, and return that."""
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        if waited > seconds:
            raise TimeoutError(f"waited {seconds:.0f} s for {what}")
        time.sleep(max(0.005, min(waited / 100, 0.1)))  # late by 1% at most, which the benchmark relies on
    return result
