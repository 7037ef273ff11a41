"""What a preview gathers on its way, and the document that it makes of that."""

from collections.abc import Iterator
from typing import Any

from acm_runtime.journal.history import History
from acm_runtime.machine.commands import Invoke
from acm_runtime.machine.program import Node
from acm_runtime.machine.state import Failure, Job
from acm_runtime.previewing.unknowns import unknown_paths
from acm_runtime.spec import digest_document
from acm_runtime.timestamps import timestamp
from acm_runtime.wording import sentence
from acm_schemas.diagnostics import child_path
from acm_schemas.documents import Body, Task, all_tasks
from acm_schemas.documents.previews import (
    KNOWN_LATER,
    FailingItem,
    Gap,
    PolicyNote,
    PossibleWrite,
    Preview,
    PreviewedWrite,
    StaleRead,
)
from acm_schemas.json_paths import replaced_at


class Findings:
    """`approvals` and `verdicts` are what the run would be told, by job and by call."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._graph = history.data.program.graphs[history.spec.plan_id]
        self.approvals: dict[str, str] = {}
        self.verdicts: dict[tuple[str, int], PolicyNote] = {}
        self.reads = 0
        self.answers: dict[str, Any] = {}
        self._writes: list[tuple[tuple[int, ...], PreviewedWrite]] = []
        self._loop_places: dict[str, int] = {}
        self._gaps: dict[tuple[str, str | None], Gap] = {}
        self._stale: dict[str, tuple[int, dict[str, None]]] = {}
        self._may_run: dict[str, None] = {}

    def add_write(self, command: Invoke) -> PreviewedWrite:
        node = self._graph.node(command.job)
        shown, later = self._shown(command.input)
        write = PreviewedWrite(
            task=command.name,
            capability=command.capability,
            input=shown,
            known_later=later,
            line=self._graph.nodes[node.task.id].task.line,
            undo=node.undo.contract.name if node.undo else None,
            approval=self.approvals.get(command.job),
            policy=self.verdicts.pop((command.job, command.index), None),
        )
        self._writes.append((self._place(self._history.state.progress.jobs[command.job]), write))
        return write

    def add_gap(self, code: str, message: str, job_id: str | None = None, line: int | None = None) -> None:
        """One for each kind and task, however many rounds meet it."""
        task = self._graph.nodes[self._graph.node(job_id).task.id].task if job_id else None
        gap = Gap(code=code, message=message, task=job_id, line=line or (task.line if task else None))
        self._gaps.setdefault((code, task.id if task else None), gap)

    def add_stale_read(self, node: Node, changed_by: list[str]) -> None:
        count, tools = self._stale.get(node.task.id, (0, {}))
        self._stale[node.task.id] = count + 1, tools | dict.fromkeys(changed_by)

    def add_possible(self, part: Body | Task) -> None:
        tasks = part.tasks if isinstance(part, Body) else [part]
        self._may_run |= dict.fromkeys(task.id for task in all_tasks(tasks))

    def document(self, salt: str) -> Preview:
        history, spec = self._history, self._history.data.shown_spec
        failing = list(self._failing_items())
        preview = Preview(
            intent=spec.plans.get("goal", {}).get("intent"),
            plan_id=spec.plan_id,
            plan_digest=digest_document(spec.plans),
            context_ref=spec.context_ref,
            params=spec.params,
            made=timestamp(history.state.now),
            complete=not self._gaps,
            reads=self.reads,
            writes=[write for _, write in sorted(self._writes, key=lambda placed: placed[0])],
            may_run=list(self._possible_writes()),
            stale_reads=list(self._stale_reads()),
            **({"answers": self.answers} if self.answers else {}),
            gaps=list(self._gaps.values()),
            **({"failing_items": failing} if failing else {}),
            outputs=self._shown(history.state.outputs)[0] or {},
        )
        kept_salt = salt if history.data.sensitivity.any else None
        return preview.model_copy(update={"digest": preview.content_digest(), "salt": kept_salt})

    def _shown(self, digest: str | None) -> tuple[Any, list[str]]:
        values = self._history.data.values
        later = unknown_paths(values.real(digest))
        return replaced_at(values.shown(digest), later, KNOWN_LATER), [child_path("", *path) for path in later]

    def _place(self, job: Job) -> tuple[int, ...]:
        """Writes are listed as they come, but those of rounds that overlap in the order of the items."""
        progress, place = self._history.state.progress, [len(self._writes)]
        while job.frame is not None:
            frame = progress.frames[job.frame]
            job = progress.jobs[frame.block]
            if frame.index is not None and self._graph.node(job.id).task.has_independent_rounds:
                place[:0] = self._loop_places.setdefault(job.id, len(self._writes)), frame.index
        return tuple(place)

    def _failing_items(self) -> Iterator[FailingItem]:
        progress = self._history.state.progress
        for frame in progress.frames.values():
            goes_on = self._graph.node(frame.block).task.on_item_error == "continue"
            if goes_on and frame.outcome == "failed" and isinstance(failure := frame.exit, Failure):
                line = failure.line or self._graph.node(failure.task).task.line
                yield FailingItem(task=frame.id, message=sentence(failure.reason), line=line)
        for job in progress.jobs.values():
            task = self._graph.node(job.id).task
            for index, call in enumerate(job.calls) if task.on_item_error == "continue" else ():
                if call.outcome == "failed" and call.reason:
                    yield FailingItem(task=f"{job.id}[{index}]", message=sentence(call.reason), line=task.line)

    def _possible_writes(self) -> Iterator[PossibleWrite]:
        for task_id, node in self._graph.nodes.items():
            if task_id in self._may_run and node.contract.side_effects:
                yield PossibleWrite(task=task_id, capability=node.contract.name, line=node.task.line)

    def _stale_reads(self) -> Iterator[StaleRead]:
        for task_id, (count, tools) in self._stale.items():
            task = self._graph.nodes[task_id].task
            yield StaleRead(
                task=task_id, capability=task.capability, line=task.line, count=count, likely_changed_by=list(tools)
            )
