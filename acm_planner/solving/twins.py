"""The ordinary twin of an async function, so that a long signature is written once."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from acm_schemas.blocking import wait_for

P = ParamSpec("P")
T = TypeVar("T")


def blocking_twin(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """From `name_async`, `name`."""

    @wraps(function)
    def twin(*arguments: P.args, **keywords: P.kwargs) -> T:
        return wait_for(function(*arguments, **keywords))

    twin.__name__ = function.__name__.removesuffix("_async")
    twin.__qualname__ = function.__qualname__.removesuffix("_async")
    return twin
