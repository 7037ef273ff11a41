"""What the inbox of `acm serve` costs with 1,000 and with 10,000 stored runs. The target is at most twice as much.

Ten real runs are copied row by row to fill each store. One waits with its preview, one for an event, and the rest
have ended, so the waits grow with the store. Requests pass the whole application, guard included, in this process.
"""

import asyncio
import sqlite3
import sys
import time
from contextlib import AsyncExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from starlette.responses import Response

from acm_planner.server.app import create_app
from acm_planner.server.dispatcher import Dispatcher
from acm_planner.server.plans import PlanFolder
from acm_planner.server.signin import SignIn
from acm_planner.server.site import Site
from acm_planner.server.users import Users
from acm_runtime import Runtime, capability
from acm_runtime.stores.database import TABLES_OF_A_RUN
from benchmarks.shared import print_table

SIZES = (1_000, 10_000)
ROUNDS = 15
TARGET = 2
SCRIPTS = ["refund(order='A', amount=40)", "wait_for('paid')", *["output(done=True)"] * 8]
REQUESTS = {
    "The inbox, 20 cards": ("GET", "/inbox"),
    "An open inbox's check for news": ("HEAD", "/inbox"),
    "/v1/waits, 20 items": ("GET", "/v1/waits?limit=20"),
    "The list of runs, 50 rows": ("GET", "/runs"),
}


@capability()
def refund(order: str, amount: float) -> None:
    """Refund an order."""


async def fill(folder: Path, size: int) -> None:
    async with Dispatcher(Runtime(tools=[refund], store=folder, bundles="zip")) as dispatcher:
        for script in SCRIPTS:
            await dispatcher.submit((await dispatcher.compile(script))[0], requester="agent", wait=60)
    with closing(sqlite3.connect(folder / "store.sqlite3")) as db, db:
        db.execute("CREATE TEMP TABLE copies (n INTEGER PRIMARY KEY)")
        db.executemany("INSERT INTO copies VALUES (?)", ((n,) for n in range(1, size // len(SCRIPTS))))
        for table in ("acm_runs", *TABLES_OF_A_RUN):
            names = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})") if name != "position"]
            values = [f"{name} || '-' || n" if name in ("run_id", "key", "key_digest") else name for name in names]
            db.execute(f"INSERT INTO {table} ({', '.join(names)}) SELECT {', '.join(values)} FROM copies, {table}")
        assert db.execute("SELECT count(*) FROM acm_runs").fetchone() == (size,)


async def client_of(folder: Path, stack: AsyncExitStack) -> httpx.AsyncClient:
    dispatcher, users = await stack.enter_async_context(Dispatcher(Runtime(tools=[refund], store=folder))), Users(None)
    url = "http://localhost"
    site = Site(dispatcher, PlanFolder(None, dispatcher), SignIn(users, dispatcher.store), url, url, 80, True)
    transport = httpx.ASGITransport(create_app(site, Response(status_code=404)))
    headers = {"Authorization": f"Bearer {users.operator_token}"}
    return await stack.enter_async_context(httpx.AsyncClient(transport=transport, base_url=url, headers=headers))


async def main() -> bool:
    best = {(name, size): float("inf") for name in REQUESTS for size in SIZES}
    async with AsyncExitStack() as stack:
        root, clients = Path(stack.enter_context(TemporaryDirectory())), {}
        for size in SIZES:
            await fill(root / str(size), size)
            clients[size] = await client_of(root / str(size), stack)
            assert (await clients[size].get("/inbox")).text.count("<article") == 20
        for name, size in list(best) * ROUNDS:
            began = time.process_time()
            (await clients[size].request(*REQUESTS[name])).raise_for_status()
            best[name, size] = min(best[name, size], 1000 * (time.process_time() - began))
    rows = [
        [name, *(best[name, size] for size in SIZES), best[name, SIZES[1]] / best[name, SIZES[0]]] for name in REQUESTS
    ]
    print_table(["Request", *(f"CPU ms, {size:,} runs" for size in SIZES), "Ratio"], rows)
    met = all(row[-1] <= TARGET for row in rows)
    print(f"Target, at most {TARGET}x: {'met' if met else 'NOT met'}")
    return met


if __name__ == "__main__":
    sys.exit(not asyncio.run(main()))
