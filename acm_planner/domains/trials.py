"""Running the user's tests on a candidate, in a new folder and a process of its own. It is not a sandbox."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from acm_schemas.diagnostics import UsageError

_HARNESS = Path(__file__).with_name("harness.py")
_INHERITED = ("PATH", "PYTHONPATH", "LANG", "HOME", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR")
_FAILURE_LENGTH = 1500


@dataclass(frozen=True, slots=True)
class Trial:
    """`failures` gives the end of each failed test's output, by its name."""

    passed: int
    failures: dict[str, str]


def run_tests(
    files: Mapping[str, str], tests: Sequence[str], command: Sequence[str] | None, timeout_sec: float
) -> Trial:
    """Run each of `tests`, with `command` where there is one; then a file passes when the command exits with 0."""
    outcomes: dict[str, str | None] = {}
    with TemporaryDirectory(prefix="acm-code-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
        for number, test in enumerate(tests):
            report = folder / f".report-{number}.json"
            arguments = [*command, test] if command else [sys.executable, "-P", str(_HARNESS), test, str(report)]
            failure = _run(arguments, folder, timeout_sec)
            if command or failure:
                outcomes[test] = failure
            elif report.exists():
                outcomes |= json.loads(report.read_bytes())
            else:
                outcomes[test] = "The process ended before its tests did."
    failures = {
        test: text.replace(f"{folder}{os.sep}", "")[-_FAILURE_LENGTH:] for test, text in outcomes.items() if text
    }
    return Trial(len(outcomes) - len(failures), failures)


def _run(arguments: Sequence[str], folder: Path, timeout_sec: float) -> str | None:
    """Why the command failed, or None. It sees few variables, since its output may go to a model."""
    variables = {name: os.environ[name] for name in _INHERITED if name in os.environ} | {"PYTHONHASHSEED": "0"}
    with TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                arguments,
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            message = f"The test command {arguments[0]!r} cannot be started: {error.strerror}."
            raise UsageError.of("bad-test-command", message, "Give a program on PATH, or its full path.") from None
        try:
            status = process.wait(timeout_sec)
        except subprocess.TimeoutExpired:
            return f"The tests did not finish within {timeout_sec:g} s."
        finally:
            _end(process)
        output.seek(max(0, output.seek(0, os.SEEK_END) - _FAILURE_LENGTH))
        return f"{output.read().decode(errors='replace')}Exit status {status}." if status else None


def _end(process: "subprocess.Popen[bytes]") -> None:
    """End the process, and on POSIX whatever it started."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
