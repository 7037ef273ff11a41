"""The strategy and advisor that the model options of `plan` come to."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from acm_planner.llm import Model
from acm_planner.llm.session import open_session
from acm_planner.llm.settings import ModelSource
from acm_planner.planning.strategies.advisor import AdvisedSearch
from acm_planner.planning.strategies.by_rules import Search
from acm_planner.planning.strategies.direct.strategy import Direct
from acm_planner.planning.strategies.direct.trials import TryReads
from acm_planner.planning.strategies.hiplan import Generator, Limits, MilestoneLibrary
from acm_planner.planning.strategies.hiplan.library import library_record, open_library
from acm_planner.planning.strategies.hiplan.strategy import Hierarchical
from acm_planner.planning.strategy import Parts
from acm_schemas.diagnostics import UsageError
from acm_schemas.events import OnEvent


@asynccontextmanager
async def open_model_parts(
    strategy: str,
    *,
    seed: int,
    on_event: OnEvent | None,
    model: ModelSource | None = None,
    embed: str | Model | None = None,
    base_url: str | None = None,
    candidates: int | None = None,
    generator: Generator | None = None,
    library: str | Path | MilestoneLibrary | None = None,
    limits: Limits | None = None,
    adaptive: bool | None = None,
    try_reads: bool | TryReads | None = None,
) -> AsyncIterator[Parts]:
    _refuse_unless(strategy, "direct", candidates=candidates)
    _refuse_unless(strategy, "hiplan", generator=generator, library=library, limits=limits, adaptive=adaptive)
    if candidates is not None and (type(candidates) is not int or candidates < 1):
        raise UsageError.of("bad-option", f"candidates cannot be {candidates!r}.", "Give a whole number of 1 or more.")
    if try_reads is True:
        raise UsageError.of("no-tools", "try_reads needs the tools themselves.", "Give --tools, or tools=.")
    if try_reads and not callable(try_reads):
        raise UsageError.of("bad-option", f"try_reads cannot be {try_reads!r}.", "Give True or False.")
    try_reads = try_reads or None
    if try_reads is not None and (strategy not in ("direct", "hiplan") or model is None):
        hint = "Leave it out, or add --strategy direct and a --model."
        raise UsageError.of("bad-option", "try_reads is for the scripts that a model writes.", hint)
    if limits is not None and not isinstance(limits, Limits):
        raise UsageError.of("bad-option", f"limits cannot be {limits!r}.", "Give a Limits, as in Limits(steps=10).")
    async with open_session(model, embed=embed, base_url=base_url, seed=seed, on_event=on_event) as session:
        if strategy == "direct":
            if not session.has_model:
                hint = "Name one, as in --model ollama:NAME, or use the mcts strategy, which needs none."
                raise UsageError.of("model-needed", "The direct strategy needs a model.", hint)
            yield Parts(Direct(session, candidates or 2, try_reads), record=session.record)
        elif strategy == "hiplan":
            known = open_library(library)
            stored = library_record(known)
            hierarchical = Hierarchical(session, generator, known, limits or Limits(), bool(adaptive), try_reads)
            yield Parts(hierarchical, record=lambda: session.record() | stored)
        else:
            is_advised = session.has_model or session.has_embed
            yield Parts(AdvisedSearch(strategy, session) if is_advised else Search(strategy), record=session.record)


def _refuse_unless(strategy: str, owner: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None and strategy != owner:
            message = f"{name} is an option of the {owner} strategy, not of {strategy}."
            raise UsageError.of("bad-option", message, f"Leave it out, or choose {owner}.")
