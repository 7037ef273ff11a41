"""The demo: plan a refund with no model, run it against a real SQLite file, audit the runs, and preview a script."""

import os
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

import acm_runtime
from acm_planner.examples.projects import project_files, write_new
from acm_planner.solving.entry import plan
from acm_planner.solving.scripts import compile_script
from acm_planner.views.commands import commands_sheet
from acm_planner.views.formats import show
from acm_planner.views.plan_text import plan_sheet
from acm_planner.views.preview_text import preview_sheet
from acm_planner.views.reports import replay_sheet, result_sheet
from acm_planner.views.sheet import Sheet, Span
from acm_planner.views.subjects import Subject
from acm_runtime.results import ReplayResult, RunResult
from acm_schemas.documents import PlanSet
from acm_schemas.reading import dump

_ORDERS = {"O123": "a low-risk order", "O456": "a high-risk order"}


@dataclass(frozen=True, slots=True)
class DemoResult:
    """`runs` and `replays` are by order id. `orders` holds each order's status in the database afterwards."""

    plans: PlanSet
    runs: dict[str, RunResult]
    replays: dict[str, ReplayResult]
    orders: dict[str, str]
    script_run: RunResult

    @property
    def ok(self) -> bool:
        succeeded = all(
            run.status == "succeeded" and not run.degraded for run in (*self.runs.values(), self.script_run)
        )
        return succeeded and all(replay.verified for replay in self.replays.values())

    def to_dict(self) -> dict[str, Any]:
        return {
            "planId": self.plans.chosen.id,
            "runs": {order: run.to_dict() for order, run in self.runs.items()},
            "replays": {order: replay.to_dict() for order, replay in self.replays.items()},
            "orders": self.orders,
            "scriptRun": self.script_run.to_dict(),
        }


def demo(directory: str | os.PathLike[str] | None = None, *, file: TextIO | None = None) -> DemoResult:
    """Tell the story on `file`, by default standard output. Nothing is left behind unless `directory` is given."""
    if directory is None:
        with tempfile.TemporaryDirectory(prefix="acm-demo-") as scratch:
            outcome = _tour(Path(scratch), file, kept=False)
        commands = [
            ("To keep these files, with a page for each run:", ["acm", "demo", "refunds"]),
            ("To start a project of your own:", ["acm", "init", "my-project"]),
        ]
        _chapter("Next").extend(commands_sheet(commands)).print(file)
        return outcome
    outcome = _tour(Path(directory), file, kept=True)
    _leave_pages(Path(directory), outcome, file)
    return outcome


def _tour(folder: Path, file: TextIO | None, *, kept: bool) -> DemoResult:
    write_new(folder, project_files("refunds"))
    sources: dict[str, Any] = {"context": folder / "context.yaml", "tools": [folder / "tools.py"]}
    plans = plan(folder / "goal.yaml", params={"orderId": "string"}, **sources)
    write_new(folder, {"plan.json": dump(plans).encode()})
    _chapter("1. Plan once, with no model").extend(plan_sheet(Subject(plans, plans.chosen))).print(file)

    runs = {}
    for number, (order, about) in enumerate(_ORDERS.items(), start=2):
        runs[order] = acm_runtime.run(
            plans, params={"orderId": order}, policy=folder / "policy.yaml", store=folder / ".acm", **sources
        )
        shown = runs[order] if kept else replace(runs[order], bundle=None)
        _chapter(f"{number}. Run it for {order}, {about}").extend(result_sheet(shown)).print(file)

    orders, table = _read_shop(folder / "shop.db")
    _chapter("4. Look in the shop's database").extend(table).print(file)

    replays = {order: acm_runtime.replay(run.bundle) for order, run in runs.items() if run.bundle}
    audit = _chapter("5. Replay the bundles, with no tools and no store")
    for replay in replays.values():
        audit.extend(replay_sheet(replay))
    for caveat in dict.fromkeys(fault.message for replay in replays.values() for fault in replay.diagnostics):
        audit.field("", (caveat, "quiet"))
    audit.print(file)
    return DemoResult(plans, runs, replays, orders, _run_script(folder, sources, file, kept=kept))


def _run_script(folder: Path, sources: dict[str, Any], file: TextIO | None, *, kept: bool) -> RunResult:
    script = folder / "script.py"
    listing = _chapter("6. For loops and sums, write a script")
    for number, line in enumerate(script.read_text(encoding="utf-8").splitlines(), start=1):
        listing.line((f"{number:4} ", "quiet"), line)
    listing.print(file)
    plans, params = compile_script(script, **sources), {"orderIds": [*_ORDERS, "O789"]}
    sources = sources | {"params": params, "policy": folder / "policy.yaml"}
    seen = acm_runtime.preview(plans, **sources)
    _chapter("7. Compile it, and preview its writes for three orders").extend(preview_sheet(seen)).print(file)
    run = acm_runtime.run(plans, approved=seen, by="demo", store=folder / ".acm", **sources)
    shown = run if kept else replace(run, bundle=None)
    _chapter("8. Approve the preview: the run makes those writes and no other").extend(result_sheet(shown)).print(file)
    return run


def _read_shop(database: Path) -> tuple[dict[str, str], Sheet]:
    query = """
        SELECT orders.id, orders.total, status, count(refunds.id) FROM orders
        LEFT JOIN refunds ON order_id = orders.id GROUP BY orders.id ORDER BY orders.id
    """
    with closing(sqlite3.connect(database)) as db:
        found = db.execute(query).fetchall()
    rows: list[list[Span]] = [[(title, "quiet") for title in ("order", "total", "status", "refunds")]]
    rows += ([order, f"{total:.2f}", (status, "strong"), str(refunds)] for order, total, status, refunds in found)
    return {order: status for order, _, status, _ in found}, Sheet().table(rows, indent="  ")


def _leave_pages(folder: Path, outcome: DemoResult, file: TextIO | None) -> None:
    sheet = _chapter("Next").line("Open in a browser:")
    for run in outcome.runs.values():
        page = folder / f"{run.run_id}.html"
        if not page.exists():
            write_new(folder, {page.name: show(run, format="html", store=folder / ".acm").encode()})
        sheet.line("  ", (str(page), "command"))
    files = ["--tools", "tools.py", "--context", "context.yaml", "--policy", "policy.yaml"]
    commands = [
        ("A large refund waits for a manager:", ["cd", str(folder)]),
        ("", ["acm", "run", "plan.json", *files, "--param", "orderId=O789"]),
    ]
    sheet.extend(commands_sheet(commands)).print(file)


def _chapter(title: str) -> Sheet:
    return Sheet().line().line((f"== {title}", "command")).line()
