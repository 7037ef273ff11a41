"""Whether a worker may carry a run. Callers ask before they start one, and each worker before it touches one."""

from collections.abc import Mapping
from dataclasses import replace

from acm_runtime.engines.base import ToolsNeeded, policy_of
from acm_runtime.engines.changes import unfit_tools
from acm_runtime.journal.history import History
from acm_runtime.spec import RunSpec
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.documents import Capability

_REMEDIES = {
    "missing-policy": "Give the worker the same function, as serve_worker(policy=...).",
    "other-policy": "Give the run and the worker the same --policy, or use another --queue.",
}
_SAME_TOOLS = "Give the workers and the run the same --tools, or use another --queue."


def check_fitness(
    history: History, worker: str, contracts: Mapping[str, Capability], policy_digest: str | None, *, cancelling: bool
) -> None:
    if faults := unfit_tools(history, contracts, cancelling=cancelling) + _policy_faults(history.spec, policy_digest):
        raise ToolsNeeded(
            replace(
                fault,
                message=f"Worker {worker} refuses the run. {fault.message}",
                hint=_REMEDIES.get(fault.code, _SAME_TOOLS),
            )
            for fault in faults
        )


def other_store(worker: str, store: str) -> ToolsNeeded:
    message = f"Worker {worker} keeps its runs in {store}, which is not the caller's store."
    return ToolsNeeded.of("other-store", message, "Give both the same --store.")


def _policy_faults(spec: RunSpec, policy_digest: str | None) -> list[Diagnostic]:
    if policy_digest == spec.policy_digest:
        return []
    if policy_digest is not None:
        has = "none" if spec.policy is None else "another"
        return [Diagnostic("other-policy", f"It serves only runs under its own policy, and this run has {has}.")]
    try:
        policy_of(spec, None)
    except ToolsNeeded as error:
        return error.diagnostics
    return []
