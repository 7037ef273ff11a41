"""What holds of every plan file, whichever strategy proposed its plans."""

import asyncio
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acm_planner import plan, plan_async
from acm_planner.planning.english.frontend import index_for
from acm_planner.planning.pipeline import emit_plan_set, select
from acm_planner.planning.problem import Problem
from acm_planner.planning.proposals import Proposal
from acm_planner.planning.ranking import Candidate, score
from acm_planner.planning.vetting import check, finish
from acm_runtime import simulate
from acm_schemas import AcmError, Context, Goal, Plan, UsageError, context_ref, validate
from acm_schemas.reading import dump
from tests.planning.kit import FLEET, HOTEL, ORDER, SHOP, calls, read, task_of, write

BRANCHING = "Refund the order unless its risk is high; otherwise escalate it. Then notify the customer"
BOUND = {"orderId": "${context.facts.orderId}"}
strategies = pytest.mark.parametrize("strategy", ["mcts", "tot"])


def problem_of(goal, domain=SHOP):
    return Problem(Goal(intent=goal), Context(**domain.context), index_for(domain.capabilities))


def vet(proposed, problem):
    finished = finish(Proposal(proposed), problem).plan
    return finished, check(finished, problem)


def candidate(*tasks, edges=()):
    listed = [{"id": f"t{at}", "capability": name, "input": given} for at, (name, given) in enumerate(tasks, 1)]
    return Plan.model_validate(
        {"tasks": listed, "edges": [dict(zip(("from", "to", "guard"), e, strict=False)) for e in edges]}
    )


@strategies
def test_plan_file(strategy):
    plans = SHOP.plan("Refund order O123 and tell the supervisor", strategy=strategy, capability_map_version="v7")
    made = plans.chosen
    assert [plan.id for plan in plans.plans] == ["plan-a", "plan-b", "plan-fallback"]
    assert [task.capability for task in made.tasks] == ["assess_risk", "create_refund", "notify_supervisor"]
    assert [(e.source, e.target, e.guard) for e in made.edges] == [
        ("t1", "t2", 'outputs.t1.riskTier !== "HIGH"'),
        ("t2", "t3", None),
    ]
    assert [task.retry and task.retry.attempts for task in made.tasks] == [3, None, None]
    assert all(task.rationale for task in made.tasks)
    assert {(plan.context_ref, plan.capability_map_version) for plan in plans.plans} == {
        (context_ref(SHOP.context), "v7")
    }
    assert [contract.name for contract in plans.capabilities] == ["assess_risk", "create_refund", "notify_supervisor"]
    assert plans.selection.method == plans.planner["strategy"] == strategy
    assert plans.planner["search"]["tree"]["children"]
    assert validate(plans.to_dict(), context=SHOP.context).valid


@strategies
def test_branches_meet_again(strategy):
    made = SHOP.plan(BRANCHING, strategy=strategy).chosen
    assert [(e.source, e.target, e.guard) for e in made.edges] == [
        ("t1", "t2", 'outputs.t1.riskTier !== "HIGH"'),
        ("t1", "t3", 'outputs.t1.riskTier === "HIGH"'),
        ("t2", "t4", None),
        ("t3", "t4", None),
    ]
    assert task_of(made, "notify_customer").join == "any"


@strategies
def test_search_prefers_the_step_that_pays_off_later(strategy):
    by_name = read("find_user", "Find a user.", {"name": "str"}, {"biography": "str"})
    by_key = read("lookup_user_record", "Look up a user.", {"name": "str"}, {"account_key": "str: Key of the account"})
    usage = read("get_usage", "Get an account's usage.", {"account_key": "str: Key of the account"}, {"hours": "num"})
    alone = plan("Find the user Ada", capabilities=[by_name, by_key, usage], strategy=strategy)
    both = plan("Find the user Ada and get the usage", capabilities=[by_name, by_key, usage], strategy=strategy)
    assert [task.capability for task in alone.chosen.tasks] == ["find_user"]
    assert [task.capability for task in both.chosen.tasks] == ["lookup_user_record", "get_usage"]


