"""Plans, runs and faults as people see them: in a terminal, as Mermaid or DOT, and as one HTML page."""

from typing import TYPE_CHECKING

from acm_schemas.lazy import lazy_exports

if TYPE_CHECKING:
    from acm_planner.views.differences import Change, Diff, diff
    from acm_planner.views.formats import show
    from acm_planner.views.progress import Progress
    from acm_planner.views.reports import print_diagnostics, print_result
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "differences": ["Change", "Diff", "diff"],
            "formats": ["show"],
            "progress": ["Progress"],
            "reports": ["print_diagnostics", "print_result"],
        },
    )

__all__ = ["Change", "Diff", "Progress", "diff", "print_diagnostics", "print_result", "show"]
