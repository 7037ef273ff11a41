import builtins

import pytest

from acm_runtime.sandbox import Sandbox, Snippet
from acm_schemas.checks import check_plan
from acm_schemas.compute import EXCEPTIONS, MODULES, PREDEFINED, assigned_names, faults, free_names
from acm_schemas.documents import Compute, Plan


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("class Late(Exception): pass", "unsupported"),
        ("def f(): yield 1", "unsupported"),
        ("with x: pass", "unsupported"),
        ("row.name = 1", "unsupported"),
        ("x.__dict__", "unsupported"),
        ("from math import *", "unsupported"),
        ("f = lambda: any((y := x) for x in [1])", "unsupported"),
        ("import os", "unknown-module"),
        ("from random import choice", "unknown-module"),
        ("from decimal import getcontext", "unknown-member"),
        ("math.flor(1)", "unknown-member"),
        ("datetime.now()", "clock"),
        ("_acm_run = 1", "reserved-name"),
        ("x = (", "syntax"),
        ("break", "syntax"),
        ("x = " + "-" * 200 + "1", "too-deep"),
        ("max(" + "1, " * 300 + ")", "too-large"),
    ],
)
def test_a_fault_has_its_code_and_line(code, expected):
    assert [(fault.line, fault.code) for fault in faults(f"ok = 1\n{code}")] == [(2, expected)]


def test_faults_come_all_at_once_with_remedies():
    found = faults("import os\nx = math.flor(1)")
    assert [(fault.line, fault.column) for fault in found] == [(1, 1), (2, 5)]
    assert found[1].hint == "Did you mean floor?"


def test_a_variable_may_have_a_modules_name():
    assert faults("for re in rows: re.subject") == faults("collections.append(1)", {"collections"}) == []
    sandbox = Sandbox()
    sandbox.run(Snippet(Compute(code="timezone = 'UTC'"), {}))
    assert sandbox.run(Snippet(Compute(code="x = timezone.lower()", gives=["x"]), {})).gives == {"x": "utc"}


@pytest.mark.parametrize(
    ("code", "free", "assigned"),
    [
        ("a = b; c = a", "b", "a c"),
        ("a += 1", "a", "a"),
        ("if c: a = 1\nb = a", "a c", "a b"),
        ("if c: a = 1\nelse: a = 2\nb = a", "c", "a b"),
        ("ys = [x + k for x in xs if (z := x)]", "k xs", "ys z"),
        ("def f(p):\n global n\n n = q = p + r", "r", "f n"),
        ("try: import json as j\nexcept ValueError as e: e", "ValueError", "e j"),
        ("del a, b[0]", "a b", "a"),
    ],
)
def test_names(code, free, assigned):
    assert (sorted(free_names(code)), sorted(assigned_names(code))) == (free.split(), assigned.split())


def test_exceptions_have_pythons_bases():
    for name in EXCEPTIONS.keys() & vars(builtins).keys():
        assert EXCEPTIONS[name] == tuple(
            base.__name__ for base in getattr(builtins, name).__mro__ if base.__name__ in EXCEPTIONS
        )


def test_the_sandbox_has_every_name_of_the_dialect():
    imports = [f"from {module} import {', '.join(members)}" for module, members in MODULES.items()]
    assert Sandbox().run(Snippet(Compute(code="\n".join([*PREDEFINED, *imports])), {})).gives == {}


def test_the_sandbox_has_no_other_built_in():
    others = [name for name in vars(builtins) if name not in PREDEFINED and name[0] != "_"]
    tries = [f"try: {name}; found.append({name!r})\nexcept NameError: pass" for name in others]
    outcome = Sandbox().run(Snippet(Compute(code="\n".join(["found = []", *tries]), gives=["found"]), {}))
    assert sorted(outcome.gives["found"]) == ["False", "None", "True"]


def test_the_checker_knows_a_variable_that_has_a_modules_name():
    def codes(first):
        tasks = [{"id": "a", "compute": {"code": first}}, {"id": "b", "compute": {"code": "collections.append(1)"}}]
        plan = Plan.model_validate({"id": "p", "tasks": tasks, "edges": [{"from": "a", "to": "b"}]})
        return [found.code for found in check_plan(plan, {}) if found.severity == "error"]

    assert (codes("collections = []"), codes("other = []")) == ([], ["unknown-member"])
