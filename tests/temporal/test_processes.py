"""Workers as `acm worker` processes, which are killed and stopped."""

import json
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.runtime.kit import chain, plan, task
from tests.temporal.kit import until

ACM = str(Path(sys.executable).with_name("acm"))
TOOLS = str(Path(__file__).with_name("served.py"))


class Site:
    def __init__(self, folder, bench):
        self.folder, self.processes = folder, []
        self.store = ["--store", str(bench.store)]
        self.place = ["--address", bench.place["address"], "--queue", bench.place["queue"], *self.store]

    def spawn(self, *words):
        """The process, and a function that gives what it has said."""
        log = self.folder / f"{len(self.processes)}.log"
        with log.open("w") as output:
            self.processes.append(subprocess.Popen([ACM, *words], cwd=self.folder, stdout=output, stderr=output))
        return self.processes[-1], log.read_text

    def worker(self, *, held=False):
        process, said = self.spawn("worker", "--tools", TOOLS, *self.place)
        if held:
            (self.folder / f"hold-{process.pid}").touch()
        until(lambda: self.place[3] in said() or process.poll() is not None)
        assert process.poll() is None, said()
        return process

    def acm(self, *words):
        done = subprocess.run([ACM, *words, "--json"], cwd=self.folder, capture_output=True, text=True, timeout=90)
        return done.returncode, json.loads(done.stdout)

    def calls(self):
        log = self.folder / "calls.log"
        return [line.split() for line in log.read_text().splitlines()] if log.exists() else []


@pytest.fixture
def site(tmp_path, bench):
    bench.workers = []
    yield (site := Site(tmp_path, bench))
    for process in site.processes:
        process.kill()
        process.wait()


def test_killing_one_of_two_workers_repeats_no_write(site, bench):
    victim = site.worker(held=True)
    bench.options["concurrency"] = 3
    run_id = bench.start(plan(task("pay"), task("tag"), task("look"), *(task(f"p{n}", "pay") for n in range(10))))
    until(lambda: len(site.calls()) == 3)
    site.worker()
    victim.kill()

    waiting = bench.do("resume", run_id)
    assert (waiting.status, [(wait.task, wait.reason) for wait in waiting.waiting]) == ("waiting", [("pay", "unknown")])
    assert f"Worker {victim.pid}@" in waiting.waiting[0].message
    bench.do("settle", run_id, "pay", output={"task": "pay"}, by="operator")
    assert bench.do("resume", run_id).status == "succeeded"
    repeated = {name: count for (name, _), count in Counter((c[0], c[2]) for c in site.calls()).items() if count > 1}
    assert (repeated, len(site.calls())) == ({"tag": 2, "look": 2}, 15)


def test_a_read_that_kills_its_worker_leaves_the_third_one_alive(site, bench):
    workers = [site.worker() for _ in range(3)]
    run_id = bench.start(plan(task("explode"), task("look"), onFailure="continue"))
    result = bench.do("resume", run_id)
    assert (result.tasks["explode"].attempts, result.tasks["look"].status) == (2, "succeeded")
    assert "The process stopped 2 times" in result.tasks["explode"].reason
    assert [worker.poll() for worker in workers].count(None) == 1


def test_a_worker_that_is_told_to_stop_finishes_its_write(site, bench):
    first = site.worker(held=True)
    run_id = bench.start(chain(task("a", "pay"), task("b", "pay")))
    until(site.calls)
    first.send_signal(signal.SIGTERM)
    with pytest.raises(subprocess.TimeoutExpired):
        first.wait(0.5)
    (site.folder / f"hold-{first.pid}").unlink()
    assert first.wait(60) == 0
    second = site.worker()
    assert bench.do("resume", run_id).status == "succeeded"
    assert [call[:2] for call in site.calls()] == [["a", str(first.pid)], ["b", str(second.pid)]]


def test_the_commands_need_the_engines_flags_only_to_start_a_run(site):
    site.worker()
    (site.folder / "plan.json").write_text(json.dumps(chain(task("look"), task("pay", approval=True))))
    code, waiting = site.acm("run", "plan.json", "--engine", "temporal", *site.place)
    assert (code, [wait["task"] for wait in waiting["waiting"]]) == (4, ["pay"]), waiting
    assert [run["engine"] for run in site.acm("runs", *site.store)[1]["runs"]] == ["temporal"]
    assert site.acm("show", waiting["runId"], *site.store)[0] == 0
    approval, said = site.spawn("approve", waiting["runId"], "pay", *site.store)
    assert (approval.wait(90), "acm resume" in said(), "--tools" in said()) == (0, True, False)
    code, result = site.acm("resume", waiting["runId"], *site.store)
    assert (code, result["tasks"]["pay"]["output"]) == (0, {"task": "pay"})
    assert site.acm("replay", result["bundle"])[1]["verified"]


def test_a_caller_with_no_tools_compiles_a_script_against_those_of_a_worker(site, bench):
    site.worker()
    (script := site.folder / "job.py").write_text("n: int\nlook()\noutput(twice=2 * n)\n")
    code, result = site.acm("run", "job.py", "--param", "n=2", "--engine", "temporal", *site.place)
    assert (code, result.get("outputs")) == (0, {"twice": 4}), result
    assert bench.run(script, params={"n": 3}).outputs == {"twice": 6}
