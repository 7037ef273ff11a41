"""A JSON value as the fields of a form, and back. A person on a phone types words and numbers, and seldom JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from acm_planner.views.page.markup import Content, Html, tag
from acm_planner.views.words import compact, plain
from acm_schemas.diagnostics import AcmError

_MOST_CHOICES = 30
_LONGEST_LINE = 60
_WANTED = {"number": "a number, such as 1250.5", "json": 'JSON, such as ["a", 1]'}


@dataclass(frozen=True, slots=True)
class Field:
    """`key` is its place in an object, or None for the whole value. `kind` is text, date, number, choice or json."""

    key: str | None
    kind: str
    text: str = ""
    choices: tuple[Any, ...] = ()
    is_required: bool = True
    about: str = ""


@dataclass(frozen=True, slots=True)
class Fields:
    """Controls are named by their position, since a key may hold anything. `start` is the value being edited."""

    prefix: str
    label: str
    fields: list[Field]
    start: Any = None

    def controls(self, draft: Mapping[str, str]) -> list[Html]:
        return [
            _control(field, name, self.label if field.key is None else field.key, draft.get(name, field.text))
            for name, field in self._named()
        ]

    def read(self, form: Mapping[str, str]) -> Any:
        """A field that was left alone keeps its exact value."""
        value = dict(self.start) if isinstance(self.start, dict) else {}
        for name, field in self._named():
            text = form.get(name, field.text).replace("\r\n", "\n")
            is_untouched = text == field.text and (self.start is not None or not field.is_required)
            if field.key is None:
                return self.start if is_untouched else _parsed(field, text, self.label)
            if not is_untouched:
                value[field.key] = _parsed(field, text, field.key)
        return value

    def _named(self) -> list[tuple[str, Field]]:
        return [(f"{self.prefix}{number}", field) for number, field in enumerate(self.fields)]


def to_edit(value: Any, label: str) -> Fields:
    parts = value.items() if isinstance(value, dict) else [(None, value)]
    return Fields("input", label, [_holding(key, part) for key, part in parts], value)


def to_fill(schema: Mapping[str, Any], label: str) -> Fields:
    if not (properties := schema.get("properties")):
        return Fields("value", label, [_asking(None, schema, True)])
    required = schema.get("required", ())
    return Fields("value", label, [_asking(key, part, key in required) for key, part in properties.items()])


def _holding(key: str | None, value: Any) -> Field:
    if isinstance(value, bool):
        return Field(key, "choice", str(int(not value)), (True, False))
    if isinstance(value, str) and all(plain(line) == line for line in value.split("\n")):
        return Field(key, "text", value)
    if isinstance(value, int | float):
        return Field(key, "number", json.dumps(value))
    text = json.dumps(value, indent=2, ensure_ascii=False)
    is_plain = all(plain(line) == line for line in text.split("\n"))
    return Field(key, "json", text if is_plain else json.dumps(value, indent=2))


def _asking(key: str | None, schema: Any, is_required: bool) -> Field:
    schema = schema if isinstance(schema, dict) else {}
    kind, choices = schema.get("type"), tuple(schema.get("enum", ()))
    if kind == "boolean" or 0 < len(choices) <= _MOST_CHOICES:
        kind, choices = "choice", choices or (True, False)
    elif kind == "string":
        kind = "date" if schema.get("format") == "date" else "text"
    elif kind in ("number", "integer"):
        kind = "number"
    else:
        return Field(
            key, "json", is_required=is_required, about=f"JSON that fits {compact(schema)}" if schema else "JSON"
        )
    return Field(key, kind, "", choices, is_required, str(schema.get("description", "")))


def _control(field: Field, name: str, label: str, text: str) -> Html:
    title = [label, None if field.is_required else tag("span.quiet", " (optional)")]
    about = tag("span.hint", field.about) if field.about else None
    if field.kind == "choice":
        return tag("fieldset", tag("legend", title), _options(field, name, text), about)
    if field.kind == "json" or "\n" in text or len(text) > _LONGEST_LINE:
        # A browser drops the first line break.
        lines: list[list[Content]] = [[Html("\n"), line] for line in text.split("\n")]
        box = tag(f"textarea.{field.kind}", lines, name=name, rows=min(len(lines) + 2, 12), dir="auto")
    else:
        mode = "decimal" if field.kind == "number" else None
        kind = "date" if field.kind == "date" else "text"
        box = tag("input", type=kind, name=name, value=text, inputmode=mode, dir="auto")
    return tag("label", tag("span", title), box, about)


def _options(field: Field, name: str, chosen: str) -> list[Html]:
    def words(choice: Any) -> str:
        return (
            "Yes" if choice is True else "No" if choice is False else choice if type(choice) is str else compact(choice)
        )

    return [
        tag(
            "label.choice", tag("input", type="radio", name=name, value=str(n), checked=str(n) == chosen), words(choice)
        )
        for n, choice in enumerate(field.choices)
    ]


def _parsed(field: Field, text: str, label: str) -> Any:
    if field.kind in ("text", "date"):
        return text
    if field.kind == "choice":
        if (chosen := {str(n): choice for n, choice in enumerate(field.choices)}).keys() >= {text}:
            return chosen[text]
        raise bad_field(f"{label}: choose one.")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise bad_field(f"{label}: this is not {_WANTED[field.kind]}.") from None


def bad_field(message: str) -> AcmError:
    return AcmError.of("bad-field", message, "Nothing was recorded.")
