"""An operation's arguments, written into a request in the styles that its description gives them."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from acm_runtime.calls import FatalError
from acm_runtime.tools.http.calls import Connections, Request
from acm_runtime.tools.http.endpoints import Endpoint, check_path
from acm_runtime.tools.openapi.arguments import FORM, MULTIPART, PLACEHOLDER, Argument, Arguments, bare, is_json
from acm_runtime.tools.templates import FileScope, as_text
from acm_schemas.tool_files import HttpTool

_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}
_Values = list[tuple[Argument, Any]]


class OperationEndpoint(Endpoint):
    """`spec` holds what the tool file states: the base URL, headers and query. The rest comes from the arguments."""

    def __init__(
        self, spec: HttpTool, path: str, arguments: Arguments, scope: FileScope, connections: Connections
    ) -> None:
        super().__init__(spec, scope, connections)
        self.label = self.label.rstrip("/") + path
        self._path = path
        self._arguments = arguments

    def request(self, task_input: dict[str, Any]) -> Request:
        values: dict[str, _Values] = {place: [] for place in ("path", "query", "header", "cookie", "field", "body")}
        for name, value in task_input.items():
            argument = self._arguments.by_name.get(name) or Argument("field", name, "field")
            if value is not None or argument.place in ("field", "body"):
                values[argument.place].append((argument, value))
        request = super().request({})
        base, mark, query = request.url.partition("?")
        path, _, fixed_query = self._filled_path(values["path"]).partition("?")
        request.url = base.rstrip("/") + path + mark + query
        request.add_query(fixed_query)
        request.add_query(urlencode(_pairs(values["query"]), quote_via=quote))
        for argument, value in values["header"]:
            request.offer_header(argument.wire_name, _joined(argument, value))
        if cookies := [f"{name}={quote(text, safe='/+=:@')}" for name, text in _pairs(values["cookie"])]:
            stated = [request.headers.pop(name) for name in list(request.headers) if name.lower() == "cookie"]
            request.headers["Cookie"] = "; ".join([*stated, *cookies])
        self._add_body(request, values["field"], values["body"])
        return request

    def _filled_path(self, values: _Values) -> str:
        texts = {argument.wire_name: _path_text(argument, value) for argument, value in values}
        if missing := [name for name in PLACEHOLDER.findall(self._path) if name not in texts]:
            raise FatalError(f"The URL needs {missing[0]}, which has no value.")
        planned = self._path.partition("#")[0]
        path = PLACEHOLDER.sub(lambda found: texts[found[1]], planned)
        check_path(path, planned)
        return path

    def _add_body(self, request: Request, fields: _Values, whole: _Values) -> None:
        media_type = self._arguments.media_type
        if media_type is None or not (fields or whole or self._arguments.needs_body):
            return
        body = whole[0][1] if whole else {argument.wire_name: value for argument, value in fields}
        if whole and isinstance(body, dict):
            fields = [(Argument("field", name, "field"), value) for name, value in body.items()]
        if is_json(media_type):
            request.content = json.dumps(body, ensure_ascii=False)
        elif bare(media_type) == FORM:
            request.content = urlencode(_pairs(fields))
        elif bare(media_type) == MULTIPART:
            encoded = httpx.Request("POST", "/", files=[(name, (None, text)) for name, text in _pairs(fields)])
            request.content, media_type = encoded.read(), encoded.headers.get("content-type", media_type)
        else:
            request.content = as_text(body)
        request.offer_header("Content-Type", media_type)


def _pairs(values: _Values) -> list[tuple[str, str]]:
    return [pair for argument, value in values if value is not None for pair in _pairs_of(argument, value)]


def _pairs_of(argument: Argument, value: Any) -> Iterator[tuple[str, str]]:
    """For a query or a form. A form's field with no style of its own sends an object as JSON."""
    name, style = argument.wire_name, argument.style
    if style == "deepObject":
        yield from _nested_pairs(name, value)
    elif style == "json" or not argument.explode:
        yield name, _joined(argument, value, _SEPARATORS.get(style, ","))
    elif isinstance(value, dict) and style != "field":
        yield from _pairs([(Argument("field", key, "field"), item) for key, item in value.items()])
    else:
        yield from (
            (name, as_text(item)) for item in (value if isinstance(value, list) else [value]) if item is not None
        )


def _nested_pairs(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _nested_pairs(f"{name}[{key}]", item)
    elif value is not None:
        yield name, as_text(value)


def _joined(argument: Argument, value: Any, separator: str = ",") -> str:
    return json.dumps(value) if argument.style == "json" else separator.join(_items(argument, value))


def _items(argument: Argument, value: Any) -> list[str]:
    if not isinstance(value, dict):
        return [as_text(item) for item in (value if isinstance(value, list) else [value])]
    if argument.explode:
        return [f"{key}={as_text(item)}" for key, item in value.items()]
    return [as_text(part) for pair in value.items() for part in pair]


def _path_text(argument: Argument, value: Any) -> str:
    spread = isinstance(value, dict) and argument.explode
    texts = [json.dumps(value)] if argument.style == "json" else _items(argument, value)
    items = [quote(text, safe="=" if spread else "") for text in texts]
    if argument.style == "label":
        return "." + ("." if argument.explode else ",").join(items)
    if argument.style != "matrix":
        return ",".join(items)
    lead = ";" if spread else f";{argument.wire_name}="
    return lead + (lead if argument.explode else ",").join(items)
