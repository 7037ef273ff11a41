"""Timers, events and questions. Each step has a Runtime of its own, and every bundle is replayed."""

import asyncio
import io
import json
from datetime import UTC, datetime, timedelta

import pytest

from acm_planner.cli.app import execute
from acm_runtime import preview, replay, simulate
from acm_schemas import AcmError
from tests.runtime.kit import codes, edge, plan, task
from tests.waiting.kit import SECRET, TEXT, takes

BUILD = """
    build = wait_for("build", {"green": bool, "at": date, "cost": Decimal}, timeout=3600)
    note(f"{build.green} {build.at.year} {build.cost + Decimal('0.1')}")
"""
GREEN = {"green": True, "at": "2027-01-31", "cost": "0.20", "more": "as webhooks have"}
TWO = """
    for _ in range(2):
        note(wait_for("word", str))
"""
PATIENT = """
    try:
        note(wait_for("word", str, timeout=timedelta(hours=1)))
    except TimeoutError as error:
        note(f"late: {error}")
"""


def test_a_long_sleep_is_a_timer_that_fires_only_when_due(shop, clock):
    run = shop.start('note("before")\nsleep(timedelta(days=2))\nnote("after")')
    (wait,) = run.waiting
    assert (run.status, wait.reason) == ("waiting", "timer")
    assert abs(datetime.fromisoformat(wait.until) - datetime.now(UTC) - timedelta(days=2)) < timedelta(minutes=5)
    clock(86_400)
    assert (shop.do("resume_due"), shop.resume(run).status, shop.notes) == ([], "waiting", ["before"])
    clock(86_401)
    (done,) = shop.do("resume_due")
    assert (done.status, shop.notes, replay(done.bundle).verified) == ("succeeded", ["before", "after"], True)


def test_a_due_run_without_its_tools_is_reported_and_stays_due(shop, clock):
    shop.start('sleep(61)\nnote("after")')
    clock(62)
    shop.options["tools"] = []
    assert [(run.status, codes(run)) for run in shop.do("resume_due")] == [("waiting", ["missing-tool"])]
    shop.options.clear()
    assert [run.status for run in shop.do("resume_due")] == ["succeeded"]


def test_an_event_is_checked_and_typed(shop):
    run = shop.start(BUILD)
    (wait,) = run.waiting
    assert (wait.reason, wait.name, wait.schema["required"]) == ("event", "build", ["green", "at", "cost"])
    for field, value in (("green", "yes"), ("at", "soon"), ("cost", "much")):
        fault = shop.refusal("signal", run.run_id, "build", GREEN | {field: value})
        assert (fault.code, field in fault.message) == ("bad-event", True)
    assert codes(shop.do("signal", run.run_id, "build", GREEN)) == ["event-recorded"]
    assert (shop.resume(run).status, shop.notes) == ("succeeded", ["True 2027 0.30"])


def test_early_events_are_kept_in_order_and_a_repeated_id_is_dropped(shop):
    run = shop.start('ask("Begin?", bool)\nfor _ in range(3):\n    note(wait_for("word", str))')
    assert shop.refusal("signal", run.run_id, "word", 7).code == "bad-event"
    sent = [shop.do("signal", run.run_id, "word", word, id=word).reused for word in ("a", "a", "b")]
    assert (sent, shop.resume(run).waiting[0].reason) == ([False, True, False], "question")
    shop.do("answer", run.run_id, run.waiting[0].task, True)
    assert shop.do("signal", run.run_id, "word", "a", id="a").reused
    assert (shop.resume(run).status, shop.notes) == ("waiting", ["a", "b"])


def test_events_that_nothing_takes_are_told_of(shop):
    run = shop.start('note(wait_for("word", str))')
    misspelt = shop.do("signal", run.run_id, "wrod", "x").diagnostics[-1]
    assert (misspelt.code, "word" in misspelt.hint) == ("unknown-event", True)
    shop.do("signal", run.run_id, "word", "first", id=1)
    shop.do("signal", run.run_id, "word", "second")
    assert (codes(shop.resume(run)), shop.notes) == (["event-unused"], ["first"])
    assert shop.do("signal", run.run_id, "word", "first", id=1).reused


def test_an_event_after_a_cancel_is_on_record_and_changes_nothing(shop):
    run = shop.start(TWO)
    assert shop.do("cancel", run.run_id).status == "cancelled"
    assert shop.refusal("signal", run.run_id, "word", "x").code == "run-ended"
    after = shop.resume(run)
    assert (after.status, codes(after), shop.notes, shop.do("resume_due")) == ("cancelled", ["event-late"], [], [])


