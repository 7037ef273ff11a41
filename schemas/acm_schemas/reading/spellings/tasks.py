"""TaskSpec: `capabilityRef`, `inputRef`, `retryPolicy`, `verificationRefs` and the rest."""

import re
from collections.abc import Callable
from typing import Any, get_args

from acm_schemas.diagnostics import AcmError, kind_in_words, near_matches
from acm_schemas.documents import KIND_KEYS, Edge, ErrorKind, Retry, Task
from acm_schemas.reading.places import Fields, Items, Place, Placed, entries, members
from acm_schemas.reading.plain import plain
from acm_schemas.reading.respell import Respeller, Spelling, keep_in_metadata
from acm_schemas.reading.sources import Source, fold
from acm_schemas.reading.spellings.common import ENVELOPE, fill_from_metadata, split_version, unwrap, version_as_text

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TEMPLATE = re.compile(r"(?<!\$)\$\{[^}]*\}")
# A spec's `policyInput` may quote the task itself, which is known on reading.
_OWN_FIELD = re.compile(r"\A\$\{task\.(id|idemKey|capability)\}\Z")
_ERROR_KINDS = {fold(kind) for kind in get_args(ErrorKind)}


def _rewrite_task(task: Fields, reader: Respeller) -> None:
    plan_file = task.place.source
    _name_capability(task, reader)
    if task.get("inputRef") is not None:
        _merge_spec(task, reader)
    unwrap(task, reader, "TaskSpec", "Task")
    fill_from_metadata(task, "id")
    _keep_one_kind(task, reader)
    if "retryPolicy" in task:
        for stated in (task.take("retry"), task.take("retryPolicy")):
            reader.merge(task, "retry", reader.respell(Retry, *stated), stated.place)
    if task.get("verificationRefs") is not None:
        _inline_checks(task, plan_file, reader)
    if task.get("forEach") is None:  # Otherwise `output` is one item's result, and not the task's.
        _respell_own_reads(task, reader)
    if task.get("tools"):
        _take_timeout(task, reader)
    if task.get("policyInput"):
        task["policyInput"] = _edited(task["policyInput"], _OWN_FIELD, lambda own: str(task.get(own[1]) or own[0]))
    _refuse_model_hooks(task, reader)


def _refuse_model_hooks(task: Fields, reader: Respeller) -> None:
    for key in ("nucleusRef", "internalTools"):
        value, place = task.take(key)
        if value:
            why = "asks for a model's hooks and tools inside the task, which we do not run"
            reader.unsupported(place, why, "Remove it, and make that work a task of its own.")


def _keep_one_kind(task: Fields, reader: Respeller) -> None:
    stated = [key for key in KIND_KEYS if task.get(key) is not None]
    for key in stated[1:]:
        message = f"The task has both {stated[0]!r} and {key!r}, but a task does only one thing."
        hint = "Make it two tasks, with an edge between them."
        reader.faults.append(task.take(key).place.fault("conflicting-fields", message, hint, of_key=True))


def _name_capability(call: Fields, reader: Respeller) -> None:
    """`capability` and `capabilityRef` become a bare name, and the version that either pins."""
    version_as_text(call, "capabilityVersion")
    for key, (stated, place) in [(key, call.take(key)) for key in ("capability", "capabilityRef")]:
        name, version = split_version(stated, certain=key == "capabilityRef")
        reader.merge(call, "capability", name, place)
        reader.merge(call, "capabilityVersion", version, place)


def _follow(reference: Placed, start: Source | None, reader: Respeller) -> Placed | None:
    """The object in the file that a reference names."""
    name, place = reference
    try:
        if not isinstance(name, str):
            raise AcmError.of("schema", f"Expected a file's name, found {kind_in_words(name)}.", "Name a file.")
        if start is None:
            message = f"{name!r} names a file beside the plan, but this plan was not read from a file."
            raise AcmError.of("bad-reference", message, "Pass the plan's path, or write the content in place.")
        data, source = start.follow(name)
        if not isinstance(data, dict):
            raise AcmError.of(
                "bad-reference", f"{name!r} holds {kind_in_words(data)}, not an object.", "Name another file."
            )
        return Placed(plain(data, Place(source)), Place(source))
    except AcmError as error:
        for fault in error.diagnostics:
            if fault.file is None:
                fault = place.fault(fault.code, fault.message, fault.hint)
            elif fault.line is None:
                fault = place.fault("bad-reference", f"{name!r} cannot be used. {fault.message}", fault.hint)
            reader.faults.append(fault)
    return None


