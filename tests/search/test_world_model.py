import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from acm_planner.search import MCTSConfig, WorldModel, mcts
from acm_planner.search.keys import stable_text
from acm_schemas.diagnostics import UsageError
from tests.search.spaces import Table, Word, matching, secret

ROADS = {
    "start": {"bridge": ("town", 0), "ferry": ("port", -0.2)},
    "town": {"in": ("home", 1)},
    "port": {"in": ("home", 1)},
}


def test_a_warm_model_starts_where_the_last_search_ended(tmp_path):
    path = tmp_path / "new" / "world.json"
    cold = mcts(matching(14, 3), world_model=WorldModel(path))
    warm = mcts(matching(14, 3), MCTSConfig(seed=5, target_value=cold.best_value), world_model=WorldModel(path))
    assert warm.iterations == 1 < cold.best_iteration
    assert isinstance(warm.best.env, Word)
    assert WorldModel(path).visits(matching(14, 3)) == 1001
    assert [file.name for file in path.parent.iterdir()] == ["world.json"]


def test_a_model_written_by_another_process_is_understood(tmp_path):
    program = """
import sys
from acm_planner.search import *
env = FunctionEnvironment(frozenset(), get_actions=lambda s: set("abcdefghijkl") - s if len(s) < 5 else set(),
    apply_action=lambda s, a: s | {a}, evaluate=lambda s: sum(map(ord, s)), state_hash=lambda s: s)
print(mcts(env, MCTSConfig(iterations=int(sys.argv[2])), world_model=WorldModel(sys.argv[1])).best_value)
"""
    values = [
        subprocess.check_output(
            [sys.executable, "-c", program, str(tmp_path / "w.json"), iterations],
            env={**os.environ, "PYTHONHASHSEED": iterations},
        )
        for iterations in ("300", "1")
    ]
    assert values[0] == values[1]


def test_value_estimates_steer_a_later_search():
    model = WorldModel()
    mcts(matching(14, 3), world_model=model)
    later = mcts(matching(14, 3), MCTSConfig(iterations=30, refinement=0, exploration=50), world_model=model)
    visits = {child["label"]: child["visits"] for child in later.tree(1, 3)["children"]}
    assert visits[str(secret(14, 3)[0])] > 18


def test_stale_learning_does_not_hide_a_better_answer():
    model = WorldModel()
    mcts(Word(5, 2, sum), world_model=model)
    result = mcts(Word(5, 2, lambda word: -sum(word)), world_model=model)
    assert (result.best_actions, result.best_value) == ([0] * 5, 0)


def test_a_real_outcome_changes_the_choice_and_later_ones_change_it_back():
    model, roads = WorldModel(), Table(ROADS)
    before = model.digest
    model.record_outcome(roads, ["bridge", "in"], error=-0.5)
    assert model.digest != before
    assert mcts(roads, world_model=model).best_actions == ["ferry", "in"]
    for _ in range(4):
        model.record_outcome(roads, ["bridge", "in"], error=0)
    result = mcts(roads, world_model=model)
    assert (result.best_actions, result.best_value) == (["bridge", "in"], pytest.approx(0.9))


def test_a_blamed_action_is_avoided_in_every_state():
    model, env = WorldModel(), Word(3, 3, sum)
    model.record_outcome(env, [2, 2, 2], error=-5, blame=[2])
    assert mcts(env, world_model=model).best_actions == [1, 1, 1]


def test_two_models_on_one_file_keep_each_others_learning(tmp_path):
    one, other = WorldModel(tmp_path / "w.json"), WorldModel(tmp_path / "w.json")
    mcts(Table(ROADS), world_model=one)
    mcts(Word(3, 2, sum), world_model=other)
    assert other.visits(Table(ROADS)) and other.visits(Word(3, 2, sum))


def test_max_states(tmp_path):
    mcts(matching(8, 3), world_model=WorldModel(tmp_path / "w.json", max_states=10))
    assert len(json.loads((tmp_path / "w.json").read_bytes())["states"]) == 10
    assert WorldModel(tmp_path / "w.json").visits(matching(8, 3))


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "bad-world-model"),
        (b'{"kind": "WorldModel", "formatVersion": 1, "states": {"a"', "bad-world-model"),
        (b'{"kind": "WorldModel", "formatVersion": 1, "states": {"a": {"best": 4}}}', "bad-world-model"),
        (b'{"kind": "PlanSet", "formatVersion": 2}', "bad-world-model"),
        (b"\xff\xfe[]", "bad-world-model"),
        (b'{"kind": "WorldModel", "formatVersion": 2, "nets": []}', "newer-format"),
    ],
)
def test_a_corrupt_or_newer_file_is_refused_and_left_alone(tmp_path, content, code):
    path = tmp_path / "w.json"
    path.write_bytes(content)
    with pytest.raises(UsageError) as caught:
        WorldModel(path)
    assert [(fault.code, fault.file) for fault in caught.value.diagnostics] == [(code, str(path))]
    assert path.read_bytes() == content


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(UsageError, match="cannot be read"):
        WorldModel(tmp_path)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    model = WorldModel(tmp_path / "w.json")
    mcts(Table(ROADS), world_model=model)
    before = Path(model.path).read_bytes()

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(UsageError, match="No space left"):
        mcts(Word(3, 2, sum), world_model=model)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


WRITER = """
import sys
from acm_planner.search import FunctionEnvironment, WorldModel
if sys.argv[2] == "lock-file":
    import acm_schemas.system.files as files
    files._lock_folder = lambda *_: False
env = FunctionEnvironment(0, get_actions=lambda s: [1], apply_action=lambda s, a: s + a, evaluate=float)
model = WorldModel(sys.argv[1])
print("ready", flush=True)
sys.stdin.read()
for _ in range(25):
    model.record_outcome(env, [1], error=1.0, blame=[1])
"""


@pytest.mark.parametrize("lock", ["folder", "lock-file"])
def test_processes_that_save_one_model_at_once_lose_no_update(tmp_path, lock):
    command = [sys.executable, "-c", WRITER, tmp_path / "w.json", lock]
    writers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(3)]
    for writer in writers:
        with writer.stdout:
            assert writer.stdout.readline().strip() == b"ready"
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert list(json.loads((tmp_path / "w.json").read_text())["blame"].values()) == [{"count": 75, "value": 1.0}]


def test_keys_hold_no_address_and_no_order_of_insertion():
    class Plain:
        def __init__(self):
            self.tags, self.call = {"b", "a"}, sorted

    assert stable_text([Plain(), {"y": 1, "x": 2}]) == "[Plain{'call': sorted, 'tags': {'a', 'b'}}, {'x': 2, 'y': 1}]"
