import gc
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from acm_runtime.sandbox import Caught, Input, Raised, Round, Sandbox, SandboxLost, Snippet, workers
from acm_schemas.compute import limits
from acm_schemas.documents import Compute


def run(sandbox, code, gives="x", inputs=None, patient=False, **options):
    return sandbox.run(Snippet(Compute(code=code, gives=gives.split()), inputs or {}, **options), patient=patient)


def given(code, inputs=None, **options):
    return run(Sandbox(), code, "x", inputs, **options).gives["x"]


def worker_of(sandbox):
    return sandbox._place[1].session.worker_pid


@pytest.fixture
def little_time(monkeypatch):
    workers.shared_workers()
    monkeypatch.setattr(limits, "MAX_SECONDS", 0.1)


def test_variables_aliases_closures_and_iterators_live_on():
    sandbox = Sandbox()
    run(sandbox, "a = b = []; it = (n * k for n in [1, 2]); k = 1; add = lambda n: a.append(n)")
    run(sandbox, "add(next(it)); k = 10")
    assert run(sandbox, "add(next(it))", "b unset sum id").gives == {"b": [1, 20]}


def test_inputs_get_the_types_of_their_schema():
    formats = {
        name: {"type": "string", "format": name} for name in ("date", "date-time", "time", "duration", "decimal")
    }
    row = {"properties": {**formats, "n": {"anyOf": [{"type": "number"}, {"type": "null"}]}, "bad": formats["date"]}}
    schema = {"$defs": {"Row": row}, "properties": {"rows": {"items": {"$ref": "#/$defs/Row"}}}}
    value = {"date": "2024-01-02", "date-time": "2024-01-02T03:00:00+01:00", "time": "03:04:00", "duration": "P1DT2H"}
    value |= {"decimal": "1.50", "n": 2, "bad": "soon"}
    inputs = {"row": Input(value, schema, ("rows", 17))}
    names = given("x = [type(v).__name__ for v in row.values()]", inputs)
    assert names == ["date", "datetime", "time", "timedelta", "Decimal", "float", "str"]
    assert given("x = row", inputs) == value


def test_inputs_are_fresh_copies():
    shared = [1]
    assert given("a.append(2); x = b", {"a": Input(shared), "b": Input(shared)}) == shared == [1]


def test_what_is_given_is_plain_json():
    assert given("x = [(1,), {2, 1}, 2**70, {1: None, date(2024, 1, 2): Counter('a')}]") == [
        *([1], [1, 2], 2**70),
        {"1": None, "2024-01-02": {"a": 1}},
    ]
    schema = {"properties": {"x": {"prefixItems": [{"type": "number"}, {"type": ["number", "string"]}]}}}
    assert given("x = [Decimal('1.50')] * 3", output_schema=schema) == [1.5, "1.50", "1.50"]
    assert given("x = _as_json([len, float('nan'), (1,)])") == [None, None, [1]]


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("x = float('nan')", "ValueError"),
        ("x = []; x.append(x)", "ValueError"),
        ("x = 10**5000", "ValueError"),
        ("x = {1: 1, '1': 2}", "ValueError"),
        ("x = [len]", "TypeError"),
        ("x = (n for n in [1])", "TypeError"),
    ],
)
def test_what_has_no_json_form_raises(code, kind):
    assert run(Sandbox(), code).raised.types[0] == kind


def test_an_input_that_is_no_unicode_raises_and_the_variables_stay():
    sandbox = Sandbox()
    run(sandbox, "x = 1")
    assert "ValueError" in run(sandbox, "x = 2", inputs={"a": Input("\ud800")}).raised.types
    assert run(sandbox, "").gives == {"x": 1}


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("a = 1\n\nb = 1 / 0", 3),
        ("try:\n  1 / 0\nfinally:\n  a = 1", 2),
        ("n = 1\nwhile 1 / n:\n  n = 0", 2),
        ("if 0: pass\nelif 1 / 0: pass", 2),
        ("def f():\n  1 / 0\nf()", 3),
    ],
)
def test_an_exception_has_its_types_and_line(code, line):
    types = ("ZeroDivisionError", "ArithmeticError", "Exception", "BaseException")
    assert run(Sandbox(), code).raised == Raised(types, "division by zero", line)


def test_a_handler_gets_the_very_exception_or_a_new_one():
    sandbox = Sandbox()
    run(sandbox, "mine = KeyError(5); raise mine", ref=7)
    inputs = {"e": Caught("KeyError", "5", 7, "t1"), "f": Caught("ToolError", "down", 8, "t2")}
    assert run(sandbox, "x = e is mine, repr(f)", inputs=inputs).gives == {"x": [True, "ToolError('down')"]}
    assert run(sandbox, "raise f").raised == Raised(("ToolError", "Exception", "BaseException"), "down", 1)


