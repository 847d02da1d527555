from typing import get_args

from hypothesis import given
from hypothesis import strategies as st

from app.services.executions.summary import Status
from app.services.schedules import listing
from app.web.console.views import wording
from app.web.console.views.graph import laid_out
from engine.history.events import Mode
from engine.model.parsing import parse_workflow
from tests.support.workflows import graph, node

COORDINATES = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-500, 500)


def places(positions, edges=()):
    nodes = [node(str(number), "noOp", at=at) for number, at in enumerate(positions)]
    drawn = laid_out(parse_workflow(graph(nodes, edges)))
    return drawn, [(box.x, box.y) for box in drawn.boxes]


def test_nodes_keep_the_arrangement_of_the_canvas():
    _, (middle, upper, lower) = places([(-200, 0), (0, -100), (0, 100)])
    assert middle[0] < upper[0] == lower[0]
    assert upper[1] < middle[1] < lower[1]


def test_a_file_without_positions_is_laid_out_in_columns():
    _, (last, first, second) = places([(0, 0)] * 3, [("1", "2"), ("2", "0"), ("0", "2")])
    assert first[0] < second[0] < last[0]


@given(st.lists(st.tuples(COORDINATES, COORDINATES), min_size=1, max_size=6))
def test_nodes_never_cover_each_other_or_leave_a_canvas_of_sane_size(positions):
    drawn, centres = places(positions)
    assert all(0 < x < drawn.width < 2500 and 0 < y < drawn.height < 2500 for x, y in centres)
    assert all(max(abs(x - u), abs(y - v)) > 52 for n, (x, y) in enumerate(centres) for u, v in centres[:n])


def test_every_state_has_words_and_every_status_a_shape_of_its_own():
    assert {*get_args(Status), *get_args(listing.Status)} <= set(wording.LOOKS)
    assert set(get_args(Mode)) <= set(wording.MODES)
    assert len({look.icon for look in wording.STATUSES.values()}) == len(get_args(Status))
