"""The `${...}` templates of a tool file: checking them, and filling them so that values stay data."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from acm_runtime.calls import CallInput, FatalError
from acm_runtime.tools.secrets import Secrets, looks_secret
from acm_schemas.canonical import canonical_json
from acm_schemas.diagnostics import Diagnostic, child_path, near_matches
from acm_schemas.expressions import ExpressionError, Reference, render, template_references
from acm_schemas.json_paths import leaves

_NEVER_SECRET = frozenset({"HOME", "LANG", "PATH", "PWD", "TEMP", "TMPDIR", "USER", "USERPROFILE"})


@dataclass(slots=True)
class FileScope:
    """What the tools of one file share: its folder, and the variables that it reads, as they were on opening."""

    folder: Path
    secrets: Secrets
    not_secret: list[str]
    env: dict[str, str] = field(default_factory=dict)

    def admit(self, templates: Any, path: str, *, roots: tuple[str, ...], need_env: bool) -> Iterator[Diagnostic]:
        """Check each template, and take in the variables that it names."""
        for place, key, text in _texts(templates, path):
            try:
                found = template_references(text)
            except ExpressionError as error:
                yield from (replace(fault, path=place) for fault in error.diagnostics)
                continue
            if not found:
                self._take_literal(place, key, text)
            for reference in found:
                if reference.root not in roots or (reference.root == "env" and not reference.path):
                    known = " and ".join(f"{root}.NAME" for root in roots)
                    hint = f"Only {known} can be read here. Write $${{ for a literal ${{."
                    yield Diagnostic("unknown-root", f"The template reads {reference.root!r}.", hint, place)
                elif reference.root == "env":
                    name = str(reference.path[0])
                    if not self._take(name) and need_env and not reference.optional:
                        hint = f"Set it, or give a default: ${{env.{name} ?? '...'}}"
                        yield Diagnostic("missing-env", f"The environment variable {name} is not set.", hint, place)

    def fill(self, template: Any, task_input: Mapping[str, Any] | None = None) -> Any:
        try:
            return render(template, {"input": _readable(task_input, template), "env": self.env})
        except ExpressionError as error:
            fault = error.diagnostics[0]
            raise FatalError(self.secrets.redact(f"The call cannot be built: {fault.message}")) from None

    def fill_texts(self, templates: Mapping[str, Any], task_input: Mapping[str, Any] | None = None) -> dict[str, str]:
        """Headers or variables. One whose value is null or undefined is left out."""
        return {key: as_text(value) for key, value in self.fill(templates, task_input).items() if value is not None}

    def _take_literal(self, place: str, key: str, text: str) -> None:
        """Pasted settings often hold a token outright."""
        is_setting = place.endswith((child_path(".headers", key), child_path(".env", key)))
        if is_setting and looks_secret(key, text) and key not in self.not_secret:
            self.secrets.add(key, text)
        self.secrets.add_url_password("password", text)

    def _take(self, name: str) -> bool:
        if name in os.environ:
            self.env[name] = os.environ[name]
            if name not in _NEVER_SECRET and name not in self.not_secret:
                self.secrets.add(name, self.env[name])
        return name in self.env


def _readable(task_input: Mapping[str, Any] | None, template: Any) -> Any:
    """What the plan stated, and the default of each field that the template cannot do without."""
    if not isinstance(task_input, CallInput):
        return task_input
    readable = dict(task_input)
    for reference in inputs_read(template):
        if not reference.optional:
            readable = _with_default(readable, task_input.effective, reference.path)
    return task_input.schema.with_quantities(readable)


def _with_default(stated: Any, effective: Any, path: tuple[str | int, ...]) -> Any:
    if path and isinstance(stated, list) and isinstance(at := path[0], int) and 0 <= at < len(stated):
        return [*stated[:at], _with_default(stated[at], effective[at], path[1:]), *stated[at + 1 :]]
    if not (path and isinstance(stated, dict) and (key := path[0]) in effective):
        return stated
    return stated | {key: _with_default(stated[key], effective[key], path[1:]) if key in stated else effective[key]}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else canonical_json(value).decode()


def header_bytes(headers: Mapping[str, str]) -> dict[bytes, bytes]:
    for name, value in headers.items():
        if not value.strip().isprintable():
            raise FatalError(f"The value of the header {name} holds a line break or another control character.")
    return {name.encode(): value.strip().encode() for name, value in headers.items()}


def inputs_read(templates: Any) -> list[Reference]:
    return [reference for reference in template_references(templates) if reference.root == "input"]


def implied_input_schema(templates: Any) -> dict[str, Any]:
    """With no schema stated, the planner and the checker still learn the inputs that the templates need."""
    named = [reference for reference in inputs_read(templates) if reference.path]
    required = dict.fromkeys(str(reference.path[0]) for reference in named if not reference.optional)
    properties: dict[str, Any] = {str(reference.path[0]): {} for reference in named}
    return {"type": "object", "properties": properties, "required": list(required)} if named else {}


def unknown_inputs(templates: Mapping[str, Any], schema: Mapping[str, Any], path: str) -> Iterator[Diagnostic]:
    if "properties" not in schema or schema.get("additionalProperties") or "patternProperties" in schema:
        return
    for place, _, text in _texts(templates, path):
        for name in {str(reference.path[0]) for reference in inputs_read(text) if reference.path}:
            if name not in schema["properties"]:
                message = f"The template reads input.{name}, which is not in inputSchema."
                yield Diagnostic("unknown-input", message, near_matches(name, schema["properties"]), place)


def _texts(templates: Any, path: str) -> Iterator[tuple[str, str, str]]:
    """Each string, with its path and the key that it lies under."""
    return ((child_path(path, *at), str(at[-1]), leaf) for at, leaf in leaves(templates) if isinstance(leaf, str))
