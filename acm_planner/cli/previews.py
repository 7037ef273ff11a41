"""The command that shows a run's writes before any is made."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import acm_runtime
from acm_planner.cli import options, values
from acm_planner.cli.options import given
from acm_planner.cli.output import Exit, Output, Reply, checked_target, write_file

if TYPE_CHECKING:
    from acm_schemas.documents.previews import Preview


def preview(
    out: Output,
    plan_file: options.PlanFile,
    tools: options.NeededTools,
    answering: options.RunModel,
    context: options.Context = None,
    param: options.Values = None,
    plan: options.PlanId = None,
    policy: options.Policy = None,
    concurrency: options.Concurrency = None,
    target: options.Target = None,
    in_full: Annotated[bool, Option("--all", help="List each write, however many there are.")] = False,
    html: Annotated[Path | None, Option("--html", metavar="FILE", help="Also write the preview as a page.")] = None,
) -> Reply:
    """See the exact writes that a run would make. Only reads are called.

    \b
    Example:
      acm preview script.py --tools tools.py --context context.yaml -o preview.json
    """
    from acm_planner.solving.scripts import read_plans
    from acm_planner.views.page.preview_parts import preview_page
    from acm_planner.views.preview_text import preview_sheet
    from acm_schemas.reading import dump

    if target and not html and Path(target).suffix.lower() in (".html", ".htm"):  # As with `acm show -o`.
        html, target = Path(target), None
    target = checked_target(target, plan_file, context, policy, *tools)
    page = checked_target(html, plan_file, context, policy, *tools)
    if html and (page is None or (target and page.resolve() == target.resolve())):
        raise values.wrong_call("The page needs a file of its own.", "Give one, as in --html preview.html.")
    facts = values.read_context(context)
    plans, warnings = read_plans(plan_file, tools, None, facts)
    keywords = given(context=facts, plan=plan, policy=policy, concurrency=concurrency) | answering.keywords()
    seen = acm_runtime.preview(plans, tools=tools, params=values.params_for(plans, plan, param), **keywords)
    if target:
        write_file(target, dump(seen))
    out.print(preview_sheet(seen, in_full=in_full).gap())
    if page:
        write_file(page, preview_page(seen, in_full=in_full))
        out.say(f"Wrote {page}.")
    code = _exit_code(seen)
    can_be_approved = code != Exit.FAILED or bool(seen.writes)
    if target or can_be_approved:
        out.say(f"Wrote {target}." if target else "Not saved: add -o preview.json to approve it.")
    flags = given(context=context, plan=plan, policy=policy, approved=target)
    pairs = [*(("tools", source) for source in tools), *(("param", word) for word in param or ()), *flags.items()]
    run = ["acm", "run", str(plan_file), *(word for flag, value in pairs for word in (f"--{flag}", str(value)))]
    remark = "To approve these writes, and make them:" if seen.writes else "To run it, holding any write:"
    commands = [(remark, run + answering.flags())] if target and can_be_approved else []
    return Reply(_reply(seen, target), code, warnings, commands)


def _reply(seen: "Preview", target: Path | None) -> dict[str, object]:
    return seen.without_salt().to_dict() | {"file": target and str(target)}


def _exit_code(seen: "Preview") -> Exit:
    if any(gap.code == "run-fails" for gap in seen.gaps):
        return Exit.FAILED
    return Exit.DONE if seen.complete else Exit.DEGRADED
