"""The binding of a plan to its context: our digest, and the three weaker ones of the reference implementation."""

import re
from collections.abc import Callable
from typing import Any

from acm_schemas.canonical import digest
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.javascript import fnv_hex, sha256_hex, stringify
from acm_schemas.reading import ContextSource, parsed_context

_HASHED_BY_REFERENCE = ("sources", "facts", "assumptions", "augmentations")


def _packet_text(context: dict[str, Any]) -> str:
    return stringify({key: context[key] for key in _HASHED_BY_REFERENCE if key in context})


# By number of hex digits: how the reference computes it, and why it is weaker than ours.
_WEAK_FORMS: dict[int, tuple[Callable[[dict[str, Any]], str], str]] = {
    16: (lambda context: sha256_hex(stringify(context))[:16], "keeps 64 bits and depends on key order"),
    32: (lambda context: fnv_hex(_packet_text(context)), "is easy to forge and covers only part of the context"),
    64: (lambda context: sha256_hex(_packet_text(context)), "depends on key order and covers only part of the context"),
}


def context_ref(context: ContextSource = None) -> str:
    """`sha256-` and the SHA-256 of the context's RFC 8785 form. The context is a path, a dict, a model or None."""
    return digest(_bound_part(parsed_context(context)))


def context_scope(context: ContextSource) -> dict[str, Any]:
    """The `context` root of expressions. It holds nothing that the digest leaves out."""
    return scope_of_parsed(parsed_context(context))


def scope_of_parsed(context: dict[str, Any]) -> dict[str, Any]:
    scope = _bound_part(context)
    return scope | {"facts": scope.get("facts") or {}}


def check_context_ref(ref: str, context: ContextSource) -> list[Diagnostic]:
    """An error if `ref` is not of this context; a warning if it is, but in one of the reference's forms."""
    parsed = parsed_context(context)
    ours = digest(_bound_part(parsed))
    stated = ref.lower()
    if stated == ours:
        return []
    if len(stated) in _WEAK_FORMS and re.fullmatch("[0-9a-f]+", stated):
        compute, weakness = _WEAK_FORMS[len(stated)]
        if (actual := compute(parsed)) != stated:
            return [_stale(ref, actual, context)]
        message = f"The contextRef matches, but its {len(stated)}-digit form is weaker than ours: it {weakness}."
        return [Diagnostic("weak-context-ref", message, f"Replace it with {ours}.", "contextRef", "warning")]
    if stated.startswith("sha256-"):
        return [_stale(ref, ours, context)]
    message = f"The contextRef {ref!r} is not a digest, so it cannot bind the plan to a context."
    return [Diagnostic("stale-context", message, f"The digest of this context is {ours}.", "contextRef")]


def _stale(planned: str, actual: str, context: ContextSource) -> Diagnostic:
    given = "no context was given" if context is None else f"this context is {actual}"
    message = f"The plan was made for another context: its contextRef is {planned}, but {given}."
    hint = "Give the context that was planned for, with --context or context=, or plan again."
    return Diagnostic("stale-context", message, hint, "contextRef")


def _bound_part(context: dict[str, Any]) -> dict[str, Any]:
    """The context less an editor's `$schema` and less its own digest, which could not hash itself."""
    bound = {key: value for key, value in context.items() if key != "$schema"}
    metadata = bound.get("metadata")
    if isinstance(metadata, dict) and str(metadata.get("id")).startswith("sha256-"):
        bound["metadata"] = {key: value for key, value in metadata.items() if key != "id"}
    return bound
