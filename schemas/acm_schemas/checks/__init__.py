"""The checker: whatever can be known from a plan and its contracts is found before anything runs.

A plan is first laid flat (`outline`): a block becomes markers around its bodies, and a loop one round that stands for
any. `structure` and `blocks` find the faults in its form and leave a graph without cycles (`graph`). `plans` then takes
each node once, in the graph's order, so that all which precedes it is known.

Two kinds of knowledge grow on the way. Types (`types/`) come from JSON Schemas and flow through expressions (`sites`)
into arguments. Conditions (`logic/`) are decision diagrams that say when each node runs, given the guards, jumps and
exceptions before it. A dead branch, a read of a skipped task (`reads`) and an unguarded `requires` (`supply`,
`preconditions`) are each one question about those conditions, so no path is ever listed.

A fault is an error only if some run shows it. What cannot be decided is a warning, or is left to the run (`deferral`).
Checks report at nodes, and `findings` maps those back to places in the document.
"""

from acm_schemas.checks.compatibility import contract_differences
from acm_schemas.checks.contracts import invariant_scope
from acm_schemas.checks.plans import check_plan
from acm_schemas.checks.supply import suppliers
from acm_schemas.checks.validation import Report, validate

__all__ = ["Report", "check_plan", "contract_differences", "invariant_scope", "suppliers", "validate"]
