"""Driving the state machine over a bundle's events, working out each answer again where the bundle allows."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import from_json

from acm_runtime.audit import layout
from acm_runtime.audit.integrity import broken
from acm_runtime.audit.masked import is_masked, visible_part_holds
from acm_runtime.calls import FatalError
from acm_runtime.evaluation import answer, policy_request, ruling
from acm_runtime.evaluation.checks import passes_at_once
from acm_runtime.journal.history import History
from acm_runtime.journal.lines import Lines
from acm_runtime.machine import commands as cmd
from acm_runtime.machine import events as ev
from acm_runtime.policy import restore_policy
from acm_schemas.diagnostics import AcmError

_SUBJECTS: dict[type[cmd.Command], str] = {
    cmd.EvaluateGuards: "the guards",
    cmd.Bind: "the input",
    cmd.CheckOutput: "the output checks",
    cmd.ReadClock: "the time",
    cmd.Receive: "the data",
    cmd.Compute: "the code",
    cmd.ListItems: "the items",
    cmd.EvaluateWhile: "the condition",
    cmd.RenderOutputs: "the outputs",
    cmd.Collect: "the collected output",
    cmd.Conclude: "the outputs",
    cmd.AskPolicy: "the policy verdict",
}


class Redrive:
    def __init__(self, history: History, ledger: Lines) -> None:
        self._history, self._data, self._recorded = history, history.data, ledger.drain()
        policy = history.spec.policy
        self._sheet = restore_policy(policy) if policy and policy["kind"] == "sheet" else None
        self._masked: dict[str, dict[str, None]] = defaultdict(dict)
        self._converted: dict[str, None] = {}
        self._stopped_by_limit: list[str] = []

    def over(self, events: Iterable[str]) -> None:
        """Raises AcmError at the first entry that differs."""
        history, recorded = self._history, self._recorded
        for line in events:
            event, before = ev.event_from_json(from_json(line)), len(history.ledger)
            if not history.machine.accepts(event):
                raise self._differs(before, f"The plan's rules allow no {type(event).__name__} at this point.")
            with self._data.arithmetic():
                fault = self._fault_in(event)
            if fault:
                raise self._differs(before, fault)
            history.apply(event, line)
            for index, entry in enumerate(history.ledger.since(before), before):
                if entry != (found := next(recorded, None)):
                    raise self._differs(index, f"Replay gives {_outline(entry)}.", found)
        if (found := next(recorded, None)) is not None:
            raise self._differs(len(history.ledger), "No recorded event leads to it.", found)
        if history.state.status == "running":
            raise self._differs(len(history.ledger), "The record stops while the run is under way.")

    def unverified(self) -> Iterator[str]:
        policy = self._history.spec.policy
        if policy and not self._sheet:
            yield f"The verdicts of the outside policy ({policy['kind']}) are taken as recorded."
        if self._converted:
            jobs = ", ".join(self._converted)
            yield f"What validators and default factories made of the input of {jobs} is taken as recorded."
        for job in self._stopped_by_limit:
            yield f"That a limit of the sandbox stopped {job} is taken as recorded."
        for subject, masked in self._masked.items():
            yield f"Sensitive values are masked, so {subject} of {', '.join(masked)} could not be recomputed in full."

    def _differs(self, index: int, why: str, entry: str | None = None) -> AcmError:
        """`entry` is the recorded one at `index`, if that has been read already."""
        entry = entry or next(self._recorded, None)
        recorded = _outline(entry) if entry else "missing"
        return broken("replay-differs", f"Entry {index + 1} ({recorded}) differs. {why}", layout.LEDGER, index + 1)

    def _fault_in(self, event: ev.Event) -> str | None:
        data = self._data
        if isinstance(event, ev.Started) and event.spec != data.shown_spec.digest:
            return "The plan, context, contracts, parameters or policy are not those that the run began with."
        if (
            isinstance(event, ev.Returned | ev.Settled)
            and event.output
            and event.output not in data.values.public.entries
        ):
            return "The bundle lacks the output that it names."
        if isinstance(event, ev.Signalled) and event.data not in data.values.public.entries:
            return "The bundle lacks the data that it names."
        command = self._history.state.pending.get(event.ticket) if isinstance(event, ev.Answer) else None
        if isinstance(command, cmd.Invoke) and isinstance(event, ev.Returned) and event.checked:
            holds = passes_at_once(data, command, data.values.shown(event.output))
            return None if holds else f"Recomputing the output checks of {command.name} gives another result."
        if (
            command is None
            or type(command) not in _SUBJECTS
            or (isinstance(command, cmd.AskPolicy) and not self._sheet)
        ):
            return None
        return self._fault_in_answer(command, event)

    def _fault_in_answer(self, command: cmd.Command, event: ev.Event) -> str | None:
        """Work the answer out again, as far as masked values allow."""
        data, subject = self._data, _SUBJECTS[type(command)]
        job = (
            data.program.node(command.plan, command.job).task.id if "." in command.job else command.job or command.plan
        )
        if isinstance(event, ev.Computed) and event.limit:  # Whether a limit is reached depends on the machine.
            self._stopped_by_limit.append(command.job)
            return None
        if isinstance(event, ev.Bound):
            self._convert_as_recorded(event, job)
        if is_masked(data, command, event, self._sheet):
            self._masked[subject][job] = None
            holds = visible_part_holds(data, command, event)
            return None if holds else f"Recomputing {subject} of {job} gives another result."
        again = self._recompute(command)
        again.at = event.at
        if again == event or _substance(again) == _substance(event):
            return None
        return f"Recomputing {subject} of {job} gives {_substance(again)}, not {_substance(event)}."

    def _convert_as_recorded(self, event: ev.Bound, job: str) -> None:
        """The bundle holds no tool's code."""
        inputs = {index: call for index, call in enumerate(event.calls) if call.converted is not None}

        def convert(_: str, __: dict[str, Any], index: int) -> dict[str, Any] | None:
            if (call := inputs.get(index)) and not call.converted:
                raise FatalError(call.fault or "")
            return self._data.values.real(call.input) if call else None

        self._data.convert = convert
        if inputs:
            self._converted[job] = None

    def _recompute(self, command: cmd.Command) -> ev.Event:
        if isinstance(command, cmd.Question):
            return answer(self._data, command)
        assert isinstance(command, cmd.AskPolicy) and self._sheet and self._sheet.evaluate
        return ruling(self._data, command, self._sheet.evaluate(policy_request(self._data, command)))


def _substance(event: ev.Event) -> dict[str, Any]:
    """An answer without its wording, which a later release may improve."""
    data = ev.event_to_json(event)
    data.pop("line", None)
    for part in (data, *data.get("calls", ())):
        part.update({key: True for key in ("fault", "approval") if key in part})
    if isinstance(event, ev.Ruled):
        return {key: value for key, value in event.verdict.items() if key != "reason"}
    return {key: value for key, value in data.items() if key not in ("at", "ticket", "event")}


def _outline(line: str) -> str:
    entry = json.loads(line)
    details = json.dumps(entry["details"], ensure_ascii=False)
    return f"{entry['type']} {details if len(details) <= 240 else details[:240] + '...'}"
