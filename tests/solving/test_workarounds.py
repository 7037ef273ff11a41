"""Which new plan is run, when the planner proposes what a test tells it to."""

import asyncio

import pytest

from acm_planner.solving.workarounds import DeadEnd, Replanner
from acm_runtime import FatalError
from acm_schemas.documents import Catalogue, Context
from acm_schemas.reading import as_plan_set
from tests.runtime.kit import chain, edge, plan, plan_set, task


def search(bench, first, *proposals):
    """Run `first`, then offer the proposals whatever the catalogue. Gives the outcome and the catalogues seen."""
    catalogue, seen = Catalogue(capabilities=[tool.contract for tool in bench.tools]), []
    contracts = [contract.to_dict() for contract in catalogue.capabilities]
    record = bench.do("record", bench.run(plan_set(first, capabilities=contracts)).run_id)

    async def planner(context, usable):
        seen.append([contract.name for contract in usable.capabilities])
        return as_plan_set(plan_set(*(one | {"id": f"plan-{at}"} for at, one in enumerate(proposals))))

    return asyncio.run(Replanner([record], catalogue, ()).search(Context(), planner)), seen


@pytest.fixture
def shop(bench):
    bench.read("look", {"id": 1})
    bench.read("search", {"id": 2})
    bench.write("pay", FatalError("No such id."))
    bench.write("wire")
    return bench


def paying(supplier, task_id="t1", field="id"):
    return chain(task(task_id, supplier), task("p", "pay", input={"id": f"${{outputs.{task_id}.{field}}}"}))


def test_renaming_tasks_is_nothing_new(shop):
    found, seen = search(shop, paying("look"), paying("look", "renamed"))
    assert isinstance(found, DeadEnd)
    assert seen == [["look", "search", "wire"], ["look", "search", "pay", "wire"]]


@pytest.mark.parametrize("mended", [paying("search"), paying("look", field="other")])
def test_another_input_is_something_new(shop, mended):
    found, _ = search(shop, paying("look"), mended)
    assert found.follows.difference["rebound"] == ["pay"]


def test_plan_b_is_taken_when_plan_a_would_fail_again(shop):
    found, _ = search(shop, paying("look"), paying("look"), plan(task("wire")))
    assert (found.plans.chosen.id, found.plans.selection.method) == ("plan-1", "replan")
    assert not found.plans.chosen.tasks[0].approval


def test_a_read_does_not_stand_in_for_a_write(shop):
    found, _ = search(shop, chain(task("pay"), task("wire")), chain(task("look"), task("wire")))
    assert "leaves out a write" in found.objections[0]


def test_what_depends_on_a_failed_capability_is_not_offered(bench):
    bench.read("check", FatalError("down"))
    bench.write("pay", requires=["outputs.check.ok"])
    bench.write("ship", requires=["outputs.pay.ok"])
    bench.write("book", compensation={"capability": "pay"})
    bench.read("look")
    assert search(bench, plan(task("check")), plan(task("look")))[1] == [["look"]]


def test_a_failure_that_an_edge_caught_is_not_avoided(shop):
    shop.read("broken", FatalError("down"))
    first = plan(task("broken"), task("pay"), edges=[edge("broken", "pay", onError="FATAL_ERROR")])
    assert search(shop, first, plan(task("wire")))[0].follows.difference["avoided"] == ["pay"]


HALF_DONE = task("send", forEach="${[1, 2]}", input={"to": "${item}"}, concurrency=1)
UNVERIFIED = task("send", verification=["output.ok"])


@pytest.mark.parametrize(
    ("first", "asks"),
    [(HALF_DONE, True), (UNVERIFIED, True), (UNVERIFIED | {"compensation": {"capability": "recall"}}, False)],
    ids=["some items", "failed its check", "undone"],
)
def test_a_stand_in_for_a_write_that_stands_needs_approval(bench, first, asks):
    bench.write("send", {"ok": False}, FatalError("down"))
    for name in ("recall", "post", "log"):
        bench.write(name)
    found, _ = search(bench, chain(first, task("log")), chain(task("post"), task("log")))
    assert [one.approval for one in found.plans.chosen.tasks] == [asks, False]
