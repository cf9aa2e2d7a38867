"""A server on which ddlrepl cannot rely is refused: by the build, by the command and by replay."""

import re
import socket
import struct
import threading

import pytest

from harness import BabelfishPair
from harness.programs import SOURCE, run

pytestmark = pytest.mark.once

UNSUPPORTED = "does not support this build of the server"

# Stands for a server whose worker keeps something else at the start of its connection's struct.
OTHER_CONNECTION = """
#include "replication/walreceiver.h"
static WalReceiverFunctionsType functions;
static pid_t other_pid(WalReceiverConn *connection) { return 1; }
void _PG_init(void) {
  load_file("libpqwalreceiver", false);
  functions = *WalReceiverFunctions;
  functions.walrcv_get_backend_pid = other_pid;
  WalReceiverFunctions = &functions;
}
"""

# Stands for a server whose worker allocates in another way.
OTHER_ALLOCATOR = """
#include "catalog/objectaccess.h"
#include "utils/memutils.h"
static object_access_hook_type next;
static void keep_allocator(ObjectAccessType access, Oid catalog, Oid object, int part, void *argument) {
  const MemoryContextMethods *methods = CurrentMemoryContext->methods;
  if (next) next(access, catalog, object, part, argument);
  CurrentMemoryContext->methods = methods;
}
void _PG_init(void) { next = object_access_hook; object_access_hook = keep_allocator; }
"""

# Each of these takes one of the things away that storing rows under T-SQL's rules depends on.
SABOTAGE = {
    "opens tables unnoticed": """
        #include "catalog/namespace.h"
        void _PG_init(void) { relname_lookup_hook = NULL; }""",
    "stored a row without T-SQL's rules": """
        #include "catalog/namespace.h"
        #include "replication/worker_internal.h"
        static relname_lookup_hook_type next;
        static Oid keep_allocator(const char *name, Oid schema) {
          if (ApplyMessageContext) ApplyMessageContext->methods = TopMemoryContext->methods;
          return next(name, schema);
        }
        void _PG_init(void) { next = relname_lookup_hook; relname_lookup_hook = keep_allocator; }""",
}


def restart_with_library(lab, node, code):
    """Preload a library of that code behind ddlrepl."""
    library = lab.workspace.folder() / "other.so"
    headers = run([node.installation.pg_config, "--includedir-server"]).stdout.strip()
    source = f'#include "postgres.h"\n#include "fmgr.h"\nPG_MODULE_MAGIC;\n{code}'
    # The Makefile puts a header there that conda's servers ask for.
    flags = ["-D_GNU_SOURCE", f"-I{headers}", f"-I{node.installation.build.folder}/build/include"]
    run(["gcc", "-shared", "-fPIC", *flags, "-o", library, "-xc", "-"], input=source)
    libraries = [node.admin.value("SHOW shared_preload_libraries"), str(library)]
    node.configure(shared_preload_libraries=", ".join(filter(None, libraries)))
    node.restart()


def assert_refused(pair, reason):
    status = pair.blocked(reason)
    assert UNSUPPORTED in status.error and "Install a version of ddlrepl" in status.hint


@pytest.mark.parametrize("major", ["13", "19"])
def test_build_refuses_another_major_version(lab, tmp_path, major):
    makefiles = run([lab.publisher.installation.pg_config, "--pgxs"]).stdout.strip()
    (tmp_path / "pgxs.mk").write_text(f"include {makefiles}\nMAJORVERSION = {major}\n")
    variables = [f"PG_CONFIG={lab.publisher.installation.pg_config}", f"PGXS={tmp_path}/pgxs.mk"]
    done = run(["make", "--dry-run", "-f", SOURCE / "Makefile", *variables], check=False, cwd=tmp_path)
    assert done.returncode and re.search(f"supports PostgreSQL 14 to 18, but .* belongs to {major}", done.stderr)


def greet_as(version, listener):
    """Let one client log in to what says that it is a server of that version."""
    client, _ = listener.accept()
    with client:
        client.recv(4096)
        for letter, body in ((b"R", bytes(4)), (b"S", f"server_version\0{version}\0".encode()), (b"Z", b"I")):
            client.sendall(letter + struct.pack("!i", len(body) + 4) + body)
        client.recv(4096)


@pytest.mark.parametrize("version", ["13.9", "19beta1"])
def test_command_refuses_another_major_version(lab, version):
    folder = lab.workspace.folder()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/.s.PGSQL.5432")
        listener.listen()
        threading.Thread(target=greet_as, args=(version, listener), daemon=True).start()
        done = lab.publisher.installation.run("ddlrepl", "check", "--from", f"host={folder} port=5432", check=False)
    assert done.returncode and f"runs PostgreSQL {version}" in done.stderr and "14 to 18" in done.stderr


@pytest.mark.versions
def test_replay_stops_if_the_heartbeat_cannot_find_the_connection(lab):
    pair = lab.pair(sub=lab.database(lab.node(lab.subscriber.installation)))
    libraries = pair.sub.value("SHOW shared_preload_libraries")
    restart_with_library(lab, pair.sub.node, OTHER_CONNECTION)
    pair.pub.sql("CREATE TABLE t ()")
    assert_refused(pair, "connection is not where it is expected")
    assert not pair.sub.has("t")
    pair.sub.node.configure(shared_preload_libraries=libraries)
    pair.sub.node.restart()
    pair.converge()


@pytest.mark.versions
def test_replay_stops_if_rows_begin_unnoticed(lab):
    pair = lab.pair(sub=lab.database(lab.node(lab.subscriber.installation, shared_preload_libraries="ddlrepl")))
    restart_with_library(lab, pair.sub.node, OTHER_ALLOCATOR)
    pair.pub.sql("CREATE TABLE t ()")
    assert_refused(pair, "has begun to store a row unnoticed")


def pair_with_a_table(lab, installation):
    pair = BabelfishPair(lab, installation).start()
    pair.pub_tds.sql("CREATE TABLE T (Id INT PRIMARY KEY)")
    pair.catch_up()
    return pair


def assert_no_row_is_stored(pair, reason):
    pair.pub_tds.sql("INSERT T VALUES (1)")
    assert_refused(pair, reason)
    assert pair.sub.query("TABLE master_dbo.t") == []


@pytest.mark.parametrize("reason", SABOTAGE)
def test_rows_stop_if_a_hook_is_not_called(lab, babelfish_installation, reason):
    pair = pair_with_a_table(lab, babelfish_installation)
    restart_with_library(lab, pair.sub.node, SABOTAGE[reason])
    assert_no_row_is_stored(pair, reason)


def test_rows_stop_if_the_engine_hides_a_variable(lab, babelfish_installation):
    installation = lab.workspace.copy_of(babelfish_installation)
    installation.install_ddlrepl()
    pair = pair_with_a_table(lab, installation)
    pair.sub.node.stop()
    server = installation.program("postgres")
    code = server.read_bytes()
    server.unlink()  # The publisher is still running it.
    server.write_bytes(code.replace(b"apply_error_callback_arg\0", b"apply_error_callback_own\0"))
    server.chmod(0o755)
    pair.sub.node.start()
    assert_no_row_is_stored(pair, "does not export apply_error_callback_arg")
