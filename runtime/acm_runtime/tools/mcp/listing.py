"""A server's list of tools, page by page. What is odd in it becomes a warning, and costs no other tool."""

from typing import Any

_MOST_PAGES = 1000


class Listing:
    def __init__(self) -> None:
        self.tools: dict[str, dict[str, Any]] = {}
        self.warnings: list[str] = []
        self.cursor: str | None = None
        self.ended = False
        self._page: dict[str, Any] = {}
        self._cursors: list[str] = []

    def take(self, page: dict[str, Any]) -> dict[str, Any]:
        """Keep a page, and give as much of it as the SDK needs."""
        self._page = page
        entries = page["tools"] if isinstance(page["tools"], list) else []
        plain = {"tools": [_outline(tool) for tool in entries if _is_named(tool)], "ttlMs": 0, "cacheScope": "private"}
        return plain if (cursor := _next_cursor(page)) is None else plain | {"nextCursor": cursor}

    def read_taken_page(self) -> None:
        """Read the page that was taken last. An empty string is a cursor too."""
        known, entries = len(self.tools), self._page.get("tools")
        if not isinstance(entries, list):
            raise ValueError("Its list of tools is not a list")
        for tool in entries:
            if not _is_named(tool):
                self.warnings.append("lists a tool with no name, which is left out")
            elif self.tools.setdefault(tool["name"], tool) != tool:
                self.warnings.append(f"lists two tools named {tool['name']!r}. The first is used")
        self.cursor = _next_cursor(self._page)
        if self.cursor is None:
            self.ended = True
        elif self.cursor in self._cursors and len(self.tools) == known:
            self.warnings.append(f"repeats a page of its list after {known} tools, so some may be missing")
            self.ended = True
        elif len(self._cursors) == _MOST_PAGES:
            raise ValueError(f"Its list of tools did not end after {_MOST_PAGES} pages")
        else:
            self._cursors.append(self.cursor)


def _is_named(tool: Any) -> bool:
    return isinstance(tool, dict) and isinstance(tool.get("name"), str) and bool(tool["name"])


def _next_cursor(page: dict[str, Any]) -> str | None:
    cursor = page.get("nextCursor", page.get("next_cursor"))
    return None if cursor is None else str(cursor)


def _outline(tool: dict[str, Any]) -> dict[str, Any]:
    """The SDK reads the properties for `x-mcp-header`, which sends an argument as a header too."""
    schema = tool.get("inputSchema")
    stated = schema.get("properties") if isinstance(schema, dict) else None
    members = stated.items() if isinstance(stated, dict) else ()
    properties = {name: member for name, member in members if isinstance(member, dict)}
    return {"name": tool["name"], "inputSchema": {"type": "object", "properties": properties}}
