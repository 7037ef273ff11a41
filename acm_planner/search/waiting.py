"""Between async and ordinary code. asyncio is imported only when it is needed, since `mcts` does without it."""

from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from inspect import isawaitable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


async def awaited(value: T | Awaitable[T]) -> T:
    """The result of a function that may or may not be async."""
    return await value if isawaitable(value) else value


def waited(value: Any) -> Any:
    """`awaited`, for ordinary code."""
    from acm_schemas.system.blocking import wait_for

    return wait_for(awaited(value)) if isawaitable(value) else value


def blocking_form(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """`name` for `name_async`, with the same signature."""

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        result: T = waited(function(*arguments, **options))
        return result

    call.__name__ = call.__qualname__ = function.__name__.removesuffix("_async")
    return call
