"""The tools of one `openapi` entry of a tool file: one for each operation that can be served."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from acm_runtime.calls import Tool
from acm_runtime.tools.http.calls import Connections, response_schema
from acm_runtime.tools.http.endpoints import Endpoint
from acm_runtime.tools.openapi.arguments import ArgumentReader, identifier, is_json
from acm_runtime.tools.openapi.description import Description, Operation, UnservableError
from acm_runtime.tools.openapi.requests import OperationEndpoint
from acm_runtime.tools.openapi.schemas import Converter
from acm_runtime.tools.schema_repair import UnusableSchemaError, mended
from acm_runtime.tools.selection import Selection, warn
from acm_runtime.tools.templates import FileScope
from acm_schemas.diagnostics import Diagnostic, UsageError
from acm_schemas.documents import Capability, JsonSchema
from acm_schemas.expressions import escape
from acm_schemas.tool_files import HttpTool, OpenApi, OpenApiTool

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_TEXT_BODY = {"type": "object", "properties": {"text": {"type": "string"}}}


class Api:
    def __init__(self, name: str, path: str, spec: OpenApi, scope: FileScope, connections: Connections) -> None:
        self._owner = f"The OpenAPI description {name!r}"
        self._path = path
        self._spec = spec
        self._scope = scope
        self._connections = connections
        self._overrides = spec.tools if isinstance(spec.tools, dict) else {}

    def tools(self, faults: list[Diagnostic], *, for_calls: bool) -> list[Tool]:
        """What is wrong with the entry is added to `faults`. What is wrong with one operation is a warning."""
        if found := list(self._entry_faults(for_calls)):
            faults += found
            return []
        try:
            description = Description(self._scope.folder / self._spec.spec)
        except UsageError as error:
            faults += error.diagnostics
            return []
        problems: list[str] = []
        operations = _named(list(description.operations(problems)))
        selection = Selection.of(self._spec)
        faults += selection.faults([name for names in operations for name in names], self._owner, self._path)
        tools = []
        for names, operation in operations.items():
            try:
                tools += [self._tool(description, operation, names, for_calls)] if selection.takes(*names) else []
            except (UnservableError, UnusableSchemaError) as error:
                problems.append(f"{names[0]} ({operation}) is skipped: {error}")
            except UsageError as error:
                faults += error.diagnostics
                return []
        for problem in problems:
            warn(f"{self._owner}: {problem}.")
        if not tools and not faults:
            message = f"{self._owner} gives no tools."
            faults.append(Diagnostic("no-tools", message, "Check its paths, and the names left out.", self._path))
        return tools

    def _entry_faults(self, for_calls: bool) -> Iterator[Diagnostic]:
        spec, scope = self._spec, self._scope
        if "://" in spec.spec:
            hint = "Download it, review it, and name the file."
            yield Diagnostic("bad-openapi", "A description is not fetched from a URL.", hint, f"{self._path}.spec")
        templates = spec.model_dump(include={"base_url", "headers", "query"}, by_alias=True, exclude_none=True)
        if unreadable := list(scope.admit(templates, self._path, roots=("env",), need_env=for_calls)):
            yield from unreadable
            return
        shared = HttpTool.model_validate({"method": "GET", "url": spec.base_url or "-", **self._shared_fields()})
        endpoint = Endpoint(shared, scope, self._connections)
        for fault in endpoint.faults(self._path, has_env=for_calls and spec.base_url is not None):
            yield replace(fault, path=f"{self._path}.baseUrl") if fault.code == "bad-url" else fault

    def _shared_fields(self) -> dict[str, Any]:
        return self._spec.model_dump(include={"headers", "query", "idempotency_header"})

    def _tool(self, description: Description, operation: Operation, names: tuple[str, ...], for_calls: bool) -> Tool:
        if operation.method == "TRACE":
            raise UnservableError("TRACE would echo the request's secrets")
        if not operation.path.startswith("/"):
            raise UnservableError("its path does not start with a slash")
        override = next((self._overrides[name] for name in names if name in self._overrides), OpenApiTool())
        writes = operation.method not in _SAFE_METHODS if override.side_effects is None else override.side_effects
        arguments, input_schema = ArgumentReader(description, self._supplied(writes)).read(operation)
        responses = _successes(description, operation)
        fields = {"name": override.name or self._spec.prefix + names[0], "description": _prose(operation)}
        contract: dict[str, Any] = {**fields, "side_effects": writes, **override.contract_fields()}
        if override.input_schema is None:
            contract["input_schema"] = mended(input_schema)
        if override.output_schema is None:
            body = mended(_output_schema(description, responses) if operation.method != "HEAD" else {})
            contract["output_schema"] = response_schema(body) if override.output == "response" else body
        url = self._base_url(description, operation, for_calls)
        stated = override.model_dump(include={"output", "errors_change_nothing", "idempotent"}) | self._shared_fields()
        wanted = next((name for content in responses for name in content if is_json(name)), None)
        if wanted and "accept" not in map(str.lower, stated["headers"]):
            stated["headers"]["Accept"] = escape(wanted)
        request = HttpTool.model_validate({"method": operation.method, "url": url, "side_effects": writes, **stated})
        endpoint = OperationEndpoint(request, operation.path, arguments, self._scope, self._connections)
        return Tool(Capability.model_validate(contract), endpoint.call)

    def _supplied(self, writes: bool) -> set[tuple[str, str]]:
        headers = [*self._spec.headers, *([self._spec.idempotency_header] if writes else [])]
        return {("header", name.lower()) for name in headers} | {("query", name) for name in self._spec.query}

    def _base_url(self, description: Description, operation: Operation, for_calls: bool) -> str:
        if self._spec.base_url is not None:
            return self._spec.base_url
        url = description.server_url(operation)
        if for_calls and not re.fullmatch(r"https?://[^{}]+", url):
            message, hint = f"{self._owner} names no server to call.", "Add baseUrl, as in https://HOST/v1."
            raise UsageError.of("bad-url", message, hint, path=self._path)
        return escape(url) or "/"


def _named(operations: list[Operation]) -> dict[tuple[str, ...], Operation]:
    """Each operation under the names that a tool file may call it by. The first is its tool's."""
    named: dict[tuple[str, ...], Operation] = {}
    taken: set[str] = set()
    for operation in operations:
        stated, by_path = str(operation.fields.get("operationId") or ""), _path_name(operation)
        name = ".".join(map(identifier, stated.split("."))) if stated else by_path
        if name in taken:
            name, stated = by_path, ""
        while name in taken:
            name += "_"
        taken.add(name)
        named[name, stated or name] = operation
    return named


