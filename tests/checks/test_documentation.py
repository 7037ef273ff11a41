"""The examples in docs/diagnostics.md give the codes that they stand beside, and no code is left out."""

import ast
import re
from pathlib import Path

import pytest
import yaml

import acm_schemas
from acm_schemas import UsageError, validate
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


def found(plans, **given):
    try:
        diagnostics = validate(plans, **given).diagnostics
    except UsageError as error:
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
