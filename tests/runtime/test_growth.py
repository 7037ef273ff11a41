"""What a run costs as it grows, by counting: copies, checks, fsyncs and turns of the event loop."""

import asyncio
import copy
import json
import random
import threading
import tracemalloc

import pytest

from acm_runtime import evaluation, replay, run
from acm_runtime.api import admission, checked
from acm_runtime.audit import layout
from acm_runtime.engines import driver, invoker
from acm_runtime.engines.holding import Holder
from acm_runtime.journal import history, lines
from acm_runtime.machine import commands
from acm_runtime.values.blobs import BlobStore
from acm_schemas import AcmError
from acm_schemas.canonical import digest
from tests.runtime.kit import chain, plan, task

ITEMS = {"items": {"type": "array"}}


def batch(capability, **more):
    return plan(task("t1", capability, forEach="${params.items}", input={"n": "${item}", **more}), parameters=ITEMS)


def calls_of(monkeypatch, owner, name):
    """The arguments of each call from now on, with its thread."""
    made, original = [], getattr(owner, name)

    def noted(*arguments, **keywords):
        made.append((threading.current_thread(), *arguments))
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, name, noted)
    return made


@pytest.fixture
def short_lines(monkeypatch):
    monkeypatch.setattr(lines, "UNPACKED_LINES", 8)
    monkeypatch.setattr(lines, "BLOCK_LINES", 3)


def test_packed_lines_read_as_they_were_written(short_lines):
    written = [f'{{"n":"{n}\u2028é"}}' for n in range(30)]
    kept = lines.Lines(written)
    assert (list(kept), len(kept)) == (written, 30)
    assert all(kept.since(first) == written[first:] for first in range(32))
    text = "".join(f"{line}\n" for line in written).encode()
    assert (b"".join(kept.as_file()), kept.as_file().size) == (text, len(text))


@pytest.mark.parametrize("bundles", ["folder", "zip"])
def test_a_run_with_a_packed_ledger_resumes_and_replays(bench, short_lines, bundles):
    bench.options["bundles"] = bundles
    bench.write("send")
    bench.write("close", approval=True)
    first = task("t1", "send", forEach="${params.items}", input={"n": "${item}"})
    waiting = bench.run(chain(first, task("close"), parameters=ITEMS), params={"items": [*range(20)]})
    bench.do("approve", waiting.run_id, "close")
    assert bench.resume(waiting).status == "succeeded"
    assert bench.called == ["send"] * 20 + ["close"]


def test_a_list_of_stored_values_is_stored_as_the_list_itself():
    large = "x" * 5000
    values = [None, 1.5, "é", [], large, {"é": large, "b": [large, 2], "a": 1}, [large, {"k": large}]]
    for length in range(len(values) + 1):
        whole, by_items = BlobStore(), BlobStore()
        name = by_items.put_list([None if value is None else by_items.put(value) for value in values[:length]])
        assert name == whole.put(values[:length]) == digest(values[:length]) == whole.true_digest(name)
        assert by_items.entries[name] == whole.entries[name]


@pytest.mark.parametrize("shape", ["chain", "forEach"])
def test_a_large_value_that_many_calls_pass_on_is_held_a_few_times(bench, shape):
    size, count = 500_000, 40
    bench.read("make", {"text": "x" * size})
    bench.read("echo", lambda arguments: bench.calls.clear() or arguments)
    given = {"text": "${outputs.t0.text}"}
    if shape == "chain":
        others = [task(f"t{n}", "echo", input=given | {"n": n}) for n in range(1, count)]
    else:
        others = [task("t1", "echo", forEach="${params.items}", input=given | {"n": "${item}"}, concurrency=1)]
    tracemalloc.start()
    document = chain(task("t0", "make"), *others, parameters=ITEMS)
    result = run(document, tools=bench.tools, params={"items": [*range(count)]}, store=bench.store)
    assert replay(result.bundle).verified
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.status == "succeeded"
    assert peak < size * count / 2


def test_a_policy_function_s_requests_share_a_large_parameter(bench):
    seen = []
    bench.write("send")
    bench.options["policy"] = lambda request: seen.append(request["params"]["items"]) or True
    bench.run(batch("send"), params={"items": (items := [[n] for n in range(50)])})
    assert len(seen) == 101
    assert len(set(map(id, seen))) == 1
    assert json.loads(json.dumps(seen[0])) == copy.deepcopy(seen[0]) == items


@pytest.mark.parametrize("change", [lambda items: items.reverse(), lambda items: items[3].update(n=0)])
def test_what_a_policy_function_changes_reaches_neither_the_run_nor_later_requests(bench, change):
    items, intact = [{"n": n} for n in range(70)], []

    async def meddle(request):
        given = request["params"]["items"]
        intact.append(given == items)
        change(given)
        return True

    bench.write("send")
    bench.options["policy"] = meddle
    bench.run(batch("send"), params={"items": items})
    assert intact == [True] * 141
    assert sorted(arguments["n"]["n"] for _, arguments, _ in bench.calls) == [*range(70)]


