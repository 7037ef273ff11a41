"""Bundles written by ACM's reference implementation, audited as far as their format allows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from acm_runtime.audit.reference_ledger import LEDGER, Entry, LedgerWalk, read_ledger, same
from acm_runtime.results import ReplayResult, RunRecord, RunResult, RunStatus, TaskResult
from acm_schemas.binding import check_context_ref
from acm_schemas.checks import check_plan
from acm_schemas.diagnostics import AcmError, Diagnostic
from acm_schemas.documents import Context, PlanSet, Task
from acm_schemas.reading import as_document, is_bundle, locate, read_bundle_files
from acm_schemas.reading.bundles import Bundle
from acm_schemas.reading.contexts import context_from
from acm_schemas.reading.entry import plan_set_from

_METADATA = "metadata.json"
_TRACE = "engine-trace/run.json"
_BEYOND_THE_FORMAT = (
    "that the bundle was not rewritten: it has no manifest or signature, and its ledger's digests are unchained FNV, "
    "which anyone can recompute",
    "that no file was added, and that the goal's words are those that were planned for: no digest covers them",
    "that policy was applied rightly: its verdicts are recorded, but not its rules",
    "that each tool call served its task, and how often it was retried: the plan does not bind either",
)
_ACTORS = {"NUCLEUS_INFERENCE": "llm", "GOAL_SUMMARY": "llm", "POLICY_PRE": "policy", "POLICY_POST": "policy"}


def is_reference_bundle(folder: Path) -> bool:
    """Whether a folder or a zip is laid out as the reference's bundles are, rather than as ours."""
    ours = ("manifest.json", "plans/plan-set.json")
    if folder.is_dir() and any((folder / name).exists() for name in (_METADATA, *ours)):
        return not any((folder / name).exists() for name in ours)
    try:
        names = Bundle(folder).files if is_bundle(folder) else {}
    except AcmError:
        return False
    return _METADATA in names and not any(name in names for name in ours)


def audit_reference_bundle(folder: Path) -> ReplayResult:
    """Check that the bundle's files tell one story, and recompute its decisions. Faults of the plan are warnings."""
    files = read_bundle_files(folder)
    try:
        run = _ReferenceRun(Bundle(folder, files))
        faults = [*run.walk.faults, *run.check_names(), *run.check_task_files(), *run.check_trace(), *run.check_plan()]
    except AcmError as error:
        return ReplayResult(verified=False, diagnostics=error.diagnostics)
    return ReplayResult(
        verified=not any(fault.severity == "error" for fault in faults),
        run_id=run.run_id,
        entries=len(run.entries),
        unverified=[*_BEYOND_THE_FORMAT, *dict.fromkeys(run.walk.unverified), *run.not_recorded()],
        diagnostics=faults,
    )


def read_reference_bundle(folder: Path) -> RunRecord:
    """The run as its ledger tells it, in our terms. Nothing is verified."""
    run = _ReferenceRun(Bundle(folder, read_bundle_files(folder)))
    tasks = {task.id: run.outcome(task) for task in run.plan.tasks}
    status: RunStatus = "failed" if run.walk.errors else "succeeded"
    result = RunResult(run.run_id, run.plan.id, status, tasks, bundle=folder)
    return RunRecord(result, run.plans, run.context.to_dict(), {}, [_in_our_terms(entry) for entry in run.entries])


