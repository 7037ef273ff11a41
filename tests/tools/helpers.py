import asyncio
import inspect
import socket
import time

from acm_runtime import TaskContext
from acm_runtime.tools import open_tools, read_contracts
from acm_schemas.diagnostics import AcmError

SECRET = "s3cr3t/+tok en"


async def invoke(toolbox, name, task_input=None, attempt=1):
    result = toolbox.tools[name].function(task_input or {}, TaskContext("run-1", "t1", "key-1", attempt))
    return await result if inspect.isawaitable(result) else result


def call(sources, name, task_input=None, attempt=1):
    async def main():
        async with open_tools(sources) as toolbox:
            return await invoke(toolbox, name, task_input, attempt)

    return asyncio.run(main())


def contracts(sources):
    return {contract.name: contract for contract in asyncio.run(read_contracts(sources))}


def faults(sources):
    async def main():
        async with open_tools(sources):
            raise AssertionError("The tools were accepted.")

    try:
        asyncio.run(main())
    except AcmError as error:
        return error.diagnostics


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for_port(port, process):
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise AssertionError(f"The server exited with {process.returncode}.")


def one_task(capability, task_input=None, **fields):
    return {"tasks": [{"id": "t1", "capability": capability, "input": task_input or {}, **fields}]}
