"""What the release left in a shared folder, and in Temporal, goes on."""

import asyncio
import runpy

from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from acm_runtime.engines.temporal.workflows import RunWorkflow
from tests.project.test_rules_1 import CASES, FOLDER, frozen, go_on  # noqa: F401


def test_every_open_run_goes_on_as_it_did_in_the_release(frozen, bench):  # noqa: F811
    tools = runpy.run_path(FOLDER / "tools.py")
    bench.tools = tools["TOOLS"]
    frozen.copy("temporal", bench.store)

    async def use(runtime):
        async with runtime:
            for key in CASES["OPEN"]:
                await go_on(runtime, key, frozen.expected["temporal"][key], tools["CALLS"])

    asyncio.run(use(bench.runtime()))
    assert len(tools["CALLS"]) == sum(len(frozen.expected["temporal"][key]["then"]["calls"]) for key in CASES["OPEN"])


def test_its_workflows_replay(frozen):  # noqa: F811
    files = sorted((frozen.folder / "workflows").iterdir())
    assert len(files) == 4
    for file in files:
        history = WorkflowHistory.from_json(file.stem, file.read_text())
        asyncio.run(Replayer(workflows=[RunWorkflow]).replay_workflow(history))
