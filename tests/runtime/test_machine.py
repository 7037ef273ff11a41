"""Random plans, failures and orders of events, against the state machine alone."""

import json
import random
from collections import Counter

import pytest
from pydantic import TypeAdapter

from acm_runtime import replay
from acm_runtime.api.admission import Request, admit
from acm_runtime.audit.destinations import write_bundle
from acm_runtime.evaluation import answer
from acm_runtime.journal.history import History
from acm_runtime.machine import Machine
from acm_runtime.machine import commands as cmd
from acm_runtime.machine import events as ev
from acm_runtime.machine.state import State, command_from_json, command_to_json
from acm_runtime.policy import Verdict, as_policy
from acm_schemas import AcmError
from acm_schemas.documents import Capability
from acm_schemas.reading import as_plan_set
from tests.runtime.kit import edge, plan, plan_set, retry, task

CONTRACTS = {
    "read": Capability(name="read", side_effects=False),
    "write": Capability(name="write"),
    "again": Capability(name="again", idempotent=True, concurrency=1),
}


def random_block(rng, task_id, around):
    """`around` has the id of each block that a jump may go to, and whether that is a loop."""

    def body(arm, targets):
        return random_body(rng, f"{task_id}{arm}", targets, depth=len(task_id) // 3 + 1)

    kind, fields = rng.choice(["each", "for", "while", "try"]), {}
    if kind == "each":
        block = body("b", [])
        fields = {"concurrency": rng.randint(2, 3), "onItemError": rng.choice(["fail", "continue", "continue"])}
    else:
        block = body("b", [*around, (task_id, kind != "try")])
    if kind in ("each", "for"):
        fields["forEach"] = "${[1, 2, 3]}"
    elif kind == "while":
        block |= {"while": "index < 2", "rounds": rng.choice([1, 5, 5])}
    arms = {"while": ["test", "else"], "try": ["handlers", "else", "finally"]}.get(kind, ["else"])
    for arm in (arm for arm in arms if rng.random() < 0.5):
        inner = body(arm[0], [] if arm == "test" else around)
        block[arm] = [inner | {"catch": ["ToolError"]}] if arm == "handlers" else inner
    return {"id": task_id, "block": block | ({"outputs": {"go": True}} if rng.random() < 0.3 else {}), **fields}


def random_body(rng, prefix, around, depth):
    options = [
        {"retry": retry(2)},
        {"join": "any"},
        {"approval": True},
        {"verification": ["output.ok"]},
        {"forEach": "${[1, 2, 3]}", "concurrency": rng.randint(1, 3), "onItemError": rng.choice(["fail", "continue"])},
    ]
    tasks, edges = [], []
    for number in range(rng.randint(1, 3 if depth else 6)):
        task_id = f"{prefix}t{number}"
        fields = {key: value for option in options if rng.random() < 0.3 for key, value in option.items()}
        capability = rng.choice(list(CONTRACTS))
        if capability != "read" and rng.random() < 0.7:
            fields["compensation"] = {"capability": rng.choice(["write", "again"])}
        for source in rng.sample(tasks, min(number, rng.randint(0, 2))):
            guard = {} if "forEach" in source or "capability" not in source else {"guard": f"outputs.{source['id']}.go"}
            kind = rng.choice([{}, {}, guard, {"onError": rng.choice(["FATAL_ERROR", "REFUSED"])}])
            edges += [] if source.keys() & {"break", "continue"} else [edge(source["id"], task_id, **kind)]
        if depth < 2 and rng.random() < 0.2:
            tasks.append(random_block(rng, task_id, around))
        elif around and rng.random() < 0.2:
            target, is_loop = rng.choice(around)
            tasks.append({"id": task_id, rng.choice(["break", "continue"]) if is_loop else "break": target})
        else:
            tasks.append(task(task_id, capability, **fields))
    return {"tasks": tasks, "edges": edges}


def random_plan(rng, plan_id):
    return plan(id=plan_id, onFailure=rng.choice(["stop", "stop", "continue"])) | random_body(rng, "", [], 0)


def random_run(rng):
    while True:
        limits = {"maxTimeSeconds": 0.03} if rng.random() < 0.2 else {}
        plans = as_plan_set(plan_set(random_plan(rng, "plan-a"), random_plan(rng, "plan-b"), constraints=limits))
        policy = as_policy(lambda _: True) if rng.random() < 0.3 else None
        request = Request(
            plans=plans, context=None, params={}, failover=True, policy=policy, concurrency=rng.randint(1, 3)
        )
        try:
            return History(admit(request, CONTRACTS).data)
        except AcmError:
            continue


def random_answer(rng, history, command, effects):
    ticket, keep = command.ticket, history.data.values.public.put
    match command:
        case cmd.Question():
            return answer(history.data, command)
        case cmd.Sleep():
            return ev.Woke(ticket=ticket)
        case cmd.AwaitPermit():
            return ev.Permitted(ticket=ticket)
        case cmd.AskPolicy():
            return ev.Ruled(ticket=ticket, verdict=Verdict("allow" if rng.random() < 0.9 else "deny").to_dict())
        case cmd.Invoke():
            assert effects[command.key] == 0, "a call that returned, or may have, was made again"
            failure = rng.choice([None] * 8 + ["retryable", "fatal", "exception"])
            effects[command.key] += failure is None or (failure == "exception" and command.capability == "write")
            if failure:
                return ev.Raised(ticket=ticket, failure=failure, message=failure)
            return ev.Returned(ticket=ticket, output=keep({"ok": rng.random() < 0.8, "go": rng.random() < 0.7}))
        case cmd.AwaitPerson(reason="approval"):
            return ev.Reviewed(ticket=ticket, by="manager", decided=0, approved=rng.random() < 0.8, input=command.input)
    outcome = rng.choice(["done", "failed", "retry"])
    if outcome == "retry":
        effects.pop(history.state.progress.jobs[command.job].calls[command.index].key, None)
    output = keep({"ok": True, "go": True}) if outcome == "done" else None
    return ev.Settled(ticket=ticket, by="operator", decided=0, outcome=outcome, output=output)


def next_event(rng, history, effects):
    state = history.state
    open_commands = [*state.pending.values(), *state.waiting.values()]
    if state.paused and (not open_commands or rng.random() < 0.5):
        return ev.Resumed()
    if rng.random() < 0.04:
        return rng.choice([ev.Interrupted(), ev.Paused(), ev.Cancelled(by="manager")])
    return random_answer(rng, history, rng.choice(open_commands), effects)


STATE = TypeAdapter(State)


def through_json(state):
    data = STATE.dump_python(state, mode="json", exclude={"pending"})
    data, pending = json.loads(json.dumps([data, list(map(command_to_json, state.pending.values()))]))
    twin = STATE.validate_python(data)
    twin.pending = {command.ticket: command for command in map(command_from_json, pending)}
    return twin


@pytest.mark.parametrize("batch", range(4))
def test_every_run_ends_soundly_survives_json_and_replays(batch, tmp_path):
    endings = Counter()
    for seed in range(batch * 60, batch * 60 + 60):
        rng, effects = random.Random(seed), Counter()
        history = random_run(rng)
        state = history.state
        history.apply(ev.Started(spec=history.spec.digest))
        while not state.ended:
            assert len(history.events) < 5000
            event = next_event(rng, history, effects)
            event.at = state.now + 1
            twin = rng.random() < 0.03 and Machine(history.data.program, through_json(state))
            commands = history.apply(event)
            assert not twin or (twin.handle(event)[0], twin.state) == (commands, state)
            assert sum(isinstance(c, cmd.Invoke) for c in state.pending.values()) <= history.spec.concurrency
        progress = state.progress
        assert (progress.busy, state.pending, state.waiting) == (0, {}, {})
        assert (progress.lines, progress.judged) == ({}, None)
        assert all(job.outcome for job in progress.jobs.values())
        assert all(frame.phase == "ended" and not frame.has_lane for frame in progress.frames.values())
        if state.status in ("succeeded", "recovered"):
            assert not any(job.outcome == "cancelled" and job.frame is None for job in progress.jobs.values())
        elif state.status == "cancelled" or history.data.program.graphs[progress.plan].plan.on_failure == "stop":
            assert progress.to_undo == []
        write_bundle(history, tmp_path / str(seed), None)
        audit = replay(tmp_path / str(seed))
        assert audit.verified, (seed, audit.diagnostics)
        endings[state.status] += 1
    assert endings.keys() == {"succeeded", "recovered", "failed", "cancelled"}
