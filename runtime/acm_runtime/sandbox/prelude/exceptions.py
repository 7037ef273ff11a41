"""The arguments and messages of exceptions."""

import re
from typing import Any

from acm_runtime.sandbox.prelude.records import ABSENT

ARGUMENTS: dict[int, tuple[BaseException, tuple[Any, ...]]] = {}
"""Monty's exceptions hold one text at most. These are the arguments of the latest others, by their ids."""
KEPT_ARGUMENTS = 1000

REWORDINGS = [
    (r"^cannot use '.*' as a .* \((unhashable type: .*)\)$", r"\g<1>"),
    (r"'collections\.defaultdict'", "'Record'"),
    (r"'itertools\.chain'", "'generator'"),
    (r"^(too many values to unpack \(expected [0-9]+), got [0-9]+\)$", r"\g<1>)"),
    (r"^(min|max)\(\) iterable argument is empty$", r"\g<1>() arg is an empty sequence"),
    (r"^(argument of type .* is not) a container or iterable$", r"\g<1> iterable"),
    (r"^expected a (nonnegative|positive) input(, got .*)?$", "math domain error"),
    (r"^day -?[0-9]+ must be in range 1\.\.[0-9]+ for month [0-9]+ in year [0-9]+$", "day is out of range for month"),
    (r"^((month|hour|minute|second|microsecond) must be in [0-9.]+), not -?[0-9]+$", r"\g<1>"),
    (
        r"^'[<>]=?' not supported between instances of 'datetime.datetime' and 'datetime.datetime'$",
        "can't compare offset-naive and offset-aware datetimes",
    ),
    (
        r"^unsupported operand type\(s\) for -: 'datetime.datetime' and 'datetime.datetime'$",
        "can't subtract offset-naive and offset-aware datetimes",
    ),
]
"""Monty's messages, which follow a later Python, and what CPython 3.11 says instead."""
ANY_REWORDING = re.compile("|".join([pair[0] for pair in REWORDINGS]))


def new_exception(kind: Any, /, *arguments: Any) -> Any:
    if not arguments or (len(arguments) == 1 and type(arguments[0]) is str):
        return kind(*arguments)
    error = kind()
    ARGUMENTS[id(error)] = (error, arguments)
    if len(ARGUMENTS) > 2 * KEPT_ARGUMENTS:
        kept = list(ARGUMENTS.items())[KEPT_ARGUMENTS:]
        ARGUMENTS.clear()
        ARGUMENTS.update(kept)
    return error


def arguments_of(error: Any) -> Any:
    if not isinstance(error, BaseException):
        return ABSENT
    if id(error) in ARGUMENTS:
        return ARGUMENTS[id(error)][1]
    if not error.args or type(error) not in (TypeError, ValueError, AttributeError):
        return error.args
    message = error.args[0]
    for theirs, ours in REWORDINGS if ANY_REWORDING.search(message) else ():
        message = re.sub(theirs, ours, message)
    return (message,)
