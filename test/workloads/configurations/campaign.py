"""Judging many seeds."""

import re
from collections import defaultdict
from pathlib import Path

from harness import Workspace

from .configuration import configuration_from
from .servers import Servers
from .trial import Kind, judge

STEPS = 24


def campaign(workspace: Workspace, seeds: range, folder: Path) -> bool:
    """Write a file for each seed that does not converge, print the totals, and tell whether the promise held."""
    folder.mkdir(parents=True, exist_ok=True)
    servers = Servers(workspace)
    outcomes: dict[tuple[Kind, str], list[int]] = defaultdict(list)
    try:
        for seed in seeds:
            verdict = judge(servers, configuration_from(seed, sorted(servers.installations), STEPS), seed, STEPS)
            outcomes[verdict.kind, re.sub(r'"[^"]*"|\S*\d\S*', "...", verdict.reason)].append(seed)
            if verdict.kind != Kind.CONVERGED:
                headline = f"seed {seed}: {verdict.kind.value}: {verdict.reason}"
                (folder / f"{seed}.txt").write_text(f"{headline}\n\n{verdict.details}\n")
                print(headline, flush=True)
    finally:
        servers.close()
        for (kind, reason), found in sorted(outcomes.items(), key=lambda outcome: -len(outcome[1])):
            example = "" if kind == Kind.CONVERGED else f" (for instance {folder / str(found[0])}.txt)"
            print(f"{len(found):6} {': '.join(filter(None, [kind.value, reason]))}{example}")
    needless = sum(len(found) for (kind, _), found in outcomes.items() if kind == Kind.NEEDLESS_STOP)
    print(f"{needless / len(seeds):.2%} of the seeds have stopped needlessly")
    return all(kind.keeps_the_promise for kind, _ in outcomes)
