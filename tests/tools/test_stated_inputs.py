import json
import sys

from acm_runtime import run
from tests.tools.helpers import one_task

CHANGES = {"type": "object", "properties": {"name": {}, "active": {"default": True}}}
SCHEMA = {"type": "object", "properties": {"changes": CHANGES, "team": {"default": "main"}, "notify": {"default": 1}}}
GIVEN = {"changes": {"name": "New"}}


def test_an_endpoint_is_sent_only_the_defaults_that_its_templates_need(api):
    tools = {"http": {"put": {"method": "POST", "url": api.url + "/${input.team}", "inputSchema": SCHEMA}}}
    assert run(one_task("put", GIVEN), tools=tools, store=None).status == "succeeded"
    assert (api.seen[0].path, json.loads(api.seen[0].body)) == ("/main", GIVEN)


def test_a_command_is_sent_only_what_was_stated():
    echo = [sys.executable, "-c", "print(input())"]
    stdin = {"changes": "${input.changes}", "notify": "${input?.notify}"}
    tools = {"commands": {"put": {"command": echo, "stdin": stdin, "inputSchema": SCHEMA}}}
    assert json.loads(run(one_task("put", GIVEN), tools=tools, store=None).tasks["t1"].output["stdout"]) == GIVEN
