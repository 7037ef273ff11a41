"""What a sheet's rule reads of `totals`: checking that, and filling in the tools that a run does not have."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from acm_runtime.policy.totals import amount_paths
from acm_schemas.diagnostics import Diagnostic, Segments, Severity, close_names, near_matches
from acm_schemas.documents import Capability
from acm_schemas.expressions import Expression

_SLIP = 0.9


def totals_read(conditions: Iterable[Expression | None]) -> list[Segments]:
    references = (read for condition in conditions if condition for read in condition.references)
    return [read.path for read in references if read.root == "totals" and read.path]


def with_absent_tools(totals: Mapping[str, Any], paths: Iterable[Segments]) -> dict[str, Any]:
    """One sheet serves many plans, and a tool that a plan does not name has totals of zero."""
    absent: dict[Any, Any] = {}
    for *above, last in (path for path in paths if path[0] not in totals and path[1:]):
        holder = absent
        for segment in above:
            if not isinstance(holder.get(segment), dict):
                holder[segment] = {}
            holder = holder[segment]
        holder.setdefault(last, 0)
    return {**absent, **totals}


def totals_misfits(rule: str, place: str, paths: list[Segments], contracts: list[Capability]) -> Iterator[Diagnostic]:
    """A slip in a tool's name would read as zero and let every call through, so it is an error."""
    schemas = {contract.name: contract.input_schema for contract in contracts}
    for tool, *rest in dict.fromkeys(paths):
        told = f"The rule {rule!r} reads {'.'.join(map(str, ('totals', tool, *rest)))}"
        if tool not in schemas:
            severity: Severity = "error" if close_names(str(tool), schemas, cutoff=_SLIP) else "warning"
            message, hint = f"{told}, and there is no such capability.", near_matches(str(tool), schemas)
            yield Diagnostic("policy-unknown-capability", message, hint, place, severity)
        elif known := _known_instead(schemas[str(tool)], tuple(rest)):
            message = f"{told}, which is not among its totals."
            yield Diagnostic("policy-unknown-field", message, f"It has {', '.join(known)}.", place, "warning")


def _known_instead(schema: Mapping[str, Any], path: Segments) -> list[str]:
    known = [("count",), *(("sum", *amount) for amount in amount_paths(schema))]
    is_open = path[:1] == ("sum",) and ("properties" not in schema or not path[1:])
    return [] if is_open or any(path == one[: len(path)] for one in known) else [".".join(one) for one in known]
