"""The HTTP API. Its verbs and its JSON are those of the command line."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Response

from acm_planner.server import bodies, decisions, inbox
from acm_planner.server.dispatcher import BRIEF_WAIT_SEC
from acm_planner.server.replies import json_reply, run_reply
from acm_planner.server.site import Anyone, Approver, Reader, Signaller, Site, Submitter, TheSite
from acm_planner.server.users import User
from acm_runtime.results import RunStatus
from acm_runtime.stores.offloading import off_loop
from acm_schemas.diagnostics import AcmError, Diagnostic
from acm_schemas.documents import PlanSet
from acm_schemas.documents.previews import Preview

Wait = Annotated[float, Query(ge=0, le=60, description="The most seconds to wait for the run to end or to rest.")]
Limit = Annotated[int, Query(ge=1, le=1000)]
KeyHeader = Annotated[str | None, Header(alias="Idempotency-Key", max_length=500)]
Reason = Literal["approval", "question", "unknown", "compensation", "event", "timer"]

router = APIRouter(prefix="/v1", responses={"4XX": {"model": bodies.Refusal, "description": "Refused."}})
_RUN: dict[str, Any] = {
    "response_model": bodies.Run,
    "response_description": "The run has ended.",
    "responses": {202: {"model": bodies.Run, "description": "The run is running or waiting."}},
}


@router.post("/runs", **_RUN)
async def start_run(
    body: bodies.Submission, user: Submitter, site: TheSite, key: KeyHeader = None, wait: Wait = BRIEF_WAIT_SEC
) -> Response:
    """Start a reviewed plan, or a script. A script that writes waits for a person, as the task `preview`."""
    if None not in (key, body.key) and key != body.key:
        raise AcmError.of("bad-request", "`key` and the Idempotency-Key header differ.", "Give one of them.")
    plans, warnings = await _plans_of(body, site)
    key = body.key if key is None else key
    result = await site.dispatcher.submit(plans, body.params, requester=user.name, key=key, again=body.again, wait=wait)
    return await run_reply(result, warnings=warnings)


@router.get("/runs", response_model=bodies.Runs)
async def list_runs(
    _: Reader,
    site: TheSite,
    status: Annotated[list[RunStatus] | None, Query()] = None,
    key: Annotated[str | None, Query(description="It may end in *.")] = None,
    after: str | None = None,
    limit: Limit = 100,
) -> Response:
    """Runs, the newest first."""
    found = await site.dispatcher.runtime.list(status=status, key=key, after=after, limit=limit + 1, newest_first=True)
    following = found[limit - 1].run_id if found[limit:] else None
    return json_reply({"runs": [run.to_dict() for run in found[:limit]], "next": following})


@router.get("/runs/{id}", response_model=bodies.Run)
async def get_run(id: str, _: Reader, site: TheSite, wait: Wait = 0) -> Response:
    """A run, by its id or its key."""
    return await run_reply(await site.dispatcher.report(id, wait=wait), accepted=False)


@router.get("/runs/{id}/bundle", response_class=Response, responses={200: {"content": {"application/zip": {}}}})
async def get_bundle(id: str, _: Reader, site: TheSite) -> Response:
    """The run's record as it stands, for `acm replay`."""
    name = f"{(await site.dispatcher.find(id)).run_id}.zip"
    with TemporaryDirectory() as folder:
        archive = await off_loop((await site.dispatcher.runtime.export(id, Path(folder) / name)).read_bytes)
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(archive, headers=headers, media_type="application/zip")


@router.post("/runs/{id}/approve", **_RUN)
async def approve(
    id: str, body: bodies.Approval, user: Approver, site: TheSite, wait: Wait = BRIEF_WAIT_SEC
) -> Response:
    """Approve a preview, or one task's exact input."""
    return await _decide(site, user, id, body, wait)


@router.post("/runs/{id}/reject", **_RUN)
async def reject(
    id: str, body: bodies.Rejection, user: Approver, site: TheSite, wait: Wait = BRIEF_WAIT_SEC
) -> Response:
    """Refuse what waits for approval."""
    return await _decide(site, user, id, body, wait)


@router.post("/runs/{id}/settle", **_RUN)
async def settle(
    id: str, body: bodies.Settlement, user: Approver, site: TheSite, wait: Wait = BRIEF_WAIT_SEC
) -> Response:
    """Say what became of a write whose outcome is unknown, or of an undo that failed."""
    return await _decide(site, user, id, body, wait)


