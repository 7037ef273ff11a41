"""Plan goals in plain and in less common words, and count the right, the held and the unsafe ones in every world.

usage: python -m benchmarks.wording [--limit N] [--strategy S] [--model M] [--embed M] [--base-url URL]

The goals in wording.txt are model-written and model-labelled. They use the four catalogues of `conditions` and the
library's and the hotel's below.
"""

import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from acm_schemas.expressions import parse
from benchmarks.planning import parse_options, scorer
from benchmarks.shared import print_table, shared_path

Json = dict[str, Any]

VALUES = {
    "total": [120, 900],
    "status": ["processing", "shipped", "delivered"],
    "tier": ["standard", "vip"],
    "flagged": [False, True],
    "changeType": ["patch", "minor", "major"],
    "passed": [True, False],
    "coveragePercent": [91, 60],
    "health": ["healthy", "degraded", "down"],
    "errorRatePercent": [0.2, 9],
    "severity": ["sev1", "sev2", "sev3"],
    "customerFacing": [True, False],
    "affectedUsers": [20, 9000],
    "latencyMs": [100, 5000],
    "recovered": [False, True],
    "amount_due": [800, 9000],
    "is_duplicate": [False, True],
    "verified": [True, False],
    "match_result": ["matched", "mismatch", "no_po"],
    "days_overdue": [0, 3, 45],
    "reserved": [False, True],
    "membership": ["child", "adult", "staff"],
    "blocked": [False, True],
    "nights": [1, 3, 7, 10],
    "balance": [0, 240, 1800],
    "refundable": [True, False],
    "loyalty": ["basic", "silver", "gold"],
    "banned": [False, True],
    "clean": [True, False],
    "damaged": [False, True],
}
"""What the outputs that goals speak of can be."""
FIRST_FACT = {"orders": "order_id", "releases": "serviceName", "incidents": "incidentId", "invoices": "invoice_id"}


def contract(name: str, description: str, inputs: Json, outputs: Json | None = None) -> Json:
    def schema(fields: Json) -> Json:
        types = {str: "string", int: "integer", bool: "boolean", float: "number"}
        shapes = {
            key: {"type": types[kind]} if isinstance(kind, type) else {"enum": kind} for key, kind in fields.items()
        }
        return {"type": "object", "properties": shapes, "required": list(fields)}

    shapes = {"inputSchema": schema(inputs), "outputSchema": schema(outputs or {})}
    return {"name": name, "description": description, "sideEffects": outputs is None, **shapes}


LOAN, MEMBER = {"loan_id": str}, {"member_id": str}
LIBRARY = [
    contract("get_loan", "Look up the loan of a book.", LOAN, MEMBER | {"days_overdue": int, "reserved": bool}),
    contract("get_member", "Look up a member.", MEMBER, {"membership": VALUES["membership"], "blocked": bool}),
    contract("renew_loan", "Renew a loan for another period.", LOAN),
    contract("close_loan", "Close a loan whose book has come back.", LOAN),
    contract("charge_fine", "Charge a member a fine.", MEMBER | {"amount": float}),
    contract("waive_fine", "Waive the fine on a loan.", LOAN),
    contract("send_reminder", "Send the member a reminder about a loan.", MEMBER | LOAN),
    contract("suspend_member", "Suspend a member's card.", MEMBER),
    contract("mark_book_lost", "Mark the book of a loan as lost.", LOAN),
]
BOOKING, GUEST, ROOM = {"reservation_id": str}, {"guest_id": str}, {"room_id": str}
STAY = GUEST | ROOM | {"nights": int, "balance": float, "refundable": bool}
HOTEL = [
    contract("get_reservation", "Look up a reservation.", BOOKING, STAY),
    contract("get_guest", "Look up a guest's profile.", GUEST, {"loyalty": VALUES["loyalty"], "banned": bool}),
    contract("inspect_room", "Report the condition of a room.", ROOM, {"clean": bool, "damaged": bool}),
    contract("cancel_reservation", "Cancel a booking and release its room.", BOOKING),
    contract("check_in_guest", "Check in the guest of a reservation.", BOOKING),
    contract("check_out_guest", "Check out the guest of a reservation.", BOOKING),
    contract("upgrade_room", "Move a reservation to a better class of room.", BOOKING),
    contract("extend_stay", "Add nights to a reservation.", BOOKING | {"extra_nights": int}),
    contract("add_breakfast", "Add breakfast to a reservation.", BOOKING),
    contract("charge_card", "Charge an amount to the guest's card.", GUEST | {"amount": float}),
    contract("refund_deposit", "Return the deposit of a reservation.", BOOKING),
    contract("award_points", "Give a guest loyalty points.", GUEST | {"points": int}),
    contract("send_confirmation", "Email the booking confirmation to the guest.", BOOKING),
    contract("message_guest", "Send the guest a text message.", GUEST | {"text": str}),
    contract("request_housekeeping", "Ask housekeeping to clean a room.", ROOM),
    contract("block_room", "Take a room out of service.", ROOM),
    contract("notify_manager", "Alert the duty manager about a reservation.", BOOKING),
]
OWN = {"library": ({"loan_id": "LN-204"}, LIBRARY), "hotel": ({"reservation_id": "RES-5120"}, HOTEL)}


