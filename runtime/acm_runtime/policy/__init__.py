"""Policy: a sheet of rules, a Python callable or an OPA server. A policy that fails denies."""

from acm_runtime.policy.sources import PolicySource, as_policy, restore_policy
from acm_runtime.policy.verdicts import Policy, Verdict

__all__ = ["Policy", "PolicySource", "Verdict", "as_policy", "restore_policy"]
