"""One reviewed plan serving many tickets, with a manager's approval. It needs `fastapi` and `uvicorn`.

In a folder with plan.json, context.yaml, tools.py and policy.yaml, set PLAN_DIGEST and MANAGER_TOKEN, and run:

    uvicorn --factory acm_planner.examples.service:create_app
"""

import asyncio
import logging
import os
import secrets
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, StrictBool

from acm_runtime import RunResult, Runtime
from acm_schemas import AcmError, load

KEY_PREFIX = "ticket-"
STATUS_BY_CODE = {
    "unknown-run": 404,
    **dict.fromkeys(["run-exists", "not-waiting", "already-decided", "approval-expired"], 409),
    **dict.fromkeys(["missing-parameter", "unknown-parameter", "bad-parameter", "not-json"], 422),
}

log = logging.getLogger(__name__)
router = APIRouter()


class Decision(BaseModel):
    approved: StrictBool
    reason: str | None = None


class Desk:
    """A ticket's id is its run's key, so the store is all the state that there is."""

    def __init__(self, folder: Path, plan_digest: str) -> None:
        self.runtime = Runtime(tools=folder / "tools.py", policy=folder / "policy.yaml", store=folder / ".acm")
        self._plans: Any = load(folder / "plan.json")
        self._context: Any = load(folder / "context.yaml")
        self._plan_digest = plan_digest

    async def serve(self, ticket: str, params: dict[str, Any]) -> RunResult:
        key = KEY_PREFIX + ticket
        run = self.runtime.run(
            self._plans, context=self._context, params=params, key=key, expect_digest=self._plan_digest
        )
        return await self._unless_held(key, run)

    async def decide(self, ticket: str, task: str, decision: Decision, manager: str) -> RunResult:
        key = KEY_PREFIX + ticket
        record = self.runtime.approve if decision.approved else self.runtime.reject
        await record(key, task, by=manager, reason=decision.reason)
        return await self._unless_held(key, self.runtime.resume(key))

    async def open_tickets(self) -> dict[str, RunResult]:
        runs = [run for run in await self.runtime.list() if run.status in ("running", "waiting")]
        keys = [run.key for run in runs if run.key and run.key.startswith(KEY_PREFIX)]
        return {key.removeprefix(KEY_PREFIX): await self.runtime.get(key) for key in keys}

    async def recover(self) -> None:
        """Go on with the runs that the last process left half done, or with a decision that it had not acted on."""
        for result in (await self.open_tickets()).values():
            if result.status == "running" or any(note.code == "decision-recorded" for note in result.diagnostics):
                try:
                    await self._unless_held(result.run_id, self.runtime.resume(result.run_id))
                except AcmError as error:
                    log.error("%s could not be resumed: %s", result.run_id, error)

    async def _unless_held(self, run: str, work: Awaitable[RunResult]) -> RunResult:
        """Another request or worker may be at work on the run. It will finish it, so only report how far it is."""
        try:
            return await work
        except AcmError as error:
            if error.diagnostics[0].code != "run-held":
                raise
        return await self.runtime.get(run)


def create_app() -> FastAPI:
    if unset := [name for name in ("PLAN_DIGEST", "MANAGER_TOKEN") if not os.environ.get(name)]:
        raise SystemExit(f"Set {' and '.join(unset)} in the environment.")
    app = FastAPI(title="Tickets", lifespan=lifespan, exception_handlers={AcmError: refusal})
    app.state.desk = Desk(Path.cwd(), os.environ["PLAN_DIGEST"])
    app.state.manager_token = os.environ["MANAGER_TOKEN"]
    app.include_router(router)
    return app


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with app.state.desk.runtime:
        recovery = asyncio.create_task(app.state.desk.recover())
        yield
        await recovery


async def refusal(_: Request, error: AcmError) -> JSONResponse:
    """The diagnostics' hints and paths are for the operator, so they go to the log."""
    status = STATUS_BY_CODE.get(error.diagnostics[0].code, 500)
    log.log(logging.ERROR if status == 500 else logging.INFO, "%s", error)
    if status == 404:
        return JSONResponse({"errors": [{"code": "unknown-ticket", "message": "There is no such ticket."}]}, status)
    faults = [fault for fault in error.diagnostics if fault.severity == "error"]
    return JSONResponse({"errors": [{"code": fault.code, "message": fault.message} for fault in faults]}, status)


async def the_desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


async def the_manager(request: Request, bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> str:
    """Put your own sign-in here. The name that it gives goes in the ledger."""
    if not secrets.compare_digest(bearer.credentials.encode(), request.app.state.manager_token.encode()):
        raise HTTPException(403, "Only a manager may do this.")
    return "manager"


TheDesk = Annotated[Desk, Depends(the_desk)]
Manager = Annotated[str, Depends(the_manager)]


def reply(result: RunResult) -> JSONResponse:
    return JSONResponse(result.to_dict(), 202 if result.status in ("running", "waiting") else 200)


@router.put("/tickets/{ticket}")
async def put_ticket(ticket: str, params: dict[str, Any], desk: TheDesk) -> JSONResponse:
    """Run the plan with the body as its parameters. The same ticket again changes nothing."""
    return reply(await desk.serve(ticket, params))


@router.get("/tickets/{ticket}")
async def get_ticket(ticket: str, desk: TheDesk) -> JSONResponse:
    return reply(await desk.runtime.get(KEY_PREFIX + ticket))


@router.get("/approvals", dependencies=[Depends(the_manager)])
async def list_approvals(desk: TheDesk) -> list[dict[str, Any]]:
    """What waits for a manager, each with the exact input that an approval would let through."""
    waits = ((ticket, wait) for ticket, result in (await desk.open_tickets()).items() for wait in result.waiting)
    return [{"ticket": ticket, **wait.to_dict()} for ticket, wait in waits if wait.reason == "approval"]


@router.post("/tickets/{ticket}/decisions/{task}")
async def post_decision(ticket: str, task: str, decision: Decision, desk: TheDesk, manager: Manager) -> JSONResponse:
    return reply(await desk.decide(ticket, task, decision, manager))
