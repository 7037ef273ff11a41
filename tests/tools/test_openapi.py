"""What descriptions say that FastAPI's never do."""

import asyncio
import json
from urllib.parse import unquote

import pytest

from acm_runtime import FatalError
from acm_runtime.tools import read_contracts
from acm_schemas import AcmError
from acm_schemas.reading import as_catalogue
from acm_schemas.values import SchemaValidator
from tests.tools.helpers import SECRET, call, contracts, faults

TEXT = {"type": "string"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def content(schema, media_type="application/json", **more):
    return {"required": True, "content": {media_type: {"schema": schema, **more}}}


@pytest.fixture
def described(tmp_path, api):
    def tool_file(paths, schemas=None, root=None, **entry):
        description = {"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas or {}}, **(root or {})}
        (tmp_path / "api.json").write_text(json.dumps(description))
        return {"openapi": {"api": {"spec": str(tmp_path / "api.json"), "baseUrl": api.url, **entry}}}

    return tool_file


def operation(**fields):
    return {"operationId": "tool", **fields}


@pytest.mark.parametrize(
    ("parameter", "value", "target"),
    [
        ({"in": "query"}, ["a", "b"], "/x?c=a&c=b"),
        ({"in": "query"}, {"r": 1, "g": True}, "/x?r=1&g=true"),
        ({"in": "query"}, None, "/x"),
        ({"in": "query", "explode": False}, ["a", "b"], "/x?c=a,b"),
        ({"in": "query", "style": "pipeDelimited"}, ["a", "b"], "/x?c=a|b"),
        ({"in": "query", "style": "deepObject"}, {"r": {"s": [1]}}, "/x?c[r][s][0]=1"),
        ({"in": "query", "content": {"application/json": {}}}, {"r": 1}, '/x?c={"r": 1}'),
        ({"in": "path"}, [1, 2], "/x/1,2"),
        ({"in": "path", "style": "label", "explode": True}, [1, 2], "/x/.1.2"),
        ({"in": "path", "style": "matrix", "explode": True}, [1, 2], "/x/;c=1;c=2"),
    ],
)
def test_each_style_of_parameter(described, api, parameter, value, target):
    path = "/x/{c}" if parameter["in"] == "path" else "/x"
    call(described({path: {"get": operation(parameters=[{"name": "c", **parameter}])}}), "tool", {"c": value})
    assert unquote(api.seen[0].path) == target


def test_an_input_stays_in_its_segment(described, api):
    tools = described({"/x/{id}/y": {"delete": operation()}}, baseUrl=f"{api.url}/v1/")
    call(tools, "tool", {"id": "a/../?b#${c}"})
    assert api.seen[0].path == "/v1/x/a%2F..%2F%3Fb%23%24%7Bc%7D/y"
    for value in ("..", ""):
        with pytest.raises(FatalError, match="another resource"):
            call(tools, "tool", {"id": value})


def test_arguments_get_names_that_a_script_can_write(described, api):
    names = {"page[size]": "query", "from": "query", "Date<": "query", "Date>": "query", "X-Id": "header"}
    parameters = [{"name": name, "in": place} for name, place in {**names, "X-Tenant": "header"}.items()]
    body = content({"properties": {"id": TEXT, "2fa": TEXT, "a.b": {}}})
    paths = {"/x/{id}": {"parameters": parameters, "post": operation(requestBody=body)}}
    tools = described(paths, headers={"x-tenant": "${env.API_TOKEN}"}, query={"v": 2})
    arguments = ["id", "page_size", "from_", "Date_before", "Date_after", "X_Id", "body_id", "n2fa", "a_b"]
    assert list(contracts(tools)["tool"].input_schema["properties"]) == arguments
    call(tools, "tool", dict(zip(arguments, [*"abcdefgh", None], strict=True)))
    (seen,) = api.seen
    assert unquote(seen.path) == "/x/a?v=2&page[size]=b&from=c&Date<=d&Date>=e"
    assert (seen.headers["X-Id"], seen.headers["x-tenant"], seen.headers["Idempotency-Key"]) == ("f", SECRET, "key-1")
    assert json.loads(seen.body) == {"id": "g", "2fa": "h", "a.b": None}


@pytest.mark.parametrize(
    ("body", "task_input", "sent"),
    [
        (content({"type": "array"}), {"body": [1]}, "[1]"),
        (content({"properties": {"a": TEXT}}), {}, "{}"),
        (content({"properties": {"a": TEXT}}) | {"required": False}, {}, ""),
        (content({"properties": {"a": TEXT}, "additionalProperties": True}), {"b": 1}, '{"b": 1}'),
        (content(TEXT, "text/plain"), {"body": "hello"}, "hello"),
        (
            content(
                {"properties": {"a": {}, "b": {}}},
                "application/x-www-form-urlencoded",
                encoding={"b": {"style": "deepObject"}},
            ),
            {"a": {"k": 1}, "b": {"k": 1}},
            'a={"k":1}&b[k]=1',
        ),
    ],
)
def test_each_kind_of_body(described, api, body, task_input, sent):
    call(described({"/x": {"post": operation(requestBody=body)}}), "tool", task_input)
    assert unquote(api.seen[0].body) == sent


def test_schemas_of_3_0_mean_the_same_in_a_contract(described):
    schemas = {
        "Base": {"properties": {"id": {**TEXT, "readOnly": True}, "pin": {"format": "password", "writeOnly": True}}},
        "Kind": {"type": "string", "enum": ["a"]},
        "User": {
            "allOf": [ref("Base"), {"required": ["id", "pin"]}],
            "properties": {
                "kind": {"allOf": [ref("Kind")], "nullable": True},
                "age": {"type": "integer", "minimum": 0, "exclusiveMinimum": True, "maximum": 2**63 - 1},
                "boss": {**ref("User"), "nullable": True},
            },
        },
    }
    paths = {"/x": {"post": operation(requestBody=content(ref("User")), responses={"201": content(ref("User"))})}}
    contract = contracts(described(paths, schemas))["tool"]
    takes, gives = SchemaValidator(contract.input_schema), SchemaValidator(contract.output_schema)
    assert not takes.faults({"pin": "1", "kind": None, "boss": {"pin": "2", "boss": None}})
    assert all(takes.faults({"pin": "1", **wrong}) for wrong in ({"id": "u"}, {"age": 0}, {"kind": "b"}, {"boss": {}}))
    assert takes.sensitive_paths({"pin": "1", "boss": {"pin": "2"}}) == [("pin",), ("boss", "pin")]
    assert not gives.faults({"id": "u", "boss": {"id": "v"}}) and gives.faults({"id": "u", "boss": {}})


def test_records_that_all_refer_to_one_another_give_a_small_contract(described):
    schemas = {f"R{n}": {"properties": {f"f{k}": ref(f"R{(n * 7 + k) % 300}") for k in range(12)}} for n in range(300)}
    contract = contracts(described({"/x": {"get": operation(responses={"200": content(ref("R0"))})}}, schemas))["tool"]
    assert len(contract.output_schema["properties"]) == 12 and len(json.dumps(contract.output_schema)) < 100_000


def test_references_into_files_beside_it(described, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "a.yaml").write_text("A: {$ref: '#/B'}\nB: {items: {$ref: b.yaml}}")
    (tmp_path / "parts" / "b.yaml").write_text("type: integer")
    tools = described({"/x": {"get": operation(responses={"200": content({"$ref": "parts/a.yaml#/A"})})}})
    assert contracts(tools)["tool"].output_schema == {"items": {"type": "integer"}}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"requestBody": content(TEXT, "application/xml")}, "its body is application/xml"),
        ({"requestBody": content(ref("Absent"))}, "leads nowhere"),
        ({"requestBody": content({"$ref": "../other.json"})}, "outside the description's folder"),
        ({"requestBody": {"$ref": "#/paths/~1odd/post/requestBody"}}, "leads back to itself"),
        ({"requestBody": content({"type": "file"})}, "type"),
        ({"parameters": [{"name": "a", "in": "formData"}]}, "formData"),
        ({"responses": 3}, "an object is expected"),
    ],
)
def test_an_operation_that_cannot_be_served_is_skipped_with_a_warning(described, caplog, fields, words):
    assert list(contracts(described({"/odd": {"post": fields}, "/a-b/{id}": {"get": {}}}))) == ["get_a_b_id"]
    assert "post_odd (POST /odd) is skipped" in caplog.text and words in caplog.text


