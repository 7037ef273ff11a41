"""The checker: whatever can be known from a plan and its contracts is found before anything runs.

`plans` takes each task through the checks in the order of the graph (`structure`, `graph`). Types come from JSON
Schemas (`shapes`) and flow through expressions (`inference`) into arguments (`arguments`). Guards become decision
diagrams (`domains`, `diagrams`, `conditions`) that say when each task runs (`paths`), which is what `reachability`,
`reads` and `preconditions` ask about.
"""

from acm_schemas.checks.contracts import contract_differences, invariant_scope
from acm_schemas.checks.plans import check_plan
from acm_schemas.checks.supply import suppliers
from acm_schemas.checks.validation import Report, validate

__all__ = ["Report", "check_plan", "contract_differences", "invariant_scope", "suppliers", "validate"]
