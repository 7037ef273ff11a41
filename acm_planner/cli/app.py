"""The entry point: whatever happens, one reply and an exit code, and never a traceback."""

import inspect
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import is_dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, NoReturn, TextIO

import typer
from typer.core import TyperGroup

from acm_planner.cli import (
    agents,
    audit,
    decisions,
    housekeeping,
    plans,
    previews,
    runs,
    scripts,
    serving,
    solving,
    starting,
    values,
)
from acm_planner.cli.output import Exit, Output, Reply, claim_stdout, discard_unwritten, terse_logs, without_passwords
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError
from acm_schemas.system.collector import allow_collector_pauses, collect_seldom
from acm_schemas.system.sigterm import treat_sigterm_as_ctrl_c

Command = Callable[..., Reply]

COMMANDS_BY_JOB: dict[str, dict[str, Command]] = {
    "Start here": {
        "demo": starting.demo,
        "init": starting.init,
        "preview": previews.preview,
        "run": runs.run,
        "show": plans.show,
    },
    "Write a plan": {
        "tools": scripts.list_tools,
        "compile": scripts.compile_script,
        "plan": plans.plan,
        "solve": solving.solve,
    },
    "Check a plan": {
        "validate": plans.validate,
        "simulate": runs.simulate,
        "diff": plans.diff,
    },
    "Decide for a run that waits": {
        "approve": decisions.approve,
        "reject": decisions.reject,
        "answer": decisions.answer,
        "signal": decisions.signal,
        "settle": decisions.settle,
    },
    "Manage runs": {
        "runs": housekeeping.list_runs,
        "resume": runs.resume,
        "retry": runs.retry,
        "cancel": runs.cancel,
        "purge": housekeeping.purge,
        "gc": housekeeping.gc,
    },
    "Audit": {
        "replay": audit.replay,
        "export": housekeeping.export,
        "keygen": audit.keygen,
    },
    "Serve": {
        "mcp": agents.mcp,
        "serve": serving.serve,
        "user": serving.user,
        "worker": serving.worker,
    },
}
COMMANDS = {name: command for commands in COMMANDS_BY_JOB.values() for name, command in commands.items()}

# A refused command still prints the keys that its callers read.
_NO_RUN: dict[str, Any] = dict.fromkeys(["runId", "planId", "status", "bundle", "goalMet"])
_NO_RUN |= {"reused": False, "outputs": {}, "waiting": [], "tasks": {}}
_KEYS_ON_FAILURE: dict[str, dict[str, Any]] = {
    "validate": {"valid": False},
    "preview": {"complete": False, "writes": []},
    "replay": {"verified": False, "unverified": []},
    **dict.fromkeys(["run", "resume", "retry", "simulate", "solve", "cancel"], _NO_RUN),
}

_EPILOG = """\b
Example:
  acm demo
  acm init my-project

\b
Exit codes:
  0 done   1 refused or failed   2 wrong call or unreadable file
  3 degraded   4 waiting for a person, an event or a time
"""
_SETTINGS: dict[str, Any] = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
_JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]


class _GroupedByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for job, names in COMMANDS_BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(100)) for name in names])


def main() -> NoReturn:
    allow_collector_pauses()
    collect_seldom()
    if "worker" not in sys.argv[1:2]:  # For a worker SIGTERM is the ordinary end, which it handles itself.
        treat_sigterm_as_ctrl_c()
    stdout = claim_stdout()
    code = execute(sys.argv[1:], stdout)
    for stream in (stdout, sys.stdout, sys.stderr):
        discard_unwritten(stream)
    sys.exit(code)


def execute(arguments: Sequence[str], stdout: TextIO) -> int:
    """Carry out one call of `acm`. Only the reply goes to `stdout`; what a tool prints goes to standard error."""
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    output = Output(stdout, arguments, as_json="--json" in options)
    name = next((word for word in options if not word.startswith("-")), None)
    reply = _attempt(lambda: _dispatch(arguments, name, output))
    if reply is None:
        return Exit.DONE
    try:
        output.finish(reply, _KEYS_ON_FAILURE.get(name or "", {}))
    except UsageError as error:
        with suppress(OSError):
            print(error, file=sys.stderr)
        return Exit.WRONG_CALL
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    return reply.code


