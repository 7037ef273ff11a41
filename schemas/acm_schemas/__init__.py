"""The contract: documents, file reading, digests, expressions and checks."""

from typing import TYPE_CHECKING

from acm_schemas.lazy import lazy_exports

if TYPE_CHECKING:
    from acm_schemas.binding import context_ref
    from acm_schemas.checks import Report, validate
    from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError
    from acm_schemas.documents import (
        Approval,
        Capability,
        Catalogue,
        Compensation,
        Context,
        Edge,
        Goal,
        Plan,
        PlanSet,
        Retry,
        Selection,
        Task,
    )
    from acm_schemas.events import Event
    from acm_schemas.reading import load

__all__ = [
    "AcmError",
    "Approval",
    "Capability",
    "Catalogue",
    "Compensation",
    "Context",
    "Diagnostic",
    "Edge",
    "Event",
    "Goal",
    "Plan",
    "PlanSet",
    "Report",
    "Retry",
    "Selection",
    "Task",
    "UsageError",
    "context_ref",
    "load",
    "validate",
]

if not TYPE_CHECKING:  # A type checker that saw __getattr__ would accept any misspelt name.
    __getattr__ = lazy_exports(
        __name__,
        {
            "documents": __all__,  # Whatever the lines below do not claim.
            "binding": ["context_ref"],
            "checks": ["Report", "validate"],
            "diagnostics": ["AcmError", "Diagnostic", "UsageError"],
            "events": ["Event"],
            "reading": ["load"],
        },
    )


def __dir__() -> list[str]:
    return __all__
