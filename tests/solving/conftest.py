import pytest

from tests.runtime.kit import Bench


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
