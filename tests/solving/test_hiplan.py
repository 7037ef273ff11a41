"""`HiPlan`: each option changes an outcome."""

import asyncio
import time
from pathlib import Path

import pytest

from acm_planner import HiPlan
from acm_planner.planning.strategies.hiplan import MilestoneLibrary
from acm_runtime import FatalError, RetryableError, Runtime, keygen, replay
from acm_schemas import AcmError, UsageError, validate
from acm_schemas.reading import dump
from tests.runtime.kit import codes
from tests.solving import shop

QUICK = {"attempts": 3, "baseMs": 1}


class Outline:
    """Each keyword is a milestone: its steps, and the milestones that it needs after a ">"."""

    def __init__(self, **milestones):
        self.outline, self.told = milestones, []

    def milestones(self, briefing):
        return [
            {
                "id": key,
                "description": f"Reach the {key} stage",
                "after": [one[1:] for one in parts if ">" in str(one)[0]],
            }
            for key, parts in self.outline.items()
        ]

    async def steps(self, milestone, briefing):
        self.told.append(briefing)
        steps = [{"id": one} if isinstance(one, str) else one for one in self.outline[milestone.id]]
        return [{"capability": step["id"]} | step for step in steps if step["id"][0] != ">"]

    def hints(self, step, milestone, briefing):
        return [f"Mind {step.id}"]


class Worker:
    """Each keyword is a capability's outcomes in turn. An output of "bad" is not valid."""

    def __init__(self, **script):
        self.script, self.steps = script, []

    def execute(self, step, task):
        self.steps.append(step)
        outcomes = self.script.get(step.capability, [{"n": 1}])
        outcome = outcomes.pop(0) if outcomes[1:] else outcomes[0]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome() if callable(outcome) else outcome

    def validate(self, step, output):
        return output != "bad"

    @property
    def called(self):
        return [step.capability for step in self.steps]


class Sleeper:
    def __init__(self, seconds):
        self.seconds, self.busy, self.most = seconds, 0, 0

    async def execute(self, step, task):
        self.busy += 1
        self.most = max(self.most, self.busy)
        await asyncio.sleep(self.seconds)
        self.busy -= 1

    async def validate(self, step, output):
        return True


def reads(*names):
    return [{"name": name, "sideEffects": False} for name in names]


def carry_out(generator, executor, **options):
    hiplan = HiPlan(generator, executor, **options)
    report = hiplan.execute_plan(hiplan.create_plan("Release the product"))
    assert report.bundle is None or replay(report.bundle).verified
    return report


def standings(report):
    return {key: milestone.status for key, milestone in report.milestones.items()}


def test_steps_run_in_order_with_values_and_hints():
    worker = Worker()
    ship = {"id": "ship", "input": {"count": "${outputs.pack.n}", "to": "${params.to}", "by": "${context.facts.by}"}}
    hiplan = HiPlan(Outline(sent=[">built", ship], built=["make", "pack"]), worker)
    context = {"facts": {"by": "sea"}}
    Path("plan.json").write_text(
        dump(hiplan.create_plan("Ship", context=context, params={"to": str})), encoding="utf-8"
    )
    assert validate("plan.json", context=context).valid
    report = hiplan.execute_plan("plan.json", context=context, params={"to": "Oslo"}, bundle="audit")
    last = worker.steps[-1]
    assert (worker.called, standings(report)) == (["make", "pack", "ship"], {"built": "succeeded", "sent": "succeeded"})
    assert (last.input, last.hints, last.milestone) == ({"count": 1, "to": "Oslo", "by": "sea"}, ["Mind ship"], "sent")
    assert report.to_dict()["milestones"]["built"]["steps"] == ["make", "pack"] and replay("audit").verified


def test_the_defaults():
    plans = HiPlan(Outline(one=["a"]), Worker()).create_plan("Do it")
    (step,) = plans.chosen.tasks
    assert (step.retry.attempts, step.timeout_sec, plans.goal.constraints.max_time_seconds) == (4, 300, 1800)
    assert plans.chosen.on_failure == "stop"


@pytest.mark.parametrize(("options", "most"), [({}, 20), ({"max_milestones": 2}, 2)])
def test_too_many_milestones_is_an_error(options, most):
    def create(count):
        return HiPlan(Outline(**{f"m{n}": [f"s{n}"] for n in range(count)}), Worker(), **options).create_plan("Do it")

    assert len(create(most).chosen.tasks) == most
    with pytest.raises(AcmError, match="too-many-milestones"):
        create(most + 1)


