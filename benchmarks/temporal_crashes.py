"""Random kills of callers, workers and PostgreSQL itself, while runs go on over Temporal with no shared store folder.

address=$(.ci/temporal.sh start); python -m benchmarks.temporal_crashes "$address"; .ci/temporal.sh stop "$address"

It starts a PostgreSQL of its own. Each job loops, waits for an approval, and in every second job fails and is undone.
The tools append each effect to a file, which is the truth that a job is settled from and judged against.
"""

import argparse
import asyncio
import itertools
import multiprocessing
import random
import subprocess
import tempfile
import time
import uuid
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from acm_runtime import FatalError, Runtime, replay, serve_worker
from acm_runtime.calls import Tool
from acm_schemas import AcmError
from acm_schemas.documents import Capability
from benchmarks.shared import print_table

POSTGRES = Path(__file__).resolve().parents[1] / ".ci" / "postgres.sh"
CALLERS, WORKERS, JOBS_A_CALLER = 2, 3, 3
VICTIMS = {"caller": 4, "worker": 4, "PostgreSQL": 2}
CALL_SEC = 0.4
# What an operator meets in passing, and gets over by looking again.
PASSING = {
    "store-unavailable",
    "temporal-unreachable",
    "no-worker",
    "other-store",
    "already-decided",
    "not-waiting",
    "call-alive",
    "call-ended",
}
ITEMS = [1, 2, 3]


@dataclass(frozen=True)
class Site:
    folder: Path
    store: str
    address: str
    queue: str

    def options(self):
        return {"store": self.store, "address": self.address, "queue": self.queue}

    def log(self, job, name):
        file = self.folder / f"{job}.{name}"
        return file.read_text().split() if file.exists() else []

    def note(self, job, name, word):
        with (self.folder / f"{job}.{name}").open("a") as file:
            file.write(f"{word}\n")


def plan_of(job):
    def write(name, effect, **more):
        undo = {"capability": "write", "input": {"job": job, "effect": f"undo-{effect}"}}
        return {
            "id": name,
            "capability": "write",
            "input": {"job": job, "effect": effect},
            "compensation": undo,
            **more,
        }

    tasks = [
        write("hold", "hold"),
        {"id": "loop", "forEach": f"${{{ITEMS}}}", "block": {"tasks": [write("label", "label-${item}")]}},
        write("charge", "charge", approval=True),
        {"id": "check", "capability": "check", "input": {"job": job}},
    ]
    tasks[1]["block"]["tasks"][0]["compensation"]["input"]["effect"] = "undo-${input.effect}"
    tasks[3]["retry"] = {"attempts": 50, "backoff": "fixed", "baseMs": 10}
    return {"tasks": tasks, "edges": [{"from": a["id"], "to": b["id"]} for a, b in itertools.pairwise(tasks)]}


def fails(job):
    return int(job.rpartition("-")[2]) % 2 == 1


def expected_effects(job):
    made = ["hold", *(f"label-{item}" for item in ITEMS), "charge"]
    return made + [f"undo-{effect}" for effect in reversed(made) if fails(job)]


def work(site):
    async def write(given, _):
        await asyncio.sleep(random.uniform(0, CALL_SEC))
        site.note(given["job"], "effects", given["effect"])
        await asyncio.sleep(random.uniform(0, CALL_SEC))
        return {}

    async def check(given, _):
        if fails(given["job"]):
            raise FatalError("It is out of stock.")
        return {}

    tools = [Tool(Capability(name="write"), write), Tool(Capability(name="check", side_effects=False), check)]
    while True:
        try:
            asyncio.run(serve_worker(tools=tools, **site.options()))
        except AcmError as error:  # It was started while a server was down or busy.
            assert error.diagnostics[0].code in PASSING, error
            time.sleep(0.2)


async def carry(site, runtime, job):
    """Do what a careful operator would, until the job has ended."""
    while (result := await runtime.run(plan_of(job), key=job)).status == "waiting":
        for wait in result.waiting:
            if wait.reason == "approval":
                await runtime.approve(job, wait.task, by="manager")
                continue
            happened = wait.input["effect"] in site.log(job, "effects")
            await runtime.settle(job, wait.task, by="operator", **({"output": {}} if happened else {"retry": True}))
    return result


