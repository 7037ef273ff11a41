"""Programs as tools: argument lists, with no shell."""

import asyncio
import json
import os
import re
import shutil
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from acm_runtime.calls import FatalError, RetryableError, TaskContext
from acm_runtime.tools.failures import CallError
from acm_runtime.tools.running import tell_of_program
from acm_runtime.tools.templates import FileScope, as_text, inputs_read
from acm_schemas.diagnostics import Diagnostic, child_path
from acm_schemas.tool_files import CommandTool

TEXT_OUTPUT_SCHEMA = {
    "type": "object",
    "properties": {"stdout": {"type": "string"}, "stderr": {"type": "string"}, "exitCode": {"type": "integer"}},
    "required": ["stdout", "stderr", "exitCode"],
}

# A program sees no other variable unless its file names it, so every secret that it can print is known to us.
_INHERITED = re.compile(
    r"HOME|LANG|LC_\w+|LOGNAME|PATH|SHELL|TERM|TMPDIR|TZ|USER"
    r"|(LOCAL)?APPDATA|COMSPEC|HOMEDRIVE|HOMEPATH|PATHEXT|SYSTEMDRIVE|SYSTEMROOT|TE?MP|USERNAME|USERPROFILE|WINDIR"
)
_INTERPRETER = re.compile(r"(ba|da|k|z|fi)?sh|python[\d.]*|node|perl|ruby|pwsh|powershell|cmd")
_SCRIPT_FLAG = re.compile(r"-[a-zA-Z]*c|-e|--eval|-Command|/[cC]")
_GRACE_SEC = 1


def find_program(name: str, folder: Path, env: Mapping[str, str]) -> str | None:
    """On the PATH, or else beside our interpreter, where pip puts the programs of an environment not activated."""
    if PurePath(name).name != name:
        return shutil.which(str(folder / name))
    found = shutil.which(name, path=env.get("PATH")) or shutil.which(name, path=Path(sys.executable).parent)
    return found and str(Path(found).absolute())


class Program:
    def __init__(self, spec: CommandTool, scope: FileScope) -> None:
        self.spec = spec
        self.templates = spec.model_dump(include={"command", "stdin", "env", "cwd"}, exclude_none=True)
        self._scope = scope

    def faults(self, path: str, *, has_env: bool) -> Iterator[Diagnostic]:
        words = [as_text(word) for word in self.spec.command]
        if inputs_read(words[0]):
            message, hint = "An input could choose the program.", "Name the program, and pass the input as an argument."
            yield Diagnostic("input-as-code", message, hint, child_path(path, "command", 0))
        if _INTERPRETER.fullmatch(PurePath(words[0]).name.removesuffix(".exe")):
            for index, word in enumerate(words[1:-1], 1):
                if _SCRIPT_FLAG.fullmatch(word) and inputs_read(words[index + 1]):
                    hint = "Pass it after the script as an argument of its own, or in `env`."
                    place = child_path(path, "command", index + 1)
                    yield Diagnostic("input-as-code", "An input would be run as part of a script.", hint, place)
                if not word.startswith("-"):
                    break

    async def call(self, task_input: dict[str, Any], context: TaskContext) -> Any:
        stdin = None if self.spec.stdin is None else as_text(self._scope.fill(self.spec.stdin, task_input)).encode()
        process = await self._start(task_input, context, stdin is not None)
        try:
            await tell_of_program(process.pid)
            stdout, stderr = await process.communicate(stdin)
        except asyncio.CancelledError:
            await _end(process)
            raise
        return self._result(await process.wait(), stdout.decode(errors="replace"), stderr.decode(errors="replace"))

    async def _start(self, task_input: dict[str, Any], context: TaskContext, has_stdin: bool) -> Process:
        name, *arguments = self._arguments(task_input)
        env = {key: value for key, value in os.environ.items() if _INHERITED.fullmatch(key)}
        env |= {"ACM_IDEMPOTENCY_KEY": context.idempotency_key} | self._scope.fill_texts(self.spec.env, task_input)
        folder = self._scope.folder / as_text(self._scope.fill(self.spec.cwd or ".", task_input))
        try:
            if (program := find_program(name, folder, env)) is None:
                raise FatalError(f"The program {self.spec.command[0]!r} was not found, or cannot be executed.")
            if program.lower().endswith((".bat", ".cmd")) and inputs_read(self.spec.command):
                raise FatalError("Windows hands a batch file's arguments to a shell. Pass inputs to it in `env`.")
            return await asyncio.create_subprocess_exec(
                program,
                *arguments,
                stdin=PIPE if has_stdin else DEVNULL,
                stdout=PIPE,
                stderr=PIPE,
                env=env,
                cwd=folder,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            message = f"The program {self.spec.command[0]!r} could not be started: {error}"
            raise FatalError(self._scope.secrets.redact(message)) from None

    def _arguments(self, task_input: dict[str, Any]) -> list[str]:
        """A list gives one argument for each of its items."""
        arguments: list[str] = []
        dashes_are_data = self.spec.allow_dashes
        for template in self.spec.command:
            value = self._scope.fill(template, task_input)
            guarded = not dashes_are_data and inputs_read(template) and not str(template).startswith("-")
            for item in value if isinstance(value, list) else [value]:
                if item is None:
                    raise FatalError(f"The argument {template} has no value. To leave it out, end it with `?? []`.")
                if guarded and isinstance(item, str) and item.startswith("-"):
                    raise FatalError(
                        f"The argument {template} starts with a dash, so the program could take it for an option. "
                        "Put '--' before it, or set allowDashes."
                    )
                arguments.append(as_text(item))
            dashes_are_data = dashes_are_data or template == "--"
        return arguments

    def _result(self, code: int, stdout: str, stderr: str) -> Any:
        codes, name, secrets = self.spec.exit_codes, self.spec.command[0], self._scope.secrets
        if code not in codes.ok:
            kind = RetryableError if code in codes.retryable else FatalError if code in codes.fatal else CallError
            ending = f"was ended by signal {-code}" if code < 0 else f"exited with {code}"
            raise kind(f"{name} {ending}. {secrets.excerpt(stderr.strip() or stdout, from_end=True)}".strip())
        if self.spec.output == "text":
            return {"stdout": stdout, "stderr": stderr, "exitCode": code}
        try:
            return json.loads(stdout)
        except ValueError as error:
            raise CallError(f"{name} succeeded, but its output is not JSON: {error}") from None


async def _end(process: Process) -> None:
    """End the program and whatever it started: politely at first, so that it can release its locks."""
    try:
        _signal(process, force=False)
        with suppress(TimeoutError):
            await asyncio.wait_for(process.communicate(), _GRACE_SEC)
    finally:
        _signal(process, force=True)
    with suppress(TimeoutError):
        await asyncio.wait_for(process.communicate(), _GRACE_SEC)


def _signal(process: Process, *, force: bool) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL if force else signal.SIGTERM)
