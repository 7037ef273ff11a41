"""A tool's rate and concurrency hold for all the runs of a process."""

import asyncio
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from acm_runtime import Runtime, capability, preview, replay, run
from acm_runtime.tools import read_contracts
from acm_schemas import AcmError
from tests.runtime.kit import chain, plan, plan_set, task

HOURLY = {"calls": 1, "perSec": 3600}


class Meter:
    """A tool that notes when its calls begin, and how many overlap. Limits go by name, so each has its own."""

    def __init__(self, seconds=0.0, name=None, **contract):
        self.name, self.starts, self.most, under_way = name or f"tool_{uuid.uuid4().hex}", [], 0, set()

        def call(n: int = 0) -> None:
            self.starts.append(time.monotonic())
            under_way.add(me := object())
            self.most = max(self.most, len(under_way))
            time.sleep(seconds)
            under_way.remove(me)

        self.tool = capability(call, name=self.name, **contract)

    def each(self, count, task_id="t1", **fields):
        return task(task_id, self.name, forEach=f"${{{list(range(count))}}}", input={"n": "${item}"}, **fields)


def shortest_span(starts, calls):
    starts = sorted(starts)
    return min(later - first for first, later in zip(starts, starts[calls:], strict=False))


def test_runs_and_previews_in_many_threads_share_both_limits():
    meter = Meter(0.01, side_effects=False, concurrency=2, rate={"calls": 6, "perSec": 0.3})

    def go(action):
        return action(plan(meter.each(5)), tools=[meter.tool], **({"store": None} if action is run else {}))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(go, [run, run, preview]))
    assert (len(meter.starts), meter.most <= 2) == (15, True)
    assert shortest_span(meter.starts, 6) >= 0.25


def test_tools_of_one_group_share_a_rate(tmp_path):
    rate = {"calls": 2, "perSec": 0.3, "group": uuid.uuid4().hex}
    one, other = Meter(rate=rate), Meter(rate=rate)
    result = run(plan(one.each(2), other.each(2, "t2")), tools=[one.tool, other.tool], store=tmp_path)
    assert shortest_span(one.starts + other.starts, 2) >= 0.25
    assert replay(result.bundle).verified


def test_waiting_uses_none_of_a_calls_time():
    meter = Meter(rate={"calls": 1, "perSec": 0.6})
    assert run(plan(meter.each(2, timeoutSec=0.5)), tools=[meter.tool], store=None).status == "succeeded"


def test_a_call_that_ran_past_its_time_keeps_its_place():
    meter = Meter(0.2, side_effects=False, concurrency=1)
    run(plan(meter.each(2, timeoutSec=0.02, onItemError="continue")), tools=[meter.tool], store=None)
    assert (len(meter.starts), meter.most) == (2, 1)


def test_the_goals_deadline_ends_the_wait():
    meter = Meter(rate=HOURLY)
    result = run(plan_set(plan(meter.each(2)), constraints={"maxTimeSeconds": 0.3}), tools=[meter.tool], store=None)
    assert result.diagnostics[0].code == "deadline-exceeded"


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("ending", ["cancel", "interrupt"])
def test_a_waiting_write_starves_no_other_tool_and_is_never_unknown(tmp_path, ending):
    slow, quick = Meter(rate=HOURLY), Meter()
    plans = plan(slow.each(3), quick.each(3, "t2"))

    async def scene():
        async with Runtime(tools=[slow.tool, quick.tool], store=tmp_path, concurrency=1) as runtime:
            running = asyncio.create_task(runtime.run(plans, key="k"))
            await until(lambda: len(quick.starts) == 3 and slow.starts)
            if ending == "cancel":
                await runtime.cancel("k")
                return await running
            running.cancel()
            await asyncio.wait([running])
        async with Runtime(tools=[Meter(name=slow.name).tool, quick.tool], store=tmp_path) as runtime:
            return await runtime.resume("k")

    result = asyncio.run(scene())
    rest = "cancelled" if ending == "cancel" else "succeeded"
    assert [item.status for item in result.tasks["t1"].items] == ["succeeded", rest, rest]
    assert replay(result.bundle).verified


def test_a_limit_that_is_added_holds_for_a_waiting_run_and_its_plan_file(tmp_path):
    before = Meter()
    plans = plan_set(chain(before.each(4, approval=True)), capabilities=[before.tool.contract.to_dict()])
    waiting = run(plans, tools=[before.tool], store=tmp_path)
    after = Meter(0.02, name=before.name, concurrency=1)

    async def go_on():
        async with Runtime(tools=[after.tool], store=tmp_path) as runtime:
            await runtime.approve(waiting.run_id, "t1")
            return await runtime.resume(waiting.run_id)

    result = asyncio.run(go_on())
    assert (result.status, after.most, replay(result.bundle).verified) == ("succeeded", 1, True)
    assert run(plans, tools=[after.tool], store=None).status == "waiting"


def test_a_tool_file_states_limits_and_bad_ones_are_refused(tmp_path):
    file = tmp_path / "tools.yaml"
    file.write_text("commands:\n  ping: {command: ['true'], concurrency: 2, rate: {calls: 5, perSec: 60}}")
    (contract,) = asyncio.run(read_contracts(file))
    assert (contract.concurrency, contract.rate.calls, contract.rate.per_sec) == (2, 5, 60)
    with pytest.raises(AcmError, match="calls"):
        Meter(rate={"calls": 0})
