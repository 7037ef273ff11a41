"""Asking a model for a script, and compiling what it gives."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from acm_planner.compiler import compile_source
from acm_planner.compiler.catalogue import ScriptTools
from acm_planner.llm.exchange import ModelError, Reply, Request
from acm_planner.llm.session import Session
from acm_planner.llm.structured import reply_room
from acm_planner.planning.problem import Problem
from acm_planner.planning.strategies.direct import prompts
from acm_planner.planning.strategies.direct.offers import Offer
from acm_planner.planning.strategies.direct.replies import scripts_in, tools_asked_for
from acm_planner.planning.strategies.direct.trials import Trial
from acm_planner.planning.strategies.trust.review import hold_made_up_values
from acm_schemas.diagnostics import AcmError, Diagnostic
from acm_schemas.documents import Plan, PlanSet
from acm_schemas.json_paths import leaves

_MOST_SEARCHES = 3
_NOTE_TOKENS = 60
_SHORTEST_SECRET = 3


@dataclass(frozen=True, slots=True)
class Attempt:
    """One answer. A script that compiles has `plans`, and may still have faults from its trial."""

    script: str | None = None
    plans: PlanSet | None = None
    faults: Sequence[Diagnostic] = ()
    trial: Trial | None = None


Build = Callable[[str], Attempt]


class Author:
    """It serves one goal."""

    def __init__(self, session: Session, problem: Problem) -> None:
        self.session, self._problem = session, problem
        self._offer = Offer(session, problem)
        self._tools = ScriptTools(problem.contracts.values())
        self._by_tool = True
        self._searches_left = _MOST_SEARCHES

    async def write(self, task: str, earlier: Sequence[Attempt], build: Build) -> list[Attempt]:
        """The scripts of one reply, which repairs the last of `earlier`. Raises `ModelError` where no repair helps."""
        while True:
            try:
                scripts = scripts_in(await self._ask(task, earlier))
            except ModelError as error:
                if error.fault.code != "model-server-error":  # That is how some servers report a malformed tool call.
                    raise
                return self._no_script(error)
            except AcmError as error:
                if type(error) is not AcmError:
                    raise
                return self._no_script(error)
            if query := tools_asked_for(scripts[0]):
                if self._search(query):
                    continue
                hint = "Use the tools shown, and cannot() for what they do not serve."
                return [Attempt(scripts[0], faults=[Diagnostic("no-more-tools", "No other tool fits.", hint)])]
            attempts = [build(script) for script in scripts]
            if not self._shows_more_for(attempts[0]):
                return attempts

    def compile(self, script: str, before: str = "") -> Attempt:
        """`before` is code that the script goes on from. Faults are given at the lines of the script itself."""
        problem = self._problem
        head = self._undeclared(before + script) + before
        try:
            plans = compile_source(head + script, problem.contracts, context=problem.context, goal=problem.goal)
        except AcmError as error:
            errors = (fault for fault in error.diagnostics if fault.severity == "error")
            return Attempt(script, faults=[self._for_the_model(fault, head.count("\n"), script) for fault in errors])
        if not any(isinstance(node, ast.Call) for node in ast.walk(ast.parse(plans.chosen.metadata["source"]))):
            hint = 'Call the tools that serve the goal, or else cannot("why").'
            return Attempt(script, faults=[Diagnostic("no-call", "The script calls nothing.", hint)])
        plan = hold_made_up_values(
            self._completed(plans.chosen), problem.contracts, problem.context.facts, problem.goal
        )
        return Attempt(script, plans.model_copy(update={"plans": [plan]}))

    def note_offer(self) -> None:
        shown, whole = len(self._offer.shown), len(self._problem.contracts)
        if 0 < shown < whole:
            self._problem.notes.append(f"The model was offered the best {shown} of {whole} capabilities.")

    def _no_script(self, error: AcmError) -> list[Attempt]:
        self._by_tool = False  # A model that cannot manage a tool call can often write a block of code.
        return [Attempt(faults=error.diagnostics)]

    async def _ask(self, task: str, earlier: Sequence[Attempt]) -> Reply:
        while True:
            request = await self._request(task, earlier)
            try:
                return await self.session.ask(request)
            except ModelError as error:
                if error.fault.code == "model-rejected" and self._by_tool:
                    self._by_tool = False
                elif error.fault.code != "model-context" or not self._offer.shrink():
                    raise

    async def _request(self, task: str, earlier: Sequence[Attempt]) -> Request:
        """The tools leave room for a repair, so that they stay the same while the server has them cached."""
        model, longest = self.session.model, reply_room(self.session, self.session.model.reply_tokens)

        def request(stubs: str, *lines: str) -> Request:
            return prompts.script_request(stubs, "\n".join(lines), longest, by_tool=self._by_tool)

        lines = [prompts.situation(self._problem), task]
        window = min(model.context_tokens, model.token_budget) - longest
        room = window - request("", *lines).prompt_tokens - _NOTE_TOKENS
        stubs = await self._offer.stubs(room - min(longest // 2, room // 4))
        if self._offer.is_partial:
            lines.insert(0, prompts.partial_note(len(self._offer.shown), self._problem))
        if not earlier:
            return request(stubs, *lines)
        last = earlier[-1]
        full = request(stubs, *lines, *prompts.refusal(len(earlier), last.script, last.faults))
        fits = full.prompt_tokens <= window
        return full if fits else request(stubs, *lines, *prompts.refusal(len(earlier), None, last.faults))

    def _search(self, query: str) -> bool:
        self._searches_left -= 1
        return self._searches_left >= 0 and self._offer.search(query)

    def _shows_more_for(self, attempt: Attempt) -> bool:
        """Whether to ask again, because a model that declined had not seen a tool that may serve."""
        if not self._offer.is_partial:
            return False
        named = (self._tools.by_name.get(name) for name in re.findall(r"([\w.]+)\(", attempt.script or ""))
        if attempt.faults:
            self._offer.add(tool.contract.name for tool in named if tool)
            self._offer.search(" ".join(fault.message for fault in attempt.faults if fault.code == "unknown-name"))
        declined = attempt.plans.chosen.uncovered if attempt.plans else ()
        return bool(declined) and self._search(" ".join(declined))

    def _undeclared(self, script: str) -> str:
        """The declarations of the caller's parameters that the script uses, and leaves undeclared."""
        declarations = prompts.declarations(self._problem.params).items()
        used = [(name, line) for name, line in declarations if re.search(rf"(?<![\w.]){name}\b(?!=[^=])", script)]
        return "".join(f"{line}\n" for name, line in used if not re.search(rf"^{name}\s*:", script, re.MULTILINE))

    def _completed(self, plan: Plan) -> Plan:
        """With the caller's parameters and their constraints, and with the goal's results that it does not give."""
        stated, changes = self._problem.params, dict[str, object]()
        if stated:
            own = {name: {**stated.get(name, {}), **schema} for name, schema in plan.parameters.items()}
            changes["parameters"] = {**stated, **own}
        given = set(map(_letters, plan.outputs))
        if unmet := [name for name in self._problem.goal.acceptance.must_include if _letters(name) not in given]:
            changes["uncovered"] = [*plan.uncovered, *(f"acceptance: {name}" for name in unmet)]
        return plan.model_copy(update=changes)

    def _for_the_model(self, fault: Diagnostic, lines_before: int, script: str) -> Diagnostic:
        """The checker may quote a fact that makes a call or a branch impossible."""
        message, hint, known = fault.message, fault.hint, script + self._problem.goal.intent
        facts = (leaf for _, leaf in leaves(self._problem.context.facts) if not isinstance(leaf, bool | None))
        for value in map(str, facts):
            if len(value) >= _SHORTEST_SECRET and value not in known:
                whole = rf"(?<!\w){re.escape(value)}(?!\w)"
                message, hint = (re.sub(whole, "(a fact)", text) if value in text else text for text in (message, hint))
        line = fault.line - lines_before if fault.line and fault.line > lines_before else None
        return replace(fault, message=message, hint=hint, line=line, path="")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
