import re
from pathlib import Path

import pytest

import acm_planner
import acm_runtime
import acm_schemas

SOURCES = "--tools tools.py --context context.yaml"
GIVEN = {"tools": "tools.py", "context": "context.yaml"}
PAGE = (Path(__file__).parents[2] / "docs/scripts.md").read_text(encoding="utf-8")
CODES = (Path(__file__).parents[2] / "docs/diagnostics.md").read_text(encoding="utf-8")
EXAMPLES = {
    "script-syntax": "return 1",
    "unknown-tool": "list_laons()",
    "unknown-name": "print(total)",
    "unknown-fact": "print(facts.tody)",
    "unknown-field": "print(list_loans()[0].deu)",
    "unknown-method": "facts.today.weekday()",
    "unknown-argument": "list_loans(limit=5)",
    "missing-argument": 'send_mail(to="a")',
    "repeated-argument": 'send_mail("a", "b", to="c")',
    "wrong-type": "print(list_loans()[0].due < facts.today)",
    "wrong-value": 'size: Literal["small"]; print(size == "smal")',
    "bad-annotation": "ids: set[int]",
    "unsupported-construct": 'open("notes.txt")',
    "shared-state": "for x in each(list_loans()): break",
    "bad-option": "with options(retry=0): list_loans()",
    "never-runs": "if 2 < len(list_loans()) < 1: list_loans()",
}


@pytest.fixture(autouse=True)
def project(folder):
    for name, text in re.findall(r'```\w+ title="(.*?)"\n(.*?)```', PAGE, re.DOTALL):
        (folder / name).write_text(text, encoding="utf-8")


def change(old, new, name="changed.py"):
    Path(name).write_text(Path("remind.py").read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


@pytest.mark.parametrize(("code", "example"), EXAMPLES.items(), ids=list(EXAMPLES))
def test_each_fault_gives_a_code_that_the_manual_lists(code, example):
    assert f"`{code}`" in CODES
    with pytest.raises(acm_schemas.AcmError) as caught:
        acm_planner.compile_script(example, **GIVEN)
    assert code in [fault.code for fault in caught.value.diagnostics]


def test_a_script_serves_as_its_plan_file_does(acm):
    digest = acm(f"compile remind.py {SOURCES} -o plan.json --json").json["digest"]
    assert acm(f"validate remind.py {SOURCES} --json").json == {"valid": True, "diagnostics": []}
    assert acm(f"show remind.py {SOURCES}").out == acm("show plan.json --context context.yaml").out
    assert acm(f"diff plan.json remind.py {SOURCES} --json").json["same"]
    run = acm(f"run remind.py {SOURCES} --param grace_days=3 --expect-digest {digest} --json")
    assert run.json["outputs"] == {"reminded": 1, "fines": "2.50"}
    Path("outputs.yaml").write_text("list_loans: []", encoding="utf-8")
    simulated = acm(f"simulate remind.py {SOURCES} --param grace_days=3 --outputs outputs.yaml --json")
    assert simulated.json["outputs"] == {"reminded": 0, "fines": 0}


def test_the_contracts_that_are_printed_compile_to_the_same_plan(acm):
    Path("contracts.json").write_text(acm("tools --tools tools.py --json").out, encoding="utf-8")
    printed = acm("compile remind.py --capabilities contracts.json --context context.yaml")
    assert (printed.code, printed.out) == (0, acm(f"compile remind.py {SOURCES}").out)
    stubs = acm("tools --tools tools.py --language").out
    assert "def list_loans() -> list[Loan]:" in stubs
    compile(stubs, "stubs.py", "exec")


@pytest.mark.parametrize("command", ["compile", "validate", "show", "run"])
def test_an_error_is_shown_as_in_the_manual(acm, command):
    change("- loan.due", "- loan.deu", "remind.py")
    call = acm(f"{command} remind.py {SOURCES}")
    assert call.code == 1
    assert re.search(r"```text\n(error.*?)```", PAGE, re.DOTALL)[1] in call.err


@pytest.mark.parametrize("command", ["compile", "validate", "run"])
def test_a_warning_is_shown_once(acm, command):
    change("grace_days: int", "grace_days = int(date.today() == facts.today)")
    faults = acm(f"{command} changed.py {SOURCES} --json").json["diagnostics"]
    assert [(fault["code"], fault["line"]) for fault in faults] == [("wrong-type", 3)]


def test_a_failure_shows_its_line(acm):
    change("fines[-1]", "fines[5]")
    acm(f"compile changed.py {SOURCES} -o plan.json")
    for file in ("changed.py", "plan.json"):
        call = acm(f"run {file} {SOURCES} --param grace_days=3")
        assert call.code == 1
        assert "IndexError" in call.err
        assert "10 |         send_mail(" in call.err


def test_a_part_that_no_tool_serves_makes_the_plan_degraded(acm):
    change("fines = []", "fines = []; cannot('No tool phones.')")
    call = acm(f"compile changed.py {SOURCES} --goal 'Remind and phone' --json")
    assert (call.code, call.json["planSet"]["goal"]["intent"]) == (3, "Remind and phone")
    assert call.codes == ["goal-not-covered"]


def test_wrong_calls_say_what_to_do(acm):
    for line in ("show remind.py", "validate remind.py", "compile remind.py", "tools"):
        call = acm(line)
        assert (call.code, "--tools" in call.err) == (2, True)
    assert acm(f"compile remind.py {SOURCES} -o remind.py --json").codes == ["unwritable-output"]
    assert acm(f"run remnid.py {SOURCES} --json").codes == ["file-not-found"]
    with pytest.raises(acm_schemas.UsageError, match=r"Path\('remind.py'\)"):
        acm_planner.compile_script("remind.py", **GIVEN)
    with pytest.raises(acm_schemas.UsageError, match="tools="):
        acm_runtime.simulate("remind.py", outputs={})


def test_python_calls_take_a_path_and_a_models_reply():
    script = Path("remind.py").read_text(encoding="utf-8")
    Path("reply.md").write_text(f"Here it is:\n```python\n{script}```\nDone.", encoding="utf-16")
    assert acm_runtime.run("reply.md", params={"grace_days": 99}, **GIVEN).outputs == {"reminded": 0, "fines": 0}
    simulated = acm_runtime.simulate("remind.py", outputs={"list_loans": []}, params={"grace_days": 0}, **GIVEN)
    assert simulated.outputs["reminded"] == 0
    assert "list_loans" in acm_planner.show(Path("remind.py"), **GIVEN)
    change("late > grace_days", "late >= grace_days")
    assert acm_planner.diff("remind.py", "changed.py", **GIVEN).changes
    contracts = acm_planner.compile_script(script, **GIVEN).capabilities
    report = acm_schemas.validate("reply.md", capabilities=contracts)
    assert [(fault.code, fault.file, fault.line) for fault in report.diagnostics] == [("unknown-fact", "reply.md", 9)]
