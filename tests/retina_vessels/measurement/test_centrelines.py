import math

import numpy as np
import pytest
from vessel_drawing import X, Y, draw_centred_bar, measure_mask


@pytest.mark.parametrize("width", [3, 4, 7, 12, 21])
@pytest.mark.parametrize("degrees", [0, 4, 11, 22.5, 30, 44, 60, 83, 90, 127, 160])
def test_straight_vessel_has_its_drawn_length_and_calibre(width, degrees):
    values = measure_mask(draw_centred_bar(300, degrees, width))
    assert values["length_px"] == pytest.approx(300, rel=0.01)
    assert values["calibre_mean_px"] == pytest.approx(width, rel=0.03)
    assert values["calibre_median_px"] == pytest.approx(width, rel=0.03)
    assert values["tortuosity_arc_chord"] == pytest.approx(1, abs=0.01)
    assert values["tortuosity_curvature_per_px"] < 0.004
    assert (values["end_points"], values["branch_points"], values["crossings"]) == (2, 0, 0)


@pytest.mark.parametrize("width", range(3, 12))
def test_diagonal_vessel_keeps_its_length(width):
    mask = draw_centred_bar(300, 45, width)
    values = measure_mask(mask)
    assert values["length_px"] == pytest.approx(300, rel=0.01)
    assert values["calibre_mean_px"] == pytest.approx(mask.sum() / 300, rel=0.03)


@pytest.mark.parametrize("width", [3, 6, 11])
@pytest.mark.parametrize(("radius", "degrees"), [(50, 180), (100, 120), (170, 90), (120, 270)])
def test_arc_has_its_drawn_length_calibre_and_curvature(width, radius, degrees):
    angle = math.radians(degrees)
    ring = abs(np.hypot(X - 200, Y - 200) - radius) < width / 2
    values = measure_mask(ring & ((np.arctan2(Y - 200, X - 200) + 0.3) % (2 * np.pi) < angle))
    assert values["length_px"] == pytest.approx(radius * angle, rel=0.02)
    assert values["calibre_mean_px"] == pytest.approx(width, rel=0.03)
    assert values["tortuosity_arc_chord"] == pytest.approx(angle / 2 / math.sin(angle / 2), rel=0.03)
    assert values["tortuosity_curvature_per_px"] == pytest.approx(1 / radius, rel=0.08)


def test_closed_ring_has_no_ends_and_no_chord():
    values = measure_mask(abs(np.hypot(X - 200, Y - 200) - 100) < 3)
    assert values["length_px"] == pytest.approx(200 * math.pi, rel=0.01)
    assert (values["end_points"], values["branch_points"]) == (0, 0)
    assert values["tortuosity_arc_chord"] is None
