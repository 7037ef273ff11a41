"""Ranking a model's scripts. The English rules have no say in it, and making fewer writes is no merit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from acm_planner.llm.session import Session
from acm_planner.planning.problem import Problem
from acm_planner.planning.ranking import Candidate, Score, score
from acm_planner.planning.strategies.direct.author import Attempt, Author
from acm_planner.planning.strategies.direct.exploring import Exploration
from acm_planner.planning.strategies.direct.trials import Trial, TryReads
from acm_planner.planning.strategies.trust.review import Baseline
from acm_schemas.canonical import digest
from acm_schemas.documents import Plan

# What puts one candidate before another, with its weight in the total. Each outweighs all that follow it.
_MERITS = {
    "keeps within the goal's limits": 1000.0,
    "got through its reads, where plan-b failed": 100.0,
    "agrees on the writes with more of the candidates": 10.0,
    "leaves less of the goal undone": 0.5,
    "has fewer writes that need approval": 0.05,
    "leaves fewer inputs open": 0.005,
}
_MOST_COUNTED = 9


@dataclass(frozen=True)
class Direct:
    session: Session
    candidates: int
    try_reads: TryReads | None = None
    name: str = "direct"

    async def propose(self, problem: Problem) -> Sequence[Candidate]:
        author = Author(self.session, problem)
        task = f"Goal: {problem.goal.intent}"
        exploration = Exploration(author, problem, task, author.compile, self.candidates, self.try_reads)
        problem.search = await exploration.run()
        author.note_offer()
        return _ranked(exploration.found, problem)


@dataclass(frozen=True, slots=True)
class _Entry:
    plan: Plan
    trial: Trial | None
    points: Score
    merits: tuple[int, ...]


def _ranked(found: Sequence[Attempt], problem: Problem) -> list[Candidate]:
    """Among equals, the earlier goes first."""
    plans = [(attempt.plans.chosen, attempt.trial) for attempt in found if attempt.plans]
    votes = Counter(_vote(plan, trial, problem) for plan, trial in plans)
    entries: list[_Entry] = []
    for plan, trial in plans:
        if not any(_graph(plan) == _graph(entry.plan) for entry in entries):
            entries.append(_entry(plan, trial, votes[_vote(plan, trial, problem)], problem))
    entries.sort(key=lambda entry: entry.merits, reverse=True)
    problem.notes += _remarks(entries, problem)
    baseline = Baseline(problem)
    return [
        Candidate(baseline.marked(entry.plan), entry.points, _advantage(entry, after))
        for entry, after in zip(entries, [*entries[1:], entries[-1]], strict=True)
    ]


def _entry(plan: Plan, trial: Trial | None, votes: int, problem: Problem) -> _Entry:
    points = score(plan, problem, evidence=votes, parts=len(plan.uncovered) + bool(_tools(plan, problem)) or 1)
    faults = (len(plan.uncovered), sum(bool(task.approval) for task in plan.calls), points.open_inputs)
    merits = (-bool(points.exceeds), -bool(trial and trial.failure), votes, *(-min(n, _MOST_COUNTED) for n in faults))
    total = sum(merit * weight for merit, weight in zip(merits, _MERITS.values(), strict=True))
    return _Entry(plan, trial, replace(points, total=round(total, 6)), merits)


def _graph(plan: Plan) -> object:
    """The same script with other comments is the same plan."""

    def unplaced(part: object) -> object:
        if isinstance(part, dict):
            return {key: unplaced(value) for key, value in part.items() if key not in ("metadata", "title")}
        return list(map(unplaced, part)) if isinstance(part, list) else part

    return unplaced(plan.to_dict()), [task.input for task in plan.calls]


def _tools(plan: Plan, problem: Problem) -> list[str]:
    return [task.capability for task in plan.calls if task.capability in problem.contracts]


def _vote(plan: Plan, trial: Trial | None, problem: Problem) -> str:
    """The writes of its preview, in any order. With no preview, the tools that it writes with."""
    if trial is None:
        return digest(sorted({name for name in _tools(plan, problem) if problem.contracts[name].side_effects}))
    return digest([trial.failure is None, sorted(digest([name, dict(given)]) for name, given in trial.writes)])


def _advantage(entry: _Entry, after: _Entry) -> str:
    ahead = (text for text, ours, theirs in zip(_MERITS, entry.merits, after.merits, strict=True) if ours > theirs)
    return next(ahead, "ranks the same, and was written first")


def _remarks(entries: Sequence[_Entry], problem: Problem) -> Iterator[str]:
    best, *others = entries
    if best.trial and (failure := best.trial.failure):
        yield f"The chosen plan would fail{f' at line {failure.line}' if failure.line else ''}. {failure.message}"
    rivals = [one for one in others if _vote(one.plan, one.trial, problem) != _vote(best.plan, best.trial, problem)]
    for rival in rivals:
        ours, theirs = _writes_in_words(best, rival, problem), _writes_in_words(rival, best, problem)
        yield f"The candidates disagree on the writes: the chosen one {ours}, and another {theirs}."
    if best.trial and not best.trial.failure and best.points.evidence > 1 and not rivals:
        yield f"The previews of {best.points.evidence:g} candidates agree on the writes."


def _writes_in_words(entry: _Entry, rival: _Entry, problem: Problem) -> str:
    if entry.trial is None:
        names = dict.fromkeys(name for name in _tools(entry.plan, problem) if problem.contracts[name].side_effects)
        return f"writes with {', '.join(names) or 'no tool'}"
    if entry.trial.failure:
        return "would fail"
    own = [write for write in entry.trial.writes if not rival.trial or write not in rival.trial.writes]
    calls = [f"{name}({', '.join(f'{key}={value!r:.40}' for key, value in given.items())})" for name, given in own[:3]]
    count = "1 write" if len(entry.trial.writes) == 1 else f"{len(entry.trial.writes)} writes"
    return f"would make {count}" + (f", with {', '.join(calls)}" if calls else "")
