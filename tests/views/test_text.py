import io
import json
import re
import shutil
import subprocess
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acm_planner.views import Progress, print_diagnostics, print_result, show
from acm_planner.views.words import plain
from acm_runtime import run
from acm_schemas import AcmError, Diagnostic, UsageError, validate
from tests.views.samples import CONTEXT, HOSTILE, TOOLS, hostile_plans, refund_plans, refund_run

CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
COLOURS = re.compile("\x1b\\[[0-9;]*m")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "60")
    return Terminal()


def printed(printer, value):
    file = io.StringIO()
    printer(value, file=file)
    return file.getvalue()


def test_a_plan_says_why_each_task_is_there_and_why_it_won():
    text = show(refund_plans())
    assert re.search(r"t1 +assess_risk +read\n +why +create_refund needs the tier\.", text)
    assert re.search(r't2 +create_refund +WRITE\n +after +t1 if outputs\.t1\.tier !== "HIGH"', text)
    assert re.search(r"plan-a +0\.91 +1\n +plan-b +0\.55 +0\.5\n", text)
    assert "Why plan-a\n  plan-b leaves the supervisor out." in text


def test_writes_guards_and_parameters_each_have_a_colour():
    text = show(refund_plans(), color=True)
    styles = [
        re.search("\x1b\\[([0-9;]+)m *" + re.escape(part), text)[1]
        for part in ("WRITE", "if outputs.t1.tier", "${params.orderId}")
    ]
    assert len(set(styles)) == 3
    assert COLOURS.sub("", text) == show(refund_plans())


def test_another_plan_can_be_put_in_focus():
    assert "escalate" not in show(refund_plans(), format="dot", plan="plan-b")
    with pytest.raises(AcmError, match="Did you mean"):
        show(refund_plans(), plan="plan-c")


@pytest.mark.parametrize("format", ["text", "mermaid", "dot", "html"])
def test_a_changed_context_is_told_and_shown_anyway(format):
    changed = show(refund_plans(), format=format, context=CONTEXT | {"facts": {"region": "US"}})
    warning = re.compile("context has changed|made for another context")
    assert "create_refund" in changed
    assert warning.search(changed)
    assert not warning.search(show(refund_plans(), format=format, context=CONTEXT))


@pytest.mark.parametrize("format", ["text", "mermaid", "dot", "html"])
def test_a_broken_plan_can_still_be_looked_at(format):
    tasks = [{"id": name, "capability": "step_" + name} for name in "aab"]
    edges = [{"from": a, "to": b, "guard": "((("} for a, b in ("ab", "ba", "bb", "bz")]
    planner = {"scores": [1], "notes": 3, "search": {"tree": {"children": [None, {"visits": "many"}]}}}
    plans = {"plans": [{"tasks": tasks, "edges": edges}], "selection": {"chosenPlanId": "plan-a"}, "planner": planner}
    assert "step_b" in show(plans, format=format)


def test_a_run_is_found_by_result_id_folder_and_zip(tmp_path):
    result = refund_run(tmp_path)
    archive = shutil.make_archive(tmp_path / "copy", "zip", result.bundle)
    for source in (result, result.run_id, result.bundle, archive):
        text = show(source, store=tmp_path)
        assert re.search(r"t1 +assess_risk +succeeded +2 attempts", text)
        assert re.search(r"t3 +escalate +skipped +The guard", text)
        assert "\nVerified" in text


def test_a_tampered_bundle_is_shown_with_its_verdict(tmp_path):
    bundle = refund_run(tmp_path).bundle
    (bundle / "goal" / "goal.json").write_text("{}", encoding="utf-8")
    assert "NOT verified" in show(bundle)
    assert "replay NOT verified" in (page := show(bundle, format="html"))
    assert re.search(r"does not verify: see \S*goal\.json", page)


