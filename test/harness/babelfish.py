"""A pair of Babelfish servers, and a T-SQL client for them."""

import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from .database import Database, SqlError
from .installation import Installation
from .lab import Lab
from .node import Node
from .pair import Pair
from .programs import ProgramFailed, clean_environment, run
from .snapshot import diff, rows_of, schema_of

PORT_TAKEN = "Address already in use"
DATABASE = "babelfish_db"
LOGIN = "sa"
PASSWORD = "throw-away"

# Babelfish's own catalogs, without the columns that hold times and ids.
METADATA = """
SELECT 'database', name, owner, default_collation FROM sys.babelfish_sysdatabases;
SELECT 'schema', nspname, orig_name FROM sys.babelfish_namespace_ext;
SELECT 'view', d.name, schema_name, object_name, flag_values, to_json(definition::text)
  FROM sys.babelfish_view_def LEFT JOIN sys.babelfish_sysdatabases d USING (dbid);
SELECT 'routine', nspname, funcsignature, orig_name, flag_values, to_json(definition::text)
  FROM sys.babelfish_function_ext;
SELECT 'property', type, schema_name, major_name, minor_name, orig_name, value::text
  FROM sys.babelfish_extended_properties;
SELECT 'login', rolname, type, is_disabled, default_database_name FROM sys.babelfish_authid_login_ext;
SELECT 'user', rolname, type, login_name, orig_username, database_name, default_schema_name, user_can_connect
  FROM sys.babelfish_authid_user_ext;
SELECT 'permission', schema_name, object_name, permission, grantee, function_args FROM sys.babelfish_schema_permissions;
SELECT 'partition function', partition_function_name, input_parameter_type, partition_option, range_values
  FROM sys.babelfish_partition_function;
SELECT 'partition scheme', partition_scheme_name, partition_function_name, next_used
  FROM sys.babelfish_partition_scheme;
SELECT 'partitioned table', partition_scheme_name, schema_name, table_name FROM sys.babelfish_partition_depend;
SELECT 'domain mapping', netbios_domain_name, fq_domain_name FROM sys.babelfish_domain_mapping;
SELECT 'membership', roleid::regrole, member::regrole FROM pg_auth_members;
"""


def _raise_errors(messages: str) -> None:
    for severity, message in re.findall(r"^(?:Msg|Error) \d+ \(severity (\d+).*\n\s*(.*)", messages, re.M):
        if int(severity) > 10 or int(severity) == 9:  # 9 is the client's own
            raise SqlError("ERROR:  " + message.strip('"') + "\n" + messages)


class TdsSession:
    """A connection that stays open between calls."""

    END = "end of the batches"

    def __init__(self, client: "subprocess.Popen[str]") -> None:
        assert client.stdin and client.stdout
        self._input, self._output = client.stdin, client.stdout

    def run(self, batches: list[str]) -> None:
        """Run batches that print little, and wait for the last."""
        self._input.write("".join(f"{batch}\ngo\n" for batch in [*batches, f"SELECT '{self.END}'"]))
        self._input.flush()
        printed = ""
        for line in self._output:
            if self.END in line:
                return _raise_errors(printed)
            printed += line
        raise SqlError(printed)


class Tds:
    """FreeTDS's tsql, against one server."""

    def __init__(self, port: int) -> None:
        self.port = port

    def sql(self, script: str, database: str = "master", login: str = LOGIN, password: str = PASSWORD) -> str:
        """Run batches, separated by GO lines, in a new session. Returns the rows, with | between columns."""
        return self._run(script, database, login, password).stdout.strip()

    def messages(self, script: str) -> str:
        """Run batches, and return what the server has printed."""
        return self._run(script, "master", LOGIN, PASSWORD).stderr

    def start_client(self, database: str = "master") -> "subprocess.Popen[str]":
        """A client that reads batches from a pipe, and prints rows and messages to another, line by line."""
        command = ["stdbuf", "-oL", *self._command(database, LOGIN, PASSWORD)]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, encoding="utf-8", env=self._environment()
        )

    @contextmanager
    def session(self, database: str = "master") -> Iterator[TdsSession]:
        with self.start_client(database) as client:
            session = TdsSession(client)
            session.run([])  # It returns when the client has logged in.
            yield session

    def _command(self, database: str, login: str, password: str) -> list[str]:
        address = ["-H", "127.0.0.1", "-p", str(self.port), "-U", login, "-P", password, "-D", database]
        return ["tsql", *address, "-J", "UTF-8", "-o", "fhq", "-t", "|"]

    @staticmethod
    def _environment() -> dict[str, str]:
        return clean_environment() | {"TDSVER": "7.4"}

    def _run(self, script: str, database: str, login: str, password: str) -> "subprocess.CompletedProcess[str]":
        script = re.sub(r"(?im)^[^\S\n]*go[^\S\n]*$", "go", script)
        command = self._command(database, login, password)
        done = run(command, input=f"{script}\ngo\n", env=self._environment(), check=False)
        _raise_errors(done.stderr)
        if done.returncode:
            raise SqlError(done.stderr)
        return done

    def fails(self, script: str, database: str = "master", login: str = LOGIN, password: str = PASSWORD) -> SqlError:
        try:
            self.sql(script, database, login, password)
        except SqlError as error:
            return error
        raise AssertionError(f"no error from: {script}")


