"""On random plans with blocks, the reads that the checker refuses are exactly those that some world breaks.

Every task follows the one before it, so no jump races another task. A world fixes each call's result and each list.
"""

import random
from functools import reduce
from itertools import count, product
from operator import getitem

import pytest

from acm_runtime import simulate
from acm_schemas.checks.logic import paths
from acm_schemas.diagnostics import path_segments
from acm_schemas.expressions import parse
from tests.checks.plans import BOOLEAN, check, edge, fields

CONTRACTS = [{"name": "flag", "sideEffects": False, "outputSchema": fields(v=BOOLEAN)}]
FAILURE = {"$error": "FATAL_ERROR"}
MOST_CHOICES = 6


class Drawing:
    """`sight` has, for each call, the calls that it may read."""

    def __init__(self, rng):
        self.rng, self.ids, self.sight, self.lists = rng, count(), {}, []
        self.plan = self.body([], [], 2, least=2)
        self.plan["parameters"] = {name: {"type": "array"} for name in self.lists}

    def body(self, seen, jumps, depth, least=1):
        tasks, edges = [], []
        for _ in range(self.rng.randint(least, least + 1)):
            before = list(seen)
            new = self.task(seen, jumps, depth, may_leave=bool(tasks and before)) | {"join": "any"}
            if tasks:
                leaves = "capability" not in new and "block" not in new
                guard = self.guard(before) if before and (leaves or self.rng.random() < 0.3) else None
                sources = tasks if self.rng.random() < 0.6 else tasks[-1:]
                sources = tasks if "capability" not in tasks[-1] and "block" not in tasks[-1] else sources
                edges += [edge(source["id"], new["id"], guard) for source in sources]
            tasks.append(new)
        return {"tasks": tasks, "edges": edges}

    def guard(self, seen):
        return f"outputs.{self.rng.choice(seen)}?.v {self.rng.choice(['===', '!=='])} true"

    def call(self, seen):
        name = f"t{next(self.ids)}"
        self.sight[name] = list(seen)
        seen.append(name)
        return {"id": name, "capability": "flag", "input": {one: f"${{outputs.{one}.v}}" for one in self.sight[name]}}

    def task(self, seen, jumps, depth, may_leave):
        name, luck = f"t{next(self.ids)}", self.rng.random()
        if may_leave and luck < 0.45:
            return {"id": name, **self.rng.choice([*jumps, {"compute": {"code": "raise KeyError('k')"}}])}
        if not depth or luck > 0.75:
            return self.call(seen)
        jumps, kind = [*jumps, {"break": name}], self.rng.choice(["group", "try", "try", "for", "while"])
        if kind in ("for", "while"):
            return self.loop(name, kind, seen, jumps, depth - 1)
        block = self.body(seen, jumps, depth - 1)
        of_body = list(seen)
        for part in ("handlers", "else") if kind == "try" else ():
            if self.rng.random() < 0.6:
                body = self.body(own := list(of_body), jumps, 0)
                seen += own[len(of_body) :]
                catch = [self.rng.choice(["ToolError", "LookupError", "Exception"])]
                block[part] = [body | {"catch": catch}] if part == "handlers" else body
        if kind == "try" and self.rng.random() < 0.4:
            block["finally"] = self.body(seen, jumps, 0)
        return {"id": name, "block": block}

    def loop(self, name, kind, seen, jumps, depth):
        inner, task = list(seen), {"id": name, "block": {"rounds": 2}}
        if kind == "for":
            self.lists.append(name)
            task["forEach"] = f"${{params.{name}}}"
        else:
            task["block"] |= {"test": {"tasks": [self.call(inner)]}, "while": f"outputs.{inner[-1]}.v"}
        task["block"] |= self.body(inner, [*jumps, {"continue": name}], depth)
        if self.rng.random() < 0.4:
            task["block"]["else"] = self.body(seen, jumps, 0)
        return task

    def worlds(self):
        options = [[{"v": True}, {"v": False}, FAILURE]] * len(self.sight) + [[[], [0]]] * len(self.lists)
        return (dict(zip([*self.sight, *self.lists], chosen, strict=True)) for chosen in product(*options))


