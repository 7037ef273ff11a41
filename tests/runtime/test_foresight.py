"""Computes that share a trip to the sandbox. The bench replays each run, which takes them one by one."""

import pytest

from acm_planner import compile_script
from acm_runtime.sandbox import Sandbox, session, workers
from acm_runtime.values import packed
from acm_schemas.compute import limits
from tests.runtime.kit import chain, codes, edge, task
from tests.runtime.test_blocks import block, body, compute, each

ROUNDS = 20
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
LOOPS = {
    "while": """
while len(found) < 20:
    got = echo(n=len(found))
    found[got.n] = 1
""",
    "for": """
for n in range(20):
    found[echo(n=sum([n, len(found)]) // 2).n] = 1
""",
    "break on what code gave": """
while True:
    found[echo(n=len(found)).n] = 1
    if len(found) == 20:
        break
""",
    "break on what a tool gave": """
while True:
    got = echo(n=len(found))
    found[got.n] = 1
    if got.n == 19:
        break
""",
    "try": """
for n in range(20):
    try:
        found[echo(n=len(found)).n] = 1
    except ToolError:
        continue
""",
}


@pytest.fixture
def trips(monkeypatch):
    """The number of requests in each."""
    made, feed = [], session._feed
    monkeypatch.setattr(session, "_feed", lambda *arguments: made.append(len(arguments[1])) or feed(*arguments))
    return made


@pytest.fixture
def sandboxes(monkeypatch):
    started, start = [], Sandbox._start
    monkeypatch.setattr(Sandbox, "_start", lambda sandbox: started.append(1) or start(sandbox))
    return started


def script(bench, source, **contract):
    bench.read("echo", lambda arguments: arguments, input_schema=NUMBER, output_schema=NUMBER, **contract)
    return compile_script(source, tools=bench.tools)


@pytest.mark.parametrize("verb", ["run", "preview"])
@pytest.mark.parametrize("loop", LOOPS)
def test_the_code_between_two_calls_takes_one_trip(bench, trips, sandboxes, loop, verb):
    plans = script(bench, f"found = {{}}{LOOPS[loop]}output(found=list(found))")
    bench.options["store"] = None
    assert bench.do(verb, plans).outputs == {"found": [*range(ROUNDS)]}
    assert len(trips) <= ROUNDS + 6 < sum(trips)
    assert len(sandboxes) == 1


def test_rounds_that_overlap_share_trips_and_keep_their_own_variables(bench, trips):
    source = """
found = []
for n in each(range(20), concurrency=10):
    own = sum([n, n])
    found.append(echo(n=own).n + sum([own]))
output(found=found)
"""
    assert bench.run(script(bench, source)).outputs == {"found": [4 * n for n in range(ROUNDS)]}
    assert max(trips) > 2


def test_what_code_raised_ahead_of_its_turn_reaches_the_handler_and_stops_the_rest(bench, trips):
    source = """
found, errors = [], []
for n in range(6):
    try:
        ratio = [KeyError(n), 1][n != 4]
        if ratio != 1:
            raise ratio
        found += [echo(n=sum([n])).n]
    except KeyError as error:
        errors.append(error is ratio)
output(found=found, errors=errors)
"""
    assert bench.run(script(bench, source)).outputs == {"found": [0, 1, 2, 3, 5], "errors": [True]}
    assert max(trips) > 1


def test_code_that_ran_ahead_in_vain_leaves_no_trace(bench, sandboxes):
    odd = compute("odd", "x = None if n % 2 else n", ["x"], n="${item}")
    odd["outputSchema"] = {"properties": {"x": {"type": "integer"}}}
    attempt = block("try", odd, compute("add", "seen += [x]"), handlers=[body(catch=["TypeError"])])
    tasks = compute("new", "seen = []"), each("loop", "${[0, 1, 2, 3, 4]}", attempt), compute("end", "pass", ["seen"])
    result = bench.run(chain(*tasks, outputs={"seen": "${outputs.end.seen}"}))
    assert result.outputs == {"seen": [0, 2, 4]}
    assert len(sandboxes) == 3  # The run made its variables again just once, and the replay had its own.


def test_branches_that_run_side_by_side_keep_their_order(bench):
    first, *rest = (compute(name, f"seen += '{name}'") for name in "abcd")
    loop = each("loop", "${[0, 1, 2]}", first, *rest)
    loop["block"]["edges"] = [edge("a", "b", guard="index >= 0"), edge("a", "c", guard="index >= 0"), edge("b", "d")]
    tasks = compute("new", "seen = ''"), loop, compute("end", "pass", ["seen"])
    assert bench.run(chain(*tasks, outputs={"seen": "${outputs.end.seen}"})).outputs == {"seen": "abcd" * 3}


def test_a_limit_is_blamed_on_the_code_that_passed_it(bench, monkeypatch):
    workers.shared_workers()
    monkeypatch.setattr(limits, "MAX_SECONDS", 0.1)
    loop = each("loop", "${[0, 1, 2]}", compute("quick", "x = n", n="${item}"), compute("slow", "while x == 2: pass"))
    result = bench.run(chain(loop))
    assert codes(result) == ["sandbox-limit"]
    assert [result.tasks[f"loop[2].{name}"].status for name in ("quick", "slow")] == ["succeeded", "failed"]


def test_a_preview_runs_no_code_ahead_that_it_would_skip(bench):
    bench.write("send", lambda arguments: arguments, input_schema=NUMBER, output_schema=NUMBER)
    source = """
counted = sent = 0
for n in range(4):
    reply = send(n=sum([counted])) if n == 2 else echo(n=n)
    counted = sum([counted, 1])
    sent = sum([sent, reply.n])
output(counted=counted, sent=sent)
"""
    seen = bench.do("preview", script(bench, source))
    assert [write.input for write in seen.writes] == [{"n": 2}]
    assert (seen.outputs["counted"], type(seen.outputs["sent"])) == (4, str)


def test_a_run_whose_earlier_records_are_packed_resumes_and_replays(bench, monkeypatch):
    monkeypatch.setattr(packed, "UNPACKED_ITEMS", 4)
    monkeypatch.setattr(packed, "BLOCK_ITEMS", 3)
    bench.read("look")
    bench.write("close", approval=True)
    bench.options["policy"] = {"rules": [{"effect": "deny", "when": "(totals.look?.calls ?? 0) > 99"}]}
    loop = each("loop", "${[1, 2, 3, 4, 5, 6, 7, 8]}", task("look"), compute("add", "seen += n", n="${item}"))
    tasks = compute("new", "seen = 0"), loop, task("close"), compute("end", "pass", ["seen"])
    waiting = bench.run(chain(*tasks, outputs={"seen": "${outputs.end.seen}"}))
    bench.do("approve", waiting.run_id, "close")
    assert bench.resume(waiting).outputs == {"seen": 36}


def test_a_packed_list_reads_as_it_was_written(monkeypatch):
    monkeypatch.setattr(packed, "UNPACKED_ITEMS", 4)
    monkeypatch.setattr(packed, "BLOCK_ITEMS", 3)
    written, kept = [(n, str(n)) for n in range(20)], packed.PackedList()
    for item in written:
        kept.append(item)
    assert list(kept) == [kept[n] for n in range(len(kept))] == written
    assert all(list(kept.since(first)) == written[first:] for first in range(22))
