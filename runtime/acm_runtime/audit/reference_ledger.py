"""The reference's ledger: its digests, and its decisions made again by its own rules.

Those differ from ours: a task starts once every incoming edge has a finished source and a true guard, inputs are
passed exactly as the plan writes them, and the first failure ends the run.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from acm_schemas.canonical import canonical_json
from acm_schemas.diagnostics import AcmError, Diagnostic
from acm_schemas.documents import Edge, Plan, Task
from acm_schemas.expressions import ExpressionError, parse
from acm_schemas.javascript import fnv_hex, stringify
from acm_schemas.reading.bundles import Bundle
from acm_schemas.reading.json_text import quick_json
from acm_schemas.reading.places import Place
from acm_schemas.reading.plain import plain
from acm_schemas.reading.spellings.common import split_version
from acm_schemas.reading.text import decode

LEDGER = "memory-ledger/ledger.jsonl"

_HASHED = {"id": str, "ts": int, "type": str, "details": dict}
_LAST_MILLISECOND = 253_402_300_799_999  # Of the year 9999.
_EDITED = "The bundle was changed after the run. Get a fresh copy."


@dataclass(frozen=True, slots=True)
class Entry:
    id: str
    ts: int
    type: str
    details: dict[str, Any]
    digest: Any
    file: str
    line: int

    @property
    def allows(self) -> bool:
        decision = self.details.get("decision")
        return isinstance(decision, dict) and bool(decision.get("allow"))

    def fault(self, code: str, message: str) -> Diagnostic:
        return Diagnostic(code, f"{self.id}: {message}", _EDITED, file=self.file, line=self.line)


def same(first: Any, second: Any) -> bool:
    """Equal as JSON, in which true is not 1."""
    return canonical_json(first) == canonical_json(second)


def read_ledger(bundle: Bundle) -> tuple[list[Entry], list[Diagnostic]]:
    """The entries, and what their digests and numbers show to be wrong."""
    file = str(bundle.path / LEDGER)
    entries: list[Entry] = []
    faults: list[Diagnostic] = []
    in_order = True
    for line, text in enumerate(decode(bundle.files.get(LEDGER, b""), file).content.split("\n"), 1):
        if not text.strip():
            continue
        entry = _parsed_entry(text, file, line)
        entries.append(entry)
        if fnv_hex(stringify({key: getattr(entry, key) for key in _HASHED})) != entry.digest:
            faults.append(entry.fault("bad-digest", "The entry does not match its digest."))
        # The digests are not chained, but each covers an id, and ids count up from 1.
        if in_order and entry.id != f"ledger-{len(entries)}":
            in_order = False
            faults.append(entry.fault("record-mismatch", f"Entry {len(entries)} is missing or out of order."))
    if not entries:
        raise AcmError.of("bad-bundle", "The ledger is missing or empty.", _EDITED, file=file)
    return entries, faults


def _parsed_entry(text: str, file: str, line: int) -> Entry:
    fault = Diagnostic("bad-bundle", "The line is not a ledger entry.", _EDITED, file=file, line=line)
    try:
        data = plain((quick_json(text) or (None,))[0], Place(None))
    except AcmError:
        raise AcmError([fault]) from None
    if not isinstance(data, dict) or any(type(data.get(key)) is not kind for key, kind in _HASHED.items()):
        raise AcmError([fault])
    if not 0 <= data["ts"] <= _LAST_MILLISECOND:
        raise AcmError([fault])
    return Entry(data["id"], data["ts"], data["type"], data["details"], data.get("digest"), file, line)


class LedgerWalk:
    """What a ledger says happened, and where that contradicts the plan or itself."""

    def __init__(self, plan: Plan, context: dict[str, Any], entries: list[Entry], damage: list[Diagnostic]) -> None:
        self.faults = list(damage)
        self.unverified: list[str] = []
        self.inputs: dict[str, Any] = {}
        self.outputs: dict[str, Any] = {}
        self.errors: dict[str, str] = {}
        self.summed_up = False
        self._plan = plan
        self._tasks = {task.id: task for task in plan.tasks}
        self._guards = {(f"{edge.source}->{edge.target}", edge.guard) for edge in plan.edges}
        self._incoming: dict[str, list[Edge]] = defaultdict(list)
        for edge in plan.edges:
            self._incoming[edge.target].append(edge)
        self._policy: dict[str, Any] = {}
        self._scope = {"context": context, "outputs": self.outputs, "policy": self._policy}
        self._guard_results: dict[tuple[str, str | None], bool] = {}
        self._verified: set[str] = set()
        self._selected = False
        for entry in entries:
            self._take_entry(entry)
        self._check_ending(entries[-1])

    def held_back(self, task_id: str) -> str | None:
        """Why a task could not start, going by the entries so far."""
        for edge in self._incoming[task_id]:
            if edge.source not in self.outputs:
                return f"{edge.source} did not finish."
            if edge.guard and not self._guard_results.get((f"{edge.source}->{task_id}", edge.guard)):
                return f"The guard from {edge.source} was not true: {edge.guard}"
        return None

    def _take_entry(self, entry: Entry) -> None:
        task = self._tasks.get(str(entry.details.get("taskId")))
        match entry.type:
            case "PLAN_SELECTED":
                self._plan_selected(entry)
            case "GUARD_EVAL":
                self._guard_evaluated(entry)
            case "GOAL_SUMMARY":
                self.summed_up = True
            case "TASK_START" | "TASK_END" | "VERIFICATION" | "POLICY_PRE" if task is None:
                self._mismatch(entry, f"The plan has no task {entry.details.get('taskId')!r}.")
            case _ if task is not None:
                self._take_task_entry(entry, task)

    def _take_task_entry(self, entry: Entry, task: Task) -> None:
        match entry.type:
            case "POLICY_PRE" if entry.allows:
                self._policy[task.id] = entry.details["decision"]
            case "POLICY_PRE":
                self.errors[task.id] = "Policy denied the call."
            case "TASK_START":
                self._started(entry, task)
            case "VERIFICATION":
                if entry.details.get("expressions") != task.verification:
                    self._mismatch(entry, f"These are not the plan's checks of {task.id}.")
                if entry.details.get("result"):
                    self._verified.add(task.id)
                else:
                    self.errors[task.id] = "Its verification failed."
            case "TASK_END":
                self._ended(entry, task)
            case "ERROR":
                self.errors[task.id] = str(entry.details.get("message"))

    def _plan_selected(self, entry: Entry) -> None:
        self._selected = True
        plan = self._plan
        stated = {
            "planId": plan.id,
            "contextRef": plan.context_ref,
            "capabilityMapVersion": plan.capability_map_version,
        }
        for key, value in stated.items():
            if entry.details.get(key) != value:
                self._mismatch(entry, f"Its {key} is {entry.details.get(key)!r}, but the plan's is {value!r}.")

    def _guard_evaluated(self, entry: Entry) -> None:
        edge, guard = str(entry.details.get("edge")), str(entry.details.get("guard"))
        recorded = self._guard_results[edge, guard] = bool(entry.details.get("result"))
        if (edge, guard) not in self._guards:
            self._mismatch(entry, f"The plan has no edge {edge} with the guard {guard}.")
        elif self._recomputed(guard, self._scope) not in (None, recorded):
            self._wrong(entry, f"The guard {guard} is recorded as {str(recorded).lower()}, but the outputs say not.")

    def _started(self, entry: Entry, task: Task) -> None:
        self.inputs[task.id] = given = entry.details.get("input")
        if task.capability not in (named := entry.details.get("capability"), split_version(named, certain=True)[0]):
            self._mismatch(entry, f"{task.id} called {named!r}, but the plan says {task.capability!r}.")
        if not same({} if given is None else given, task.input):
            self._mismatch(entry, f"The input of {task.id} is not the plan's.")
        if self.errors:
            self._wrong(entry, f"{task.id} started after a denial or a failure had ended the run.")
        elif task.id in self.outputs:
            self._wrong(entry, f"{task.id} started a second time.")
        elif reason := self.held_back(task.id):
            self._wrong(entry, f"{task.id} should not have started. {reason}")

    def _ended(self, entry: Entry, task: Task) -> None:
        self.outputs[task.id] = output = entry.details.get("output")
        if task.id not in self.inputs or task.id in self.errors:
            self._wrong(entry, f"{task.id} ended well, but had failed or never started.")
        if task.id in self._verified:
            for check in task.verification:
                if self._recomputed(check, self._scope | {"output": output, "input": task.input}) is False:
                    self._wrong(entry, f"The output of {task.id} is recorded as verified, but fails {check}.")
        elif task.verification:
            self.unverified.append(f"that the checks of {task.id} were made: the ledger does not record them")

    def _check_ending(self, last: Entry) -> None:
        if not self._selected:
            self._mismatch(last, "No entry records the choice of plan.")
        if self.errors:
            return
        if due := next((task for task in self._tasks if task not in self.outputs and not self.held_back(task)), None):
            self._mismatch(last, f"The ledger ends here with no failure, though {due} was due to run.")
        elif last.type == "NUCLEUS_INFERENCE" and self.outputs and not self.summed_up:
            self._mismatch(last, "The ledger ends here, without the summary that this entry was made for.")
        elif not self.summed_up:
            self.unverified.append("that the ledger's last entries are all there: it has no closing summary")

    def _recomputed(self, expression: str, scope: dict[str, Any]) -> bool | None:
        """None where we have no answer: the reference runs any JavaScript, and counts an error as false."""
        try:
            return parse(expression).test(scope)
        except ExpressionError as error:
            self.unverified.append(f"the result of {expression}: {error.diagnostics[0].message}")
            return None

    def _mismatch(self, entry: Entry, message: str) -> None:
        self.faults.append(entry.fault("record-mismatch", message))

    def _wrong(self, entry: Entry, message: str) -> None:
        self.faults.append(entry.fault("wrong-decision", message))
