"""Run the benchmarks. A ratio is the median over the rounds, followed by its range."""

import argparse

from harness import Workspace

from . import cutover, decoding, follow, footprint, growth, rows, statements, translate, tsql, whole_server
from .bench import Bench

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        statements.ddl,
        statements.pgbench,
        statements.temporary,
        statements.many_tables,
        statements.long_history,
        growth.wide_tables,
        growth.add_tables,
        growth.partitions,
        growth.grants,
        growth.long_transaction,
        growth.publications,
        growth.hidden_columns,
        growth.needs,
        growth.rules,
        growth.owners,
        rows.apply,
        rows.resend,
        rows.clone,
        rows.clone_one_table,
        follow.follow,
        tsql.tsql_ddl,
        tsql.tsql_rows,
        translate.translated_ddl,
        translate.translated_routines,
        cutover.switchover,
        whole_server.whole_server,
        cutover.key_sequences,
        decoding.decoding,
        decoding.plugin,
        footprint.worker_memory,
        footprint.worker_memory_tsql,
        footprint.rows_memory,
        follow.follow_memory,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(BENCHMARKS)}")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size; 0.01 gives a quick trial")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.names if name not in BENCHMARKS]:
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    with Workspace() as workspace:
        version = workspace.publisher_installation.run("postgres", "--version").stdout.strip()
        print(f"{version}; {arguments.rounds} rounds at scale {arguments.scale:g}")
        for name in arguments.names or BENCHMARKS:
            print(f"{name}: {BENCHMARKS[name].__doc__}", flush=True)
            BENCHMARKS[name](Bench(workspace, arguments.rounds, arguments.scale))


main()
