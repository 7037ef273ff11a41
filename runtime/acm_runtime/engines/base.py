"""What `Runtime` needs of an engine. Engines drive runs, and the store keeps them."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from acm_runtime.journal.history import History
from acm_runtime.policy import Policy, restore_policy
from acm_runtime.spec import RunSpec
from acm_runtime.stores import NewRun, RunEntry
from acm_runtime.tools import Toolbox
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import Capability
from acm_schemas.events import OnEvent


@dataclass(frozen=True, slots=True, kw_only=True)
class Session:
    """What one caller brings to a run.

    `prepare` refuses tools that do not fit the run, and returns its policy. `finish` writes the bundle, or returns it
    zipped for the store to keep.
    """

    toolbox: Toolbox
    on_event: OnEvent | None
    prepare: Callable[[History], Policy | None]
    finish: Callable[[History], Awaitable[bytes | None]]


class Engine(Protocol):
    name: str
    calls_tools_here: bool
    """False where workers hold the tools, and a caller's are only read for their contracts."""

    async def contracts(self, beside: RunEntry | None = None) -> Mapping[str, Capability]:
        """The contracts of the tools that the engine's workers hold: by default, or where the run `beside` is."""

    async def drive(self, entry: RunEntry, session: Session, new: NewRun | None = None) -> History:
        """Go on until the run ends or waits, then call `session.finish`. A `new` run is first created in the store."""

    async def notify(self, entry: RunEntry) -> None:
        """The run has a new signal. This only hastens it, so it never fails."""

    def close(self) -> None: ...


class ToolsNeeded(AcmError):
    """The caller lacks the tools or the policy that the run began with."""


def policy_of(spec: RunSpec, given: Policy | None) -> Policy | None:
    """A run keeps its policy. A sheet or a server is restored; a function has to be given again."""
    if spec.policy is None:
        return None
    if policy := given if given and given.digest == spec.policy_digest else restore_policy(spec.policy):
        return policy
    message = f"Run {spec.run_id} began under the policy function {spec.policy.get('name')}, which was not given."
    raise ToolsNeeded.of("missing-policy", message, "Pass the same function as policy=.")
