"""Changing the tasks of a plan at every depth."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from acm_schemas.documents import Body, Plan, Task

Graph = TypeVar("Graph", bound=Plan | Body)


def with_tasks_changed(graph: Graph, change: Callable[[Task], Task]) -> Graph:
    """`change` sees the tasks at every depth, each before those that it holds."""

    def changed(task: Task) -> Task:
        task = change(task)
        if task.block is None:
            return task
        block = with_tasks_changed(task.block, change)
        bodies = {name: getattr(block, name) for name in ("test", "else_", "finally_")}
        inner: dict[str, Any] = {name: with_tasks_changed(body, change) for name, body in bodies.items() if body}
        if block.handlers:
            inner["handlers"] = [with_tasks_changed(handler, change) for handler in block.handlers]
        return task.model_copy(update={"block": block.model_copy(update=inner)})

    return cast(Graph, graph.model_copy(update={"tasks": [changed(task) for task in graph.tasks]}))
