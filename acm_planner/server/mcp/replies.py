"""Replies for a model: short, with what to do next, and with a note wherever something was cut."""

import json
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any

from acm_runtime import RunResult
from acm_runtime.results import Waiting
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.documents.previews import Preview

Json = dict[str, Any]

# In characters of JSON.
_ROOM_FOR_OUTPUTS = 12_000
_ROOM_FOR_WRITES = 8_000
_ROOM_FOR_REST = 4_000
_MOST_FAULTS = 20
_CUT = "Some values were cut where they say so. To see more, have a script filter or sum them before `output`."

_WHO_ACTS = {
    "approval": "A person must approve: `acm approve {run} {task}`, or in the inbox. You cannot.",
    "unknown": "A write may or may not have happened. A person must find out, and `acm settle {run} {task}`.",
    "compensation": "A write could not be undone. A person must `acm settle {run} {task}`.",
    "question": "A person must answer: `acm answer {run} {task} --value JSON`, or in the inbox.",
    "event": "It waits for an event from outside.",
    "timer": "It goes on by itself at `until`.",
}
_NEXT = {
    "running": "It is still running. Call get_run again shortly.",
    "succeeded": "Done.",
    "recovered": "It ended, but a task or an item failed. Tell the user which.",
    "failed": "It failed: see `diagnostics`. Writes that could be undone were, and `writes-stand` names any others.",
    "cancelled": "A person cancelled it.",
}


def faults(diagnostics: Iterable[Diagnostic]) -> list[Json]:
    keys = ("severity", "code", "line", "column", "message", "hint")
    ranked = sorted(diagnostics, key=lambda fault: fault.severity != "error")
    stated = [{key: value for key in keys if (value := getattr(fault, key))} for fault in ranked[:_MOST_FAULTS]]
    if more := len(ranked) - len(stated):
        stated.append({"severity": "info", "code": "more", "message": f"{more:,} more are left out."})
    return [shortened(fault, _ROOM_FOR_REST) for fault in stated]


def preview_reply(preview: Preview) -> Json:
    document = preview.to_dict()
    whole = {key: document[key] for key in ("complete", "writes", "outputs")}
    whole |= {key: document[key] for key in ("gaps", "mayRun", "failingItems") if document.get(key)}
    reply = _fitted(whole, {"writes": _ROOM_FOR_WRITES, "outputs": _ROOM_FOR_OUTPUTS})
    return reply | {"writeCounts": dict(Counter(write.capability for write in preview.writes))}


def run_reply(result: RunResult) -> Json:
    whole: Json = result.to_dict() | {"diagnostics": faults(result.diagnostics)}
    calls = {name: task for name, task in whole["tasks"].items() if task["capability"]}
    whole["tasks"] = dict(sorted(calls.items(), key=lambda named: named[1]["status"] in ("succeeded", "skipped")))
    for wait in whole["waiting"]:
        if wait["task"] == "preview" and "writes" in (wait["input"] or {}):
            wait["input"] = {key: wait["input"][key] for key in ("complete", "writes", "gaps")}
    rooms = {"outputs": _ROOM_FOR_OUTPUTS, "waiting": _ROOM_FOR_WRITES, "diagnostics": _ROOM_FOR_WRITES}
    return _fitted(whole, rooms) | {"next": _advice(result)}


def _advice(result: RunResult) -> str:
    earlier = "This is an earlier run, and nothing was done again; give a new `key` to repeat it. " * result.reused
    if not result.waiting:
        return earlier + _NEXT.get(result.status, "")
    first_of_each: dict[str, Waiting] = {wait.reason: wait for wait in reversed(result.waiting)}
    acts = " ".join(_WHO_ACTS[why].format(run=result.run_id, task=wait.task) for why, wait in first_of_each.items())
    store = " The command needs the `--store` that this server was given." * ("`acm " in acts)
    return f"{earlier}{acts}{store} Tell the user, and call get_run afterwards. Do not submit the script again."


def _fitted(whole: Json, rooms: dict[str, int]) -> Json:
    reply = {key: shortened(value, rooms.get(key, _ROOM_FOR_REST)) for key, value in whole.items()}
    return reply if reply == whole else reply | {"note": _CUT}


def shortened(value: Any, room: int) -> Any:
    """The value, with its texts, lists and objects cut ever shorter until its JSON fits."""
    most, cut = room, value
    while len(json.dumps(cut, ensure_ascii=False)) > room:
        if most < 1:
            return "[cut: too large]"
        cut, most = _cut(value, most), most * 2 // 3
    return cut


def _cut(value: Any, most: int) -> Any:
    """Lists keep `most` items. Texts and objects keep more, so that what is left still makes sense."""
    letters, keys = max(most, 200), max(most, 12)
    if isinstance(value, str) and len(value) > letters:
        return f"{value[:letters]}... [cut: {len(value) - letters:,} more characters]"
    if isinstance(value, list):
        rest = [f"[cut: {len(value) - most:,} more items]"] if len(value) > most else []
        return [_cut(item, most) for item in value[:most]] + rest
    if isinstance(value, dict):
        kept = {key: _cut(item, most) for key, item in islice(value.items(), keys)}
        return kept | {"[cut]": f"{len(value) - keys:,} more keys"} if len(value) > keys else kept
    return value