def test_a_runtime_checks_a_plan_once_and_a_changed_one_again(bench, monkeypatch):
    bench.write("send")
    checks, readings = calls_of(monkeypatch, admission, "check_plan"), calls_of(monkeypatch, checked, "as_plan_set")
    document = plan(task("t1", "send", input={"to": "${context.facts.to}"}))

    async def serve():
        async with bench.runtime() as runtime:
            for number in range(3):
                await runtime.run(document, context={"id": "c", "facts": {"to": "ann"}}, key=str(number))
            assert (len(checks), len(readings)) == (1, 1)
            with pytest.raises(AcmError):
                await runtime.run(document, context={"id": "c", "facts": {}})
            document["tasks"][0]["input"]["to"] = "bob"
            await runtime.run(document)

    asyncio.run(serve())
    assert [arguments["to"] for _, arguments, _ in bench.calls] == ["ann"] * 3 + ["bob"]


def test_a_runtime_compiles_a_script_again_only_when_it_has_changed(bench, monkeypatch, tmp_path):
    bench.write("send", input_schema={"type": "object", "properties": {"n": {"type": "integer"}}})
    compilings, script = calls_of(monkeypatch, checked, "compile_file"), tmp_path / "job.py"

    async def serve():
        async with bench.runtime() as runtime:
            for n in (1, 1, 2):
                script.write_text(f"send(n={n})")
                await runtime.run(script, again=True)

    asyncio.run(serve())
    assert ([arguments["n"] for _, arguments, _ in bench.calls], len(compilings)) == ([1, 1, 2], 2)


def test_only_commits_that_begin_and_end_no_write_skip_their_fsync(bench, monkeypatch):
    bench.read("look")
    bench.write("send")
    made = calls_of(monkeypatch, Holder, "commit")
    bench.run(chain(*(task(f"t{n}", name) for n, name in enumerate(["look"] * 3 + ["send"] + ["look"] * 3))))
    assert [change.synced for _, _, change in made] == [True, False, False, True, True, False, False, True]


@pytest.mark.parametrize("verb", ["run", "preview"])
def test_the_items_of_a_large_batch_are_bound_and_gathered_off_the_event_loop(bench, monkeypatch, verb):
    bench.read("look")
    threads = {}
    for kind in (commands.Bind, commands.Collect):
        answer = evaluation._ANSWERS[kind]

        def noted(data, command, answer=answer):
            threads.setdefault(type(command), threading.current_thread())
            return answer(data, command)

        monkeypatch.setitem(evaluation._ANSWERS, kind, noted)
    bench.do(verb, batch("look"), params={"items": [*range(300)]})
    assert len(threads) == 2
    assert threading.main_thread() not in threads.values()


@pytest.mark.parametrize("verb", ["run", "preview"])
def test_a_large_output_of_a_read_is_taken_in_off_the_event_loop(bench, monkeypatch, verb):
    bench.read("export", [*range(6000)])
    bench.read("look", [1])
    taken = calls_of(monkeypatch, invoker, "output_as_json")
    result = bench.do(verb, plan(task("export"), task("look"), outputs={"count": "${outputs.export.length}"}))
    assert {len(output): thread is threading.main_thread() for thread, output in taken} == {6000: False, 1: True}
    assert result.outputs == {"count": 6000}


def test_the_event_loop_has_its_turns_among_a_sheet_s_verdicts(bench, monkeypatch):
    monkeypatch.setattr(driver, "ANSWERS_A_TURN", 10)
    bench.write("send", approval=True)
    bench.options["policy"] = {"rules": [{"effect": "deny", "when": "input.n < 0"}]}
    verdicts, counts = calls_of(monkeypatch, history, "ruling"), [0]

    async def serve():
        async with bench.runtime(store=None) as runtime:
            running = asyncio.create_task(runtime.run(batch("send"), params={"items": [*range(150)]}))
            while not running.done():
                await asyncio.sleep(0)
                counts.append(len(verdicts))
            return running.result()

    assert asyncio.run(serve()).status == "waiting"
    assert counts[-1] == 151
    assert max(later - earlier for earlier, later in zip(counts, counts[1:], strict=False)) <= 20  # noqa: RUF007


def test_a_run_that_stops_with_questions_unanswered_resumes(bench, monkeypatch):
    monkeypatch.setattr(driver, "ANSWERS_A_TURN", 2)
    bench.write("send")
    document = plan(*(task(f"t{n}", "send", input={"n": n}) for n in range(12)))

    async def interrupted():
        async with bench.runtime() as runtime:
            running = asyncio.create_task(runtime.run(document, key="k"))
            while not bench.calls:
                await asyncio.sleep(0)
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)

    asyncio.run(interrupted())
    assert len(bench.calls) < 12
    result = bench.run(document, key="k")
    assert (result.status, replay(result.bundle).verified) == ("succeeded", True)
    assert sorted(arguments["n"] for _, arguments, _ in bench.calls) == [*range(12)]


def test_a_bundle_s_documents_are_indented_as_the_standard_library_does():
    chance = random.Random(0)
    numbers = [chance.random() * 10.0**power * sign for power in range(-25, 25) for sign in (1, -1)]
    texts = ["".join(map(chr, range(300))), "\u2028\U0001f600", "1e5"]
    for value in [*numbers, 1e15, 1e16, 1e-4, 1e-5, -0.0, 2.0, 10**30, *texts, [], {}, [[], {}], None, True]:
        for document in ({"a": value}, [value, {"é": [value]}]):
            assert layout._document(document) == json.dumps(document, indent=2, ensure_ascii=False).encode() + b"\n"
