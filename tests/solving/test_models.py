"""Replanning with a model, whose replies are scripted on a local server."""

from contextlib import closing

import pytest

from acm_planner import solve
from acm_planner.llm import Model
from acm_runtime import FatalError, capability, replay
from tests.models.server import ModelServer, emit_plan, error

WRONG, RIGHT = (emit_plan(f"get_weather(city={city!r})") for city in ("Wien", "Vienna"))


@capability(side_effects=False)
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    if city != "Vienna":
        raise FatalError("Cities go by their English names.")
    return "Snow"


@pytest.fixture
def server():
    with closing(ModelServer()) as started:
        yield started


def solved(server):
    model = Model("ollama:small", base_url=server.url, repairs=0)
    return solve("Get the weather in Wien", tools=[get_weather], strategy="direct", candidates=1, model=model)


def test_a_model_that_reads_the_error_mends_the_input(server):
    server.will(lambda request: RIGHT if "English names" in request.prompt else WRONG)
    solution = solved(server)
    assert (solution.status, solution.tasks["t1"].output, len(solution.attempts)) == ("succeeded", "Snow", 2)
    assert replay(solution.bundle).verified


@pytest.mark.parametrize(("later", "words"), [(WRONG, "the same call"), (error(404, "gone"), "The model failed")])
def test_a_model_with_nothing_new_ends_it(server, later, words):
    server.will(WRONG, later)
    solution = solved(server)
    assert (solution.status, solution.stop_reason, len(solution.attempts)) == ("failed", "no_alternative", 1)
    assert words in solution.diagnostics[-1].message
