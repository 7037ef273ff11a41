"""A script where a plan is expected. The compiler lies above this package, so it is looked up by name when needed."""

import os
import re
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeGuard

from acm_schemas.diagnostics import Diagnostic, UsageError
from acm_schemas.documents import PlanSet
from acm_schemas.reading.entry import ContextSource, PathLike, as_catalogue, as_context
from acm_schemas.reading.text import read_bytes

_COMPILER = "acm_planner.compiler:compile_with_warnings"
_PYTHON_FENCE = re.compile(rb"^[ \t]*(```|~~~)+ *py", re.MULTILINE | re.IGNORECASE)


def is_script(source: object) -> TypeGuard[PathLike]:
    """Whether this is the path of a Python file, or of a Markdown file with Python in it."""
    if not isinstance(source, str | os.PathLike):
        return False
    path = Path(source)
    if path.suffix.lower() == ".md" and os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises for a long name.
        return bool(_PYTHON_FENCE.search(read_bytes(path).replace(b"\0", b"")))
    return path.suffix.lower() == ".py"


def compile_file(script: PathLike, capabilities: Any, context: ContextSource) -> tuple[PlanSet, list[Diagnostic]]:
    """The plan file and the compiler's warnings. Errors are raised."""
    source = read_bytes(Path(script))
    if capabilities is None:
        message = "This is Python code, and a script is compiled against its tools."
        hint = "Give --tools or --capabilities; in Python, `tools=` or `capabilities=`."
        raise UsageError.of("wrong-document", message, hint, file=str(script))
    contracts = as_catalogue(capabilities).capabilities
    compiled: tuple[PlanSet, list[Diagnostic]] = resolve_name(_COMPILER)(
        source, contracts, context=as_context(context), file=str(script)
    )
    return compiled
