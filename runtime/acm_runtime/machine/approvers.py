"""Who may approve. Whoever records a decision asks here first, and the machine asks again, so that replay proves it."""

from collections.abc import Collection
from dataclasses import dataclass, field

from acm_runtime.machine.messages import Message, say


@dataclass(frozen=True, slots=True)
class Approvers:
    """An approver needs a role from each list in `roles`, and then cannot be the `requester`.

    `goal_roles` bind only an approver who states which roles they hold.
    """

    roles: list[list[str]] = field(default_factory=list)
    requester: str | None = None
    goal_roles: list[str] = field(default_factory=list)

    def objection(self, by: str, held: Collection[str] | None) -> Message | None:
        if self.roles and self.requester is not None and _plain(by) == _plain(self.requester):
            return say("own-request", by=by)
        if lacking := next((wanted for wanted in self.roles if set(wanted).isdisjoint(held or ())), None):
            return say("role-required", by=by, wanted=" or ".join(lacking), held=_listed(held))
        if self.goal_roles and held is not None and set(self.goal_roles).isdisjoint(held):
            return say("role-contradicts-goal", by=by, wanted=" or ".join(self.goal_roles), held=_listed(held))
        return None

    @property
    def named(self) -> list[str]:
        """The roles that are enough by themselves, or else all that are asked for."""
        lists = [*self.roles, self.goal_roles] if self.goal_roles and self.roles else self.roles
        asked = list(dict.fromkeys(role for wanted in lists for role in wanted))
        return [role for role in asked if all(role in wanted for wanted in lists)] or asked


def _plain(name: str) -> str:
    return name.strip().casefold()


def _listed(held: Collection[str] | None) -> str:
    return ", ".join(held or ()) or "none"
