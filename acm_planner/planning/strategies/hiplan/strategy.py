"""The `hiplan` strategy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from acm_planner.llm.session import Session
from acm_planner.planning.problem import Problem
from acm_planner.planning.proposals import Proposal
from acm_planner.planning.ranking import Candidate, score
from acm_planner.planning.strategies.by_rules import ranked
from acm_planner.planning.strategies.direct.trials import TryReads
from acm_planner.planning.strategies.hiplan.by_model import ScriptByMilestones
from acm_planner.planning.strategies.hiplan.by_words import WordGenerator
from acm_planner.planning.strategies.hiplan.compiling import compile_milestones
from acm_planner.planning.strategies.hiplan.library import MilestoneLibrary
from acm_planner.planning.strategies.hiplan.milestones import Briefing, Generator, Limits, generate_milestones
from acm_planner.planning.strategies.trust.review import Baseline
from acm_schemas.diagnostics import UsageError
from acm_schemas.documents import Plan
from acm_schemas.events import emit


@dataclass(frozen=True)
class Hierarchical:
    session: Session
    generator: Generator | None
    library: MilestoneLibrary | None
    limits: Limits
    adaptive: bool
    try_reads: TryReads | None = None
    name: str = "hiplan"

    def __post_init__(self) -> None:
        if self.generator is None:
            return
        if absent := [name for name in ("milestones", "steps", "hints") if not hasattr(self.generator, name)]:
            hint = "Give it milestones(briefing), steps(milestone, briefing) and hints(step, milestone, briefing)."
            raise UsageError.of("bad-generator", f"The generator has no {absent[0]}().", hint)
        if self.session.has_model or self.session.has_embed:
            message = "A generator of your own does not use `model` or `embed`."
            raise UsageError.of("bad-option", message, "Give either the generator or the models.")

    async def propose(self, problem: Problem) -> Sequence[Candidate]:
        if self.generator is not None:
            return ranked([Proposal(await self._plan(self.generator, problem))], problem)
        baseline = Baseline(problem)
        if self.session.has_model:
            writer = ScriptByMilestones(self.session, problem, self.limits, self.library)
            plan = baseline.marked(await writer.plan(self.try_reads, adaptive=self.adaptive))
            return [Candidate(plan, score(plan, problem, parts=len(plan.metadata["milestones"])))]
        generator = await WordGenerator.of(problem, self.session, self.library)
        if generator is None:
            return []
        proposal = Proposal(await self._plan(generator, problem), generator.origins)
        if generator.english is problem.english:
            return ranked([proposal], problem)
        candidates = ranked([baseline.with_its_holds(proposal)], problem, generator.english)
        return [replace(one, plan=baseline.marked(one.plan)) for one in candidates]

    async def _plan(self, generator: Generator, problem: Problem) -> Plan:
        briefing = Briefing(goal=problem.goal, context=problem.context, capabilities=problem.contracts)
        milestones = await generate_milestones(generator, briefing, library=self.library, limits=self.limits)
        for one in milestones:
            emit(problem.on_event, "MILESTONE_PLANNED", id=one.id, description=one.description, steps=len(one.steps))
        return compile_milestones(
            milestones, capabilities=problem.contracts, limits=self.limits, adaptive=self.adaptive
        )
