import os

import pytest

from tests.temporal.kit import TemporalBench


@pytest.fixture(scope="session")
def address():
    if not (found := os.environ.get("ACM_TEST_TEMPORAL_ADDRESS")):
        pytest.skip("needs a Temporal server: ACM_TEST_TEMPORAL_ADDRESS=$(.ci/temporal.sh start)")
    return found


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(tmp_path / "no-such-profile.toml"))


@pytest.fixture
def bench(tmp_path, address):
    bench = TemporalBench(tmp_path / "temporal", address)
    yield bench
    bench.stop_workers()
