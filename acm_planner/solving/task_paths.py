"""A run names each instance of a task by a path, such as `t3[17].t2` for `t2` in round 17 of the loop `t3`."""

import re
from collections.abc import Collection

from acm_runtime.machine.program import UNDO

LAST_INDEX = re.compile(r"\[\d+\]$")


def task_id_of(path: str, ids: Collection[str]) -> str:
    """`t2` for `t3[17].t2`, for its item `t3[17].t2[4]`, and for the undoing of either."""
    for form in (path, whole := LAST_INDEX.sub("", path.removesuffix(UNDO))):
        if form in ids:
            return form
    return whole.rpartition(".")[2]
