"""Servers and settings files as they are found, which is not always as the protocol has them."""

import json
import sys

import pytest

from acm_runtime import FatalError, run
from acm_runtime.tools.failures import CallError
from acm_runtime.tools.mcp.results import OutputReader
from acm_runtime.tools.schema_repair import mended
from acm_schemas.diagnostics import AcmError
from acm_schemas.reading import as_document
from acm_schemas.tool_files import ToolFile
from tests.tools import raw_server
from tests.tools.helpers import SECRET, call, contracts, invoke, one_task
from tests.tools.test_mcp import raw, server, with_tools

CASE = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}


def listing(*tools, **fields):
    return raw(env={"TOOLS": json.dumps(tools)}, **fields)


def texts(*words):
    return {"content": [{"type": "text", "text": text} for text in words]}


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({}, "waiting"),
        ({"errorsChangeNothing": True}, "failed"),
        ({"tools": {"refuse": {"errorsChangeNothing": True}}}, "failed"),
        ({"tools": {"refuse": {"errorsChangeNothing": False}}, "errorsChangeNothing": True}, "waiting"),
        ({"tools": {"refuse": {"sideEffects": False}}}, "failed"),
    ],
)
def test_an_error_of_a_write_leaves_its_effect_unknown(fields, status):
    assert run(one_task("refuse"), tools=raw(**fields), store=None).status == status


def test_a_call_has_a_time_limit():
    with pytest.raises(CallError, match=r"within 0\.1 s"):
        call(raw(tools={"hang": {"callTimeoutSec": 0.1}}), "hang")


def test_an_odd_tool_costs_no_other(caplog):
    found = contracts(
        listing(
            {"name": "plain", "inputSchema": {"type": "object"}},
            {"name": "plain", "description": "Again."},
            {"name": "rootless", "inputSchema": {"anyOf": [CASE]}, "outputSchema": {"type": "array"}},
            {"name": "bare", "description": None, "annotations": [], "icons": 3},
            {"name": "slips", "inputSchema": {"properties": {"a": {"description": None, "examples": "x"}}}},
            {"name": "broken", "inputSchema": {"$ref": "#/nowhere"}},
            {"name": "restated", "inputSchema": "text"},
            {"name": "unwanted", "inputSchema": 3},
            {"description": "No name."},
            "junk",
            tools={"restated": {"inputSchema": CASE}},
            excludeTools=["unwanted"],
            trusted=True,
        )
    )
    assert list(found) == ["plain", "rootless", "bare", "slips", "restated"]
    assert found["slips"].input_schema == {"properties": {"a": {"examples": ["x"]}}}
    assert all(words in caplog.text for words in ("'broken', which is left out", "no name", "two tools named 'plain'"))
    assert "unwanted" not in caplog.text


def test_odd_results_and_errors_are_kept():
    async def scenario(toolbox):
        odd = {"content": [{"type": "hologram"}, {"type": "text", "text": "done"}], "isError": None}
        assert (await invoke(toolbox, "say", {"result": odd}))["text"] == "done"
        assert await invoke(toolbox, "say", {"result": {"structuredContent": [2**64]}}) == [2**64]
        with pytest.raises(FatalError, match=r'No\. {"field": "id"}'):
            await invoke(toolbox, "say", {"error": {"code": -32602, "message": "No.", "data": {"field": "id"}}})

    with_tools(listing({"name": "say"}), scenario)


def test_json_as_text_meets_the_stated_schema():
    tools = listing({"name": "say"}, tools={"say": {"outputSchema": CASE}})
    result = run(one_task("say", {"result": texts('{"number": 7}')}), tools=tools, store=None)
    assert (result.status, result.tasks["t1"].output) == ("succeeded", {"number": 7})


@pytest.mark.parametrize(
    ("schema", "result", "output"),
    [
        (CASE, texts("Opened.", '{"number": 7}'), {"number": 7}),
        (CASE, texts('```json\n{"number": 7}\n```'), {"number": 7}),
        (CASE, texts('{"number": 7}') | {"structuredContent": {"result": '{"number": 7}'}}, {"number": 7}),
        (CASE, texts('{"id": 7}'), {"id": 7}),
        ({"type": "array"}, texts("1", "2"), [1, 2]),
        ({"type": "array"}, texts("[1]"), [1]),
        ({"type": "array"}, texts(), []),
        ({"type": "string"}, texts("7"), "7"),
        ({"properties": {"text": {"type": "string"}}}, texts("{}"), {"text": "{}", **texts("{}")}),
        ({}, texts("{}"), {"text": "{}", **texts("{}")}),
    ],
)
def test_the_reading_that_fits_the_schema_is_the_output(schema, result, output):
    assert OutputReader(schema).read(result) == output


@pytest.mark.parametrize(
    ("slipped", "meant"),
    [
        ({"type": "Int", "title": 3, "enum": None, "default": None}, {"type": "integer", "default": None}),
        ({"properties": [], "required": None}, {"properties": {}}),
        ({"properties": {"a": {"required": True}}}, {"properties": {"a": {}}, "required": ["a"]}),
        ({"required": ["a", "a"], "minLength": "2", "pattern": "(?<"}, {"required": ["a"], "minLength": 2}),
    ],
)
def test_harmless_slips_in_a_schema(slipped, meant):
    assert mended(slipped) == meant


NOTES = {"command": "notes", "args": ["-v"]}


@pytest.mark.parametrize(
    "settings",
    [
        {"notes": NOTES},
        {"mcpServers": {"notes": NOTES | {"name": "My notes", "isActive": True, "url": "", "env": {"A": None}}}},
        {"editor.fontSize": 12, "mcp": {"inputs": [], "servers": {"notes": NOTES | {"gallery": True}}}},
        {"theme": "dark", "mcp": {"allowed": ["notes"]}, "mcpServers": {"notes": NOTES | {"env": None}}},
        {"name": "mine", "schema": "v1", "mcpServers": [{"name": "notes", **NOTES}]},
        {"context_servers": {"notes": {"source": "custom", "command": {"path": "notes", "args": ["-v"]}}}},
        {"mcp": {"notes": {"type": "local", "command": ["notes", "-v"], "enabled": True, "environment": {}}}},
        {"mcpServers": {"notes": {"transport": {"type": "stdio", **NOTES}}, "off": {"enabled": False, "odd": 1}}},
    ],
)
def test_each_client_s_settings_name_the_same_server(settings):
    servers = as_document(ToolFile, settings).mcp_servers
    assert [(name, s.command, s.args, s.url) for name, s in servers.items() if not s.disabled] == [
        ("notes", "notes", ["-v"], None)
    ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (server(**NOTES, excludeTool=["drop"]), "excludeTools"),
        (server(**NOTES) | {"tools": {"drop": {"approval": True}}}, "no field 'tools'"),
        (server(**NOTES) | {"comands": {}}, "commands"),
        (server(**NOTES, envFile=".env"), "'envFile' is not read"),
    ],
)
def test_a_setting_that_would_be_lost_is_refused(settings, words):
    with pytest.raises(AcmError, match=words):
        as_document(ToolFile, settings)


@pytest.mark.parametrize("variable", ["$API_TOKEN", "{env:API_TOKEN}", "${input:api-token}"])
def test_a_command_line_and_other_clients_variables(variable):
    tools = server(command=f'"{sys.executable}" "{raw_server.__file__}" x', env={"TOKEN": variable})
    assert call(tools, "leak")["text"] == f"token={SECRET} argv=['x']"
