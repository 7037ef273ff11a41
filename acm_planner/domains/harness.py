"""Runs one test file and writes what passed. It is run as a script, in the process that holds the code under test."""

import json
import runpy
import sys
import traceback
import unittest
from collections.abc import Callable, Iterator
from inspect import iscoroutine
from pathlib import Path
from typing import Any


def cases_in(namespace: dict[str, Any]) -> Iterator[tuple[str, unittest.TestCase]]:
    """`test_*` functions, and the `test_*` methods of `Test*` and unittest classes."""
    for name, value in namespace.items():
        if isinstance(value, type) and (issubclass(value, unittest.TestCase) or name.startswith("Test")):
            for method in filter(lambda each: each.startswith("test"), dir(value)):
                is_case = issubclass(value, unittest.TestCase)
                yield f"{name}.{method}", value(method) if is_case else as_case(getattr(value(), method))
        elif name.startswith("test") and callable(value):
            yield name, as_case(value)


def as_case(function: Callable[[], object]) -> unittest.TestCase:
    def call() -> None:
        if iscoroutine(result := function()):
            import asyncio

            asyncio.run(result)

    return unittest.FunctionTestCase(call)


def outcomes(file: str) -> dict[str, str | None]:
    """Each test's failure, or None. A file with no tests in it is one test, of its top-level assertions."""
    try:
        cases = list(cases_in(runpy.run_path(file)))
    except (Exception, SystemExit):
        return {file: traceback.format_exc(limit=-2)}
    found: dict[str, str | None] = {}
    for name, case in cases:
        result = unittest.TestSuite([case]).run(unittest.TestResult())
        found[f"{file}::{name}"] = next((text for _, text in result.failures + result.errors), None)
    return found or {file: None}


if __name__ == "__main__":
    sys.path.insert(0, str(Path.cwd()))
    Path(sys.argv[2]).write_text(json.dumps(outcomes(sys.argv[1])), encoding="utf-8")
