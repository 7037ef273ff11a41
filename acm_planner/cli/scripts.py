"""Commands for writing scripts, and the compiling that other commands do first."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from acm_planner.cli import options, values
from acm_planner.cli.output import Exit, Output, Reply, checked_target, write_file

if TYPE_CHECKING:
    from acm_runtime.results import RunResult
    from acm_schemas.diagnostics import Diagnostic
    from acm_schemas.documents import Capability, PlanSet


def compile_script(
    out: Output,
    script: Annotated[Path, Argument(metavar="SCRIPT", help="A Python script. It is never run as it is.")],
    tools: options.Tools = None,
    capabilities: options.Capabilities = None,
    context: options.Context = None,
    goal: Annotated[
        str | None, Option("--goal", metavar="GOAL", help="A goal file, or words. By default, the docstring.")
    ] = None,
    target: options.Target = None,
) -> Reply:
    """Compile a Python script into a plan file.

    No tool is called. Without -o, a terminal shows the plan and a pipe receives the file.

    \b
    Example:
      acm compile script.py --tools tools.py --context context.yaml -o plan.json
    """
    from acm_planner.solving.outcome import shortfalls
    from acm_planner.solving.scripts import compile_text_or_file

    target = checked_target(target, script, goal, context, *capabilities or (), *tools or ())
    contracts = _needed(tools, capabilities)
    plans, warnings = compile_text_or_file(script, contracts, context, goal and values.goal_source(goal))
    return deliver(out, plans, target, [*shortfalls(plans, plans.chosen), *warnings])


def list_tools(
    out: Output,
    tools: options.Tools = None,
    capabilities: options.Capabilities = None,
    language: Annotated[bool, Option("--language", help="Begin with the language in brief, as comments.")] = False,
) -> Reply:
    """Print the tools as Python stubs, as a script sees them.

    With --json, print their contracts.

    \b
    Example:
      acm tools --tools tools.py
    """
    from acm_planner.compiler.language import language_in_brief
    from acm_planner.compiler.stubs import stubs

    contracts = _needed(tools, capabilities)
    brief = "".join(f"# {line}".rstrip() + "\n" for line in language_in_brief().splitlines())
    out.document(f"{brief}\n{stubs(contracts)}" if language else stubs(contracts))
    return Reply({"capabilities": [contract.to_dict() for contract in contracts]})


def deliver(out: Output, plans: "PlanSet", target: Path | None, warnings: list["Diagnostic"]) -> Reply:
    """The reply of a command that makes a plan file."""
    from acm_planner.views.plan_text import plan_sheet
    from acm_planner.views.subjects import Subject
    from acm_schemas.canonical import digest
    from acm_schemas.reading import dump

    if target:
        write_file(target, dump(plans))
    if target or out.stream.isatty():
        out.print(plan_sheet(Subject(plans, plans.chosen)))
        out.say(f"Wrote {target}." if target else "Not saved: add -o plan.json to keep it.")
    else:
        out.document(dump(plans))
    document = plans.to_dict()
    data = {"planId": plans.chosen.id, "degraded": plans.chosen.degraded, "digest": digest(document)}
    data |= {"file": target and str(target), "planSet": document}
    return Reply(data, Exit.DEGRADED if plans.chosen.degraded else Exit.DONE, warnings)


def at_lines(result: "RunResult", plans: "PlanSet", file: Path, warnings: list["Diagnostic"]) -> "RunResult":
    """The result with the compiler's warnings, and the script's text for each fault that names a line of it."""
    from acm_schemas.reading.scripts import is_script

    lines = str(plans.chosen.metadata.get("source", "")).split("\n")
    known = {(warning.code, warning.message) for warning in warnings}
    faults = [fault for fault in result.diagnostics if (fault.code, fault.message) not in known]
    for position, fault in enumerate(faults):
        if fault.file is None and fault.line and fault.line <= len(lines) and (text := lines[fault.line - 1]):
            column, name = len(text) - len(text.lstrip()) + 1, str(file) if is_script(file) else "script"
            faults[position] = replace(fault, file=name, column=fault.column or column, excerpt=text)
    return replace(result, diagnostics=[*warnings, *faults])


def _needed(tools: list[str] | None, capabilities: list[Path] | None) -> list["Capability"]:
    from acm_planner.solving.scripts import contracts_of

    if not capabilities and not tools:
        raise values.wrong_call("No tools are named.", "Give --tools FILE or --capabilities FILE.")
    return contracts_of(tools, capabilities)