def test_an_early_event_that_fits_only_another_task_stays_for_it(shop):
    run = shop.start('ask("Begin?")\nn = wait_for("it", int)\nnote(wait_for("it", str) * n)')
    shop.do("signal", run.run_id, "it", "ab")
    shop.do("answer", run.run_id, run.waiting[0].task, None)
    assert codes(shop.resume(run)) == ["event-refused"]
    shop.do("signal", run.run_id, "it", 2)
    assert (shop.resume(run).status, shop.notes) == ("succeeded", ["abab"])


@pytest.mark.parametrize(
    ("sent_after", "said"), [(3500, "hello"), (3700, "late: The event did not come within 3600 s.")]
)
def test_when_an_event_was_sent_decides_and_not_when_the_run_goes_on(shop, clock, sent_after, said):
    run = shop.start(PATIENT)
    clock(sent_after)
    shop.do("signal", run.run_id, "word", "hello")
    clock(9000)
    assert (shop.resume(run).status, shop.notes) == ("succeeded", [said])


def test_a_timeout_is_no_tool_error_and_undoes_the_run(shop, clock):
    shop.write("hold", compensation={"capability": "note", "input": {"text": "undone"}})
    run = shop.start('hold()\ntry:\n    ask("Sure?", bool, timeout=5)\nexcept ToolError:\n    note("caught")')
    clock(6)
    assert shop.refusal("answer", run.run_id, run.waiting[0].task, True).code == "question-expired"
    assert (shop.resume(run).status, shop.notes) == ("failed", ["undone"])


def test_rounds_wait_at_once_under_computed_names(shop, clock):
    run = shop.start("""
        for number in each([1, 2, 3], concurrency=1):
            note(wait_for(f"refund-{number}", str, timeout=100))
    """)
    assert [wait.name for wait in run.waiting] == ["refund-1", "refund-2", "refund-3"]
    shop.do("signal", run.run_id, "refund-3", "c")
    shop.do("signal", run.run_id, "refund-1", "a")
    assert ([wait.name for wait in shop.resume(run).waiting], sorted(shop.notes)) == (["refund-2"], ["a", "c"])
    clock(101)
    assert shop.resume(run).status == "recovered"


def test_a_question_takes_one_answer_of_its_type(shop):
    run = shop.start('note(ask(f"How, for {1 + 1} parcels?", Literal["post", "express"]))')
    (wait,) = run.waiting
    assert (wait.reason, wait.message, wait.until) == ("question", "How, for 2 parcels?", None)
    assert shop.refusal("answer", run.run_id, wait.task, "pigeon").code == "bad-answer"
    assert shop.refusal("approve", run.run_id, wait.task).hint == "Use answer."
    shop.do("answer", run.run_id, wait.task, "express", by="ana")
    assert shop.refusal("answer", run.run_id, wait.task, "post").code == "already-decided"
    assert (shop.resume(run).status, shop.notes) == ("succeeded", ["express"])
    assert shop.ledger(run, "QUESTION_ANSWERED")[0]["by"] == "ana"


def test_the_items_of_a_call_wait_each_by_its_own_name(shop):
    asking = task("t1", "acm:ask", forEach="${['a', 'b']}", input={"question": "${item}?"}, outputSchema=TEXT)
    run = shop.run(plan(asking, outputs={"all": "${outputs.t1}"}))
    for wait in reversed(run.waiting):
        shop.do("answer", run.run_id, wait.task, wait.message.upper())
    assert shop.resume(run).outputs == {"all": ["A?", "B?"]}


def test_deadlines_fire_while_another_branch_is_busy(shop):
    async def busy(_):
        while len(shop.notes) < 2:
            await asyncio.sleep(0.02)

    shop.read("busy", busy)
    shop.write("pay", approval={"expiresSec": 0.05})
    waiting = task("wait", "acm:wait_for", input={"name": "never", "timeout": 0.05})
    tasks = [task(name, "note", input={"text": name}) for name in ("refused", "late")]
    edges = [edge("pay", "refused", onError="REFUSED"), edge("wait", "late", onError="FATAL_ERROR")]
    run = shop.run(plan(task("busy", timeoutSec=30), task("pay"), waiting, *tasks, edges=edges))
    assert (run.status, sorted(shop.notes)) == ("recovered", ["late", "refused"])


