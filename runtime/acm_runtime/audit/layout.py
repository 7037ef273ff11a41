"""The files of a bundle.

The spec, the events and the values are its substance. Every other file is a view of those, and replay writes the
views again and compares bytes. So any change to what this module writes needs a new `FORMAT_VERSION`.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO
from typing import Any

from pydantic_core import to_json

from acm_runtime.journal.history import History
from acm_runtime.journal.lines import File, Lines
from acm_runtime.journal.reporting import task_status
from acm_runtime.machine.commands import AskPolicy, CheckOutput, Command, Invoke
from acm_runtime.machine.events import Checked, Raised, Returned, Ruled
from acm_runtime.values.blobs import blob_lines

FORMAT_VERSION = 2

MANIFEST = "manifest.json"
SIGNATURE = "manifest.sig"
RUN = "engine-trace/run.json"
EVENTS = "engine-trace/events.jsonl"
LEDGER = "memory-ledger/ledger.jsonl"
VALUES = "task-io/values.jsonl"
CONTEXT = "context/context.json"
PREVIEW = "preview/preview.json"
_SPEC_PARTS = {
    "plans": "plans/plan-set.json",
    "context": CONTEXT,
    "contracts": "capability-map/capabilities.json",
    "policy": "policy/policy.json",
}
SUBSTANCE = (RUN, *_SPEC_PARTS.values(), EVENTS, VALUES)
_EMPTY = File()
_to_line = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
# The end of a line with a number that is very large or small. Encoders write those in different ways.
_UNUSUAL_NUMBER = re.compile(rb"e[-+]?[0-9]+,?\n|\.0000[0-9]*,?\n")


def bundle_files(history: History) -> Iterator[tuple[str, File]]:
    """Every file but the manifest and its signature. `RUN` comes first, to mark a half-written folder as this run's."""
    spec = history.data.shown_spec.to_dict()
    preview = {PREVIEW: spec.pop("preview")} if "preview" in spec else {}
    plans, planner = spec["plans"], spec["plans"].get("planner", {})
    run_plans = [plan for plan in plans["plans"] if plan["id"] in history.data.program.graphs]
    documents = {
        RUN: {key: value for key, value in spec.items() if key not in _SPEC_PARTS},
        **{name: spec[key] for key, name in _SPEC_PARTS.items()},
        **preview,
        "goal/goal.json": plans.get("goal"),
        "planner/planner.json": {key: value for key, value in planner.items() if key != "modelCalls"},
    }
    for name, document in documents.items():
        yield name, File(_document(document))
    yield "planner/llm-calls.jsonl", _records(planner["modelCalls"]) if "modelCalls" in planner else _EMPTY
    yield "task-specs/tasks.jsonl", _records({"planId": p["id"], **task} for p in run_plans for task in p["tasks"])
    yield EVENTS, history.events.as_file()
    yield LEDGER, history.ledger.as_file()
    yield VALUES, Lines(blob_lines(history.data.values.public.entries)).as_file()
    yield "engine-trace/result.json", File(_document(_outcome(history)))
    yield "task-io/calls.jsonl", _records(_calls(history))
    yield "verification/results.jsonl", _records(_checks(history))
    answered = history.answered if history.spec.policy else ()
    rulings = [(ask, event) for ask, event in answered if type(ask) is AskPolicy and type(event) is Ruled]
    responses = ({"id": ask.ticket, **event.verdict} for ask, event in rulings)
    yield "policy/requests/requests.jsonl", _records(_request(ask) for ask, _ in rulings) if rulings else _EMPTY
    yield "policy/responses/responses.jsonl", _records(responses) if rulings else _EMPTY


def digest_of(file: File) -> str:
    whole = hashlib.sha256()
    for piece in file:
        whole.update(piece)
    return f"sha256-{whole.hexdigest()}"


def manifest_file(history: History, digests: Mapping[str, str], signer: str | None) -> bytes:
    return _document(
        {
            "apiVersion": "acm.ddse.ai/v0.5",
            "kind": "ReplayBundle",
            "formatVersion": history.data.program.rules.bundle_format,
            "rulesVersion": history.spec.rules_version,
            "runId": history.run_id,
            "status": history.state.status,
            "ledgerEntries": history.chain.length,
            "ledgerHead": history.chain.head,
            "signedBy": signer,
            "files": dict(sorted(digests.items())),
        }
    )


def read_spec(files: Mapping[str, bytes]) -> dict[str, Any]:
    parts = _SPEC_PARTS | ({"preview": PREVIEW} if PREVIEW in files else {})
    return {**json.loads(files[RUN]), **{key: json.loads(files[name]) for key, name in parts.items()}}


def each_line(data: bytes) -> Iterator[str]:
    """Not `splitlines`, which also breaks at characters that JSON text may hold."""
    return (line.decode().removesuffix("\n") for line in BytesIO(data))


def _outcome(history: History) -> dict[str, Any]:
    state = history.state
    return {
        "runId": history.run_id,
        "planId": state.progress.plan,
        "status": state.status,
        "outputs": state.outputs,
        "goalMet": state.goal_met,
        "tasks": task_status(history),
    }


def _calls(history: History) -> Iterator[dict[str, Any]]:
    """Inputs and outputs stand in these views as digests, which `VALUES` resolves."""
    for command, event in history.answered:
        if isinstance(command, Invoke):
            call = {"planId": command.plan, "task": command.name, "attempt": command.attempt, "input": command.input}
            if isinstance(event, Returned):
                yield {**call, "output": event.output}
            elif isinstance(event, Raised):
                yield {**call, "failure": event.failure, "message": event.message}


def _checks(history: History) -> Iterator[dict[str, Any]]:
    for command, event in history.answered:
        if isinstance(event, Returned) and event.checked:
            yield _about(command) | {"output": event.output, "passed": True, "message": None}
        elif isinstance(event, Checked) and isinstance(command, CheckOutput):
            verdict = {"output": command.call.output, "passed": event.fault is None, "message": event.fault}
            yield _about(command) | verdict


def _request(ask: AskPolicy) -> dict[str, Any]:
    digests = {"input": ask.input, "output": ask.output, "policyInput": ask.policy_input}
    return {"id": ask.ticket, "action": ask.action, **_about(ask), **digests}


def _about(command: Command) -> dict[str, Any]:
    return {"planId": command.plan, "task": command.job or None, "index": command.index}


def _document(value: Any) -> bytes:
    """As the standard library indents it. That is slow, and needed only where pydantic might write other bytes."""
    data = to_json(value, indent=2) + b"\n"
    return json.dumps(value, indent=2, ensure_ascii=False).encode() + b"\n" if _UNUSUAL_NUMBER.search(data) else data


def _records(records: Iterable[Any]) -> File:
    return Lines(map(_to_line, records)).as_file()
