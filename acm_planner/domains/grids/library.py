"""The transforms that a grid search chooses from, by name."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

from acm_planner.domains.grids import content, geometry
from acm_planner.domains.grids.geometry import Grid, Move, arrange, flip_across, flip_down, rotate_half, same

Shape = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Transform:
    """`reshape` gives the result's height and width from the grid's, where those alone decide it."""

    apply: Move
    reshape: Callable[[int, int], Shape] | None = None


_Entries = Iterator[tuple[str, Transform]]
_ENDS = ((0, "commonest"), (-1, "rarest"))
_EXTREMES = ((max, "largest"), (min, "smallest"))


def standard_transforms(output_shape: Shape | None) -> dict[str, Transform]:
    """The plainest come first. With `output_shape`, which every output has, corners of that size can be cut."""
    return dict([*_turns(), *_copies(), *_crops(), *_cuts(output_shape), *_overlays(), *_repaints()])


def _scaled(apply: Move, down: int = 1, across: int = 1) -> Transform:
    return Transform(apply, lambda height, width: (height * down, width * across))


def _divided(apply: Move, down: int, across: int) -> Transform:
    return Transform(apply, lambda height, width: (height // down, width // across))


def _turns() -> _Entries:
    for move in (flip_across, flip_down, rotate_half):
        yield move.__name__, _scaled(move)
    for move in (geometry.rotate_right, geometry.rotate_left, geometry.transpose, geometry.anti_transpose):
        yield move.__name__, Transform(move, lambda height, width: (width, height))
    for name, down, across in (("down", 1, 0), ("up", -1, 0), ("right", 0, 1), ("left", 0, -1)):
        yield f"roll_{name}", _scaled(partial(geometry.roll, down=down, across=across))


def _copies() -> _Entries:
    layouts: dict[str, list[list[Move]]] = {
        "mirror_right": [[same, flip_across]],
        "mirror_left": [[flip_across, same]],
        "mirror_down": [[same], [flip_down]],
        "mirror_up": [[flip_down], [same]],
        "mirror_both": [[same, flip_across], [flip_down, rotate_half]],
        "pinwheel": [[same, geometry.rotate_right], [geometry.rotate_left, rotate_half]],
    }
    for down, across in ((1, 2), (2, 1), (2, 2), (1, 3), (3, 1), (3, 3)):
        layouts[f"tile_{down}x{across}"] = [[same] * across] * down
    for name, layout in layouts.items():
        yield name, _scaled(partial(arrange, layout=layout), len(layout), len(layout[0]))
    for down, across in ((2, 2), (3, 3), (4, 4), (1, 2), (2, 1)):
        yield f"enlarge_{down}x{across}", _scaled(partial(geometry.enlarge, down=down, across=across), down, across)
    for name, filled in (("filled", True), ("empty", False)):
        yield (
            f"self_tile_{name}",
            Transform(partial(content.self_tile, where_filled=filled), lambda h, w: (h * h, w * w)),
        )
    yield "enlarge_by_colours", Transform(content.enlarge_by_colours)
    yield "extend_border", Transform(geometry.extend_border, lambda height, width: (height + 2, width + 2))


def _cuts(output_shape: Shape | None) -> _Entries:
    for down, across in ((1, 2), (2, 1), (2, 2), (1, 3), (3, 1), (3, 3)):
        for bottom, right in product((False, True)[:down], (False, True)[:across]):
            cut = partial(geometry.part, down=down, across=across, bottom=bottom, right=right)
            yield f"{_side(bottom, right)}_of_{down}x{across}", _divided(cut, down, across)
    for factor in (2, 3):
        yield f"shrink_{factor}", Transform(partial(geometry.shrink, factor=factor))
    yield "trim_border", Transform(geometry.trim_border, lambda height, width: (height - 2, width - 2))
    if output_shape:
        height, width = output_shape
        for bottom, right in product((False, True), repeat=2):
            cut = partial(geometry.corner, height=height, width=width, bottom=bottom, right=right)
            yield f"{_side(bottom, right)}_corner", Transform(cut, lambda *_: (height, width))


def _side(bottom: bool, right: bool) -> str:
    return f"{'bottom' if bottom else 'top'}_{'right' if right else 'left'}"


def _crops() -> _Entries:
    yield "crop", Transform(content.crop)
    yield "crop_background", Transform(content.crop_background)
    for place, name in _ENDS:
        yield f"crop_{name}_colour", Transform(partial(content.crop_colour, place=place))
    for (pick, name), (joined, kind) in product(_EXTREMES, ((True, "object"), (False, "patch"))):
        crop = partial(content.crop_object, pick=pick, diagonal=joined, by_colour=not joined)
        yield f"crop_{name}_{kind}", Transform(crop)
    for move in (content.drop_repeats, content.drop_empty, content.drop_lines, content.one_period):
        yield move.__name__, Transform(partial(geometry.both_ways, move=move))
    yield "drop_repeated_rows", Transform(content.drop_repeats)
    yield "drop_repeated_columns", Transform(partial(geometry.sideways, move=content.drop_repeats))
    likenesses = {"pattern": same, "shape": content.silhouette, "symmetry": content.is_symmetric}
    for pieces, (name, likeness) in product((content.objects, content.panels), likenesses.items()):
        yield (
            f"odd_{name}_of_{pieces.__name__}",
            _chosen(pieces, partial(content.odd_one_out, likeness=likeness, pick=min)),
        )
    for pieces in (content.objects, content.panels):
        yield f"commonest_of_{pieces.__name__}", _chosen(pieces, partial(content.odd_one_out, likeness=same, pick=max))
    for pick, name in _EXTREMES:
        fullest = partial(pick, key=lambda piece: len(content.cells(piece, bool)), default=())
        yield f"{name}_of_panels", _chosen(content.panels, fullest)


def _chosen(pieces: Callable[[Grid], list[Grid]], choose: Callable[[list[Grid]], Grid]) -> Transform:
    return Transform(lambda grid: choose(pieces(grid)))


def _overlays() -> _Entries:
    rules = (content.first_filled, content.last_filled, content.all_filled, content.any_filled, content.one_filled)
    for rule in rules:
        merge = partial(content.merge, rule=rule)
        for down, across in ((1, 2), (2, 1), (2, 2)):
            merged = _chosen(partial(content.split, down=down, across=across), merge)
            yield f"{rule.__name__}_of_{down}x{across}", _divided(merged.apply, down, across)
        yield f"{rule.__name__}_of_panels", _chosen(content.panels, merge)
    for move in (flip_across, flip_down, rotate_half, geometry.transpose):
        yield f"overlay_{move.__name__}", _scaled(partial(content.symmetrise, move=move))


def _repaints() -> _Entries:
    for move in (
        content.swap_colours,
        content.silhouette,
        content.fill_holes,
        content.keep_largest,
        content.remove_specks,
    ):
        yield move.__name__, _scaled(move)
    for place, name in _ENDS:
        yield f"keep_{name}_colour", _scaled(partial(content.keep_colour, place=place, keep=True))
        yield f"drop_{name}_colour", _scaled(partial(content.keep_colour, place=place, keep=False))
        yield f"flood_{name}_colour", _scaled(partial(content.flood, place=place))
    for to_start, across, down in ((True, "left", "up"), (False, "right", "down")):
        fall = partial(content.fall, to_start=to_start)
        yield f"fall_{across}", _scaled(fall)
        yield f"fall_{down}", _scaled(partial(geometry.sideways, move=fall))
