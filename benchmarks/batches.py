"""How the cost of a batch grows: under a policy that reads totals, with a tool's limits, and when it is retried."""

import argparse
import asyncio
import time

from acm_planner import compile_script
from acm_runtime import FatalError, Runtime, capability
from benchmarks.shared import print_table

SCRIPT = """
size: int
for n in each(range(size), concurrency=8):
    pay(amount=look(n=n))
"""
SHEET = {"rules": [{"effect": "deny", "capability": "pay", "when": "totals.pay.sum.amount > 1e12"}]}


async def cpu_seconds(size):
    """Of a run in which one item in a hundred fails, and of its retry."""
    broken = set(range(0, size, 100))

    @capability(side_effects=False)
    async def look(n: int) -> int:
        if n in broken:
            raise FatalError("Not now.")
        return n

    @capability(concurrency=4, rate={"calls": 1_000_000})
    async def pay(amount: int) -> None:
        pass

    plans = compile_script(SCRIPT, tools=[look, pay])
    async with Runtime(tools=[look, pay], store=None, policy=SHEET) as runtime:
        began = time.process_time()
        first = await runtime.run(plans, params={"size": size})
        between = time.process_time()
        broken.clear()
        second = await runtime.retry(first.run_id)
    assert (first.status, second.status) == ("recovered", "succeeded")
    return between - began, time.process_time() - between


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1000, help="The smaller batch. The larger is ten times that.")
    size = parser.parse_args().size
    asyncio.run(cpu_seconds(10))
    small, large = asyncio.run(cpu_seconds(size)), asyncio.run(cpu_seconds(10 * size))
    times = zip(("Run", "Retry"), small, large, strict=True)
    rows = [[name, f"{less:.2f}", f"{more:.2f}", f"{more / less:.1f}"] for name, less, more in times]
    print_table(["", f"CPU s, {size:,} items", f"CPU s, {10 * size:,} items", "Ratio"], rows)


if __name__ == "__main__":
    main()
