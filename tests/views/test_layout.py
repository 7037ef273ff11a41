from itertools import combinations, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from acm_planner.views import show
from acm_planner.views.page.layout import Wire, lay_out
from tests.views.samples import fan

SIZES = st.tuples(st.integers(100, 260), st.just(54))


@st.composite
def graphs(draw):
    sizes = draw(st.lists(SIZES, min_size=1, max_size=25))
    ends = st.integers(0, len(sizes) - 1)
    return sizes, draw(st.lists(st.builds(Wire, ends, ends, st.none() | SIZES), max_size=50))


@settings(max_examples=60)
@given(graphs())
def test_nothing_overlaps_or_leaves_the_drawing_even_with_cycles(graph):
    layout = lay_out(*graph)
    boxes = {*layout.tasks, *(box for route in layout.routes for box in route)}
    assert all(box.width / 2 <= box.x <= layout.width - box.width / 2 and 0 < box.y < layout.height for box in boxes)
    for a, b in combinations(boxes, 2):
        assert abs(a.x - b.x) > (a.width + b.width) / 2 or abs(a.y - b.y) > (a.height + b.height) / 2


@settings(max_examples=60)
@given(graphs())
def test_every_edge_leads_down_to_its_target_and_no_line_joins_other_tasks(graph):
    sizes, wires = graph
    wires = [wire for wire in wires if wire.source < wire.target]
    layout = lay_out(sizes, wires)
    lines = {pair for route in layout.routes for pair in pairwise(route)}
    assert all(upper.y < lower.y for upper, lower in lines)

    def reached(box):
        below = [lower for upper, lower in lines if upper is box]
        return {
            end for lower in below for end in ([layout.tasks.index(lower)] if lower in layout.tasks else reached(lower))
        }

    drawn = {(source, target) for source, box in enumerate(layout.tasks) for target in reached(box)}
    assert drawn == {(wire.source, wire.target) for wire in wires}


def test_the_page_of_a_fan_grows_in_proportion():
    small, large = (len(show(fan(count), format="html")) for count in (100, 1000))
    assert large < 11 * small


def test_a_small_plan_that_can_be_drawn_without_crossings_is():
    guard = (230, 23)
    wires = [Wire(0, 1, guard), Wire(2, 3), Wire(0, 3, guard), Wire(2, 4), Wire(3, 4), Wire(0, 4, guard)]
    lines = {pair for route in lay_out([(130, 54)] * 5, wires).routes for pair in pairwise(route)}
    assert not any(a.row == c.row and (a.x - c.x) * (b.x - d.x) < 0 for (a, b), (c, d) in combinations(lines, 2))
