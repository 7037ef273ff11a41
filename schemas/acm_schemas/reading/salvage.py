"""What is left of a faulty document, so that its faults do not hide the ones that a checker would find."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from acm_schemas.diagnostics import AcmError, Diagnostic, Segments, path_segments
from acm_schemas.documents import Body, Document, Plan, PlanSet
from acm_schemas.reading.places import Fields, Items, Place, Placed, place_of, value_at

# Without one of these, a task, an edge or a plan means something else.
_STRUCTURAL = {"id", "capability", "input", "join", "forEach", "from", "to", "guard", "onError", "edges", "parameters"}
_STRUCTURAL |= {"block", "compute", "break", "continue", "tasks", "test", "while", "handlers", "else", "finally"}
# Faults that may be nothing more than the absence of such a field.
_CONSEQUENCES = {
    *("missing-argument", "unknown-name", "unknown-parameter", "unused-parameter", "no-effect", "not-an-ancestor"),
    *("never-runs", "may-be-skipped", "missing-supplier", "unrelated-supplier", "requires-unguarded", "requires-false"),
    *("bad-block", "bad-jump", "not-visible", "unknown-variable", "skipped-join"),
}


@dataclass
class Damage:
    """Mends a tree, and remembers the values that it `made_up` and the objects that are `altered` in meaning.

    Only our own copies are changed, never the caller's data.
    """

    altered: set[Place]
    made_up: set[Place] = field(default_factory=set)

    def rename(self, tree: Placed, segments: Segments, meant: str) -> None:
        if isinstance(holder := value_at(tree.value, segments[:-1]), Fields):
            holder.offer(meant, *holder.take(str(segments[-1])))

    def drop(self, tree: Placed, segments: Segments, *, matters: bool = False) -> None:
        """Remove a field, or else the list that an item is in."""
        while segments and isinstance(segments[-1], int):
            segments = segments[:-1]
        if segments and isinstance(holder := value_at(tree.value, segments[:-1]), Fields):
            holder.take(str(segments[-1]))
            if matters or segments[-1] in _STRUCTURAL:
                self.altered.add(holder.place)

    def stand_in(self, tree: Placed, segments: Segments, value: Any) -> None:
        holder = value_at(tree.value, segments[:-1])
        if segments and type(holder) in (Fields, Items):
            self.made_up.add(place_of(tree, segments))
            if segments[-1] in _STRUCTURAL:
                self.altered.add(place_of(tree, segments[:-1]))
            holder[segments[-1]] = value


class FaultyDocument(AcmError):
    """`salvaged` is the document with its faults mended or cut out. It is for checking, never for running."""

    salvaged: Document | None = None
    damage: tuple[Placed, Damage] | None = None

    def independent(self, faults: Iterable[Diagnostic]) -> list[Diagnostic]:
        """Of the faults found in a salvaged plan file, those that do not come from the mending."""
        if self.damage is None or not isinstance(self.salvaged, PlanSet):
            return list(faults)
        tree, damage = self.damage
        altered = damage.altered | _targets(self.salvaged, tree, damage.altered)

        def follows(fault: Diagnostic) -> bool:
            segments = path_segments(fault.path)
            around = {place_of(tree, segments[:end]) for end in range(1, len(segments) + 1)}
            return bool(around & damage.made_up or (fault.code in _CONSEQUENCES and around & altered))

        return [fault for fault in faults if not follows(fault)]


def _targets(plan_set: PlanSet, tree: Placed, altered: set[Place]) -> set[Place]:
    """The tasks that altered edges lead to."""
    found: set[Place] = set()
    for number, plan in enumerate(plan_set.plans if altered else ()):
        for path, body in _bodies(plan, ("plans", number)):
            edges = enumerate(body.edges)
            names = {edge.target for at, edge in edges if place_of(tree, (*path, "edges", at)) in altered}
            positions = (at for at, task in enumerate(body.tasks) if task.id in names)
            found.update(place_of(tree, (*path, "tasks", at)) for at in positions)
    return found


def _bodies(body: Plan | Body, path: Segments) -> Iterator[tuple[Segments, Plan | Body]]:
    yield path, body
    for position, task in enumerate(body.tasks):
        for segments, inner in task.block.bodies() if task.block else ():
            yield from _bodies(inner, (*path, "tasks", position, "block", *segments))
