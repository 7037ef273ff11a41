"""Which of the tools of an MCP server or an OpenAPI description a tool file takes."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from acm_schemas.diagnostics import Diagnostic, child_path, near_matches
from acm_schemas.tool_files import McpServer, OpenApi


def warn(message: str) -> None:
    logging.getLogger("acm_runtime").warning("%s", message)


@dataclass(frozen=True, slots=True)
class Selection:
    """`included` and `excluded` hold names or patterns; `overridden` holds names."""

    included: list[str] | None
    excluded: list[str]
    overridden: Collection[str]

    @classmethod
    def of(cls, spec: McpServer | OpenApi) -> Self:
        if isinstance(spec.tools, list):
            return cls(spec.tools, spec.exclude_tools, ())
        return cls(spec.include_tools, spec.exclude_tools, spec.tools)

    def takes(self, *names: str) -> bool:
        """Whether a tool that goes by these names is offered."""
        return (self.included is None or _any_match(names, self.included)) and not _any_match(names, self.excluded)

    def faults(self, names: Collection[str], owner: str, path: str) -> Iterator[Diagnostic]:
        """A misspelt override would silently drop an approval, and a misspelt exclusion would offer the tool."""
        patterns = [*(self.included or ()), *self.excluded]
        unknown = {pattern: path for pattern in patterns if not _any_match(names, [pattern])}
        unknown |= {name: child_path(path, "tools", name) for name in self.overridden if name not in names}
        for name, place in unknown.items():
            yield Diagnostic("unknown-tool", f"{owner} has no tool {name!r}.", near_matches(name, names), place)


def _any_match(names: Collection[str], patterns: list[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names for pattern in patterns)
