"""Commands for a first look."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import acm_planner
from acm_planner.cli import serving
from acm_planner.cli.output import Exit, Output, Reply


def demo(
    out: Output,
    directory: Annotated[
        Path | None, Argument(metavar="[DIR]", help="Keep the demo's files and pages here. By default none is kept.")
    ] = None,
    serve: Annotated[bool, Option("--serve", help="Open the inbox, with something waiting.")] = False,
    port: serving.Port = serving.DEFAULT_PORT,
) -> Reply:
    """Plan, run and audit an example, with no model or server.

    \b
    Example:
      acm demo
      acm demo refunds
      acm demo --serve
    """
    if serve:
        return _serve_demo(out, directory, port)
    outcome = acm_planner.demo(directory, file=sys.stderr if out.as_json else out.stream)
    return Reply(outcome.to_dict(), Exit.DONE if outcome.ok else Exit.FAILED)


def _serve_demo(out: Output, directory: Path | None, port: int) -> Reply:
    serving.require_serve_extra()
    from acm_planner.examples.inbox import busy_shop
    from acm_planner.server.serving import Settings

    with busy_shop(directory) as (dispatcher, plans):
        return serving.serve_until_stopped(
            out, dispatcher, Settings(port=port, plans=plans), browse=out.stream.isatty()
        )


def init(out: Output, directory: Annotated[Path, Argument(metavar="DIR", help="The folder to fill.")]) -> Reply:
    """Write a starter project, with tools, a script and a goal.

    No file is ever overwritten.

    \b
    Example:
      acm init my-project
    """
    from acm_planner.examples.projects import FIRST_COMMANDS

    files = acm_planner.init(directory)
    out.say(f"The project in {directory.resolve()} has {', '.join(file.name for file in files)}.")
    enter = [] if directory.samefile(".") else [("Go there:", ["cd", str(directory)])]
    return Reply({"files": [str(file) for file in files]}, next_commands=[*enter, *FIRST_COMMANDS])


def version(out: Output) -> Reply:
    from importlib import metadata

    number = metadata.version("acm-planner")
    out.document(f"acm {number}\n")
    return Reply({"version": number})
