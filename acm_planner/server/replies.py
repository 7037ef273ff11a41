"""JSON answers, and the HTTP status of each refusal."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from acm_planner.server.signin import FAILURE_WINDOW_SEC
from acm_runtime import RunResult
from acm_runtime.stores import StoreUnavailable
from acm_runtime.stores.offloading import off_loop
from acm_schemas.diagnostics import AcmError, Diagnostic, child_path

LARGEST_BODY = 2**20

_CODES_BY_STATUS = {
    400: "foreign-host",
    401: "not-signed-in bad-token",
    403: "forbidden cross-site role-required role-contradicts-goal own-request",
    404: "unknown-run unknown-plan",
    409: """run-exists run-held run-ended run-not-ended run-purged not-waiting already-decided approval-expired
        question-expired nothing-to-retry unsettled-write""",
    410: "run-removed",
    429: "too-many-failures",
}
_STATUS_BY_CODE = {code: status for status, codes in _CODES_BY_STATUS.items() for code in codes.split()}
_HTTP_FAULTS = {
    400: Diagnostic("bad-request", "The body cannot be read.", "Send JSON in UTF-8."),
    404: Diagnostic("not-found", "There is nothing at this address.", "/openapi.json lists the routes."),
    405: Diagnostic("wrong-method", "This address does not take that method.", "/openapi.json lists the routes."),
    413: Diagnostic("too-large", f"A request's body is at most {LARGEST_BODY:,} bytes.", "Let a tool fetch the data."),
}
HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": str(FAILURE_WINDOW_SEC)}}

log = logging.getLogger("acm_planner")


def json_reply(data: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(data), status, headers, media_type="application/json")


async def run_reply(result: RunResult, *, accepted: bool = True, warnings: Sequence[Diagnostic] = ()) -> Response:
    """The answer to work that was `accepted` is 202 until the run has ended."""
    result = replace(result, diagnostics=list(dict.fromkeys([*result.diagnostics, *warnings])))
    status = 202 if accepted and result.status in ("running", "waiting") else 200
    headers = {"Location": f"/v1/runs/{result.run_id}"} if accepted else None
    return await off_loop(lambda: json_reply(result.to_dict(), status, headers))


def explain(error: Exception) -> tuple[int, list[Diagnostic]]:
    """The status and the faults for a client. Where the store is kept is only for the log."""
    if isinstance(error, StoreUnavailable):
        log.error("%s", error)
        return 503, [Diagnostic("store-unavailable", "The store cannot be reached.", "Try again, with the same key.")]
    if isinstance(error, AcmError):
        if (code := error.diagnostics[0].code) == "unknown-run":
            return 404, [Diagnostic(code, "There is no such run.", "Give a run's id or its key.")]
        return _STATUS_BY_CODE.get(code, 422), error.diagnostics
    if isinstance(error, RequestValidationError):
        return 422, [_request_fault(fault) for fault in error.errors()]
    if isinstance(error, HTTPException):
        return error.status_code, [_HTTP_FAULTS.get(error.status_code, Diagnostic("bad-request", str(error.detail)))]
    return 500, [Diagnostic("internal-error", "The server has failed.", "The operator's log tells why.")]


def _request_fault(fault: dict[str, Any]) -> Diagnostic:
    """It never repeats a value, which may be a secret."""
    if fault["type"] == "json_invalid":
        return Diagnostic("bad-request", f"The body is not JSON: {fault['ctx']['error']}, at {fault['loc'][-1]}.")
    if fault["loc"] == ("body",) and fault["type"] != "value_error":
        return Diagnostic("bad-request", "The body is a JSON object.", "Send it with Content-Type: application/json.")
    message, path = fault["msg"].removeprefix("Value error, ").rstrip("."), child_path("", *fault["loc"][1:])
    return Diagnostic("bad-request", f"{message}.", "/openapi.json describes each request.", path)
