"""Each code in docs/diagnostics.md is given for a fault, with the severity stated there, and none is left out."""

import ast
import hashlib
import io
import json
import re
import zipfile
from pathlib import Path

import pytest
import yaml

import acm_schemas
from acm_schemas import AcmError, load, validate
from acm_schemas.expressions.library import FUNCTIONS, METHODS_BY_NAME
from tests.cli.test_scripts import EXAMPLES as OF_SCRIPTS

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "diagnostics.md").read_text(encoding="utf-8")
CODES_OF_A_ROW = r"(?:^\| |, |[a-z)] \| )`([a-z-]+)`(?=,| \|)"
ERRORS, WARNINGS = (re.findall(CODES_OF_A_ROW, part, re.M) for part in PAGE.split("\n## Warnings\n"))
SEVERITIES = dict.fromkeys(ERRORS, "error") | dict.fromkeys(WARNINGS, "warning")
FILES = yaml.safe_load(Path(__file__).with_name("faults.yaml").read_text(encoding="utf-8"))
PLAN = FILES["plan"]
GIVEN = {"capabilities": FILES["capabilities"], "context": FILES["context"]}
KINDS = ("guards", "tasks", "blocks", "plans", "plan_files", "texts")


def examples(kind):
    rows = [(code, SEVERITIES[code], example) for code, example in FILES[kind].items()]
    return pytest.mark.parametrize(("code", "severity", "example"), rows, ids=list(FILES[kind]))


def found(plans, read=validate, **given):
    try:
        diagnostics = read(plans, **given).diagnostics
    except AcmError as error:
        diagnostics = error.diagnostics
    return [(diagnostic.code, diagnostic.severity) for diagnostic in diagnostics]


def keys(example):
    return yaml.safe_load(f"{{{example}}}")


def test_the_starting_point_is_clean():
    assert found(PLAN, **GIVEN) == []


@examples("guards")
def test_expressions(code, severity, example):
    assert (code, severity) in found(PLAN | {"edges": [PLAN["edges"][0] | {"guard": example}]}, **GIVEN)


@examples("tasks")
def test_tasks(code, severity, example):
    assess, refund = PLAN["tasks"]
    assert (code, severity) in found(PLAN | {"tasks": [assess, refund | keys(example)]}, **GIVEN)


@examples("plans")
def test_plans(code, severity, example):
    assert (code, severity) in found(PLAN | keys(example), **GIVEN)


@examples("blocks")
def test_blocks(code, severity, example):
    assert (code, severity) in found(PLAN | {"tasks": [*PLAN["tasks"], {"id": "b"} | keys(example)]}, **GIVEN)


@examples("plan_files")
def test_plan_files(code, severity, example):
    assert (code, severity) in found(
        {"plans": [PLAN], "selection": {"chosenPlanId": "plan-a"}} | keys(example), **GIVEN
    )


@examples("texts")
def test_reading(code, severity, example, tmp_path):
    path = tmp_path / "plan.yaml"
    path.write_text(example, encoding="utf-8")
    assert (code, severity) in found(path)


def zip_with(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, "")
    return buffer.getvalue()


ON_FILES = {
    "file-not-found": lambda write: found(write("plan.json", b"").with_name("plann.json")),
    "unreadable-file": lambda write: found(PLAN, context=write("context.json", b"") / "inside"),
    "bad-encoding": lambda write: found(write("plan.yaml", "id: café".encode("cp1252"))),
    "too-deep": lambda write: found(write("plan.json", b"[" * 129 + b"]" * 129)),
    "too-large": lambda write: found({"tasks": [{}] * 100_001}),
    "too-many-faults": lambda write: found({"tasks": [{"id": "a", "capability": "x"}] * 1002}),
    "empty-goal": lambda write: found({"intent": " "}, read=load),
    "weak-context-ref": lambda write: found(PLAN | {"contextRef": WEAK_REF}, **GIVEN),
    "not-a-bundle": lambda write: found(write("notes.txt", b"").parent),
    "bad-bundle": lambda write: found(write("run.zip", zip_with("../x"))),
}
ON_REPLAY = {"bad-digest", "record-mismatch", "wrong-decision"}  # Each is provoked in tests/audit/test_reference.py.
WEAK_REF = hashlib.sha256(json.dumps(FILES["context"], separators=(",", ":")).encode()).hexdigest()


@pytest.mark.parametrize("code", ON_FILES)
def test_files_bundles_and_limits(code, tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    assert (code, SEVERITIES[code]) in ON_FILES[code](write)


def test_every_code_is_listed():
    package = Path(acm_schemas.__file__).parent
    sources = [path for part in ("checks", "expressions", "reading") for path in (package / part).rglob("*.py")]
    calls = [node for path in sources for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Call)]
    reporting = re.compile(r"(^Diagnostic|\.(of|error|warn|add|fault|_report))$")
    texts = (arg for call in calls if reporting.search(ast.unparse(call.func)) for arg in call.args[:2])
    codes = {arg.value for arg in texts if re.fullmatch(r"'[a-z-]+'", ast.unparse(arg))} - {"error", "warning"}
    assert len(codes) > 50
    assert codes - SEVERITIES.keys() == set()


def test_every_listed_code_has_an_example():
    of_plans = {code for kind in KINDS for code in FILES[kind]} | ON_FILES.keys() | ON_REPLAY
    assert SEVERITIES.keys() - of_plans - OF_SCRIPTS.keys() == {"script-too-large", "script-too-deep"}


def test_every_function_is_listed():
    page = (DOCS / "expressions.md").read_text(encoding="utf-8")
    assert [name for name in [*FUNCTIONS, *METHODS_BY_NAME] if f"`{name}`" not in page] == []
