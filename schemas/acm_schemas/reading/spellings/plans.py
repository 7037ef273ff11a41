"""The specification's PlanSet, and the reference's plans."""

from typing import Any

from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import FORMAT_VERSION, Plan
from acm_schemas.limits import MAX_BLOCK_DEPTH, MAX_TASKS
from acm_schemas.reading.places import Fields, Items, Place, Placed, entries
from acm_schemas.reading.respell import Respeller, Spelling, keep_in_metadata
from acm_schemas.reading.spellings.common import ENVELOPE, fill_from_metadata, take_from_metadata, unwrap
from acm_schemas.reading.spellings.tasks import has_no_null_guard

_OTHER_BODIES = ("test", "else", "finally")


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
        fill_from_metadata(plan_set, "capabilityMapVersion")
        goal_id, place = take_from_metadata(plan_set, "goalId")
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
    keep_in_metadata(plan, "alternatives", [value for value, _ in alternatives if not isinstance(value, dict)] or None)
    inner = (other for other in alternatives if isinstance(other.value, dict))
    return [Placed(plan, entry.place), *(found for other in inner for found in _with_alternatives(other, reader))]


def _inheriting(entry: Placed, inherited: dict[str, Placed], reader: Respeller) -> Placed:
    if not isinstance(entry.value, dict):
        return entry
    plan = reader.fields_for(Plan, *entry)
    fill_from_metadata(plan, "id")
    fill_from_metadata(plan, "capabilityMapVersion")
    for key, stated in inherited.items():
        plan.offer(key, *stated)
    return Placed(plan, entry.place)


def _rewrite_plan(plan: Fields, reader: Respeller) -> None:
    _check_format_version(plan)
    if plan.get("formatVersion") in range(1, FORMAT_VERSION + 1):
        del plan["formatVersion"]
    unwrap(plan, reader, "Plan", "PlanGraph")
    fill_from_metadata(plan, "id")
    fill_from_metadata(plan, "capabilityMapVersion")
    _check_size(plan)
    _pass_on_join(plan, reader)


def _check_size(plan: Fields) -> None:
    """Before any model is built. Tasks under keys in another spelling are counted later, by the checker."""
    bodies: list[Any] = [plan]
    count = 0
    for _ in range(MAX_BLOCK_DEPTH + 1):
        lists = [body["tasks"] for body in bodies if isinstance(body, dict) and isinstance(body.get("tasks"), list)]
        count += sum(map(len, lists))
        blocks = [task["block"] for tasks in lists for task in tasks if isinstance(task, dict) and "block" in task]
        bodies = [body for block in blocks if isinstance(block, dict) for body in _bodies_of(block)]
    if count > MAX_TASKS:
        message = f"The plan has {count:,} tasks, more than the limit of {MAX_TASKS:,}."
        raise AcmError([plan.at("tasks").fault("too-large", message, "Use forEach, or split the plan.")])
    if bodies:
        message = f"The plan's blocks are nested more than {MAX_BLOCK_DEPTH} deep."
        raise AcmError([plan.at("tasks").fault("too-deep", message, "Put some of them one after another.")])


def _bodies_of(block: dict[str, Any]) -> list[Any]:
    handlers = block.get("handlers")
    return [block, *map(block.get, _OTHER_BODIES), *(handlers if isinstance(handlers, list) else ())]


def _pass_on_join(body: Fields, reader: Respeller) -> None:
    """The `join` of a plan or a body is the default for its tasks, at any depth."""
    join = body.take("join")
    if join.value is None:
        return
    for key in ("tasks", "handlers"):
        if isinstance(body.get(key), list):
            listed = body.take(key)
            body.put(key, Items(_with_join(entry, join, reader) for entry in entries(*listed)), listed.place)
    for key in body.keys() & _OTHER_BODIES:
        body.put(key, *_with_join(body.take(key), join, reader))


def _with_join(entry: Placed, join: Placed, reader: Respeller) -> Placed:
    if not isinstance(entry.value, dict):
        return entry
    holder = reader.fields(*entry, "join", "block")
    holder.offer("join", *join)
    if "block" in holder:
        holder.put("block", *_with_join(holder.take("block"), join, reader))
    return Placed(holder, entry.place)


BODY = Spelling(foreign=("join",), rewrite=_pass_on_join)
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
EDGE = Spelling(descriptive=("id", "label", "title", "description", "rationale"), as_written=has_no_null_guard)
