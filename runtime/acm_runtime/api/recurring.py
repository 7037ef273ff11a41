"""Telling a caller that their job has been done before, and was not done again."""

import logging

from acm_runtime.results import RunSummary
from acm_schemas.diagnostics import Diagnostic


def not_run_again(earlier: RunSummary, *, has_own_key: bool, is_watched: bool) -> Diagnostic:
    """It is logged too if the caller neither chose a key nor watches the events, as they may read only the status."""
    same = f"the key {earlier.key!r}" if has_own_key else "the same goal or plan, context and parameters"
    message = (
        f"The job was not run again, and no tool was called. This is the result of {earlier.run_id}, "
        f"which began at {earlier.started} with {same}."
    )
    hint = "Give each run of a recurring job its own key, such as --key nightly-$(date +%F), or key= in Python."
    if not has_own_key:
        hint += " To repeat it just now, use --again, or again=True."
    warning = Diagnostic("not-run-again", message, hint, severity="warning")
    if not (has_own_key or is_watched):
        logging.getLogger("acm_runtime").warning("%s", warning)
    return warning