@router.post("/runs/{id}/answer", **_RUN)
async def answer(id: str, body: bodies.Answer, user: Approver, site: TheSite, wait: Wait = BRIEF_WAIT_SEC) -> Response:
    """Answer the question that a task asks."""
    return await _decide(site, user, id, body, wait)


@router.post("/runs/{id}/signal", response_model=bodies.Receipt, responses={202: {"model": bodies.Receipt}})
async def signal(id: str, body: bodies.Event, user: Signaller, site: TheSite, wait: Wait = BRIEF_WAIT_SEC) -> Response:
    """Send the run an event. An early one is kept until a task waits for it."""
    sent, warnings = await site.dispatcher.runtime._signal(id, body.name, body.data, body.id, user.name)
    if user.may("read"):
        result = await site.dispatcher.report(sent.run_id, wait=wait)
        return await run_reply(replace(result, reused=sent.reused), warnings=warnings)
    notes = [warning.to_dict() for warning in warnings]
    return json_reply({"runId": sent.run_id, "reused": sent.reused, "diagnostics": notes}, 202)


@router.post("/runs/{id}/cancel", **_RUN)
async def cancel(id: str, user: Reader, site: TheSite, wait: Wait = BRIEF_WAIT_SEC) -> Response:
    """Stop the run and undo its writes. It needs the right to approve, or to submit if the run is one's own."""
    await decisions.cancel(site.dispatcher, user, id)
    return await run_reply(await site.dispatcher.report(id, wait=wait))


@router.post("/runs/{id}/retry", **_RUN)
async def retry(id: str, user: Reader, site: TheSite, wait: Wait = BRIEF_WAIT_SEC) -> Response:
    """Run what failed in an ended run again, as a linked run that repeats no write. The rights are those to cancel."""
    entry = await decisions.steered_by(site.dispatcher, user, id)
    return await run_reply(await site.dispatcher.retry(entry.run_id, by=user.name, wait=wait))


@router.get("/waits", response_model=bodies.Waits)
async def list_waits(
    _: Reader,
    site: TheSite,
    reason: Annotated[list[Reason] | None, Query(description="By default, those that need a person.")] = None,
    after: Annotated[int, Query(ge=0, lt=2**62)] = 0,
    limit: Limit = 100,
) -> Response:
    """The inbox: what waits and has not been decided on, the oldest first."""

    def reply() -> Response:
        waits, following = inbox.page_of_waits(site.dispatcher.store, reason or inbox.FOR_PEOPLE, after, limit)
        items = inbox.items_of(site.dispatcher.store, waits)
        return json_reply({"waits": [item.to_dict() for item in items], "next": following})

    return await off_loop(reply)


@router.post("/previews", response_model=Preview)
async def preview(body: bodies.Job, _: Submitter, site: TheSite) -> Response:
    """Make the reads, and list the writes that a run would make. Nothing is written or stored."""
    seen = await site.dispatcher.preview((await _plans_of(body, site))[0], body.params)
    return await off_loop(lambda: json_reply(seen.to_dict()))


@router.get("/plans")
async def list_plans(_: Reader, site: TheSite) -> Response:
    """The reviewed plans, each with its `name`, `intent` and `parameters`."""
    return json_reply({"plans": await site.plans.describe()})


@router.get("/tools")
async def list_tools(_: Reader, site: TheSite) -> Response:
    """The contracts of the tools that a script may call, as `capabilities`."""
    return await off_loop(lambda: json_reply({"capabilities": [each.to_dict() for each in site.dispatcher.contracts]}))


@router.get("/me")
async def get_user(user: Anyone) -> Response:
    """The `name`, `kind`, `rights` and `roles` of whoever has signed in."""
    return json_reply({"name": user.name, "kind": user.kind, "rights": sorted(user.rights), "roles": user.roles})


async def _plans_of(job: bodies.Job, site: Site) -> tuple[PlanSet, list[Diagnostic]]:
    return (
        (await site.plans.get(job.plan or ""), []) if job.script is None else await site.dispatcher.compile(job.script)
    )


async def _decide(site: Site, user: User, run: str, decision: bodies.Decision, wait: float) -> Response:
    await decisions.decide(site.dispatcher, user, run, decision)
    return await run_reply(await site.dispatcher.report(run, wait=wait))