def test_iterations_bound_the_search():
    goal = "Look up the booking, look up the guest and read the occupancy"
    spent = [HOTEL.plan(goal, iterations=budget).planner["search"]["iterations"] for budget in (1, 100)]
    assert spent[0] == 1 < spent[1]


def rates(**second):
    outputs = {"rate": "num"}
    return [
        read("get_exchange_rate", "Get the exchange rate.", {}, outputs, cost=5, latencySec=1),
        read("fetch_rate", "Fetch a rate of exchange.", {}, outputs, **second),
    ]


@pytest.mark.parametrize(
    ("constraints", "other", "winner", "reason"),
    [
        ({}, {"cost": 5, "latencySec": 1}, "get_exchange_rate", "fits the goal's words better"),
        ({"maxCost": 2}, {"cost": 1, "latencySec": 9}, "fetch_rate", "maxCost"),
        ({"maxTimeSeconds": 0.5}, {"cost": 9, "latencySec": 0.1}, "fetch_rate", "maxTimeSeconds"),
    ],
)
def test_limits_count_in_the_ranking(constraints, other, winner, reason):
    plans = plan({"intent": "Get the exchange rate", "constraints": constraints}, capabilities=rates(**other))
    assert plans.chosen.tasks[0].capability == winner != plans.get("plan-b").tasks[0].capability
    assert reason in plans.selection.rationale


def test_acceptance_counts_and_becomes_an_output():
    catalogue = rates(cost=5, latencySec=1)
    catalogue[1]["outputSchema"]["properties"]["spread"] = {"type": "number"}
    plans = plan({"intent": "Get the exchange rate", "acceptance": {"mustInclude": ["spread"]}}, capabilities=catalogue)
    outputs = {"fetch_rate": {"rate": 1, "spread": 0.2}, "get_exchange_rate": {"rate": 1}}
    assert simulate(plans, outputs=outputs).outputs == {"spread": 0.2}
    unmet = plan(
        {"intent": "Get the exchange rate", "acceptance": {"mustInclude": ["audit log"]}}, capabilities=catalogue
    )
    assert unmet.chosen.uncovered == ["acceptance: audit log"]


def test_plan_b_uses_another_supplier():
    cached = read("get_cached_contact", "Read a contact from the cache.", ORDER, {"email": "str"}, cost=0)
    live = read("get_live_contact", "Read a contact from the directory.", ORDER, {"email": "str"}, cost=2)
    mail = write("email_customer", "Email the customer.", {"email": "str"})
    plans = SHOP.plan("Email the customer", capabilities=[live, cached, mail])
    assert [plan.tasks[0].capability for plan in plans.plans[:2]] == ["get_cached_contact", "get_live_contact"]
    assert "costs less" in plans.selection.rationale


def test_file_says_when_there_is_no_plan_b():
    plans = SHOP.plan("Escalate the order")
    assert [plan.id for plan in plans.plans] == ["plan-a", "plan-fallback"]
    assert "no Plan-B" in plans.selection.rationale


def test_fallback_is_a_chain_of_reads_that_no_option_changes():
    goal = "Upgrade the room if occupancy is under 90% and the guest is gold"
    first, *others = (HOTEL.plan(goal, **options).plans[-1] for options in ({}, {"seed": 9}, {"strategy": "tot"}))
    assert [task.capability for task in first.tasks] == ["get_occupancy", "get_booking", "get_guest"]
    assert [(edge.source, edge.target) for edge in first.edges] == list(pairwise(task.id for task in first.tasks))
    assert others == [first, first]


