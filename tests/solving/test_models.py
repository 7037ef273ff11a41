"""Replanning with a model, whose replies are scripted on a local server."""

from contextlib import closing

import pytest

from acm_planner import solve
from acm_planner.llm import Model
from acm_runtime import FatalError, capability, replay
from tests.models.server import ModelServer, Say, emit_plan, error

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


class Office:
    """Mail to bob fails for good."""

    def __init__(self):
        self.sent = []

    @capability(side_effects=False)
    def list_people(self) -> list[str]:
        return ["ann", "bob"]

    @capability
    def mail(self, name: str) -> None:
        if name == "bob":
            raise FatalError("The mailbox is full.")
        self.sent.append(f"mail {name}")

    @capability
    def text(self, name: str) -> None:
        self.sent.append(f"text {name}")


def greeted(server, office, **options):
    model = Model("ollama:small", base_url=server.url, repairs=0)
    return solve("Greet everyone", tools=office, strategy="direct", candidates=1, model=model, **options)


TEXT_ALL = "for name in list_people():\n    text(name)"
BOTH = ["text ann", "text bob"]


def test_a_plan_that_needs_review_waits_with_its_preview_until_it_is_run_unattended(server):
    office = Office()
    server.will(emit_plan(TEXT_ALL))
    (waiting,) = greeted(server, office).waiting
    assert (waiting.task, len(waiting.input["writes"]), office.sent) == ("preview", 2, [])
    assert (greeted(server, office, unattended=True).status, office.sent) == ("succeeded", BOTH)
    assert (greeted(server, office).reused, office.sent, len(server.seen)) == (True, BOTH, 1)


@pytest.mark.parametrize(
    ("verdict", "stop", "sent"), [(True, "finished", BOTH), (False, "refused", []), (None, "waiting", [])]
)
def test_the_preview_is_put_to_the_caller_once(server, verdict, stop, sent):
    office, shown = Office(), []
    server.will(emit_plan(TEXT_ALL))
    solution = greeted(server, office, review=lambda preview: shown.append(preview) or verdict)
    assert (solution.stop_reason, office.sent, [len(preview.writes) for preview in shown]) == (stop, sent, [2])


def test_a_failure_inside_a_loop_is_planned_around(server):
    office = Office()
    mended = 'for name in list_people():\n    if name == "bob":\n        text(name)\n    else:\n        mail(name)'
    server.will(emit_plan(TEXT_ALL.replace("text", "mail")), emit_plan(mended))
    solution = greeted(server, office, unattended=True)
    assert "mailbox is full" in server.seen[1].prompt and '"name": "bob"' in server.seen[1].prompt
    assert (solution.status, office.sent, len(solution.attempts)) == ("succeeded", ["mail ann", "text bob"], 2)


def test_failing_code_is_shown_to_the_model_and_not_run_again(server):
    server.will(emit_plan("text(one(list_people()))"))
    solution = greeted(server, Office(), unattended=True)
    assert (solution.stop_reason, len(solution.attempts)) == ("no_alternative", 1)
    assert "exactly one item" in server.seen[1].prompt and "same failing code" in solution.diagnostics[-1].message


def test_a_caught_failure_is_no_lesson(server):
    server.will(emit_plan('try:\n    mail("bob")\nexcept ToolError:\n    pass\none(list_people())'))
    greeted(server, Office(), unattended=True)
    assert "exactly one item" in server.seen[1].prompt and "mailbox" not in server.seen[1].prompt


def test_solve_tries_reads_and_answers_llm_steps(server):
    office, model = Office(), Model("ollama:small", base_url=server.url)
    server.will(emit_plan("text(one(list_people()))"), emit_plan('text(llm("Who first?"))'), Say("ann"))
    solve("Greet one", tools=office, strategy="direct", candidates=1, model=model, try_reads=True, unattended=True)
    assert office.sent == ["text ann"]