def start_babelfish(lab: Lab, installation: Installation, mode: str = "multi-db") -> tuple[Database, Tds]:
    """A new Babelfish server with ddlrepl preloaded, and TDS on a free loopback port."""
    node = lab.node(installation, start=False, shared_preload_libraries="babelfishpg_tds, ddlrepl")
    # Creating Babelfish takes seconds, so each process does it once for each mode, and copies the result.
    template = installation.root / f"babelfish-{mode}-{os.getpid()}"
    if not template.exists():
        _start(node)
        _create_babelfish(node, mode)
        node.stop()
        run(["cp", "-a", node.data, template])
    else:
        shutil.rmtree(node.data)
        run(["cp", "-a", template, node.data])
    tds = _start(node)
    return Database(node, DATABASE), tds


def _start(node: Node) -> Tds:
    """A port may be taken between its choice and the start. If it is that of TDS, the server starts without it."""
    tds = Tds(_free_port())
    node.port = _free_port()
    node.admin = Database(node, "postgres")
    node.configure(
        **{
            "port": node.port,
            "unix_socket_directories": node.folder,
            "listen_addresses": "127.0.0.1",
            "babelfishpg_tds.listen_addresses": "127.0.0.1",
            "babelfishpg_tds.port": tds.port,
            "babelfishpg_tsql.database_name": DATABASE,
        }
    )
    since = node.log_position()
    try:
        node.start()
    except ProgramFailed:
        if PORT_TAKEN not in node.log(since):
            raise
    if PORT_TAKEN in node.log(since):
        if node.running:
            node.stop()
        return _start(node)
    return tds


def _create_babelfish(node: Node, mode: str) -> None:
    node.admin.sql(
        f"""CREATE ROLE {LOGIN} LOGIN SUPERUSER CREATEDB CREATEROLE PASSWORD '{PASSWORD}';
            CREATE DATABASE {DATABASE} OWNER {LOGIN};
            ALTER DATABASE {DATABASE} SET babelfishpg_tsql.migration_mode = '{mode}'"""
    )
    Database(node, DATABASE).sql(
        f"""CREATE EXTENSION babelfishpg_tds CASCADE;
            GRANT ALL ON SCHEMA sys TO {LOGIN};
            CALL sys.initialize_babelfish('{LOGIN}')"""
    )


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class BabelfishPair(Pair):
    """Two new servers. `pub` and `sub` speak PostgreSQL; `pub_tds` and `sub_tds` speak T-SQL."""

    def __init__(self, lab: Lab, installation: Installation, mode: str = "multi-db", subscriber_mode: str = "") -> None:
        self.mode = mode
        pub, self.pub_tds = start_babelfish(lab, installation, mode)
        sub, self.sub_tds = start_babelfish(lab, installation, subscriber_mode or mode)
        super().__init__(pub, sub, "sub")

    def start(self, roles: bool = True, options: str = "", route: str = "worker") -> "BabelfishPair":
        self.sub.sql(f"ALTER DATABASE {DATABASE} SET ddlrepl.tsql_replay = {route}")
        self.publish(arguments=f"roles => {roles}")
        self.subscribe(options, owner=LOGIN)
        self.catch_up()
        return self

    def routes(self) -> list[str]:
        """Where the subscriber has run each statement."""
        return self.sub.column("SELECT route FROM ddlrepl.replay_log WHERE command_tag <> 'DDLREPL' ORDER BY event_id")

    def physical(self, name: str) -> str:
        """The PostgreSQL name of a schema of the logical database shop."""
        return f"shop_{name}" if self.mode == "multi-db" else name

    def differences(self, *tables: str) -> list[str]:
        def state(database: Database) -> list[str]:
            dump = "\n".join(schema_of(database, database, tables))
            schema = re.sub(
                r"bbf_rel_create_date='[^']*'|^COPY sys\..*?^\\\.$|^INSERT INTO sys\..*?;$", "", dump, flags=re.M | re.S
            ).splitlines()
            rows = [line for line in rows_of(database, tables) if not line.startswith("rows of sys.")]
            return schema + rows + sorted(database.sql(METADATA).splitlines())

        return diff(state(self.pub), state(self.sub))
