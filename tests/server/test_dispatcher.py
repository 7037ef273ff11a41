"""What both the HTTP API and MCP rely on."""

import asyncio
import os

import pytest

from acm_planner.server.dispatcher import Dispatcher
from acm_planner.server.plans import PlanFolder
from acm_runtime import Runtime, capability
from acm_schemas import AcmError


def serving(tmp_path, work, **options):
    paid = []

    @capability(side_effects=False)
    def price(item: str) -> int:
        """The price of an item."""
        return len(item)

    @capability()
    async def pay(amount: int, seconds: float = 0) -> None:
        """Pay."""
        await asyncio.sleep(seconds)
        paid.append(amount)

    async def main():
        async with Dispatcher(Runtime(tools=[price, pay], store=tmp_path), **options) as dispatcher:

            async def submit(script, **keywords):
                return await dispatcher.submit((await dispatcher.compile(script))[0], requester="agent", **keywords)

            await work(dispatcher, submit, paid)

    asyncio.run(main())


def test_reads_run_at_once_and_writes_wait_with_their_preview(tmp_path):
    async def work(dispatcher, submit, paid):
        assert (await submit("output(n=price(item='tea'))")).outputs == {"n": 3}
        held = await submit("pay(amount=price(item='tea'))")
        (wait,) = held.waiting
        assert (wait.task, wait.input["writes"][0]["input"]["amount"], paid) == ("preview", 3, [])
        assert "salt" not in wait.input
        await dispatcher.runtime.approve(held.run_id, "preview", by="manager")
        assert ((await dispatcher.report(held.run_id, wait=30)).status, paid) == ("succeeded", [3])

    serving(tmp_path, work)


def test_the_same_submission_is_one_run_unless_it_is_wanted_again(tmp_path):
    async def work(dispatcher, submit, paid):
        results = await asyncio.gather(*(submit("pay(amount=1, seconds=0.1)", wait=30) for _ in range(4)))
        assert ({(result.run_id, result.status) for result in results}, paid) == (
            {(results[0].run_id, "succeeded")},
            [1],
        )
        assert sorted(result.reused for result in results) == [False, True, True, True]
        await submit("pay(amount=1, seconds=0.1)", again=True)
        await submit("pay(amount=2)", key="k")
        with pytest.raises(AcmError, match="run-exists"):
            await submit("pay(amount=3)", key="k")
        assert paid == [1, 1, 2]

    serving(tmp_path, work, unattended=True)


def test_a_slow_run_is_reported_as_running_and_goes_on(tmp_path):
    async def work(dispatcher, submit, paid):
        begun = await submit("pay(amount=1, seconds=0.5)", wait=0)
        assert begun.status == "running"
        assert ((await dispatcher.report(begun.run_id, wait=30)).status, paid) == ("succeeded", [1])

    serving(tmp_path, work, unattended=True)


def test_a_replaced_plan_is_read_again_though_its_size_and_time_are_the_same(tmp_path):
    (folder := tmp_path / "plans").mkdir()
    for name, item in (("plans/ask.py", "tea"), ("next.py", "jam")):
        (tmp_path / name).write_text(f"price(item='{item}')")
        os.utime(tmp_path / name, (0, 0))  # As in a reproducible build.

    async def work(dispatcher, submit, paid):
        plans = PlanFolder(folder, dispatcher)
        assert (await plans.get("ask")).chosen.calls[0].input == {"item": "tea"}
        (tmp_path / "next.py").replace(folder / "ask.py")
        assert (await plans.get("ask")).chosen.calls[0].input == {"item": "jam"}

    serving(tmp_path, work)
