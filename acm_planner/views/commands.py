"""Commands for a person to copy."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence

from acm_planner.views.sheet import Sheet


def steps_sheet(steps: Iterable[tuple[str, Sequence[str]]]) -> Sheet:
    """Each command on a line of its own, under its remark if it has one."""
    sheet = Sheet()
    for remark, words in steps:
        if remark:
            sheet.field("", remark)
        sheet.line("  ", (subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words), "command"))
    return sheet
