"""Commands for a first look."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

import acm_planner
from acm_planner.cli.output import Exit, Output, Reply


def demo(
    out: Output,
    directory: Annotated[
        Path | None, Argument(metavar="[DIR]", help="Keep the demo's files and pages here. By default none is kept.")
    ] = None,
) -> Reply:
    """Plan, run and audit an example, with no model or server.

    \b
    Example:
      acm demo
      acm demo refunds
    """
    outcome = acm_planner.demo(directory, file=sys.stderr if out.as_json else out.stream)
    return Reply(outcome.to_dict(), Exit.DONE if outcome.ok else Exit.FAILED)


def init(out: Output, directory: Annotated[Path, Argument(metavar="DIR", help="The folder to fill.")]) -> Reply:
    """Write a starter project, with tools, a goal and a script.

    No file is ever overwritten.

    \b
    Example:
      acm init my-project
    """
    from acm_planner.examples.projects import FIRST_STEPS

    files = acm_planner.init(directory)
    out.say(f"{directory} holds {', '.join(file.name for file in files)}.")
    enter = [] if directory.samefile(".") else [("Go there:", ["cd", str(directory)])]
    return Reply({"files": [str(file) for file in files]}, next_steps=[*enter, *FIRST_STEPS])


def version(out: Output) -> Reply:
    from importlib import metadata

    number = metadata.version("acm-planner")
    out.document(f"acm {number}\n")
    return Reply({"version": number})