@pytest.mark.parametrize(
    "before, code",
    [
        ("pass", "x = 1"),
        ("pass", "for x in [1]: pass"),
        ("def fill():\n    global x\n    x = 1", "fill()"),
        ("it = ((x := n) for n in [1])", "next(it)"),
    ],
)
def test_a_variable_that_had_no_value_is_seen_however_it_gets_one(before, code):
    sandbox = Sandbox()
    first, second = ([Round(key, frozenset({"x"}))] for key in ("t1[0]", "t1[1]"))
    assert run(sandbox, "pass").gives == run(sandbox, before).gives == run(sandbox, "pass", rounds=second).gives == {}
    assert run(sandbox, code, rounds=first).gives == {"x": 1}
    assert run(sandbox, "pass", rounds=second).gives == run(sandbox, "pass").gives == {}
    assert run(sandbox, "pass", rounds=first).gives == {"x": 1}


def test_each_round_has_its_own_variables():
    sandbox, own = Sandbox(), frozenset({"x", "y"})
    a, b, inner = Round("a", own), Round("b", own), Round("a.0", frozenset({"x"}))
    run(sandbox, "x = 0; seen = []")
    for rounds, step in [([a], 1), ([b], 10), ([a, inner], 100), ([a], 1), ([a, inner], 100)]:
        run(sandbox, f"x += {step}; y = 1; seen.append(x)", rounds=rounds)
    assert run(sandbox, "", "x y seen").gives == {"x": 0, "seen": [1, 10, 101, 2, 201]}
    sandbox.forget("b")
    assert run(sandbox, "", "x y", rounds=[b]).gives == {"x": 0}


@pytest.mark.parametrize(
    "code",
    ["open('f')", "f = eval", "import os", "d = datetime; d.now()", "getattr(date, 'today')()", "id(1)", "hash('a')"],
)
def test_code_reaches_nothing_outside(code):
    assert run(Sandbox(), code).raised.types[0] in ("NameError", "AttributeError", "SyntaxError")


def test_nothing_is_printed_and_no_address_shows(capfd):
    assert "0x" not in given("print('hi'); x = f'{len} {(lambda: 1)} {[iter([])]}'")
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("code", "limit"),
    [
        ("while True: pass", "time"),
        ("re.findall('(?<!x)b', 'a' * 2_000_000)", "time"),
        ("10**10**9", "memory"),
        ("x = 'a' * 10**9", "memory"),
        ("x = ['a' * 10**6] * 100", "size"),
    ],
)
def test_no_handler_swallows_a_limit(code, limit, little_time):
    sandbox = Sandbox()
    assert run(sandbox, f"try:\n  {code}\nexcept BaseException:\n  pass").limit == limit
    with pytest.raises(SandboxLost):
        run(sandbox, "x = 1")


def test_code_cannot_pretend_a_limit():
    assert run(Sandbox(), "raise TimeoutError('feed time limit exceeded')").raised.types[0] == "TimeoutError"


def test_patience_ends_with_the_recorded_computes(little_time):
    sandbox = Sandbox()
    run(sandbox, "x = 1", patient=True)
    assert run(sandbox, "x += 1").gives == {"x": 2}
    with pytest.raises(SandboxLost, match="cannot be given more"):
        run(sandbox, "while True: pass", patient=True)


def test_many_sandboxes_share_few_workers():
    sandboxes = [Sandbox() for _ in range(3 * workers.IDLE_WORKERS)]

    def step(number):
        return run(sandboxes[number], "x = next(it)").gives["x"]

    for number, sandbox in enumerate(sandboxes):
        run(sandbox, f"it = (n for n in range({number}, 99))")
    assert sum(sandbox._place[1].session is not None for sandbox in sandboxes) <= workers.IDLE_WORKERS
    with ThreadPoolExecutor(6) as threads:
        for offset in range(3):
            assert list(threads.map(step, range(len(sandboxes)))) == [n + offset for n in range(len(sandboxes))]


def test_an_endless_compute_holds_up_no_other(monkeypatch):
    workers.shared_workers()
    monkeypatch.setattr(workers, "IDLE_WORKERS", 1)
    endless = Sandbox()
    run(endless, "x = 1")
    pid = worker_of(endless)
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(run, endless, "while True: pass")
        while not endless._place[1].lock.locked():
            time.sleep(0.001)
        assert given("x = 2") == 2
        assert not outcome.done()
        os.kill(pid, signal.SIGKILL)
        assert isinstance(outcome.exception(), SandboxLost)


