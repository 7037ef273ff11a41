"""`run` and `preview`, for code that has no `Runtime` to keep."""

from collections.abc import Collection, Mapping
from typing import Any

from acm_runtime.api.admission import DEFAULT_CONCURRENCY, PlanSource
from acm_runtime.api.service import Runtime
from acm_runtime.audit.previews import PreviewSource
from acm_runtime.policy import PolicySource
from acm_runtime.results import RunResult
from acm_runtime.stores import Location
from acm_runtime.tools import ToolSource
from acm_runtime.tools.model import ModelSource
from acm_schemas.documents.previews import Preview
from acm_schemas.events import OnEvent
from acm_schemas.reading import ContextSource
from acm_schemas.system.blocking import wait_for


def run(
    plans: PlanSource,
    *,
    tools: ToolSource = (),
    context: ContextSource = None,
    params: Mapping[str, Any] | None = None,
    plan: str | None = None,
    policy: PolicySource | None = None,
    model: ModelSource | None = None,
    key: str | None = None,
    again: bool = False,
    failover: bool = False,
    expect_digest: str | None = None,
    approved: PreviewSource | None = None,
    by: str | None = None,
    role: str | None = None,
    roles: Collection[str] | None = None,
    requester: str | None = None,
    unattended: bool = False,
    bundle: Location | None = None,
    sign: Location | None = None,
    store: Location | None = ".acm",
    concurrency: int = DEFAULT_CONCURRENCY,
    engine: str = "local",
    address: str | None = None,
    namespace: str | None = None,
    queue: str | None = None,
    on_event: OnEvent | None = None,
) -> RunResult:
    """Run until the plan ends or waits for a person. A run that is refused raises AcmError and calls no tool."""
    runtime = Runtime(
        tools=tools,
        store=store,
        policy=policy,
        model=model,
        sign=sign,
        concurrency=concurrency,
        engine=engine,
        address=address,
        namespace=namespace,
        queue=queue,
        on_event=on_event,
    )

    async def once() -> RunResult:
        async with runtime:
            return await runtime.run(
                plans,
                context=context,
                params=params,
                plan=plan,
                key=key,
                again=again,
                failover=failover,
                expect_digest=expect_digest,
                approved=approved,
                by=by,
                role=role,
                roles=roles,
                requester=requester,
                unattended=unattended,
                bundle=bundle,
            )

    return wait_for(once())


def preview(
    plans: PlanSource,
    *,
    tools: ToolSource = (),
    context: ContextSource = None,
    params: Mapping[str, Any] | None = None,
    plan: str | None = None,
    policy: PolicySource | None = None,
    model: ModelSource | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
) -> Preview:
    """Make the plan's reads and no write, and list the writes that a run would make. Nothing is stored."""
    runtime = Runtime(tools=tools, store=None, policy=policy, model=model, concurrency=concurrency)

    async def once() -> Preview:
        async with runtime:
            return await runtime.preview(plans, context=context, params=params, plan=plan)

    return wait_for(once())
