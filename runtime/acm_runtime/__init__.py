"""Runs a plan file exactly, and leaves an audit that anyone can replay."""

from typing import TYPE_CHECKING

from acm_schemas.lazy import lazy_exports

if TYPE_CHECKING:
    from acm_runtime.api.oneshot import preview, run
    from acm_runtime.api.service import Runtime
    from acm_runtime.api.simulation import simulate
    from acm_runtime.audit.signing import keygen
    from acm_runtime.audit.verification import read_bundle, replay
    from acm_runtime.calls import FatalError, RetryableError, TaskContext
    from acm_runtime.engines.temporal.serving import serve_worker
    from acm_runtime.policy import Verdict
    from acm_runtime.results import ReplayResult, RunRecord, RunResult
    from acm_runtime.tools import Sensitive, capability
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "audit.signing": ["keygen"],
            "audit.verification": ["read_bundle", "replay"],
            "calls": ["FatalError", "RetryableError", "TaskContext"],
            "engines.temporal.serving": ["serve_worker"],
            "api.oneshot": ["preview", "run"],
            "policy": ["Verdict"],
            "results": ["ReplayResult", "RunRecord", "RunResult"],
            "api.service": ["Runtime"],
            "api.simulation": ["simulate"],
            "tools": ["Sensitive", "capability"],
        },
    )

__all__ = [
    "FatalError",
    "ReplayResult",
    "RetryableError",
    "RunRecord",
    "RunResult",
    "Runtime",
    "Sensitive",
    "TaskContext",
    "Verdict",
    "capability",
    "keygen",
    "preview",
    "read_bundle",
    "replay",
    "run",
    "serve_worker",
    "simulate",
]
