"""A compiled script of nested loops that is killed part-way and then recovered. The test and the benchmark share it.

Its tools append each effect to a file, as those of `crashing` do. What they must make is worked out in plain Python.
"""

import asyncio
import json
from contextvars import ContextVar
from functools import cache

from acm_planner import compile_script
from acm_runtime import FatalError, Runtime, TaskContext, capability, replay
from tests.runtime.crashing import effects

NESTED = '''
"""Bill each order, line by line."""
total, cursor = 0, 0
while cursor is not None:
    page = list_orders(cursor=cursor)
    for order in page["orders"]:
        for amount in order["amounts"]:
            if amount == 0:
                continue
            total += amount
            charge(name=f"{order['id']}-{amount}", total=total)
    cursor = page["next"]
'''
WHOLE = f"""{NESTED}
for parcel in each(["p", "bad", "q"], concurrency=2):
    for side in "12":
        label(name=parcel + side)
    ship(name=parcel)
pay_out(name="supplier", total=total)
try:
    ship(name="bad")
except ToolError:
    label(name="sorry")
    raise
"""
PAGES = [
    {"orders": [{"id": "a", "amounts": [1, 0, 2]}], "next": 1},
    {"orders": [{"id": "b", "amounts": []}, {"id": "c", "amounts": [4]}], "next": None},
]
CHARGES = ["charge a-1 1", "charge a-2 3", "charge c-4 7"]


_place = ContextVar("place")  # The folder and the boundary. The tools are made once, as that takes longer than a run.


@cache
def tools():
    def make(effect, task):
        folder, boundary = _place.get()
        boundary()
        with (folder / "effects.jsonl").open("a") as record:
            record.write(json.dumps({"effect": effect, "task": task.task_id}) + "\n")
        boundary()
        return {"id": effect}

    undone = {"capability": "undo", "input": {"of": "${output.id}"}}

    @capability(side_effects=False)
    def list_orders(cursor: int) -> dict:
        _place.get()[1]()
        return PAGES[cursor]

    @capability(compensation=undone)
    def charge(name: str, total: int, task: TaskContext) -> dict[str, str]:
        return make(f"charge {name} {total}", task)

    @capability(compensation=undone)
    def label(name: str, task: TaskContext) -> dict[str, str]:
        return make(f"label {name}", task)

    @capability
    def ship(name: str, task: TaskContext) -> dict[str, str]:
        if name == "bad":
            raise FatalError("no such address")
        return make(f"ship {name}", task)

    @capability(compensation=undone, approval=True)
    def pay_out(name: str, total: int, task: TaskContext) -> dict[str, str]:
        return make(f"pay {name} {total}", task)

    @capability
    def undo(of: str, task: TaskContext) -> dict[str, str]:
        return make(f"undo {of}", task)

    return [list_orders, charge, label, ship, pay_out, undo]


@cache
def compiled(source):
    return compile_script(source, tools=tools())


async def drive(folder, plans, boundary=lambda: None):
    """Run to the end: approve, and settle from the tools' own record. Returns the result and the settlements."""
    settled = 0
    _place.set((folder, boundary))
    async with Runtime(tools=tools(), store=folder / "store") as service:
        result = await service.run(plans, key="job")
        while result.waiting:
            for wait in result.waiting:
                if wait.reason == "approval":
                    await service.approve(result.run_id, wait.task)
                    continue
                name = wait.task + (":undo" if wait.reason == "compensation" else "")
                made = [effect["effect"] for effect in effects(folder) if effect["task"] == name]
                await service.settle(
                    result.run_id, wait.task, **{"output": {"id": made[0]}} if made else {"retry": True}
                )
                settled += 1
            result = await service.resume(result.run_id)
    return result, settled


def run(folder, boundary, plans):
    asyncio.run(drive(folder, plans, boundary))


def recover(folder, source):
    """Go on under the same key, and check the end. Returns the settlements."""
    result, settled = asyncio.run(drive(folder, compiled(source)))
    made = [effect["effect"] for effect in effects(folder)]
    if source == WHOLE and "times during this call" in result.diagnostics[0].message:
        assert made in ([], [*CHARGES[:2], *(f"undo {charge}" for charge in CHARGES[1::-1])]), made  # A read gave up.
    elif source == NESTED:
        assert (result.status, made) == ("succeeded", CHARGES)
    else:
        assert (result.status, "pay supplier 7" in made) == ("failed", True), (result.diagnostics, made)
        _check_whole(made)
    assert replay(result.bundle).verified
    return settled


def _check_whole(made):
    """Parcels go side by side, each in its own order. The failure at the end undoes all that stands, last first."""
    paid = made.index("pay supplier 7")
    assert (made[:3], paid, made[paid + 1]) == (CHARGES, 13, "label sorry"), made
    for parcel, ending in {"p": ["ship p"], "q": ["ship q"], "bad": ["undo label bad2", "undo label bad1"]}.items():
        own = [effect for effect in made[3:paid] if effect.split()[-1].rstrip("12") == parcel]
        assert own == [f"label {parcel}1", f"label {parcel}2", *ending], made
    undone = [effect.removeprefix("undo ") for effect in made[paid + 2 :]]
    assert undone[:2] + undone[6:] == ["label sorry", "pay supplier 7", *reversed(CHARGES)], made
    assert sorted(undone[2:6]) == ["label p1", "label p2", "label q1", "label q2"], made
