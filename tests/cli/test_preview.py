import json
from pathlib import Path

import pytest

TOOLS = """
from decimal import Decimal
from pathlib import Path

from acm_runtime import capability


@capability(side_effects=False)
def count() -> int:
    return int(Path("count.txt").read_text())


@capability
def pay(to: str, amount: Decimal, currency: str) -> str:
    with Path("paid.txt").open("a") as paid:
        paid.write(f"{to}\\n")
    return "P"
"""
SCRIPT = 'for n in range(count()):\n    pay(to=f"c{n}\\x1b[2J", amount=Decimal("10.25"), currency="EUR")\n'


@pytest.fixture(autouse=True)
def files(folder):
    for name, text in {"tools.py": TOOLS, "pay.py": SCRIPT, "count.txt": "2"}.items():
        Path(name).write_text(text, encoding="utf-8")


def test_the_printed_command_makes_the_previewed_writes(acm):
    seen = acm("preview pay.py --tools tools.py -o preview.json")
    assert (seen.code, Path("paid.txt").exists(), "\x1b" in seen.out) == (0, False, False)
    assert all(words in seen.out for words in ("2 writes", "cannot be undone", "amount 20.50 EUR", '"c1'))
    Path("count.txt").write_text("3", encoding="utf-8")
    ran = acm(f"{seen.offered('run')[0]} --by manager --json")
    assert (ran.code, len(Path("paid.txt").read_text(encoding="utf-8").splitlines())) == (4, 2)


def test_many_writes_are_summed_up_with_those_that_policy_stops_first(acm):
    Path("count.txt").write_text("500", encoding="utf-8")
    Path("policy.yaml").write_text(
        "rules: [{effect: deny, capability: pay, when: input.to.startsWith('c499')}]", encoding="utf-8"
    )
    seen = acm("preview pay.py --tools tools.py --policy policy.yaml")
    assert (seen.code, len(seen.out.splitlines()) < 25) == (3, True)
    assert all(words in seen.out for words in ("500 calls", "amount 5,125.00 EUR", "c499", "would deny 1 write"))
    assert acm("preview pay.py --tools tools.py --all").out.count("+ pay") == 500


def test_a_preview_saved_again_by_an_editor_is_the_same_approval(acm):
    reply = acm("preview pay.py --tools tools.py -o preview.json --json").json
    assert (reply["complete"], reply["writes"][0]["knownLater"]) == (True, [])
    text = json.dumps(json.loads(Path("preview.json").read_text(encoding="utf-8")), indent="\t", sort_keys=True)
    Path("preview.json").write_text(text, encoding="utf-16", newline="\r\n")
    assert acm(f"run {Path('pay.py').absolute()} --tools tools.py --approved preview.json").code == 0


def test_a_file_that_is_no_preview_is_refused_before_any_call(acm):
    acm("compile pay.py --tools tools.py -o plan.json")
    refused = acm("run pay.py --tools tools.py --approved plan.json --json")
    assert (refused.code != 0, len(refused.codes), Path("paid.txt").exists()) == (True, 1, False)
    assert "preview" in refused.json["diagnostics"][0]["message"]


def test_the_page_of_a_preview_is_that_of_its_file(acm):
    assert acm("preview pay.py --tools tools.py -o preview.json --html preview.html").code == 0
    page = Path("preview.html").read_text(encoding="utf-8")
    assert "amount 20.50 EUR" in page
    assert acm("show preview.json --format html").out == page
    assert acm("preview pay.py --tools tools.py -o preview.json --html preview.json").code == 2


def test_the_items_that_would_fail_are_named_with_their_causes(acm):
    Path("pay.py").write_text(
        'for n in each(range(3)):\n    pay(to="a", amount=Decimal(6 // n), currency="EUR")\n', encoding="utf-8"
    )
    seen = acm("preview pay.py --tools tools.py -o preview.json --html preview.html")
    (item,) = acm("preview pay.py --tools tools.py --json").json["failingItems"]
    assert (item["task"][-3:], item["line"], "ZeroDivisionError" in item["message"]) == ("[0]", 2, True)
    for text in (seen.out, Path("preview.html").read_text(encoding="utf-8")):
        assert all(words in text for words in ("2 writes", "1 item would fail", "ZeroDivisionError"))
    assert acm("run pay.py --tools tools.py --approved preview.json --json").json["status"] == "recovered"
    call = {"id": "t1", "capability": "pay", "input": {"to": "${item}", "amount": 1, "currency": "EUR"}}
    batch = {"tasks": [call | {"forEach": "${params.to}", "onItemError": "continue"}], "parameters": {"to": {}}}
    Path("plan.json").write_text(json.dumps(batch), encoding="utf-8")
    failing = acm("""preview plan.json --tools tools.py --param 'to=["a",null]' --json""").json["failingItems"]
    assert [item["task"] for item in failing] == ["t1[1]"]


@pytest.mark.parametrize(
    ("kind", "wrong", "right"),
    [("date", "25/12/2026", "2026-12-25"), ("Decimal", "1,50", "1.50"), ("list[time]", '["noon"]', '["12:00"]')],
)
def test_a_parameter_that_is_no_date_or_amount_is_refused_before_any_write(acm, kind, wrong, right):
    script = f'given: {kind}\npay(to="a", amount=1, currency="EUR")\noutput(given=given)\n'
    Path("pay.py").write_text(script, encoding="utf-8")
    refused = acm(f"run pay.py --tools tools.py --param 'given={wrong}' --json")
    assert (refused.code, refused.codes, Path("paid.txt").exists()) == (1, ["bad-parameter"], False)
    assert acm(f"run pay.py --tools tools.py --param 'given={right}'").code == 0


def test_a_plan_of_format_1_still_runs_with_such_a_parameter(acm):
    task = {"id": "t1", "capability": "pay", "input": {"to": "${params.on}", "amount": 1, "currency": "EUR"}}
    plan = {"tasks": [task], "parameters": {"on": {"type": "string", "format": "date"}}}
    Path("plan.json").write_text(json.dumps(plan), encoding="utf-8")
    ran = acm("run plan.json --tools tools.py --param on=soon --json")
    assert (ran.code, ran.codes) == (0, ["bad-parameter"])


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("run preview.json --tools tools.py", "with --approved"),
        ("tools tools.py", "--tools FILE"),
        ("preview pay.py --tools tools.py --param day 2026-12-25", "--param NAME=VALUE"),
    ],
)
def test_a_word_in_the_wrong_place_gets_one_error_that_says_where_it_goes(acm, line, advice):
    acm("preview pay.py --tools tools.py -o preview.json")
    (fault,) = acm(f"{line} --json").json["diagnostics"]
    assert advice in fault["hint"]


def test_an_output_named_like_a_page_is_one(acm):
    seen = acm("preview pay.py --tools tools.py -o preview.html")
    assert Path("preview.html").read_text(encoding="utf-8").lower().startswith("<!doctype html>")
    assert not seen.offered("run")


def test_a_removed_run_is_not_offered_for_audit(acm):
    assert acm("run pay.py --tools tools.py").offered("replay")
    acm("gc --older-than 0s")
    assert not acm("run pay.py --tools tools.py").offered("replay")
