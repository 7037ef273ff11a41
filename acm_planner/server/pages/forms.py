"""The forms that decide on a wait, and the decision that a sent form stands for."""

from collections.abc import Mapping
from typing import Any

from acm_planner.server import bodies
from acm_planner.server.inbox import Item
from acm_planner.server.pages.fields import Fields, bad_field, to_edit, to_fill
from acm_planner.server.users import User
from acm_planner.views.page.markup import Content, Html, tag
from acm_runtime.machine.commands import AwaitPerson
from acm_runtime.machine.state import command_from_json
from acm_runtime.wording import sentence
from acm_schemas.diagnostics import AcmError

Form = Mapping[str, str]


def address_of(item: Item) -> str:
    return f"/runs/{item.wait.run_id}/waits/{item.wait.ticket}"


def forms_for(item: Item, user: User, back: str, draft: Form) -> Html:
    """`back` is the page to return to. `draft` is a form that was refused, to be shown again as it was typed."""

    def form(*content: Content) -> Html:
        # Enter in a field presses a form's first button. This one is disabled, so no slip of a key decides.
        stop = tag("button", disabled=True, hidden=True)
        returning = tag("input", type="hidden", name="back", value=back)
        return tag("form", stop, returning, content, method="post", action=address_of(item), autocomplete="off")

    def folded(title: str, action: str, *content: Content) -> Html:
        return tag("details.more", tag("summary", title), form(content), open=draft.get("action") == action)

    reason = tag("label", tag("span", "Reason", tag("span.quiet", " (optional)")), _reason_box(draft.get("reason", "")))
    if not user.may("approve"):
        parts: Content = tag("p.callout", "Someone with the right to approve decides on this.", data_tone="plain")
    elif item.waiting.reason == "question":
        parts = form(_value_fields(item).controls(draft), _buttons(("answer", "Answer", "yes")))
    elif item.waiting.reason != "approval":
        done = [_value_fields(item).controls(draft) if _gives_output(item) else None, reason]
        parts = [
            folded("It happened", "done", done, _buttons(("done", "Record it as done", "yes"))),
            folded(
                "It did not happen",
                "retry",
                reason,
                _buttons(("retry", "Try again", "yes"), ("failed", "Give up", "no")),
            ),
        ]
    elif objection := _objection(item, user):
        parts = [tag("p.callout", objection, data_tone="plain"), form(reason, _buttons(("reject", "Reject", "no")))]
    else:
        edit: Content = [_input_fields(item).controls(draft), reason, _buttons(("edit", "Approve as edited", "yes"))]
        parts = [
            form(reason, _buttons(("approve", "Approve", "yes"), ("reject", "Reject", "no"))),
            folded("Edit, then approve", "edit", edit) if item.contract and item.waiting.input else None,
        ]
    return tag("div.decide", parts)


def decision_of(item: Item, form: Form) -> bodies.Decision:
    named: dict[str, Any] = {"task": item.wait.task, "ticket": item.wait.ticket}
    reasoned: dict[str, Any] = named | {"reason": form.get("reason", "").strip()[: bodies.LONGEST_REASON] or None}
    match form.get("action"):
        case "approve":
            return bodies.Approval(**reasoned)
        case "edit" if item.contract:
            edited = _input_fields(item).read(form)
            if not isinstance(edited, dict | list):
                raise bad_field("The inputs are a JSON list, with one for each call.")
            return bodies.Approval(**reasoned, input=None if edited == item.waiting.input else edited)
        case "reject":
            return bodies.Rejection(**reasoned)
        case "answer":
            return bodies.Answer(**named, value=_value_fields(item).read(form))
        case "done":
            return bodies.Settlement(**reasoned, output=_value_fields(item).read(form) if _gives_output(item) else None)
        case "retry" | "failed" as outcome:
            return bodies.Settlement(**reasoned, **{outcome: True})
    raise AcmError.of("bad-request", "The form names no decision.", "Press one of its buttons.")


def _input_fields(item: Item) -> Fields:
    return to_edit(item.waiting.input, "The inputs")


def _value_fields(item: Item) -> Fields:
    if item.waiting.reason == "question":
        return to_fill(item.waiting.schema or {}, "Your answer")
    return to_fill(_output_schema(item), "What the call gave")


def _output_schema(item: Item) -> dict[str, Any]:
    return (item.contract and item.contract.output_schema) or {}


def _gives_output(item: Item) -> bool:
    return _output_schema(item).get("type") != "null"


def _objection(item: Item, user: User) -> str | None:
    wait = command_from_json(item.wait.command)
    approvers = wait.approvers if isinstance(wait, AwaitPerson) else None
    objection = approvers and approvers.objection(user.name, user.roles_for(item.waiting.roles or ()))
    return sentence(objection) if objection else None


def _reason_box(text: str) -> Html:
    return tag("input", type="text", name="reason", value=text, maxlength=bodies.LONGEST_REASON, dir="auto")


def _buttons(*choices: tuple[str, str, str]) -> Html:
    return tag(
        "p.buttons", (tag(f"button.{tone}", words, name="action", value=action) for action, words, tone in choices)
    )
