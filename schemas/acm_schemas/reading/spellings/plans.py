"""The specification's PlanSet, and the reference's plans."""

from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import FORMAT_VERSION, Edge, Plan
from acm_schemas.limits import MAX_TASKS
from acm_schemas.reading.places import Fields, Items, Place, Placed, entries
from acm_schemas.reading.respell import Respeller, Spelling, describe
from acm_schemas.reading.spellings.common import ENVELOPE, from_metadata, hoist, unwrap


def set_of(plans: list[Placed], place: Place) -> Fields:
    """Bare plans as a plan file."""
    plan_set = Fields(place)
    plan_set.put("plans", Items(plans), place)
    return plan_set


def _rewrite_set(plan_set: Fields, reader: Respeller) -> None:
    _check_format_version(plan_set)
    unwrap(plan_set, reader, "PlanSet")
    if isinstance(plan_set.get("goal"), str):
        plan_set["goal"] = {"intent": plan_set["goal"]}
    if not isinstance(plan_set.get("plans"), list):
        plan_set.offer("selection", {"chosenPlanId": "plan-a"}, plan_set.place)  # One fault is enough.
        return
    inherited = {}
    if "formatVersion" not in plan_set:  # Not written by us: the specification states these once for all plans.
        hoist(plan_set, "capabilityMapVersion")
        goal_id, place = from_metadata(plan_set, "goalId")
        plan_set.offer("goal", goal_id and {"id": goal_id, "intent": ""}, place)
        inherited["contextRef"] = Placed(plan_set.get("contextRef"), plan_set.at("contextRef"))
    inherited["capabilityMapVersion"] = plan_set.take("capabilityMapVersion")
    plans = [plan for entry in entries(*plan_set.take("plans")) for plan in _with_alternatives(entry, reader)]
    plan_set["plans"] = Items(_inheriting(plan, inherited, reader) for plan in plans)
    first = plan_set["plans"][0] if plans else None
    first_id = first.get("id") if isinstance(first, dict) else None
    selection = {"chosenPlanId": first_id if first_id and isinstance(first_id, str) else "plan-a"}
    if len(plans) > 1:
        selection |= {"method": "first", "rationale": "The file states no selection, so its first plan is taken."}
    plan_set.offer("selection", selection, plan_set.place)


def _check_format_version(document: Fields) -> None:
    """A newer format may differ in any way, so nothing more is said about it."""
    version = document.get("formatVersion")
    if isinstance(version, int | float) and version > FORMAT_VERSION:
        message = f"The file has formatVersion {version}, but this version of acm-planner reads up to {FORMAT_VERSION}."
        hint = "A newer acm-planner wrote it. Upgrade, or plan again."
        raise AcmError([document.at("formatVersion").fault("unsupported-version", message, hint)])
    if isinstance(version, bool):
        document["formatVersion"] = str(version).lower()  # The model would take true for 1.


def _with_alternatives(entry: Placed, reader: Respeller) -> list[Placed]:
    """A plan, and the plans written out among its `alternatives`. Those only named there are descriptive."""
    if not isinstance(entry.value, dict) or not any(key.lower() == "alternatives" for key in entry.value):
        return [entry]
    plan = reader.fields_for(Plan, *entry)
    alternatives = entries(*plan.take("alternatives"))
    describe(plan, "alternatives", [value for value, _ in alternatives if not isinstance(value, dict)] or None)
    inner = (other for other in alternatives if isinstance(other.value, dict))
    return [Placed(plan, entry.place), *(found for other in inner for found in _with_alternatives(other, reader))]


def _inheriting(entry: Placed, inherited: dict[str, Placed], reader: Respeller) -> Placed:
    if not isinstance(entry.value, dict):
        return entry
    plan = reader.fields_for(Plan, *entry)
    hoist(plan, "id")
    hoist(plan, "capabilityMapVersion")
    for key, stated in inherited.items():
        plan.offer(key, *stated)
    return Placed(plan, entry.place)


def _rewrite_plan(plan: Fields, reader: Respeller) -> None:
    _check_format_version(plan)
    if plan.get("formatVersion") == FORMAT_VERSION:
        del plan["formatVersion"]
    unwrap(plan, reader, "Plan", "PlanGraph")
    hoist(plan, "id")
    hoist(plan, "capabilityMapVersion")
    tasks = plan.get("tasks")
    if isinstance(tasks, list) and len(tasks) > MAX_TASKS:
        message = f"The plan has {len(tasks):,} tasks, more than the limit of {MAX_TASKS:,}."
        raise AcmError([plan.at("tasks").fault("too-large", message, "Use forEach, or split the plan.")])
    join, place = plan.take("join")
    if join is not None and isinstance(tasks, list):
        plan["tasks"] = Items(_with_join(task, Placed(join, place), reader) for task in entries(*plan.take("tasks")))


def _with_join(entry: Placed, join: Placed, reader: Respeller) -> Placed:
    if not isinstance(entry.value, dict):
        return entry
    task = reader.fields(*entry, "join")
    task.offer("join", *join)
    return Placed(task, entry.place)


def _has_no_null_guard(edge: Edge) -> bool:
    return edge.guard is not None or "guard" not in edge.model_fields_set


PLAN_SET = Spelling(
    descriptive=("id", "name", "title", "description", "version", "goalId"),
    foreign=("capabilityMapVersion",),
    rewrite=_rewrite_set,
)
PLAN = Spelling(
    descriptive=("name", "title", "description", "version", "goalId", "alternatives"),
    foreign=(*ENVELOPE, "formatVersion", "join"),
    rewrite=_rewrite_plan,
)
EDGE = Spelling(descriptive=("id", "label", "title", "description", "rationale"), as_written=_has_no_null_guard)
