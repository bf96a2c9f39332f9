import numpy as np
import pytest
from angiogram_drawing import X, draw_ellipse
from vessel_drawing import make_retina, measure_mask

from retina_vessels.measurement.registry import measure_retina
from retina_vessels.types import Structure

CENTRE = (200.3, 199.8)
NO_VESSELS = np.zeros(X.shape, bool)


@pytest.mark.parametrize("spacing_um", [(5, 5), (10, 10), (18.75, 18.75), (5, 10)])
@pytest.mark.parametrize(
    ("half_axes_um", "area", "perimeter", "circularity"),
    [((300, 300), 0.28274, 1.88496, 1), ((400, 200), 0.25133, 1.93769, 0.84117)],
)
def test_faz_shape_matches_formula(spacing_um, half_axes_um, area, perimeter, circularity):
    faz = draw_ellipse(CENTRE, *np.divide(half_axes_um, spacing_um[::-1]))
    values = measure_mask(NO_VESSELS, spacing_um=spacing_um, masks={Structure.FAZ: faz})
    assert values["faz_area_mm2"] == pytest.approx(area, rel=0.01)
    assert values["faz_perimeter_mm"] == pytest.approx(perimeter, rel=0.02)
    assert values["faz_circularity"] == pytest.approx(circularity, abs=0.03)


@pytest.mark.parametrize(("half_axes", "band_area_mm2"), [((60, 60), 0.84823), ((80, 40), 0.86405)])
def test_fd300_divides_by_area_of_band(half_axes, band_area_mm2):
    vessel_in_band = draw_ellipse((200, 120), 15)
    masks = {Structure.FAZ: draw_ellipse(CENTRE, *half_axes), Structure.CAPILLARY: vessel_in_band | (X < 50)}
    expected = vessel_in_band.sum() * 0.005**2 / band_area_mm2
    assert measure_mask(NO_VESSELS, spacing_um=(5, 5), masks=masks)["fd300"] == pytest.approx(expected, rel=0.015)


def test_fd300_is_empty_if_band_is_out_of_view():
    faz = draw_ellipse((45, 45), 40)
    masks = {Structure.FAZ: faz, Structure.CAPILLARY: ~faz}
    measurements = measure_retina(make_retina(NO_VESSELS, spacing_um=(5, 5), masks=masks))
    assert measurements.values["fd300"] is None
    assert "the band of FD-300 is cut by the edge of the field" in measurements.notes
