"""A step executor as tools of the runtime, which then supplies order, retries, time-outs and the record."""

import inspect
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from acm_planner.planning.strategies.hiplan import Step
from acm_planner.search.waiting import awaited, waited
from acm_planner.solving.task_paths import task_id_of
from acm_runtime.calls import RetryableError, TaskContext, Tool
from acm_schemas.documents import Capability, Plan, Task


class StepExecutor(Protocol):
    """Either method may be sync or async. `step.input` holds values, no longer templates."""

    def execute(self, step: Step, task: TaskContext) -> Any:
        """The step's output. It may raise what a tool may."""

    def validate(self, step: Step, output: Any) -> bool | Awaitable[bool]: ...


def executor_tools(executor: StepExecutor, plan: Plan, contracts: Iterable[Capability]) -> list[Tool]:
    tasks = {task.id: task for task in plan.calls}
    return [_StepCaller(executor, tasks, contract).as_tool() for contract in contracts]


@dataclass(frozen=True, slots=True)
class _StepCaller:
    executor: StepExecutor
    tasks: dict[str, Task]
    contract: Capability

    def as_tool(self) -> Tool:
        if inspect.iscoroutinefunction(self.executor.execute):
            return Tool(self.contract, self._call)
        return Tool(self.contract, self._call_blocking, blocking=True)

    async def _call(self, arguments: dict[str, Any], context: TaskContext) -> Any:
        step = self._step(arguments, context)
        output = await self.executor.execute(step, context)
        self._judge(await self._objection(step, output), context)
        return output

    def _call_blocking(self, arguments: dict[str, Any], context: TaskContext) -> Any:
        step = self._step(arguments, context)
        output = waited(self.executor.execute(step, context))
        self._judge(waited(self._objection(step, output)), context)
        return output

    def _step(self, arguments: dict[str, Any], context: TaskContext) -> Step:
        """A compensation comes as the step that it undoes, with its own capability and input."""
        task = self.tasks[task_id_of(context.task_id, self.tasks)]
        called = {"capability": self.contract.name, "input": arguments, "hints": task.metadata.get("hints", [])}
        return Step(**dict(task) | called)

    async def _objection(self, step: Step, output: Any) -> str | None:
        try:
            valid = await awaited(self.executor.validate(step, output))
        except Exception as error:  # The step did return: this must not read as a call whose outcome is unknown.
            return f"validate() raised {type(error).__name__}: {error}"
        return None if valid else "validate() rejected the output."

    def _judge(self, objection: str | None, context: TaskContext) -> None:
        """A read can be made again. A write has happened, so it is undone instead."""
        if objection and not self.contract.side_effects:
            raise RetryableError(objection)
        if objection:
            context.reject_output(objection)
