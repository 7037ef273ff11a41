import asyncio
import json

import pytest

from acm_planner import HiPlan
from acm_planner.hiplan import Briefing, Limits, Milestone, MilestoneLibrary, Step
from acm_planner.planning.strategies.hiplan import compile_milestones, generate_milestones
from acm_runtime import FatalError, capability, run, simulate
from acm_schemas import AcmError, Context, Goal, UsageError, validate
from acm_schemas.reading import dump
from tests.models.server import emit_plan, say_json
from tests.models.shop import (
    CATALOGUE,
    CONTEXT,
    GUARDED,
    LOOK,
    MAIL,
    REFUND,
    contract,
    fallback_reason,
    planned,
    tasks_of,
)

GOAL = "Refund the order if its total is under 100. Email the customer."
ORDER = {"order_id": "${context.facts.order_id}"}
STEPS = {
    "m1": [
        {"id": "t1", "capability": "get_order", "input": ORDER},
        {"id": "t2", "capability": "refund_order", "input": ORDER, "when": "outputs.t1.total < 100"},
    ],
    "m2": [{"id": "t3", "capability": "email_customer", "input": {"email": "${outputs.t1.email}"}}],
}
OUTLINE = [
    {"id": "m1", "description": "Refund the order if its total is under 100", "after": []},
    {"id": "m2", "description": "Email the customer", "after": ["m1"]},
]


def hiplan(model=None, goal=GOAL, **options):
    return planned(model, goal, strategy="hiplan", **options)


def milestone(name, *step_ids, after=()):
    steps = [Step(id=step_id, capability=step_id) for step_id in step_ids]
    return Milestone(id=name, description=name, after=list(after), steps=steps)


def arrows(plan):
    return {f"{edge.source}>{edge.target}" for edge in plan.edges}


def test_with_no_model_it_divides_the_plan_that_the_search_finds():
    events = []
    plans, searched = hiplan(on_event=events.append), planned(None, GOAL)
    assert {name: task.milestone for name, task in tasks_of(plans).items()} == {
        "get_order": "m1",
        "refund_order": "m1",
        "email_customer": "m2",
    }
    assert sorted(map(str, plans.chosen.edges)) == sorted(map(str, searched.chosen.edges))
    assert [one["after"] for one in plans.chosen.metadata["milestones"]] == [[], ["m1"]]
    assert "not safe to repeat" in tasks_of(plans)["refund_order"].metadata["hints"][0]
    assert [event.details["id"] for event in events if event.type == "MILESTONE_PLANNED"] == ["m1", "m2"]
    assert validate(plans.to_dict(), context=CONTEXT).valid


def test_a_goal_that_nothing_serves_gives_the_fallback():
    assert fallback_reason(hiplan(goal="Paint the fence"))


@pytest.mark.parametrize("repeated", ["", GUARDED], ids=["the part", "the whole script"])
def test_a_model_writes_one_part_for_each_milestone(server, model, repeated):
    server.will(say_json({"milestones": OUTLINE}), emit_plan(GUARDED), emit_plan(f"{repeated}# Be brief.\n{MAIL}"))
    plans = hiplan(model())
    assert [(task.capability, task.milestone, task.metadata.get("hints")) for task in plans.chosen.calls] == [
        ("get_order", "m1", None),
        ("refund_order", "m1", None),
        ("email_customer", "m2", ["Be brief."]),
    ]
    assert GUARDED in server.seen[2].prompt and len(server.seen) == 3
    outputs = {"get_order": {"total": 500, "email": "a@example.com"}, "email_customer": {}}
    tasks = simulate(plans, context=CONTEXT, outputs=outputs).tasks
    assert [tasks[task.id].status for task in plans.chosen.calls] == ["succeeded", "skipped", "succeeded"]
    assert dump(hiplan(plans)) == dump(plans)