def test_a_missing_file_is_not_taken_for_a_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError) as missing:
        show("plan.json")
    with pytest.raises(UsageError) as unknown:
        show("run-123")
    assert unknown.value.diagnostics[0].code == "unknown-run" != missing.value.diagnostics[0].code
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ["text", "html"])
def test_reference_bundles_are_shown(shared, format):
    bundles = sorted((shared / "data" / "acm" / "bundles").iterdir())
    assert all("succeeded" in show(bundle, format=format) for bundle in bundles if bundle.is_dir())


@pytest.mark.parametrize("format", ["text", "mermaid", "dot", "html"])
def test_no_control_character_gets_through(format):
    view = show(hostile_plans(), format=format)
    assert not CONTROLS.search(view)
    assert not re.search("^ *forged line", view, re.MULTILINE)


def test_markup_in_a_terminal_stays_text():
    text = show(hostile_plans(), color=True)
    assert not CONTROLS.search(COLOURS.sub("", text))
    assert "[bold red]x[/] :smile: \\x1b[2J" in text


@given(st.text(st.characters()))
def test_plain_text_is_one_line_that_can_be_encoded(text):
    assert len(plain(text).splitlines()) <= 1
    assert not CONTROLS.search(plain(text).encode().decode())


def test_plain_keeps_other_scripts():
    assert plain("返金 استرداد 👩\u200d💻") == "返金 استرداد 👩\u200d💻"


def test_mermaid_marks_the_path_taken(tmp_path):
    lines = show(refund_run(tmp_path), format="mermaid").splitlines()
    assert '    n0 ==>|"if outputs.t1.tier !== #quot;HIGH#quot;"| n1' in lines
    assert '    n0 -.->|"if outputs.t1.tier === #quot;HIGH#quot;"| n2' in lines
    assert {"    n1 ==> n3", "    n2 -.-> n3"} <= set(lines)


@pytest.mark.parametrize("name", [HOSTILE, "_a_ *b* `c`", "x direction LR", "style a:#f00;", "https://a.b www.c.d"])
def test_mermaid_labels_hold_nothing_active(name):
    line = show({"tasks": [{"id": "t", "capability": name}]}, format="mermaid").splitlines()[1]
    label = re.fullmatch(r' +n0\[\["t: ([^"]*)<br/>may write"\]\]:::write', line)[1]
    assert not re.search(r"[<>`*$%\\#;]|:\S|direction |\b_|www\.", re.sub(r"#\w+;", "?", label))
    assert unescape(re.sub(r"#(\d+);", r"&#\1;", re.sub(r"#([a-z]+);", r"&\1;", label))) == plain(name)


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_users_text_as_it_is():
    source = show(hostile_plans(), format="dot")
    drawn = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, encoding="utf-8", check=True).stdout
    assert drawn.count('class="node"') == 2
    assert plain(f"{HOSTILE}: {HOSTILE}") in map(unescape, re.findall("<text[^>]*>(.*?)</text>", drawn))


def test_only_the_error_edge_is_taken_after_a_failure(tmp_path):
    tasks = [{"id": "a", "capability": "notify", "input": {"orderId": "O-bounce"}}]
    tasks += [{"id": "b", "capability": "echo", "join": "any"}]
    edges = [{"from": "a", "to": "b"}, {"from": "a", "to": "b", "onError": "FATAL_ERROR"}]
    result = run({"tasks": tasks, "edges": edges}, tools=TOOLS, store=tmp_path)
    assert {"    n0 -.-> n1", '    n0 ==>|"on FATAL_ERROR"| n1'} <= set(show(result, format="mermaid").splitlines())
    assert "covers only part" not in printed(print_result, result)


def test_a_diagnostic_points_at_its_source(tmp_path):
    file = tmp_path / "plan.yaml"
    file.write_text("tasks:\n  - {id: 返金, capability: ecko}\n", encoding="utf-8")
    report = validate(file, capabilities=TOOLS)
    lines = printed(
        print_diagnostics, [fault for fault in report.diagnostics if fault.severity == "error"]
    ).splitlines()
    assert lines[0].startswith("error[unknown-capability]: ")
    assert lines[1].startswith(f" --> {file}:2:")
    assert lines[2] == "2 |   - {id: 返金, capability: ecko}"
    assert lines[3].index("^") == lines[2].index("ecko") + 2  # Two characters are twice as wide.
    assert "Did you mean 'echo'?" in lines[4]


