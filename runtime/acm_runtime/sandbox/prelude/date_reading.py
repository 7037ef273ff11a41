"""`fromisoformat` and `strptime`. Monty's take some texts that CPython's refuse, and the other way round."""

import datetime
import re
from typing import Any

from acm_runtime.sandbox.prelude.dates import class_of, method_fromisocalendar
from acm_runtime.sandbox.prelude.records import kind_of

ISO_DAY = r"([0-9]{4})(?:-([0-9]{2})-([0-9]{2})|([0-9]{2})([0-9]{2})|-?W([0-9]{2})(?:-?([0-9]))?)"
ISO_CLOCK = r"([0-9]{2})(?::([0-9]{2})(?::([0-9]{2}))?|([0-9]{2})([0-9]{2})?)?(?:[.,]([0-9]+))?"
ISO_TIME = ISO_CLOCK + r"(?: ?(Z|[+-][0-9]{2}(?::?[0-9]{2}){0,2}))?"
ISO_FORMS = {datetime.date: ISO_DAY, datetime.time: f"T?{ISO_TIME}", datetime.datetime: f"{ISO_DAY}(?:.{ISO_TIME})?"}

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
SHORT_MONTHS, SHORT_WEEKDAYS = [name[:3] for name in MONTHS], [name[:3] for name in WEEKDAYS]
DIRECTIVES = {
    **dict.fromkeys("Im", "1[0-2]|0[1-9]|[1-9]"),
    **dict.fromkeys("UWV", "5[0-3]|[0-4][0-9]|[0-9]"),
    **dict.fromkeys("YG", "[0-9]{4}"),
    "A": "|".join(WEEKDAYS),
    "a": "|".join(SHORT_WEEKDAYS),
    "B": "|".join(MONTHS),
    "b": "|".join(SHORT_MONTHS),
    "H": "2[0-3]|[01][0-9]|[0-9]",
    "M": "[0-5][0-9]|[0-9]",
    "S": "6[01]|[0-5][0-9]|[0-9]",
    "f": "[0-9]{1,6}",
    "p": "am|pm",
    "u": "[1-7]",
    "w": "[0-6]",
    "y": "[0-9]{2}",
    "Z": "utc|gmt",
    "d": "3[01]|[12][0-9]|0[1-9]|[1-9]| [1-9]",
    "j": "36[0-6]|3[0-5][0-9]|[12][0-9][0-9]|0[1-9][0-9]|00[1-9]|[1-9][0-9]|0[1-9]|[1-9]",
    "z": "[+-][0-9]{2}:?[0-5][0-9](?::?[0-5][0-9])?|(?-i:Z)",
}
SHORTHANDS = {"%c": "%a %b %d %H:%M:%S %Y", "%x": "%m/%d/%y", "%X": "%H:%M:%S"}
READERS: dict[Any, Any] = {}
"""The regular expression for each format of `strptime`, and for each class's ISO form."""


def method_fromisoformat(owner: Any, text: str, /) -> Any:
    kind = class_of(owner)
    if kind not in ISO_FORMS:
        return owner.fromisoformat(text)
    if type(text) is not str:
        raise TypeError("fromisoformat: argument must be str")
    if kind not in READERS:
        READERS[kind] = re.compile(rf"\A{ISO_FORMS[kind]}\Z", re.DOTALL)
    found = READERS[kind].search(text)
    if not found:
        raise ValueError(f"Invalid isoformat string: {text!r}")
    parts = found.groups()
    if kind is datetime.time:
        return iso_time(*parts)
    day = iso_day(*parts[:7])
    if kind is datetime.date:
        return day
    return datetime.datetime.combine(day, iso_time(*parts[7:]) if parts[7] else datetime.time())


def iso_day(year: str, month: str, day: str, bare_month: str, bare_day: str, week: str, weekday: str) -> Any:
    if week:
        return method_fromisocalendar(datetime.date, int(year), int(week), int(weekday or 1))
    return datetime.date(int(year), int(month or bare_month), int(day or bare_day))


