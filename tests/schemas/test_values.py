import http.server
import threading

import pytest

from acm_schemas import AcmError
from acm_schemas.values import SchemaValidator, schema_faults

CARD = {
    "type": "object",
    "properties": {"number": {"type": "string", "x-sensitive": True}, "brand": {"default": "visa"}},
    "required": ["number"],
    "additionalProperties": False,
}
ORDER = {
    "type": "object",
    "$defs": {"Card": CARD},
    "properties": {
        "card": {"anyOf": [{"$ref": "#/$defs/Card"}, {"type": "null"}]},
        "spares": {"type": "array", "items": {"$ref": "#/$defs/Card"}},
        "tags": {"type": "array", "default": []},
        "note": {"type": "string", "default": None},
    },
}


def test_every_fault_has_its_own_path():
    validator = SchemaValidator(ORDER)
    assert validator.faults({"card": None}) == []
    assert sorted(validator.faults({"card": {"numbr": "1"}, "spares": [{"number": 1}]})) == [
        ("card.number", "The required field 'number' is missing."),
        ("card.numbr", "The schema has no field 'numbr'."),
        ("spares[0].number", "Expected text, found a number."),
    ]
    assert validator.faults({"card": 3}) == [("card", "Expected an object or null, found a number.")]


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        *(
            ({key: bound}, "hunter2")
            for key, bound in {"enum": ["a"], "const": "a", "pattern": "^a", "not": {}}.items()
        ),
        ({"maxLength": 1}, "hunter2"),
        ({"oneOf": [{}, {}]}, "hunter2"),
        (False, "hunter2"),
        ({"uniqueItems": True}, ["hunter2", "hunter2"]),
        ({"contains": {"const": 1}}, ["hunter2"]),
        ({"prefixItems": [{}], "items": False}, [1, "hunter2"]),
        ({"unevaluatedItems": False}, ["hunter2"]),
        ({"propertyNames": {"maxLength": 1}}, {"hunter2": 1}),
    ],
)
def test_a_message_never_quotes_the_value(schema, value):
    found = SchemaValidator(schema).faults(value)
    assert found
    assert "hunter2" not in str(found)


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "integer"}, 1.0, True),
        ({"multipleOf": 0.01}, 49.99, 49.999),
        ({"type": "string", "format": "email"}, "not checked", 1),
        ({"type": "string", "nullable": True}, None, 1),
        ({"items": [{"type": "string"}]}, ["a", 1], [1]),
        ({"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"pattern": r"^[\w-.]+\_\Z"}, "a-b._", "a b_"),
        ({"pattern": r"^\d-[a-z]$"}, "1-a", "1a"),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}]}, ["a"], [1]),
        ({"$schema": "urn:unknown", "type": "string"}, "a", 1),
    ],
)
def test_schemas_as_tools_write_them(schema, good, bad):
    assert schema_faults(schema) == []
    assert SchemaValidator(schema).faults(good) == []
    assert SchemaValidator(schema).faults(bad)


def test_defaults_reach_through_references_and_leave_the_value_alone():
    value = {"card": {"number": "1"}, "spares": [{"number": "2", "brand": None}]}
    validator = SchemaValidator(ORDER)
    assert validator.with_defaults(value) == {
        "card": {"number": "1", "brand": "visa"},
        "spares": [{"number": "2", "brand": None}],
        "tags": [],
    }
    assert value["card"] == {"number": "1"}
    validator.with_defaults({})["tags"].append("mine")
    assert validator.with_defaults({}) == {"tags": []}


def test_defaults_come_from_the_branch_that_fits():
    branches = [{"properties": {"kind": {"const": kind}, kind: {"default": 1}}} for kind in ("a", "b")]
    assert SchemaValidator({"oneOf": branches}).with_defaults({"kind": "b"}) == {"kind": "b", "b": 1}


def test_a_recursive_schema_ends():
    validator = SchemaValidator({"properties": {"next": {"$ref": "#", "default": {}}, "key": {"x-sensitive": True}}})
    assert validator.with_defaults({}) == {"next": {}}
    assert validator.sensitive_paths({"next": {"key": 1}}) == [("next", "key")]


def test_sensitive_paths():
    value = {"card": {"number": 1, "brand": "visa"}, "spares": [{}, {"number": "2"}]}
    assert SchemaValidator(ORDER).sensitive_paths(value) == [("card", "number"), ("spares", 1, "number")]
    assert SchemaValidator({"x-sensitive": True}).sensitive_paths({"a": 1}) == [()]
    by_pattern = {"patternProperties": {"^pin": {"x-sensitive": True}}, "additionalProperties": {"type": "string"}}
    assert SchemaValidator(by_pattern).sensitive_paths({"pin1": "1", "name": "n"}) == [("pin1",)]
    assert not SchemaValidator({"properties": {"x-sensitive": True}}).has_sensitive


def test_a_reference_to_an_unusual_place_does_not_hide_a_mark():
    schema = {"components": {"Pin": {"x-sensitive": True}}, "properties": {"pin": {"$ref": "#/components/Pin"}}}
    assert SchemaValidator(schema).sensitive_paths({"pin": 1}) == [("pin",)]


@pytest.mark.parametrize(
    ("schema", "path", "words"),
    [
        ({"properties": {"a": {"type": "str"}}}, "properties.a.type", "'string'"),
        ({"properties": {"a": {"required": True}}}, "properties.a.required", "list of names"),
        ({"items": {"$ref": "#/$defs/Absent"}}, "items.$ref", "leads nowhere"),
        ({"$defs": {"Unused": {"$ref": "other.json"}}}, "$defs.Unused.$ref", "nothing is fetched"),
        ({"minimum": "1"}, "minimum", "a number"),
        ({"pattern": "("}, "pattern", "regular expression"),
        ([], "", "a list"),
    ],
)
def test_a_faulty_schema(schema, path, words):
    ((at, message),) = schema_faults(schema)
    assert at == path
    assert words in message
    with pytest.raises(AcmError, match="bad-schema"):
        SchemaValidator(schema)


def test_no_reference_is_fetched(tmp_path):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    (tmp_path / "s.json").write_text("{}")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/s.json"
        for schema in ({"$ref": url}, {"$id": url, "$ref": "t.json"}, {"$ref": (tmp_path / "s.json").as_uri()}):
            assert "nothing is fetched" in schema_faults(schema)[0][1]
        SchemaValidator({"$schema": url, "$id": url, "properties": {"a": {"default": 1}}}).with_defaults({})
        server.shutdown()
    assert asked == []
