"""The five tools that an agent is offered."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import Field

from acm_planner.compiler import language_in_brief
from acm_planner.compiler.stubs import stubs
from acm_planner.planning.english.frontend import Index, shortlist
from acm_planner.server.dispatcher import BRIEF_WAIT_SEC, Dispatcher
from acm_planner.server.mcp.replies import Json, faults, preview_reply, shortened
from acm_runtime import RunResult
from acm_runtime.stores.offloading import off_loop
from acm_schemas.diagnostics import AcmError, UsageError, kind_in_words, near_matches
from acm_schemas.documents import Catalogue, Document
from acm_schemas.reading import as_document

INSTRUCTIONS = (
    "You reach this server's tools only by writing a short Python script. Call list_capabilities for the language and "
    "the tools, preview_plan to see the writes that a script would make, and run_plan to run it. A script that only "
    "reads runs at once. You cannot approve writes."
)
RUN_WAIT_SEC = 4 * BRIEF_WAIT_SEC

_ROOM_FOR_STUBS = 24_000
_ROOM_FOR_NAMES = 4_000
_MOST_MATCHES = 12


class Query(Document):
    query: str = Field(default="", description="What you want to do, in words. Needed only if there are many tools.")


class Script(Document):
    script: str = Field(description="Python source, in the language that list_capabilities describes.")


class ScriptWithParams(Script):
    params: dict[str, Any] | None = Field(default=None, description="The values of the script's parameters.")


class Submission(ScriptWithParams):
    key: str | None = Field(
        default=None,
        description="The same key gives the same run. Without one, a script that writes runs only once.",
    )


class RunName(Document):
    run_id: str = Field(description="The runId that run_plan gave, or its key.")


@dataclass(frozen=True, slots=True)
class Offer:
    name: str
    description: str
    takes: type[Document]
    only_reads: bool

    def to_dict(self) -> Json:
        schema = self.takes.model_json_schema()
        for part in (schema, *schema["properties"].values()):
            part.pop("title", None)
        hints = {"readOnlyHint": self.only_reads}
        return {"name": self.name, "description": self.description, "inputSchema": schema, "annotations": hints}


OFFERS = {
    offer.name: offer
    for offer in (
        Offer("list_capabilities", "The script language in brief, and the tools as stubs. Call it first.", Query, True),
        Offer("check_plan", "Compile a script, and list its faults by line. No tool is called.", Script, True),
        Offer("preview_plan", "Make a script's reads, and list the writes that it would make.", ScriptWithParams, True),
        Offer("run_plan", "Run a script. If it writes, it may first wait for a person's approval.", Submission, False),
        Offer("get_run", "How a run stands, after acting on any decision that a person has made.", RunName, False),
    )
}


class AgentTools:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    async def call(self, name: str, arguments: Json, caller: str) -> Json | RunResult | str:
        """Raises AcmError with every fault."""
        if name not in OFFERS:
            hint = f"Other tools are called only from a script. {near_matches(name, OFFERS)}"
            raise UsageError.of("unknown-tool", f"There is no tool {name!r}.", hint)
        serve: Callable[[Any, str], Awaitable[Json | RunResult | str]] = getattr(self, f"_{name}")
        return await serve(as_document(OFFERS[name].takes, arguments), caller)

    async def _list_capabilities(self, asked: Query, _: str) -> str:
        return await off_loop(self._describe, asked.query)

    async def _check_plan(self, given: Script, _: str) -> Json:
        try:
            _plans, warnings = await self._dispatcher.compile(given.script)
        except AcmError as error:
            return {"valid": False, "diagnostics": faults(error.diagnostics), "next": "Mend these, and check it again."}
        return {"valid": True, "diagnostics": faults(warnings), "next": "Call preview_plan or run_plan."}

    async def _preview_plan(self, given: ScriptWithParams, _: str) -> Json:
        plans, warnings = await self._dispatcher.compile(given.script)
        reply = await off_loop(preview_reply, await self._dispatcher.preview(plans, given.params))
        advice = "Nothing was changed. If these writes are what the user wants, call run_plan with the same script."
        return reply | {"diagnostics": faults(warnings), "next": advice}

    async def _run_plan(self, given: Submission, caller: str) -> RunResult:
        plans, _ = await self._dispatcher.compile(given.script)
        return await self._dispatcher.submit(plans, given.params, requester=caller, key=given.key, wait=RUN_WAIT_SEC)

    async def _get_run(self, given: RunName, _: str) -> RunResult:
        return await self._dispatcher.report(given.run_id, wait=RUN_WAIT_SEC)

    def _describe(self, query: str) -> str:
        """Every stub if they all fit, since a tool that the words miss may be the one that is needed."""
        contracts, context = self._dispatcher.contracts, self._dispatcher.context
        facts = [f"facts.{name}: {kind_in_words(value)}" for name, value in (context.facts if context else {}).items()]
        shown, parts = stubs(contracts), [language_in_brief()]
        if facts:
            parts.append("\n".join(["Facts:", *shortened(facts, _ROOM_FOR_NAMES)]))
        if len(shown) <= _ROOM_FOR_STUBS:
            return "\n\n".join([*parts, f"```python\n{shown}```"])
        named = [contract for contract in contracts if contract.name in query.replace(",", " ").split()]
        best = list(dict.fromkeys(one.name for one in (*named, *shortlist(self._index, query, _MOST_MATCHES))))
        while len(shown := stubs(contracts, only=best)) > _ROOM_FOR_STUBS and len(best) > 1:
            best.pop()
        others = shortened([contract.name for contract in contracts if contract.name not in best], _ROOM_FOR_NAMES)
        rest = f"For other tools, call again with other words or with their names: {', '.join(others)}"
        return "\n\n".join([*parts, f"```python\n{shown}```", rest])

    @cached_property
    def _index(self) -> Index:
        return Index(Catalogue(capabilities=self._dispatcher.contracts))
