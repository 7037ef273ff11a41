"""The runs of one goal, as a chain in the store.

One has the goal's key, and each later one a key made from the run that it follows. So the same call, made again after
a crash or an approval, walks the chain and goes on at its end.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from acm_planner.search.waiting import awaited
from acm_runtime.api.admission import default_key
from acm_runtime.api.recurring import not_run_again
from acm_runtime.api.service import Runtime
from acm_runtime.replanning import Replan
from acm_runtime.results import RunRecord, RunResult, RunSummary
from acm_runtime.spec import PREVIEW
from acm_schemas.binding import context_ref
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import FALLBACK_PLAN_ID, Context, Goal, PlanSet
from acm_schemas.documents.previews import Preview

Review = Callable[[Preview], bool | Awaitable[bool | None] | None]


@dataclass(frozen=True, slots=True)
class Job:
    goal: Goal
    context: Context
    params: dict[str, Any]
    key: str | None
    again: bool
    failover: bool

    @property
    def identity(self) -> str:
        """The key that `run` would give, so that neither call repeats the other's writes."""
        return self.key or default_key(self.goal.to_dict(), context_ref(self.context), self.params)

    def is_known_as(self, first: RunRecord) -> bool:
        """A caller's key proves nothing about the inputs. Where they differ or are masked, the runtime judges."""
        same = first.plans.goal == self.goal and first.plans.context_ref == context_ref(self.context)
        return self.key is None or (same and digest(first.params) == digest(self.params))


class Chain:
    """The runs of one job, oldest first."""

    def __init__(
        self, runtime: Runtime, job: Job, bundle: Path | None, unattended: bool, review: Review | None
    ) -> None:
        self._runtime, self._job, self._bundle = runtime, job, bundle
        self._unattended, self._review = unattended, review
        self._has_identity = False
        self.attempts: list[RunRecord] = []

    async def pick_up(self) -> bool:
        """Go on with the run that has the job's key, if there is one."""
        if (known := await self._with_key(self._job.identity)) is None:
            return False
        run_id: str | None = known.run_id
        records: list[RunRecord] = []
        while run_id and not self._job.again:
            records.insert(0, await self._runtime.record(run_id))
            run_id = _previous_run(records[0])
        if not records or not self._job.is_known_as(records[0]):
            return False
        self._has_identity = True
        for record in records:
            await self._resume(record.result.run_id)
        if records[-1].result.status in ("succeeded", "recovered", "cancelled"):
            warning = not_run_again(known, has_own_key=self._job.key is not None, is_watched=True)
            self.attempts[-1].result.diagnostics.append(warning)
        if self._unattended and _waits_for_review(self.attempts[0].result):
            await self._go_unattended(self.attempts[0])
        return True

    async def _go_unattended(self, waiting: RunRecord) -> None:
        """The runtime lets an unattended run take the place of one that has only waited for review."""
        job = self._job
        try:
            result = await self._runtime.run(
                waiting.plans,
                context=job.context,
                params=job.params,
                key=job.identity,
                failover=job.failover,
                unattended=True,
                bundle=self._bundle,
            )
        except AcmError as error:  # A plan with a masked literal cannot be run from its record, and so waits on.
            if error.diagnostics[0].code != "run-exists":
                raise
            return
        self.attempts.clear()
        await self._keep(result)

    async def pick_up_next(self) -> bool:
        if known := await self._with_key(_key_after(self.attempts[-1])):
            await self._resume(known.run_id)
        return known is not None

    async def _with_key(self, key: str) -> RunSummary | None:
        """The store's filter also takes a run's id, and a closing * for any ending."""
        return next((run for run in await self._runtime.list(key=key) if run.key == key), None)

    async def run(self, plans: PlanSet, context: Context, follows: Replan | None = None) -> None:
        job, key = self._job, _key_after(self.attempts[-1]) if follows else None
        claims = not self._has_identity and self._deserves_identity(plans)
        supersedes = claims and job.again and await self._with_key(job.identity) is not None
        if claims:
            self._has_identity, key = True, None if supersedes else job.identity
        is_reviewed = plans.chosen.needs_review and not self._unattended
        result = await self._runtime.run(
            plans,
            context=context,
            params=job.params,
            key=key,
            again=supersedes,
            failover=job.failover and follows is None,
            preview=await self._runtime.preview(plans, context=context, params=job.params) if is_reviewed else None,
            unattended=self._unattended,
            bundle=self._next_bundle(),
            follows=follows,
        )
        await self._keep(result)

    def _deserves_identity(self, plans: PlanSet) -> bool:
        """Reads are made afresh, and a fallback must not stand for a job that it did not do."""
        writes = {contract.name for contract in plans.capabilities if contract.side_effects}
        to_run = plans.plans if self._job.failover else [plans.chosen]
        has_writes = any(task.capability in writes for plan in to_run for task in plan.calls)
        return has_writes or (self._job.key is not None and plans.chosen.id != FALLBACK_PLAN_ID)

    async def _resume(self, run_id: str) -> None:
        await self._keep(replace(await self._runtime.resume(run_id, bundle=self._next_bundle()), reused=True))

    async def _keep(self, result: RunResult) -> None:
        record = await self._runtime.record(result.run_id)
        if self._review and not self._unattended and record.preview and _waits_for_review(result):
            verdict = await awaited(self._review(record.preview.without_salt()))
            if isinstance(verdict, bool):
                await (self._runtime.approve if verdict else self._runtime.reject)(result.run_id, PREVIEW)
                result = await self._runtime.resume(result.run_id, bundle=self._next_bundle())
                record = await self._runtime.record(result.run_id)
        self.attempts.append(replace(record, result=result))

    def _next_bundle(self) -> Path | None:
        """A bundle holds one run, so each replan's lies beside the first."""
        if self._bundle is None or not self.attempts:
            return self._bundle
        first, tag = self._bundle.absolute(), f"-replan-{len(self.attempts)}"
        return (
            first.with_stem(first.stem + tag) if first.suffix.lower() == ".zip" else first.with_name(first.name + tag)
        )


def _waits_for_review(result: RunResult) -> bool:
    return [entry.task for entry in result.waiting] == [PREVIEW]


def _key_after(record: RunRecord) -> str:
    return f"replan-of-{record.result.run_id}"


def _previous_run(record: RunRecord) -> str | None:
    replans = (entry["details"] for entry in record.ledger if entry["type"] == "REPLAN_TRIGGERED")
    return next((details["previousRunId"] for details in replans), None)
