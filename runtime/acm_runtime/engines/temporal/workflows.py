"""The workflows. They run in the SDK's sandbox, and hold nothing but the tickets of the calls under way."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, FailureError, is_cancelled_exception

with workflow.unsafe.imports_passed_through():
    from acm_runtime.engines.temporal import limits, messages
    from acm_runtime.engines.temporal.messages import Advanced, AdvanceRequest, CallTicket, Introduction, Order

_ONCE = RetryPolicy(maximum_attempts=1)
_FIRST_PAUSE = timedelta(milliseconds=100)
_PAUSE_GROWTH = 1.5
_ADVANCE_LIMIT = timedelta(minutes=10)
_CALL_LIMIT = timedelta(days=3650)  # Temporal demands one. The task's own time-out is kept by the worker.
_LOST_AFTER = timedelta(seconds=limits.LOST_AFTER_SEC)


@workflow.defn(name=messages.RUN)
class RunWorkflow:
    """Drives one run until it ends, or waits with no timer. A signal then starts another under the same id."""

    @workflow.init
    def __init__(self, run_id: str) -> None:
        self._run_id = run_id
        self._busy: dict[int, asyncio.Task[None]] = {}
        self._over: list[int] = []
        self._refusals: dict[int, int] = {}
        self._failure: BaseException | None = None
        self._woken = False

    @workflow.signal(name=messages.WAKE)
    def wake(self) -> None:
        self._woken = True

    @workflow.run
    async def run(self, run_id: str) -> str:
        while True:
            closing = self._failure is not None or _history_is_long()
            room = 0 if closing else min(limits.MOST_ORDERS, limits.MOST_PENDING - len(self._busy))
            advanced = await self._advance(room)
            for order in advanced.orders:
                self._busy[order.ticket] = asyncio.create_task(self._call(order))
            if advanced.status != "running" and advanced.again_in_ms is None and not self._woken:
                return advanced.status
            if closing:
                self._close_if_able()
            if len(advanced.orders) < limits.MOST_ORDERS and advanced.again_in_ms != 0:
                await self._wait_for_news(advanced.again_in_ms)

    def _close_if_able(self) -> None:
        """Calls that are under way outlive their activities, and the next workflow finds them in the store."""
        is_idle = not (self._busy or self._over)
        if self._failure and is_idle:
            raise self._failure
        if not self._failure and (is_idle or workflow.patched("renew-during-calls")):
            workflow.continue_as_new(self._run_id)

    async def _wait_for_news(self, longest_ms: int | None) -> None:
        timeout = None if longest_ms is None else timedelta(milliseconds=longest_ms)
        with suppress(TimeoutError):
            await workflow.wait_condition(lambda: bool(self._over) or self._woken, timeout=timeout)

    async def _advance(self, room: int) -> Advanced:
        request = AdvanceRequest(self._run_id, self._over, list(self._busy), room)
        self._over, self._woken = [], False
        try:
            return await _take(request)
        except ActivityError:
            await workflow.wait_condition(lambda: not self._busy)
            raise

    async def _call(self, order: Order) -> None:
        """However the activity ends, the next advance learns from the store whether the tool was called."""
        try:
            await workflow.execute_activity(
                messages.CALL,
                CallTicket(self._run_id, order.ticket),
                summary=order.label,
                retry_policy=_ONCE,
                start_to_close_timeout=_CALL_LIMIT,
                heartbeat_timeout=_LOST_AFTER,
            )
        except ActivityError as error:
            if isinstance(error.cause, ApplicationError):
                await self._refused(order, error)
        del self._busy[order.ticket]
        self._over.append(order.ticket)

    async def _refused(self, order: Order, error: ActivityError) -> None:
        """Another worker may be fit to make the call, so it is offered some more times."""
        count = self._refusals[order.ticket] = self._refusals.get(order.ticket, 0) + 1
        if count < limits.OFFERS:
            await workflow.sleep(_FIRST_PAUSE * _PAUSE_GROWTH**count)
        else:
            self._failure = error


async def _take(request: AdvanceRequest) -> Advanced:
    """On this worker, which saves a trip to the server. If that fails, on any."""
    try:
        advanced: Advanced = await workflow.execute_local_activity(
            messages.ADVANCE, request, result_type=Advanced, retry_policy=_ONCE, start_to_close_timeout=_ADVANCE_LIMIT
        )
    except FailureError as error:
        if is_cancelled_exception(error):
            raise
        advanced = await workflow.execute_activity(
            messages.ADVANCE,
            request,
            result_type=Advanced,
            retry_policy=RetryPolicy(_FIRST_PAUSE, _PAUSE_GROWTH, maximum_attempts=limits.OFFERS),
            start_to_close_timeout=_ADVANCE_LIMIT,
            heartbeat_timeout=_LOST_AFTER,
        )
    return advanced


def _history_is_long() -> bool:
    info = workflow.info()
    return info.is_continue_as_new_suggested() or info.get_current_history_length() >= limits.EVENTS_BEFORE_RENEWAL


@workflow.defn(name=messages.PROBE)
class ProbeWorkflow:
    """Finds a live worker. The server's own list of them keeps the dead for minutes."""

    @workflow.run
    async def run(self, name: str) -> Introduction:
        # A local activity does not queue behind the tools' calls.
        introduction: Introduction = await workflow.execute_local_activity(
            messages.INTRODUCE, name, result_type=Introduction, retry_policy=_ONCE, start_to_close_timeout=_LOST_AFTER
        )
        return introduction
