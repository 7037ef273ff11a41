"""The demo's shop as a service: one run has ended, and a refund, an agent's script and a question wait for you."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import acm_planner
from acm_planner.examples.projects import project_files, write_new
from acm_planner.server.dispatcher import Dispatcher
from acm_runtime import Runtime
from acm_schemas.reading import as_plan_set, dump
from acm_schemas.system.blocking import wait_for

_AGENT_SCRIPT = '''\
"""Send the risky orders to the fraud team, and stop them from being shipped."""
risky = [order_id for order_id in ["O123", "O456", "O789"] if assess_risk(orderId=order_id).risk == "HIGH"]
for order_id in risky:
    escalate_order(orderId=order_id)
    cancel_order(orderId=order_id)
'''
_QUESTION_SCRIPT = '''\
"""Check a wholesale order with a past chargeback."""
risk = assess_risk(orderId="O789")
output(trusted=ask(f"Order O789 has {risk.chargebacks} chargeback. Do we still trust this customer?", bool))
'''


@contextmanager
def busy_shop(directory: Path | None) -> Iterator[tuple[Dispatcher, Path]]:
    """A dispatcher that is yet to be opened, and its folder of plans. Nothing is kept unless `directory` is given."""
    with nullcontext(directory) if directory else TemporaryDirectory(prefix="acm-demo-") as place:
        folder = Path(place)
        tools, context, plan = folder / "tools.py", folder / "context.yaml", folder / "plans" / "refund.json"
        write_new(folder, project_files("refunds"))
        if not plan.exists():
            plans = acm_planner.plan(folder / "goal.yaml", params={"orderId": "string"}, context=context, tools=[tools])
            write_new(plan.parent, {plan.name: dump(plans).encode()})

        def dispatcher() -> Dispatcher:
            runtime = Runtime(tools=tools, policy=folder / "policy.yaml", store=folder / ".acm", bundles="zip")
            return Dispatcher(runtime, context=context)

        wait_for(_start_runs(dispatcher(), plan))
        yield dispatcher(), plan.parent


async def _start_runs(dispatcher: Dispatcher, plan: Path) -> None:
    async with dispatcher:
        for order in ("O123", "O789"):
            await dispatcher.submit(as_plan_set(plan), {"orderId": order}, requester="helpdesk", key=f"refund-{order}")
        for key, script in (("screening", _AGENT_SCRIPT), ("wholesale", _QUESTION_SCRIPT)):
            await dispatcher.submit((await dispatcher.compile(script))[0], requester="fraud-agent", key=key)