def _merge_spec(task: Fields, reader: Respeller) -> None:
    found = _follow(task.take("inputRef"), task.place.source, reader)
    if found is None:
        return
    spec = reader.fields_for(Task, *found)
    _name_capability(spec, reader)
    unwrap(spec, reader, "TaskSpec", "Task")
    if spec.get("inputRef") is not None:
        reader.unsupported(spec.take("inputRef").place, "cannot be used in a TaskSpec", "Write its content here.")
    fill_from_metadata(spec, "id")
    task.offer("id", *spec.take("id"))  # Several tasks may share one spec, each under its own id.
    for key, value, place in members(spec, spec.place):
        if key == "metadata" and isinstance(value, dict):
            for name, item in value.items():
                keep_in_metadata(task, name, item)
        else:
            reader.merge(task, key, value, place)


def _inline_checks(task: Fields, plan_file: Source | None, reader: Respeller) -> None:
    references = entries(*task.take("verificationRefs"))
    expressions = entries(*task.take("verification"))
    for reference, place in references:
        file, _, name = reference.partition("#") if isinstance(reference, str) else (reference, "", "")
        if sheet := _follow(Placed(file, place), plan_file, reader):
            for check in _named_checks(sheet, Placed(name, place), reader):
                expressions += _assertions(check, reader)
    task["verification"] = Items(expressions)
    keep_in_metadata(task, "verificationRefs", [reference.value for reference in references] or None)


def _named_checks(found: Placed, name: Placed, reader: Respeller) -> list[Placed]:
    sheet = reader.fields(*found, *ENVELOPE, "checks")
    unwrap(sheet, reader, "VerificationSheet")
    checks = reader.fields(*sheet.take("checks"))
    chosen = [Placed(check, at) for key, check, at in members(checks, checks.place) if name.value in ("", key)]
    if not chosen:
        message = f"The verification sheet has no check {name.value!r}."
        hint = near_matches(name.value, checks) or "Add it under 'checks'."
        reader.faults.append(name.place.fault("bad-reference", message, hint))
    return chosen


def _assertions(found: Placed, reader: Respeller) -> list[Placed]:
    check = reader.fields(*found, "assertions", "description", "type", "onFailure", closed=True)
    if fold(str(check.get("type") or "post")) != "post":
        why = f"is {check['type']!r}, but checks are made only after the call"
        reader.unsupported(check.at("type"), why, "Use a guard, or the capability's 'requires'.")
    failure = reader.fields(*check.take("onFailure"), "route", "severity", closed=True)
    if not fold(str(failure.get("route") or "onerror")).endswith("onerror"):
        reader.unsupported(failure.at("route"), "names a route of its own", "Add an onError edge from the task.")
    expressions = []
    for value, place in entries(*check.take("assertions")):
        if isinstance(value, dict):
            value, place = reader.fields(value, place, "expr", "message", closed=True).take("expr")
        expressions.append(Placed(value, place))
    return expressions


def _respell_own_reads(task: Fields, reader: Respeller) -> None:
    task_id = task.get("id")
    if task.get("verification"):
        checks = entries(task["verification"], task.at("verification"))
        task["verification"] = Items(Placed(_with_own_output(text, task_id), place) for text, place in checks)
    if isinstance(task.get("compensation"), dict):
        undo = task["compensation"] = reader.fields(task["compensation"], task.at("compensation"), "input")
        if "input" in undo:
            undo["input"] = _edited(undo["input"], _TEMPLATE, lambda part: _with_own_output(part[0], task_id))


