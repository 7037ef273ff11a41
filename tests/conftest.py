import gc
import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from acm_schemas.system.collector import collect_seldom

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Workers take whole files in this order. A long one that began last would leave the others idle.
LONGEST_FIRST = (
    *("project/test_docs", "server/test_lifetime", "runtime/test_crashes", "server/test_pages", "views/test_page"),
    *("models/test_live", "temporal/test_processes", "compiler/test_scorers", "planning/test_goal_sets"),
    *("waiting/test_jobs", "server/test_mcp", "solving/test_solve"),
)


def pytest_configure():
    collect_seldom()
    # A shell starts a background job with Ctrl-C ignored. Our children would inherit that, and never take one.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: places.get(f"{item.path.parent.name}/{item.path.stem}", len(places)))


def pytest_collection_finish():
    gc.freeze()  # The tests and all that they import stay to the end, so no later scan need visit them.


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and scorers beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs ../shared")
    return SHARED


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return forbid_skip((yield))


def forbid_skip(report):
    if report.skipped and os.environ.get("ACM_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Skipped, but ACM_TEST_NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.fixture(scope="module")
def window():
    """A window of Chromium that stays open, since a new one costs more than most tests. Each opens a tab in it."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with playwright.sync_playwright() as driver:
        context = driver.chromium.launch(executable_path=chromium, args=quiet).new_context()
        context.new_page()
        yield context


@pytest.fixture
def postgres():
    """The URL of a store of its own: a new schema on the server."""
    if not (server := os.environ.get("ACM_TEST_POSTGRES_URL")):
        pytest.skip("needs a PostgreSQL server: ACM_TEST_POSTGRES_URL=$(.ci/postgres.sh start)")
    import psycopg

    schema = f"test_{os.urandom(6).hex()}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield f"{server}?options=-csearch_path%3D{schema}&application_name={schema}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")
