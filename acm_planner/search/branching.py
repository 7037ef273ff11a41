"""Branch search: thoughts that act. The chosen call really runs, so only read-only tools are offered."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from acm_planner.search.branch_policy import BranchPolicy
from acm_planner.search.decisions import Act, Agent, Branch, Decision, Evidence, Final, Situation, Verifier, Wait
from acm_planner.search.environment import blaming
from acm_planner.search.options import BranchConfig, config_or_default
from acm_planner.search.results import outline
from acm_planner.search.thoughts import Thought, checked_score
from acm_planner.search.waiting import awaited, blocking_form
from acm_schemas.diagnostics import UsageError
from acm_schemas.events import OnEvent, emit

BranchStop = Literal["answered", "waiting", "exhausted", "iterations", "time_limit"]

_REJECTIONS_SHOWN = 8


@dataclass(frozen=True, slots=True, kw_only=True)
class BranchResult:
    """To go on after `waiting`, search again with `evidence` and what the person supplied."""

    stop_reason: BranchStop
    answer: str | None
    waiting_for: str | None
    evidence: list[Evidence]
    calls: list[Act]
    iterations: int
    backtracks: int
    _root: Thought = field(compare=False, repr=False)

    def tree(self, depth: int = 50, width: int = 50) -> dict[str, Any]:
        return outline(self._root, depth, width)


async def branch_search_async(
    question: str,
    config: BranchConfig | None = None,
    *,
    agent: Agent,
    tools: Iterable[Callable[..., Any]],
    verifier: Verifier | None = None,
    policy: BranchPolicy | None = None,
    evidence: Iterable[Evidence] = (),
    on_event: OnEvent | None = None,
) -> BranchResult:
    """Answer `question` by letting `agent` call `tools`: functions with a `contract`, of which writes are withheld."""
    return await _Explorer(question, config, agent, tools, verifier, policy, evidence, on_event).run()


branch_search = blocking_form(branch_search_async)


class _Explorer:
    """Evidence outlives backtracking: what a read has shown stays true on every branch."""

    def __init__(
        self,
        question: str,
        config: BranchConfig | None,
        agent: Agent,
        tools: Iterable[Callable[..., Any]],
        verifier: Verifier | None,
        policy: BranchPolicy | None,
        evidence: Iterable[Evidence],
        on_event: OnEvent | None,
    ) -> None:
        self._question, self._agent, self._verifier, self._on_event = question, agent, verifier, on_event
        self._config = config_or_default(config, BranchConfig)
        self._policy = policy or BranchPolicy()
        self._tools = _read_only(tools)
        self._evidence = deque(evidence, maxlen=self._config.max_evidence)
        self._rejected: dict[str, str] = {}
        self._chosen: Counter[str] = Counter()
        self._frontier: list[Thought] = []
        self._root = self._current = Thought(status="selected")
        self._calls: list[Act] = []
        self._answer: str | None = None
        self._waiting_for: str | None = None
        self._iterations = self._backtracks = 0

    async def run(self) -> BranchResult:
        import asyncio

        emit(self._on_event, "BRANCH_SEARCH_STARTED", question=self._question, tools=list(self._tools))
        reason: BranchStop | None = None
        try:
            async with asyncio.timeout(self._config.time_limit_sec):
                while not reason:
                    await asyncio.sleep(0)  # Lets the time limit interrupt functions that never wait.
                    reason = await self._iterate() if self._iterations < self._config.iterations else "iterations"
        except TimeoutError:
            reason = "time_limit"
        result = BranchResult(
            stop_reason=reason,
            answer=self._answer,
            waiting_for=self._waiting_for,
            evidence=list(self._evidence),
            calls=self._calls,
            iterations=self._iterations,
            backtracks=self._backtracks,
            _root=self._root,
        )
        emit(self._on_event, "BRANCH_SEARCH_COMPLETE", stopReason=reason, answer=self._answer, tree=result.tree())
        return result

    async def _iterate(self) -> BranchStop | None:
        self._iterations += 1
        situation = self._situation()
        with blaming("agent"):
            decision: Decision = await awaited(self._agent(situation))
            if isinstance(decision, Wait):
                self._waiting_for = decision.reason
                return "waiting"
            _check_decision(decision)
        known = set(self._rejected)
        survivors = await self._weigh(self._policy.expand(decision), situation)
        if survivors:
            choice = self._policy.select(survivors)
            self._set_aside([thought for thought in survivors if thought is not choice])
        elif self._frontier:
            choice = self._backtrack()
        else:
            # An agent that has been told something new may yet think of something else.
            return "exhausted" if known == set(self._rejected) else None
        while not await self._take(choice) and self._frontier:
            choice = self._backtrack()
        return None if self._answer is None else "answered"

    def _situation(self) -> Situation:
        tools = {name: _described(tool.contract) for name, tool in self._tools.items()}
        rejected = dict(list(self._rejected.items())[-_REJECTIONS_SHOWN:])
        return Situation(self._question, tools, list(self._evidence), rejected)

    async def _weigh(self, candidates: list[Act | Final], situation: Situation) -> list[Thought]:
        thoughts = [Thought(candidate, self._current, self._current.depth + 1) for candidate in candidates]
        self._current.adopt(thoughts)
        allowed = []
        for thought in thoughts:
            if isinstance(thought.content, Act) and thought.content.tool not in self._tools:
                self._prune(thought, "there is no such read-only tool")
                continue
            part = "verifier" if self._verifier else "agent"
            with blaming(part):
                score = self._verifier(situation, thought.content) if self._verifier else thought.content.score
                thought.score = checked_score(await awaited(score), thought, part)
            thought.value, thought.status = self._policy.score(thought, self._chosen), "evaluated"
            allowed.append(thought)
        survivors = self._policy.prune(allowed)
        for thought in allowed:
            if thought not in survivors:
                self._prune(thought, f"it scored {thought.score:.2f}")
        return survivors

    def _prune(self, thought: Thought, reason: str) -> None:
        thought.status = "pruned"
        self._rejected[str(thought.content)] = reason
        emit(self._on_event, "BRANCH_PRUNED", candidate=str(thought.content), reason=reason)

    def _set_aside(self, thoughts: list[Thought]) -> None:
        latest = {str(thought.content): thought for thought in (*self._frontier, *thoughts)}
        self._frontier = sorted(latest.values(), key=lambda thought: -thought.value)[: self._policy.frontier]

    def _backtrack(self) -> Thought:
        choice = self._policy.backtrack(self._frontier)
        self._backtracks += 1
        emit(self._on_event, "BRANCH_BACKTRACKED", to=str(choice.content), depth=choice.depth)
        return choice

    async def _take(self, thought: Thought) -> bool:
        """Give the answer or make the call, and tell whether that worked."""
        name = str(thought.content)
        thought.status, self._current = "selected", thought
        self._chosen[name] += 1
        self._frontier = [other for other in self._frontier if str(other.content) != name]
        emit(self._on_event, "BRANCH_SELECTED", candidate=name, score=thought.value, depth=thought.depth)
        if isinstance(thought.content, Final):
            self._answer = thought.content.answer
            return True
        self._calls.append(thought.content)
        found = await self._call(thought.content)
        if found in self._evidence:
            self._evidence.remove(found)
        self._evidence.append(found)
        return not found.failed

    async def _call(self, act: Act) -> Evidence:
        from acm_schemas.values import SchemaValidator

        tool, room = self._tools[act.tool], self._config.max_evidence_chars
        if faults := SchemaValidator(tool.contract.input_schema).faults(dict(act.input)):
            return Evidence(str(act), " ".join(f"{path}: {message}" for path, message in faults)[:room], failed=True)
        try:
            value = await awaited(tool(**act.input))
        except Exception as error:  # A failed read is something to learn from, and it is shown as failed.
            return Evidence(str(act), f"{type(error).__name__}: {error}"[:room], failed=True)
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        return Evidence(str(act), text if len(text) <= room else f"{text[:room]} [cut]")


def _check_decision(decision: object) -> None:
    for each in decision.candidates if isinstance(decision, Branch) else [decision]:
        if not (isinstance(each, Final) or (isinstance(each, Act) and isinstance(each.input, Mapping))):
            raise TypeError(f"{each!r:.80} is not an Act(tool, {{...}}), a Final, a Wait or a Branch")


def _read_only(tools: Iterable[Any]) -> dict[str, Any]:
    offered = {}
    for tool in tools:
        if not hasattr(tool, "contract"):
            message = f"Nothing says whether {getattr(tool, '__name__', tool)!r} only reads."
            raise UsageError.of("bad-tool", message, "Decorate it with @capability(side_effects=False).")
        if not tool.contract.side_effects and not tool.contract.approval and not tool.contract.requires:
            offered[tool.contract.name] = tool
    return offered


def _described(contract: Any) -> str:
    return f"{contract.description} Input: {json.dumps(contract.input_schema.get('properties', {}))}".strip()
