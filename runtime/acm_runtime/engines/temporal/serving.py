"""`serve_worker`, which can be imported without the `temporal` extra."""

from acm_runtime.policy import PolicySource, as_policy
from acm_runtime.stores import Location, open_store
from acm_runtime.tools import ToolSource, open_tools
from acm_runtime.tools.model import ModelSource, model_tool, with_model
from acm_schemas.diagnostics import UsageError, require_extra
from acm_schemas.events import OnEvent

# Half of a run's default, so that a second worker speeds up even a single run.
DEFAULT_WORKER_CONCURRENCY = 16


async def serve_worker(
    *,
    tools: ToolSource,
    address: str | None = None,
    namespace: str | None = None,
    queue: str | None = None,
    store: Location = ".acm",
    policy: PolicySource | None = None,
    model: ModelSource | None = None,
    concurrency: int = DEFAULT_WORKER_CONCURRENCY,
    on_event: OnEvent | None = None,
) -> None:
    """Serve tools to a Temporal queue until cancelled or sent SIGTERM, then let the calls under way end.

    `store` is the one that the callers use. With a `policy`, only runs under that policy are served.
    `model` answers the `llm` calls.
    `on_event` gets `WORKER_READY` once the queue is being polled.
    """
    require_extra("temporalio", "temporal")
    from acm_runtime.engines.temporal.connection import Target
    from acm_runtime.engines.temporal.worker import serve

    if type(concurrency) is not int or concurrency < 1:
        raise UsageError.of("bad-option", f"concurrency is a whole number from 1 up, not {concurrency!r}.")
    if store is None:
        raise UsageError.of("bad-option", "A worker needs a store.", "Give the one that the callers use.")
    target, shared = Target.of(address, namespace, queue), open_store(store, shared=True)
    own_policy = None if policy is None else as_policy(policy)
    answering = model_tool(model)
    async with open_tools(tools) as toolbox:
        if not toolbox.tools:
            raise UsageError.of("no-tools", "A worker needs tools to serve.", "Give them with --tools.")
        await serve(target, shared, with_model(toolbox, answering), own_policy, concurrency, on_event)
