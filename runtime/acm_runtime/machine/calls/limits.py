"""The run's budget and deadline, which are tested before each call."""

import math

from acm_runtime.machine.core import Core
from acm_runtime.machine.messages import say
from acm_runtime.machine.state import Fault, Job


def enforce_limits(core: Core, job: Job) -> None:
    if core.progress.halt not in (None, "failure"):
        return
    budget = core.program.limits.max_cost
    cost = core.program.spent_cost + core.state.cost + (core.node(job).contract.cost or 0)
    if time_left_ms(core) <= 0:
        halt_at_deadline(core)
    elif budget is not None and round(cost, 9) > budget:
        message = say("budget-exceeded", task=job.id, cost=cost, budget=budget)
        core.halt("budget", Fault("budget-exceeded", message, job.id))


def time_left_ms(core: Core) -> float:
    limit = core.program.limits.max_time_seconds
    return math.inf if limit is None else limit * 1000 - core.program.spent_ms - core.state.elapsed_ms


def halt_at_deadline(core: Core) -> None:
    message = say("deadline-exceeded", seconds=core.program.limits.max_time_seconds or 0)
    core.halt("deadline", Fault("deadline-exceeded", message))
