"""Commands that make, check and display plans."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import acm_planner
import acm_runtime
import acm_schemas
from acm_planner import views
from acm_planner.cli import options, values
from acm_planner.cli.options import Place, PlanOptions, given
from acm_planner.cli.output import Exit, Output, Reply, checked_target, write_file
from acm_planner.cli.runs import next_commands
from acm_planner.cli.scripts import deliver
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError

if TYPE_CHECKING:
    from acm_schemas.documents import Context, PlanSet

Format = Literal["text", "mermaid", "dot", "html"]

_FORMATS_BY_SUFFIX: dict[str, Format] = {
    ".html": "html",
    ".htm": "html",
    ".mmd": "mermaid",
    ".dot": "dot",
    ".gv": "dot",
}
_PICTURE_SUFFIXES = (".svg", ".png", ".jpg", ".jpeg", ".pdf")


def plan(
    out: Output,
    goal: options.Goal,
    planning: PlanOptions,
    context: options.Context = None,
    capabilities: options.Capabilities = None,
    tools: options.Tools = None,
    param: Annotated[
        list[str] | None, Option("--param", metavar="NAME:TYPE", help="A value to be given at run time. Repeatable.")
    ] = None,
    target: options.Target = None,
) -> Reply:
    """Compile a goal into a plan file.

    No tool is called. Without -o, a terminal shows the plan and a pipe receives the file.

    \b
    Example:
      acm plan "Refund the order" --tools tools.py --param orderId:string -o plan.json
    """
    from acm_planner.solving.outcome import shortfalls
    from acm_schemas.reading import as_context

    if not capabilities and not tools:
        raise values.wrong_call("There is nothing to plan with.", "Give --tools FILE or --capabilities FILE.")
    target = checked_target(target, goal, context, *capabilities or (), *tools or ())
    facts = as_context(context)  # Once, as it may be a pipe.
    sources = given(context=facts, capabilities=capabilities, tools=tools)
    params = values.declared_params(param or ())
    with views.Progress() as on_event:
        plans = acm_planner.plan(
            values.goal_source(goal), params=params, on_event=on_event, **sources, **planning.keywords()
        )
    return deliver(out, plans, target, shortfalls(plans, plans.chosen) or _checker_warnings(plans, facts))


def validate(
    out: Output,
    file: Annotated[Path, Argument(metavar="FILE", help="A plan file, a script, or a bundle.")],
    context: options.Context = None,
    capabilities: options.Capabilities = None,
    tools: options.Tools = None,
    policy: Annotated[
        Path | None, Option("--policy", metavar="FILE", help="A policy sheet, to check against the contracts.")
    ] = None,
) -> Reply:
    """Find what would go wrong, before anything runs.

    \b
    Example:
      acm validate plan.json --context context.yaml --tools tools.py --policy policy.yaml
    """
    from acm_schemas.system.blocking import wait_for

    contracts: list[Any] = list(capabilities or ())
    if tools:
        from acm_runtime.tools import read_contracts

        contracts += wait_for(read_contracts(tools))
    report = acm_schemas.validate(file, context=context, capabilities=contracts or None)
    faults = [*report.diagnostics, *(_policy_faults(policy, file, contracts) if policy and report.valid else ())]
    valid = not any(fault.severity == "error" for fault in faults)
    out.say(f"{file}{f' with {policy}' if policy else ''} is {'valid' if valid else 'not valid'}.")
    return Reply(report.to_dict() | {"valid": valid}, Exit.DONE if valid else Exit.FAILED, faults)


def show(
    out: Output,
    source: Annotated[
        str,
        Argument(metavar="FILE|RUN|BUNDLE", help="A plan file, a script, a preview, a run's id or key, or a bundle."),
    ],
    place: Place,
    format: Annotated[
        Format | None, Option("--format", help="By default text, or what the suffix of the -o file implies.")
    ] = None,
    target: options.Target = None,
    plan: options.PlanId = None,
    context: options.Context = None,
    public_key: options.PublicKey = None,
    tools: options.Tools = None,
    capabilities: options.Capabilities = None,
) -> Reply:
    """Display a plan or a run as text, Mermaid, DOT or HTML.

    \b
    Example:
      acm show plan.json
      acm show plan.json --format html -o plan.html
    """
    from acm_planner.solving.scripts import compiled
    from acm_planner.views.formats import render, render_preview, text_sheet
    from acm_planner.views.subjects import find_preview, find_subject

    target = checked_target(target, source, context, public_key, *capabilities or (), *tools or ())
    format = format or _format_for(target)
    if preview := find_preview(source):
        return _deliver_view(out, render_preview(preview, format), format, target, [])
    runtime, found = acm_runtime.Runtime(**place.keywords()), compiled(source, tools, capabilities, context)
    flags = [] if "://" in str(place.store) else place.flags()  # A page must not hold a password.
    subject = find_subject(found, runtime, plan=plan, context=context, public_key=public_key, flags=flags)
    if format == "text" and not target and not out.as_json:
        out.print(text_sheet(subject))
        result = subject.record and subject.record.result
        commands = next_commands(result, place) if result and result.waiting and not Path(source).exists() else []
        return Reply(diagnostics=subject.warnings, next_commands=commands)
    return _deliver_view(out, render(subject, format), format, target, subject.warnings)


def _deliver_view(out: Output, view: str, format: Format, target: Path | None, warnings: list[Diagnostic]) -> Reply:
    if target:
        write_file(target, view)
        out.say(f"Wrote {target}.")
    else:
        out.document(view)
    data = {"format": format, "file": target and str(target), "content": None if target else view}
    return Reply(data, diagnostics=warnings)


def diff(
    out: Output,
    a: Annotated[str, Argument(metavar="A", help="A plan file, a script, a context, a run's id or a bundle.")],
    b: Annotated[str, Argument(metavar="B", help="Another of the same kind.")],
    store: options.Store = options.DEFAULT_STORE,
    tools: options.Tools = None,
    capabilities: options.Capabilities = None,
    context: options.Context = None,
) -> Reply:
    """Compare two plans, contexts or runs.

    \b
    Example:
      acm diff reviewed.json plan.json
    """
    from acm_planner.views.differences import diff_sheet

    found = views.diff(a, b, store=store, tools=tools, capabilities=capabilities, context=context)
    out.print(diff_sheet(found))
    return Reply(found.to_dict())


def _checker_warnings(plans: "PlanSet", context: "Context") -> list[Diagnostic]:
    """What every run of the chosen plan would be told, while there is still time to plan again."""
    report = acm_schemas.validate(plans, context=context)
    chosen = f"plans[{plans.plans.index(plans.chosen)}]"
    return [fault for fault in report.diagnostics if fault.severity == "warning" and fault.path.startswith(chosen)]


def _policy_faults(policy: Path, plan_file: Path, sources: list[Any]) -> list[Diagnostic]:
    from acm_runtime.policy import as_policy
    from acm_schemas.reading import as_catalogue, as_plan_set

    contracts = (as_catalogue(sources) if sources else as_plan_set(plan_file)).capabilities
    try:
        return as_policy(policy).check(contracts)
    except UsageError:
        raise
    except AcmError as error:
        return list(error.diagnostics)


def _format_for(target: Path | None) -> Format:
    suffix = target.suffix.lower() if target else ""
    if suffix in _PICTURE_SUFFIXES:
        hint = f"Write a .html page, or a .dot file and then `dot -T{suffix[1:]}`."
        raise values.wrong_call(f"A {suffix} file cannot be written.", hint)
    return _FORMATS_BY_SUFFIX.get(suffix, "text")