@pytest.mark.parametrize(("options", "most"), [({}, 50), ({"max_steps": 2}, 2)])
def test_too_many_steps_is_an_error(options, most):
    def create(count):
        return HiPlan(Outline(one=[f"s{n}" for n in range(count)]), Worker(), **options).create_plan("Do it")

    assert len(create(most).chosen.tasks) == most
    with pytest.raises(AcmError, match="too-many-steps"):
        create(most + 1)


@pytest.mark.parametrize(
    ("outline", "options", "code"),
    [
        ({"one": []}, {}, "empty-milestone"),
        ({"one": [">two", "a"], "two": [">one", "b"]}, {}, "milestone-cycle"),
        ({"one": ["tset"]}, {"capabilities": reads("test")}, "Did you mean 'test'"),
        ({"one": [{"id": "a", "input": {"x": "${params.absent}"}}]}, {}, "absent"),
    ],
)
def test_a_faulty_outline_is_refused(outline, options, code):
    with pytest.raises(AcmError, match=code):
        HiPlan(Outline(**outline), Worker(), **options).create_plan("Do it")


@pytest.mark.parametrize(("options", "most"), [({}, 3), ({"concurrency": 1}, 1), ({"concurrency": 5}, 5)])
def test_milestones_at_once(options, most):
    sleeper = Sleeper(0.05)
    report = carry_out(Outline(**{f"m{n}": [f"s{n}"] for n in range(6)}), sleeper, store=None, **options)
    assert (report.status, sleeper.most) == ("succeeded", most)


@pytest.mark.parametrize(("retries", "status"), [(0, "failed"), (1, "succeeded")])
def test_retries(retries, status):
    report = carry_out(Outline(one=["a"]), Worker(a=[RetryableError("busy"), 1]), retries=retries)
    assert (report.milestones["one"].status, report.tasks["a"].attempts) == (status, retries + 1)


def test_a_step_has_a_time_limit():
    report = carry_out(Outline(one=["a"]), Sleeper(30), capabilities=reads("a"), step_timeout_sec=0.05, retries=0)
    assert report.milestones["one"].reason == "a: The call ran past its limit of 0.05 s."


def test_the_whole_has_a_time_limit():
    report = carry_out(Outline(one=["a"], two=[">one", "b"]), Sleeper(30), capabilities=reads(*"ab"), timeout_sec=0.2)
    assert "deadline-exceeded" in codes(report) and "succeeded" not in standings(report).values()


def test_a_blocking_write_that_overruns_is_unknown():
    worker = Worker(a=[lambda: time.sleep(0.5)])
    report = carry_out(Outline(one=["a"]), worker, step_timeout_sec=0.1)
    assert (standings(report), worker.called) == ({"one": "unknown"}, ["a"])


def test_a_goals_own_shorter_limit_is_kept():
    goal = {"intent": "Do it", "constraints": {"maxTimeSeconds": 5, "maxCost": 2}}
    assert HiPlan(Outline(one=["a"]), Worker()).create_plan(goal).goal.constraints.to_dict() == goal["constraints"]


@pytest.mark.parametrize(("adaptive", "independent"), [(True, "succeeded"), (False, "cancelled")])
def test_adaptive_mode_carries_on_with_what_does_not_depend_on_a_failure(adaptive, independent):
    outline = Outline(built=["make"], sent=[">built", "ship"], written=["draft", "print"])
    report = carry_out(outline, Worker(make=[FatalError("No parts.")]), adaptive=adaptive, concurrency=1)
    assert (report.status, standings(report)) == (
        "failed",
        {"built": "failed", "sent": "skipped", "written": independent},
    )
    assert (report.milestones["built"].reason, report.milestones["sent"].reason) == (
        "make: No parts.",
        "ship: make failed.",
    )


def test_a_milestone_cut_off_half_way_is_no_success():
    late = {"id": "b", "input": {"x": "${outputs.make}"}}
    report = carry_out(Outline(built=["make"], half=["a", late]), Worker(make=[FatalError("no")]), adaptive=True)
    assert (report.tasks["a"].status, report.milestones["half"].status) == ("succeeded", "skipped")


def test_a_branch_not_taken_does_not_spoil_a_milestone():
    assert standings(carry_out(Outline(one=["a", {"id": "b", "when": "outputs.a.n > 5"}]), Worker())) == {
        "one": "succeeded"
    }


def test_an_invalid_read_is_made_again():
    report = carry_out(Outline(one=[{"id": "a", "retry": QUICK}]), Worker(a=["bad", "good"]), capabilities=reads("a"))
    assert (report.tasks["a"].output, report.tasks["a"].attempts) == ("good", 2)


