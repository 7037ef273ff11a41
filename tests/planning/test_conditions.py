"""Goals with conditions, judged by the writes that their plans make in every world."""

from pathlib import Path

import pytest

from tests.planning.kit import FLEET, HOTEL, SHOP

DOMAINS = {"hotel": HOTEL, "fleet": FLEET, "shop": SHOP}


def cases(wanted):
    for section in Path(__file__).with_name("goals.txt").read_text("utf-8").split("\n[")[1:]:
        heading, *lines = section.strip().splitlines()
        kind, domain = heading.rstrip("]").split()
        for goal, _, writes in (line.rpartition("=>") for line in lines if kind == wanted):
            yield pytest.param(DOMAINS[domain], goal.strip().replace("\\n", "\n"), writes, id=goal.strip()[:70])


EXACT, DOUBTFUL = list(cases("exact")), list(cases("doubtful"))


@pytest.mark.parametrize(("domain", "goal", "expected"), EXACT)
def test_plan_makes_exactly_the_writes_asked_for(domain, goal, expected):
    plans = domain.plan(goal)
    assert not plans.chosen.parameters
    for world, made, wanted in domain.compare(plans, expected):
        assert made == wanted, world


@pytest.mark.parametrize(("domain", "goal", "expected"), DOUBTFUL)
def test_doubtful_write_waits_for_a_person_or_is_reported(domain, goal, expected):
    plans = domain.plan(goal)
    assert plans.chosen.degraded or any(task.approval for task in plans.chosen.tasks)
    for candidate in plans.plans:
        assert all(not made for _, made, _ in domain.compare(plans, expected, candidate.id))
