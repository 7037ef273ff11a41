"""Making one HTTP request for a tool, and telling from its answer whether anything changed."""

from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx

from acm_runtime.calls import FatalError, RetryableError, TaskContext
from acm_runtime.tools.failures import CallError, error_for_status
from acm_runtime.tools.secrets import Secrets
from acm_runtime.tools.templates import header_bytes
from acm_schemas.documents import JsonSchema
from acm_schemas.retry_after import retry_after
from acm_schemas.system.tls import tls_context
from acm_schemas.tool_files import HttpTool

_CONNECT_SEC = 10
_SILENCE_SEC = 300  # Only for a task that has no limit of its own.
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


@dataclass(slots=True)
class Request:
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    content: str | bytes | None = None

    def has_header(self, name: str) -> bool:
        return name.lower() in map(str.lower, self.headers)

    def offer_header(self, name: str, value: str) -> None:
        if not self.has_header(name):
            self.headers[name] = value

    def add_query(self, query: str) -> None:
        if query:
            self.url += ("&" if "?" in self.url else "?") + query


class Connections:
    """The HTTP clients of one file. They keep no cookies, so that no call depends on an earlier one."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._clients: dict[bool, httpx.AsyncClient] = {}

    async def call(self, spec: HttpTool, request: Request, context: TaskContext, what: str) -> Any:
        """`what` names the request in messages."""
        writes = spec.side_effects is not False
        # A conflict on a key that the service has seen may mean that the first request is under way, or done.
        shared_key = context.has_business_key or request.has_header(spec.idempotency_header)
        may_conflict = writes and (shared_key or bool(spec.idempotent and context.attempt > 1))
        if writes:
            request.offer_header(spec.idempotency_header, context.idempotency_key)
        # A kept connection that the server has just closed looks like a lost answer, and would make a write unknown.
        response = await self._send(self._client(reuse=not writes), spec.method, request, context, what)
        if response.is_success:
            return _whole(response) if spec.output == "response" else _body(response)
        detail = "Redirects are not followed." if response.is_redirect else self._secrets.excerpt(response.text)
        status = response.status_code
        message = self._secrets.redact(f"{what} answered {status} {response.reason_phrase}. {detail}".strip())
        if status == HTTPStatus.CONFLICT and may_conflict and not spec.errors_change_nothing:
            raise CallError(message, retry_after=retry_after(response.headers))
        raise error_for_status(status, message, retry_after(response.headers))

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()

    async def _send(
        self, client: httpx.AsyncClient, method: str, request: Request, context: TaskContext, what: str
    ) -> httpx.Response:
        timeout = httpx.Timeout(None if context.timeout_sec else _SILENCE_SEC, connect=_CONNECT_SEC)
        headers = header_bytes(request.headers)
        try:
            return await client.request(method, request.url, headers=headers, content=request.content, timeout=timeout)
        except httpx.InvalidURL:
            raise FatalError("The URL is too long, or is not valid.") from None
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
            if isinstance(error, _NOT_SENT):
                raise RetryableError(self._secrets.redact(f"{what} could not connect: {cause}")) from None
            raise CallError(self._secrets.redact(f"{what} was sent, and its answer was lost: {cause}")) from None

    def _client(self, *, reuse: bool) -> httpx.AsyncClient:
        if reuse not in self._clients:
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=20 if reuse else 0)
            cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
            self._clients[reuse] = httpx.AsyncClient(limits=limits, cookies=cookies, verify=tls_context())
        return self._clients[reuse]


def response_schema(body: JsonSchema) -> JsonSchema:
    """The schema of what `output: response` gives, around that of the body."""
    texts = {"type": "object", "additionalProperties": {"type": "string"}}
    inner = {key: value for key, value in body.items() if key != "$defs"}
    fields = {"status": {"type": "integer"}, "headers": texts, "links": texts, "body": inner}
    definitions = {"$defs": body["$defs"]} if "$defs" in body else {}
    return {"type": "object", "properties": fields, "required": list(fields), **definitions}


def _whole(response: httpx.Response) -> dict[str, Any]:
    """A cookie is a credential that no tool file declares, so it could not be redacted."""
    headers = {name: value for name, value in response.headers.items() if name != "set-cookie"}
    links = {rel: link["url"] for link in response.links.values() for rel in link.get("rel", "").split()}
    return {"status": response.status_code, "headers": headers, "links": links, "body": _body(response)}


def _body(response: httpx.Response) -> Any:
    if not response.content:
        return None
    if "json" in response.headers.get("content-type", "json").lower():
        with suppress(ValueError):
            return response.json()
    return {"text": response.text}
