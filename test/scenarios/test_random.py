"""Short runs of the random workload, alone and under faults."""

import pytest

from workloads.configurations.campaign import STEPS
from workloads.configurations.configuration import configuration_from
from workloads.configurations.trial import Kind, Trial
from workloads.fuzz import fuzz
from workloads.stress import stress
from workloads.workload import Workload


@pytest.mark.parametrize("seed", range(4))
def test_random_statements_converge(pair, seed):
    workload = Workload(seed)
    fuzz(pair, workload, steps=150)
    assert workload.counts["ran"] > 2 * workload.counts["failed"]


@pytest.mark.once
@pytest.mark.parametrize("seed", range(6))
def test_random_configurations_converge(lab, seed):
    if lab.publisher.major != lab.subscriber.major:
        pytest.skip("a switchover would send newer statements to an older server")
    verdict = Trial(lab, configuration_from(seed, [lab.publisher.major], STEPS), seed).run(STEPS)
    assert verdict.kind in (Kind.CONVERGED, Kind.JUSTIFIED_STOP), verdict.details


def test_faults_neither_lose_nor_repeat_an_event(lab):
    # This workload meets the server's faults with streaming that docs/troubleshooting.md describes, so that is off.
    counts = stress(lab, seed=int(lab.preload), faults=16)
    assert counts.pop("events") > 50 and counts.total() == 16
