"""Throw-away PostgreSQL clusters with ddlrepl, for the scenario suite and the scripts."""

from .babelfish import BabelfishPair, Tds
from .database import Database, SqlError
from .installation import Installation
from .lab import Lab
from .node import Node
from .pair import Diverged, Pair, Stuck
from .programs import ProgramFailed
from .translated import TranslatedPair
from .waiting import wait_until
from .workspace import Workspace

__all__ = [
    "BabelfishPair",
    "Database",
    "Diverged",
    "Installation",
    "Lab",
    "Node",
    "Pair",
    "ProgramFailed",
    "SqlError",
    "Stuck",
    "Tds",
    "TranslatedPair",
    "Workspace",
    "wait_until",
]
