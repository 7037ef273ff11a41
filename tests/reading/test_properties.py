"""On any input the reader gives a document or raises our own error. The cases are seeded."""

import copy
import io
import json
import random
import zipfile

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from acm_schemas import AcmError, context_ref, load
from acm_schemas.reading import as_catalogue, as_context, as_goal, as_plan_set, dump, read_bundle_files, read_data
from acm_schemas.reading.json_text import parse_json
from acm_schemas.reading.respell import REMARKS
from acm_schemas.reading.spellings import SPELLINGS
from acm_schemas.reading.text import Text
from tests.reading import test_spellings as spelt
from tests.reading.samples import DOCUMENTS
from tests.reading.test_bundles import FILES

READERS = (load, as_goal, as_context, as_catalogue, as_plan_set, context_ref)
KEYS = sorted(
    {info.alias or name for model in SPELLINGS for name, info in model.model_fields.items()}
    | {key for spelling in SPELLINGS.values() for key in (*spelling.aliases, *spelling.foreign, *spelling.descriptive)}
    | {"facts", "summary", "checks", "assertions", "expr", "ID", "", *REMARKS}
)
SCALARS = [
    None,
    True,
    False,
    0,
    -1,
    2,
    1.5,
    1e300,
    "",
    "a@1",
    "function",
    "any",
    "spec.json",
    "sheet.json#booked",
    "\0",
]
SPEC, SHEET = yaml.safe_load(spelt.TASK_SPEC) | {"verificationRefs": ["sheet.json"]}, yaml.safe_load(spelt.SHEET)
SEEDS = [
    *DOCUMENTS.values(),
    {"tasks": [SPEC, {"id": "t2", "inputRef": "spec.json"}], "alternatives": [{"id": "b", "tasks": []}]},
    {"jsonrpc": "2.0", "result": {"tools": [spelt.MCP_TOOL]}},
    [{"type": "function", "function": spelt.FUNCTION}, {"tools": []}],
]
TOKENS = [*"{}[]:,\"'\\\n\t #&*!|>-?%@`~\0", "<<: ", "&a ", "*a", "!!int ", "---\n", "/*", "//", "\\u", "1e9", "\xff"]

json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**53), 2**53)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=5), inner, max_size=4),
    max_leaves=12,
)


def random_value(rng, depth=2):
    kind = rng.randrange(4) if depth else 0
    if kind == 2:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    if kind == 3:
        return {rng.choice(KEYS): random_value(rng, depth - 1) for _ in range(rng.randrange(3))}
    return rng.choice(SCALARS)


def mutated(rng, data):
    containers = [data := copy.deepcopy(data)]
    for node in containers:
        containers += (
            item for item in (node.values() if isinstance(node, dict) else node) if isinstance(item, dict | list)
        )
    for node in rng.choices(containers, k=rng.randrange(1, 4)):
        if isinstance(node, list):
            node.insert(rng.randrange(len(node) + 1), random_value(rng))
        elif node and rng.random() < 0.2:
            del node[rng.choice(list(node))]
        else:
            node[rng.choice(list(node) if node and rng.random() < 0.5 else KEYS)] = random_value(rng)
    return data


def read_or_refused(read, source):
    try:
        return read(source)
    except AcmError as error:
        assert error.diagnostics
        assert all(fault.code and fault.message for fault in error.diagnostics)
        return None


@pytest.mark.parametrize("seed", range(4))
def test_any_structure(write, seed):
    rng = random.Random(seed)
    for _ in range(250):
        data = mutated(rng, rng.choice(SEEDS))
        before = copy.deepcopy(data)
        write("spec.json", mutated(rng, SPEC) if rng.random() < 0.3 else SPEC)
        write("sheet.json", mutated(rng, SHEET) if rng.random() < 0.3 else SHEET)
        for read in READERS:
            read_or_refused(read, data)
        assert data == before
        if (document := read_or_refused(load, write("d.json", data))) is not None:
            assert type(document).model_validate(json.loads(dump(document))) == document
            if type(document).__name__ != "Context":
                assert load(document.to_dict()) == document


@pytest.mark.parametrize("seed", range(2))
def test_any_text(write, seed):
    rng = random.Random(seed)
    texts = [writer(data) for data in SEEDS for writer in (json.dumps, yaml.safe_dump)]
    for _ in range(700):
        text = rng.choice(texts)
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(TOKENS) + text[at + rng.choice((0, 1, 9, 999)) :]
        read_or_refused(rng.choice(READERS), write(rng.choice(("d.json", "d.yaml", "d")), text.encode("latin-1")))


@given(content=st.binary(max_size=40))
def test_any_bytes(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any"
    path.write_bytes(content)
    read_or_refused(load, path)


def test_any_damage_to_a_zip(write):
    rng, buffer = random.Random(0), io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in FILES.items():
            archive.writestr(name, content)
    for _ in range(600):
        data = bytearray(buffer.getvalue())
        data[rng.randrange(len(data))] = rng.choice((0, 255, rng.randrange(256)))
        files = read_or_refused(read_bundle_files, write("run.zip", bytes(data)))
        assert files is None or set(files.values()) <= {*FILES.values(), b""}


@settings(max_examples=60)
@given(value=json_values)
def test_both_parsers_agree_with_the_standard_library(tmp_path_factory, value):
    text = json.dumps({"v": value})
    assert json.dumps(parse_json(Text("d", text))[0]) == text
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_text(yaml.safe_dump({"v": value}, default_style='"', sort_keys=False), encoding="utf-8")
    assert json.dumps(read_data(path)) == text
