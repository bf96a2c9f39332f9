"""Measuring inside the gradable area, on vertical bars that cover a fifth of the field."""

import numpy as np
import pytest
from vessel_drawing import ARTERY_WIDTHS, DISC, EYE_SIZE, VEIN_WIDTHS, X, Y, draw_radial_vessels, make_retina

from custom_nets.types import Landmarks
from retina_vessels.measurement.registry import measure_retina
from retina_vessels.types import Structure

BARS = (X + 20) % 40 < 8


def measure_bars(ungradable_mask):
    """The ungradable area is full of false vessels."""
    retina = make_retina(BARS | ungradable_mask, spacing_um=(10, 10), masks={Structure.UNGRADABLE: ungradable_mask})
    return measure_retina(retina)


def test_densities_and_means_exclude_the_ungradable_area():
    values = measure_bars(Y < 120).values
    assert values["gradable_fraction"] == pytest.approx(0.7)
    assert values["field_area_px"] == 400 * 400
    assert values["vessel_density"] == pytest.approx(0.2)
    assert values["calibre_mean_um"] == pytest.approx(80, rel=0.03)
    assert values["length_density_per_mm"] == pytest.approx(1 / 0.4, rel=0.03)
    assert values["calibre_mean_scale_free"] == pytest.approx(8 / 400, rel=0.03)


def test_totals_and_mostly_ungradable_regions_are_empty():
    measurements = measure_bars(Y < 120)
    for column in ("length_mm", "branch_points", "fractal_dimension", "vessel_density_upper"):
        assert measurements.values[column] is None, column
    assert measurements.values["vessel_density_lower"] == pytest.approx(0.2, abs=0.01)
    assert "values with too little gradable area are empty" in measurements.notes


def test_thin_ungradable_line_adds_no_ends_or_components():
    values = measure_bars(abs(Y - 200) < 4).values
    assert values["length_px"] == pytest.approx(10 * 392, rel=0.02)
    assert (values["end_points"], values["component_count_scale_free"]) == (0, None)


def test_wholly_ungradable_field_has_no_measurement():
    values = measure_bars(np.ones_like(BARS)).values
    filled_columns = {column for column, value in values.items() if value is not None}
    assert filled_columns == {"gradable_fraction", "field_area_px", "field_area_mm2", "pixel_size_um"}
    assert values["gradable_fraction"] == 0


@pytest.mark.parametrize(("row_count", "has_equivalents"), [(200, True), (330, False)])
def test_equivalents_are_empty_if_zone_b_may_hide_a_vessel(row_count, has_equivalents):
    arteries, veins = draw_radial_vessels(ARTERY_WIDTHS, 0), draw_radial_vessels(VEIN_WIDTHS, 30)
    ungradable_mask = np.indices((EYE_SIZE, EYE_SIZE))[0] < row_count  # zone B starts at row 210
    masks = {Structure.ARTERY: arteries, Structure.VEIN: veins, Structure.UNGRADABLE: ungradable_mask}
    values = measure_retina(make_retina(arteries | veins, landmarks=Landmarks(DISC), masks=masks)).values
    assert [values[column] is not None for column in ("crae_px", "crve_px", "avr")] == [has_equivalents] * 3
