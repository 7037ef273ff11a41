import pytest

from tests.server.servers import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One for all the tests that need no settings of their own."""
    pytest.importorskip("fastapi")
    with Server(tmp_path_factory.mktemp("served")).running() as running:
        yield running
    assert "Traceback" not in running.log
