"""The web service as one ASGI application: the guard, and behind it the API, the pages and MCP."""

from importlib import metadata

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from acm_planner.server import api
from acm_planner.server.guard import Guard
from acm_planner.server.pages import routes as pages
from acm_planner.server.replies import HEADERS_BY_STATUS, LARGEST_BODY, explain, json_reply
from acm_planner.server.site import Anyone, Site, TheSite
from acm_planner.server.users import user_of
from acm_schemas.diagnostics import AcmError

_DESCRIPTION = "Run plans and scripts, and decide on what they wait for. A route's scope is the right that it needs."


def create_app(site: Site, mcp: ASGIApp) -> Guard:
    app = FastAPI(
        title="acm",
        version=metadata.version("acm-planner"),
        description=_DESCRIPTION,
        openapi_url=None,  # With it come pages that load scripts from elsewhere.
        max_body_size=LARGEST_BODY,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys([AcmError, RequestValidationError, HTTPException, Exception], refuse),
    )
    app.state.site = site
    app.include_router(api.router)
    app.include_router(pages.router, include_in_schema=False)
    app.add_api_route("/healthz", health)
    for path in ("/openapi.json", "/v1/openapi.json"):
        app.add_api_route(path, describe, include_in_schema=False)
    app.router.add_route("/mcp", _ForSubmitters(mcp), methods=["GET", "POST", "DELETE"])  # type: ignore[arg-type]
    return Guard(app, site, refuse)


async def health(site: TheSite) -> Response:
    """200 while the store answers. It needs no sign-in."""
    await site.dispatcher.store.offload(site.dispatcher.store.next_due, "local")
    return json_reply({"status": "ok"})


async def describe(request: Request, _: Anyone) -> Response:
    return json_reply(request.app.openapi())


async def refuse(request: Request, error: Exception) -> Response:
    """A page for a browser, and otherwise `diagnostics` as the command line gives them."""
    status, faults = explain(error)
    if "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith(("/v1/", "/mcp")):
        response = pages.refusal_page(request, status, faults)
    else:
        response = json_reply({"diagnostics": [fault.to_dict() for fault in faults]}, status)
    response.headers.update(HEADERS_BY_STATUS.get(status) or getattr(error, "headers", None) or {})
    return response


class _ForSubmitters:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        user_of(scope).require("submit")
        await self._app(scope, receive, send)
