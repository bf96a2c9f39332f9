import numpy as np
import pytest
from angiogram_drawing import draw_ellipse
from vessel_drawing import make_retina, measure_mask

from retina_vessels.measurement.registry import measure_retina
from retina_vessels.types import Structure

SPACING_UM = (10, 10)
ROWS = np.indices((300, 300))[0]
THIRTY_LINES = np.isin(ROWS % 10, (4, 5))  # 3 mm by 20 µm each, in a 3 mm square


def test_densities_of_thirty_lines():
    values = measure_mask(np.zeros_like(THIRTY_LINES), spacing_um=SPACING_UM, masks={Structure.CAPILLARY: THIRTY_LINES})
    assert values["perfusion_density"] == pytest.approx(0.2)
    assert values["capillary_perfusion_density"] == pytest.approx(0.2)
    assert values["capillary_length_density_per_mm"] == pytest.approx(10, rel=0.01)


def test_large_vessels_count_only_in_perfusion_density():
    large_vessel = (ROWS >= 100) & (ROWS < 130)
    values = measure_mask(large_vessel, spacing_um=SPACING_UM, masks={Structure.CAPILLARY: THIRTY_LINES | large_vessel})
    assert values["vessel_density"] == pytest.approx(0.1)
    assert values["perfusion_density"] == pytest.approx(0.1 + 0.9 * 0.2)
    assert values["capillary_perfusion_density"] == pytest.approx(0.2)
    assert values["capillary_length_density_per_mm"] == pytest.approx(10, rel=0.01)


def test_large_vessels_cannot_be_excluded_from_single_mask():
    measurements = measure_retina(make_retina(THIRTY_LINES, masks={Structure.CAPILLARY: THIRTY_LINES}))
    assert measurements.values["perfusion_density"] == pytest.approx(0.2)
    assert measurements.values["capillary_perfusion_density"] is None
    assert any("no mask of the large vessels" in note for note in measurements.notes)


def test_nonperfusion_area_of_round_gap_excludes_faz():
    faz, gap = draw_ellipse((250, 250), 60), draw_ellipse((80, 80), 40)
    masks = {Structure.CAPILLARY: ~(faz | gap), Structure.FAZ: faz}
    values = measure_mask(np.zeros_like(faz), spacing_um=(5, 5), masks=masks)
    assert values["nonperfusion_area_mm2"] == pytest.approx(0.09079, rel=0.03)
    assert measure_mask(np.zeros_like(faz), masks=masks)["nonperfusion_area_mm2"] is None
