"""Small catalogues, and a way to ask what a plan would do in every world."""

from collections import Counter
from itertools import product

from acm_planner import plan
from acm_runtime import simulate
from acm_schemas.expressions import parse

TYPES = {"str": "string", "int": "integer", "num": "number", "bool": "boolean"}


def schema(fields):
    """From {"name": "type: description"}, where a type may be a list of choices between bars, or a whole schema."""
    properties = {}
    for name, spec in fields.items():
        if isinstance(spec, dict):
            properties[name.rstrip("?")] = spec
            continue
        kind, _, description = spec.partition(": ")
        typed = {"type": TYPES[kind]} if kind in TYPES else {"type": "string", "enum": kind.split("|")}
        properties[name.rstrip("?")] = typed | ({"description": description} if description else {})
    return {"type": "object", "properties": properties, "required": [name for name in fields if name[-1] != "?"]}


def read(name, description, inputs, outputs, **more):
    shapes = {"inputSchema": schema(inputs), "outputSchema": schema(outputs)}
    return {"name": name, "description": description, **shapes, "sideEffects": False, **more}


def write(name, description, inputs, outputs=None, **more):
    return read(name, description, inputs, outputs or {}, **more) | {"sideEffects": True}


class Domain:
    """`values` lists what each output that conditions may read can be."""

    def __init__(self, facts, values, *capabilities):
        self.context = {"id": "context", "facts": facts}
        self.values, self.capabilities = values, list(capabilities)

    def plan(self, goal, **options):
        return plan(goal, **{"context": self.context, "capabilities": self.capabilities} | options)

    def outputs(self, world):
        blank = {"string": "x", "integer": 1, "number": 1, "boolean": True, "array": []}
        return {
            contract["name"]: {
                name: world.get(name, self.values.get(name, [blank[field["type"]]])[0])
                for name, field in contract["outputSchema"]["properties"].items()
            }
            for contract in self.capabilities
        }

    def writes(self, plans, world, plan_id=None):
        writing = {contract["name"] for contract in self.capabilities if contract["sideEffects"]}
        result = simulate(plans, context=self.context, outputs=self.outputs(world), plan=plan_id).to_dict()
        done = [task["capability"] for task in result["tasks"].values() if task["status"] == "succeeded"]
        return Counter(name for name in done if name in writing)

    def compare(self, plans, expected, plan_id=None):
        """For each world: it, the writes that the plan makes, and those of `expected`: "write: condition; ..."."""
        rules = [part.partition(":") for part in expected.split(";") if part.strip()]
        guards = " ".join(edge.guard or "" for one in plans.plans for edge in one.edges)
        names = [name for name in self.values if name in expected or name in guards]
        for values in product(*(self.values[name] for name in names)):
            world = dict(zip(names, values, strict=True))
            wanted = Counter(name.strip() for name, _, rule in rules if parse(rule or "true").test(world))
            yield world, self.writes(plans, world, plan_id), wanted


BOOKING = {"booking_id": "str: Identifier of the booking"}
HOTEL = Domain(
    {"booking_id": "BK-2207"},
    {
        "state": ["pending", "confirmed", "no_show"],
        "nights": [2, 3, 7, 8],
        "price": [199, 200, 201, 1500],
        "refundable": [True, False],
        "membership": ["basic", "silver", "gold"],
        "blacklisted": [False, True],
        "occupancy_percent": [50, 90, 95],
    },
    read(
        "get_booking",
        "Look up a booking: its guest, length, price and state.",
        BOOKING,
        {
            "guest_id": "str: Guest who made the booking",
            "nights": "int: Number of nights",
            "price": "num: Price of the stay in dollars",
            "state": "pending|confirmed|no_show: State of the booking",
            "refundable": "bool: True when the rate allows a refund",
        },
    ),
    read(
        "get_guest",
        "Look up a guest's profile.",
        {"visitor": "str: Identifier of the guest"},
        {
            "mobile": "str: The guest's phone number",
            "membership": "basic|silver|gold: Membership level",
            "blacklisted": "bool: True when the guest is barred from the hotel",
        },
    ),
    read("get_occupancy", "Read how full the hotel is.", {}, {"occupancy_percent": "num: Rooms taken, in percent"}),
    write("confirm_booking", "Confirm a booking.", BOOKING),
    write("cancel_booking", "Cancel a booking. Does not refund it.", BOOKING),
    write("refund_deposit", "Return the deposit of a booking to the guest's card.", BOOKING),
    write("upgrade_room", "Move a booking to a better room.", BOOKING),
    write("text_guest", "Text the guest the state of their booking.", {"phone": "str: Guest's phone number"} | BOOKING),
    write("issue_voucher", "Give a guest a meal voucher.", {"guest_id": "str", "amount": "num: Value in dollars"}),
    write("refer_to_manager", "Pass a booking to the duty manager for a decision.", BOOKING),
)

DEVICE = {"deviceId": "str: Identifier of the device"}
FLEET = Domain(
    {"site": {"name": "north"}, "deviceId": "pump-17"},
    {
        "online": [True, False],
        "batteryPercent": [10, 20, 21, 80],
        "temperature": [60, 70, 71],
        "alarmLevel": ["low", "medium", "high", "critical"],
        "passed": [True, False],
        "responseMs": [100, 2000, 2001],
        "underWarranty": [True, False],
    },
    read(
        "readTelemetry",
        "Read a device's live telemetry.",
        DEVICE,
        {
            "online": "bool: True when the device can be reached",
            "batteryPercent": "int: Charge left",
            "temperature": "num: Temperature in degrees",
            "alarmLevel": "low|medium|high|critical: Level of the worst active alarm",
            "responseMs": "int: Response time in milliseconds",
        },
    ),
    read("runSelfTest", "Run the self test of a device.", DEVICE, {"passed": "bool: True when the test passed"}),
    read(
        "getAsset",
        "Look up a device in the asset register.",
        DEVICE,
        {"technicianId": "str: Technician who looks after it", "underWarranty": "bool: Whether the warranty covers it"},
    ),
    write("rebootDevice", "Reboot a device.", DEVICE),
    write("shutDownDevice", "Shut a device down.", DEVICE),
    write("updateFirmware", "Install the latest firmware on a device.", DEVICE),
    write("dispatchTechnician", "Send a technician to a device.", {"technicianId": "str"} | DEVICE),
    write("orderReplacement", "Order a replacement for a device.", DEVICE),
    write("openWorkOrder", "Open a maintenance work order for a device.", DEVICE),
    write("alertOperator", "Alert the plant operator about a device.", DEVICE),
)

ORDER = {"orderId": "str"}
SHOP = Domain(
    {"orderId": "O123", "amount": 49.99, "region": "EU"},
    {"riskTier": ["LOW", "MEDIUM", "HIGH"]},
    read("assess_risk", "Assess the risk of an order.", ORDER, {"riskTier": "LOW|MEDIUM|HIGH"}, latencySec=1),
    write(
        "create_refund",
        "Refund an order.",
        ORDER | {"amount": "num"},
        {"refundId": "str"},
        requires=["outputs.assess_risk.riskTier !== 'HIGH'"],
    ),
    write("escalate_case", "Escalate an order to the fraud team.", ORDER),
    write("notify_supervisor", "Notify the supervisor.", ORDER),
    write("notify_customer", "Notify the customer.", ORDER),
)


def calls(chosen):
    return [(task.capability, task.input) for task in chosen.tasks]


def task_of(chosen, capability):
    (task,) = [task for task in chosen.tasks if task.capability == capability]
    return task
