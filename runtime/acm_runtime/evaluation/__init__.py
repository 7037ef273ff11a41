"""The pure functions with which every engine, and replay, answers the state machine's questions."""

from collections.abc import Callable
from typing import Any

from acm_runtime.evaluation.binding import bind
from acm_runtime.evaluation.blocks import collect, evaluate_while, list_items, render_outputs
from acm_runtime.evaluation.checks import check_output, conclude, evaluate_guards, read_clock
from acm_runtime.evaluation.computing import compute
from acm_runtime.evaluation.receiving import receive
from acm_runtime.evaluation.requests import policy_request, ruling
from acm_runtime.evaluation.scopes import RunData
from acm_runtime.machine import commands as cmd
from acm_runtime.machine.events import Answer

__all__ = ["RunData", "answer", "policy_request", "ruling"]


_ANSWERS: dict[type[cmd.Question], Callable[[RunData, Any], Answer]] = {
    cmd.EvaluateGuards: evaluate_guards,
    cmd.Bind: bind,
    cmd.CheckOutput: check_output,
    cmd.ReadClock: read_clock,
    cmd.Receive: receive,
    cmd.Compute: compute,
    cmd.ListItems: list_items,
    cmd.EvaluateWhile: evaluate_while,
    cmd.RenderOutputs: render_outputs,
    cmd.Collect: collect,
    cmd.Conclude: conclude,
}


def answer(data: RunData, question: cmd.Question) -> Answer:
    """The event that answers `question`. New values are put in `data.values`."""
    with data.arithmetic():
        return _ANSWERS[type(question)](data, question)
