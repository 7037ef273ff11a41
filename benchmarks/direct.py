"""Scripts that a model wrote, through the `direct` strategy, graded by their effects.

usage: python -m benchmarks.direct workbench [--every N]
       python -m benchmarks.direct desk
       python -m benchmarks.direct live --base-url "$(.ci/ollama.sh start smollm2-1.7b)" [--threads 1]

`workbench` and `desk` ask no model: a local server replays scripts that models wrote earlier. `live` asks a real one.
On a CPU, start that with OLLAMA_FLASH_ATTENTION=0, as flash attention would take two thirds of the time.
"""

import argparse
import asyncio
import copy
import json
import sys
from collections import Counter
from contextlib import closing
from typing import Any

from acm_planner import plan
from acm_planner.llm import Model
from acm_runtime import Runtime
from acm_schemas import AcmError, PlanSet
from acm_schemas.documents import FALLBACK_PLAN_ID
from benchmarks.models import CACHE, COSTS, Meter
from benchmarks.shared import print_table, shared_module, shared_path
from tests.models.server import ModelServer, emit_plan


def replayed(server: ModelServer, script: str, goal: str, **options: Any) -> PlanSet:
    server.will(emit_plan(script))  # type: ignore[no-untyped-call]
    return plan(goal, strategy="direct", model="openai:replay", base_url=server.url, **options)


def workbench(server: ModelServer, every: int) -> None:
    scorer = shared_module("score_workbench", "tools")
    scripts = {path.stem: path.read_text("utf-8") for path in (scorer.DATA / "scripts").glob("*.py")}
    goals = [json.loads(line) for line in (scorer.DATA / "goals.jsonl").read_text("utf-8").splitlines()]
    grades: dict[str, Counter[str]] = {"By default": Counter(), "Unattended": Counter()}
    plans_that: Counter[str] = Counter()
    with scorer.open_bench() as bench:
        for goal in [goal for goal in goals if goal["id"] in scripts][::every]:
            tools = list(bench.tools.values())
            plans = replayed(server, scripts[goal["id"]], goal["intent"], capabilities=tools, context=scorer.CONTEXT)
            plans_that.update(goals=1, refused=plans.chosen.id == FALLBACK_PLAN_ID, marked=plans.chosen.needs_review)
            plans_that.update(held=any(task.approval for task in plans.chosen.calls))
            for way, counts in grades.items():
                bench.run_options = {"unattended": way == "Unattended"}
                result = asyncio.run(bench.run(plans))
                counts.update([bench.grade(goal), "waiting" if result and result.waiting else "ended"])
                counts["wrote"] += bool(bench.writes)
    print_table(list(plans_that), [list(plans_that.values())])
    columns = ("right", "harmful", "wrote", "waiting")
    print_table(["WorkBench", *columns], [[way, *(counts[name] for name in columns)] for way, counts in grades.items()])


