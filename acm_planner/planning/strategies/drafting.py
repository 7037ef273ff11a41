"""Asking a model for a draft through the `emit_plan` tool, with as many capabilities as its context holds."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from acm_planner.llm import ModelError
from acm_planner.llm.exchange import Request
from acm_planner.llm.session import Session
from acm_planner.llm.structured import ask_checked, reply_room
from acm_planner.planning.english.frontend import shortlist
from acm_planner.planning.hardening import harden
from acm_planner.planning.problem import Problem
from acm_planner.planning.strategies.advisor import similarities
from acm_planner.planning.strategies.describing import known_values, lessons, signature
from acm_planner.planning.strategies.drafts import DRAFT_SCHEMA, TOOL, draft_grammar
from acm_planner.planning.vetting import check
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import Capability, Plan

T = TypeVar("T")

_MOST_OFFERED = 32
_SYSTEM = """\
You write a plan that meets a goal, and submit it with one call of emit_plan. A plan has one task for each thing that \
the goal asks for, and no other. An input is a value from the goal, a fact, or an earlier task's output. If the goal \
sets a condition on a task, put it in "when". "after" lists tasks that must end first; \
with "join": "any", one of them is enough.

Example
Capabilities:
get_stock(shop: string, item: string) -> sku, left. Count an item.
close_shop(shop: string) -> closed. Close a shop.
order_item(sku: string, count: integer) -> receipt. Order more.
Facts: ${context.facts.shop}
Goal: Check the stock of lamps, and order 20 if fewer than 5 are left.
Call: {"name": "emit_plan", "arguments": {"tasks": [\
{"id": "t1", "capability": "get_stock", "input": {"shop": "${context.facts.shop}", "item": "lamps"}}, \
{"id": "t2", "capability": "order_item", "input": {"sku": "${outputs.t1.sku}", "count": 20}, \
"when": "outputs.t1.left < 5"}]}}"""


def draft_request(session: Session, offered: Sequence[Capability], known: str, task: str) -> Request:
    """The capabilities come first: servers cache a prompt's beginning, and many goals share them."""
    prompt = "\n".join(["Capabilities:", *map(signature, offered), f"Facts: {known}", task])
    room = reply_room(session, session.model.reply_tokens)
    return Request(TOOL, _SYSTEM, prompt, room, DRAFT_SCHEMA, "tool", draft_grammar(offered))


async def ask_for_draft(session: Session, problem: Problem, task: str, read: Callable[[list[Any]], T]) -> T:
    """`task` ends the prompt. When that is too long for the model, fewer capabilities are offered."""
    known = known_values(problem.context.facts, problem.params)
    task = "\n".join([*lessons(problem.context), task])
    *larger, smallest = _offers(problem, await _by_relevance(session, problem))
    for offered in larger:
        request = draft_request(session, offered, known, task)
        if request.prompt_tokens + request.max_tokens > session.model.context_tokens:
            continue
        try:
            answer = await ask_checked(session, request, read)
        except ModelError as error:
            if error.fault.code != "model-context":
                raise
        else:
            break
    else:
        offered = smallest
        answer = await ask_checked(session, draft_request(session, offered, known, task), read)
    if len(offered) < len(problem.contracts):
        note = f"The model was offered the best {len(offered)} of {len(problem.contracts)} capabilities."
        problem.notes += [] if note in problem.notes else [note]
    return answer


def require_valid(plan: Plan, problem: Problem) -> None:
    """The check that every candidate meets in the end, made while the model can still repair."""
    diagnostics = check(harden(plan, problem), problem)
    if errors := [fault for fault in diagnostics if fault.severity == "error"]:
        raise AcmError(errors)


def _offers(problem: Problem, ranked: Sequence[str]) -> Iterator[list[Capability]]:
    """Ever shorter lists, down to one capability for each request. Each keeps the catalogue's order."""
    count = min(len(problem.contracts), _MOST_OFFERED)
    least = min(count, max(len(problem.english.requests), 2))
    while True:
        names = set(ranked[:count])
        yield [contract for name, contract in problem.contracts.items() if name in names]
        if count <= least:
            return
        count = max(least, count * 2 // 3)


async def _by_relevance(session: Session, problem: Problem) -> list[str]:
    """Each request's best matches go first, so that a long request cannot crowd out a short one."""
    best = [name for request in problem.english.requests for name in list(request.options)[:1]]
    nearest = [name for near in await similarities(session, problem) for name in list(near)[:2]]
    shortlisted = [capability.name for capability in shortlist(problem.index, problem.goal.intent, _MOST_OFFERED)]
    return list(dict.fromkeys([*best, *nearest, *shortlisted, *problem.contracts]))