def build_app(output: Output, only: str | None = None) -> typer.Typer:
    """Building a command's options takes time, so a call builds `only` its own."""
    app = typer.Typer(
        cls=_GroupedByJob,
        add_completion=False,
        rich_markup_mode=None,  # Rich's rendering of help costs more than all the rest of the start.
        context_settings=_SETTINGS,
        epilog=_EPILOG,
    )

    @app.callback(invoke_without_command=True, no_args_is_help=True)
    def acm(
        context: typer.Context,
        version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
        as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
    ) -> Reply | None:
        """Compile a script or a goal into a plan, see its writes before they are made, and run it with an audit."""
        if context.invoked_subcommand is None and not version:
            context.fail("Missing command.")
        return None if context.invoked_subcommand else starting.version(output)

    for name, command in COMMANDS.items():
        if only in (None, name):
            app.command(name, context_settings=_SETTINGS)(_for_typer(command, output))
        else:
            app.command(name, help=command.__doc__)(lambda: None)
    return app


def _dispatch(arguments: Sequence[str], name: str | None, output: Output) -> Reply | None:
    command: Any = typer.main.get_command(build_app(output, only=name or ""))
    program, words = "acm", list(arguments) or ["--help"]
    if words[0] in COMMANDS:  # To read the options of `acm` itself, typer would load pydantic, even for help.
        command, program, words = command.commands[name], f"acm {name}", words[1:]
        takes_no_argument = name in ("worker", "serve", "tools") or "--due" in words
        if takes_no_argument or (words and not words[0].startswith("-")):  # Or else `--tools F PLAN` would be misread.
            words = values.with_flag_repeated(words, "--tools")
    try:
        with redirect_stdout(output.stream):
            outcome = command.main(words, prog_name=program, standalone_mode=False)
    except typer.TyperException as error:
        message = without_passwords(error.format_message().replace("Value error, ", ""))
        advice = _stray_word_advice(message, words) if "extra argument" in message else ""
        raise values.wrong_call(message, f"{advice}Run `{program} --help`.") from None
    if outcome == Exit.INTERRUPTED:
        raise KeyboardInterrupt
    return outcome if isinstance(outcome, Reply) else None


def _stray_word_advice(message: str, words: Sequence[str]) -> str:
    if any(flag == "--param" and {"=", ":"}.isdisjoint(word) for flag, word in pairwise(words)):
        return "A parameter is one word, as in --param NAME=VALUE. "
    if message.rstrip(").").endswith((".py", ".yaml", ".yml", ".json")):
        return "Put a flag before the file, as in --tools FILE. "
    return "Put a text of several words in quotes. "


def _for_typer(command: Command, output: Output) -> Callable[..., Reply | None]:
    """`command` less its first argument, with `--json`, and with each dataclass of options spread into flags."""
    _, *declared = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in declared if is_dataclass(each.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    spread = [each for each in declared if each.name not in groups]
    spread += [member for group in members.values() for member in group.values()]
    spread.append(inspect.Parameter("as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_JsonFlag))

    def call(*, as_json: bool, **given: Any) -> Reply | None:
        output.as_json = as_json or output.as_json
        for name, group in groups.items():
            given[name] = group(**{member: given.pop(member) for member in members[name]})
        with redirect_stdout(sys.stderr), terse_logs():
            return _attempt(lambda: command(output, **given))

    signature = inspect.Signature([each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in spread])
    vars(call)["__signature__"] = signature
    call.__annotations__ = {each.name: each.annotation for each in spread}
    call.__doc__ = command.__doc__
    return call


def _attempt(work: Callable[[], Reply | None]) -> Reply | None:
    try:
        return work()
    except AcmError as error:
        code = Exit.WRONG_CALL if isinstance(error, UsageError) else Exit.FAILED
        return Reply(code=code, diagnostics=error.diagnostics)
    except KeyboardInterrupt:
        hint = "If a run had begun, it is kept: `acm runs` lists it, and `acm resume` takes it up again."
        return Reply(code=Exit.INTERRUPTED, diagnostics=[Diagnostic("interrupted", "Interrupted.", hint)])
    except (Exception, SystemExit) as error:
        if os.environ.get("ACM_TRACEBACK"):
            traceback.print_exc()
        return Reply(code=Exit.FAILED, diagnostics=[_unexpected(error)])


def _unexpected(error: BaseException) -> Diagnostic:
    if isinstance(error, OSError) and error.strerror:
        file = None if error.filename is None else str(error.filename)
        return Diagnostic(
            "system-error", f"{error.strerror}.", "Check the path, its permissions and the disk.", file=file
        )
    frame = traceback.extract_tb(error.__traceback__)[-1]
    message = (
        f"Internal error: {type(error).__name__}: {str(error)[:300]} (at {Path(frame.filename).name}:{frame.lineno})"
    )
    return Diagnostic("internal-error", message, "Please report it. With ACM_TRACEBACK=1 set, more is printed.")