class Leaving(Exception):
    """Its arguments are `break`, `continue`, `raise` or `halt`, and a block's id or an exception's types."""


class Play:
    def __init__(self, drawing, world):
        self.sight, self.world, self.outputs, self.broken = drawing.sight, world, {}, set()
        try:
            self.body(drawing.plan)
        except Leaving:
            self.ended = False
        else:
            self.ended = True

    def holds(self, guard):
        return guard is None or parse(guard).test({"outputs": self.outputs})

    def body(self, body):
        done = set()
        for task in body.get("tasks", ()):
            incoming = [link for link in body.get("edges", ()) if link["to"] == task["id"]]
            if not incoming or any(link["from"] in done and self.holds(link["guard"]) for link in incoming):
                self.task(task)
                done.add(task["id"])

    def task(self, task):
        name = task["id"]
        if "capability" in task:
            self.broken |= {(name, source) for source in self.sight[name] if source not in self.outputs}
            if self.world[name] == FAILURE:
                raise Leaving("raise", {"ToolError", "Exception"})
            self.outputs[name] = self.world[name]
        elif "compute" in task:
            raise Leaving("raise", {"LookupError", "Exception"})
        elif "block" not in task:
            raise Leaving(*next((key, task[key]) for key in ("break", "continue") if key in task))
        else:
            try:
                (self.loop if "rounds" in task["block"] else self.attempt)(name, task["block"])
            except Leaving as leaving:
                if leaving.args != ("break", name):
                    raise

    def loop(self, name, block):
        self.body(block.get("test", {}))
        if self.holds(block["while"]) if "while" in block else self.world[name]:
            try:
                self.body(block)
            except Leaving as leaving:
                if leaving.args != ("continue", name):
                    raise
            if "while" in block:
                raise Leaving("halt", None)  # Every round of this world is the same.
        self.body(block.get("else", {}))

    def attempt(self, _, block):
        try:
            self.handled(block)
        except Leaving as leaving:
            if leaving.args[0] != "halt":
                self.body(block.get("finally", {}))
            raise
        self.body(block.get("finally", {}))

    def handled(self, block):
        try:
            self.body(block)
        except Leaving as leaving:
            kind, types = leaving.args
            takers = [one for one in block.get("handlers", ()) if kind == "raise" and one["catch"][0] in types]
            if not takers:
                raise
            self.body(takers[0])
        else:
            self.body(block.get("else", {}))


def drawings(seed, wanted):
    rng = random.Random(seed)
    while wanted:
        drawing = Drawing(rng)
        has_blocks = any("block" in task for task in drawing.plan["tasks"])
        if has_blocks and len(drawing.sight) + len(drawing.lists) <= MOST_CHOICES:
            wanted -= 1
            yield drawing, check(**drawing.plan, contracts=CONTRACTS)


def refused_reads(plan, found):
    """Each as the task that reads, and the id that it reads."""
    for fault in found:
        if fault.code == "may-be-skipped":
            *steps, _, source = path_segments(fault.path)
            task = plan
            for step in steps:
                task = task[step]
            yield task, source


@pytest.mark.parametrize("seed", range(3))
def test_refused_reads_are_exact(seed):
    refused = 0
    for drawing, found in drawings(seed, 100):
        assert {fault.code for fault in found} <= {"may-be-skipped", "never-runs", "unused-edge"}, drawing.plan
        broken = {read for world in drawing.worlds() for read in Play(drawing, world).broken}
        assert {(task["id"], source) for task, source in refused_reads(drawing.plan, found)} == broken, drawing.plan
        refused += len(broken)
    assert refused > 50