def test_secrets_in_names_data_and_answers_reach_no_bundle(shop):
    shop.read("account", {"iban": "DE-SECRET-1"}, output_schema=takes(iban=SECRET))
    shop.write("log_in", input_schema=takes(code=SECRET, pin=SECRET))
    run = shop.start("""
        pin = ask("Your PIN?", str)
        sent = wait_for(f"code-{account().iban}", {"code": str, "channel": str})
        log_in(code=sent.code, pin=pin)
        output(channel=sent.channel)
    """)
    shop.do("signal", run.run_id, "code-DE-SECRET-1", {"code": "SECRET-2", "channel": "letter"})
    shop.do("answer", run.run_id, run.waiting[0].task, "SECRET-3")
    done = shop.resume(run)
    assert (done.outputs, shop.calls[-1][1]) == ({"channel": "letter"}, {"code": "SECRET-2", "pin": "SECRET-3"})
    files = [path.read_text() for path in done.bundle.rglob("*") if path.is_file()]
    assert "SECRET-" not in "".join([*files, json.dumps(done.to_dict())])


def test_simulation_takes_data_by_name_or_task_and_passes_the_time(shop):
    plans = shop.compile('sleep(86400)\nif ask("Sure?", bool):\n    output(got=wait_for("word", str))')
    question = next(call.id for call in plans.chosen.calls if call.capability == "acm:ask")
    assert simulate(plans, outputs={question: True, "word": "hi"}).outputs == {"got": "hi"}
    assert [wait.reason for wait in simulate(plans, outputs={question: True}).waiting] == ["event"]
    with pytest.raises(AcmError, match="does not fit"):
        simulate(plans, outputs={question: "yes"})
    late = simulate(shop.compile(PATIENT), outputs={"word": {"$error": "TIMEOUT"}, "note": {}})
    assert [each.input["text"][:4] for each in late.tasks.values() if each.capability == "note" and each.input] == [
        "late"
    ]


def test_a_preview_knows_a_waits_output_later_and_distrusts_reads_after_it(shop):
    shop.read("price", "9", output_schema=TEXT)
    seen = preview(shop.compile('sleep(900)\nnote(wait_for("word", str))\nnote(ask("What?", str))'), tools=shop.tools)
    assert (seen.complete, [write.known_later for write in seen.writes]) == (True, [["text"], ["text"]])
    stale = preview(shop.compile('wait_for("go")\nnote(price())'), tools=shop.tools)
    assert [gap.code for gap in stale.gaps] == ["stale-read"]
    assert "may-fail" in [gap.code for gap in preview(shop.compile(PATIENT), tools=shop.tools).gaps]
    assert shop.notes == []


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ('wait_for("x", strr)', "bad-annotation"),
        ('note(wait_for("x", {"id": str}).di)', "unknown-field"),
        ('wait_for("x", str, timeot=3)', "unknown-argument"),
        ("ask()", "missing-argument"),
    ],
)
def test_a_faulty_wait_is_refused_when_compiled(shop, source, code):
    with pytest.raises(AcmError) as refused:
        shop.compile(source)
    assert codes(refused.value) == [code]


def test_with_postgresql_events_and_answers_are_checked_and_kept(shop, postgres):
    shop.store = postgres
    run = shop.start('note(wait_for("word", str) * ask("How often?", int))')
    assert shop.refusal("signal", run.run_id, "word", 7).code == "bad-event"
    assert [shop.do("signal", run.run_id, "word", "ab", id=1).reused for _ in range(2)] == [False, True]
    (resumed,) = shop.do("resume_due")
    assert codes(shop.do("answer", run.run_id, resumed.waiting[0].task, 2)) == ["decision-recorded"]
    assert (shop.resume(run).status, shop.notes) == ("succeeded", ["abab"])


def test_the_command_line_refuses_what_is_unclear_and_warns_of_a_misspelt_event(shop):
    def acm(*words):
        code = execute([*words, "--store", str(shop.store), "--json"], printed := io.StringIO())
        return code, [fault["code"] for fault in json.loads(printed.getvalue())["diagnostics"]]

    shop.start('wait_for("word", str)', key="job")
    for words in (["resume"], ["resume", "job", "--due"], ["signal", "job", "word", "--data", "bare"]):
        assert acm(*words) == (2, ["wrong-call"])
    assert (acm("resume", "--due"), acm("signal", "job", "wrod")) == ((0, []), (0, ["unknown-event"]))
    assert acm("signal", "job", "word") == (1, ["bad-event"])