def test_a_part_is_repaired_at_its_own_lines(server, ollama):
    server.will(say_json({"milestones": OUTLINE}), *map(emit_plan, (GUARDED, "email_customer(order.mail)", MAIL)))
    assert "email_customer" in tasks_of(hiplan(ollama()))
    assert "- line 1: " in server.seen[3].prompt


def test_a_model_that_drops_the_condition_gets_no_unattended_write(server, ollama):
    server.will(say_json({"milestones": OUTLINE[:1]}), emit_plan(LOOK + REFUND))
    assert hiplan(ollama()).chosen.needs_review


def test_adaptive_parts_with_loops_are_reported_and_learnt(server, ollama, tmp_path):
    @capability(side_effects=False)
    def probe(name: str) -> None:
        if name == "broken":
            raise FatalError("It is down.")

    outline = [{"id": name, "description": f"Probe {name}", "after": ["a"] * (name == "b")} for name in "abc"]
    parts = ('probe("broken")', 'probe("b")', 'for name in ["x", "y"]:\n    probe(name)')
    server.will(say_json({"milestones": outline}), *map(emit_plan, parts))
    planner = HiPlan(tools=[probe], model=ollama(), adaptive=True, library=tmp_path, store=None)
    report = planner.execute_plan(planner.create_plan("Probe them all"))
    assert {name: one.status for name, one in report.milestones.items()} == {
        "a": "failed",
        "b": "skipped",
        "c": "succeeded",
    }
    assert report.status == "failed" and "It is down" in report.milestones["a"].reason
    assert [(one.description, one.capabilities) for one in MilestoneLibrary(tmp_path).similar("Probe")] == [
        ("Probe c", ["probe"])
    ]


def test_a_model_over_a_limit_is_told_and_then_given_up(server, ollama):
    server.will(say_json({"milestones": OUTLINE}))
    assert "over the limit of 1" in fallback_reason(hiplan(ollama(), limits=Limits(milestones=1)))
    assert "over the limit of 1" in server.seen[1].prompt


class Fixed:
    def __init__(self):
        self.briefings = []

    def milestones(self, briefing):
        return OUTLINE[::-1]

    async def steps(self, milestone, briefing):
        self.briefings.append(briefing)
        return STEPS[milestone.id]

    def hints(self, step, milestone, briefing):
        return [f"{step.id} of {milestone.id}"]


def test_a_generator_of_your_own_is_asked_in_order_and_told_of_the_library(tmp_path):
    known = MilestoneLibrary(tmp_path).add("email a customer", ["email_customer"])
    generator = Fixed()
    plans = hiplan(generator=generator, library=tmp_path)
    assert [task.metadata["hints"] for task in plans.chosen.tasks] == [["t1 of m1"], ["t2 of m1"], ["t3 of m2"]]
    assert [([one.id for one in told.planned], told.similar) for told in generator.briefings] == [
        ([], ()),
        (["m1"], (known,)),
    ]


def test_a_generator_that_gives_no_list_is_named():
    generator = Fixed()
    generator.hints = lambda *_: "one hint"
    briefing = Briefing(goal=Goal(intent=GOAL), context=Context(), capabilities={})
    with pytest.raises(UsageError, match=r"hints\(\) gave str"):
        asyncio.run(generate_milestones(generator, briefing))


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "hiplan", "generator": object()},
        {"strategy": "hiplan", "generator": Fixed(), "model": "ollama:small"},
        {"strategy": "hiplan", "limits": {"steps": 3}},
        {"library": "somewhere"},
    ],
)
def test_wrong_options_are_usage_errors(options):
    with pytest.raises(UsageError):
        planned(**{"model": None, **options})


def test_steps_follow_each_other_and_milestones_their_dependencies():
    plan = compile_milestones(
        [milestone("c", "c1", "c2", after="ab"), milestone("a", "a1", "a2"), milestone("b", "b1")]
    )
    assert arrows(plan) == {"a1>a2", "a2>c1", "b1>c1", "c1>c2"}
    assert {(task.retry.attempts, task.timeout_sec) for task in plan.tasks} == {(4, 300)}


