"""The pure functions with which every engine, and replay, answers the state machine's questions."""

from acm_runtime.answers.binding import bind
from acm_runtime.answers.evaluation import check_output, collect, conclude, evaluate_guards
from acm_runtime.answers.requests import policy_request, ruling
from acm_runtime.answers.scopes import RunData
from acm_runtime.machine import commands as cmd
from acm_runtime.machine.events import Answer

__all__ = ["RunData", "answer", "policy_request", "ruling"]


def answer(data: RunData, question: cmd.Question) -> Answer:
    """The event that answers `question`. New values are put in `data.values`."""
    match question:
        case cmd.Bind():
            return bind(data, question)
        case cmd.CheckOutput():
            return check_output(data, question)
        case cmd.EvaluateGuards():
            return evaluate_guards(data, question)
        case cmd.Collect():
            return collect(data, question)
        case _:
            return conclude(data, question)
