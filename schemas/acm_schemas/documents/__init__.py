"""The ACM documents, in the one spelling that we write. Keys are camelCase in files and snake_case here.

A field's description is also its text in the published JSON Schemas.
"""

from acm_schemas.documents.base import Amount, Count, Document, JsonSchema, Name, Seconds
from acm_schemas.documents.capabilities import Approval, Capability, Catalogue, Compensation
from acm_schemas.documents.goals import Acceptance, Constraints, Context, Goal, PolicyContext
from acm_schemas.documents.plans import (
    API_VERSION,
    BUILTIN_PREFIX,
    DEFAULT_ROUNDS,
    FALLBACK_PLAN_ID,
    FORMAT_VERSION,
    KIND_KEYS,
    Block,
    Body,
    Compute,
    Edge,
    ErrorKind,
    Handler,
    Plan,
    PlanSet,
    Retry,
    Selection,
    Task,
    TaskKind,
    all_tasks,
)

__all__ = [
    "API_VERSION",
    "BUILTIN_PREFIX",
    "DEFAULT_ROUNDS",
    "FALLBACK_PLAN_ID",
    "FORMAT_VERSION",
    "KIND_KEYS",
    "Acceptance",
    "Amount",
    "Approval",
    "Block",
    "Body",
    "Capability",
    "Catalogue",
    "Compensation",
    "Compute",
    "Constraints",
    "Context",
    "Count",
    "Document",
    "Edge",
    "ErrorKind",
    "Goal",
    "Handler",
    "JsonSchema",
    "Name",
    "Plan",
    "PlanSet",
    "PolicyContext",
    "Retry",
    "Seconds",
    "Selection",
    "Task",
    "TaskKind",
    "all_tasks",
]
