"""An OpenAPI 3.0 or 3.1 description, with the files beside it that it refers to. Nothing is fetched."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from acm_schemas.diagnostics import AcmError, UsageError
from acm_schemas.reading.sources import file_source
from acm_schemas.subschemas import SENSITIVE, resolve

_METHODS = ("get", "head", "options", "trace", "post", "put", "patch", "delete")


class UnservableError(Exception):
    """Why one operation cannot be a tool."""


@dataclass(frozen=True, slots=True)
class Operation:
    """`fields` are the operation's own, and `shared` those of its path."""

    method: str
    path: str
    fields: dict[str, Any]
    shared: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


class Description:
    def __init__(self, path: Path) -> None:
        self._source = file_source(path)
        self._name = path.name
        self.root = self._source.data
        _check_version(self.root, str(path))
        self._files: dict[str, Any] = {"": self.root, self._name: self.root}
        self._targets: dict[str, Any] = {}
        # A schema may be cut short only where that cannot lose a mark of secrecy.
        self.may_hold_secrets = bool(re.search(rf"{SENSITIVE}|format\W+password", self._source.text.content))

    def operations(self, problems: list[str]) -> Iterator[Operation]:
        """A path that cannot be read is added to `problems`."""
        for path, stated in self.root["paths"].items():
            if path.startswith("x-"):
                continue
            try:
                item = self.follow(stated)
            except UnservableError as error:
                problems.append(f"{path} is skipped: {error}")
                continue
            for method, fields in item.items():
                if method.lower() in _METHODS:
                    yield Operation(method.upper(), path, fields if isinstance(fields, dict) else {}, item)

    def follow(self, node: Any) -> dict[str, Any]:
        """The object that a parameter, a body or a response is, or refers to."""
        seen: set[str] = set()
        while isinstance(node, dict) and isinstance(reference := node.get("$ref"), str):
            if reference in seen:
                raise UnservableError(f"the reference {reference!r} leads back to itself")
            seen.add(reference)
            beside = {key: value for key, value in node.items() if key != "$ref"}
            target = self.target(reference)
            node = target | beside if isinstance(target, dict) else target
        if node is not None and not isinstance(node, dict):
            raise UnservableError(f"{str(node)[:40]!r} stands where an object is expected")
        return node or {}

    def target(self, reference: str) -> Any:
        if reference not in self._targets:
            file, _, fragment = reference.partition("#")
            self._targets[reference] = resolve(self._file(unquote(file)), f"#{fragment}")
        if self._targets[reference] is None:
            raise UnservableError(f"the reference {reference!r} leads nowhere")
        return self._targets[reference]

    def server_url(self, operation: Operation) -> str:
        """The first server that is stated for an operation, with its variables at their defaults."""
        servers = operation.fields.get("servers") or operation.shared.get("servers") or self.root.get("servers")
        server = self.follow(servers[0]) if isinstance(servers, list) and servers else {}
        variables = self.follow(server.get("variables"))
        defaults = {name: str(self.follow(variable).get("default", "")) for name, variable in variables.items()}
        return re.sub(r"\{([^{}]*)\}", lambda found: defaults.get(found[1], found[0]), str(server.get("url", "")))

    def _file(self, name: str) -> Any:
        if name not in self._files:
            try:
                data, _ = self._source.follow(name)
            except AcmError as error:
                outside = error.diagnostics[0].code == "outside-reference"
                why = "is outside the description's folder" if outside else "cannot be read"
                raise UnservableError(f"the file {name!r} that it refers to {why}") from None
            self._files[name] = _rebased(data, posixpath.normpath(name))
            self.may_hold_secrets = True
        return self._files[name]


def _rebased(node: Any, file: str) -> Any:
    """A file's data with each reference as the first file would write it."""
    if isinstance(node, list):
        return [_rebased(item, file) for item in node]
    if not isinstance(node, dict):
        return node
    rebased = {key: _rebased(value, file) for key, value in node.items()}
    if isinstance(reference := node.get("$ref"), str) and "://" not in reference:
        other, _, fragment = reference.partition("#")
        named = posixpath.normpath(posixpath.join(posixpath.dirname(file), other)) if other else file
        rebased["$ref"] = f"{named}#{fragment}"
    return rebased


def _check_version(root: Any, file: str) -> None:
    stated = root if isinstance(root, dict) else {}
    if "swagger" in stated:
        message, hint = "This is a Swagger 2 description.", "Convert it to OpenAPI 3.0 or 3.1."
    elif "openapi" not in stated:
        message, hint = "This is not an OpenAPI description: it has no 'openapi'.", "Name the description's file."
    elif str(stated["openapi"]).strip().partition(".")[0] != "3":
        message, hint = f"OpenAPI {stated['openapi']} is not supported.", "Use 3.0 or 3.1."
    elif not isinstance(stated.get("paths"), dict) or not stated["paths"]:
        message, hint = "The OpenAPI description has no paths.", "Check that the file is whole."
    else:
        return
    raise UsageError.of("bad-openapi", message, hint, file=file)
