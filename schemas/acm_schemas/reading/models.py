"""From data to a model, or to every reason why not."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from acm_schemas.diagnostics import Diagnostic, Segments, close_names, kind_in_words, near_matches
from acm_schemas.documents import KIND_KEYS, Document
from acm_schemas.reading.origins import remember
from acm_schemas.reading.places import Fields, Placed, place_of, value_at
from acm_schemas.reading.respell import Respeller, fields_hint
from acm_schemas.reading.salvage import Damage, FaultyDocument
from acm_schemas.reading.sources import fold
from acm_schemas.reading.spellings import SPELLINGS
from acm_schemas.system.collector import collector_paused

Model = TypeVar("Model", bound=Document)

_EXPECTED = {
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "dict_type": "an object",
    "model_type": "an object",
    "model_attributes_type": "an object",
    "float_type": "a number",
    "float_parsing": "a number",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "list_type": "a list",
    "string_type": "text",
}
_OBJECT_TYPES = ("dict_type", "model_type", "model_attributes_type")
_NO_KIND = "Add it, or make the task a compute, a block, a break or a continue."
_ROUNDS_OF_MENDING = 3
# After these, the rest of the document is not what it seems.
_BEYOND_MENDING = ("wrong-document", "unsupported-version", "too-large")
_BESIDE_BLOCK = ("foreach", "concurrency", "onitemerror", "id")
_FROM_ELSEWHERE = {
    "dependson": "Order is stated in the plan's edges: {from: ..., to: ...}.",
    "needs": "Order is stated in the plan's edges: {from: ..., to: ...}.",
    "condition": "A condition is the 'guard' of an edge.",
    "when": "A condition is the 'guard' of an edge.",
    "if": "A condition is the 'guard' of an edge.",
    "args": "A task's arguments are its 'input'.",
    "arguments": "A task's arguments are its 'input'.",
    "tool": "A task names its tool in 'capability'.",
    **dict.fromkeys(("tasks", "edges", "while", "handlers", "else", "finally"), "That belongs under a task's 'block'."),
    **dict.fromkeys(("code", "gives"), "That belongs under a task's 'compute'."),
}


Problems = dict[Segments, list[ErrorDetails]]


@collector_paused()
def build(model: type[Model], data: Placed) -> tuple[Model, Placed]:
    """The model, and the data in our spelling, which knows where each value was written."""
    reader = Respeller(SPELLINGS)
    tree = Placed(reader.respell(model, *data), data.place)
    document, problems = _validated(model, tree)
    if document is not None and not reader.faults:
        return document, tree
    faulty = FaultyDocument(_in_order([*reader.faults, *_diagnostics(tree, problems)]))
    damage = Damage(reader.altered)
    mendable = not any(fault.code in _BEYOND_MENDING for fault in reader.faults)
    for _ in range(_ROUNDS_OF_MENDING):
        if mendable and problems:
            _mend(tree, problems, damage)
            tree = Placed(Respeller(SPELLINGS).respell(model, *tree), tree.place)
            document, problems = _validated(model, tree)
    if mendable and document is not None:
        remember(document, tree)
        faulty.salvaged, faulty.damage = document, (tree, damage)
    raise faulty


def _validated(model: type[Model], tree: Placed) -> tuple[Model | None, Problems]:
    try:
        return model.model_validate(tree.value), {}
    except ValidationError as error:
        return None, _with_missing_kinds(tree, _by_place(tree.value, error.errors(include_url=False)))


def _with_missing_kinds(tree: Placed, problems: Problems) -> Problems:
    """A task of no kind lacks its `capability`. The model says so only of a task that has no other fault."""
    for segments in dict.fromkeys(place[:end] for place in problems for end in range(len(place) + 1)):
        task = value_at(tree.value, segments)
        if isinstance(task, Fields) and set(KIND_KEYS) <= set(task.known) and task.keys().isdisjoint(KIND_KEYS):
            problems.pop(segments, None)
            problems[*segments, "capability"] = [ErrorDetails(type="missing", loc=(), msg=_NO_KIND, input=task)]
    return problems


def _mend(tree: Placed, problems: Problems, damage: Damage) -> None:
    """Keys are renamed first, since a misspelt one is also a missing one."""
    for segments in [segments for segments, errors in problems.items() if _is_extra(errors)]:
        if meant := _meant(tree, segments):
            damage.rename(tree, segments, meant)
        else:
            damage.drop(tree, segments, matters=fold(str(segments[-1])) in (*_FROM_ELSEWHERE, *_BESIDE_BLOCK))
    for segments, (error, *_) in problems.items():
        if error["msg"] == _NO_KIND and not error["input"].keys().isdisjoint(KIND_KEYS):
            continue  # The key of its kind was misspelt.
        if error["type"] == "missing" and value_at(tree.value, segments) is None:
            damage.stand_in(tree, segments, f"(unnamed {len(damage.made_up) + 1})")
        elif error["type"] == "string_type" and type(error["input"]) is int:
            damage.stand_in(tree, segments, str(error["input"]))
        elif error["type"] in _OBJECT_TYPES:
            damage.stand_in(tree, segments, {})
        elif error["type"] not in ("missing", "extra_forbidden"):
            damage.drop(tree, segments)


def _in_order(faults: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(dict.fromkeys(faults), key=lambda fault: (fault.file or "", fault.line or 0, fault.column or 0))


def _by_place(root: Any, errors: list[ErrorDetails]) -> Problems:
    """Errors by the value that they concern. A union reports once for each member, under the member's name."""
    problems: Problems = defaultdict(list)
    for error in errors:
        node, segments = root, []
        for segment in error["loc"]:
            if (isinstance(node, dict) and segment in node) or (isinstance(node, list) and isinstance(segment, int)):
                node = value_at(node, (segment,))
                segments.append(segment)
        problems[(*segments, error["loc"][-1]) if error["type"] == "missing" else tuple(segments)].append(error)
    # A fault inside a value shows which member was meant, so the other members' complaints about it are dropped.
    entered = {segments[:length] for segments in problems for length in range(len(segments))}
    return {segments: found for segments, found in problems.items() if segments not in entered}


