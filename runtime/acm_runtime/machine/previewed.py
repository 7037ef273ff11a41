"""The writes of the preview that a run was given, indexed so that matching one does not look at them all."""

from collections.abc import Mapping
from typing import Any

from acm_schemas.canonical import canonical_json
from acm_schemas.diagnostics import Segments, path_segments
from acm_schemas.documents.previews import KNOWN_LATER
from acm_schemas.json_paths import replaced_at

_Blanks = tuple[Segments, ...]


class PreviewedWrites:
    """Entries that would match the same calls form a group, which goes by the position of its first."""

    def __init__(self, preview: Mapping[str, Any] | None) -> None:
        self.entries: list[dict[str, Any]] = preview["writes"] if preview else []
        self.by_call = {entry["task"]: entry for entry in self.entries}
        self.groups: dict[int, list[int]] = {}
        self._by_tool: dict[str, dict[_Blanks, dict[bytes, int]]] = {}
        for position, entry in enumerate(self.entries):
            if entry["task"].endswith(":undo"):  # A compensation needs no entry, and lends none to another write.
                continue
            blanks = tuple(map(path_segments, entry["knownLater"]))
            alike = self._by_tool.setdefault(entry["capability"], {}).setdefault(blanks, {})
            self.groups.setdefault(alike.setdefault(_key(entry["input"], blanks), position), []).append(position)

    def matching(self, capability: str, shown_input: Any) -> list[int]:
        """The groups that agree with a call in every known value, those that know the most first."""
        by_blanks = sorted(self._by_tool.get(capability, {}).items(), key=lambda pair: len(pair[0]))
        found = (alike.get(_key(shown_input, blanks)) for blanks, alike in by_blanks)
        return [group for group in found if group is not None]


def _key(shown_input: Any, blanks: _Blanks) -> bytes:
    return canonical_json(replaced_at(shown_input, blanks, KNOWN_LATER))
