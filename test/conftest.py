"""Fixtures of the scenario suite; docs/contributing/testing.md describes them."""

import inspect
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest

from harness import BabelfishPair, Installation, Lab, Node, Pair, TranslatedPair, Workspace
from harness.follower import KEYED, FollowedPair
from harness.programs import NEEDS_BABELFISH

WORKSPACE = pytest.StashKey[Workspace]()
PRELOAD = os.environ.get("PRELOAD") or "both"
PRELOAD_MODES = {"on": [True], "off": [False], "both": [True, False], "mixed": [True, False]}
PART = os.environ.get("PART") or "all"
PARTS = ("all", "versions", "marked")

# With PART=versions, one in so many of the unmarked tests runs too, since nobody foresees every difference.
SAMPLE_OF_UNMARKED_TESTS = 16


def pytest_configure(config: pytest.Config) -> None:
    if PRELOAD not in PRELOAD_MODES:
        raise pytest.UsageError(f"PRELOAD is {PRELOAD}; choose from {', '.join(PRELOAD_MODES)}.")
    if PART not in PARTS:
        raise pytest.UsageError(f"PART is {PART}; choose from {', '.join(PARTS)}.")
    shared = os.environ.get("DDLREPL_TEST_WORKSPACE")
    workspace = config.stash[WORKSPACE] = Workspace(Path(shared) if shared else None)
    config.add_cleanup(workspace.close)
    try:
        # Built here, before parallel workers start and look for them.
        _ = workspace.publisher_installation, workspace.subscriber_installation, workspace.babelfish_installation
    except RuntimeError as error:
        raise pytest.UsageError(str(error)) from None
    os.environ["DDLREPL_TEST_WORKSPACE"] = str(workspace.root)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "preload" in metafunc.fixturenames:
        once = metafunc.definition.get_closest_marker("once") or "babelfish_installation" in metafunc.fixturenames
        modes = PRELOAD_MODES[PRELOAD][: 1 if once else 2]
        metafunc.parametrize("preload", modes, ids=["preload" if mode else "no_preload" for mode in modes])


def _lot_of(item: pytest.Function) -> int:
    """A number that stays the same for a test from run to run, whichever its mode of preloading."""
    return zlib.crc32(re.sub(r"-?\b(no_)?preload\b-?", "", item.name).encode())


def _runs_in_its_mode(item: pytest.Function) -> bool:
    """With PRELOAD=mixed, a test runs in one mode, drawn by lot, unless its text speaks of preloading."""
    mode = re.search(r"\b(no_)?preload\b", item.name)
    single = item.get_closest_marker("once") or "babelfish_installation" in item.fixturenames
    if PRELOAD != "mixed" or single or not mode or "preload" in inspect.getsource(item.function):
        return True
    return bool(mode[1]) == bool(_lot_of(item) // SAMPLE_OF_UNMARKED_TESTS % 2)


def _is_in_the_part(item: pytest.Function) -> bool:
    marked = item.get_closest_marker("versions") or item.get_closest_marker("since")
    sampled = not item.get_closest_marker("once") and _lot_of(item) % SAMPLE_OF_UNMARKED_TESTS == 0
    return PART == "all" or bool(marked) or (sampled and PART == "versions")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Function]) -> None:
    chosen = {item: _runs_in_its_mode(item) and _is_in_the_part(item) for item in items}
    config.hook.pytest_deselected(items=[item for item in items if not chosen[item]])
    items[:] = [item for item in items if chosen[item]]


def pytest_runtest_setup(item: pytest.Item) -> None:
    workspace = item.config.stash[WORKSPACE]
    installations = workspace.publisher_installation, workspace.subscriber_installation
    for marker in item.iter_markers("since"):
        if any(installation.major < marker.args[0] for installation in installations):
            pytest.skip(f"needs PostgreSQL {marker.args[0]}")
    for marker in item.iter_markers("extension"):
        if not all(installation.has_extension(marker.args[0]) for installation in installations):
            pytest.skip(f"needs the extension {marker.args[0]}")


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_runtest_makereport(item: pytest.Function) -> Iterator[None]:
    outcome: Any = yield
    report = outcome.get_result()
    lab = item.funcargs.get("lab") if item.funcargs else None
    if report.failed and report.when != "teardown" and isinstance(lab, Lab):
        for name, log in lab.logs().items():
            report.sections.append((f"log of {name}", "\n".join(log.splitlines()[-25:])))


@pytest.fixture(scope="session")
def workspace(pytestconfig: pytest.Config) -> Workspace:
    return pytestconfig.stash[WORKSPACE]


@pytest.fixture(scope="session")
def shared_nodes() -> dict[bool, tuple[Node, Node]]:
    return {}


@pytest.fixture
def lab(workspace: Workspace, shared_nodes: dict[bool, tuple[Node, Node]], preload: bool) -> Iterator[Lab]:
    """Makes clusters, databases and pairs, and removes them after the test."""
    nodes = shared_nodes.pop(preload, None) or (
        workspace.node(workspace.publisher_installation, preload),
        workspace.node(workspace.subscriber_installation, preload),
    )
    lab = Lab(workspace, *nodes, preload)
    yield lab
    lab.close()
    shared_nodes[preload] = nodes  # only clusters that came clean serve another test


@pytest.fixture
def pair(lab: Lab) -> Pair:
    """Two new databases: one published FOR ALL TABLES, the other streaming from it."""
    return lab.pair()


@pytest.fixture
def managed(lab: Lab) -> Iterator[FollowedPair]:
    """A publisher, and a subscriber without the extension or a superuser, with nothing between them yet."""
    if lab.subscriber.major < (17 if lab.publisher.major >= 17 else 15):
        pytest.skip("needs a newer subscriber")
    with closing(FollowedPair(lab)) as pair:
        yield pair


@pytest.fixture
def followed(managed: FollowedPair) -> FollowedPair:
    """The same with the table t, fed by ddlrepl follow."""
    return managed.start(before=KEYED)


@pytest.fixture
def babelfish_installation(workspace: Workspace) -> Installation:
    installation = workspace.babelfish_installation
    if installation is None or not shutil.which("tsql"):
        pytest.skip(NEEDS_BABELFISH)
    return installation


@pytest.fixture(params=["multi-db", "single-db"])
def babelfish(request: pytest.FixtureRequest, babelfish_installation: Installation, lab: Lab) -> BabelfishPair:
    """A streaming pair of Babelfish servers, in each migration mode."""
    return BabelfishPair(lab, babelfish_installation, request.param).start()


@pytest.fixture
def unpublished(babelfish_installation: Installation, lab: Lab) -> TranslatedPair:
    """A Babelfish server and a stock PostgreSQL database, with nothing between them yet."""
    if lab.subscriber.installation.major < 15:
        pytest.skip("needs PostgreSQL 15")
    return TranslatedPair(lab, babelfish_installation)


@pytest.fixture
def translated(unpublished: TranslatedPair) -> TranslatedPair:
    """The same, streaming with translation."""
    return unpublished.start()
