"""An endpoint of a tool file: its templates, filled to make a request."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from acm_runtime.calls import FatalError, TaskContext
from acm_runtime.tools.http.calls import Connections, Request
from acm_runtime.tools.templates import FileScope, as_text, inputs_read
from acm_schemas.diagnostics import Diagnostic, child_path
from acm_schemas.expressions import Expression
from acm_schemas.expressions.templates import split
from acm_schemas.tool_files import HttpTool

_ORIGIN = re.compile(r"https?://[^/?#]+")
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


class Endpoint:
    def __init__(self, spec: HttpTool, scope: FileScope, connections: Connections) -> None:
        self.spec = spec
        self.templates = spec.model_dump(include={"url", "headers", "query", "body", "form"}, exclude_none=True)
        self.label = re.sub(r"://[^/]*@", "://", f"{spec.method} {spec.url.partition('?')[0]}")
        self._scope = scope
        self._connections = connections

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
        return await self._connections.call(self.spec, self.request(task_input), context, self.label)

    def request(self, task_input: dict[str, Any]) -> Request:
        payload = self._payload(task_input)
        request = Request(self._url(task_input), self._scope.fill_texts(self.spec.headers, task_input))
        request.add_query(_form_encoded(payload.get("query", {})))
        if "body" in payload:
            request.content = json.dumps(payload["body"], ensure_ascii=False)
            request.offer_header("Content-Type", "application/json")
        elif "form" in payload:
            request.content = _form_encoded(payload["form"])
            request.offer_header("Content-Type", "application/x-www-form-urlencoded")
        return request

    def _payload(self, task_input: dict[str, Any]) -> dict[str, Any]:
        if stated := {key: self.templates[key] for key in ("query", "body", "form") if key in self.templates}:
            return dict(self._scope.fill(stated, task_input))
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
        check_path(url.partition("?")[0], shape.partition("?")[0])
        return url.partition("#")[0]

    def _piece(self, part: str | Expression, task_input: dict[str, Any]) -> str:
        if isinstance(part, str):
            return part
        if (value := self._scope.fill(f"${{{part.text}}}", task_input)) is None:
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


def check_path(filled: str, planned: str) -> None:
    """`planned` is the same path before its inputs were put in."""
    for segment, stated in zip(filled.split("/"), planned.split("/"), strict=False):
        if segment in ("", ".", "..") and segment != stated:
            raise FatalError("An input in the URL's path is empty, '.' or '..', and would name another resource.")


def _form_encoded(fields: dict[str, Any]) -> str:
    """A list repeats its key, and null is left out."""
    listed = {key: value if isinstance(value, list) else [value] for key, value in fields.items()}
    return urlencode([(key, as_text(item)) for key, items in listed.items() for item in items if item is not None])
