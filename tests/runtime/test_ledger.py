import asyncio
import json

from hypothesis import given
from hypothesis import strategies as st

from acm_runtime.journal.ledger import GENESIS, Chain, entry_hash
from acm_runtime.machine.commands import Note
from tests.runtime.kit import plan, task

scalars = st.text() | st.integers(-(2**53) + 1, 2**53 - 1) | st.booleans() | st.floats(-1e9, 1e9)


@given(st.dictionaries(st.sampled_from(["task", "to", "delayMs", "Z"]), scalars))
def test_a_hash_is_that_of_the_entrys_rfc_8785_form(details):
    entry = json.loads(Chain().append(Note("ERROR", "engine", details), 1_700_000_000_123))
    assert (entry["hash"], entry["prevHash"], entry["details"]) == (entry_hash(entry), GENESIS, details)
    assert entry["timestamp"] == "2023-11-14T22:13:20.123Z"


async def approve_in_memory(runtime):
    waiting = await runtime.run(plan(task("pay", approval=True)))
    await runtime.approve(waiting.run_id, "pay")
    await runtime.resume(waiting.run_id)
    return await runtime.record(waiting.run_id)


def test_a_run_in_memory_keeps_its_ledger_between_calls(bench):
    bench.write("pay")
    record = asyncio.run(approve_in_memory(bench.runtime(store=None)))
    assert (record.result.status, record.ledger[-1]["type"], bench.called) == ("succeeded", "RUN_END", ["pay"])
