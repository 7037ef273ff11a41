"""Making a policy from what a user gives, or from what a run stored."""

import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from acm_runtime.policy.callables import CallablePolicy
from acm_runtime.policy.verdicts import TIMEOUT_SEC, Policy
from acm_schemas.diagnostics import UsageError
from acm_schemas.policy_sheets import PolicySheet

PolicySource: TypeAlias = (
    Policy | PolicySheet | dict[str, Any] | str | os.PathLike[str] | Callable[[dict[str, Any]], Any]
)


def as_policy(source: PolicySource, *, timeout_sec: float = TIMEOUT_SEC) -> Policy:
    """`source` is a sheet or its path, a function, or the URL of an OPA decision. The last two have a time limit."""
    if isinstance(source, Policy):
        return source
    if isinstance(source, str) and source.startswith(("http://", "https://")):
        from acm_runtime.policy.opa import OpaPolicy

        return OpaPolicy(source, timeout_sec)
    if isinstance(source, PolicySheet | dict | str | os.PathLike):
        from acm_runtime.policy.sheets import SheetPolicy

        return SheetPolicy(source)
    if callable(source):
        return CallablePolicy(source, timeout_sec)
    hint = "Give a policy sheet or its path, a function, or the URL of an OPA decision."
    raise UsageError.of("bad-policy", f"A {type(source).__name__} is not a policy.", hint)


def restore_policy(description: Mapping[str, Any]) -> Policy | None:
    """The policy that gave this description, or None for a function, which only its owner can supply again."""
    match description:
        case {"kind": "sheet", "sheet": dict(sheet)}:
            return as_policy(sheet)
        case {"kind": "opa", "url": str(url)} if url.startswith(("http://", "https://")):
            return as_policy(url)
        case {"kind": "callable"}:
            return None
    raise UsageError.of("bad-policy", "The stored policy is of no known kind.", "Use the version that made the run.")
