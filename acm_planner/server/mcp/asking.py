"""Putting a run's one open approval to the person at the client, by MCP's elicitation.

The question and its answer pass between this server and the client's own interface. The model is party to neither.
"""

import secrets
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from acm_planner.server.dispatcher import Dispatcher
from acm_planner.server.mcp.tools import RUN_WAIT_SEC
from acm_planner.views.preview_text import preview_sheet
from acm_planner.views.words import compact, plain
from acm_runtime import RunResult
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents.previews import Preview

NO_FIELDS = {"type": "object", "properties": {}}

_LONGEST_QUESTION = 20_000
_MOST_REMEMBERED = 10_000
_REASON = "In the agent's client."


@dataclass(frozen=True, slots=True)
class Question:
    """`token` is what a client hands back with the answer."""

    token: str
    run_id: str
    task: str
    person: str
    text: str


class Questions:
    """Each approval is put only once, so that polling a run does not nag."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._asked: OrderedDict[tuple[str, str], str] = OrderedDict()
        self._open: dict[str, Question] = {}

    def about(self, result: RunResult, person: str) -> Question | None:
        """None where a role is needed, or where the writes are too many to show each: those go to the inbox."""
        if len(result.waiting) != 1 or (wait := result.waiting[0]).reason != "approval" or wait.roles:
            return None
        if (result.run_id, wait.task) in self._asked or len(text := _in_words(result)) > _LONGEST_QUESTION:
            return None
        question = Question(secrets.token_hex(16), result.run_id, wait.task, person, text)
        self._asked[result.run_id, wait.task], self._open[question.token] = question.token, question
        if len(self._asked) > _MOST_REMEMBERED:
            self._open.pop(self._asked.popitem(last=False)[1], None)
        return question

    async def answer(self, token: str, action: Any, person: str | None) -> RunResult:
        """`accept` approves and `decline` rejects. Anything else leaves the run waiting."""
        question = self._open.pop(token, None)
        if question is None or question.person != person:
            raise AcmError.of("not-waiting", "This answer is to no open question.", "Call get_run.")
        runtime = self._dispatcher.runtime
        if decide := {"accept": runtime.approve, "decline": runtime.reject}.get(action):
            try:
                await decide(question.run_id, question.task, by=question.person, reason=_REASON, roles=[])
            except AcmError as error:
                if error.diagnostics[0].code not in ("already-decided", "not-waiting"):
                    raise
        return await self._dispatcher.report(question.run_id, wait=RUN_WAIT_SEC)


def _in_words(result: RunResult) -> str:
    (wait,) = result.waiting
    if wait.task in result.tasks:
        call = f"{result.tasks[wait.task].capability} {compact(wait.input)}"
        return f"{plain(wait.message)}\n\n{plain(call)}\n\nApprove this call?"
    sheet = preview_sheet(Preview.model_validate(wait.input), in_full=True)
    return f"An agent wants to make these writes.\n\n{sheet.render()}\nApprove them?"
