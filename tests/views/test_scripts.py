"""Blocks, computes and kept scripts, in text, diagrams and diffs."""

import json
import re
import shutil
import subprocess

import pytest

from acm_planner.views import diff, show
from acm_runtime import run
from tests.views.samples import HOSTILE
from tests.views.scripts import REMIND, TOOLS, compiled, remind_run


def edited(old, new):
    return json.loads(json.dumps(compiled().to_dict()).replace(old, new, 1))


def test_text_nests_blocks_and_gives_code_and_lines():
    text = show(compiled())
    assert "\n  12      send_reminder(to=invoice.email," in text
    assert re.search(r"\n  \|   t\d+ +send_reminder  WRITE  line 12\n", text)
    assert re.search(r"\n  \|   \|   t\d+  notify_finance  WRITE  line 15\n", text)
    assert "\n  |   except ToolError:\n" in text
    assert re.search(r"code +overdue \+= page\.invoices\n", text)


@pytest.mark.parametrize("format", ["text", "html"])
def test_a_script_that_is_not_the_plans_own_is_not_shown_as_such(format):
    view = show(edited("total > 500", "total > 900"), format=format)
    assert "does not compile to these tasks" in view
    assert "compiles to the tasks below" not in view
    assert 'aria-label="The script"' not in view
    assert "does not compile" not in show(compiled(), format=format)


def test_a_script_that_reads_facts_is_checked_with_its_context():
    context = {"facts": {"boss": "c1@example.com"}}
    plans = compiled('send_reminder(to=facts.boss, text="Hello")', context=context)
    assert "give --context" in show(plans)
    assert "compiles to the tasks below" in show(plans, context=context)


@pytest.mark.parametrize("format", ["text", "html"])
def test_a_masked_script_is_said_to_be_so(tmp_path, format):
    plans = compiled('pin: str\nsend_reminder(to="c1@example.com", text=pin)  # As in 4111-secret\n').to_dict()
    plans["plans"][0]["parameters"]["pin"]["x-sensitive"] = True
    view = show(run(plans, tools=TOOLS, params={"pin": "4111-secret"}, store=tmp_path).bundle, format=format)
    assert "sensitive values in it or its facts are masked" in view
    assert "4111-secret" not in view


def test_a_failed_compute_and_a_skipped_block_are_explained(tmp_path):
    source = REMIND.replace("output(reminded=len(overdue))", "output(share=1 // (size - 1))")
    text = show(remind_run(tmp_path, 1, source))
    assert re.search(r"compute +failed +FATAL_ERROR  ZeroDivisionError", text)
    assert re.search(r"since +outputs\.t\d+\.holds = false, from invoice\.total > 500", text)


def test_mermaid_puts_a_blocks_tasks_in_a_subgraph(tmp_path):
    source = show(remind_run(tmp_path), format="mermaid")
    assert len(re.findall(r"(?m)^ +subgraph n", source)) == len(re.findall(r"(?m)^ +end$", source)) == 3
    assert re.search(r'\n {12}n\d+\[\["t\d+: notify_finance<br/>write, line 15, succeeded"\]\]', source)
    assert "1 of 6 items failed" in source
    assert '-.-|"except ToolError"|' in source


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_blocks_as_clusters_and_code_as_text():
    source = show(compiled(REMIND.replace("print(error)", f"print({HOSTILE!r})")), format="dot")
    drawn = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, encoding="utf-8", check=True)
    assert (drawn.stdout.count('class="cluster"'), drawn.stderr) == (3, "")
    assert "overdue += page.invoices" in drawn.stdout
    assert "<img" not in drawn.stdout


def test_an_edge_out_of_a_block_that_was_left_is_not_taken(tmp_path):
    inner = {"id": "inner", "block": {"tasks": [{"id": "leave", "break": "outer"}]}}
    body = {"tasks": [inner, {"id": "never", "block": {"tasks": []}}], "edges": [{"from": "inner", "to": "never"}]}
    tasks = [{"id": "outer", "block": body}, {"id": "next", "block": {"tasks": []}}]
    result = run({"tasks": tasks, "edges": [{"from": "outer", "to": "next"}]}, tools=TOOLS, store=tmp_path)
    assert {"n1 -.-> n3", "n0 ==> n4"} <= {line.strip() for line in show(result, format="mermaid").splitlines()}


def test_a_diff_of_scripts_tells_only_what_changed():
    first = 'send_reminder(to="c0@example.com", text="Starting")\nwhile True:'
    found = diff(compiled(), compiled(REMIND.replace("while True:", first).replace("> 500", "> 750")))
    paths = [re.sub(r"t\d+ ", "", change.path.removeprefix("plans.plan-a.")) for change in found.changes]
    assert sorted(paths) == [
        "script:14",
        "script:5",
        'tasks["block, line 5"].after',
        'tasks["compute, line 13"].compute.code',
        'tasks["new send_reminder, line 5"]',
    ]
    assert "+   14      if invoice.total > 750:\n" in str(found)
    assert "    - holds = invoice.total > 500\n    + holds = invoice.total > 750\n" in str(found)


def test_a_comment_changes_no_task_and_a_task_is_compared_whatever_the_script_says(tmp_path):
    commented = REMIND.replace("size: int", "size: int\n# How many there are.")
    assert [change.path for change in diff(compiled(), compiled(commented)).changes] == ["plans.plan-a.script:3"]
    runs = remind_run(tmp_path, 2), remind_run(tmp_path, 2, commented, again=True)
    assert [change.path for change in diff(*runs).changes] == ["planFile.plans.plan-a.script:3"]
    (change,) = diff(compiled(), edited('"concurrency": 8', '"concurrency": 80')).changes
    assert (change.before, change.after) == (8, 80)


def test_a_task_that_moves_into_a_loop_is_a_difference():
    loop = 'for n in range(3):\n    list_invoices(size=n)\n{}send_reminder(to="c0@example.com", text="Done")\n'
    changes = diff(compiled(loop.format("")), compiled(loop.format("    "))).changes
    assert any("send_reminder" in change.path and change.path.endswith(".in") for change in changes)