def _edited(template: Any, pattern: re.Pattern[str], replacement: Callable[[re.Match[str]], str]) -> Any:
    if isinstance(template, dict):
        return {key: _edited(item, pattern, replacement) for key, item in template.items()}
    if isinstance(template, list):
        return [_edited(item, pattern, replacement) for item in template]
    return pattern.sub(replacement, template) if isinstance(template, str) else template


def _with_own_output(expression: Any, task_id: Any) -> Any:
    """The specification names a task in full within its own checks. There, its result is `output`."""
    if not isinstance(expression, str) or not isinstance(task_id, str):
        return expression
    name = re.escape(task_id)
    member = rf"""(?:\.{name}|\[["']{name}["']\])"""
    own = rf"{_QUOTED}|(?<![\w$.])(tasks{member}\.output|outputs{member}|\${name})(?![\w$])"
    return re.sub(own, lambda match: "output" if match[1] else match[0], expression)


def _take_timeout(task: Fields, reader: Respeller) -> None:
    """The capability's one tool is what we call, so a lone tool's time-out is the task's."""
    listed = entries(task["tools"], task.at("tools"))
    for value, place in listed:
        if not isinstance(value, dict):
            continue
        timeout = reader.fields(value, place, "name", "version", "timeoutSec", closed=True).take("timeoutSec")
        if len(listed) == 1:
            reader.merge(task, "timeoutSec", *timeout)
        elif timeout.value is not None:
            why = "limits one of several tools, but a task makes a single call"
            reader.unsupported(timeout.place, why, "Give the task a timeoutSec, or make each tool a task.")


def _rewrite_retry(retry: Fields, reader: Respeller) -> None:
    kinds, place = retry.take("retryOn")
    if kinds is not None and _folded(kinds, place) != {fold("RETRYABLE_ERROR")}:
        why = "must be just RETRYABLE_ERROR: that is what we retry, and nothing else"
        reader.unsupported(place, why, "Remove it, and route other failures with an onError edge.")
    if fold(str(retry.get("backoff"))) == "exponential":
        retry["backoff"] = "exp"


def _rewrite_compensation(compensation: Fields, reader: Respeller) -> None:
    _name_capability(compensation, reader)
    kinds, place = compensation.take("triggerOn")
    if kinds is not None and not {fold("COMPENSATION_REQUIRED")} <= _folded(kinds, place) <= _ERROR_KINDS:
        why = "must name COMPENSATION_REQUIRED: a write is undone when it fails a check or its run fails"
        reader.unsupported(place, why, "Remove it, and route other failures with an onError edge.")


def _folded(kinds: Any, place: Place) -> set[str]:
    return {fold(str(kind.value)) for kind in entries(kinds, place)}


def has_no_null_guard(edge: Edge) -> bool:
    return edge.guard is not None or "guard" not in edge.model_fields_set


def _needs_no_rewriting(task: Task) -> bool:
    if block := task.block:
        left_blank = block.while_ is None and "while_" in block.model_fields_set
        return not left_blank and all(
            all(map(_needs_no_rewriting, body.tasks)) and all(map(has_no_null_guard, body.edges))
            for _, body in block.bodies()
        )
    may_read_itself = task.compensation or any(task.id in text for text in task.verification)
    return "@" not in task.capability and not may_read_itself and not task.policy_input


TASK = Spelling(
    descriptive=("name", "description", "objective", "successCriteria", "telemetry", "tools", "goalId", "planId"),
    foreign=(*ENVELOPE, "capabilityRef", "inputRef", "retryPolicy", "verificationRefs", "nucleusRef", "internalTools"),
    rewrite=_rewrite_task,
    as_written=_needs_no_rewriting,
)
RETRY = Spelling(aliases={"maxAttempts": "attempts"}, foreign=("retryOn",), rewrite=_rewrite_retry)
COMPENSATION = Spelling(foreign=("capabilityRef", "triggerOn"), rewrite=_rewrite_compensation)
