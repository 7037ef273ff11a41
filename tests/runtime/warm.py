"""Imported by the server that children are forked from, so that none of them has to do this again."""

import pydantic_monty

from acm_runtime.api import service
from acm_runtime.machine import commands
from acm_runtime.machine.state import _adapter
from acm_runtime.sandbox.workers import prelude
from acm_schemas.tracing import span
from tests.runtime import crashing_script

__all__ = ["crashing_script", "pydantic_monty", "service"]

prelude()
crashing_script.compiled(crashing_script.NESTED)
_adapter(commands.AwaitPerson)
with span("warm"):
    pass
