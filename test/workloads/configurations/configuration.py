"""What a seed decides about the two nodes, before any statement runs."""

from dataclasses import dataclass
from random import Random
from typing import Optional

# Settings that change how values are printed and read.
SETTINGS = {
    "DateStyle": ["SQL, DMY", "German", "Postgres, MDY"],
    "TimeZone": ["Asia/Kolkata", "America/New_York"],
    "IntervalStyle": ["sql_standard", "iso_8601"],
    "extra_float_digits": ["0", "-3"],
    "bytea_output": ["escape"],
    "default_transaction_isolation": ["repeatable read"],
}

RULES = [
    ("skip", "GRANT"),
    ("skip", "COMMENT"),
    ("skip", "DROP TABLE"),
    ("stop", "DROP TABLE"),
    ("stop", "CREATE INDEX"),
]


@dataclass(frozen=True)
class Configuration:
    majors: tuple[int, int]  # Each pair is the publisher's and the subscriber's.
    preload: tuple[bool, bool]
    settings: tuple[dict[str, str], dict[str, str]]
    scope: str  # "all", "schemas" of ddlrepl.publish, or the server's own "tables in schema"
    via_root: bool
    rule: Optional[tuple[str, str]]
    maps_roles: bool
    builds_in_background: bool
    options: str  # of the subscription
    start: str  # "clone", or "first copy" into a restored schema
    starts_at: int  # Each of these is a step of the workload.
    disabled_during: range
    switches_at: Optional[int]
    unseen_at: int  # A new session runs a statement that fires no event trigger.

    @property
    def is_partial(self) -> bool:
        return self.scope != "all"

    @property
    def has_secret(self) -> bool:
        """Before 15, events cannot be kept from a subscriber."""
        return self.is_partial and self.majors[0] >= 15

    def skips(self, command_tag: str) -> bool:
        return self.rule == ("skip", command_tag)


def configuration_from(seed: int, majors: list[int], steps: int) -> Configuration:
    random = Random(seed)

    def chance(probability: float) -> bool:
        return random.random() < probability

    def settings() -> dict[str, str]:
        return {name: random.choice(values) for name, values in SETTINGS.items() if chance(0.15)}

    older, newer = sorted(random.choices(majors, k=2))
    scope = random.choice(["all", "all", "all", "schemas", "tables in schema" if older >= 15 else "schemas"])
    rule = random.choice(RULES) if chance(0.3) else None
    start = random.choice(["clone", "first copy"])
    starts_at = random.randrange(steps // 2)
    disabled_from = starts_at if chance(0.5) else random.randrange(starts_at, steps)
    options = [option for option in ("binary = true", "streaming = on") if start != "clone" and chance(0.15)]
    may_switch = scope == "all" and rule is None
    return Configuration(
        majors=(older, newer),
        preload=(chance(0.5), chance(0.5)),
        settings=(settings(), settings()),
        scope=scope,
        via_root=chance(0.4),
        rule=rule,
        maps_roles=chance(0.25),
        builds_in_background=chance(0.3),
        options=", ".join(options),
        start=start,
        starts_at=starts_at,
        disabled_during=range(disabled_from, disabled_from + random.choice([0, 0, 3, 8])),
        switches_at=random.randrange(starts_at + 1, steps) if may_switch and chance(0.3) else None,
        unseen_at=random.randrange(steps),
    )
