"""The options of `plan` that concern models and `hiplan`. A plan that uses none imports no more than this."""

from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING, TypedDict, Unpack

from acm_planner.llm import Model
from acm_planner.llm.settings import ModelSource
from acm_planner.planning.strategies.by_rules import Search
from acm_planner.planning.strategy import Parts
from acm_schemas.events import OnEvent

if TYPE_CHECKING:
    from pathlib import Path

    from acm_planner.planning.strategies.direct.trials import TryReads
    from acm_planner.planning.strategies.hiplan import Generator, Limits, MilestoneLibrary


class ModelOptions(TypedDict, total=False):
    model: ModelSource | None
    embed: str | Model | None
    base_url: str | None
    candidates: int | None
    generator: "Generator | None"
    library: "str | Path | MilestoneLibrary | None"
    limits: "Limits | None"
    adaptive: bool | None
    try_reads: "bool | TryReads | None"


def open_parts(
    strategy: str, *, seed: int, on_event: OnEvent | None, **options: Unpack[ModelOptions]
) -> AbstractAsyncContextManager[Parts]:
    if strategy in ("mcts", "tot") and all(value is None for value in options.values()):
        return nullcontext(Parts(Search(strategy)))
    from acm_planner.planning.strategies.parts import open_model_parts

    return open_model_parts(strategy, seed=seed, on_event=on_event, **options)
