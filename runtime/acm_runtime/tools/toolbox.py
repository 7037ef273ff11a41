"""Gathering tools from every kind of source."""

import inspect
import os
from collections.abc import AsyncIterator, Callable, Hashable, Iterator, Mapping, ValuesView
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from acm_runtime.calls import Tool
from acm_runtime.tools.functions import capability, function_tool, is_decorated
from acm_runtime.tools.modules import import_file, import_name
from acm_runtime.tools.secrets import Secrets
from acm_schemas.diagnostics import Diagnostic, UsageError
from acm_schemas.documents import Capability, Document

ToolSource: TypeAlias = Callable[..., Any] | Tool | ModuleType | str | os.PathLike[str] | Mapping[str, Any] | object
"""A function, an object with decorated methods, a module or its name, a Python file, a tool file, or a list of them."""

_TOOL_FILE_SUFFIXES = (".json", ".yaml", ".yml")


@dataclass(frozen=True, slots=True)
class Toolbox:
    """Tools by name. `redact` takes text or any JSON value, and replaces the secrets that the tools were given."""

    tools: Mapping[str, Tool]
    redact: Callable[[Any], Any]


def open_tools(sources: ToolSource) -> AbstractAsyncContextManager[Toolbox]:
    """Load the tools and start their servers. Any task of the same event loop may call them, or close the box.

    A box that is already open is used as it is, and left open.
    """
    return _open(sources, for_calls=True)


async def read_contracts(sources: ToolSource) -> list[Capability]:
    """The contracts of the tools. MCP servers are started to list theirs; other tools' secrets need not be set."""
    async with _open(sources, for_calls=False) as toolbox:
        return [tool.contract for tool in toolbox.tools.values()]


@asynccontextmanager
async def _open(sources: ToolSource, *, for_calls: bool) -> AsyncIterator[Toolbox]:
    if isinstance(sources, Toolbox):
        yield sources
        return
    secrets = Secrets()
    found: list[tuple[str, Tool]] = []
    distinct = {_identity(source): (origin, source) for origin, source in _flatten(sources)}
    async with AsyncExitStack() as stack:
        for origin, source in distinct.values():
            if isinstance(source, Path | Mapping | Document):
                from acm_runtime.tools.files import open_tool_file

                found += await open_tool_file(source, secrets, stack, for_calls=for_calls)
            else:
                found.append((origin, source if isinstance(source, Tool) else function_tool(source)))
        yield Toolbox(_by_name(found), secrets.redact)


def _identity(source: Any) -> Hashable:
    """What is given twice, as by two files that import it, is one tool."""
    return source.resolve() if isinstance(source, Path) else source if inspect.ismethod(source) else id(source)


def _flatten(source: Any) -> Iterator[tuple[str, Any]]:
    """Each function, Tool and tool file, with words for where it came from."""
    source = _locate(source) if isinstance(source, str | os.PathLike) else source
    if isinstance(source, Capability):
        hint = "Pass the function itself, not its contract."
        raise UsageError.of("unknown-tool-source", f"The contract {source.name!r} cannot be called.", hint)
    if isinstance(source, list | tuple | ValuesView):
        for item in source:
            yield from _flatten(item)
    elif isinstance(source, ModuleType):
        yield from _module_tools(source)
    elif isinstance(source, Mapping) and source and all(map(callable, source.values())):
        yield from _flatten([capability(partial(function), name=name) for name, function in source.items()])
    elif isinstance(source, Tool | Path | Mapping | Document):
        yield "a Tool object", source
    else:
        yield from _callables(source)


def _callables(source: Any) -> Iterator[tuple[str, Any]]:
    """An object's marked methods, or else the function that it is."""
    if methods := _decorated_methods(source):
        yield from _flatten(methods)
    elif callable(source) and not isinstance(source, type):
        code = getattr(inspect.unwrap(source), "__code__", None)
        yield f"{code.co_filename}:{code.co_firstlineno}" if code else "a callable object", source
    elif source is not None:
        hint = "Give functions, an object with @capability methods, a Python file or module, or a tool file."
        raise UsageError.of("unknown-tool-source", f"A {type(source).__name__} is not a source of tools.", hint)


def _locate(source: str | os.PathLike[str]) -> ModuleType | Path:
    path = Path(source)
    if path.suffix == ".py":
        return import_file(path)
    if path.suffix.lower() in _TOOL_FILE_SUFFIXES or path.is_file():
        return path
    if isinstance(source, str) and all(part.isidentifier() for part in source.split(".")):
        return import_name(source)
    return import_file(path / "__init__.py") if (path / "__init__.py").is_file() else path


def _module_tools(module: ModuleType) -> Iterator[tuple[str, Any]]:
    """Only what is marked counts: a module's helpers must not become callable by a plan."""
    tools: list[Any] = []
    for name, value in list(vars(module).items()):
        if not name.startswith("_") or is_decorated(value):
            tools += [value] if type(value) is Tool or is_decorated(value) else _decorated_methods(value)
    if not tools:
        message = f"The module {module.__name__!r} has no tools."
        file = getattr(module, "__file__", None)
        raise UsageError.of("no-tools", message, "Mark each tool with @capability, from acm_runtime.", file=file)
    return _flatten(tools)


def _decorated_methods(instance: object) -> list[Any]:
    members = {name: member for kind in reversed(type(instance).__mro__) for name, member in vars(kind).items()}
    return [getattr(instance, name) for name, member in members.items() if is_decorated(member)]


def _by_name(found: list[tuple[str, Tool]]) -> dict[str, Tool]:
    origins: dict[str, list[str]] = {}
    for origin, tool in found:
        origins.setdefault(tool.contract.name, []).append(origin)
    hint = "Rename one, with @capability(name=...) or an MCP server's `prefix`."
    clashes = [
        Diagnostic("duplicate-tool", f"The tool {name!r} comes from {' and from '.join(places)}.", hint)
        for name, places in origins.items()
        if len(places) > 1
    ]
    if clashes:
        raise UsageError(clashes)
    return {tool.contract.name: tool for _, tool in found}
