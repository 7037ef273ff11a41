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
