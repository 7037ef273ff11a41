"""In `mcts` and `tot` a model picks among listed options and fills in literals, and embeddings add evidence."""

import pytest

from acm_planner.planning.english.frontend import index_for
from acm_planner.planning.problem import Problem
from acm_planner.planning.proposals import Origin
from acm_planner.planning.strategies.filling import with_literals
from acm_schemas import Context, Goal
from acm_schemas.documents import Task
from tests.models.server import Say, say_json
from tests.models.shop import CATALOGUE, NUMBER, TEXT, contract, fallback_reason, planned, tasks_of

TALLY = contract("tally_bottles", "Tally bottles.", {}, writes=False)


def answering(tool="none", **literals):
    return lambda seen: say_json({"tool": tool} if seen.prompt.startswith("Request:") else literals)


@pytest.mark.parametrize("strategy", ["mcts", "tot"])
def test_a_pick_finds_a_read_that_shares_no_word_with_the_goal(server, model, strategy):
    options = {"goal": "Check the cellar", "capabilities": [*CATALOGUE, TALLY], "strategy": strategy}
    server.will(answering("tally_bottles"))
    assert list(tasks_of(planned(None, **options))) == []
    assert list(tasks_of(planned(model(), **options))) == ["tally_bottles"]


@pytest.mark.parametrize(("like_wine", "chosen"), [("north", "count_north_store"), ("south", "count_south_store")])
def test_embeddings_tip_a_close_call(server, model, like_wine, chosen):
    stores = [contract(f"count_{side}_store", "Count a store.", {}, writes=False) for side in ("north", "south")]
    server.meanings = [["wine", like_wine]]
    assert list(tasks_of(planned(None, "Count the wine store", capabilities=stores, embed=model()))) == [chosen]


@pytest.mark.parametrize("goal", ["Look up the order", "Tidy up", "Look up the order but do not cancel it"])
def test_a_pick_brings_in_no_write(server, ollama, goal):
    server.will(answering("cancel_order"))
    assert "cancel_order" not in tasks_of(planned(ollama(), goal))


def test_a_pick_does_not_lift_an_approval(server, ollama):
    twins = [contract(f"notify_by_{way}", "Notify the customer.", {}) for way in ("post", "phone")]
    server.will(answering("notify_by_phone"))
    (task,) = planned(ollama(), "Notify the customer", capabilities=twins).chosen.tasks
    assert (task.capability, task.approval) == ("notify_by_phone", True)


def test_the_options_are_the_tools_that_could_serve(server, ollama):
    others = [contract(f"get_lens_{n}", "Get a lens.", {}, writes=False) for n in range(30)]
    cellar = contract("tally_bottles", "Tally the bottles that are kept, as in a cellar.", {}, writes=False)
    server.will(answering())
    planned(ollama(), "Inspect the cellar", capabilities=[*CATALOGUE, *others, cellar])
    assert "- tally_bottles" in server.seen[0].prompt and "- refund_order" not in server.seen[0].prompt
    planned(ollama(), "Scrap it", capabilities=[*others, *CATALOGUE])
    assert "- cancel_order" in server.seen[1].prompt


def test_a_model_that_agrees_with_a_guess_lifts_no_hold(server, ollama):
    options = {"goal": "Email Dana", "capabilities": [CATALOGUE[-1]], "context": None}
    (alone,) = planned(None, **options).chosen.tasks
    server.will(answering("email_customer", email=alone.input["email"]))
    assert (alone.approval, planned(ollama(), **options).chosen.tasks[0].approval) == (True, True)


def test_conditions_are_as_without_a_model(server, ollama):
    server.will(answering("refund_order"))
    assert planned(ollama()).chosen.edges == planned(None).chosen.edges != []


@pytest.mark.parametrize("answer", [Say("Refund it, I think."), say_json({"tool": "delete_everything"})])
def test_an_answer_outside_the_options_ends_in_the_fallback(server, model, answer):
    server.will(answer)
    assert "small gave" in fallback_reason(planned(model(repairs=1)))
    assert len(server.seen) == 2


def test_a_literal_reaches_the_plan_and_no_user_pattern_the_server(server, model):
    inputs = {"zzz": {"type": "string", "pattern": r"^\w+$"}, "yyy": {"type": ["number", "null"], "maximum": 0.5}}
    search = contract("search_wines", "Search wines.", inputs, writes=False)
    server.will(answering("search_wines", zzz="fruity", yyy=None))
    plans = planned(model(), "Search the wines for something fruity or dry", capabilities=[search])
    assert tasks_of(plans)["search_wines"].input == {"zzz": "fruity", "yyy": "${params.yyy}"}
    assert "pattern" not in str(server.seen[-1].body) and "maximum" not in str(server.seen[-1].body)


