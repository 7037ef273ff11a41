"""What the ready-made domains share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from os import PathLike
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from acm_planner.search import MCTSConfig, MCTSResult, WorldModel, mcts
from acm_schemas.diagnostics import AcmError, Diagnostic, near_matches
from acm_schemas.documents import Document
from acm_schemas.events import OnEvent
from acm_schemas.reading import locate

Source = str | PathLike[str] | Mapping[str, Any]
"""A domain's data, or the path of a JSON or YAML file that holds it."""

Amount = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Domain(ABC):
    """An environment that comes with search options to suit it.

    `step` replaces attributes and never changes their values in place, so a shallow copy is a clone. The state that
    it returns is the environment itself, so `result.best_state` has each domain's own methods.
    """

    config: ClassVar[MCTSConfig] = MCTSConfig(discount=1)

    def search(
        self,
        config: MCTSConfig | None = None,
        *,
        world_model: WorldModel | None = None,
        on_event: OnEvent | None = None,
    ) -> MCTSResult:
        return mcts(self, config or self.config, world_model=world_model, on_event=on_event)

    def clone(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    @abstractmethod
    def get_state_hash(self) -> Hashable: ...

    @abstractmethod
    def get_actions(self) -> list[Any]: ...

    @abstractmethod
    def step(self, action: Any, /) -> tuple[Self, float, bool]: ...

    @abstractmethod
    def evaluate(self) -> float: ...


def refuse(faults: Iterable[Diagnostic], data: Document) -> None:
    """Raise every fault at once, with its line where `data` came from a file."""
    if located := locate(faults, data):
        raise AcmError(located)


def repeated_names(names: Iterable[str], path: str) -> list[Diagnostic]:
    return [
        Diagnostic("duplicate-name", f"The name {name!r} is used {count} times.", "Give each its own name.", path)
        for name, count in Counter(names).items()
        if count > 1
    ]


def unknown_names(names: Iterable[str], known: Iterable[str], kind: str, path: str) -> list[Diagnostic]:
    known = set(known)
    return [
        Diagnostic("unknown-name", f"There is no {kind} {name!r}.", near_matches(name, known), path)
        for name in names
        if name not in known
    ]
