"""A bench whose tools are served by real workers, each on a thread of its own."""

import asyncio
import socket
import threading
import time
import uuid

from temporalio.client import Client

from acm_runtime import serve_worker
from tests.runtime.kit import Bench


def until(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up, "It did not come about."
        time.sleep(0.02)
    return found


def closed_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def holds(folder, text):
    return sum(path.read_bytes().count(text.encode()) for path in folder.rglob("*") if path.is_file())


class WorkerThread(threading.Thread):
    def __init__(self, **options):
        super().__init__(daemon=True)
        self._options, self._ready = options, threading.Event()
        self.start()
        assert self._ready.wait(60)

    def run(self):
        asyncio.run(self._serve())

    def stop(self):
        if self.is_alive():
            self._loop.call_soon_threadsafe(self._serving.cancel)
            self.join(60)

    async def _serve(self):
        self._loop = asyncio.get_running_loop()
        self._serving = asyncio.create_task(serve_worker(**self._options, on_event=lambda _: self._ready.set()))
        await asyncio.wait([self._serving])


class TemporalBench(Bench):
    """Unless a test says which workers there are, one with the bench's tools starts when it is first needed."""

    def __init__(self, folder, address):
        super().__init__(folder)
        self.place = {"address": address, "queue": f"test-{uuid.uuid4().hex}"}
        self.workers = None

    def start_worker(self, **options):
        worker = WorkerThread(**{"tools": self.tools, "store": self.store, **self.place, **options})
        self.workers = [*(self.workers or ()), worker]
        return worker

    def stop_workers(self):
        for worker in self.workers or ():
            worker.stop()
        self.workers = []

    def runtime(self, **options):
        if self.workers is None:
            self.start_worker(policy=self.options.get("policy") if callable(self.options.get("policy")) else None)
        return super().runtime(**{"engine": "temporal", **self.place, **self.options, **options})

    def with_client(self, work):
        async def once():
            return await work(await Client.connect(self.place["address"]))

        return asyncio.run(once())

    def histories(self, run_id):
        """Those of the run's last workflow and of the ones that it continues, oldest first."""

        async def fetch(client):
            found, execution = [], None
            while execution != "":
                found.insert(0, await client.get_workflow_handle(f"acm-{run_id}", run_id=execution).fetch_history())
                execution = found[0].events[0].workflow_execution_started_event_attributes.continued_execution_run_id
            return found

        return self.with_client(fetch)

    def start(self, plans, **keywords):
        """Begin a run, and leave once its first call is ordered."""

        async def begin():
            ordered = asyncio.Event()
            async with self.runtime(on_event=lambda event: event.type == "TASK_START" and ordered.set()) as runtime:
                running = asyncio.create_task(runtime.run(plans, **keywords))
                await asyncio.wait_for(ordered.wait(), 60)
                running.cancel()
                await asyncio.wait([running])
                return (await runtime.list())[-1].run_id

        return asyncio.run(begin())
