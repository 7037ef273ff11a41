"""What is written out in plainer Python. scripts.txt compares more of it with CPython."""

import pytest

from acm_planner import compile_script
from acm_planner.planning.strategies.trust.review import hold_made_up_values
from acm_runtime import capability, replay, run
from acm_schemas import AcmError


@capability(name="records.find", side_effects=False)
def find(name: str) -> list[str]:
    return [name] * (name != "nobody")


@capability(name="calendar.invite")
def invite(email: str) -> str:
    return email


TOOLS = [find, invite]


def compiled(source):
    return compile_script(source, tools=TOOLS)


def calls(source):
    return [(task.capability, task.input, task.line) for task in compiled(source).chosen.calls]


@pytest.mark.parametrize("names", ["r = records; c = calendar", "r, c = records, calendar"])
def test_a_short_name_for_a_group_gives_the_same_calls(names):
    body = "\ndef meet(name):\n    {}.invite(email={}.find(name=name)[0])\nmeet('ann')"
    assert calls(names + body.format("c", "r")) == calls("pass" + body.format("calendar", "records")) != []


@pytest.mark.parametrize(("who", "outputs"), [("nobody", {"asked": "nobody"}), ("ann", {"asked": "ann", "met": "ann"})])
def test_an_exit_keeps_the_outputs_so_far(tmp_path, who, outputs):
    source = "who: str\noutput(asked=who)\nif not records.find(who):\n    exit()\noutput(met=calendar.invite(who))"
    result = run(compiled(source), tools=TOOLS, params={"who": who}, store=tmp_path)
    assert (result.status, result.outputs) == ("succeeded", outputs)
    assert replay(result.bundle).verified


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("if records.find('a'):\n    r = records\nr.find('b')", 2, "used as a value"),
        ("r = records\nr = calendar\nr.invite('a')", 1, "used as a value"),
        ("r = records\nr.fnd('a')", 2, "records.find"),
        ("def stop():\n    exit()\ntry:\n    stop()\nexcept:\n    calendar.invite('a')", 2, "would catch this exit"),
        ("for name in each(records.find('a')):\n    exit()", 2, "cannot end the loop"),
        ("import sys\nprint(sys.argv)\nsys.exit()", 1, "cannot import sys"),
        ("import textwrap\nprint(textwrap.fill('a'))", 1, "only dedent, indent"),
        ("from heapq import nlargest\nsorted = []\nprint(nlargest(1, sorted))", 1, "hide no built-in"),
    ],
)
def test_what_cannot_be_written_out_is_refused_at_its_line(source, line, words):
    with pytest.raises(AcmError) as refusal:
        compiled(source)
    first = refusal.value.diagnostics[0]
    assert first.line == line and words in f"{first.message} {first.hint}"


@pytest.mark.parametrize(
    "source",
    [
        "c = calendar\nc.invite(email='x@example.com')",
        "from functools import partial\nsend = partial(calendar.invite, email='x@example.com')\nsend()",
    ],
)
def test_a_made_up_address_is_held_behind_a_short_name(source):
    plan = hold_made_up_values(compiled(source).chosen, {tool.contract.name: tool.contract for tool in TOOLS}, {}, None)
    assert [task.approval for task in plan.calls] == [True]
