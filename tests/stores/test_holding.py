"""A new run is created by its first commit, and one with no bundle is let go by its last."""

import asyncio

import pytest

from acm_runtime import Runtime, replay
from acm_runtime.engines.holding import Holder
from acm_runtime.stores import open_store
from acm_runtime.stores.store import Store
from acm_schemas import AcmError
from tests.runtime.kit import Bench, chain, codes, plan, task


def test_a_run_makes_one_transaction_for_each_write_and_one_for_its_end(bench, monkeypatch):
    bench.write("pay")
    kind, transactions = type(open_store(bench.store).database), []
    write = kind.write

    def counted(database, work, **options):
        transactions.append(work.__qualname__.partition(".<")[0])
        return write(database, work, **options)

    monkeypatch.setattr(kind, "write", counted)
    result = bench.run(chain(task("a", "pay"), task("b", "pay")))
    of_the_run = [name for name in transactions if name.startswith(("Store.", "Leases."))]
    assert of_the_run == ["Store.create", "Store.commit", "Store.commit"] + ["Leases.release"] * bool(result.bundle)


@pytest.mark.parametrize("ends_at_once", [False, True])
def test_an_ended_run_is_free_while_its_process_lives(bench, tmp_path, ends_at_once):
    bench.write("pay")
    job = plan(task("pay", input={"n": "${1 / params.n}"}), parameters={"n": {"default": int(not ends_at_once)}})

    async def serve():
        async with bench.runtime() as first, bench.runtime() as second:
            return await second.resume((await first.run(job)).run_id, bundle=tmp_path / "later.zip")

    assert replay(asyncio.run(serve()).bundle).verified
    assert bench.called == ([] if ends_at_once else ["pay"])


def test_a_caller_that_loses_the_race_for_a_key_calls_nothing(bench, monkeypatch):
    bench.write("pay")
    first, find, looks = bench.run(plan(task("pay")), key="k"), Store.entry_by_key, []
    monkeypatch.setattr(Store, "entry_by_key", lambda *given: find(*given) if looks else looks.append(given))
    events = []
    second = bench.run(plan(task("pay")), key="k", on_event=events.append)
    assert (second.run_id, second.reused, bench.called, events) == (first.run_id, True, ["pay"], [])


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_cancellation_around_the_first_commit_leaves_no_write_in_doubt(location, tmp_path, monkeypatch, is_stored):
    (bench := Bench(tmp_path)).write("pay")
    commit, interrupted = Holder.commit, []

    async def interrupt_once(holder, change):
        if is_stored or interrupted:
            await commit(holder, change)
        if not interrupted:
            interrupted.append(change)
            raise asyncio.CancelledError

    async def serve():
        async with Runtime(tools=bench.tools, store=location) as runtime:
            with pytest.raises(asyncio.CancelledError):
                await runtime.run(plan(task("pay")))
            return len(await runtime.list()), await runtime.run(plan(task("pay")))

    monkeypatch.setattr(Holder, "commit", interrupt_once)
    kept, result = asyncio.run(serve())
    assert (kept, result.status, bench.called) == (is_stored, "succeeded", ["pay"])


def test_a_run_that_has_lost_its_last_commit_is_not_made_again(bench, tmp_path):
    bench.read("look")
    bench.write("pay")
    ended, store = bench.run(chain(task("look"), task("pay"))), open_store(bench.store)
    store.database.write(lambda db: db.execute("DELETE FROM acm_commits WHERE number > 0").rowcount)
    store.close()
    with pytest.raises(AcmError) as error:
        bench.do("resume", ended.run_id, bundle=tmp_path / "again.zip")
    assert (codes(error.value), bench.called) == (["bad-store"], ["look", "pay"])
