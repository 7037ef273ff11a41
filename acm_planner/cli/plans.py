"""Commands that make, check and display plans."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import acm_planner
import acm_runtime
import acm_schemas
from acm_planner import views
from acm_planner.cli import options, values
from acm_planner.cli.options import Place, PlanOptions, given
from acm_planner.cli.output import Exit, Output, Reply, checked_target, write_file

Format = Literal["text", "mermaid", "dot", "html"]

_FORMATS_BY_SUFFIX: dict[str, Format] = {
    ".html": "html",
    ".htm": "html",
    ".mmd": "mermaid",
    ".dot": "dot",
    ".gv": "dot",
}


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
    from acm_planner.views.plan_text import plan_sheet
    from acm_planner.views.subjects import Subject
    from acm_schemas.canonical import digest
    from acm_schemas.reading import dump

    if not capabilities and not tools:
        raise values.wrong_call("There is nothing to plan with.", "Give --tools FILE or --capabilities FILE.")
    target = checked_target(target, goal, context, *capabilities or (), *tools or ())
    sources = given(context=context, capabilities=capabilities, tools=tools)
    params = values.declared_params(param or ())
    with views.Progress() as on_event:
        plans = acm_planner.plan(
            values.goal_source(goal), params=params, on_event=on_event, **sources, **planning.keywords()
        )
    if target:
        write_file(target, dump(plans))
    warnings = shortfalls(plans, plans.chosen)
    if target or out.stream.isatty():
        out.print(plan_sheet(Subject(plans, plans.chosen)))
        out.say(f"Wrote {target}." if target else "Not saved: add -o plan.json to keep it.")
    else:
        out.document(dump(plans))
    document = plans.to_dict()
    data = {"planId": plans.chosen.id, "degraded": plans.chosen.degraded, "digest": digest(document)}
    data |= {"file": target and str(target), "planSet": document}
    return Reply(data, Exit.DEGRADED if plans.chosen.degraded else Exit.DONE, warnings)


def validate(
    out: Output,
    file: Annotated[Path, Argument(metavar="FILE", help="A plan file, or a bundle.")],
    context: options.Context = None,
    capabilities: options.Capabilities = None,
    tools: options.Tools = None,
) -> Reply:
    """Find what would go wrong, before anything runs.

    \b
    Example:
      acm validate plan.json --context context.yaml --tools tools.py
    """
    from acm_schemas.blocking import wait_for

    contracts: list[Any] = list(capabilities or ())
    if tools:
        from acm_runtime.tools import read_contracts

        contracts += wait_for(read_contracts(tools))
    report = acm_schemas.validate(file, context=context, capabilities=contracts or None)
    out.say(f"{file} is {'valid' if report.valid else 'not valid'}.")
    return Reply(report.to_dict(), Exit.DONE if report.valid else Exit.FAILED, report.diagnostics)


def show(
    out: Output,
    source: Annotated[str, Argument(metavar="FILE|RUN|BUNDLE", help="A plan file, a run's id or a bundle.")],
    place: Place,
    format: Annotated[
        Format | None, Option("--format", help="By default text, or what the suffix of the -o file implies.")
    ] = None,
    target: options.Target = None,
    plan: options.PlanId = None,
    context: options.Context = None,
    public_key: options.PublicKey = None,
) -> Reply:
    """Display a plan or a run as text, Mermaid, DOT or HTML.

    \b
    Example:
      acm show plan.json
      acm show plan.json --format html -o plan.html
    """
    from acm_planner.views.formats import render, text_sheet
    from acm_planner.views.subjects import find_subject

    target = checked_target(target, source, context, public_key)
    runtime = acm_runtime.Runtime(**place.keywords())
    subject = find_subject(source, runtime, plan=plan, context=context, public_key=public_key)
    format = format or _FORMATS_BY_SUFFIX.get(target.suffix.lower() if target else "", "text")
    if format == "text" and not target and not out.as_json:
        out.print(text_sheet(subject))
        return Reply(diagnostics=subject.warnings)
    view = render(subject, format)
    if target:
        write_file(target, view)
        out.say(f"Wrote {target}.")
    else:
        out.document(view)
    data = {"format": format, "file": target and str(target), "content": None if target else view}
    return Reply(data, diagnostics=subject.warnings)


def diff(
    out: Output,
    a: Annotated[str, Argument(metavar="A", help="A plan file, a context, a run's id or a bundle.")],
    b: Annotated[str, Argument(metavar="B", help="Another of the same kind.")],
    store: options.Store = options.DEFAULT_STORE,
) -> Reply:
    """Compare two plans, contexts or runs.

    \b
    Example:
      acm diff reviewed.json plan.json
    """
    from acm_planner.views.differences import diff_sheet

    found = views.diff(a, b, store=store)
    out.print(diff_sheet(found))
    return Reply(found.to_dict())
