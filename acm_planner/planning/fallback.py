"""The plan of last resort: the reads that the goal's words lead to, one after another, and nothing that writes."""

from itertools import pairwise

from acm_planner.planning.problem import Problem
from acm_planner.planning.proposals import Proposal
from acm_planner.planning.ranking import Candidate
from acm_planner.planning.vetting import check, finish
from acm_schemas.documents import Edge, Plan


def fallback(problem: Problem) -> Candidate:
    """No seed, strategy or model changes it."""
    reads = problem.english.safe_reads()
    tasks = list(reads.plan.tasks)
    while True:
        edges = [Edge(source=one.id, target=other.id) for one, other in pairwise(tasks)]
        candidate = finish(Proposal(Plan(tasks=tasks, edges=edges), reads.origins), problem)
        if not tasks or not any(fault.severity == "error" for fault in check(candidate.plan, problem)):
            return candidate
        tasks.pop()