def _path_name(operation: Operation) -> str:
    return identifier(f"{operation.method.lower()} {operation.path}")


def _prose(operation: Operation) -> str:
    texts = (operation.fields.get(key) or operation.shared.get(key) for key in ("summary", "description"))
    said = "\n".join(dict.fromkeys(text.strip() for text in texts if isinstance(text, str))) or str(operation)
    return f"Deprecated. {said}" if operation.fields.get("deprecated") is True else said


def _successes(description: Description, operation: Operation) -> list[dict[str, Any]]:
    """The content of each successful response, by media type. One that never has a body holds a null."""
    responses = description.follow(operation.fields.get("responses"))
    return [
        {"application/json": {"schema": {"type": "null"}}}
        if status in ("204", "205")
        else description.follow(description.follow(response).get("content"))
        for status, response in responses.items()
        if status.startswith("2")
    ]


def _output_schema(description: Description, responses: list[dict[str, Any]]) -> JsonSchema:
    converter = Converter(description, for_request=False)
    schemas: list[JsonSchema] = []
    for content in responses:
        media = next((media for name, media in content.items() if is_json(name)), None)
        is_text = content and all(name.startswith("text/") for name in content)
        schema = converter.convert(description.follow(media).get("schema"))
        schema = schema or ({"anyOf": [_TEXT_BODY, {"type": "null"}]} if is_text and media is None else {})
        schemas += [] if schema in schemas else [schema]
    if not any(schemas):
        return {}
    return converter.whole(schemas[0] if len(schemas) == 1 else {"anyOf": schemas})