class _ReferenceRun:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.metadata = self._object(_METADATA)
        self.run_id = str(self.metadata.get("runId", bundle.path.stem))
        self.plans = plan_set_from(bundle.require(PlanSet))
        self.plan = self.plans.chosen
        self.context = context_from(bundle.require(Context))
        self.entries, damage = read_ledger(bundle)
        self.walk = LedgerWalk(self.plan, self.context.to_dict(), self.entries, damage)

    def outcome(self, task: Task) -> TaskResult:
        walk = self.walk
        called = TaskResult(task.capability, "running", int(task.id in walk.inputs), walk.inputs.get(task.id))
        if task.id in walk.outputs:
            return replace(called, status="succeeded", output=walk.outputs[task.id])
        if task.id in walk.errors:
            return replace(called, status="failed", reason=walk.errors[task.id])
        if task.id in walk.inputs:
            return replace(called, status="unknown", reason="The ledger records its start but no end.")
        return replace(called, status="skipped", reason=walk.held_back(task.id) or "The run ended before it.")

    def check_names(self) -> Iterator[Diagnostic]:
        """The reference's `contextRef` here is the context's id, not its digest."""
        goal_id = self.plans.goal and self.plans.goal.id
        if self.metadata.get("goalId") not in (None, goal_id):
            yield self._mismatch(_METADATA, f"Its goalId is not that of the bundle's goal, {goal_id!r}.")
        if self.metadata.get("contextRef") not in (None, self.context.id, self.plan.context_ref):
            yield self._mismatch(_METADATA, f"Its contextRef does not name the bundle's context, {self.context.id!r}.")
        if any(e.type == "GOAL_SUMMARY" and e.details.get("goalId") not in (None, goal_id) for e in self.entries):
            yield self._mismatch(LEDGER, f"It sums up another goal than the bundle's, {goal_id!r}.")

    def check_task_files(self) -> Iterator[Diagnostic]:
        specs = {f"task-specs/{task.id}.json": task for task in self.plan.tasks}
        for name in self._names("task-specs/"):
            if name not in specs or as_document(Task, self._object(name)) != specs[name]:
                yield self._mismatch(name, "It is not what the plan says of that task.")
        yield from self._missing("task-specs/", specs)
        inputs = {f"task-io/{task.id}.input.json": task.input for task in self.plan.tasks}
        outputs = {f"task-io/{task}.output.json": output for task, output in self.walk.outputs.items()}
        expected = inputs | outputs
        for name in self._names("task-io/"):
            if name not in expected:
                yield self._mismatch(name, "The ledger records no such value.")
            elif not same(self._value(name), expected[name]):
                yield self._mismatch(name, f"It differs from the {'ledger' if name in outputs else 'plan'}.")
        due = [f"task-io/{task}.input.json" for task in self.walk.outputs if self.walk.inputs.get(task) is not None]
        yield from self._missing("task-io/", [*due, *(name for name, value in outputs.items() if value is not None)])

    def check_trace(self) -> Iterator[Diagnostic]:
        if _TRACE not in self.bundle.files:
            return
        trace = self._object(_TRACE)
        if trace.get("runId", self.run_id) != self.run_id:
            yield self._mismatch(_TRACE, f"It is of another run than {self.run_id!r}.")
        status = trace.get("status")
        if status == "success" and self.walk.errors:
            yield self._mismatch(_TRACE, "It reports success, but the ledger records a failure.")
        elif status == "failed" and self.walk.summed_up:
            yield self._mismatch(_TRACE, "It reports a failure, but the ledger records none.")
        tasks = trace.get("tasks")
        for task in tasks if isinstance(tasks, list) else ():
            name, told = (task.get("taskId"), task.get("status")) if isinstance(task, dict) else (None, None)
            if (told == "completed") != (str(name) in self.walk.outputs):
                yield self._mismatch(_TRACE, f"It has task {name!r} as {told!r}, and the ledger does not.")

    def check_plan(self) -> list[Diagnostic]:
        contracts = {contract.name: contract for contract in self.plans.capabilities} or None
        found = check_plan(self.plan, contracts, context=self.context, goal=self.plans.goal)
        # The record of a faulty plan's run can still be a true record.
        faults = [replace(fault, severity="warning") for fault in found if fault.severity == "error"]
        if self.plan.context_ref:
            faults += check_context_ref(self.plan.context_ref, self.context)
        within = f"plans[{self.plans.plans.index(self.plan)}]."
        return locate([replace(fault, path=(within + fault.path).rstrip(".")) for fault in faults], self.plans)

    def not_recorded(self) -> Iterator[str]:
        if not self.plan.context_ref:
            yield "that the context is the one that was planned for: the plan has no contextRef"
        if not self.plans.capabilities:
            yield "that inputs and outputs fit their contracts: the bundle has no capability map"
        for folder in ("task-specs/", "task-io/", "engine-trace/"):
            if not self._names(folder):
                yield f"anything from {folder}, which the bundle lacks"

    def _names(self, folder: str) -> list[str]:
        return [name for name in self.bundle.files if name.startswith(folder) and name.endswith(".json")]

    def _missing(self, folder: str, due: Iterable[str]) -> Iterator[Diagnostic]:
        """The exporter may leave out a whole folder, but not part of one."""
        if self._names(folder):
            yield from (self._mismatch(name, "The file is missing.") for name in due if name not in self.bundle.files)

    def _value(self, name: str) -> Any:
        is_null = self.bundle.files.get(name, b"").strip() == b"null"
        return None if is_null else self.bundle.read(name).value

    def _object(self, name: str) -> dict[str, Any]:
        value = self._value(name)
        if not isinstance(value, dict):
            raise AcmError([self._mismatch(name, "It does not hold an object.")])
        return value

    def _mismatch(self, name: str, message: str) -> Diagnostic:
        hint = "The bundle was changed after the run. Get a fresh copy."
        return Diagnostic("record-mismatch", message, hint, file=str(self.bundle.path / name))


def _in_our_terms(entry: Entry) -> dict[str, Any]:
    kind, details = entry.type, dict(entry.details)
    if "taskId" in details:
        details["task"] = details.pop("taskId")
    if kind in ("POLICY_PRE", "POLICY_POST"):
        action = "task.pre" if kind == "POLICY_PRE" else "task.post"
        kind, details = "POLICY_DECISION", details | {"action": action, "effect": "allow" if entry.allows else "deny"}
    elif kind == "GUARD_EVAL":
        details["from"], _, details["to"] = str(details.pop("edge", "")).partition("->")
    elif kind == "VERIFICATION":
        details["passed"] = details.pop("result", None)
    elif kind in ("TASK_START", "TASK_END"):
        details |= {"attempt": 1} | ({"status": "succeeded"} if kind == "TASK_END" else {})
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=entry.ts)
    return {
        "id": entry.id,
        "timestamp": moment.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "type": kind,
        "actor": _ACTORS.get(entry.type, "engine"),
        "details": details,
        "hash": entry.digest,
    }