def test_an_invalid_write_is_undone_and_never_made_again():
    worker = Worker(a=["bad", "good"])
    step = {"id": "a", "retry": QUICK, "compensation": {"capability": "undo", "input": {"what": "${output}"}}}
    report = carry_out(Outline(one=[step]), worker)
    assert (worker.called, worker.steps[1].input, standings(report)) == (
        ["a", "undo"],
        {"what": "bad"},
        {"one": "compensated"},
    )


def test_a_validator_that_raises_fails_the_step_and_keeps_its_output():
    worker = Worker()
    worker.validate = lambda step, output: output["absent"]
    outcome = carry_out(Outline(one=["a"]), worker).tasks["a"]
    assert (outcome.status, outcome.output, outcome.reason) == (
        "failed",
        {"n": 1},
        "validate() raised KeyError: 'absent'",
    )


def test_each_item_reaches_the_executor():
    worker = Worker()
    carry_out(Outline(one=[{"id": "a", "forEach": "${[1, 2]}", "input": {"n": "${item}"}}]), worker, concurrency=1)
    assert [(step.id, step.input) for step in worker.steps] == [("a", {"n": 1}), ("a", {"n": 2})]


def test_the_same_call_goes_on_after_an_approval_and_repeats_nothing():
    worker, (private, public), events = Worker(), keygen("auditor"), []
    policy = {"rules": [{"id": "ask", "effect": "require-approval", "capability": "b"}]}
    hiplan = HiPlan(Outline(one=["a"], two=[">one", "b"]), worker, policy=policy, sign=private, on_event=events.append)
    plans = hiplan.create_plan("Do it")
    waiting = hiplan.execute_plan(plans)
    assert standings(waiting) == {"one": "succeeded", "two": "waiting"}
    asyncio.run(Runtime().approve(waiting.run_id, "b"))
    done = asyncio.run(hiplan.execute_plan_async(plans))
    assert (done.status, done.reused, worker.called) == ("succeeded", True, ["a", "b"])
    assert replay(done.bundle, public_key=public).verified and events[-1].type == "RUN_END"
    assert hiplan.execute_plan(plans, again=True).run_id != done.run_id != hiplan.execute_plan(plans, key="k").run_id


def test_the_library_keeps_what_worked_and_the_generator_is_told():
    outline = Outline(built=["make", "pack"], sent=["ship"])
    carry_out(outline, Worker(ship=[FatalError("No van.")]), adaptive=True, library="library")
    (kept,) = MilestoneLibrary("library").similar("Reach the built stage")
    assert (kept.capabilities, kept.hints) == (["make", "pack"], ["Mind make", "Mind pack"])
    plans = HiPlan(outline, Worker(), library="library").create_plan("Release it again")
    assert (outline.told[0].similar, outline.told[2].similar) == ((), (kept,))
    assert plans.planner["library"]["digest"] == MilestoneLibrary("library").digest


def test_a_library_that_cannot_be_written_does_not_lose_the_result():
    Path("file").touch()
    report = carry_out(Outline(one=["a"]), Worker(), library="file/library")
    assert (report.status, codes(report)) == ("succeeded", ["bad-library"])


def test_tools_serve_their_steps_and_the_executor_the_rest():
    worker, refund = Worker(), {"id": "refund_order", "input": {"orderId": "O1", "amount": 1}}
    assert carry_out(Outline(one=[refund, "file"]), worker, tools=shop).status == "succeeded"
    assert (shop.calls(), worker.called) == (["refund_order"], ["file"])


@pytest.mark.parametrize("adaptive", [False, True])
def test_with_no_generator_the_goals_words_give_the_milestones(adaptive):
    hiplan = HiPlan(tools=shop, retries=1, adaptive=adaptive)
    plans = hiplan.create_plan(shop.GOAL, context=shop.CONTEXT)
    assert (plans.chosen.on_failure == "continue", plans.chosen.tasks[0].retry.attempts) == (adaptive, 2)
    assert list(standings(hiplan.execute_plan(plans, context=shop.CONTEXT)).values()) == ["succeeded", "succeeded"]


def test_the_model_is_the_one_asked():
    with pytest.raises(UsageError, match="nonsense"):
        HiPlan(tools=shop, model="nonsense").create_plan(shop.GOAL)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"generator": object()}, "no milestones"),
        ({"executor": Outline()}, "no execute"),
        ({"generator": Outline(), "model": "ollama:any"}, "does not use"),
        ({"max_steps": 0}, "max_steps"),
        ({"retries": 1.5}, "retries"),
        ({"timeout_sec": float("nan")}, "timeout_sec"),
    ],
)
def test_a_wrong_call_is_named(options, words):
    with pytest.raises(UsageError, match=words):
        HiPlan(**options)
