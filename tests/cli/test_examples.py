import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest


def rows(query):
    with closing(sqlite3.connect("shop/shop.db")) as db:
        return db.execute(query).fetchall()


def test_the_demo_leaves_nothing_behind(acm, folder, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    call = acm("demo --json")
    assert call.code == 0
    assert call.json["orders"] == {"O123": "refunded", "O456": "under review", "O789": "paid"}
    assert [replay["verified"] for replay in call.json["replays"].values()] == [True, True]
    assert call.json["scriptRun"]["outputs"] == {"cases": ["CASE-O456"], "cleared": "1,299.99 EUR"}
    assert not list(folder.iterdir())


def test_the_demo_twice_refunds_once_and_its_next_step_works(acm, monkeypatch):
    first, second = acm("demo shop"), acm("demo shop")
    assert (first.code, second.code) == (0, 0)
    assert "reused" in second.out
    assert rows("SELECT order_id, total, currency FROM refunds") == [("O123", 49.99, "EUR")]
    assert rows("SELECT email FROM emails") == [("regular@example.com",)]
    assert len(list(Path("shop").glob("run-*.html"))) == 2
    monkeypatch.chdir("shop")
    assert acm(first.out.rpartition("  acm ")[2]).code == 4


def test_the_starter_works_as_printed(acm, monkeypatch):
    printed = acm("init 'my project'")
    assert "  cd 'my project'" in printed.err
    monkeypatch.chdir("my project")
    calls = [acm(command) for command in printed.offered("")]
    assert [call.code for call in calls] == [0, 0, 0, 4]
    assert "2 writes, after 2 reads. Nothing has been changed." in calls[0].out
    assert not any("warning" in call.err for call in calls)
    assert "for C2" not in Path("books.txt").read_text(encoding="utf-8")
    assert [acm(calls[-1].offered(command)[0]).code for command in ("approve", "resume")] == [0, 0]
    assert [line.partition(" (key")[0] for line in Path("books.txt").read_text(encoding="utf-8").splitlines()] == [
        "paid 18.00 EUR for C3",
        "emailed writer@example.com about PAY-C3",
        "paid 980.00 EUR for C2",
        "emailed engineer@example.com about PAY-C2",
    ]


def test_a_preview_that_fails_before_any_write_offers_no_approval(acm):
    acm("init .")
    preview = "preview script.py --tools tools.py --context context.yaml -o preview.json --param"
    failing, idle = acm(f"""{preview} 'claimIds=["C9"]'"""), acm(f"{preview} claimIds=[]")
    assert (failing.code, failing.offered("run")) == (1, [])
    assert "To approve" not in idle.err
    assert acm(idle.offered("run")[0]).code == 0


def test_a_script_that_is_given_as_tools_is_told_where_it_goes(acm):
    acm("init .")
    assert "give it as the plan" in acm("tools --tools tools.py script.py").err


def test_neither_overwrites_a_file(acm, folder):
    Path("tools.py").write_text("mine", encoding="utf-8")
    for command in ("init", "demo"):
        assert acm(f"{command} . --json").codes == ["file-exists"]
        assert acm(f"{command} tools.py --json").codes == ["unwritable-output"]
    assert [(file.name, file.read_text(encoding="utf-8")) for file in folder.iterdir()] == [("tools.py", "mine")]


def test_solve_waits_and_goes_on_as_printed(acm):
    acm("init .")
    waiting = acm("solve goal.yaml --tools tools.py --context context.yaml --policy policy.yaml --param claimId=C2")
    assert waiting.code == 4
    assert acm(waiting.offered("approve")[0]).code == 0
    done = acm(f"{waiting.offered('solve')[0]} --json")
    assert (done.code, done.json["stopReason"]) == (0, "finished")
    assert Path("books.txt").read_text(encoding="utf-8").count("for C2") == 1


@pytest.mark.parametrize(("command", "param"), [("init", "claimId=C1"), ("demo", "orderId=O123")])
def test_each_examples_write_is_undone_when_its_email_is_denied(acm, command, param):
    acm(f"{command} .")
    sources = "--tools tools.py --context context.yaml"
    acm(f"plan goal.yaml {sources} --param {param.partition('=')[0]} -o plan.json")
    Path("shop.db").unlink(missing_ok=True)
    Path("deny.yaml").write_text("rules: [{effect: deny, capability: email_*}]", encoding="utf-8")
    run = acm(f"run plan.json {sources} --policy deny.yaml --param {param} --again --json")
    assert "compensated" in [task["status"] for task in run.json["tasks"].values()]
