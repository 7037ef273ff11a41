import pytest

from tests.runtime.kit import Bench


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
