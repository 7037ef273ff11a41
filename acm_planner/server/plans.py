"""The operator's folder of reviewed plans and scripts, which clients start by name."""

from pathlib import Path
from typing import Any

from acm_planner.server.dispatcher import Dispatcher
from acm_planner.solving.scripts import compile_text_or_file
from acm_runtime.stores.offloading import off_loop
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import AcmError, UsageError, near_matches
from acm_schemas.documents import PlanSet
from acm_schemas.reading import as_plan_set
from acm_schemas.system.files import file_stamp

_SUFFIXES = (".json", ".yaml", ".yml", ".py")


class PlanFolder:
    """A file is read again when it has changed."""

    def __init__(self, folder: Path | None, dispatcher: Dispatcher) -> None:
        if folder is not None and not folder.is_dir():
            raise UsageError.of("bad-option", f"{folder} is not a folder.", "Give --plans the folder of the plans.")
        self._folder, self._dispatcher = folder, dispatcher
        self._read_before: dict[Path, tuple[tuple[int, ...], PlanSet]] = {}

    async def get(self, name: str) -> PlanSet:
        """By its file's name, with or without the ending."""
        return await off_loop(lambda: self._read(self._file_named(name)))

    async def describe(self) -> list[dict[str, Any]]:
        return await off_loop(lambda: [self._description(file) for file in self._files()])

    def _files(self) -> list[Path]:
        found = sorted(self._folder.iterdir()) if self._folder else []
        return [file for file in found if file.suffix in _SUFFIXES and file.is_file() and file.name[0] not in "._"]

    def _file_named(self, name: str) -> Path:
        files = self._files()
        found = [file for file in files if file.name == name] or [file for file in files if file.stem == name]
        if len(found) > 1:
            hint = f"Give one of {', '.join(file.name for file in found)}."
            raise AcmError.of("ambiguous-plan", f"Several plans are named {name!r}.", hint, path="plan")
        if not found:
            hint = near_matches(name, (file.stem for file in files)) or "The server has none. Send a script."
            raise AcmError.of("unknown-plan", f"There is no plan {name!r}.", hint, path="plan")
        return found[0]

    def _read(self, file: Path) -> PlanSet:
        stamp, known = file_stamp(file), self._read_before.get(file)
        if known is None or known[0] != stamp:
            if file.suffix == ".py":
                plans = compile_text_or_file(file, self._dispatcher.contracts, self._dispatcher.context)[0]
            else:
                plans = as_plan_set(file)
            known = self._read_before[file] = stamp, plans
        return known[1]

    def _description(self, file: Path) -> dict[str, Any]:
        named = {"name": file.stem, "file": file.name}
        try:
            plans = self._read(file)
        except AcmError as error:
            return named | {"valid": False, "diagnostics": [fault.to_dict() for fault in error.diagnostics]}
        return named | {
            "valid": True,
            "intent": plans.goal and plans.goal.intent,
            "parameters": plans.chosen.parameters,
            "digest": digest(plans.to_dict()),
        }
