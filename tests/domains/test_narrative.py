import pytest

from acm_planner.domains import Narrative
from acm_planner.domains.storycraft import JUDGES
from acm_planner.examples.search.narrative import STORY
from tests.domains.kit import faults

OPENING = {"id": "open", "text": "The pilot watched the harbour.", "characters": {"pilot": {"kind": True}}}


def route(data, **options):
    return Narrative(data, **options).search().best_actions


def test_the_best_reading():
    assert route(STORY) == ["storm", "fire", "morning"]


@pytest.mark.parametrize(
    ("measure", "worse", "better"),
    [
        ("coherence", {"text": "Cheese is yellow."}, {"text": "The pilot left the harbour."}),
        ("coherence", {"assumes": ["map"]}, {}),
        ("consistency", {"characters": {"pilot": {"kind": False}}}, {}),
        (
            "consistency",
            {"characters": {"pilot": {"kind": False}}},
            {"characters": {"pilot": {"kind": False}}, "changes": ["pilot"]},
        ),
        ("tension", {"tension": 0.1}, {"tension": 0.8}),
        ("tension", {}, {"text": "A scream, and panic."}),
        ("agency", {}, {"next": ["end", "worse"]}),
        ("novelty", {"text": "The pilot watched."}, {"text": "Gulls quarrelled."}),
        ("prose", {"text": "It is it is it."}, {"text": "Rain. It fell on every roof and boat for nine long days."}),
    ],
)
def test_each_measure_prefers_what_it_should(measure, worse, better):
    middle = {"text": "The pilot waited.", "next": ["end"]}
    passages = [
        OPENING | {"next": ["worse", "better"]},
        middle | worse | {"id": "worse"},
        middle | better | {"id": "better"},
        {"id": "end", "text": "The pilot slept."},
    ]
    found = Narrative({"passages": passages, "weights": dict.fromkeys(JUDGES, 0) | {measure: 1}}).search()
    values = {tuple(each.actions): each.value for each in found.alternatives}
    assert values["better", "end"] > values["worse", "end"]


def test_a_judge_of_ones_own():
    judges = {"soup": lambda reading: float(any("soup" in passage.text for passage in reading))}
    assert route(STORY | {"weights": {"soup": 5}}, judges=judges)[0] == "supper"


def test_a_loop_is_not_an_ending():
    passages = [
        OPENING | {"next": ["round", "end"]},
        {"id": "round", "text": "The pilot watched the harbour again.", "next": ["open"]},
    ]
    assert route({"passages": [*passages, {"id": "end", "text": "Soup."}]}) == ["end"]


def test_faults():
    data = {"passages": [OPENING | {"next": ["gone"]}], "weights": {"tention": 1}}
    assert [path for _, path in faults(Narrative, data)] == ["weights", "passages[0].next", "passages"]
