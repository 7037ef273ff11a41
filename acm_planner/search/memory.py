"""The file format of a world model."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from acm_schemas.diagnostics import UsageError, child_path
from acm_schemas.system.files import locked, replace_file


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, populate_by_name=True)


class Mean(_Record):
    count: int = Field(default=0, ge=0)
    value: float = 0.0

    def add(self, value: float, count: int = 1) -> None:
        self.count += count
        self.value += (value - self.value) * count / self.count


class StateRecord(_Record):
    """By action: `transitions` has how often searches took it and what followed was worth; `errors` has how far
    real runs differed from that. `best` is the action on the best sequence last found."""

    best: str | None = None
    transitions: dict[str, Mean] = {}
    errors: dict[str, Mean] = {}


class Memory(_Record):
    """`states` is ordered from least to most recently used. `blame` has the errors laid on an action in any state."""

    kind: Literal["WorldModel"]
    format_version: Literal[1] = Field(alias="formatVersion")
    states: dict[str, StateRecord] = {}
    blame: dict[str, Mean] = {}

    def touch(self, key: str) -> StateRecord:
        self.states[key] = record = self.states.pop(key, None) or StateRecord()
        return record

    def text(self) -> str:
        return self.model_dump_json(by_alias=True, exclude_defaults=True)

    def twin(self) -> "Memory":
        """A copy that shares nothing. Going through text is quicker than a deep copy."""
        return self.model_validate_json(self.text())


def read_memory(path: Path | None) -> Memory:
    """What the file holds, or an empty memory where there is no file yet."""
    try:
        if path is None or not path.exists():
            return Memory(kind="WorldModel", format_version=1)
        return Memory.model_validate_json(path.read_bytes())
    except OSError as error:
        message = f"The world model cannot be read: {error.strerror}."
        raise UsageError.of("unreadable-file", message, "Name a file that you can read.", file=str(path)) from None
    except ValidationError as error:
        raise _refusal(error, str(path)) from None


def _refusal(error: ValidationError, file: str) -> UsageError:
    faults = {fault["loc"]: fault for fault in error.errors()}
    version = faults.get(("formatVersion",))
    if version and ("kind",) not in faults and isinstance(version["input"], int) and version["input"] > 1:
        message = f"The world model has format version {version['input']}, and this release reads version 1."
        return UsageError.of("newer-format", message, "Upgrade acm-planner, or name another file.", file=file)
    place, fault = next(iter(faults.items()))
    message = f"This is not a world model, or it is damaged: {fault['msg']}."
    hint = "Restore it from a copy, or move it away to start afresh."
    return UsageError.of("bad-world-model", message, hint, path=child_path("", *place), file=file)


@contextmanager
def changing_memory(path: Path) -> Iterator[Memory]:
    """What the file holds now, to be changed and then written back. Other writers wait, so no update is lost."""
    with ExitStack() as turn:
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            turn.enter_context(locked(path))
        yield (memory := read_memory(path))
        with _writing(path):
            replace_file(path, memory.text().encode(), private=True, durable=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"The world model cannot be written: {error.strerror}."
        raise UsageError.of("unwritable-file", message, "Name a place that you can write to.", file=str(path)) from None
