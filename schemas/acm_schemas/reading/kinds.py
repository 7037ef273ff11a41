"""Telling which document some data is."""

from typing import Any

from acm_schemas.diagnostics import AcmError, close_names
from acm_schemas.documents import Catalogue, Context, Document, Goal, Plan, PlanSet
from acm_schemas.reading.places import Placed
from acm_schemas.reading.sources import fold

_BY_KIND: dict[str, type[Document]] = {
    "planset": PlanSet,
    "plan": Plan,
    "plangraph": Plan,
    "goalcard": Goal,
    "contextpacket": Context,
    "capabilitymap": Catalogue,
}
# In order of weight: a plan file also has `capabilities`, and a context may have any key beside its `facts`.
_BY_KEY: dict[str, type[Document]] = {
    "facts": Context,
    "plans": PlanSet,
    **dict.fromkeys(("tasks", "edges"), Plan),
    "formatversion": PlanSet,
    "intent": Goal,
    **dict.fromkeys(("capabilities", "tools", "functions", "jsonrpc", "inputschema", "function"), Catalogue),
}
_BY_LESSER_KEY: dict[str, type[Document]] = {
    **dict.fromkeys(("constraints", "acceptance"), Goal),
    **dict.fromkeys(("sources", "assumptions"), Context),
    "selection": PlanSet,
}
# Documents that belong elsewhere. By kind: the keys that tell them, and where they go.
_OTHERS: dict[str, tuple[set[str], str]] = {
    "TaskSpec": (set(), "Give the plan that refers to it."),
    "VerificationSheet": (set(), "Give the plan that refers to it."),
    "PolicySheet": ({"rules"}, "Give it with --policy."),
    "Preview": (set(), "Give the script or plan that was previewed, and this file with --approved."),
    "ToolFile": ({"mcpServers", "http", "commands", "openapi"}, "Give it with --tools."),
}
_NAMES = {PlanSet: "a plan", Plan: "a plan", Goal: "a goal", Context: "a context", Catalogue: "a list of capabilities"}


def kind_of_document(data: Any) -> type[Document] | None:
    if isinstance(data, list):
        return PlanSet if data and isinstance(data[0], dict) and kind_of_document(data[0]) is Plan else Catalogue
    if not isinstance(data, dict):
        return Goal if isinstance(data, str) else None
    fields = {fold(key): value for key, value in data.items()}
    by_key = (model for key, model in _BY_KEY.items() if key in fields)
    return _BY_KIND.get(fold(str(fields.get("kind")))) or next(by_key, None)


def likeliest_kind(data: Placed) -> type[Document]:
    """The kind, if need be from a misspelt or a lesser key, so that the fault reported is the real one."""
    if model := kind_of_document(data.value):
        return model
    telling = _BY_KEY | _BY_LESSER_KEY
    for key in data.value if isinstance(data.value, dict) else ():
        if close := close_names(fold(key), telling, cutoff=0.8):
            return telling[close[0]]
    message = "This is not a goal, a context, a list of capabilities or a plan."
    hint = "Those have 'intent', 'facts', 'capabilities', and 'tasks' or 'plans'."
    raise AcmError([data.place.fault("wrong-document", message, hint)])


def expect(model: type[Document], data: Placed) -> None:
    """Refuse one kind of document where another is wanted, in one message rather than one for each field."""
    value, place = data
    if not isinstance(value, dict):
        return
    if (found := kind_of_document(value)) is None:
        refuse_api_description(data)
    for kind, (keys, hint) in _OTHERS.items():
        if value.get("kind") == kind or (found is None and not keys.isdisjoint(value)):
            raise AcmError([place.fault("wrong-document", f"This is a {kind}, but {_NAMES[model]} is expected.", hint)])
    if found is not None and _NAMES[found] != _NAMES[model]:
        message = f"This is {_NAMES[found]}, but {_NAMES[model]} is expected."
        raise AcmError([place.fault("wrong-document", message, "Check which file is given where.")])


def refuse_api_description(data: Placed) -> None:
    """It shares the key `openapi` with the tool file that must name it."""
    value, place = data
    if (
        isinstance(value, dict)
        and "paths" in value
        and isinstance(value.get("openapi", value.get("swagger")), str | float)
    ):
        hint = "Name it in a tool file, as in `openapi: {api: {spec: FILE}}`, and give that with --tools."
        raise AcmError([place.fault("wrong-document", "This is an OpenAPI description.", hint)])
