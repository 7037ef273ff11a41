"""What a failure says about its effect. Only `RetryableError` and `FatalError` promise that nothing was changed."""

from http import HTTPStatus

from acm_runtime.calls import FatalError, RetryableError

_TRY_AGAIN = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)


class CallError(Exception):
    """The call reached its tool and failed, so it may have had its effect."""


def error_for_status(status: int) -> type[Exception]:
    if status in _TRY_AGAIN:
        return RetryableError
    # A server often answers 302 or 303 to a write that it has carried out.
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in (HTTPStatus.FOUND, HTTPStatus.SEE_OTHER):
        return CallError
    return FatalError
