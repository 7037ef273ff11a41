import pytest

from acm_runtime.stores import open_store
from tests.runtime.kit import Bench


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    return None if request.param == "memory" else tmp_path / "store"


@pytest.fixture
def store(location):
    yield (store := open_store(location))
    store.close(abandon_calls=True)


@pytest.fixture(params=["sqlite", "postgres"])
def bench(request, tmp_path):
    """A bench on each store that outlives a process."""
    bench = Bench(tmp_path)
    if request.param == "postgres":
        bench.store = request.getfixturevalue("postgres")
    return bench
