"""The public surface as a set of facts. `python -m tests.project.surface` records new ones, and drops none."""

import ast
import dataclasses
import enum
import importlib
import inspect
import sys
import typing
from functools import cached_property
from pathlib import Path

import typer
from pydantic import BaseModel

from acm_planner.cli.app import build_app

RECORD = Path(__file__).resolve().parents[2] / "fixtures" / "surface.txt"
PACKAGES = [
    "acm_planner",
    "acm_planner.domains",
    "acm_planner.hiplan",
    "acm_planner.llm",
    "acm_planner.search",
    "acm_planner.views",
    "acm_runtime",
    "acm_runtime.policy",
    "acm_schemas",
    "acm_schemas.expressions",
]


def recorded():
    return set(RECORD.read_text(encoding="utf-8").splitlines()) if RECORD.exists() else set()


def broken(released, facts):
    """The released facts that no longer hold. To need fewer arguments than before breaks nobody."""
    needs = dict(needed(fact) for fact in facts if " needs [" in fact)

    def is_relaxed(fact):
        subject, before = needed(fact)
        return subject in needs and needs[subject] <= before

    return sorted(fact for fact in released - facts if not (" needs [" in fact and is_relaxed(fact)))


def needed(fact):
    subject, _, names = fact.partition(" needs ")
    return subject, set(ast.literal_eval(names))


def current():
    facts = set(command_facts())
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            facts |= {f"{package.__name__}.{name}", *object_facts(f"{package.__name__}.{name}", getattr(package, name))}
    return facts


def command_facts():
    for name, command in typer.main.get_command(build_app(output=None)).commands.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        yield f"acm {name} needs {[p.opts[0] for p in command.params if p.required]}"
        yield from (f"acm {name} argument {position}: {p.name}" for position, p in enumerate(arguments))
        for option in (p for p in command.params if p not in arguments):
            kind = "switch" if option.is_flag else "repeats" if option.multiple else "value"
            yield from (f"acm {name} {flag} ({kind})" for flag in option.opts)


def object_facts(name, thing):
    if inspect.isfunction(thing):
        yield from call_facts(name, thing)
    if not inspect.isclass(thing):
        return
    if issubclass(thing, BaseModel):
        yield f"{name} needs {[field for field, info in thing.model_fields.items() if info.is_required()]}"
        yield from (f"{name}.{field} as {info.alias}" for field, info in thing.model_fields.items())
    elif inspect.isfunction(thing.__init__) and not issubclass(thing, enum.Enum) and not is_protocol(thing):
        yield from call_facts(name, thing.__init__)
    if dataclasses.is_dataclass(thing):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(thing) if not field.name.startswith("_"))
    yield from member_facts(name, thing)


def member_facts(name, thing):
    for base in (base for base in thing.__mro__ if base.__module__.startswith("acm_")):
        for member in (member for member in vars(base) if not member.startswith(("_", "model_"))):
            if isinstance(value := getattr(thing, member, None), property | cached_property):
                yield f"{name}.{member}"
            elif inspect.isfunction(value) or inspect.ismethod(value):
                yield from call_facts(f"{name}.{member}", value)


def is_protocol(kind):
    return typing.Protocol in kind.__bases__


def call_facts(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    needed = [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    yield f"{name}() {'is async and ' * inspect.iscoroutinefunction(function)}needs {needed}"
    for position, p in enumerate(parameters):
        if p.kind == p.VAR_KEYWORD:
            options = typing.get_args(p.annotation)[:1] if typing.get_origin(p.annotation) is typing.Unpack else ()
            yield from (f"{name}({key}=)" for typed in options for key in getattr(typed, "__annotations__", ()))
        else:
            plain = isinstance(p.default, str | int | float | None)
            place = "" if p.kind == p.KEYWORD_ONLY else f" at {position}"
            yield f"{name}({p.name}={repr(p.default) if plain else ''}){place}"


if __name__ == "__main__":
    if gone := broken(recorded(), current()):
        sys.exit("These were released, and must stay:\n" + "\n".join(sorted(gone)))
    RECORD.write_text("".join(f"{fact}\n" for fact in sorted(recorded() | current())), encoding="utf-8")
