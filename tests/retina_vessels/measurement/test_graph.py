import numpy as np
import pytest
from vessel_drawing import SIZE, draw_bar, draw_centred_bar, get_direction, make_retina, measure_mask

from retina_vessels.measurement.graph import NO_JUNCTION
from retina_vessels.types import Structure


@pytest.mark.parametrize("rotation", [0, 17, 45])
def test_tree_has_its_drawn_topology(rotation):
    mask = np.zeros((SIZE, SIZE), bool)
    total_length = 0
    branches = [((200, 200), rotation + 120 * index, 80) for index in range(3)]
    for _ in range(3):
        children = []
        for start, degrees, length in branches:
            mask |= draw_bar(start, length, degrees, 5)
            total_length += length
            end = start + length * get_direction(degrees)
            children += [(end, degrees + turn, length * 0.7) for turn in (-35, 35)]
        branches = children
    values = measure_mask(mask)
    assert (values["branch_points"], values["crossings"], values["end_points"]) == (10, 0, 12)
    assert values["length_px"] == pytest.approx(total_length, rel=0.03)
    assert values["calibre_mean_px"] == pytest.approx(5, rel=0.03)


@pytest.mark.parametrize("degrees", [50, 70, 90])
@pytest.mark.parametrize("width", [3, 9])
def test_crossing_is_not_two_branch_points(degrees, width):
    values = measure_mask(draw_centred_bar(300, 10, width) | draw_centred_bar(300, 10 + degrees, width))
    assert (values["branch_points"], values["crossings"], values["end_points"]) == (0, 1, 4)
    assert values["length_px"] == pytest.approx(600, rel=0.03)


def test_spur_is_no_branch_and_field_edge_is_no_end():
    values = measure_mask(draw_bar((-5, 200), 300, 0, 12) | draw_bar((150, 200), 9, 90, 4))
    assert (values["branch_points"], values["end_points"]) == (0, 1)


def test_graph_keeps_connectivity():
    letter_h = draw_bar((100, 50), 300, 90, 6) | draw_bar((300, 50), 300, 90, 6) | draw_bar((100, 200), 200, 0, 6)
    graph = make_retina(letter_h).layers[Structure.VESSEL].graph
    expected = [[NO_JUNCTION, 0], [NO_JUNCTION, 0], [NO_JUNCTION, 1], [NO_JUNCTION, 1], [0, 1]]
    assert sorted(np.sort(graph.junctions).tolist()) == expected
