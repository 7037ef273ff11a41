"""The functions of the script language that a sandbox cannot serve, and the call of the runtime that each becomes."""

from dataclasses import dataclass

from acm_planner.compiler.language import EXIT
from acm_schemas.builtin_calls import ASK, CANNOT, LLM, NOW, SLEEP, WAIT_FOR


@dataclass(frozen=True)
class RuntimeCall:
    """`parameters` are in positional order. Those of the contract's input go into the task.

    One named `type` is a type as a script writes it, and becomes the task's `outputSchema`. `result` is the function's
    value: Python over `OUTPUT` and the other parameters, in capitals. With `takes_other_fields`, a record of that type
    may hold more than it names, as a webhook's does.
    """

    capability: str
    parameters: tuple[str, ...] = ()
    result: str = "OUTPUT"
    takes_other_fields: bool = False


_NAIVE = "OUTPUT.replace(tzinfo=None)"
_IN_ZONE = f"{_NAIVE} if TZ is None else OUTPUT.astimezone(TZ)"

RUNTIME_CALLS = {
    "now": RuntimeCall(NOW),
    "datetime.date.today": RuntimeCall(NOW, result="OUTPUT.date()"),
    "datetime.datetime.now": RuntimeCall(NOW, ("tz",), _IN_ZONE),
    "datetime.datetime.today": RuntimeCall(NOW, result=_NAIVE),
    "datetime.datetime.utcnow": RuntimeCall(NOW, result=_NAIVE),
    "time.time": RuntimeCall(NOW, result="OUTPUT.timestamp()"),
    "sleep": RuntimeCall(SLEEP, ("seconds",)),
    "time.sleep": RuntimeCall(SLEEP, ("seconds",)),
    "wait_for": RuntimeCall(WAIT_FOR, ("name", "type", "timeout"), takes_other_fields=True),
    "ask": RuntimeCall(ASK, ("question", "type", "timeout")),
    "llm": RuntimeCall(LLM, ("prompt", "type")),
    "cannot": RuntimeCall(CANNOT, ("reason",)),
}
FORMS = frozenset({"each", "options", "output", EXIT})
"""Functions that shape the graph, and are no call."""