def test_names_filters_and_overrides(described):
    paths = {f"/{n}": {"post": {"operationId": name}} for n, name in enumerate(["pets/find", "pets.add", "a", "a"])}
    assert list(contracts(described(paths))) == ["pets_find", "pets.add", "a", "post_3"]
    tools = {"pets/find": {"sideEffects": False}, "pets.add": {"name": "adopt", "approval": True}}
    found = contracts(described(paths, includeTools=["pets*"], prefix="x_", tools=tools))
    assert [(c.name, c.side_effects, c.approval) for c in found.values()] == [
        ("x_pets_find", False, False),
        ("adopt", True, True),
    ]


def test_the_stated_server_serves_when_there_is_no_base_url(described, api):
    servers = [{"url": api.url + "/{version}", "variables": {"version": {"default": "v2"}}}]
    call(described({"/x": {"get": operation()}}, root={"servers": servers}, baseUrl=None), "tool")
    assert api.seen[0].path == "/v2/x"


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"root": {"swagger": "2.0"}}, "bad-openapi"),
        ({"spec": "http://127.0.0.1/openapi.json"}, "bad-openapi"),
        ({"baseUrl": None}, "bad-url"),
        ({"baseUrl": "localhost"}, "bad-url"),
        ({"baseUrl": "${input.host}"}, "unknown-root"),
        ({"headers": {"Key": "${env.UNSET_NAME}"}}, "missing-env"),
        ({"tools": {"toll": {"approval": True}}}, "unknown-tool"),
        ({"excludeTools": ["*"]}, "no-tools"),
    ],
)
def test_faults_in_an_entry(described, changes, code):
    assert [fault.code for fault in faults(described({"/x": {"get": operation()}}, **changes))] == [code]


def test_contracts_need_no_secret_and_no_server(described):
    tools = described({"/x": {"get": operation()}}, baseUrl="${env.UNSET_URL}", headers={"Key": "${env.UNSET_NAME}"})
    assert list(contracts(tools)) == ["tool"]


@pytest.mark.parametrize("version", ["openapi: 3.0.3", "openapi: 3.1", "swagger: '2.0'"])
@pytest.mark.parametrize("read", [as_catalogue, lambda file: asyncio.run(read_contracts(file))])
def test_a_description_given_in_place_of_its_tool_file_is_told_so(tmp_path, version, read):
    (tmp_path / "api.yaml").write_text(f"{version}\ninfo: {{title: Shop}}\npaths: {{}}\n")
    with pytest.raises(AcmError) as error:
        read(tmp_path / "api.yaml")
    assert [(fault.code, "spec: FILE" in fault.hint) for fault in error.value.diagnostics] == [("wrong-document", True)]
