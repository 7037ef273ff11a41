"""The examples in docs/diagnostics.md give the codes that they stand beside, and no code is left out."""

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

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "diagnostics.md").read_text(encoding="utf-8")
FILES = {name: yaml.safe_load(text) for name, text in re.findall(r'```yaml title="(\w+)\.yaml"\n(.*?)```', PAGE, re.S)}
PLAN = FILES["plan"]
GIVEN = {"capabilities": FILES["capabilities"], "context": FILES["context"]}


def examples(heading):
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `([\w-]+)` \| (\w+) \| .* \| `(.*)` \|$", section, re.M)
    assert len(rows) == section.count("\n| `")
    return pytest.mark.parametrize(("code", "severity", "example"), rows, ids=[row[0] for row in rows])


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


@examples("Expressions")
def test_expressions(code, severity, example):
    assert (code, severity) in found(PLAN | {"edges": [PLAN["edges"][0] | {"guard": example}]}, **GIVEN)


@examples("Tasks")
def test_tasks(code, severity, example):
    assess, refund = PLAN["tasks"]
    assert (code, severity) in found(PLAN | {"tasks": [assess, refund | keys(example)]}, **GIVEN)


@examples("Plans")
def test_plans(code, severity, example):
    assert (code, severity) in found(PLAN | keys(example), **GIVEN)


@examples("Blocks and compute tasks")
def test_blocks(code, severity, example):
    assert (code, severity) in found(PLAN | {"tasks": [*PLAN["tasks"], {"id": "b"} | keys(example)]}, **GIVEN)


@examples("Plan files")
def test_plan_files(code, severity, example):
    assert (code, severity) in found(
        {"plans": [PLAN], "selection": {"chosenPlanId": "plan-a"}} | keys(example), **GIVEN
    )


@examples("Reading a document")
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
LAST_TABLE = dict(re.findall(r"^\| `([\w-]+)` \| (\w+) \|", PAGE.split("\n## Files, bundles and limits\n")[1], re.M))


@pytest.mark.parametrize("code", sorted(LAST_TABLE.keys() - ON_REPLAY))
def test_files_bundles_and_limits(code, tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    assert (code, LAST_TABLE[code].replace("either", "error")) in ON_FILES[code](write)


def test_every_code_is_listed():
    package = Path(acm_schemas.__file__).parent
    sources = [path for part in ("checks", "expressions", "reading") for path in (package / part).rglob("*.py")]
    calls = [node for path in sources for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Call)]
    reporting = re.compile(r"(^Diagnostic|\.(of|error|warn|add|fault|_report))$")
    texts = (arg for call in calls if reporting.search(ast.unparse(call.func)) for arg in call.args[:2])
    codes = {arg.value for arg in texts if re.fullmatch(r"'[a-z-]+'", ast.unparse(arg))} - {"error", "warning"}
    assert len(codes) > 50
    assert codes - set(re.findall(r"^\| `([\w-]+)` \|", PAGE, re.M)) == set()


def test_every_function_is_listed():
    page = (DOCS / "expressions.md").read_text(encoding="utf-8")
    assert [name for name in [*FUNCTIONS, *METHODS_BY_NAME] if f"`{name}`" not in page] == []
