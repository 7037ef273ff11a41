"""What a failure says about its effect. Only `RetryableError` and `FatalError` promise that nothing was changed."""

import math
from http import HTTPStatus

from acm_runtime.calls import FatalError, RetryableError

_TRY_AGAIN = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)


class CallError(Exception):
    """The call reached its tool and failed, so it may have had its effect."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def error_for_status(status: int, message: str, retry_after: float | None) -> Exception:
    if status in _TRY_AGAIN:
        return RetryableError(message, retry_after=retry_after)
    # A server often answers 302 or 303 to a write that it has carried out.
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in (HTTPStatus.FOUND, HTTPStatus.SEE_OTHER):
        return CallError(message, retry_after=retry_after)
    return FatalError(message)


def retry_after_ms(error: BaseException | None) -> int | None:
    """The pause that a failed call asks for. A header's text counts too, if it is a number."""
    asked = error.retry_after if isinstance(error, RetryableError | CallError) else None
    try:
        return None if asked is None else math.ceil(max(float(asked), 0) * 1000)
    except (TypeError, ValueError, OverflowError):
        return None
