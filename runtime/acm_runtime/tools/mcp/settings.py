"""A server's settings as templates of ours, from the ways in which other MCP clients write variables and commands."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from acm_runtime.tools.programs import find_program
from acm_runtime.tools.templates import FileScope
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.expressions import escape
from acm_schemas.tool_files import McpServer

# ${env:NAME}, ${NAME}, ${NAME:-default} and {env:NAME}. A prompt, ${input:api-key}, is read from API_KEY.
_VARIABLE = re.compile(
    r"(?<!\$)(?:\$?\{env:(?P<name>\w+)|\$\{(?P<bare>[A-Z_][A-Z0-9_]*)|\$\{input:(?P<prompt>[\w.-]+))"
    r"(?::-(?P<default>[^{}'\\]*))?\}"
)
_WHOLE_VARIABLE = re.compile(r"\A(Bearer )?\$([A-Z][A-Z0-9]*_[A-Z0-9_]+)\Z")
_EDITOR_FOLDERS = (".vscode", ".cursor", ".gemini", ".zed", ".roo")


def server_faults(spec: McpServer, path: str, scope: FileScope) -> Iterator[Diagnostic]:
    if (spec.command is None) == (spec.address is None):
        yield Diagnostic("bad-tool", "An MCP server has either a command or a url.", "Give exactly one.", path)
    else:
        yield from scope.admit(server_templates(spec, scope), path, roots=("env",), need_env=True)


def server_templates(spec: McpServer, scope: FileScope) -> dict[str, Any]:
    workspace = scope.folder.parent if scope.folder.name in _EDITOR_FOLDERS else scope.folder
    places = {"workspaceFolder": workspace, "workspaceRoot": workspace, "workspaceFolderBasename": workspace.name}

    def respelt(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: respelt(item) for key, item in value.items() if item is not None}
        if isinstance(value, list):
            return [respelt(item) for item in value]
        if not isinstance(value, str):
            return value
        text = _VARIABLE.sub(_variable, value)
        for name, place in places.items():
            text = text.replace(f"${{{name}}}", escape(str(place)))
        return text.replace("${userHome}", escape(str(Path.home()))) if "${userHome}" in text else text

    if spec.command is None:
        return dict(respelt({"url": spec.address, "headers": _braced(spec.headers)}))
    command, *arguments = _words(spec.command, scope) if not spec.args else [spec.command, *spec.args]
    return dict(respelt({"command": command, "args": arguments, "env": _braced(spec.env), "cwd": spec.cwd}))


def _variable(found: re.Match[str]) -> str:
    name = found["name"] or found["bare"] or re.sub(r"\W", "_", found["prompt"]).upper()
    default = "" if found["default"] is None else f" ?? '{found['default']}'"
    return f"${{env['{name}']{default}}}"


def _braced(values: Mapping[str, Any]) -> dict[str, Any]:
    """A value that is just $SOME_NAME. Elsewhere a dollar sign may be part of a password or a script."""
    return {k: _WHOLE_VARIABLE.sub(r"\1${\2}", v) if isinstance(v, str) else v for k, v in values.items()}


def _words(command: str, scope: FileScope) -> list[Any]:
    """Some clients take a whole command line. A program's path may hold spaces too."""
    if " " not in command or "${" in command or find_program(command, scope.folder, {}):
        return [command]
    try:
        words = shlex.split(command)
    except ValueError:
        return [command]
    return words if words and find_program(words[0], scope.folder, {}) else [command]