def test_the_caret_survives_long_lines_tabs_and_escapes(tmp_path):
    file = tmp_path / "plan.json"
    line = json.dumps({"pad": "x" * 5000})[:-1] + ',\t"\x1b\u202e": HERE, "more": "' + "y" * 5000
    file.write_text(line, encoding="utf-8")
    fault = Diagnostic("bad", "First.\nerror[forged]: second", file=str(file), line=1, column=line.index("HERE") + 1)
    *_, second, _, source, caret = printed(print_diagnostics, [fault]).splitlines()
    assert second == "  | error[forged]: second"
    assert len(source) < 140
    assert source[caret.index("^") :].startswith("HERE")


def test_a_terminal_wraps_and_a_pipe_does_not(terminal):
    fault = Diagnostic("long", "word " * 40)
    print_diagnostics([fault], file=terminal)
    wrapped = COLOURS.sub("", terminal.getvalue()).splitlines()
    assert len(wrapped) > 1
    assert max(map(len, wrapped)) <= 60
    assert printed(print_diagnostics, [fault]).count("\n") == 1


def test_progress_is_plain_lines_in_a_pipe(tmp_path):
    pipe = io.StringIO()
    with Progress(file=pipe) as on_event:
        refund_run(tmp_path, "O-bounce", on_event=on_event)
    lines = pipe.getvalue().splitlines()
    story = ["t1  attempt failed: The scoring service is busy.", "t1  started assess_risk, attempt 2", "t2  undone"]
    assert [line for line in lines if line in story] == story
    assert lines[-1] == "run failed"
    assert not CONTROLS.search(pipe.getvalue())


def test_progress_in_a_terminal_is_one_live_line_that_keeps_only_trouble(terminal):
    with Progress(file=terminal) as on_event:
        on_event({"type": "TASK_START", "details": {"task": "t1", "capability": "[red]slow\x1b[2J"}})
        on_event({"type": "ERROR", "details": {"task": "t0", "message": "busy"}})
    shown = COLOURS.sub("", terminal.getvalue())
    assert "1 running: t1 [red]slow\\x1b[2J" in shown
    assert "t0  attempt failed: busy\n" in shown
    assert "started" not in shown
    assert shown.endswith("\x1b[2K")


def test_the_run_of_a_bare_plan_is_drawn_with_its_tools_contracts(tmp_path):
    plan = {"tasks": [{"id": "t1", "capability": "echo"}]}
    assert "may write" in show(plan, format="dot")
    assert "read, succeeded" in show(run(plan, tools=TOOLS, store=tmp_path), format="dot")


@pytest.mark.parametrize("format", ["text", "html"])
def test_sensitive_values_are_in_no_view(tmp_path, format):
    step = {"id": "t1", "capability": "notify", "input": {"orderId": "${params.card}"}, "approval": True}
    plan = {"parameters": {"card": {"type": "string", "x-sensitive": True}}, "tasks": [step]}
    result = run(plan, tools=TOOLS, params={"card": "4111-secret"}, store=tmp_path)
    view = show(result.run_id, format=format, store=tmp_path)
    assert "waits for approval" in view
    assert "4111-secret" not in view


def test_after_a_failover_the_second_plan_is_drawn_and_both_are_in_the_timeline(tmp_path):
    plans = refund_plans()
    plans["plans"][1]["tasks"][1]["approval"] = False
    result = run(plans, tools=TOOLS, context=CONTEXT, params={"orderId": "O-bounce"}, store=tmp_path, failover=True)
    assert "notify" not in show(result, format="dot")
    lanes = re.findall(r'class="quiet">(plan-. t.)<', show(result, format="html"))
    assert lanes == ["plan-a t1", "plan-a t2", "plan-a t4", "plan-b t1", "plan-b t2"]