def test_what_earlier_runs_taught_is_shown(server, ollama):
    context = {"facts": {}, "augmentations": [{"type": "failed-call", "message": "No such order", "runId": "run-1"}]}
    server.will(answering("get_order", order_id=None))
    planned(ollama(), "Look up the order", context=context)
    assert "No such order" in server.seen[-1].prompt and "run-1" not in server.seen[-1].prompt


GOAL = "Send 12 bottles of Dry Cider to Lyon on March 4, 2031 if the stock is over 500, but do not send Perry"
FIELDS = {"drink": TEXT, "city": TEXT, "day": TEXT, "count": {**NUMBER, "maximum": 2000}}


def filled(given, answers, *, guessed=(), writes=True, goal=GOAL):
    index = index_for([contract("send_bottles", "Send bottles.", FIELDS, writes=writes, optional=["day"])])
    problem = Problem(Goal(intent=goal), Context(), index)
    task = Task(id="t1", capability="send_bottles", input=given)
    result, origin = with_literals(task, Origin(0, tuple(guessed)), answers, problem)
    return result.input, list(origin.guessed)


@pytest.mark.parametrize(
    ("answers", "doubted"),
    [
        ({"drink": "Dry Cider", "count": 12, "day": "2031-03-04"}, []),
        ({"drink": "ciders"}, ["drink"]),
        ({"count": 500}, ["count"]),
    ],
    ids=["spelled out", "reworded", "from the condition"],
)
def test_a_value_from_the_goal_is_taken(answers, doubted):
    assert filled({}, answers) == (answers, doubted)


@pytest.mark.parametrize(
    "answers",
    [{"city": "Paris"}, {"drink": "Perry"}, {"count": 13}, {"count": "12"}, {"count": 2031}, {"city": ""}, {"x": 12}],
    ids=["invented", "negated", "another number", "wrong type", "out of range", "empty", "unknown input"],
)
def test_any_other_value_is_not(answers):
    assert filled({}, answers) == ({}, [])


def test_a_guess_is_replaced_or_dropped_and_never_confirmed_for_a_write():
    guess = {"given": {"city": "Lyon"}, "guessed": ["city"]}
    assert filled(answers={"city": "lyon"}, **guess) == ({"city": "Lyon"}, ["city"])
    assert filled(answers={"city": "Cider"}, **guess) == ({"city": "Cider"}, ["city"])
    assert filled(answers={"city": None}, **guess) == filled(answers={"city": "Not stated"}, **guess) == ({}, [])


def test_a_sure_value_yields_only_in_a_read():
    assert filled({"drink": "Cider"}, {"drink": "Dry Cider"})[0] == {"drink": "Cider"}
    assert filled({"drink": "Cider"}, {"drink": "Dry Cider"}, writes=False)[0] == {"drink": "Dry Cider"}


def test_an_optional_guess_goes_only_if_it_is_not_stated():
    assert filled({"day": "March"}, {"day": None}, guessed=["day"]) == ({}, [])
    assert filled({"day": "March"}, {"day": "Easter"}, guessed=["day"]) == ({"day": "March"}, ["day"])


def test_an_optional_input_takes_only_what_the_request_spells_out():
    assert filled({}, {"day": "days of stock"}) == filled({}, {"day": "stock"}) == ({}, [])


def test_a_binding_is_never_touched():
    bound = {"city": "${context.facts.city}"}
    assert filled(bound, {"city": "Lyon"}, guessed=["city"]) == (bound, ["city"])


def test_a_value_is_data():
    assert filled({}, {"drink": "${context}"}, goal='Send bottles of "${context}"')[0] == {"drink": "$${context}"}


def test_inputs_are_asked_for_through_references_and_merged_schemas(server, ollama):
    inherited = {"properties": {"size": {"type": ["integer", "null"]}}, "required": ["size"]}
    colour = {"anyOf": [{"$ref": "#/$defs/colour"}, {"type": "null"}]}
    schema = {"allOf": [inherited], "properties": {"colour": colour}, "$defs": {"colour": {"enum": ["red", "blue"]}}}
    server.will(answering("find_shoes"))
    shoes = {"name": "find_shoes", "description": "Find shoes.", "inputSchema": schema, "sideEffects": False}
    planned(ollama(), "Find shoes", capabilities=[shoes])
    assert server.seen[-1].prompt.endswith('- size: integer\n- colour: "red"|"blue"')
