"""What a run waits for, and commands for a person to copy."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from acm_planner.views.outline import Fact
from acm_planner.views.sheet import Sheet
from acm_planner.views.tallies import in_turns, result_at, round_around
from acm_planner.views.words import clip, compact, count, moment, prose
from acm_runtime.results import RunResult, Waiting
from acm_runtime.spec import PREVIEW
from acm_schemas.documents.plans import BUILTIN_PREFIX
from acm_schemas.documents.previews import Preview

NextCommand = tuple[str, list[str]]  # A remark, which may be empty, and a command's words.

_WAITS_TOLD = 3
_ITEM_WIDTH = 100
_STATES = {
    "approval": "waits for approval",
    "unknown": "may or may not have taken effect",
    "compensation": "could not be undone",
    "timer": "waits for its time",
    "event": "waits for an event",
    "question": "waits for an answer",
}


@dataclass(frozen=True, slots=True)
class WaitReport:
    """A wait in words. `input` is that of the call in question, which for an undo is the undo's."""

    headline: str
    facts: list[Fact]
    input: Any
    is_batch: bool
    preview: Preview | None


def report_of(wait: Waiting, result: RunResult) -> WaitReport:
    task = result_at(result.tasks, wait.task)
    state = _STATES.get(wait.reason, f"waits for {wait.reason}")
    undos = [each.undo for each in ([task, *(task.items or ())] if task else ()) if each.undo]
    undo = next((each for each in undos if each.status != "succeeded" and each.input == wait.input), None)
    facts = []
    if task and (call := undo or task).capability and not call.capability.startswith(BUILTIN_PREFIX):
        facts.append(Fact("call", call.capability + (f", to undo {task.capability}" if undo else "")))
    if task and task.line:
        facts.append(Fact("line", str(task.line)))
    around = round_around(result.tasks, wait.task)
    if around and around.kind == "round" and around.input is not None:
        facts.append(Fact("item", clip(compact(around.input), _ITEM_WIDTH)))
    preview = _preview_in(wait)
    name = "The preview" if preview else f"The undo of {wait.task}" if undo and wait.reason == "approval" else wait.task
    is_batch = bool(task and task.items and not undo and isinstance(wait.input, list))
    shown = None if preview or wait.reason in ("timer", "event", "question") else wait.input
    return WaitReport(f"{name} {state}", [*facts, *_terms(wait)], shown, is_batch, preview)


def _terms(wait: Waiting) -> Iterator[Fact]:
    if wait.message:
        yield Fact("question" if wait.reason == "question" else "why", prose(wait.message))
    if wait.name:
        yield Fact("event", wait.name)
    if wait.schema:
        yield Fact("takes", compact(wait.schema))
    if wait.roles:
        yield Fact("who", " or ".join(wait.roles))
    if wait.until:
        yield Fact("until" if wait.reason == "timer" else "expires", moment(wait.until))


def _preview_in(wait: Waiting) -> Preview | None:
    is_preview = wait.task == PREVIEW and isinstance(wait.input, dict) and wait.input.get("kind") == "Preview"
    return Preview.model_validate(wait.input) if is_preview else None


def first_waits(waits: Sequence[Waiting], most: int = _WAITS_TOLD) -> list[Waiting]:
    """At most `most`, but one for each reason in any case."""
    by_reason: dict[str, list[Waiting]] = {}
    for wait in waits:
        by_reason.setdefault(wait.reason, []).append(wait)
    return list(waits) if len(waits) <= most else in_turns(by_reason.values())[: max(most, len(by_reason))]


def decision_commands(result: RunResult, flags: Sequence[str] = ()) -> Iterator[NextCommand]:
    """How to decide on each wait. Of many, one of each reason stands for the rest."""
    told = first_waits(result.waiting, _WAITS_TOLD if len(result.waiting) <= _WAITS_TOLD else 1)
    for wait in told:
        others = sum(other.reason == wait.reason for other in result.waiting) - 1 if told != result.waiting else 0
        likewise = f" (and likewise {count(others, 'other')})" if others else ""
        yield from commands_for(wait, result.run_id, flags, wait.task + likewise)


def commands_for(wait: Waiting, run_id: str, flags: Sequence[str] = (), name: str = "") -> Iterator[NextCommand]:
    address, name = [run_id, wait.task, *flags], name or wait.task
    role = ["--role", wait.roles[0]] if wait.roles else []
    if wait.reason == "approval":
        yield f"To decide on {name}, one of:", ["acm", "approve", *address, *role]
        yield "", ["acm", "reject", *address, *role]
    elif wait.reason == "question":
        yield f"To answer {name}:", ["acm", "answer", *address, "--value", "JSON"]
    elif wait.reason == "event":
        yield f"To send the event for {name}:", ["acm", "signal", run_id, wait.name or "NAME", *flags, "--data", "JSON"]
    elif wait.reason == "timer":
        remark = f"Once the time of {name} has come, with the run's tools as FILE:"
        yield remark, ["acm", "resume", "--due", "--tools", "FILE", *flags]
    elif wait.reason in ("unknown", "compensation"):
        settle = ["acm", "settle", *address]
        yield f"Find out what became of {name}. If it is done, give its output:", [*settle, "--output", "{}"]
        yield "If it is not, call it again or give it up:", [*settle, "--retry"]
        yield "", [*settle, "--failed"]


def command_line(words: Sequence[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def commands_sheet(commands: Iterable[tuple[str, Sequence[str]]]) -> Sheet:
    """Each command on a line of its own, under its remark if it has one."""
    sheet = Sheet()
    for remark, words in commands:
        if remark:
            sheet.field("", remark)
        sheet.line("  ", (command_line(words), "command"))
    return sheet