def test_a_killed_worker_loses_its_sandbox_alone():
    first, second = Sandbox(), Sandbox()
    run(first, "x = 1"), run(second, "x = 2")
    os.kill(worker_of(first), signal.SIGKILL)
    with pytest.raises(SandboxLost):
        run(first, "")
    assert run(second, "").gives == {"x": 2}


def test_garbage_collection_frees_the_worker():
    sandbox = Sandbox()
    run(sandbox, "x = 1")
    seat = sandbox._place[1]
    del sandbox
    gc.collect()
    assert seat.session is None


HOST = """
import os, signal, sys
from acm_runtime.sandbox import Sandbox, SandboxLost, Snippet
from acm_schemas.documents import Compute
def run(sandbox, code): return sandbox.run(Snippet(Compute(code=code, gives=["x"]), {})).gives["x"]
assert "pydantic_monty" not in sys.modules
sandbox = Sandbox()
run(sandbox, "x = 1")
if not os.fork():
    signal.alarm(20)
    try: run(sandbox, "x = 5")
    except SandboxLost: print("child", run(Sandbox(), "x = 7"), flush=True)
    del sandbox
    sys.exit()
os.wait()
print("parent", run(sandbox, "x += 1"), flush=True)
signal.signal(signal.SIGINT, lambda *_: None)
os.killpg(0, signal.SIGINT)
print("interrupted", run(sandbox, "x += 1"), flush=True)
print(sandbox._place[1].session.worker_pid, flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_outlive_a_fork_and_ctrl_c_but_not_their_host():
    host = subprocess.run(
        [sys.executable, "-c", HOST], capture_output=True, text=True, start_new_session=True, timeout=30
    )
    *said, pid = host.stdout.splitlines()
    assert said == ["child 7", "parent 2", "interrupted 3"], host.stderr
    deadline = time.monotonic() + 10
    while is_running(pid):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("independent", [False, True])
def test_appends_in_a_row_share_their_trips_and_keep_their_order(monkeypatch, independent):
    sandbox, trips, session = Sandbox(), [], workers.Workers.session
    run(sandbox, "alias = found = []")
    monkeypatch.setattr(workers.Workers, "session", lambda *arguments: trips.append(1) or session(*arguments))
    for n in range(1000):
        rounds = [Round(f"t1[{n}]", frozenset({"found", "n"}))] * independent
        assert run(sandbox, "found.append((n, 0))", "", {"n": Input(n)}, rounds=rounds).gives == {}
        sandbox.forget(f"t1[{n}]")
    assert run(sandbox, "x = [n for n, _ in alias]").gives == {"x": [*range(1000)]}
    assert len(trips) < 10


@pytest.mark.parametrize("lacking", [{}, {"who": None}, {"who": {"name": 1}}, {"who": "id"}, [], None])
def test_appends_of_fields_share_their_trips_until_an_input_lacks_one(monkeypatch, lacking):
    sandbox, trips, session = Sandbox(), [], workers.Workers.session
    run(sandbox, "found = []")
    monkeypatch.setattr(workers.Workers, "session", lambda *arguments: trips.append(1) or session(*arguments))
    code = "found.append({'ids': [row.who['id'], 0]})"
    raised = [run(sandbox, code, "", {"row": Input({"who": {"id": n}})}).raised for n in range(50)]
    assert (raised, len(trips)) == ([None] * 50, 1)
    assert run(sandbox, code, "", {"row": Input(lacking)}).raised
    assert run(sandbox, "x = found").gives == {"x": [{"ids": [n, 0]} for n in range(50)]}


def test_an_append_that_can_fail_fails_in_its_own_round():
    sandbox, one = Sandbox(), {"n": Input({"k": 1})}
    run(sandbox, "found = []")
    assert [run(sandbox, "found.append(n)", "", one).raised for _ in range(3)] == [None] * 3
    run(sandbox, "kept, found = found, None")
    assert [run(sandbox, "found.append(n)", "", one).raised.types[0] for _ in range(2)] == ["AttributeError"] * 2
    assert run(sandbox, "kept.append(n['k'])", "", one).raised is None
    assert run(sandbox, "kept.append(n['k'])", "", {"n": Input({})}).raised.types[0] == "KeyError"
    good, bad = ([Round(key, frozenset({"kept"}))] for key in ("t1[0]", "t1[1]"))
    run(sandbox, "kept = 5", rounds=bad)
    assert run(sandbox, "kept.append(n)", "", one, rounds=good).raised is None
    assert run(sandbox, "kept.append(n)", "", one, rounds=bad).raised.types[0] == "AttributeError"
    assert run(sandbox, "x = len(kept)").gives == {"x": 5}