def _diagnostics(tree: Placed, problems: Problems) -> Iterator[Diagnostic]:
    misspelt = {(*segments[:-1], _meant(tree, segments)) for segments, errors in problems.items() if _is_extra(errors)}
    for segments, errors in problems.items():
        place = place_of(tree, segments)
        if _is_extra(errors):
            hint = _unknown_field_hint(str(segments[-1]), _known(tree, segments))
            yield place.fault("unknown-field", f"There is no field {segments[-1]!r} here.", hint, of_key=True)
        elif errors[0]["type"] != "missing":
            yield place.fault("schema", *_complaint(errors))
        elif errors[0]["msg"] == _NO_KIND:
            if misspelt.isdisjoint((*segments[:-1], key) for key in KIND_KEYS):
                yield place.fault("schema", "The required field 'capability' is missing.", _NO_KIND)
        elif segments not in misspelt:
            yield place.fault("schema", f"The required field {segments[-1]!r} is missing.", "Add it.")


def _is_extra(errors: list[ErrorDetails]) -> bool:
    return errors[0]["type"] == "extra_forbidden"


def _known(tree: Placed, segments: Segments) -> tuple[str, ...]:
    parent = value_at(tree.value, segments[:-1])
    return tuple(parent.known) if isinstance(parent, Fields) else ()


def _meant(tree: Placed, segments: Segments) -> str | None:
    return _closest(str(segments[-1]), _known(tree, segments))


@lru_cache(maxsize=256)
def _closest(key: str, known: tuple[str, ...]) -> str | None:
    names = {fold(name): name for name in known}
    close = close_names(fold(key), names, cutoff=0.7)
    return names[close[0]] if close else None


def _unknown_field_hint(key: str, known: tuple[str, ...]) -> str:
    if meant := _closest(key, known):
        return f"Did you mean {meant!r}?"
    if fold(key) in _FROM_ELSEWHERE and ("join" in known or "guard" in known):
        return _FROM_ELSEWHERE[fold(key)]
    if fold(key) in _BESIDE_BLOCK and "while" in known:
        return "That belongs to the task, beside its 'block'."
    remedy = "Remove it, or move it under 'metadata'." if "metadata" in known else "Remove it."
    return f"{remedy} {fields_hint(known).replace('Its', 'The')}" if known else remedy


def _complaint(errors: list[ErrorDetails]) -> tuple[str, str]:
    error = next((error for error in errors if error["type"] not in _EXPECTED), None)
    if error is None:
        return _wrong_type([_EXPECTED[error["type"]] for error in errors], errors[0]["input"])
    value, bounds = error["input"], error.get("ctx", {})
    match error["type"]:
        case "literal_error":
            options = [option.strip("'") for option in bounds["expected"].replace(" or ", ", ").split(", ")]
            hint = near_matches(str(value), options)
            return f"Expected {bounds['expected']}, found {_shown(value)}.", hint
        case "greater_than":
            return f"The value must be more than {bounds['gt']:g}, not {value}.", "Raise it, or leave the field out."
        case "greater_than_equal":
            return f"The value must be at least {bounds['ge']:g}, not {value}.", "Raise it, or leave the field out."
        case "string_too_short" | "too_short" if bounds["min_length"] == 1:
            return "The value must not be empty.", "Fill it in."
    return error["msg"].removeprefix("Value error, ").rstrip(".") + ".", "Correct the value."


def _wrong_type(expected: list[str], value: Any) -> tuple[str, str]:
    wanted = " or ".join(dict.fromkeys(expected))
    hint = f"Write it as {wanted}."
    if value is None:
        hint = "Give it a value."
    elif wanted == "text" and not isinstance(value, dict | list):
        hint = "Put it in quotes."
    elif isinstance(value, str) and expected[0] not in ("an object", "a list"):
        hint = f"Write it as {wanted}, with no quotes."
    return f"Expected {wanted}, found {_shown(value)}.", hint


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return f"the text {value[:60]!r}"
    return json.dumps(value) if isinstance(value, int | float) else kind_in_words(value)
