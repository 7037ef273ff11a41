import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

import acm_schemas
from acm_schemas import AcmError, Capability, Context, Goal, Retry, load
from acm_schemas.diagnostics import child_path, path_segments
from acm_schemas.reading import dump
from tests.reading.samples import DOCUMENTS, PLAN_SET


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_document_reads_back_equal(name):
    document = load(DOCUMENTS[name])
    assert json.loads(dump(document)) == DOCUMENTS[name]
    assert load(document.to_dict()) == document


def test_a_null_among_free_form_constraints_reads_back_equal():
    goal = Goal(intent="x", constraints={"region": None})
    assert load(goal.to_dict()) == goal


def test_whole_numbers_are_written_whole():
    assert json.dumps(Retry(base_ms=200.0, backoff_seconds=[1, 1.5]).to_dict()) == (
        '{"baseMs": 200, "backoffSeconds": [1, 1.5]}'
    )


@pytest.mark.parametrize("value", [True, "1", float("nan"), float("inf"), -1])
def test_numbers_are_strict(value):
    with pytest.raises(ValidationError):
        Retry(base_ms=value)


def test_boolean_schemas_become_their_object_forms():
    contract = Capability(name="a", input_schema=True, output_schema=False)
    assert (contract.input_schema, contract.output_schema) == ({}, {"not": {}})


def test_a_context_is_a_snapshot():
    facts = {"items": [1]}
    context = Context(facts=facts)
    facts["items"].append(2)
    context.to_dict()["facts"]["items"].append(3)
    assert context.facts == {"items": [1]}


def test_an_unknown_plan_has_a_near_match():
    with pytest.raises(AcmError, match="Did you mean 'plan-a'"):
        load(PLAN_SET).get("plan-A")


@given(st.lists(st.integers(0, 10**6) | st.text(max_size=4)))
def test_a_path_gives_back_its_steps(steps):
    assert path_segments(child_path("", *steps)) == tuple(steps)


def test_every_export_exists():
    assert all(getattr(acm_schemas, name).__name__ == name for name in acm_schemas.__all__)
    assert not hasattr(acm_schemas, "Gaol")


def test_importing_the_package_loads_no_library():
    code = "import sys, acm_schemas; acm_schemas.AcmError; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pydantic", "yaml", "jsonschema_rs", "lark", "networkx"} & set(loaded)
