import numpy as np
import pytest
from vessel_drawing import draw_path, make_sine, measure_mask


def test_major_vessels_ignore_how_many_thin_ones_were_seen():
    points, _ = make_sine(180, 12, 4)
    major_mask = np.any([draw_path(points + np.array([0, 90 * index]), 12, (800, 800)) for index in range(8)], 0)
    full_mask = major_mask.copy()
    for row in range(90, 720, 90):
        full_mask[row : row + 3, 40:760] = True
    expected, actual = measure_mask(major_mask), measure_mask(full_mask)
    assert actual["calibre_mean_px"] < 0.75 * expected["calibre_mean_px"]
    assert actual["calibre_major_px"] == pytest.approx(12, rel=0.02)
    assert actual["tortuosity_major"] == pytest.approx(expected["tortuosity_major"], abs=1e-4)
    assert actual["tortuosity_major"] > 1.01