def test_limits_reach_the_tasks():
    (task,) = compile_milestones([milestone("a", "a1")], limits=Limits(retries=0, step_timeout_sec=5)).tasks
    assert (task.retry, task.timeout_sec) == (None, 5)


@pytest.mark.parametrize(
    ("milestones", "code"),
    [
        ([], "no-milestones"),
        ([milestone(f"m{n}", f"s{n}") for n in range(21)], "too-many-milestones"),
        ([milestone("a", *(f"s{n}" for n in range(51)))], "too-many-steps"),
        ([milestone("a")], "empty-milestone"),
        ([milestone("a", "s"), milestone("a", "t")], "duplicate-milestone"),
        ([milestone("a", "s"), milestone("b", "s")], "duplicate-step"),
        ([milestone("a", "s", after="z")], "unknown-milestone"),
        ([milestone("a", "s", after="b"), milestone("b", "t", after="a")], "milestone-cycle"),
    ],
)
def test_a_faulty_outline_is_an_error_not_a_cut(milestones, code):
    with pytest.raises(AcmError) as refused:
        compile_milestones(milestones)
    assert refused.value.diagnostics[0].code == code


def test_adaptive_mode_carries_on_with_what_does_not_depend_on_a_failure():
    @capability(side_effects=False)
    def broken() -> None:
        raise ValueError("no")

    @capability(side_effects=False)
    def works() -> None: ...

    def using(name, tool, after=()):
        return Milestone(id=name, description=name, after=list(after), steps=[Step(id=name, capability=tool)])

    outline = [using("a", "broken"), using("b", "works", "a"), using("c", "works"), using("d", "works", "c")]
    plan = compile_milestones(outline, limits=Limits(retries=0), adaptive=True)
    tasks = run(plan, tools=[broken, works], store=None, concurrency=1).to_dict()["tasks"]
    assert [task["status"] for task in tasks.values()] == ["failed", "skipped", "succeeded", "succeeded"]


def test_the_library_learns_only_milestones_that_worked(tmp_path):
    plan = hiplan().chosen
    (kept,) = MilestoneLibrary(tmp_path).learn(plan, [task.id for task in plan.tasks if task.milestone == "m1"])
    reopened = MilestoneLibrary(tmp_path)
    assert reopened.get(kept.id).capabilities == ["get_order", "refund_order"]
    assert (reopened.similar("refund an order"), reopened.similar("email the buyer")) == ([kept], [])
    assert "O-71" not in (tmp_path / f"{kept.id}.json").read_text("utf-8")


def test_the_library_changes_the_plan_and_is_recorded_by_digest(tmp_path):
    options = {"goal": "Check the cellar", "library": tmp_path}
    options["capabilities"] = [contract("tally_bottles", "Tally bottles.", {}, writes=False), *CATALOGUE]
    before = hiplan(**options)
    library = MilestoneLibrary(tmp_path)
    library.add("check the cellar", ["tally_bottles"])
    after = hiplan(**options)
    assert (list(tasks_of(before)), list(tasks_of(after))) == ([], ["tally_bottles"])
    assert after.planner["library"] == {"digest": library.digest, "milestones": 1} != before.planner["library"]


def test_the_library_cannot_bring_in_a_write(tmp_path):
    MilestoneLibrary(tmp_path).add("Look up the order", ["cancel_order"])
    assert list(tasks_of(hiplan(goal="Look up the order", library=tmp_path))) == ["get_order"]


def test_an_entry_of_a_newer_format_is_refused_with_its_file(tmp_path):
    entry = MilestoneLibrary(tmp_path).add("a", ["b"])
    (tmp_path / f"{entry.id}.json").write_text(json.dumps({**entry.to_dict(), "formatVersion": 2}), encoding="utf-8")
    with pytest.raises(AcmError, match=entry.id):
        MilestoneLibrary(tmp_path)
