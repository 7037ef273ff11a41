"""What a signed-in user does to a run, whether by the API or on a page. The name and the roles are their sign-in's."""

from acm_planner.server.bodies import Answer, Approval, Decision, Rejection, Settlement
from acm_planner.server.dispatcher import Dispatcher
from acm_planner.server.users import User
from acm_runtime.decisions import unless_removed
from acm_runtime.stores import RunEntry
from acm_runtime.stores.offloading import off_loop
from acm_schemas.diagnostics import AcmError


async def decide(dispatcher: Dispatcher, user: User, run: str, decision: Decision) -> None:
    runtime, store, task = dispatcher.runtime, dispatcher.store, decision.task
    run_id = (await dispatcher.find(run)).run_id
    waits = await store.offload(store.waits, run_id, task=task) if task.isprintable() else []
    if decision.ticket is not None and all(wait.ticket != decision.ticket for wait in waits):
        raise no_longer_waiting()
    roles = user.roles_for([role for wait in waits for role in wait.shown.get("roles", ())])
    match decision:
        case Answer(value=value):
            await runtime.answer(run_id, task, value, by=user.name)
        case Settlement(failed=failed, retry=retry, reason=reason):
            output = decision.output if "output" in decision.model_fields_set else ...
            await runtime.settle(run_id, task, output=output, failed=failed, retry=retry, by=user.name, reason=reason)
        case Approval(input=edited, reason=reason):
            edit = ... if edited is None else edited
            await runtime.approve(run_id, task, by=user.name, reason=reason, roles=roles, input=edit)
        case Rejection(reason=reason):
            await runtime.reject(run_id, task, by=user.name, reason=reason, roles=user.roles)


async def cancel(dispatcher: Dispatcher, user: User, run: str) -> None:
    entry = await steered_by(dispatcher, user, run)
    if entry.ended and entry.status != "cancelled":
        message = f"Run {entry.run_id} has already ended, as {entry.status}."
        raise AcmError.of("run-ended", message, "Only a run that is running or waiting can be cancelled.")
    if not entry.ended:
        await dispatcher.cancel(entry, by=user.name)


async def steered_by(dispatcher: Dispatcher, user: User, run: str) -> RunEntry:
    entry = unless_removed(await dispatcher.find(run))
    if not user.may_steer((await off_loop(dispatcher.store.shown_spec, entry.run_id)).get("requester")):
        raise AcmError.of("forbidden", f"{user.name} did not start this run.", "Ask someone who may approve.")
    return entry


def no_longer_waiting() -> AcmError:
    message = "This no longer waits, so nothing was recorded."
    return AcmError.of("not-waiting", message, "Someone has decided on it, or it has expired.")
