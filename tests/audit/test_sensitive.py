import json
from datetime import timedelta

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import acm_planner
from acm_runtime import FatalError, Verdict, replay
from acm_runtime.audit import layout
from acm_runtime.audit.masked import is_masked, visible_part_holds
from acm_runtime.journal.history import open_history
from acm_runtime.machine import events as ev
from acm_runtime.redaction.masks import Echoes, Masker
from acm_runtime.values.blobs import BlobStore, Values, blobs_from_lines
from acm_schemas import AcmError, context_ref
from acm_schemas.reading import read_bundle_files
from tests.audit.test_tampering import forge, swap_output
from tests.runtime.kit import chain, codes, edge, plan, plan_set, task

CARD = "4000-1234-5678-9010"
SECRET = {"x-sensitive": True}
HAS_CARD = {"type": "object", "properties": {"card": SECRET, "tier": {}}}


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)  # The public setter works once in a process.
    return exporter.get_finished_spans


def holds(folder, text):
    return any(text.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def assert_kept_secret(bench, result, *others):
    assert not holds(result.bundle, "1234-5678")
    assert "1234-5678" not in json.dumps([result.to_dict(), bench.do("list")[0].to_dict(), *others])
    assert holds(bench.store, CARD)
    assert bench.do("purge", result.run_id) == [result.run_id]
    assert not holds(bench.store, "1234-5678")
    assert replay(result.bundle).verified
    assert bench.do("get", result.run_id).tasks == result.tasks


def test_an_output_and_all_that_is_bound_from_it_stay_in_the_store(bench, spans):
    bench.read("find", {"card": CARD, "tier": "gold"}, output_schema=HAS_CARD)
    bench.write("pay", lambda given: {"echo": f"paid with {given['whole']['card']}"}, approval=True)
    bench.write("fail", FatalError(f"card {CARD} was declined"))
    bound = {"whole": "${outputs.find}", "part": "ends ${outputs.find.card.slice(5)}", "tier": "${outputs.find.tier}"}
    tasks = task("find"), task("pay", input=bound, idemKey="pay-${outputs.find.card}"), task("fail", input=bound)
    events = []
    bench.options = {"on_event": events.append, "policy": lambda request: Verdict("allow", str(request.get("input")))}
    waiting = bench.run(chain(*tasks))
    assert waiting.waiting[0].input["whole"]["tier"] == waiting.waiting[0].input["tier"] == "gold"
    with pytest.raises(AcmError, match="has not ended"):
        bench.do("purge", waiting.run_id)
    bench.do("approve", waiting.run_id, "pay", reason=f"{CARD} is fine")
    result = bench.resume(waiting)
    _, given, context = bench.calls[1]
    assert (given["whole"]["card"], given["part"], context.idempotency_key) == (
        CARD,
        "ends 1234-5678-9010",
        f"pay-{CARD}",
    )
    assert "was declined" in result.tasks["fail"].reason
    assert any("the input of pay, fail" in note for note in replay(result.bundle).unverified)
    assert_kept_secret(bench, result, waiting.to_dict(), events, [span.to_json() for span in spans()])


@pytest.mark.parametrize("source", ["marked-param", "param", "fact", "object", "literal", "output", "items"])
def test_a_value_is_masked_at_its_source_when_it_goes_into_a_marked_field(bench, source):
    context = {"id": "c", "facts": {"fact": {"card": CARD}, "object": {"o": {"card": CARD}}}.get(source, {})}
    bench.read("find", {"output": {"card": CARD}, "items": {"all": [{"card": CARD}]}}.get(source, {}))
    nested = {"type": "object", "properties": {"o": HAS_CARD}}
    bench.write("pay", input_schema={} if source == "marked-param" else nested)
    template = {
        "fact": {"card": "${context.facts.card}"},
        "object": "${context.facts.o}",
        "literal": {"card": CARD},
        "output": {"card": "${outputs.find.card}"},
        "items": {"card": "${item.card}"},
    }.get(source, {"card": "${params.card}"})
    each = {"forEach": "${outputs.find.all}"} if source == "items" else {}
    declared = {"card": SECRET if source == "marked-param" else {}} if "param" in source else {}
    paying = chain(task("find"), task("pay", input={"o": template}, **each), parameters=declared)
    plans = plan_set(paying, contextRef=context_ref(context))
    if source not in ("output", "items"):
        plans["goal"]["intent"] = f"Charge {CARD}"
    result = bench.run(plans, context=context, params=dict.fromkeys(declared, CARD))
    assert (result.status, bench.calls[-1][1]) == ("succeeded", {"o": {"card": CARD}})
    assert_kept_secret(bench, result)


def test_a_settled_output_and_the_runs_outputs_are_masked(bench):
    bench.write("issue", OSError("reset"), output_schema=HAS_CARD)
    waiting = bench.run(plan(task("issue"), outputs={"card": "${outputs.issue.card}", "tier": "${outputs.issue.tier}"}))
    bench.do("settle", waiting.run_id, "issue", output={"card": CARD, "tier": "gold"})
    result = bench.resume(waiting)
    assert (result.outputs["tier"], result.outputs["card"][:11]) == ("gold", "<sensitive:")
    assert_kept_secret(bench, result)


def test_masks_differ_between_runs_and_replay_still_checks_what_lies_beside_them(bench, tmp_path):
    bench.read("find", {"card": CARD, "tier": "gold"}, output_schema=HAS_CARD)
    bench.read("next")
    guards = {"a": "outputs.find.tier === 'gold'", "b": "outputs.find.card.startsWith('4')"}
    edges = [edge("find", name, guard=guard) for name, guard in guards.items()]
    first, second = (bench.run(plan(task("find"), task("a", "next"), task("b", "next"), edges=edges)) for _ in "12")
    assert first.tasks["find"].output["card"] != second.tasks["find"].output["card"]
    assert first.tasks["b"].status == "succeeded"
    assert any("the guards of b could" in note for note in replay(first.bundle).unverified)
    forged = forge(
        first.bundle, tmp_path / "forged", swap_output("tier", {**first.tasks["find"].output, "tier": "tin"})
    )
    assert codes(replay(forged)) == ["replay-differs"]


def test_purging_by_age_passes_over_young_and_open_runs(bench):
    bench.write("pay")
    ended, _ = bench.run(plan(task("pay"))), bench.run(plan(task("pay", approval=True)))
    assert bench.do("purge", older_than=timedelta(days=1)) == []
    assert bench.do("purge", older_than=timedelta(0)) == [ended.run_id]
    assert bench.run(plan(task("pay"))).reused


def test_spans_carry_the_acm_ids_and_nest(bench, spans):
    bench.write("send_report", lambda _: trace.get_tracer("tool").start_span("inside").end())
    plans = acm_planner.plan("Send the report", capabilities=[bench.tools[0].contract])
    result = bench.run(plans)
    by_name = {span.name: span for span in spans()}
    planning, run, call, inside = (by_name[name] for name in ("acm.plan", "acm.run", "acm.task", "inside"))
    assert planning.attributes["acm.context_ref"] == run.attributes["acm.context_ref"] == plans.context_ref
    assert (run.attributes["acm.status"], call.attributes["acm.run_id"]) == ("succeeded", result.run_id)
    assert (inside.parent.span_id, call.parent.span_id) == (call.context.span_id, run.context.span_id)


def test_an_echo_of_another_type_is_not_taken_for_the_secret(bench):
    bench.read("find", {"card": 123456}, output_schema=HAS_CARD)
    bench.read("spell", lambda given: {"card": str(given["card"])})
    bench.write("pay")
    spell, pay = (task(b, input={"card": f"${{outputs.{a}.card}}"}) for a, b in (("find", "spell"), ("spell", "pay")))
    bench.run(chain(task("find"), spell, pay))
    assert bench.calls[-1][1] == {"card": "123456"}


def test_a_secret_that_a_tool_picks_out_of_a_longer_text_is_masked_after_a_resume(bench):
    bench.read("find", {"card": CARD}, output_schema=HAS_CARD)
    bench.write("mail", FatalError(f"{CARD} looks wrong"), approval=True)
    waiting = bench.run(chain(task("find"), task("mail", input={"body": "Your card is ${outputs.find.card}."})))
    bench.do("approve", waiting.run_id, "mail")
    result = bench.resume(waiting)
    assert result.tasks["mail"].reason == f"{result.tasks['find'].output['card']} looks wrong"
    assert_kept_secret(bench, result)


@pytest.mark.parametrize("others", [0, 500])
def test_echoes_are_found_among_few_secrets_or_many(others):
    masker = Masker("salt")
    known = Echoes(["abc", "first-half", "half-second", 1234, *range(100_000, 1_000_000, 1000)][: 4 + others])
    said = {"abc": ["abcd xabc, abc", "first-half-second", 1234, 12345, masker.token("abc"), True]}
    abc, overlap, number = map(masker.token, ("abc", "first-half-second", 1234))
    assert masker.scrub(said, known) == {abc: [f"abcd xabc, {abc}", overlap, number, 12345, abc, True]}


@pytest.mark.parametrize("kind", ["sheet", "function"])
def test_a_limit_that_equals_a_secret_keeps_its_value(bench, kind):
    sheet = {"default": "allow", "rules": [{"effect": "allow", "limits": {"most": 500}}]}
    bench.options = {"policy": sheet if kind == "sheet" else lambda _: Verdict("allow", limits={"most": 500})}
    bench.write("pay", input_schema=HAS_CARD)
    bench.write("note")
    bench.run(chain(task("pay", input={"card": 500}), task("note", input={"most": "${policy.pay.limits.most}"})))
    assert bench.calls[-1][1] == {"most": 500}


def forged_answer(bundle, kind, change):
    """Whether replay objects to the first answer of this kind, once `change` has edited it."""
    files = read_bundle_files(bundle)
    values = Values(BlobStore(blobs_from_lines(layout.each_line(files[layout.VALUES]))))
    history = open_history(layout.read_spec(files), None, values, "")
    for event in (ev.event_from_json(json.loads(line)) for line in layout.each_line(files[layout.EVENTS])):
        command = history.state.pending.get(getattr(event, "ticket", 0))
        if isinstance(event, kind) and command.job != "find":
            assert is_masked(history.data, command, event, None)
            assert visible_part_holds(history.data, command, event)
            change(event, values.public)
            return not visible_part_holds(history.data, command, event)
        history.apply(event)
    raise AssertionError(f"The run has no {kind.__name__}.")


def pay_more(event, blobs):
    call, whole = event.calls[0], blobs.get(event.input)
    call.input = blobs.put(blobs.get(call.input) | {"amount": 900})
    event.input = blobs.put([blobs.get(call.input)]) if isinstance(whole, list) else call.input


@pytest.mark.parametrize("each", [False, True])
@pytest.mark.parametrize(
    ("kind", "change"),
    [
        (ev.Bound, lambda event, _: setattr(event, "approval", None)),
        (ev.Bound, lambda event, blobs: setattr(event.calls[0], "input", blobs.put({"amount": 900}))),
        (ev.Bound, pay_more),
        (ev.Guarded, lambda event, _: event.results.clear()),
        (ev.Checked, lambda event, _: setattr(event, "fault", None)),
    ],
)
def test_a_mask_does_not_cover_for_a_forgery_beside_it(bench, kind, change, each):
    row = {"type": "object", "properties": {"card": SECRET, "amount": {}, "ok": {}}}
    bench.read("find", [{"card": CARD, "amount": 200}], output_schema={"type": "array", "items": row})
    bench.write("pay", {"card": CARD, "ok": False}, approval={"when": "input.amount > 100"}, output_schema=row)
    source, fields = ("item", {"forEach": "${outputs.find}"}) if each else ("outputs.find[0]", {})
    bound = {name: f"${{{source}.{name}}}" for name in ("card", "amount")}
    pay = task("pay", input=bound, verification=["output.ok"], **fields)
    waiting = bench.run(plan(task("find"), pay, edges=[edge("find", "pay", guard="outputs.find[0].card !== ''")]))
    bench.do("approve", waiting.run_id, "pay")
    assert forged_answer(bench.resume(waiting).bundle, kind, change)


@pytest.mark.parametrize("source", ["default", "renamed", "literals"])
def test_the_documents_keep_no_copy_of_a_secret(bench, source):
    bench.write("pay", input_schema=HAS_CARD)
    renamed = "${context.facts.rows.map(row => ({card: row.pan}))}"
    paying = {
        "default": plan(task("pay", input={"card": "${params.c}"}), parameters={"c": {"default": CARD}}),
        "renamed": plan(task("pay", input={"card": "${item.card}"}, forEach=renamed)),
        "literals": plan(
            task("pay", input={"card": CARD}, idemKey=CARD, policyInput={"c": [CARD]}), outputs={"c": CARD}
        ),
    }[source]
    result = bench.run(paying, context={"id": "c", "facts": {"rows": [{"pan": CARD}] if source == "renamed" else []}})
    assert bench.calls[0][1] == {"card": CARD}
    assert_kept_secret(bench, result)


@pytest.mark.parametrize("secret", ["seed", 2026, "mustInclude"])
def test_a_secret_that_is_also_a_word_of_the_plan_file_still_replays(bench, secret):
    bench.write("pay", input_schema=HAS_CARD)
    planner = {"modelCalls": [{"promptDigest": "sha256-0", "model": "small", "seed": 2026}]}
    plans = plan_set(plan(task("pay", input={"card": secret})), planner=planner)
    plans["goal"]["acceptance"] = {"mustInclude": ["receipt"]}
    assert replay(bench.run(plans).bundle).verified
