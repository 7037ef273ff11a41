"""The files of a bundle.

The spec, the events and the values are its substance. Every other file is a view of those, and replay writes the
views again and compares bytes. So any change to what this module writes needs a new `FORMAT_VERSION`.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from acm_runtime.history import History
from acm_runtime.machine.commands import AskPolicy, CheckOutput, Command, Invoke
from acm_runtime.machine.events import Checked, Raised, Returned, Ruled
from acm_runtime.reporting import task_status
from acm_runtime.values.blobs import blob_lines
from acm_schemas.canonical import digest_bytes
from acm_schemas.collector import collector_paused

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
_to_line = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


@collector_paused()
def bundle_files(history: History) -> dict[str, bytes]:
    """Every file but the manifest and its signature. `RUN` comes first, to mark a half-written folder as this run's."""
    spec = history.data.shown_spec.to_dict()
    preview = {PREVIEW: _document(spec.pop("preview"))} if "preview" in spec else {}
    plans, planner = spec["plans"], spec["plans"].get("planner", {})
    run_plans = [plan for plan in plans["plans"] if plan["id"] in history.data.program.graphs]
    return {
        RUN: _document({key: value for key, value in spec.items() if key not in _SPEC_PARTS}),
        **{name: _document(spec[key]) for key, name in _SPEC_PARTS.items()},
        **preview,
        "goal/goal.json": _document(plans.get("goal")),
        "planner/planner.json": _document({key: value for key, value in planner.items() if key != "modelCalls"}),
        "planner/llm-calls.jsonl": _records(planner.get("modelCalls", [])),
        "task-specs/tasks.jsonl": _records({"planId": p["id"], **task} for p in run_plans for task in p["tasks"]),
        EVENTS: _lines(history.events),
        LEDGER: _lines(history.ledger),
        VALUES: _lines(blob_lines(history.data.values.public.entries)),
        "engine-trace/result.json": _document(_outcome(history)),
        **{name: _records(records) for name, records in _answers(history).items()},
    }


def manifest_file(history: History, files: Mapping[str, bytes], signer: str | None) -> bytes:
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
            "files": {name: digest_bytes(files[name]) for name in sorted(files)},
        }
    )


def read_spec(files: Mapping[str, bytes]) -> dict[str, Any]:
    parts = _SPEC_PARTS | ({"preview": PREVIEW} if PREVIEW in files else {})
    return {**json.loads(files[RUN]), **{key: json.loads(files[name]) for key, name in parts.items()}}


def read_lines(data: bytes) -> list[str]:
    """Not `splitlines`, which also breaks at characters that JSON text may hold."""
    return data.decode().removesuffix("\n").split("\n") if data else []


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


def _answers(history: History) -> dict[str, list[dict[str, Any]]]:
    """Inputs and outputs stand here as digests, which `VALUES` resolves."""
    calls, checks, requests, responses = [], [], [], []
    for command, event in history.answered:
        if isinstance(command, Invoke):
            call = {"planId": command.plan, "task": command.name, "attempt": command.attempt, "input": command.input}
            if isinstance(event, Returned):
                calls.append({**call, "output": event.output})
                if event.checked:
                    checks.append(_about(command) | {"output": event.output, "passed": True, "message": None})
            elif isinstance(event, Raised):
                calls.append({**call, "failure": event.failure, "message": event.message})
        elif isinstance(command, CheckOutput) and isinstance(event, Checked):
            verdict = {"output": command.call.output, "passed": event.fault is None, "message": event.fault}
            checks.append(_about(command) | verdict)
        elif isinstance(command, AskPolicy) and isinstance(event, Ruled):
            digests = {"input": command.input, "output": command.output, "policyInput": command.policy_input}
            requests.append({"id": command.ticket, "action": command.action, **_about(command), **digests})
            responses.append({"id": command.ticket, **event.verdict})
    return {
        "task-io/calls.jsonl": calls,
        "verification/results.jsonl": checks,
        "policy/requests/requests.jsonl": requests,
        "policy/responses/responses.jsonl": responses,
    }


def _about(command: Command) -> dict[str, Any]:
    return {"planId": command.plan, "task": command.job or None, "index": command.index}


def _document(value: Any) -> bytes:
    return json.dumps(value, indent=2, ensure_ascii=False).encode() + b"\n"


def _records(records: Iterable[Any]) -> bytes:
    return _lines(map(_to_line, records))


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
