"""Fixtures that several test packages share, the markers that they imply, and the option --quick."""

import os
from pathlib import Path

import pytest

from tests.support.clusters import start_local_client

MARKER_BY_FIXTURE = {"shared_data": "benchmark_data", "two_processes": "cluster"}
QUICK_EXCLUDED_MARKERS = frozenset({"slow", "cluster", "browser", "slurm", "benchmark_data"})


def is_skipping_forbidden():
    return os.environ.get("SUBSPACE_LAB_NO_SKIPS") == "1"


def is_quick(item):
    return QUICK_EXCLUDED_MARKERS.isdisjoint(marker.name for marker in item.iter_markers())


def pytest_addoption(parser):
    marker_list = ", ".join(sorted(QUICK_EXCLUDED_MARKERS))
    parser.addoption("--quick", action="store_true", help=f"deselect the tests with any of the markers {marker_list}")


@pytest.hookimpl(tryfirst=True)  # before -m deselects tests
def pytest_collection_modifyitems(config, items):
    for item in items:
        for fixture_name, marker_name in MARKER_BY_FIXTURE.items():
            if fixture_name in getattr(item, "fixturenames", ()):
                item.add_marker(marker_name)
    if config.getoption("--quick"):
        config.hook.pytest_deselected(items=[item for item in items if not is_quick(item)])
        items[:] = filter(is_quick, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI, a skipped test on benchmark data fails, whatever the reason for skipping."""
    report = yield
    is_skipped = report.skipped and not hasattr(report, "wasxfail")
    if is_skipped and is_skipping_forbidden() and item.get_closest_marker("benchmark_data"):
        report.outcome = "failed"
        report.longrepr = f"SUBSPACE_LAB_NO_SKIPS=1 forbids this skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared_data():
    """The directory of public benchmark data, which is not part of the project."""
    default_directory = Path(__file__).parents[2] / "shared" / "data"
    data_directory = Path(os.environ.get("SUBSPACE_LAB_DATA", default_directory))
    if not data_directory.is_dir():
        pytest.skip(f"no benchmark data in {data_directory}; set SUBSPACE_LAB_DATA")
    return data_directory


@pytest.fixture(scope="session")
def two_processes():
    """A client of a real two-process cluster. It is not the default client."""
    with start_local_client(2) as client:
        yield client
