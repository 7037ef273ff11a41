import os
from functools import partial

import pytest

from acm_planner.llm import Model
from tests.models.server import ModelServer


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ACM_MODEL_", "OLLAMA_", "OPENAI_")):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    started = ModelServer()
    yield started
    started.close()


@pytest.fixture(params=["ollama", "openai"])
def route(request):
    return request.param


@pytest.fixture
def model(server, route):
    """Makes a model of the local server, once by each route."""
    return partial(Model, f"{route}:small", base_url=server.url)


@pytest.fixture
def ollama(server):
    return partial(Model, "ollama:small", base_url=server.url)
