"""HTML in which every string is text. Only `tag` makes markup, so nothing can be left unescaped by oversight."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from html import escape
from typing import Any, TypeAlias

from acm_planner.views.words import compact, plain
from acm_schemas.documents.previews import KNOWN_LATER

_VOID = {"meta", "input", "link"}
_LONGEST_VALUE = 20_000


@dataclass(frozen=True, slots=True)
class Html:
    source: str


Content: TypeAlias = "Html | str | Iterable[Content] | None"


def tag(selector: str, /, *content: Content, **attributes: str | float | bool | None) -> Html:
    """`tag("p.note.warn", "text", aria_label="...")`. An attribute that is None or False is left out."""
    name, *classes = selector.split(".")
    named = {"class": " ".join(filter(None, classes)) or None} | attributes
    written = "".join(
        f" {key.replace('_', '-')}" + ("" if value is True else f'="{_attribute(value)}"')
        for key, value in named.items()
        if value is not None and value is not False
    )
    return Html(f"<{name}{written}>" + ("" if name in _VOID else f"{_source(content)}</{name}>"))


def pill(text: str, tone: str) -> Html:
    return tag("span.pill", text, data_tone=tone)


def json_block(value: Any, longest: int | None = None) -> Html:
    return text_block(json.dumps(value, indent=2, ensure_ascii=False, default=str), longest)


def text_block(text: str, longest: int | None = None) -> Html:
    longest = longest or _LONGEST_VALUE
    if len(text) > longest:
        text = f"{text[:longest]}\n... and {len(text) - longest:,} more characters, in the bundle"
    return tag("pre", _lines(text))


def value_list(values: Mapping[str, Any], known_later: Collection[str] = ()) -> Html:
    """A call's arguments for a person to judge. Nothing is cut, and text keeps its lines."""

    def shown(name: str, value: Any) -> Html:
        if name in known_later:
            return tag("dd.later", KNOWN_LATER)
        if isinstance(value, str) and value.strip():
            return tag("dd", _lines(value), dir="auto")
        return tag("dd", tag("code", compact(value)))

    return tag("dl.values", (tag("div", tag("dt", name), shown(name, value)) for name, value in values.items()))


def _lines(text: str) -> Html:
    return Html("\n".join(map(_source, text.split("\n"))))


def bar(start: float, length: float, tone: str = "") -> Html:
    """A bar along a track, in shares of 1. SVG, because the page's security policy forbids style attributes."""
    return tag("svg.track", segment(start, length, tone), aria_hidden="true")


def segment(start: float, length: float, tone: str, title: str = "") -> Html:
    shape = {"x": f"{start:.2%}", "width": f"{length:.2%}", "height": "100%", "rx": "3"}
    return tag("rect", tag("title", title) if title else None, data_tone=tone or None, **shape)


def _attribute(value: str | float) -> str:
    return escape(plain(value)) if isinstance(value, str) else f"{value:.1f}".removesuffix(".0")


def _source(content: Content) -> str:
    if isinstance(content, Html):
        return content.source
    if isinstance(content, str):
        return escape(plain(content), quote=False)
    return "" if content is None else "".join(map(_source, content))
