"""Ready-made search environments. Each takes your own data, and `.search()` runs MCTS with options that suit it."""

from typing import TYPE_CHECKING

from acm_schemas.lazy import lazy_exports

if TYPE_CHECKING:
    from acm_planner.domains.code import Code, EditRequest, prompt_editor
    from acm_planner.domains.expedition import Expedition
    from acm_planner.domains.grids.puzzle import GridPuzzle, solve_grids
    from acm_planner.domains.narrative import Narrative
    from acm_planner.domains.planning import Planning
    from acm_planner.domains.tool_selection import ToolSelection, select_tools
    from acm_planner.domains.workflow import Workflow
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "code": ["Code", "EditRequest", "prompt_editor"],
            "expedition": ["Expedition"],
            "grids.puzzle": ["GridPuzzle", "solve_grids"],
            "narrative": ["Narrative"],
            "planning": ["Planning"],
            "tool_selection": ["ToolSelection", "select_tools"],
            "workflow": ["Workflow"],
        },
    )

__all__ = [
    "Code",
    "EditRequest",
    "Expedition",
    "GridPuzzle",
    "Narrative",
    "Planning",
    "ToolSelection",
    "Workflow",
    "prompt_editor",
    "select_tools",
    "solve_grids",
]