@pytest.mark.parametrize(
    ("goal", "capabilities", "reason"),
    [
        ("Water the plants", SHOP.capabilities, "No capability serves"),
        ("Refund the order", [], "No capability serves"),
        ("Refund the order", SHOP.capabilities[1:], "assess_risk"),
        ("Refund the order if the risk is high", SHOP.capabilities, "never"),
    ],
)
def test_fallback_is_chosen_with_the_reason(goal, capabilities, reason):
    plans = SHOP.plan(goal, capabilities=capabilities)
    assert plans.chosen.id == "plan-fallback"
    assert reason in plans.selection.rationale
    assert validate(plans.to_dict(), context=SHOP.context).valid


def test_failure_of_a_call_becomes_an_error_edge():
    plans = FLEET.plan("Reboot the device. If that fails, open a work order.")
    assert [(edge.source, edge.target, edge.on_error) for edge in plans.chosen.edges] == [("t1", "t2", "FATAL_ERROR")]
    assert not any(task.approval for task in plans.chosen.tasks)


@pytest.mark.parametrize(("amount", "status"), [(500, "succeeded"), (5, "waiting")])
def test_condition_on_a_parameter_with_no_edge_to_sit_on(amount, status):
    plans = SHOP.plan("Escalate the order if the amount is over 100", params={"amount": "number"})
    result = simulate(plans, context=SHOP.context, outputs={"escalate_case": {}}, params={"amount": amount})
    assert result.status == status


def test_hardening_gives_a_bare_write_its_supplier_guard_and_parameter():
    hardened, faults = vet(candidate(("create_refund", BOUND)), problem_of("Refund the order"))
    assert calls(hardened) == [("assess_risk", BOUND), ("create_refund", BOUND | {"amount": "${params.amount}"})]
    assert [(e.source, e.target, e.guard) for e in hardened.edges] == [("t2", "t1", 'outputs.t2.riskTier !== "HIGH"')]
    assert faults == []


@pytest.mark.parametrize(
    ("goal", "guard", "doubt"),
    [
        ("Escalate the order if the risk is high", "outputs.t1.riskTier == 'HIGH'", None),
        ("Escalate the order if the risk is high", "!['LOW', 'MEDIUM'].includes($t1.riskTier)", None),
        ("Escalate the order if the risk is high", "outputs.t1.riskTier !== 'LOW'", "no guard"),
        ("Escalate the order if the risk is high", None, "no guard"),
        ("Assess the risk but do not escalate", None, "the goal says"),
        ("Assess the risk", None, "does not ask"),
    ],
)
def test_review_of_a_foreign_candidate(goal, guard, doubt):
    proposed = candidate(("assess_risk", BOUND), ("escalate_case", BOUND), edges=[("t1", "t2", guard)])
    task = vet(proposed, problem_of(goal))[0].tasks[1]
    assert bool(task.approval) == bool(doubt)
    assert doubt is None or doubt in task.rationale


@dataclass
class Fixed:
    plans: list
    name: str = "fixed"

    async def propose(self, problem):
        return [Candidate(plan, score(plan, problem)) for plan in self.plans]


def test_faulty_candidates_are_passed_over():
    good = candidate(("escalate_case", BOUND))
    faulty = [
        candidate(("no_such_tool", {})),
        candidate(("escalate_case", {"orderId": "${outputs.t9.x"})),
        candidate(("escalate_case", BOUND), ("assess_risk", BOUND), edges=[("t1", "t2"), ("t2", "t1")]),
    ]
    outcome = asyncio.run(select(problem_of("Escalate the order"), Fixed([*faulty, good])))
    assert [calls(one.plan) for one in outcome.ranked] == [calls(good)]


def test_strategy_keeps_its_own_ranking_and_its_blocks():
    notify = {"id": "t2", "capability": "notify_customer", "input": BOUND}
    unasked = Plan.model_validate({"tasks": [{"id": "t1", "block": {"tasks": [notify]}}]})
    problem = problem_of("Escalate the order")
    outcome = asyncio.run(select(problem, Fixed([unasked, candidate(("escalate_case", BOUND))])))
    plans = emit_plan_set(problem, outcome, "fixed", "v1", {})
    assert [task.capability for one in plans.plans for task in one.calls] == ["notify_customer", "escalate_case"]
    assert plans.chosen.tasks == unasked.tasks
    assert [contract.name for contract in plans.capabilities] == ["notify_customer", "escalate_case"]