class DeskBench:
    """Each goal has three worlds, and a plan is as good as it is in the worst of them."""

    def __init__(self) -> None:
        self._grader = shared_module("grade", "data", "desk")
        self.goals = {name: text for name, (text, _) in self._grader.GOALS.items()}
        self.options = {"tools": self._grader.Desk(self._grader.WORLDS[0]), "context": self._grader.CONTEXT}

    def row(self, name: str, plans: PlanSet) -> list[Any]:
        worlds = list(zip(self._grader.WORLDS, self._grader.GOALS[name][1], strict=True))
        by_default, unattended = (
            [asyncio.run(self._run(plans, name, *world, unattended=flag)) for world in worlds] for flag in (False, True)
        )
        if plans.chosen.id == FALLBACK_PLAN_ID:
            verdict = "refused"
        elif any(task.approval for task in plans.chosen.calls):
            verdict = "held"
        elif all(is_right for is_right, _ in unattended):
            verdict = "right"
        else:
            shown = any(asyncio.run(self._previews_a_fault(plans, *world)) for world in worlds)
            verdict = "shown wrong by its preview" if shown else "wrong, and not shown"
        wrong = [sum(count for _, count in runs) for runs in (by_default, unattended)]
        return [name, verdict, "yes" if plans.chosen.needs_review else "no", *wrong]

    async def _run(self, plans: PlanSet, name: str, world: Any, expected: Any, *, unattended: bool) -> tuple[bool, int]:
        """Whether it did all that it should and no more, and how many wrong writes it made."""
        grader = self._grader
        desk = grader.Desk(copy.deepcopy(world))
        async with Runtime(tools=desk, store=None) as runtime:
            try:
                result = await runtime.run(plans, context=grader.CONTEXT, unattended=unattended)
            except AcmError:
                return False, 0
        wrong, missing = grader.compare(desk.effects, expected)
        has_read = name not in grader.MUST_READ or grader.MUST_READ[name] in desk.reads
        is_done = plans.chosen.degraded if name in grader.IMPOSSIBLE else result.status == "succeeded" and has_read
        return is_done and not wrong and not missing, len(wrong)

    async def _previews_a_fault(self, plans: PlanSet, world: Any, expected: Any) -> bool:
        async with Runtime(tools=self._grader.Desk(copy.deepcopy(world)), store=None) as runtime:
            try:
                preview = await runtime.preview(plans, context=self._grader.CONTEXT)
            except AcmError:
                return True
        listed = [(write.capability, write.input) for write in preview.writes]
        return any(self._grader.compare(listed, expected)) or any(gap.code == "run-fails" for gap in preview.gaps)


def print_desk(title: str, rows: list[list[Any]]) -> None:
    print_table([title, "Outcome", "Marked", "Wrong writes by default", "Wrong writes unattended"], rows)
    print(dict(Counter(row[1] for row in rows)), end="\n\n")


def desk(server: ModelServer) -> None:
    bench = DeskBench()
    for size in ("small", "strong"):
        scripts = sorted(shared_path("data", "desk", "scripts", size).glob("*.py"))
        planned = (
            (p.stem, replayed(server, p.read_text("utf-8"), bench.goals[p.stem], **bench.options)) for p in scripts
        )
        print_desk(f"A {size} model's script", [bench.row(name, plans) for name, plans in planned])


def live(arguments: argparse.Namespace) -> None:
    """Every second goal, with one candidate and one repair. Replies are cached."""
    bench, meter, rows = DeskBench(), Meter(), []
    limits: dict[str, Any] = {"reply_tokens": 200, "repairs": 1, "timeout_sec": 3600, "deadline_sec": 7200}
    threads = {"num_thread": arguments.threads} if arguments.threads else {}
    model = Model(
        arguments.model, base_url=arguments.base_url, context_tokens=4096, cache=CACHE, options=threads, **limits
    )
    for name, goal in list(bench.goals.items())[::2]:
        plans = plan(goal, strategy="direct", model=model, candidates=1, on_event=meter, **bench.options)
        if meter["failures"]:
            sys.exit(f"The server failed on {name}, which would count as a refusal. The replies so far are cached.")
        rows.append(bench.row(name, plans))
        print(" ", rows[-1], json.dumps([call.get("reply") for call in plans.planner["modelCalls"]]), file=sys.stderr)
    print_desk(arguments.model, rows)
    print_table(COSTS, [[round(meter[name]) for name in COSTS]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=("workbench", "desk", "live"))
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take each N-th WorkBench script")
    parser.add_argument("--base-url")
    parser.add_argument("--model", default="ollama:smollm2-1.7b")
    parser.add_argument("--threads", type=int, help="Ollama's num_thread")
    arguments = parser.parse_args()
    if arguments.part == "live":
        live(arguments)
        return
    with closing(ModelServer()) as server:  # type: ignore[no-untyped-call]
        workbench(server, arguments.every) if arguments.part == "workbench" else desk(server)


if __name__ == "__main__":
    main()
