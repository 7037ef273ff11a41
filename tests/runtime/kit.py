"""Short ways to write plans and tools."""

import asyncio
import inspect

from acm_runtime import Runtime, replay
from acm_runtime.calls import Tool
from acm_schemas.documents import Capability


def task(task_id, capability=None, **fields):
    return {"id": task_id, "capability": capability or task_id, **fields}


def edge(source, target, **fields):
    return {"from": source, "to": target, **fields}


def plan(*tasks, edges=(), **fields):
    return {"id": "plan-a", "tasks": list(tasks), "edges": list(edges), **fields}


def chain(*tasks, **fields):
    return plan(*tasks, edges=[edge(a["id"], b["id"]) for a, b in zip(tasks, tasks[1:], strict=False)], **fields)  # noqa: RUF007


def plan_set(*plans, constraints=None, **fields):
    return {
        "apiVersion": "acm.ddse.ai/v0.5",
        "kind": "PlanSet",
        "goal": {"id": "goal-1", "intent": "Do the job", "constraints": constraints or {}},
        "plans": list(plans),
        "selection": {"chosenPlanId": plans[0]["id"]},
        **fields,
    }


def retry(attempts):
    return {"attempts": attempts, "backoff": "fixed", "baseMs": 1}


def statuses(result):
    return {task_id: outcome.status for task_id, outcome in result.tasks.items()}


def codes(holder):
    return [diagnostic.code for diagnostic in holder.diagnostics if diagnostic.code != "irreversible-write"]


class Bench:
    """Tools that log their calls, and a store. Every run that rests here must also replay."""

    def __init__(self, folder):
        self.store = folder / "store"
        self.tools = []
        self.calls = []
        self.options = {}

    @property
    def called(self):
        return [name for name, _, _ in self.calls]

    def write(self, name, *script, **contract):
        """Each call takes the next step of `script`, and the last repeats: a result, an error, or a function."""
        script = list(script or [{}])

        def begin(arguments, context):
            self.calls.append((name, arguments, context))
            step = script.pop(0) if len(script) > 1 else script[0]
            if isinstance(step, BaseException):
                raise step
            return step(arguments) if callable(step) else step

        async def begin_async(arguments, context):
            result = begin(arguments, context)
            return await result if inspect.isawaitable(result) else result

        is_async = any(map(inspect.iscoroutinefunction, script))
        self.tools.append(Tool(Capability(name=name, **contract), begin_async if is_async else begin, not is_async))

    def read(self, name, *script, **contract):
        self.write(name, *script, side_effects=False, **contract)

    def runtime(self, **options):
        return Runtime(**{"tools": self.tools, "store": self.store, **self.options, **options})

    def do(self, verb, *arguments, **keywords):
        """Each step has a Runtime of its own, as separate commands would."""

        async def once():
            async with self.runtime() as runtime:
                return await getattr(runtime, verb)(*arguments, **keywords)

        result = asyncio.run(once())
        if verb in ("run", "resume", "retry", "cancel") and result.bundle:
            audit = replay(result.bundle)
            assert audit.verified, audit.diagnostics
        return result

    def run(self, plans, **keywords):
        return self.do("run", plans, **keywords)

    def resume(self, result):
        return self.do("resume", result.run_id)

    def ledger(self, result, entry_type):
        entries = self.do("record", result.run_id).ledger
        return [entry["details"] for entry in entries if entry["type"] == entry_type]
