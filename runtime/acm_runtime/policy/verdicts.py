"""What every kind of policy is asked, and what it answers."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from acm_runtime.tools.secrets import redact_environment
from acm_runtime.values.outputs import error_text
from acm_schemas.canonical import canonical_json, digest
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.documents import Capability
from acm_schemas.policy_sheets import Effect

Request: TypeAlias = Mapping[str, Any]

STRICTEST_FIRST: tuple[Effect, ...] = ("deny", "require-approval", "allow")
TIMEOUT_SEC = 10.0


@dataclass(frozen=True, slots=True)
class Verdict:
    """`limits` is data that the plan can read as `policy.<task>.limits`."""

    effect: Effect
    reason: str = ""
    rule: str | None = None
    limits: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.effect not in STRICTEST_FIRST:
            raise ValueError("an effect is 'allow', 'deny' or 'require-approval'")

    def to_dict(self) -> dict[str, Any]:
        return {
            "allow": self.effect == "allow",
            "effect": self.effect,
            "reason": self.reason,
            "rule": self.rule,
            "limits": self.limits,
        }


class Policy(ABC):
    """`description` is what a run stores. `evaluate` is set where a verdict follows from the request alone."""

    description: dict[str, Any]
    evaluate: Callable[[Request], Verdict] | None = None

    @cached_property
    def digest(self) -> str:
        return digest(self.description)

    @abstractmethod
    async def decide(self, request: Request) -> Verdict:
        """Never raises: a failure or a time-out denies."""

    def check(self, contracts: Iterable[Capability] | Mapping[str, Capability]) -> list[Diagnostic]:
        """The faults of rules that do not fit these contracts."""
        return []


class OutsidePolicy(Policy):
    """A policy whose answer comes from code that is not ours, and so may be late, absent or malformed."""

    def __init__(self, description: dict[str, Any], timeout_sec: float) -> None:
        self.description = description
        self._timeout_sec = timeout_sec

    @abstractmethod
    async def ask(self, request: Request) -> Any: ...

    async def decide(self, request: Request) -> Verdict:
        try:
            async with asyncio.timeout(self._timeout_sec) as limit:
                return _as_verdict(await self.ask(request))
        except (Exception, SystemExit) as error:
            if limit.expired():
                return Verdict("deny", f"The policy did not answer within {self._timeout_sec:g} s.")
            return Verdict(
                "deny", redact_environment(f"The policy failed with {type(error).__name__}: {error_text(error)}")
            )


def _as_verdict(answer: Any) -> Verdict:
    if isinstance(answer, Verdict):
        answer = {"effect": answer.effect, "reason": answer.reason, "rule": answer.rule, "limits": answer.limits}
    elif isinstance(answer, bool | str):
        answer = {"allow" if isinstance(answer, bool) else "effect": answer}
    elif not isinstance(answer, Mapping):
        raise TypeError(f"its answer is a {type(answer).__name__}, not a boolean, an effect or an object")
    effect = min(_effects(answer), key=STRICTEST_FIRST.index)
    denials = answer.get("deny")
    reason = answer.get("reason") or ("; ".join(map(str, denials)) if isinstance(denials, list) else "")
    rule, limits = answer.get("rule"), answer.get("limits") or {}
    if not (isinstance(reason, str) and isinstance(rule, str | None) and isinstance(limits, dict)):
        raise TypeError("`reason` and `rule` are text, and `limits` is an object")
    reason, rule, limits = json.loads(canonical_json([reason, rule, limits]))  # As a resumed run will read them.
    return Verdict(effect, reason or ("The policy denies it." if effect == "deny" else ""), rule, limits)


def _effects(answer: Mapping[str, Any]) -> list[Effect]:
    """Everything that an object says. An empty `deny` alone allows nothing."""
    effects: list[Effect] = []
    if "effect" in answer:
        effects.append(Verdict(answer["effect"]).effect)
    held = any(answer.get(key) for key in ("requireApproval", "require_approval", "require-approval"))
    if held:
        effects.append("require-approval")
    # `Verdict.to_dict` writes `allow: false` beside the effect require-approval.
    if "allow" in answer and answer.get("effect") != "require-approval":
        if not isinstance(answer["allow"], bool):
            raise TypeError("`allow` is true or false")
        effects.append("allow" if answer["allow"] else "deny")
    if answer.get("deny"):
        effects.append("deny")
    if not effects:
        raise ValueError("its answer has neither `allow` nor `effect`")
    return effects
