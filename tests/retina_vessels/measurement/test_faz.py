import numpy as np
import pytest
from angiogram_drawing import SIZE, X, Y, draw_capillary_bed, draw_ellipse, draw_large_vessels
from helpers import compute_dice

from retina_vessels.measurement.errors import UndefinedValueError
from retina_vessels.measurement.faz import find_faz

FRAME = np.ones((SIZE, SIZE), bool)
NO_VESSELS = ~FRAME
CENTRE = (200, 200)


@pytest.mark.parametrize(
    ("centre", "half_axes"), [(CENTRE, (30, 30)), (CENTRE, (40, 20)), ((70, 320), (30, 25)), ((260, 150), (15, 15))]
)
def test_find_faz_recovers_zone_anywhere_in_field(centre, half_axes):
    expected = draw_ellipse(centre, *half_axes)
    assert compute_dice(find_faz(draw_capillary_bed(expected), NO_VESSELS, FRAME), expected) > 0.97


def test_find_faz_recovers_only_gap_of_solid_mask():
    expected = draw_ellipse(CENTRE, 15)
    assert compute_dice(find_faz(~expected, NO_VESSELS, FRAME), expected) > 0.97


def test_find_faz_does_not_leak_through_gap_in_ring():
    expected = draw_ellipse(CENTRE, 30)
    channel = (abs(Y - 200) < 10) & (X > 200) & (X < 270)
    capillaries = draw_capillary_bed(expected | channel | draw_ellipse((275, 200), 22))
    assert find_faz(capillaries, NO_VESSELS, FRAME).sum() == pytest.approx(expected.sum(), rel=0.06)


def test_find_faz_ignores_islands():
    expected = draw_ellipse(CENTRE, 30)
    islands = draw_ellipse((203, 196), 1.5) | draw_ellipse((185, 210), 1.5) | draw_ellipse((215, 212), 1.5)
    assert compute_dice(find_faz(draw_capillary_bed(expected) | islands, NO_VESSELS, FRAME), expected) > 0.97


def test_find_faz_prefers_zone_to_larger_and_more_central_shadow():
    expected, shadow = draw_ellipse((100, 110), 25), draw_ellipse((230, 230), 40)
    large_vessels = draw_large_vessels((100, 110)) & ~shadow
    capillaries = (draw_capillary_bed(expected) | large_vessels) & ~shadow
    assert compute_dice(find_faz(capillaries, large_vessels, FRAME), expected) > 0.97


@pytest.mark.parametrize(
    "capillaries",
    [draw_capillary_bed(), draw_capillary_bed(draw_ellipse((10, 200), 35)), NO_VESSELS, FRAME],
    ids=["no_zone", "cut_by_frame", "empty_mask", "full_mask"],
)
def test_find_faz_raises_without_enclosed_zone(capillaries):
    with pytest.raises(UndefinedValueError, match="no foveal avascular zone is in view"):
        find_faz(capillaries, NO_VESSELS, FRAME)


@pytest.mark.parametrize(("centre", "marked_radius"), [(CENTRE, 90), ((90, 110), 1000)])
def test_find_faz_tolerates_capillaries_marked_as_large_vessels(centre, marked_radius):
    expected = draw_ellipse(centre, 30)
    capillaries = draw_capillary_bed(expected)
    large_vessels = capillaries & draw_ellipse(centre, marked_radius)
    assert compute_dice(find_faz(capillaries, large_vessels, FRAME), expected) > 0.97


def test_find_faz_rejects_zone_of_impossible_size():
    with pytest.raises(UndefinedValueError, match="no foveal avascular zone is in view"):
        find_faz(draw_capillary_bed(draw_ellipse(CENTRE, 70)), NO_VESSELS, FRAME, pixel_size_um=20)


def test_find_faz_raises_if_zone_merges_with_shadow():
    band = (abs(Y - 200) < 22) & (abs(X - 200) < 130)
    with pytest.raises(UndefinedValueError, match="merges with a shadow"):
        find_faz(draw_capillary_bed(draw_ellipse(CENTRE, 25) | band), NO_VESSELS, FRAME)