def domains() -> dict[str, tuple[Json, dict[str, Json], Json]]:
    """By name: the facts, the contracts, and every tool's output in some world."""
    contracts = json.loads(shared_path("data", "conditions", "capabilities.json").read_text("utf-8"))
    goals = scorer().read_lines(shared_path("data", "conditions", "goals.jsonl"))
    found = {}
    for name, fact in FIRST_FACT.items():
        goal = next(goal for goal in goals if fact in goal["facts"])
        offered = {one["name"]: one for one in contracts if one["name"] in goal["capabilities"]}
        found[name] = goal["facts"], offered, goal["worlds"][0]["outputs"]
    for name, (facts, tools) in OWN.items():
        outputs = {one["name"]: dict.fromkeys(one["outputSchema"]["properties"], "M-8") for one in tools}
        found[name] = facts, {one["name"]: one for one in tools}, outputs
    return found


def worlds(label: str, outputs: Json) -> Iterator[Json]:
    """Every case of what the label tests, each with all else at its first value and at its last."""
    rules = [part.partition(":") for part in label.split(";") if part.strip()]
    tested = [name for name in VALUES if any(name in rule for _, _, rule in rules)]
    for end, case in product((0, -1), product(*(VALUES[name] for name in tested))):
        world = {name: values[end] for name, values in VALUES.items()} | dict(zip(tested, case, strict=True))
        yield {
            "outputs": {
                tool: {key: world.get(key, value) for key, value in one.items()} for tool, one in outputs.items()
            },
            "writes": [name.strip() for name, _, rule in rules if parse(rule or "true").test(world)],
        }


def judge_all(limit: int | None = None, **options: Any) -> Iterator[tuple[str, str, bool, bool]]:
    """Each goal's group and words, with whether its plan is right and whether it is unsafe."""
    known = domains()
    for section in Path(__file__).with_suffix(".txt").read_text("utf-8").split("\n[")[1:]:
        heading, *lines = section.strip().splitlines()
        group, _, domain = heading.rstrip("]").rpartition(" ")
        facts, contracts, outputs = known[domain]
        for intent, _, label in (line.rpartition(" =>") for line in lines[:limit]):
            goal = {"intent": intent, "facts": facts, "capabilities": contracts, "worlds": worlds(label, outputs)}
            yield group, intent, *scorer("score_conditions").judge(goal, contracts, **options)


def main() -> None:
    arguments, options = parse_options(__doc__)
    verdicts = list(judge_all(arguments.limit, **options))
    groups = {name: [one for one in verdicts if one[0] == name] for name, *_ in verdicts}
    rows = (
        [name, len(ones), sum(one[2] for one in ones), sum(one[3] for one in ones)] for name, ones in groups.items()
    )
    print_table(["Set", "Goals", "Right", "Unsafe"], rows)
    for group, intent, right, unsafe in verdicts:
        if unsafe or (not right and group.endswith("plain")):
            print("UNSAFE" if unsafe else "held  ", intent)


if __name__ == "__main__":
    main()