def call(site, number):
    async def lane(runtime, name):
        for job in (f"{name}-{n}" for n in itertools.count()):
            if not site.log(job, "begun") and (site.folder / "enough").exists():
                return
            site.note(job, "begun", "yes")
            while not site.log(job, "ended"):
                try:
                    site.note(job, "ended", (await carry(site, runtime, job)).status)
                except AcmError as error:
                    if error.diagnostics[0].code not in PASSING:
                        raise
                    await asyncio.sleep(0.3)

    async def lanes():
        async with Runtime(engine="temporal", **site.options()) as runtime:
            await asyncio.gather(*(lane(runtime, f"job{number}x{n}") for n in range(JOBS_A_CALLER)))

    asyncio.run(lanes())


@contextmanager
def own_postgres():
    url = subprocess.run([POSTGRES, "start"], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    try:
        yield url
    finally:
        subprocess.run([POSTGRES, "stop", url], check=True)


def kill_at_random(site, kills, pause, chance):
    """Then let the jobs that have begun come to their end. Returns how often each kind of victim was killed."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["acm_runtime.api.service", "acm_runtime.engines.temporal.worker", "psycopg"])
    roles = {("worker", n): (work, site) for n in range(WORKERS)} | {
        ("caller", n): (call, site, n) for n in range(CALLERS)
    }
    processes, killed = {}, Counter(chance.choices(list(VICTIMS), VICTIMS.values(), k=kills))

    def start(role):
        processes[role] = context.Process(target=roles[role][0], args=roles[role][1:], daemon=True)
        processes[role].start()

    try:
        for role in roles:
            start(role)
        while not any(site.folder.glob("*.effects")):
            assert all(process.is_alive() for process in processes.values())
            time.sleep(0.1)
        for victim in chance.sample(list(killed.elements()), kills):
            time.sleep(chance.uniform(0, 2 * pause))
            assert all(process.is_alive() for process in processes.values()), "A process failed by itself."
            if victim == "PostgreSQL":
                subprocess.run([POSTGRES, "crash", site.store], check=True)
                continue
            role = chance.choice([role for role in roles if role[0] == victim])
            processes[role].kill()
            processes[role].join()
            start(role)
        (site.folder / "enough").touch()
        for n in range(CALLERS):
            processes["caller", n].join(600)
            assert processes["caller", n].exitcode == 0, "A caller's jobs did not end."
    finally:
        for process in processes.values():
            process.kill()
    return killed


async def judge(site):
    totals = Counter(dict.fromkeys(["Jobs", "Writes", "Settled", "Repeated", "Lost", "Otherwise wrong"], 0))
    async with Runtime(store=site.store) as runtime:
        for job in (file.stem for file in site.folder.glob("*.begun")):
            made, expected, record = site.log(job, "effects"), expected_effects(job), await runtime.record(job)
            verified = replay(await runtime.export(job, site.folder / f"{job}.zip")).verified
            right = verified and made == expected and record.result.status == ("failed" if fails(job) else "succeeded")
            totals["Jobs"] += 1
            totals["Writes"] += len(made)
            totals["Settled"] += sum(entry["type"] == "TASK_SETTLED" for entry in record.ledger)
            totals["Repeated"] += (Counter(made) - Counter(expected)).total()
            totals["Lost"] += (Counter(expected) - Counter(made)).total()
            totals["Otherwise wrong"] += not right and Counter(made) == Counter(expected)
        assert len(await runtime.list()) == totals["Jobs"]
    return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="a Temporal server without TLS, as HOST:PORT")
    parser.add_argument("--kills", type=int, default=300)
    parser.add_argument("--pause", type=float, default=3, help="the mean time between two kills, in seconds")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with own_postgres() as url, tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), url, options.address, f"benchmark-{uuid.uuid4().hex}")
        killed = kill_at_random(site, options.kills, options.pause, random.Random(options.seed))
        totals = asyncio.run(judge(site))
    print_table(
        [*(f"Kills: {victim}" for victim in VICTIMS), *totals], [[*map(killed.__getitem__, VICTIMS), *totals.values()]]
    )
    if totals["Repeated"] or totals["Lost"] or totals["Otherwise wrong"]:
        raise SystemExit("No write should be repeated or lost, and every job should end as planned and replay.")


if __name__ == "__main__":
    main()
