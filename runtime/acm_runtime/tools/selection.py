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
    """A tool must match every list in `included`. Those and `excluded` hold names or patterns; `overridden` names."""

    included: list[list[str]]
    excluded: list[str]
    overridden: Collection[str]

    @classmethod
    def of(cls, spec: McpServer | OpenApi) -> Self:
        included = [names for names in (spec.tools, spec.include_tools) if isinstance(names, list)]
        return cls(included, spec.exclude_tools, spec.tools if isinstance(spec.tools, dict) else ())

    def takes(self, *names: str) -> bool:
        """Whether a tool that goes by these names is offered."""
        return all(_any_match(names, allowed) for allowed in self.included) and not _any_match(names, self.excluded)

    def faults(self, names: Collection[str], owner: str, path: str) -> Iterator[Diagnostic]:
        """A misspelt override would silently drop an approval, and a misspelt exclusion would offer the tool."""
        patterns = [pattern for listed in (*self.included, self.excluded) for pattern in listed]
        unknown = {pattern: path for pattern in patterns if not _any_match(names, [pattern])}
        unknown |= {name: child_path(path, "tools", name) for name in self.overridden if name not in names}
        for name, place in unknown.items():
            yield Diagnostic("unknown-tool", f"{owner} has no tool {name!r}.", near_matches(name, names), place)


def _any_match(names: Collection[str], patterns: list[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names for pattern in patterns)
