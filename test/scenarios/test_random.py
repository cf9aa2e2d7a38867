"""Short runs of the random workload, alone and under faults."""

from contextlib import closing

import pytest

from workloads.configurations.campaign import STEPS
from workloads.configurations.configuration import configuration_from
from workloads.configurations.servers import Servers
from workloads.configurations.trial import Kind, judge
from workloads.fuzz import fuzz
from workloads.stress import stress
from workloads.workload import Workload


@pytest.mark.parametrize("seed", range(4))
def test_random_statements_converge(pair, seed):
    workload = Workload(seed)
    fuzz(pair, workload, steps=150)
    assert workload.counts["ran"] > 2 * workload.counts["failed"]


def test_random_configurations_converge(workspace):
    with closing(Servers(workspace)) as servers:
        for seed in range(6):
            configuration = configuration_from(seed, [workspace.publisher_installation.major], STEPS)
            verdict = judge(servers, configuration, seed, STEPS)
            assert verdict.kind in (Kind.CONVERGED, Kind.JUSTIFIED_STOP), f"{verdict.reason}\n{verdict.details}"


def test_faults_neither_lose_nor_repeat_an_event(lab):
    # This workload meets the server's faults with streaming that docs/troubleshooting.md describes, so that is off.
    counts = stress(lab, seed=int(lab.preload), faults=16)
    assert counts.pop("events") > 50 and counts.total() == 16
