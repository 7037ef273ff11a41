"""Milestones that worked, kept in a folder with one file each, so that writers need no lock."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from acm_planner.planning.english.frontend import similarity
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import UsageError
from acm_schemas.documents import BUILTIN_PREFIX, Document, Name, Plan
from acm_schemas.reading import as_document, dump
from acm_schemas.system.files import replace_file

_LEAST_SIMILARITY = 0.4
_ID_DIGITS = 16


class KnownMilestone(Document):
    """It holds no inputs: those belonged to another goal."""

    always_written = frozenset({"format_version"})

    format_version: Literal[1] = 1
    id: Name
    description: str
    capabilities: list[Name] = Field(min_length=1)
    hints: list[str] = Field(default_factory=list)

    def similarity(self, text: str) -> float:
        """The Dice coefficient of the two texts' stems."""
        return similarity(self.description, text)


class MilestoneLibrary:
    """The folder as it was when opened, and what was added through this object. An absent folder is an empty one."""

    def __init__(self, folder: str | Path) -> None:
        self._folder = Path(folder).expanduser()
        if self._folder.is_file():
            message = "A milestone library is a folder, and this is a file."
            raise UsageError.of("bad-library", message, "Name a folder.", file=str(folder))
        found = (as_document(KnownMilestone, path) for path in sorted(self._folder.glob("*.json")))
        self._entries = {entry.id: entry for entry in found}

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def digest(self) -> str:
        return digest({key: entry.to_dict() for key, entry in self._entries.items()})

    def get(self, milestone_id: str) -> KnownMilestone | None:
        return self._entries.get(milestone_id)

    def similar(self, text: str, *, count: int = 3) -> list[KnownMilestone]:
        ranked = sorted((-entry.similarity(text), key) for key, entry in self._entries.items())
        return [self._entries[key] for score, key in ranked[:count] if -score >= _LEAST_SIMILARITY]

    def add(self, description: str, capabilities: Sequence[str], *, hints: Sequence[str] = ()) -> KnownMilestone:
        """The same description and capabilities are one entry, whose hints are the latest."""
        key = "m-" + digest([description, list(capabilities)])[-_ID_DIGITS:]
        entry = KnownMilestone(id=key, description=description, capabilities=list(capabilities), hints=list(hints))
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            replace_file(self._folder / f"{key}.json", dump(entry).encode())
        except OSError as error:
            message = f"The milestone library cannot be written: {error.strerror}."
            raise UsageError.of("bad-library", message, "Name a writable folder.", file=str(self._folder)) from None
        self._entries[key] = entry
        return entry

    def learn(self, plan: Plan, succeeded: Collection[str]) -> list[KnownMilestone]:
        """Keep each milestone of a `hiplan` plan whose calls are all among the ids in `succeeded`."""
        kept = []
        for milestone in plan.metadata.get("milestones", ()):
            calls = (task for task in plan.calls if not task.capability.startswith(BUILTIN_PREFIX))
            tasks = [task for task in calls if task.milestone == milestone["id"]]
            if tasks and all(task.id in succeeded for task in tasks):
                hints = dict.fromkeys(hint for task in tasks for hint in task.metadata.get("hints", ()))
                kept.append(self.add(milestone["description"], [task.capability for task in tasks], hints=list(hints)))
        return kept


def open_library(library: str | Path | MilestoneLibrary | None) -> MilestoneLibrary | None:
    return library if library is None or isinstance(library, MilestoneLibrary) else MilestoneLibrary(library)


def library_record(library: MilestoneLibrary | None) -> dict[str, Any]:
    """What a plan file's `planner` says of the library that it was made with."""
    return {} if library is None else {"library": {"digest": library.digest, "milestones": len(library)}}
