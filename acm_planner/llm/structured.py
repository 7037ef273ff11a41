"""Getting a checked answer out of a model: simpler forms for a server that rejects one, and bounded repair."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from acm_planner.llm.exchange import Form, ModelError, Reply, Request
from acm_planner.llm.session import Session
from acm_schemas.canonical import canonical_json
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError

T = TypeVar("T")

_FORMS: tuple[Form, ...] = ("schema", "json", "text")
_THINKING = re.compile(r"<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL)
_OPENING = re.compile(r"[\[{]")
_MOST_FAULTS_QUOTED = 6
_MOST_DEPTH = 32
_MORE_ROOM = 8


async def ask_checked(session: Session, request: Request, read: Callable[[list[Any]], T]) -> T:
    """Ask until `read` accepts the JSON values of a reply. It refuses with an `AcmError`, which the model is shown."""
    asked = request = replace(request, max_tokens=reply_room(session, request.max_tokens))
    seen: list[tuple[list[Any], list[Diagnostic]]] = []
    for attempt in range(1, session.model.repairs + 2):
        values: list[Any] = []
        try:
            values = _values_of(await ask_in_accepted_form(session, asked))
            return read(values)
        except ModelError as error:
            if error.fault.code != "model-server-error":  # That is how some servers report a malformed tool call.
                raise
            faults = error.diagnostics
        except UsageError:
            raise
        except AcmError as error:
            faults = error.diagnostics
        if values and (values, faults) in seen:
            raise repeated_itself(session, faults)
        seen.append((values, faults))
        if faults[0].code in ("empty-reply", "cut-off"):  # Thinking counts against the limit too.
            request = replace(request, max_tokens=reply_room(session, request.max_tokens * _MORE_ROOM))
        asked = _repair(session, request, values, faults, attempt)
    raise out_of_tries(session, len(seen), seen[-1][1])


def reply_room(session: Session, wanted: int) -> int:
    """The most tokens for a reply, which never takes more than half of the context."""
    return min(wanted, session.model.reply_tokens, session.model.context_tokens // 2)


def without_thinking(text: str) -> str:
    return _THINKING.sub("", text).rpartition("</think>")[2].strip()


async def ask_in_accepted_form(session: Session, request: Request) -> Reply:
    forms = [form for form in _FORMS[_FORMS.index(request.form) : -1] if form not in session.rejected_forms]
    for form in forms:
        try:
            return await session.ask(_in_form(request, form))
        except ModelError as error:
            if error.fault.code != "model-rejected":
                raise
            session.rejected_forms.add(form)
    return await session.ask(_in_form(request, "text"))


def _in_form(request: Request, form: Form) -> Request:
    if form == request.form:
        return request
    prompt = f"{request.prompt}\n\nAnswer with JSON only, in this schema: {json.dumps(request.schema)}"
    return replace(request, form=form, prompt=prompt, schema=None)


def _values_of(reply: Reply) -> list[Any]:
    text = without_thinking(reply.text)
    if values := list(json_values(text)):
        return values
    if not text:
        raise AcmError.of("empty-reply", "The reply holds no answer.")
    if reply.cut_off:
        raise AcmError.of("cut-off", "The reply reached its limit of tokens before it ended.")
    raise AcmError.of("not-json", "The reply is not JSON.")


def json_values(text: str) -> Iterator[Any]:
    """The whole objects and lists in a text. It ends at a broken one, whose parts must not pass for an answer."""
    position = 0
    while opening := _OPENING.search(text, position):
        try:
            value, position = json.JSONDecoder().raw_decode(text, opening.start())
            canonical_json(value)
        except json.JSONDecodeError as error:
            if '"' in text[opening.start() : error.pos + 1]:
                return
            position = opening.end()  # A bracket in prose.
        except (AcmError, ValueError, RecursionError):
            return
        else:
            if _depth(value) <= _MOST_DEPTH:
                yield value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
        depth += 1
    return depth


def _repair(
    session: Session, request: Request, values: list[Any], faults: Sequence[Diagnostic], attempt: int
) -> Request:
    """The first prompt stays in front, where the server has it cached."""
    advice = "\n".join(f"- {quoted(fault)}" for fault in faults[:_MOST_FAULTS_QUOTED])
    ending = f"Answer {attempt} was refused:\n{advice}\nAnswer again, with these faults corrected."
    brief = replace(request, prompt=f"{request.prompt}\n\n{ending}")
    if not values:
        return brief
    answer = "\n".join(json.dumps(value, ensure_ascii=False) for value in values)
    full = replace(request, prompt=f"{request.prompt}\n\nYour answer {attempt}: {answer}\n{ending}")
    return full if full.prompt_tokens + full.max_tokens <= session.model.context_tokens else brief


def quoted(fault: Diagnostic) -> str:
    place = f"line {fault.line}" if fault.line else fault.path
    return f"{place}: {fault.message} {fault.hint}".removeprefix(": ").rstrip()


def given_up(session: Session, code: str, predicate: str, faults: Sequence[Diagnostic]) -> ModelError:
    shown = " ".join(f"{quoted(fault)} [{fault.code}]" for fault in faults[:_MOST_FAULTS_QUOTED])
    return ModelError.of(code, f"{session.model.spec} {predicate}: {shown}")


def repeated_itself(session: Session, faults: Sequence[Diagnostic]) -> ModelError:
    return given_up(session, "model-repeated", "gave the same faulty answer again", faults)


def out_of_tries(session: Session, tries: int, faults: Sequence[Diagnostic]) -> ModelError:
    spent = "1 try" if tries == 1 else f"{tries} tries"
    return given_up(session, "model-bad-reply", f"gave no usable answer in {spent}", faults)
