"""OpenTelemetry spans, at no cost to a program that does not use OpenTelemetry."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.trace import Span

Attribute = str | int | float | bool | None


class Traced:
    """An open span, or none. Give it ids and masked messages, never values."""

    def __init__(self, span: "Span | None" = None) -> None:
        self._span = span

    def set(self, **attributes: Attribute) -> None:
        if self._span:
            self._span.set_attributes({f"acm.{name}": value for name, value in attributes.items() if value is not None})

    def fail(self, message: str) -> None:
        if self._span:
            from opentelemetry.trace import StatusCode

            self._span.set_status(StatusCode.ERROR, message)


_UNTRACED = nullcontext(Traced())


def span(name: str, **attributes: Attribute) -> AbstractContextManager[Traced]:
    """A current span with the attributes `acm.<name>`. Setting a tracer provider turns these on."""
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return _UNTRACED
    return _open(name, attributes)


@contextmanager
def _open(name: str, attributes: dict[str, Attribute]) -> Iterator[Traced]:
    from opentelemetry.trace import get_tracer

    # An exception's text may quote a sensitive value, so only its type is kept.
    with get_tracer("acm-planner").start_as_current_span(
        name, record_exception=False, set_status_on_exception=False
    ) as opened:
        traced = Traced(opened)
        traced.set(**attributes)
        try:
            yield traced
        except Exception as error:
            traced.fail(type(error).__name__)
            raise
