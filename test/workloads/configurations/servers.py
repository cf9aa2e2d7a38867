"""Clusters that serve one trial after another, since starting them would take most of the time."""

from harness import Lab, Pair, Workspace
from harness.database import Database
from harness.node import Node

from .configuration import Configuration
from .neighbours import PLAIN_TABLE
from .statements import SCHEMA

PUBLISHER, SUBSCRIBER = range(2)

# Each trial's databases are copies of template1, which has what every trial begins with.
TEMPLATES = {PUBLISHER: f"{SCHEMA}; CREATE EXTENSION ddlrepl", SUBSCRIBER: "CREATE EXTENSION ddlrepl"}


class Servers:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        sides = workspace.publisher_installation, workspace.subscriber_installation
        self.installations = {installation.major: installation for installation in sides}
        self._nodes: dict[tuple[int, int, bool], Node] = {}

    def lab(self, configuration: Configuration) -> Lab:
        publisher, subscriber = map(self._node, TEMPLATES, configuration.majors, configuration.preload)
        return Lab(self.workspace, publisher, subscriber, configuration.preload[SUBSCRIBER])

    def close(self) -> None:
        while self._nodes:
            self._nodes.popitem()[1].destroy()

    def _node(self, side: int, major: int, preload: bool) -> Node:
        if (side, major, preload) not in self._nodes:
            node = self.workspace.node(self.installations[major], preload, wal_retrieve_retry_interval="20ms")
            template = Database(node, "template1")
            template.query(f"GRANT ALL ON SCHEMA public TO alice; {TEMPLATES[side]}")
            template.query("VACUUM FREEZE ANALYZE")
            template.close()
            node.admin.query(PLAIN_TABLE)
            self._nodes[side, major, preload] = node
        return self._nodes[side, major, preload]


def new_pair(lab: Lab, name: str) -> Pair:
    sides = []
    for node in lab.publisher, lab.subscriber:
        node.admin.query(f"CREATE DATABASE {name}" + " STRATEGY file_copy" * (node.major >= 15))
        node.admin.query(f"GRANT CREATE ON DATABASE {name} TO alice")
        sides.append(Database(node, name))
    return lab.link(sides[PUBLISHER], sides[SUBSCRIBER])
