"""The modules that code can import, and the constructors that it calls."""

import collections
import copy
import datetime
import decimal
import functools
import itertools
import json
import math
import re
import statistics
from typing import Any

from acm_runtime.sandbox.prelude.records import ABSENT, Module, new_exception
from acm_runtime.sandbox.prelude.tables import MEMBERS

NATIVE: dict[str, Any] = {
    "collections": collections,
    "copy": copy,
    "datetime": datetime,
    "decimal": decimal,
    "functools": functools,
    "itertools": itertools,
    "json": json,
    "math": math,
    "re": re,
    "statistics": statistics,
}
MODULES = {
    name: Module(name, {key: getattr(NATIVE.get(name), key, ABSENT) for key in keys}) for name, keys in MEMBERS.items()
}


def constructor(kind: Any) -> Any:
    if isinstance(kind, type) and issubclass(kind, BaseException):
        return functools.partial(new_exception, kind)
    return kind
