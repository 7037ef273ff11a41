"""Matching a call with a preview, where default factories add fields that the plan did not state."""

from collections.abc import Callable, Iterator
from typing import Any

from acm_runtime.machine.previewed import PreviewedWrites
from acm_runtime.redaction.masks import hides
from acm_schemas.diagnostics import Segments
from acm_schemas.json_paths import reach, replaced_at


def as_previewed(
    writes: PreviewedWrites, call: str, planned: Any, converted: Any, shown_form: Callable[[Any], Any]
) -> Any:
    """`converted`, with the values that factories made for this call's entry, if nothing else differs from that."""
    entry = writes.by_call.get(call)
    if entry is None or entry["knownLater"]:
        return converted
    kept = converted
    for path in _unstated(planned, converted):
        value, taken = reach(entry["input"], path)
        if taken == path and not hides(value):
            kept = replaced_at(kept, [path], value)
    return kept if kept is not converted and shown_form(kept) == entry["input"] else converted


def matching_groups(writes: PreviewedWrites, capability: str, planned: Any, shown: Any) -> list[int]:
    """A preview runs no factory for an input with a value that is known later, so such an entry lacks their fields."""
    groups = writes.matching(capability, shown)
    if next(_unstated(planned, shown), None) is None:
        return groups
    partly_known = writes.matching(capability, _only_stated(planned, shown))
    return groups + [group for group in partly_known if writes.entries[group]["knownLater"] and group not in groups]


def _unstated(planned: Any, converted: Any, path: Segments = ()) -> Iterator[Segments]:
    if isinstance(planned, dict) and isinstance(converted, dict):
        for key, item in converted.items():
            yield from _unstated(planned[key], item, (*path, key)) if key in planned else [(*path, key)]
    elif isinstance(planned, list) and isinstance(converted, list) and len(planned) == len(converted):
        for index, pair in enumerate(zip(planned, converted, strict=True)):
            yield from _unstated(pair[0], pair[1], (*path, index))


def _only_stated(planned: Any, converted: Any) -> Any:
    if isinstance(planned, dict) and isinstance(converted, dict):
        return {key: _only_stated(planned[key], item) for key, item in converted.items() if key in planned}
    if isinstance(planned, list) and isinstance(converted, list) and len(planned) == len(converted):
        return list(map(_only_stated, planned, converted))
    return converted
