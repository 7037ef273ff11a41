"""A job that is killed part-way and then recovered. The test and the benchmark share it.

Its tools append each effect to a file of their own, which is the truth that the run is judged against.
"""

import asyncio
import itertools
import json
import multiprocessing
import os
import signal
import time
from pathlib import Path

from acm_runtime import FatalError, RetryableError, Runtime, replay, threads
from acm_runtime.audit import layout
from acm_runtime.calls import Tool
from acm_runtime.engines import driver
from acm_runtime.stores.sqlite import SqliteDatabase
from acm_schemas.documents import Capability
from tests.runtime.kit import edge, plan, retry, task

PLAN = plan(
    task("risk", retry=retry(3)),
    task("hold", compensation={"capability": "release", "input": {"of": "${output.id}"}}),
    task("review"),
    task("charge", retry=retry(3), compensation={"capability": "void", "input": {"of": "${output.id}"}}),
    task("label", forEach="${[1, 2]}", input={"n": "${item}"}, retry=retry(3)),
    task("ship"),
    edges=[
        edge("risk", "hold", guard="outputs.risk.tier === 'LOW'"),
        edge("risk", "review", guard="outputs.risk.tier !== 'LOW'"),
        edge("hold", "charge"),
        edge("hold", "label"),
        edge("charge", "ship"),
        edge("label", "ship"),
    ],
)
EXPECTED = ["charge", "hold", "label[0]", "label[1]", "charge:undo", "hold:undo"]


def effects(folder):
    record = folder / "effects.jsonl"
    return [json.loads(line) for line in record.read_text().splitlines()] if record.exists() else []


def make_tools(folder, boundary):
    def tool(name, **contract):
        def call(_, context):
            boundary()
            try:
                return act(name, context, contract.get("idempotent", False))
            finally:
                boundary()

        return Tool(Capability(name=name, **contract), call, blocking=True)

    def act(name, context, idempotent):
        if name in ("risk", "charge") and context.attempt == 1:
            raise RetryableError("busy")
        if name == "ship":
            raise FatalError("no stock")
        if name != "risk" and not (idempotent and any(e["key"] == context.idempotency_key for e in effects(folder))):
            with (folder / "effects.jsonl").open("a") as record:
                record.write(json.dumps({"task": context.task_id, "key": context.idempotency_key}) + "\n")
        return {"tier": "LOW", "id": context.task_id}

    writes = map(tool, ("hold", "release", "review", "charge", "void", "ship"))
    return [tool("risk", side_effects=False), tool("label", idempotent=True), *writes]


def runtime(folder, boundary=lambda: None):
    return Runtime(tools=make_tools(folder, boundary), store=folder / "store")


def run(folder, boundary):
    asyncio.run(runtime(folder, boundary).run(PLAN, key="job"))


def die_at_boundary(folder, number, job=run, *arguments):
    """Boundaries lie on both sides of each store write and tool call, and within the writing of the bundle."""
    passed, writing, opening = itertools.count(), SqliteDatabase.write, Path.open

    def boundary():
        if next(passed) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched_writing(database, work, **options):
        def watched_work(connection):
            result = work(connection)
            boundary()
            return result

        result = writing(database, watched_work, **options)
        boundary()
        return result

    def watched_file(path, mode="r", *arguments, **options):
        file = opening(path, mode, *arguments, **options)
        if mode == "wb" and path.as_posix().endswith((layout.RUN, layout.LEDGER, layout.MANIFEST)):
            boundary()
        return file

    # A slow compute gets a commit of its own. Then a boundary's number would mean another place in each process.
    threads.BRIEF_SEC = driver.COMPUTE_STREAK_SEC = 60
    SqliteDatabase.write, Path.open = watched_writing, watched_file
    job(folder, boundary, *arguments)


def run_unhurried(folder, started, job=run, *arguments):
    """`started` is told of each call, so that no kill is spent on the start of the process."""

    def boundary():
        started.send(True)
        time.sleep(0.001)

    job(folder, boundary, *arguments)


def processes(*modules):
    """Children are forked from a server that has done the imports, so each starts in milliseconds."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, f"{__package__}.warm", *modules])
    return context


def recover(folder):
    """Run again under the same key, settle from the tools' own record, and check the end. Returns the settlements."""

    async def steps():
        settled = 0
        async with runtime(folder) as service:
            result = await service.run(PLAN, key="job")
            while result.waiting:
                assert replay(result.bundle).verified
                for wait in result.waiting:
                    name = wait.task + (":undo" if wait.reason == "compensation" else "")
                    happened = any(effect["task"] == name for effect in effects(folder))
                    await service.settle(
                        result.run_id, wait.task, **{"output": {"id": name}} if happened else {"retry": True}
                    )
                    settled += 1
                result = await service.resume(result.run_id)
        return result, settled

    result, settled = asyncio.run(steps())
    made = [effect["task"] for effect in effects(folder)]
    assert sorted(made[:4]) + made[4:] == EXPECTED, made
    assert (result.status, result.tasks["hold"].status, result.tasks["review"].status) == (
        "failed",
        "compensated",
        "skipped",
    )
    assert replay(result.bundle).verified
    return settled
