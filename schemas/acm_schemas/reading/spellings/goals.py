"""GoalCard, and the reference's goals with their free-form constraints."""

from acm_schemas.diagnostics import close_names
from acm_schemas.reading.places import Fields, members
from acm_schemas.reading.respell import Respeller, Spelling, keep_in_metadata
from acm_schemas.reading.sources import fold
from acm_schemas.reading.spellings.common import ENVELOPE, fill_from_metadata, unwrap

_ENFORCED = {fold(name): name for name in ("maxTimeSeconds", "maxCost")}


def _rewrite_goal(goal: Fields, reader: Respeller) -> None:
    unwrap(goal, reader, "GoalCard", "Goal")
    fill_from_metadata(goal, "id")
    if isinstance(goal.get("intent"), dict):
        intent = reader.fields(*goal.take("intent"), "summary")
        goal.offer("intent", *intent.take("summary"))
        keep_in_metadata(goal, "intent", dict(intent) or None)
    if isinstance(goal.get("acceptance"), dict):
        acceptance = reader.fields(*goal.take("acceptance"), "mustInclude")
        for key in [key for key in acceptance if fold(key) in ("verificationrefs", "description", "notes")]:
            keep_in_metadata(goal, key, acceptance.pop(key))
        goal.put("acceptance", acceptance, acceptance.place)


def _rewrite_constraints(constraints: Fields, reader: Respeller) -> None:
    """Any key is allowed, so a slip in one that we act on would otherwise pass unseen."""
    for key, _, place in members(constraints, constraints.place):
        if key not in _ENFORCED.values() and (close := close_names(fold(key), _ENFORCED, cutoff=0.87)):
            message = f"The constraint {key!r} looks like a misspelling, and would have no effect."
            hint = f"Did you mean {_ENFORCED[close[0]]!r}?"
            reader.faults.append(place.fault("unknown-field", message, hint, of_key=True))


GOAL = Spelling(
    descriptive=("title", "description", "version", "actors", "contextRequired", "contextRef"),
    foreign=ENVELOPE,
    rewrite=_rewrite_goal,
)
CONSTRAINTS = Spelling(
    aliases={"latency_sla_sec": "maxTimeSeconds", "budget_usd_max": "maxCost", "maxCostUsd": "maxCost"},
    rewrite=_rewrite_constraints,
)
