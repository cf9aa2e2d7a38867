"""A pair of Babelfish servers, and a T-SQL client for them."""

import re
import socket

from .database import Database, SqlError
from .installation import Installation
from .lab import Lab
from .pair import Pair
from .programs import clean_environment, run
from .snapshot import diff, rows_of, schema_of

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
SELECT 'membership', roleid::regrole, member::regrole FROM pg_auth_members;
"""


class Tds:
    """FreeTDS's tsql, against one server."""

    def __init__(self, port: int) -> None:
        self.port = port

    def sql(self, script: str, database: str = "master", login: str = LOGIN, password: str = PASSWORD) -> str:
        """Run batches, separated by GO lines, in a new session. Returns the rows, with | between columns."""
        script = re.sub(r"(?im)^\s*go\s*$", "go", script)
        address = ["-H", "127.0.0.1", "-p", self.port, "-U", login, "-P", password, "-D", database]
        done = run(
            ["tsql", *address, "-J", "UTF-8", "-o", "fhq", "-t", "|"],
            input=f"{script}\ngo\n",
            env=clean_environment() | {"TDSVER": "7.4"},
            check=False,
        )
        for severity, message in re.findall(r"^(?:Msg|Error) \d+ \(severity (\d+).*\n\s*(.*)", done.stderr, re.M):
            if int(severity) > 10 or int(severity) == 9:  # 9 is the client's own
                raise SqlError("ERROR:  " + message.strip('"') + "\n" + done.stderr)
        if done.returncode:
            raise SqlError(done.stderr)
        return done.stdout.strip()

    def fails(self, script: str, database: str = "master", login: str = LOGIN, password: str = PASSWORD) -> SqlError:
        try:
            self.sql(script, database, login, password)
        except SqlError as error:
            return error
        raise AssertionError(f"no error from: {script}")


def start_babelfish(lab: Lab, installation: Installation, mode: str = "multi-db") -> tuple[Database, Tds]:
    """A new Babelfish server with ddlrepl preloaded, and TDS on a free loopback port."""
    port = _free_port()
    node = lab.node(installation, start=False, shared_preload_libraries="babelfishpg_tds, ddlrepl")
    node.port = _free_port()
    node.admin = Database(node, "postgres")
    node.configure(
        **{
            "port": node.port,
            "listen_addresses": "127.0.0.1",
            "babelfishpg_tds.listen_addresses": "127.0.0.1",
            "babelfishpg_tds.port": port,
            "babelfishpg_tsql.database_name": DATABASE,
        }
    )
    node.start()
    node.admin.sql(
        f"""CREATE ROLE {LOGIN} LOGIN SUPERUSER CREATEDB CREATEROLE PASSWORD '{PASSWORD}';
            CREATE DATABASE {DATABASE} OWNER {LOGIN};
            ALTER DATABASE {DATABASE} SET babelfishpg_tsql.migration_mode = '{mode}'"""
    )
    database = Database(node, DATABASE)
    database.sql(
        f"""CREATE EXTENSION babelfishpg_tds CASCADE;
            GRANT ALL ON SCHEMA sys TO {LOGIN};
            CALL sys.initialize_babelfish('{LOGIN}')"""
    )
    return database, Tds(port)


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

    def start(self, roles: bool = True, options: str = "") -> "BabelfishPair":
        self.publish(arguments=f"roles => {roles}")
        self.subscribe(options, owner=LOGIN)
        self.catch_up()
        return self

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