def iso_time(hour: str, minute: str, second: str, bare_minute: str, bare_second: str, fraction: str, zone: str) -> Any:
    clock = int(hour), int(minute or bare_minute or 0), int(second or bare_second or 0)
    return datetime.time(*clock, microseconds_in(fraction or ""), zone_of(zone))


def microseconds_in(fraction: str) -> int:
    return int(fraction[:6].ljust(6, "0"))


def zone_of(text: str | None) -> datetime.timezone | None:
    if not text:
        return None
    digits = text[1:].replace(":", "").ljust(6, "0")
    offset = datetime.timedelta(hours=int(digits[:2]), minutes=int(digits[2:4]), seconds=int(digits[4:]))
    return datetime.timezone(-offset if text[0] == "-" else offset) if offset else datetime.timezone.utc  # noqa: UP017


def method_strptime(owner: Any, text: str, layout: str, /) -> Any:
    if class_of(owner) is not datetime.datetime:
        raise AttributeError(f"type object 'datetime.{class_of(owner).__name__}' has no attribute 'strptime'")
    for position, argument in enumerate((text, layout), 1):
        if type(argument) is not str:
            raise TypeError(f"strptime() argument {position} must be str, not {kind_of(argument)}")
    if layout not in READERS:
        READERS[layout] = re.compile(r"\A" + layout_pattern(layout, layout), re.IGNORECASE)
    found = READERS[layout].search(text)
    if not found:
        raise ValueError(f"time data {text!r} does not match format {layout!r}")
    if found.end() < len(text):
        raise ValueError(f"unconverted data remains: {text[found.end() :]}")
    read = {letter: part.lower() for letter, part in found.groupdict().items()}
    hour = int(read["I"]) % 12 + (12 if read.get("p") == "pm" else 0) if "I" in read else int(read.get("H", 0))
    clock = hour, int(read.get("M", 0)), int(read.get("S", 0)), microseconds_in(read.get("f", ""))
    return datetime.datetime.combine(day_read(read), datetime.time(*clock, zone_of(read.get("z"))))


def layout_pattern(part: str, layout: str) -> str:
    pieces = []
    for token in re.findall(r"(?s)%.?|\s+|.", part):
        if token in SHORTHANDS:
            pieces.append(layout_pattern(SHORTHANDS[token], layout))
        elif token[0] != "%" or token == "%%":
            pieces.append(r"\s+" if token.isspace() else re.escape(token[0]))
        elif token[1:] in DIRECTIVES:
            pieces.append(f"(?P<{token[1]}>{DIRECTIVES[token[1]]})")
        else:
            fault = f"{token[1]!r} is a bad directive" if token[1:] else "stray %"
            raise ValueError(f"{fault} in format {layout!r}")
    return "".join(pieces)


def day_read(read: dict[str, str]) -> Any:
    year = int(read["y"]) + (2000 if int(read["y"]) <= 68 else 1900) if "y" in read else int(read.get("Y", 1900))
    new_year, weekday = datetime.date(year, 1, 1), weekday_read(read)
    if "G" in read or "V" in read:
        if "G" not in read or "V" not in read or weekday is None:
            raise ValueError("ISO year directive '%G' must be used with the ISO week directive '%V' and a weekday")
        return method_fromisocalendar(datetime.date, int(read["G"]), int(read["V"]), weekday + 1)
    if "j" in read:
        return new_year + datetime.timedelta(int(read["j"]) - 1)
    if weekday is not None and ("W" in read or "U" in read):
        shift, week = int("U" in read), int(read.get("U") or read["W"])
        first, weekday = (new_year.weekday() + shift) % 7, (weekday + shift) % 7
        return new_year + datetime.timedelta(weekday + ((7 - first) % 7 + 7 * (week - 1) if week else -first))
    name = read.get("B") or read.get("b")
    return datetime.date(
        year, SHORT_MONTHS.index(name[:3]) + 1 if name else int(read.get("m", 1)), int(read.get("d", 1))
    )


def weekday_read(read: dict[str, str]) -> int | None:
    if name := read.get("A") or read.get("a"):
        return SHORT_WEEKDAYS.index(name[:3])
    number = read.get("u") or read.get("w")
    return (int(number) - 1) % 7 if number else None
