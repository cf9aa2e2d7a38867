"""The clusters and databases of one test, and their removal afterwards."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Optional

import psycopg2

from .database import Database
from .installation import Installation
from .node import ROLES, Node
from .pair import Pair
from .waiting import wait_until
from .workspace import Workspace

_serial = itertools.count(1)


class Lab:
    """`publisher` and `subscriber` outlive the test: restart or reconfigure only what `node` gives."""

    def __init__(self, workspace: Workspace, publisher: Node, subscriber: Node, preload: bool) -> None:
        self.workspace = workspace
        self.publisher = publisher
        self.subscriber = subscriber
        self.preload = preload
        self._own_nodes: list[Node] = []
        self._databases: list[Database] = []
        self._log_starts = {node: node.log_position() for node in (publisher, subscriber)}

    def node(self, installation: Optional[Installation] = None, start: bool = True, **settings: object) -> Node:
        """A cluster for this test alone."""
        node = self.workspace.node(installation or self.publisher.installation, self.preload, start, **settings)
        self._own_nodes.append(node)
        return node

    def database(self, node: Optional[Node] = None, options: str = "", name: str = "") -> Database:
        """An empty database in which alice may create things; `options` go to CREATE DATABASE."""
        database = Database(node or self.publisher, name or f"db{next(_serial)}")
        database.node.admin.query(f"CREATE DATABASE {database.name} {options}")
        self._databases.append(database)
        database.query(f"GRANT CREATE ON DATABASE {database.name} TO alice; GRANT ALL ON SCHEMA public TO alice")
        database.close()
        return database

    def link(self, pub: Optional[Database] = None, sub: Optional[Database] = None, publication: str = "app") -> Pair:
        """Two databases, new unless given, that are neither published nor subscribed yet."""
        pub = pub or self.database(self.publisher)
        sub = sub or self.database(self.subscriber)
        return Pair(pub, sub, f"sub{next(_serial)}", publication)

    def pair(
        self,
        before: str = "",
        scope: str = "FOR ALL TABLES",
        arguments: str = "",
        options: str = "",
        pub: Optional[Database] = None,
        sub: Optional[Database] = None,
    ) -> Pair:
        """A streaming pair. `before` runs on both sides first; leave rows out of it, since tables are copied."""
        pair = self.link(pub, sub)
        if before:
            pair.both(before)
        pair.publish(scope, arguments)
        pair.subscribe(options)
        pair.catch_up()
        return pair

    def logs(self) -> dict[str, str]:
        """What each server has logged during this test."""
        shared = {"publisher": self.publisher, "subscriber": self.subscriber}
        logs = {name: node.log(self._log_starts[node]) for name, node in shared.items()}
        return logs | {node.folder.name: node.log() for node in self._own_nodes}

    def close(self) -> None:
        """Remove what the test made, and fail if a server crashed."""
        for database in self._databases:
            database.close()
        shared = [self.subscriber, self.publisher]
        trouble = [line for node in shared + self._own_nodes for line in node.new_trouble()]
        for node in self._own_nodes:
            node.destroy()
        for node in shared:
            if trouble:
                node.restart("immediate")
            _drop_subscriptions(node)
        for node in shared:
            _drop_the_rest(node)
            trouble += node.new_trouble()
        assert not trouble, "\n".join(["a server log shows trouble:", *trouble])


@contextmanager
def temporary_lab(workspace: Workspace, preload: bool = True) -> Iterator[Lab]:
    """A lab on clusters of its own, for use outside pytest."""
    sides = workspace.publisher_installation, workspace.subscriber_installation
    publisher, subscriber = (workspace.node(installation, preload) for installation in sides)
    lab = Lab(workspace, publisher, subscriber, preload)
    try:
        yield lab
    finally:
        try:
            lab.close()
        finally:
            publisher.destroy()
            subscriber.destroy()


def _drop_subscriptions(node: Node) -> None:
    _roll_back_prepared(node)
    query = "SELECT datname, quote_ident(subname) FROM pg_subscription JOIN pg_database d ON d.oid = subdbid"
    for name, subscription in node.admin.query(query):
        alter = f"ALTER SUBSCRIPTION {subscription}"
        Database(node, name).sql(f"{alter} DISABLE; {alter} SET (slot_name = NONE); DROP SUBSCRIPTION {subscription}")


def _roll_back_prepared(node: Node) -> None:
    for name, gid in node.admin.query("SELECT database, quote_literal(gid) FROM pg_prepared_xacts"):
        Database(node, name).sql(f"ROLLBACK PREPARED {gid}")


def _drop_the_rest(node: Node) -> None:
    admin = node.admin

    def slots_are_gone() -> bool:
        admin.query("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE active")
        try:
            admin.query("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
        except (psycopg2.errors.ObjectInUse, psycopg2.errors.UndefinedObject):
            return False
        return True

    wait_until(slots_are_gone, "the replication slots to be released")
    for name in admin.column(
        "SELECT quote_ident(datname) FROM pg_database WHERE datname !~ '^(postgres|template[01])$'"
    ):
        admin.query(f"DROP DATABASE {name} WITH (FORCE)")
    for name in admin.column("SELECT quote_ident(spcname) FROM pg_tablespace WHERE spcname !~ '^pg_'"):
        admin.query(f"DROP TABLESPACE {name}")
    kept = ["postgres", *ROLES]
    roles = ", ".join(
        admin.column("SELECT quote_ident(rolname) FROM pg_roles WHERE rolname !~ '^pg_' AND rolname <> ALL (%s)", kept)
    )
    if roles:
        admin.query(f"DROP OWNED BY {roles}; DROP ROLE {roles}")
    memberships = "SELECT roleid::regrole, member::regrole FROM pg_auth_members WHERE member::regrole::text = ANY (%s)"
    for role, member in admin.query(memberships, list(ROLES)):
        admin.query(f"REVOKE {role} FROM {member}")
