"""The tools of the worker processes. Each call is logged, and waits while a file named after its process exists."""

import os
import time
from pathlib import Path

from acm_runtime import TaskContext, capability


def work(context):
    with Path("calls.log").open("a", encoding="utf-8") as log:
        log.write(f"{context.task_id} {os.getpid()} {context.idempotency_key}\n")
    while Path(f"hold-{os.getpid()}").exists():
        time.sleep(0.02)
    return {"task": context.task_id}


@capability
def pay(context: TaskContext) -> dict[str, str]:
    return work(context)


@capability(idempotent=True)
def tag(context: TaskContext) -> dict[str, str]:
    return work(context)


@capability(side_effects=False)
def look(context: TaskContext) -> dict[str, str]:
    return work(context)


@capability(side_effects=False)
def explode(context: TaskContext) -> None:
    work(context)
    os._exit(9)
