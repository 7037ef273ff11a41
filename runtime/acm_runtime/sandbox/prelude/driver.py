"""Runs one compute: enters its rounds, assigns its inputs, calls its code and gathers what it gives."""

from collections.abc import Callable
from typing import Any

from acm_runtime.sandbox.prelude.giving import json_form
from acm_runtime.sandbox.prelude.patterns import OVERRUNS
from acm_runtime.sandbox.prelude.records import ABSENT, as_records, builtin_ToolError, type_name
from acm_runtime.sandbox.prelude.tables import INITIAL, MAX_GIVEN_BYTES, MAX_MESSAGE_CHARACTERS
from acm_runtime.sandbox.prelude.texts import text_of

CODES: list[tuple[Callable[[], None], list[str]]] = []
"""Each compute's function, with the names that it assigns."""
NAME_SETS: list[list[str]] = []
VARIABLES: dict[str, Any] = {}
"""For each name, the functions that read, assign and unbind it."""
UNBOUND: set[str] = set()
"""Variables that are known to have no value. Reading one would cost a trip, as Monty asks the host for it."""
BOUND_LATER: set[str] = set()
"""Those that a function or a generator may assign at any time, so that this is never known."""

ENTERED: list[tuple[str, dict[str, Any]]] = []
"""The rounds whose variables are in place, outermost first, each with the values that it hides."""
SET_ASIDE: dict[str, dict[str, Any]] = {}
"""The variables of the other rounds."""

RAISED: dict[int, BaseException] = {}
CURRENT_LINE = 0
"""The code assigns this before each statement."""


def run_all(requests: list[Any]) -> list[Any]:
    """The answers, up to the first that is no success, or to a request whose condition the last answer fails."""
    answers = []
    answer: Any = {}
    for request in requests:
        if type(answer) is not dict or (request[0] and answer.get(request[0][0]) is not request[0][1]):
            break
        answer = run(*request)
        answers.append(answer)
    return answers


def run(
    _: tuple[str, bool] | None,
    code: int,
    values: dict[str, Any],
    gives: list[str],
    ref: int,
    rounds: Any = (),
    forgotten: Any = (),
    errors: dict[str, tuple[str, str, int]] | None = None,
) -> dict[str, Any] | tuple[str, str, int | None] | str:
    """What the code gives, or the type, message and line of what it raised, or the limit that it passed."""
    global CURRENT_LINE
    CURRENT_LINE = 0
    if rounds or forgotten or ENTERED:
        enter(rounds, forgotten)
    try:
        for name, value in values.items():
            set_value(name, as_records(value))
        if errors:
            for name, described in errors.items():
                set_value(name, caught(*described))
        function, assigned = CODES[code]
        for name in assigned:
            UNBOUND.discard(name)
        function()
        room = [MAX_GIVEN_BYTES]
        given = {}
        for name in gives:
            value = value_of(name)
            if value is not ABSENT and value is not INITIAL.get(name, ABSENT):
                given[name] = json_form(value, room, 1, False)
        return "time" if OVERRUNS else given if room[0] >= 0 else "size"
    except BaseException as error:
        RAISED[ref] = error
        failure = type_name(type(error)), text_of(error)[:MAX_MESSAGE_CHARACTERS], CURRENT_LINE or None
        return "time" if OVERRUNS else failure


def caught(name: str, message: str, ref: int) -> BaseException:
    if ref in RAISED and type_name(type(RAISED[ref])) == name:
        return RAISED[ref]
    error: BaseException = INITIAL.get(name, builtin_ToolError)(message)
    return error


def add_code(function: Callable[[], None], assigned: list[str], bound_later: list[str]) -> None:
    CODES.append((function, assigned))
    for name in bound_later:
        BOUND_LATER.add(name)
        UNBOUND.discard(name)


def value_of(name: str) -> Any:
    if name in UNBOUND:
        return ABSENT
    try:
        return VARIABLES[name][0]()
    except NameError:
        note_unbound(name)
        return ABSENT


def note_unbound(name: str) -> None:
    if name not in BOUND_LATER:
        UNBOUND.add(name)


def set_value(name: str, value: Any) -> None:
    if value is not ABSENT:
        VARIABLES[name][1](value)
        UNBOUND.discard(name)
    elif name not in UNBOUND:
        VARIABLES[name][2]()
        note_unbound(name)


def swap(values: dict[str, Any]) -> dict[str, Any]:
    """Put these values in place, and give those that were there."""
    before = {}
    for name, value in values.items():
        before[name] = value_of(name)
        set_value(name, value)
    return before


def enter(rounds: list[tuple[str, int]], forgotten: list[str]) -> None:
    shared = 0
    while shared < min(len(rounds), len(ENTERED)) and rounds[shared][0] == ENTERED[shared][0] not in forgotten:
        shared += 1
    while len(ENTERED) > shared:
        key, hidden = ENTERED.pop()
        SET_ASIDE[key] = swap(hidden)
    for key in forgotten:
        SET_ASIDE.pop(key, None)
    for key, names in rounds[shared:]:
        ENTERED.append(
            (key, swap(SET_ASIDE.pop(key)) if key in SET_ASIDE else {name: value_of(name) for name in NAME_SETS[names]})
        )