def test_with_its_budget_spent_the_checker_makes_up_no_fault(monkeypatch):
    monkeypatch.setattr(paths, "BUDGET_PER_EDGE", 0)
    gave_up = 0
    for number, (drawing, found) in enumerate(list(drawings(5, 40))):
        monkeypatch.setattr(paths, "BASE_BUDGET", 3 * number)
        hurried = check(**drawing.plan, contracts=CONTRACTS)
        assert {fault for fault in hurried if fault.severity == "error"} <= set(found)
        gave_up += any(fault.code == "undecided" for fault in hurried)
    assert gave_up > 20


def bodies_of(body):
    yield body
    for block in (task["block"] for task in body["tasks"] if "block" in task):
        for inner in (block, *block.get("handlers", ()), *filter(None, map(block.get, ("test", "else", "finally")))):
            yield from bodies_of(inner)


def damage(rng, plan):
    bodies = list(bodies_of(plan))
    tasks = [task for body in bodies for task in body["tasks"]]
    body, task, names = rng.choice(bodies), rng.choice(tasks), [task["id"] for task in rng.choices(tasks, k=3)]
    root = rng.choice(["outputs", "outcomes", "policy", "loops", "item", "previous", "error"])
    read, edges = f"{root}.{names[2]}.v", body.setdefault("edges", [])
    near = [one["id"] for one in rng.choices(body["tasks"] or tasks, k=2)]
    rng.choice(
        [
            lambda: task.update(id=names[0]),
            lambda: task.update(forEach=f"${{{read}}}", onItemError="continue"),
            lambda: task.update(input={"x": f"${{{read}}}"}),
            lambda: task.get("block", {}).update({"while": read, "outputs": {"v": f"${{{read}}}"}}),
            lambda: task.get("block", {}).update(handlers=[{"catch": ["Exception"], "tasks": []}] * 2),
            lambda: body["tasks"].append({"id": "jump", rng.choice(["break", "continue"]): names[0]}),
            lambda: body["tasks"].append({"id": "code", "compute": {"code": rng.choice(["x = 1", "y = x"])}}),
            lambda: edges.append(edge(*names[:2], read)),
            lambda: edges.append(edge(*near, rng.choice([read, None]), onError=rng.choice([None, "FATAL_ERROR"]))),
            lambda: edges.clear(),
            lambda: plan.update(onFailure="continue"),
        ]
    )()


def test_any_damage_gives_diagnostics_with_a_place_and_a_remedy():
    rng, seen = random.Random(7), set()
    contracts = [CONTRACTS[0] | {"sideEffects": True, "requires": ["outputs.flag.v"], "cost": 1, "latencySec": 1}]
    for _ in range(200):
        plan = Drawing(rng).plan
        for _ in range(rng.randint(1, 5)):
            damage(rng, plan)
        for fault in check(**plan, contracts=contracts, goal={"constraints": {"maxCost": 1, "maxTimeSeconds": 1}}):
            *steps, _ = path_segments(fault.path)
            assert reduce(getitem, steps, plan) is not None
            assert fault.hint
            seen.add(fault.code)
    assert {"cycle", "edge-across-blocks", "duplicate-id", "bad-jump", "bad-block", "not-visible"} <= seen


def test_the_runtime_takes_the_same_paths_and_finds_what_was_promised():
    rng, ended = random.Random(100), 0
    for drawing, found in drawings(100, 50):
        if any(fault.code == "never-runs" for fault in found):
            continue
        for task, source in list(refused_reads(drawing.plan, found)):
            del task["input"][source]
        plans = {"capabilities": CONTRACTS, "plans": [drawing.plan]}
        for world in rng.choices(list(drawing.worlds()), k=6):
            outputs, params = ({name: world[name] for name in names} for names in (drawing.sight, drawing.lists))
            result, play = simulate(plans, outputs=outputs, params=params).to_dict(), Play(drawing, world)
            done = {path.rpartition(".")[2] for path, task in result["tasks"].items() if task["status"] == "succeeded"}
            assert done & drawing.sight.keys() == play.outputs.keys(), (drawing.plan, world)
            assert (result["status"] != "failed") == play.ended, (drawing.plan, world)
            ended += play.ended
    assert ended > 30
