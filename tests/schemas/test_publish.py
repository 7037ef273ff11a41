import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from acm_schemas.publish import MODELS, main
from tests.reading.samples import CATALOGUE, CONTEXT, GOAL, PLAN, PLAN_SET, one_task

PUBLISHED = Path(__file__).resolve().parents[2] / "schemas"


def published(name):
    return json.loads((PUBLISHED / f"{name}.schema.json").read_text(encoding="utf-8"))


def test_the_published_schemas_match_the_models():
    assert main(["--check", str(PUBLISHED)]) == 0


@pytest.mark.parametrize(
    "change",
    [Path.unlink, lambda path: path.write_text("{}"), lambda path: path.rename(path.with_name("old.schema.json"))],
)
def test_drift_is_noticed(tmp_path, capsys, change):
    assert main([str(tmp_path)]) == main(["--check", str(tmp_path)]) == 0
    change(tmp_path / "plan.schema.json")
    assert main(["--check", str(tmp_path)]) == 1
    assert "plan.schema.json" in capsys.readouterr().err


@pytest.mark.parametrize("name", MODELS)
def test_each_is_a_2020_12_schema(name):
    assert published(name)["$schema"] == "https://json-schema.org/draft/2020-12/schema"
    Draft202012Validator.check_schema(published(name))


@pytest.mark.parametrize("name", ["plan-set", "plan", "context"])
def test_every_field_is_described(name):
    schema = published(name)
    models = [schema, *schema.get("$defs", {}).values()]
    assert all(field.get("description") for model in models for field in model["properties"].values())


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("plan-set", PLAN_SET | {"$schema": "x"}, PLAN_SET | {"plans": []}),
        ("plan", PLAN, one_task(retry={"attempts": 0})),
        ("plan", one_task(timeoutSec=0.5), one_task(timeoutSec=0)),
        ("plan", one_task(approval=True), one_task(gaurd="x")),
        ("goal", GOAL, {"id": "g"}),
        ("goal", "Refund it", ""),
        ("context", CONTEXT | {"more": 1}, {"orderId": "O123"}),
        ("capabilities", CATALOGUE, {"capabilities": [{}]}),
        ("capabilities", [{"name": "a", "inputSchema": True}], [{"name": "a", "sideEffects": "no"}]),
    ],
)
def test_an_independent_validator_agrees_with_the_models(name, good, bad):
    validator = Draft202012Validator(published(name))
    validator.validate(good)
    assert not validator.is_valid(bad)
