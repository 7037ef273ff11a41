"""HTTP endpoints as tools."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from http import HTTPStatus
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from acm_runtime.calls import FatalError, RetryableError, TaskContext
from acm_runtime.tools.failures import CallError, error_for_status
from acm_runtime.tools.templates import Setting, as_text, header_bytes, inputs_read
from acm_schemas.diagnostics import Diagnostic, child_path
from acm_schemas.expressions import Expression
from acm_schemas.expressions.templates import split
from acm_schemas.tool_files import HttpTool

_CONNECT_SEC = 10
_SILENCE_SEC = 300  # Only for a task that has no limit of its own.
_ORIGIN = re.compile(r"https?://[^/?#]+")
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


class Connections:
    """The HTTP clients of one file. They keep no cookies, so that no call depends on an earlier one."""

    def __init__(self) -> None:
        self._clients: dict[bool, httpx.AsyncClient] = {}

    def client(self, *, reuse: bool) -> httpx.AsyncClient:
        if reuse not in self._clients:
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=20 if reuse else 0)
            cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
            self._clients[reuse] = httpx.AsyncClient(limits=limits, cookies=cookies)
        return self._clients[reuse]

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()


class Endpoint:
    def __init__(self, spec: HttpTool, setting: Setting, connections: Connections) -> None:
        self.spec = spec
        self.templates = spec.model_dump(include={"url", "headers", "query", "body", "form"}, exclude_none=True)
        self._setting = setting
        self._connections = connections
        self._writes = spec.side_effects is not False

    def faults(self, path: str, *, has_env: bool) -> Iterator[Diagnostic]:
        if self.spec.body is not None and self.spec.form is not None:
            yield Diagnostic("bad-tool", "A request has a body or a form, not both.", "Remove one.", f"{path}.form")
        for name in (*self.spec.headers, self.spec.idempotency_header):
            if not _HEADER_NAME.fullmatch(name):
                message = f"{name!r} cannot be the name of a header."
                yield Diagnostic("bad-tool", message, "Use letters and hyphens.", child_path(path, "headers", name))
        if has_env and (problem := self._url_problem()):
            hint = "Write it as https://HOST/PATH, with inputs only after the host."
            yield Diagnostic("bad-url", problem, hint, f"{path}.url")

    async def call(self, task_input: dict[str, Any], context: TaskContext) -> Any:
        # A kept connection that the server has just closed looks like a lost answer, and would make a write unknown.
        client = self._connections.client(reuse=not self._writes)
        request = self._request(client, task_input, context)
        what, secrets = f"{self.spec.method} {self.spec.url.partition('?')[0]}", self._setting.secrets
        what = re.sub(r"://[^/]*@", "://", what)
        try:
            response = await client.send(request)
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
            if isinstance(error, _NOT_SENT):
                raise RetryableError(secrets.redact(f"{what} could not connect: {cause}")) from None
            raise CallError(secrets.redact(f"{what} was sent, and its answer was lost: {cause}")) from None
        if response.is_success:
            return _result(response)
        detail = "Redirects are not followed." if response.is_redirect else secrets.excerpt(response.text)
        message = f"{what} answered {response.status_code} {response.reason_phrase}. {detail}".strip()
        # A conflict on a repeated key may mean that the first request is still being carried out.
        repeated = self._writes and self.spec.idempotent and context.attempt > 1
        uncertain = repeated and response.status_code == HTTPStatus.CONFLICT
        raise (CallError if uncertain else error_for_status(response.status_code))(secrets.redact(message))

    def _request(self, client: httpx.AsyncClient, task_input: dict[str, Any], context: TaskContext) -> httpx.Request:
        headers = self._setting.fill_texts(self.spec.headers, task_input)
        if self._writes and self.spec.idempotency_header.lower() not in map(str.lower, headers):
            headers[self.spec.idempotency_header] = context.idempotency_key
        payload = self._payload(task_input)
        url, content = self._url(task_input), None
        if query := _form_encoded(payload.get("query", {})):
            url += ("&" if "?" in url else "?") + query
        if "body" in payload:
            media_type, content = "application/json", json.dumps(payload["body"], ensure_ascii=False)
        elif "form" in payload:
            media_type, content = "application/x-www-form-urlencoded", _form_encoded(payload["form"])
        if content is not None and "content-type" not in map(str.lower, headers):
            headers["Content-Type"] = media_type
        timeout = httpx.Timeout(None if context.timeout_sec else _SILENCE_SEC, connect=_CONNECT_SEC)
        try:
            return client.build_request(
                self.spec.method, url, headers=header_bytes(headers), content=content, timeout=timeout
            )
        except httpx.InvalidURL:
            raise FatalError("The URL is too long, or is not valid.") from None

    def _payload(self, task_input: dict[str, Any]) -> dict[str, Any]:
        if stated := {key: self.templates[key] for key in ("query", "body", "form") if key in self.templates}:
            return dict(self._setting.fill(stated, task_input))
        rest = {key: value for key, value in task_input.items() if key not in self._placed_inputs}
        return {"body" if self.spec.method in ("POST", "PUT", "PATCH") else "query": rest}

    @cached_property
    def _placed_inputs(self) -> set[str | int]:
        return {reference.path[0] for reference in inputs_read(self.templates) if reference.path}

    def _url(self, task_input: dict[str, Any]) -> str:
        url = shape = ""
        for part in split(self.spec.url):
            text = self._piece(part, task_input)
            url += quote(text, safe="") if _is_input(part) else text
            shape += "x" if _is_input(part) else text
        for segment, planned in zip(_segments(url), _segments(shape), strict=True):
            if segment in ("", ".", "..") and segment != planned:
                raise FatalError("An input in the URL's path is empty, '.' or '..', and would name another resource.")
        return url.partition("#")[0]

    def _piece(self, part: str | Expression, task_input: dict[str, Any]) -> str:
        if isinstance(part, str):
            return part
        if (value := self._setting.fill(f"${{{part.text}}}", task_input)) is None:
            raise FatalError(f"The URL needs {part.text}, which has no value.")
        return as_text(value) if _is_input(part) else as_text(value).strip()

    def _url_problem(self) -> str | None:
        fixed = ""
        try:
            for part in split(self.spec.url):
                if _is_input(part):
                    if _ORIGIN.fullmatch(fixed) or not _ORIGIN.match(fixed):
                        return "An input could choose the URL's host, and be sent this tool's secrets."
                    break
                fixed += self._piece(part, {})
            httpx.URL(fixed)
        except (FatalError, httpx.InvalidURL):
            return "The URL is not valid."
        return None if _ORIGIN.match(fixed) else "The URL does not start with http:// or https:// and a host."


def _is_input(part: str | Expression) -> bool:
    return isinstance(part, Expression) and any(reference.root == "input" for reference in part.references)


def _segments(url: str) -> list[str]:
    return url.partition("?")[0].split("/")


def _form_encoded(fields: dict[str, Any]) -> str:
    """A list repeats its key, and null is left out."""
    listed = {key: value if isinstance(value, list) else [value] for key, value in fields.items()}
    return urlencode([(key, as_text(item)) for key, items in listed.items() for item in items if item is not None])


def _result(response: httpx.Response) -> Any:
    if not response.content:
        return None
    if "json" in response.headers.get("content-type", "json").lower():
        with suppress(ValueError):
            return response.json()
    return {"text": response.text}
