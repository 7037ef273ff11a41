import asyncio

import pytest

from acm_planner.search import Act, Branch, BranchConfig, BranchPolicy, Evidence, Final, Wait, branch_search
from acm_runtime import capability
from acm_schemas.diagnostics import AcmError, UsageError


@capability(side_effects=False)
async def look(place: str) -> str:
    """Look in a place."""
    if place == "locked":
        raise PermissionError("it is locked")
    return f"{place} holds {'the key' if place == 'shed' else 'dust'}"


@capability
def burn(place: str) -> str:
    raise AssertionError("a write was called")


def looking(**scores):
    return Branch([Act("look", {"place": place}, score) for place, score in scores.items()])


def explore(*decisions, config=None, seen=None, **options):
    """An agent that makes these decisions in turn, and then repeats the last."""
    queue = list(decisions)

    def agent(situation):
        if seen is not None:
            seen.append(situation)
        return queue.pop(0) if len(queue) > 1 else queue[0]

    return branch_search("Where is the key?", config, agent=agent, tools=[look, burn], **options)


def places(result):
    return [call.input["place"] for call in result.calls]


def test_the_best_candidate_runs_and_its_result_feeds_the_next_step():
    seen = []
    result = explore(looking(attic=0.4, shed=0.9), Final("the shed"), seen=seen)
    assert (result.stop_reason, result.answer, places(result)) == ("answered", "the shed", ["shed"])
    assert seen[1].evidence == [Evidence("look(place='shed')", "shed holds the key")]


def test_a_write_is_neither_offered_nor_run():
    seen = []
    result = explore(Act("burn", {"place": "shed"}, 1), seen=seen)
    assert (result.stop_reason, result.calls, list(seen[0].tools)) == ("exhausted", [], ["look"])
    assert seen[1].rejected == {"burn(place='shed')": "there is no such read-only tool"}


def test_a_function_with_no_contract_is_refused():
    with pytest.raises(UsageError, match="side_effects=False"):
        branch_search("?", agent=lambda _: Final("x"), tools=[print])


def test_the_verifier_overrules_the_agent():
    def verifier(situation, candidate):
        return float(candidate == Act("look", {"place": "attic"}) or candidate == Final("attic"))

    result = explore(looking(attic=0.1, shed=0.9), Branch([Final("shed", 1), Final("attic", 0)]), verifier=verifier)
    assert (places(result), result.answer) == (["attic"], "attic")


def test_when_all_is_pruned_the_search_backtracks_and_the_trace_has_the_tree():
    events = []
    result = explore(looking(attic=0.9, shed=0.5), Final("nowhere", 0), Final("the shed"), on_event=events.append)
    assert (places(result), result.backtracks, result.answer) == (["attic", "shed"], 1, "the shed")
    attic, shed = events[-1].details["tree"]["children"]
    assert [(each["label"], each["status"]) for each in attic["children"]] == [("answer: nowhere", "pruned")]
    assert [each["label"] for each in shed["children"]] == ["answer: the shed"]
    assert {"BRANCH_PRUNED", "BRANCH_BACKTRACKED", "BRANCH_SELECTED"} < {event.type for event in events}


@pytest.mark.parametrize(("bad", "text"), [({"place": "locked"}, "it is locked"), ({"place": 3}, "place")])
def test_a_failed_call_is_evidence_and_the_next_candidate_runs(bad, text):
    result = explore(Branch([Act("look", bad, 1), Act("look", {"place": "shed"})]), Final("shed"))
    assert [each.failed for each in result.evidence] == [True, False]
    assert text in result.evidence[0].text


def test_waiting_and_going_on():
    waiting = explore(looking(attic=1), Wait("Which key?"))
    assert (waiting.stop_reason, waiting.waiting_for, waiting.answer) == ("waiting", "Which key?", None)
    seen = []
    explore(Final("x"), seen=seen, evidence=[*waiting.evidence, Evidence("owner", "the brass one")])
    assert [each.text for each in seen[0].evidence] == ["attic holds dust", "the brass one"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, "abc"), ({"keep": 4}, "abcd"), ({"frontier": 1}, "ab"), ({"prune_below": 0.75}, "ab")],
)
def test_keep_frontier_and_prune_below(options, expected):
    result = explore(looking(a=0.9, b=0.8, c=0.7, d=0.6), Branch([]), policy=BranchPolicy(**options))
    assert (places(result), result.stop_reason) == (list(expected), "exhausted")


def test_novelty():
    config = BranchConfig(iterations=2)
    assert places(explore(looking(a=0.6, b=0.5), config=config)) == ["a", "b"]
    assert places(explore(looking(a=0.6, b=0.5), config=config, policy=BranchPolicy(novelty=0))) == ["a", "a"]


def test_a_policy_can_be_swapped():
    class Contrary(BranchPolicy):
        def select(self, survivors):
            return min(survivors, key=lambda thought: thought.value)

    assert places(explore(looking(a=0.9, b=0.3), Final("x"), policy=Contrary())) == ["b"]


def test_evidence_and_iterations_are_bounded():
    config = BranchConfig(iterations=3, max_evidence=2, max_evidence_chars=4)
    result = explore(looking(a=1), looking(b=1), looking(c=1), config=config)
    assert (result.stop_reason, [each.text for each in result.evidence]) == ("iterations", ["b ho [cut]", "c ho [cut]"])


def test_time_limit():
    result = branch_search("?", BranchConfig(time_limit_sec=0.05), agent=lambda _: asyncio.sleep(60), tools=[])
    assert result.stop_reason == "time_limit"


@pytest.mark.parametrize("decision", ["look around", Branch(["look around"]), Act("look", "shed")])
def test_an_untyped_decision_is_refused(decision):
    with pytest.raises(AcmError, match="agent-failed"):
        explore(decision)
