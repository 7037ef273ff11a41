"""What Monty's dates and durations lack."""

import datetime
from collections import namedtuple
from typing import Any

from acm_runtime.sandbox.prelude.records import kind_of

ISO_DATE = namedtuple("IsoCalendarDate", "year week weekday")  # type: ignore[name-match]
TIME_TUPLE = namedtuple("struct_time", "tm_year tm_mon tm_mday tm_hour tm_min tm_sec tm_wday tm_yday tm_isdst")  # type: ignore[name-match]
MICROSECONDS = {"days": 86_400_000_000, "seconds": 1_000_000, "microseconds": 1, "milliseconds": 1000}
MICROSECONDS |= {"minutes": 60_000_000, "hours": 3_600_000_000, "weeks": 604_800_000_000}


def new_timedelta(*amounts: Any, **named: Any) -> datetime.timedelta:
    """Monty's takes no floats."""
    if float not in map(type, [*amounts, *named.values()]):
        return datetime.timedelta(*amounts, **named)
    datetime.timedelta(*[0] * len(amounts), **dict.fromkeys(named, 0))  # Fails for a wrong argument.
    top, bottom = 0, 1
    for unit, amount in [*zip(MICROSECONDS, amounts), *named.items()]:  # noqa: B905
        if not isinstance(amount, (int, float)):
            raise TypeError(f"unsupported type for timedelta {unit} component: {kind_of(amount)}")
        above, below = amount.as_integer_ratio()
        top, bottom = top * below + above * MICROSECONDS[unit] * bottom, bottom * below
    return scaled(datetime.timedelta(microseconds=1), top, bottom)


def scaled(duration: datetime.timedelta, top: int, bottom: int) -> datetime.timedelta:
    """`duration * top / bottom`, to the nearest microsecond, and to the even one of two."""
    whole = (duration.days * 86_400 + duration.seconds) * 1_000_000 + duration.microseconds
    count, rest = divmod(whole * top * (-1 if bottom < 0 else 1), abs(bottom))
    if rest * 2 > abs(bottom) or (rest * 2 == abs(bottom) and count % 2):
        count += 1
    days, count = divmod(count, MICROSECONDS["days"])
    return datetime.timedelta(days, *divmod(count, 1_000_000))


def class_of(owner: Any) -> Any:
    return owner if isinstance(owner, type) else type(owner)


def first_iso_day(year: int) -> int:
    """The ordinal of the Monday that begins week 1."""
    fourth = datetime.date(year, 1, 4)
    return fourth.toordinal() - fourth.weekday()


def method_isocalendar(owner: Any, /) -> Any:
    if not isinstance(owner, datetime.date):
        return owner.isocalendar()
    year = datetime.date.fromordinal(owner.toordinal() - owner.weekday() + 3).year
    return ISO_DATE(year, (owner.toordinal() - first_iso_day(year)) // 7 + 1, owner.isoweekday())


def method_fromisocalendar(owner: Any, /, year: int, week: int, day: int) -> Any:
    if not 1 <= week <= method_isocalendar(datetime.date(year, 12, 28)).week:
        raise ValueError(f"Invalid week: {week}")
    if not 1 <= day <= 7:
        raise ValueError(f"Invalid day: {day} (range is [1, 7])")
    return class_of(owner).fromordinal(first_iso_day(year) + (week - 1) * 7 + day - 1)


def method_timetuple(owner: Any, /) -> Any:
    clock = (owner.hour, owner.minute, owner.second) if type(owner) is datetime.datetime else (0, 0, 0)
    day_of_year = owner.toordinal() - datetime.date(owner.year, 1, 1).toordinal() + 1
    return TIME_TUPLE(owner.year, owner.month, owner.day, *clock, owner.weekday(), day_of_year, -1)


def method_ctime(owner: Any, /) -> Any:
    return owner.strftime("%a %b %e %H:%M:%S %Y")


def method_combine(owner: Any, /, *parts: Any, **named: Any) -> Any:
    return class_of(owner).combine(*parts, **named)


def method_utcfromtimestamp(owner: Any, seconds: float, /) -> Any:
    return class_of(owner).fromtimestamp(seconds, datetime.timezone.utc).replace(tzinfo=None)  # noqa: UP017
