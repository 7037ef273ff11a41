"""Who decides, and in which roles. The runtime takes its caller's word for both."""

import getpass
from collections.abc import Collection
from typing import Any

from acm_runtime.machine.events import Cancelled
from acm_runtime.stores import Signal
from acm_runtime.values.given import plain_json
from acm_schemas.diagnostics import UsageError


def who(by: str | None) -> str:
    try:
        return str(plain_json(str(by or getpass.getuser()), "by"))
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def roles_held(role: str | None, roles: Collection[str] | None) -> list[str] | None:
    """None if nothing is said of them. An empty list says that the person holds none."""
    if role is None and roles is None:
        return None
    others = [] if roles is None else list(roles) if isinstance(roles, list | tuple | set | frozenset) else [roles]
    held = others if role is None else [role, *others]
    if not all(isinstance(name, str) and name.strip() for name in held):
        raise UsageError.of("bad-option", f"A role is a name, and these are not all names: {held!r}.")
    return sorted(set(plain_json(held, "roles")))


def approver(by: str | None, role: str | None, roles: Collection[str] | None) -> dict[str, Any]:
    """The approver of a preview, as a run's spec keeps them."""
    held = roles_held(role, roles)
    return {"by": who(by)} | ({} if held is None else {"roles": held})


def cancellation(by: str | None) -> Signal:
    return Signal.once(Cancelled(by=who(by)))
