"""The example projects as files in a user's folder."""

import os
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

from acm_schemas.diagnostics import Diagnostic, UsageError

# A script is no module of this package, so its file has an ending that linters pass over.
_FILES = ("tools.py", "script.py.in", "context.yaml", "policy.yaml", "goal.yaml")

_SOURCES = ["--tools", "tools.py", "--context", "context.yaml"]
_SCRIPT = ["script.py", *_SOURCES, "--policy", "policy.yaml", "--param", 'claimIds=["C2", "C3"]']
FIRST_COMMANDS = [
    ("See what script.py would write, with nothing changed:", ["acm", "preview", *_SCRIPT, "-o", "preview.json"]),
    ("Approve those writes, and make them:", ["acm", "run", *_SCRIPT, "--approved", "preview.json"]),
    (
        "Or have a plan made from the words in goal.yaml:",
        ["acm", "plan", "goal.yaml", *_SOURCES, "--param", "claimId:string", "-o", "plan.json"],
    ),
    (
        "Run that for a large claim, which waits and prints the commands that approve it:",
        ["acm", "run", "plan.json", *_SOURCES, "--policy", "policy.yaml", "--param", "claimId=C2"],
    ),
]


def init(directory: str | os.PathLike[str]) -> list[Path]:
    """Write a starter project that pays expense claims, and return its files. No file is overwritten."""
    return write_new(Path(directory), project_files("starter"))


def project_files(name: str) -> dict[str, bytes]:
    folder = resources.files("acm_planner.examples") / name
    return {file.removesuffix(".in"): (folder / file).read_bytes() for file in _FILES}


def write_new(directory: Path, files: Mapping[str, bytes]) -> list[Path]:
    """Write the files that are absent. If one is there with other contents, nothing is written."""
    contents = {directory / name: data for name, data in files.items()}
    try:
        if clashes := [path for path, data in contents.items() if _holds_other(path, data)]:
            hint = "Choose an empty folder, or move the file away."
            raise UsageError(Diagnostic("file-exists", f"{path} exists and would be lost.", hint) for path in clashes)
        directory.mkdir(parents=True, exist_ok=True)
        for path, data in contents.items():
            if not path.exists():
                with path.open("xb") as file:
                    file.write(data)
    except OSError as error:
        message = f"{error.filename or directory} cannot be written: {error.strerror}."
        raise UsageError.of("unwritable-output", message, "Choose another folder.") from None
    return list(contents)


def _holds_other(path: Path, data: bytes) -> bool:
    return os.path.lexists(path) and not (path.is_file() and path.read_bytes() == data)
