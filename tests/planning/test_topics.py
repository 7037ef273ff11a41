"""A guard reads the thing that its condition is about, and at the right time."""

from dataclasses import dataclass

import pytest

from acm_planner import plan
from acm_runtime import FatalError, capability, run
from tests.planning.targets import OPS, SHOP, SITES, effects


@dataclass
class Found:
    employeeId: str


def test_condition_that_may_be_about_the_facts_or_an_earlier_value_goes_to_a_person():
    goal = "Refund order O-2 if its total is over 200. Refund the order if its total is over 100."
    assert effects(goal, SHOP, {"order_id": "O-1"}).endswith("; refund_order(O-1) approved")


def test_declared_parameter_is_the_topic_whatever_the_goal_spells():
    goal = "Refund order O-2 if its total is over 200"
    assert effects(goal, SHOP, params={"order_id": "string"}) == "refund_order(?) if <?>.total > 200"


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        (
            "Text Ken if it is raining in Bern. Text Ana if it is raining in Lima.",
            "text_person(Ken) if <Bern>.raining === true; text_person(Ana) if <Lima>.raining === true",
        ),
        (
            "Close the sites in Bern and Lima if it is raining",
            "close_site(Bern) if <Bern>.raining === true; close_site(Lima) if <Lima>.raining === true",
        ),
        (
            "Text Ken if it is raining. Text Ana if the temperature is over 30.",
            "text_person(Ken) if <Oslo>.raining === true; text_person(Ana) if <Oslo>.temperature > 30",
        ),
    ],
)
def test_condition_reads_the_place_that_it_is_about(goal, expected):
    assert effects(goal, SITES, {"city": "Oslo"}) == expected


def test_failure_named_after_two_actions_is_that_of_the_first():
    made = plan("Deploy cart-api v1.2.0 to staging and roll it back if the deploy fails", capabilities=OPS).chosen
    assert [(task.capability, task.approval) for task in made.tasks] == [
        ("deploy_service", False),
        ("rollback_service", False),
    ]
    assert [(edge.source, edge.target, edge.on_error) for edge in made.edges] == [("t1", "t2", "FATAL_ERROR")]


@pytest.mark.parametrize(
    ("goal", "order"),
    [
        ("Restart cart-api, and if it is unhealthy roll it back", "restart_service get_health rollback_service"),
        ("Restart cart-api, and if it was unhealthy roll it back", "get_health restart_service rollback_service"),
        (
            "Check the health of cart-api and restart it. If it is still unhealthy, roll it back.",
            "get_health restart_service get_health rollback_service",
        ),
    ],
)
def test_condition_is_read_on_the_right_side_of_an_earlier_write(goal, order):
    made = plan(goal, capabilities=OPS).chosen
    assert " ".join(task.capability for task in made.tasks) == order
    assert not any(task.approval for task in made.tasks)
    read_last, restart = (
        [t.id for t in made.tasks if t.capability == name][-1] for name in ("get_health", "restart_service")
    )
    assert {read_last, restart} in [{edge.source, edge.target} for edge in made.edges]
    assert f"outputs.{read_last}.healthy === false" in [edge.guard for edge in made.edges]


def test_one_reading_does_not_tell_whether_a_remedy_worked():
    found = effects("If cart-api is unhealthy, restart it. If it is still unhealthy, roll it back.", OPS)
    assert found == "restart_service(cart-api) if <cart-api>.healthy === false; rollback_service(cart-api) approved"


@pytest.mark.parametrize("fails", [True, False])
def test_lookup_for_a_remedy_does_not_start_it(fails):
    told = []

    @capability
    def merge_request(requestId: str) -> None:
        """Merge a change request."""
        if fails:
            raise FatalError("conflict")

    @capability(side_effects=False)
    def find_employee(name: str) -> Found:
        """Find an employee by name."""
        return Found(f"id of {name}")

    @capability
    def notify_employee(employeeId: str) -> None:
        """Notify an employee."""
        told.append(employeeId)

    tools = [merge_request, find_employee, notify_employee]
    result = run(plan("Merge R-50. If that fails, notify Ana Ruiz.", capabilities=tools), tools=tools, store=None)
    assert (result.status, told) == (("recovered", ["id of Ana Ruiz"]) if fails else ("succeeded", []))
