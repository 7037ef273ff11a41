"""The public `compile_script`: the compiler, with contracts read from tools as well."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from acm_schemas.diagnostics import Diagnostic, UsageError, kind_in_words
from acm_schemas.documents import Capability, PlanSet
from acm_schemas.reading import ContextSource, as_catalogue, as_context, as_goal, as_plan_set
from acm_schemas.reading.entry import PathLike
from acm_schemas.reading.scripts import compile_file, is_script
from acm_schemas.reading.text import read_bytes
from acm_schemas.system.blocking import wait_for

if TYPE_CHECKING:
    from acm_planner.planning.entry import GoalSource
    from acm_runtime.tools import ToolSource

Other = TypeVar("Other")
ScriptSource = str | bytes | os.PathLike[str]


def compile_script(
    source: ScriptSource,
    *,
    tools: "ToolSource | None" = None,
    capabilities: Any = None,
    context: ContextSource = None,
    goal: "GoalSource | None" = None,
) -> PlanSet:
    """Compile a Python script, given as text or as a `Path`, into a plan file. Raises `AcmError` with every fault.

    `tools` and `capabilities` are as for `plan`, and no tool is called. The goal is by default the script's docstring.
    """
    return compile_text_or_file(source, contracts_of(tools, capabilities), context, goal)[0]


def compile_text_or_file(
    source: ScriptSource, contracts: list[Capability], context: ContextSource, goal: "GoalSource | None" = None
) -> tuple[PlanSet, list[Diagnostic]]:
    from acm_planner import compiler  # Showing a plan file should not pay for loading it.

    if not isinstance(source, str | bytes | os.PathLike):
        raise UsageError.of("wrong-call", f"The script is {kind_in_words(source)}.", "Give its text, or a Path.")
    if isinstance(source, str) and re.fullmatch(r"[\w ./\\:~-]{1,1000}\.py", source):
        message = f"{source!r} looks like a file's name, but text is taken as the script itself."
        raise UsageError.of("wrong-call", message, f"Give Path({source!r}).")
    text, file = (source, None) if isinstance(source, str | bytes) else (read_bytes(Path(source)), os.fspath(source))
    stated = None if goal is None else as_goal(goal)
    return compiler.compile_with_warnings(text, contracts, context=as_context(context), goal=stated, file=file)


def compiled(source: Other, tools: "ToolSource | None", capabilities: Any, context: ContextSource) -> Other | PlanSet:
    """The plan file of a script's path. Anything else is given back."""
    return read_plans(source, tools, capabilities, context)[0] if is_script(source) else source


def read_plans(
    file: PathLike, tools: "ToolSource | None", capabilities: Any, context: ContextSource
) -> tuple[PlanSet, list[Diagnostic]]:
    """A plan file as it is, or a script compiled, with the compiler's warnings."""
    if not is_script(file):
        return as_plan_set(file), []
    return compile_file(file, contracts_of(tools, capabilities) if tools or capabilities else None, context)


def contracts_of(tools: "ToolSource | None", capabilities: Any) -> list[Capability]:
    given = capabilities if isinstance(capabilities, list) else [] if capabilities is None else [capabilities]
    if tools is not None:
        from acm_runtime.tools import read_contracts

        given = [*given, *wait_for(read_contracts(tools))]
    return as_catalogue(given).capabilities
