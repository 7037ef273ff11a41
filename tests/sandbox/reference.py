"""Runs a piece of code under CPython and in a sandbox, to compare what comes of it."""

import ast
import collections
import datetime
import decimal
import json
import math
import re
import warnings

from acm_runtime.sandbox import Input, Sandbox, Snippet
from acm_schemas.documents import Compute

PAGE = {"items": [{"id": 2, "name": "Bo", "tags": ["a"]}, {"id": 1, "name": "Al", "tags": []}], "next": None}
ROW = {"id": 7, "_id": "x", "name": "Al", "date": "today", "count": 3, "title": "Dr", "inner": {"a": 1}}


class ToolError(Exception):
    pass


class Record(dict):
    def __getattribute__(self, name):
        return self[name] if name in self else super().__getattribute__(name)


def as_records(value):
    if isinstance(value, dict):
        return Record({key: as_records(item) for key, item in value.items()})
    return [as_records(item) for item in value] if isinstance(value, list) else value


def showing_last(code):
    """The code, with the `repr` of its closing expression as `shown`."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(code)
    if not isinstance(tree.body[-1], ast.Expr):
        return f"{code}\nshown = None"
    last = tree.body.pop()
    return f"{ast.unparse(tree)}\nshown = repr(({ast.get_source_segment(code, last)}))"


def in_cpython(code):
    names = {name: getattr(datetime, name) for name in ("date", "time", "datetime", "timedelta", "timezone")}
    names |= {module.__name__: module for module in (collections, decimal, json, math, re)}
    names |= {"Decimal": decimal.Decimal, "Counter": collections.Counter, "defaultdict": collections.defaultdict}
    names |= {"ToolError": ToolError, "page": as_records(PAGE), "row": as_records(ROW)}
    try:
        with warnings.catch_warnings(action="ignore"):
            exec(showing_last(code), names)
    except Exception as error:
        return type(error).__name__, str(error)
    return names["shown"]


def in_sandbox(code, sandbox=None):
    compute = Compute(code=showing_last(code), gives=["shown"])
    outcome = (sandbox or Sandbox()).run(Snippet(compute, {"page": Input(PAGE), "row": Input(ROW)}))
    if outcome.raised:
        return outcome.raised.types[0], outcome.raised.message
    return outcome.limit or outcome.gives["shown"]


def cases_in(path):
    """A case is a line, with the lines after it that begin with `... `."""
    text = path.read_text(encoding="utf-8")
    return [case.replace("\n... ", "\n") for case in re.split(r"\n(?!\.\.\. )", text) if case and case[0] != "#"]
