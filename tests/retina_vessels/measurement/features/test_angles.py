import math

import numpy as np
import pytest
from vessel_drawing import DISC, EYE_SIZE, draw_bar, draw_centred_bar, get_direction, measure_classes, measure_mask

from custom_nets.types import Landmarks, Point


def draw_fork(rotation, width, daughter_degrees):
    mask = draw_bar((200, 200), 150, 180 + rotation, width)
    for degrees in daughter_degrees:
        mask |= draw_bar((200, 200), 150, rotation + degrees, 0.8 * width)
    return mask


@pytest.mark.parametrize("rotation", [0, 20, 135])
@pytest.mark.parametrize("width", [6, 14])
@pytest.mark.parametrize("daughter_degrees", [(36.87, -36.87), (10, -40), (0, 85)])
def test_branching_angle(rotation, width, daughter_degrees):
    values = measure_mask(draw_fork(rotation, width, daughter_degrees))
    assert values["branching_angle_deg"] == pytest.approx(np.ptp(daughter_degrees), abs=2)


@pytest.mark.parametrize("degrees", [25, 80])
def test_crossing_has_no_branching_angle(degrees):
    assert (
        measure_mask(draw_centred_bar(300, 5, 8) | draw_centred_bar(300, 5 + degrees, 8))["branching_angle_deg"] is None
    )


def test_fork_between_classes_counts_for_neither():
    veins = draw_bar((200, 200), 150, 80, 7)
    values = measure_classes(draw_centred_bar(300, 0, 8), veins).values
    assert values["branching_angle_deg"] == pytest.approx(80, abs=2)
    assert values["branching_angle_artery_deg"] is values["branching_angle_vein_deg"] is None


def draw_rays(widths_by_degrees):
    bars = [
        draw_bar(DISC.centre + 80 * get_direction(degrees), 330, degrees, width, EYE_SIZE)
        for degrees, width in widths_by_degrees.items()
    ]
    return np.any(bars, 0)


def test_arcade_angle_is_between_widest_temporal_vessels():
    half_angle = math.degrees(math.atan2(400, 300))
    arteries = draw_rays({180 - half_angle: 9, 180 + half_angle: 8, 160: 4, 255: 5, 20: 14})
    measurements = measure_classes(arteries, draw_rays({110: 12}), Landmarks(DISC, Point(50, 490)))
    assert measurements.values["arcade_angle_artery_deg"] == pytest.approx(106.260, abs=0.2)
    assert measurements.values["arcade_angle_vein_deg"] is None
    assert "a temporal vein arcade is not in view" in measurements.notes
