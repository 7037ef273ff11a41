"""A bench with a few tools, that runs scripts."""

import textwrap

import pytest

from acm_planner import compile_script
from acm_schemas import AcmError
from tests.runtime.kit import Bench

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
SECRET = {"type": "string", "x-sensitive": True}


def takes(**fields):
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


class Shop(Bench):
    def __init__(self, folder):
        super().__init__(folder)
        self.write("note", input_schema=takes(text=TEXT))

    @property
    def notes(self):
        return [arguments["text"] for name, arguments, _ in self.calls if name == "note"]

    def compile(self, source):
        return compile_script(textwrap.dedent(source), capabilities=[tool.contract for tool in self.tools])

    def start(self, source, **keywords):
        return self.run(self.compile(source), **keywords)

    def refusal(self, verb, *arguments, **keywords):
        with pytest.raises(AcmError) as refused:
            self.do(verb, *arguments, **keywords)
        return next(fault for fault in refused.value.diagnostics if fault.severity == "error")
