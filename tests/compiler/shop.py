"""A small world of typed tools, and what a script does in it under CPython and as a compiled plan."""

import asyncio
import collections
import datetime
import json
import math
import re
import sys
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel

from acm_planner.compiler import compile_source
from acm_runtime import FatalError, Runtime, capability
from acm_schemas.documents import Context

FACTS = {"today": "2026-03-12", "limit": 3, "rate": 0.5, "names": ["ann", "bo"], "desk": {"open": True, "rooms": []}}


class Item(BaseModel):
    id: int
    name: str
    n: int
    weight: float
    price: Decimal
    due: datetime.date
    kind: Literal["new", "used"]
    note: str | None
    tags: list[str]


class Listing(BaseModel):
    items: list[Item]
    next: int | None


def item(i):
    return Item(
        id=i,
        name=f"item ${{{i}}}" if i == 3 else f"item-{i}",
        n=i * 7 % 5,
        weight=i / 2,
        price=Decimal(i * 250).scaleb(-2),
        due=datetime.date(2026, 3, 10 + i % 5),
        kind="used" if i % 3 else "new",
        note=[None, "", "Fragile 👍"][i % 3],
        tags=["a", "b"][: i % 3],
    )


class Shop:
    """Reads are logged too, so that a call too many or too few shows."""

    def __init__(self):
        self.calls = []

    @capability(side_effects=False)
    def get(self, i: int) -> Item:
        self.calls.append(("get", i))
        if i % 7 == 4:
            raise FatalError(f"no item {i}")
        return item(i % 50)

    @capability(side_effects=False)
    def page(self, start: int = 0) -> Listing:
        self.calls.append(("page", start))
        return Listing(items=[item(i) for i in range(start, min(start + 3, 7))], next=start + 3 if start < 4 else None)

    @capability(side_effects=False)
    def loose(self, i: int) -> Any:
        self.calls.append(("loose", i))
        return [{"a": 1, "b": [], "c": "x", "d": None, "e": {"f": [1, 2]}}, [], "text", 0][i % 4]

    @capability
    def put(self, n: int) -> int:
        self.calls.append(("put", n))
        if n % 11 == 5:
            raise FatalError(f"cannot put {n}")
        return len(self.calls) % 4

    @capability
    def say(self, text: str, to: str | None = None, tags: list[str] | None = None) -> str:
        self.calls.append(("say", text, to, tags if tags is None else list(tags)))
        return text[:3]

    @capability
    def pay(self, amount: Decimal, share: float = 1.0, on: datetime.date | None = None) -> bool:
        self.calls.append(("pay", str(amount), share, on))
        return amount > 5

    @capability(side_effects=False)
    def assess(self, i: int) -> Item:
        return item(i)

    @capability(requires=["outputs.assess.kind !== 'used' && outputs.assess.n < 4"])
    def sell(self, i: int) -> None:
        self.calls.append(("sell", i))


CONTRACTS = {name: member.contract for name, member in vars(Shop).items() if hasattr(member, "contract")}


class ToolError(Exception):
    pass


class Fields(dict):
    def __getattribute__(self, name):
        return dict.__getitem__(self, name) if dict.__contains__(self, name) else dict.__getattribute__(self, name)


def as_script_value(value):
    if isinstance(value, BaseModel | dict):
        return Fields((key, as_script_value(part)) for key, part in dict(value).items())
    return list(map(as_script_value, value)) if isinstance(value, list) else value


def under_cpython(source):
    """The calls made, and whether the script ran to its end."""
    shop = Shop()

    def serve(name):
        def tool(*arguments, **keywords):
            try:
                return as_script_value(getattr(shop, name)(*arguments, **keywords))
            except FatalError as error:
                raise ToolError(str(error)) from None

        return tool

    def one(items):
        [only] = items
        return only

    names = {name: getattr(datetime, name) for name in ("date", "datetime", "time", "timedelta", "timezone")}
    names |= {"Counter": collections.Counter, "defaultdict": collections.defaultdict, "Decimal": Decimal}
    names |= {
        "json": json,
        "math": math,
        "re": re,
        "one": one,
        "exit": sys.exit,  # The built-in one closes standard input.
        "ToolError": ToolError,
        "print": lambda *_, **__: None,
    }
    try:
        exec(source, names | {name: serve(name) for name in CONTRACTS} | {"facts": as_script_value(FACTS)})
    except SystemExit as leaving:
        return shop.calls, not leaving.code
    except Exception:
        return shop.calls, False
    return shop.calls, True


def compiled(source):
    return compile_source(source, CONTRACTS, context=Context(facts=FACTS))


def run_all(plan_sets, **options):
    """For each plan, the calls made and the run's result. One runtime serves them all, as its sandbox takes time."""
    shop = Shop()

    async def main():
        results = []
        async with Runtime(tools=shop, store=None) as runtime:
            for plans in plan_sets:
                shop.calls = []
                result = await runtime.run(plans, context={"facts": FACTS}, again=True, **options)
                results.append((shop.calls, result))
        return results

    return asyncio.run(main())


def ran(source, **options):
    return run_all([compiled(source)], **options)[0]
