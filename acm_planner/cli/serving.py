"""The command that serves tools to Temporal."""

import acm_runtime
from acm_planner import views
from acm_planner.cli import options
from acm_planner.cli.output import Output, Reply


def worker(
    out: Output,
    tools: options.NeededTools,
    policy: options.Policy = None,
    concurrency: options.Concurrency = None,
    store: options.Store = options.DEFAULT_STORE,
    address: options.Address = None,
    namespace: options.Namespace = None,
    queue: options.Queue = None,
) -> Reply:
    """Serve tools to Temporal, until stopped.

    \b
    Example:
      acm worker --tools tools.py --address 127.0.0.1:7233 --queue refunds
    """
    from acm_schemas.blocking import wait_for

    keywords = options.given(policy=policy, concurrency=concurrency, address=address, namespace=namespace, queue=queue)
    with views.Progress() as on_event:
        wait_for(acm_runtime.serve_worker(tools=tools, store=store, on_event=on_event, **keywords))
    out.say("The worker has stopped.")
    return Reply()
