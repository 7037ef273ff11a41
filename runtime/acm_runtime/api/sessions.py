"""One caller's turn at a run: are these the run's tools and policy, and what is left behind when it rests."""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from acm_runtime.audit.archives import zipped
from acm_runtime.audit.destinations import BundleTooLarge, sealed_files, write_bundle
from acm_runtime.engines.base import Engine, Session, ToolsNeeded, policy_of
from acm_runtime.engines.changes import undoing_tools, unfit_tools
from acm_runtime.evaluation.inputs import converter_of
from acm_runtime.journal.history import History
from acm_runtime.journal.reporting import result_of
from acm_runtime.policy import Policy, Verdict, as_policy
from acm_runtime.results import RunResult
from acm_runtime.stores import NewRun, RunEntry
from acm_runtime.stores.offloading import off_loop
from acm_runtime.tools import Toolbox
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.events import OnEvent
from acm_schemas.tracing import span

_FEW = 30


@dataclass(frozen=True, slots=True)
class Caller:
    toolbox: Toolbox
    policy: Policy | None
    on_event: OnEvent | None
    calls_tools: bool
    only_cancelling: bool = False

    async def drive(self, engine: Engine, entry: RunEntry, new: NewRun | None) -> RunResult:
        unbundled: list[Diagnostic] = []

        async def finish(history: History) -> bytes | None:
            try:
                return await off_loop(_bundle, history, entry) if entry.bundle or entry.sign else None
            except BundleTooLarge as error:
                unbundled[:] = [replace(found, severity="warning") for found in error.diagnostics]
                return None

        session = Session(toolbox=self.toolbox, on_event=self.on_event, prepare=self._prepare, finish=finish)
        with span("acm.run", run_id=entry.run_id, engine=entry.engine) as traced:
            history = await engine.drive(entry, session, new)
            bundle = Path(entry.bundle) if entry.bundle and not unbundled else None
            result = result_of(history, bundle) if _is_short(history) else await off_loop(result_of, history, bundle)
            spec = history.spec
            result.diagnostics.extend(unbundled)
            goal_id = spec.plans.get("goal", {}).get("id")
            traced.set(plan_id=result.plan_id, goal_id=goal_id, context_ref=spec.context_ref, status=result.status)
            if result.status == "failed":
                traced.fail(result.diagnostics[0].message)
        if self.policy and self.policy.digest != spec.policy_digest:
            message = f"Run {entry.run_id} keeps the policy that it began with, so the one given now was not used."
            kept = Diagnostic("policy-kept", message, "A new policy applies to new runs.", severity="warning")
            return replace(result, diagnostics=[*result.diagnostics, kept])
        return result

    def _prepare(self, history: History) -> Policy | None:
        if not self.calls_tools:
            return None
        history.data.convert = converter_of(self.toolbox.tools)
        offered = {name: tool.contract for name, tool in self.toolbox.tools.items()}
        if faults := unfit_tools(history, offered, cancelling=self.only_cancelling):
            raise ToolsNeeded(faults)
        try:
            return policy_of(history.spec, self.policy)
        except ToolsNeeded:
            if not self.only_cancelling or undoing_tools(history):
                raise
        # No call can start, so only verdicts that change nothing are still to come.
        return as_policy(lambda _: Verdict("deny", "The run was cancelled without its policy function."))


def _is_short(history: History) -> bool:
    """Whether its result takes less time than handing that to a thread."""
    jobs = history.state.progress.jobs.values()
    return sum(1 + len(job.calls) for job in islice(jobs, _FEW)) < _FEW and not history.data.values.public.has_large


def _bundle(history: History, entry: RunEntry) -> bytes | None:
    """A run with no path for it has its signed bundle kept in the store. An unsigned one follows from the commits."""
    if entry.bundle is None:
        return zipped(sealed_files(history, entry.sign))
    write_bundle(history, Path(entry.bundle), entry.sign)
    return None
