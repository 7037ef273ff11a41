"""Where a plan gives the results that the goal's acceptance names."""

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.catalogue.fields import Path, accessor
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.parsing.words import Bag, content_stems
from acm_schemas.documents import Plan

_ENOUGH = 0.5


def place_of(result: str, profile: Profile) -> Path | None:
    """The field of a capability's output that is this result, or the empty path if the whole output is."""
    words = content_stems(result)
    fields = (field for field in profile.outputs if field.within is None)
    scored = [(Bag((*f.gist, *f.owner)).share(words) * (1 + Bag(words).share(f.stems)) / 2, f.path) for f in fields]
    score, path = max([*scored, (0.9 * profile.purpose_bag.share(words), ())], key=lambda pair: pair[0])
    return path if score > _ENOUGH else None


def template_for(result: str, plan: Plan, analysis: Analysis) -> str | None:
    """It gives null in a run that skips the task."""
    for task in reversed(plan.tasks):
        profile = analysis.index.profiles.get(task.capability)
        if profile and (path := place_of(result, profile)) is not None:
            segments = ("?." + accessor("", (key,)).removeprefix(".") for key in (() if task.for_each else path))
            return f"${{{accessor('outputs', (task.id,))}{''.join(segments)} ?? null}}"
    return None
