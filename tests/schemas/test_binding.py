import hashlib
import json
import struct

import pytest
import rfc8785
from hypothesis import given

from acm_schemas import AcmError, Context, context_ref
from acm_schemas.binding import check_context_ref, context_scope
from acm_schemas.canonical import canonical_json
from acm_schemas.javascript import stringify
from acm_schemas.reading import as_context, read_data
from tests.reading.samples import fault
from tests.reading.test_properties import json_values

CONTEXT = {"id": "c", "facts": {"b": 1.0, "a": "é"}}
REFUSED = {"duplicate_keys": "duplicate-key", "lone_surrogate": "not-json", "big_integers": "not-json"}


def sha(text):
    return "sha256-" + hashlib.sha256(text.encode()).hexdigest()


def test_the_digest_is_of_the_canonical_form():
    for context in (CONTEXT, Context(**CONTEXT), as_context(CONTEXT)):
        assert context_ref(context) == sha('{"facts":{"a":"é","b":1},"id":"c"}')


def test_no_context_and_no_defaults():
    assert context_ref() == context_ref(as_context(None)) == sha('{"facts":{},"id":"empty"}')
    assert context_ref(as_context({"id": "c"})) == sha('{"id":"c"}')
    assert context_ref(as_context({"facts": {}, "sources": None})) == sha('{"facts":{},"sources":null}')


def test_an_editors_schema_and_the_contexts_own_digest_are_left_out_of_hash_and_scope():
    bound = CONTEXT | {"metadata": {"version": "2"}}
    labelled = CONTEXT | {"$schema": "x", "metadata": {"id": "sha256-abc", "version": "2"}}
    assert context_ref(labelled) == context_ref(bound)
    assert context_scope(as_context(labelled)) == bound
    assert context_ref(CONTEXT | {"metadata": {"id": "named", "version": "2"}}) != context_ref(bound)


def test_a_copy_with_other_facts_has_another_digest():
    changed = as_context(CONTEXT).model_copy(update={"facts": {"b": 2}})
    assert context_ref(changed) == context_ref({"id": "c", "facts": {"b": 2}})


@pytest.mark.parametrize("ref", [context_ref({"facts": {}}), "0" * 16, "0" * 32, "0" * 64, "c", "ctx://c", ""])
def test_any_other_ref_is_stale(ref):
    assert check_context_ref(context_ref(CONTEXT), CONTEXT) == []
    (found,) = check_context_ref(ref, CONTEXT)
    assert (found.code, found.severity, found.path) == ("stale-context", "error", "contextRef")


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 2**53 + 1, "\ud800"])
def test_nothing_is_rounded(value):
    for context in ({"facts": {"n": [value]}}, Context(facts={"n": [value]})):
        assert fault(context_ref, context).path == "facts.n[0]"


def test_the_references_vectors(shared, tmp_path):
    path = tmp_path / "context.json"
    for vector in json.loads((shared / "data/acm/context_refs.json").read_text(encoding="utf-8")):
        path.write_text(vector["context_json_text"], encoding="utf-8")
        if vector["name"] in REFUSED:
            with pytest.raises(AcmError, match=REFUSED[vector["name"]]):
                context_ref(path)
            continue
        context = as_context(path)
        assert stringify(context.to_dict()) == vector["js_stringified"]
        for form in ("readme_ref", "builder_ref_sha256", "builder_ref_as_shipped"):
            (found,) = check_context_ref(vector[form], context)
            assert (found.code, found.severity) == ("weak-context-ref", "warning"), vector["name"]


def test_the_rfc_8785_vectors(shared):
    inputs = sorted((shared / "data/jcs/input").iterdir())
    assert inputs
    for path in inputs:
        assert canonical_json(read_data(path)) == (shared / "data/jcs/output" / path.name).read_bytes()
    for line in (shared / "data/jcs/numbers.csv").read_text().split():
        bits, text = line.split(",")
        assert canonical_json(struct.unpack(">d", bytes.fromhex(bits.zfill(16)))[0]).decode() == text
        assert canonical_json(json.loads(text)).decode() == text


@given(json_values)
def test_canonical_bytes_read_back_to_themselves(value):
    text = canonical_json(value)
    assert canonical_json(json.loads(text)) == text
    assert text == rfc8785.dumps(json.loads(json.dumps(value), parse_int=float))