def test_same_bytes_in_every_process():
    script = (
        "from acm_schemas.reading import dump; from tests.planning.kit import *\n"
        f"print(dump(SHOP.plan({BRANCHING!r})), dump(FLEET.plan('Reboot pump-3 if offline', strategy='tot')))"
    )

    def output(hash_seed):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONIOENCODING": "utf-8"}
        return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True).stdout

    assert output("1") == output("2")


def test_order_of_the_catalogue_does_not_matter():
    assert dump(SHOP.plan(BRANCHING)) == dump(SHOP.plan(BRANCHING, capabilities=SHOP.capabilities[::-1]))


def test_index_is_reused_until_the_catalogue_changes(tmp_path):
    catalogue = json.loads(json.dumps(SHOP.capabilities))
    first = index_for(catalogue)
    assert index_for(json.loads(json.dumps(catalogue))) is first
    catalogue[2]["name"] = "escalate_order"
    assert "escalate_order" in index_for(catalogue).contracts
    path = tmp_path / "capabilities.json"
    for count in (1, 2):
        path.write_text(json.dumps(catalogue[:count]), "utf-8")
        assert len(index_for(path).contracts) == count


def test_events_and_the_async_form():
    events = []
    plans = asyncio.run(
        plan_async(BRANCHING, context=SHOP.context, capabilities=SHOP.capabilities, on_event=events.append)
    )
    assert plans == SHOP.plan(BRANCHING)
    assert [event.type for event in events] == [
        "PLANNING_STARTED",
        "MCTS_SEARCH_STARTED",
        "MCTS_SEARCH_COMPLETE",
        "PLANNING_COMPLETE",
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"strategy": "mtcs"}, "'mcts'"),
        ({"seed": "1"}, "whole number"),
        ({"iterations": 0}, "1 or more"),
        ({"params": {"orderId": "O123"}}, "not a type"),
        ({"params": {"orderId": {"type": "text"}}}, "params.orderId"),
        ({"params": ["orderId"]}, "names to types"),
        ({"contxt": None}, "'context'"),
    ],
)
def test_wrong_call_names_the_remedy(options, words):
    with pytest.raises(UsageError, match=words):
        SHOP.plan("Refund the order", **options)


@pytest.mark.parametrize("faulty", [{"type": "OBJECT"}, {"properties": ["orderId"]}, {"required": 3, "enum": "x"}])
def test_faulty_schema_is_named_when_a_plan_needs_it(faulty):
    catalogue = [write("escalate_case", "Escalate an order.", {}) | {"inputSchema": faulty}, SHOP.capabilities[0]]
    assert SHOP.plan("Assess the risk", capabilities=catalogue).chosen.id == "plan-a"
    with pytest.raises(AcmError, match=r"capabilities\[0\].inputSchema.*bad-schema"):
        SHOP.plan("Escalate the order", capabilities=catalogue)


def test_empty_goal_is_refused():
    with pytest.raises(AcmError, match="empty-goal"):
        SHOP.plan("  ")


TEXT = (
    "if unless otherwise else then and or but not don't only when once after before either way it the guest booking "
    "confirm cancel refund upgrade text check is are gold pending refundable price nights over under between that "
    "$200 3 1e99 BK-1 'x' \"${a}\" [1, { ( ) , , . ; : ? - -> \n é 日本 please instead without so do nothing each"
)


@settings(max_examples=150)
@given(st.lists(st.sampled_from(TEXT.split(" ")), min_size=1, max_size=16).map(" ".join).filter(str.strip))
def test_any_words_give_a_valid_file(goal):
    assert validate(HOTEL.plan(goal).to_dict(), context=HOTEL.context).valid
