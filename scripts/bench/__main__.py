"""Run the benchmarks. A ratio is the median over the rounds, followed by its range."""

import argparse

from harness import Workspace

from . import (
    comparison,
    cutover,
    decoding,
    follow,
    footprint,
    growth,
    rows,
    statements,
    translate,
    translated_copy,
    tsql,
    whole_server,
)
from .bench import Bench

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        statements.ddl,
        statements.pgbench,
        statements.connections,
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
        growth.roles,
        rows.apply,
        rows.identical_rows,
        rows.owners_code,
        rows.resend,
        rows.clone,
        rows.clone_one_table,
        comparison.compare_rows,
        comparison.mend,
        follow.follow,
        follow.follow_ddl,
        tsql.tsql_ddl,
        tsql.tsql_rows,
        translate.translated_ddl,
        translate.translated_routines,
        translated_copy.column_triggers,
        translated_copy.padded_indexes,
        translated_copy.translated_views,
        translated_copy.openjson,
        cutover.switchover,
        cutover.carry_slots,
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
    parser.add_argument("--rounds", type=int, default=3)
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
