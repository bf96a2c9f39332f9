import numpy as np
import pytest
from skimage.draw import ellipse
from vessel_drawing import (
    ARTERY_WIDTHS,
    DISC,
    EYE_SIZE,
    VEIN_WIDTHS,
    draw_radial_vessels,
    make_retina,
    make_score_map,
    measure_classes,
    measure_mask,
)

from custom_nets.types import Landmarks, Point
from retina_vessels.measurement.registry import COLUMNS, measure_retina
from retina_vessels.types import Structure

ARTERIES = draw_radial_vessels(ARTERY_WIDTHS, 10)
VEINS = draw_radial_vessels(VEIN_WIDTHS, 40)
VESSELS = ARTERIES | VEINS
SCORES = make_score_map(3.0 * ARTERIES - 3.0 * VEINS)


def test_scores_and_masks_give_same_values():
    landmarks = Landmarks(DISC, Point(850, 470))
    retina = make_retina(VESSELS, landmarks=landmarks, artery_scores=SCORES)
    np.testing.assert_array_equal(retina.get_mask(Structure.ARTERY), ARTERIES)
    assert retina.get_mask(Structure.DISC).sum() == pytest.approx(np.pi * 80**2, rel=0.01)
    assert measure_retina(retina) == measure_classes(ARTERIES, VEINS, landmarks)


def test_given_mask_overrides_scores():
    reassigned = draw_radial_vessels(VEIN_WIDTHS[:1], 40)
    retina = make_retina(VESSELS, masks={Structure.ARTERY: ARTERIES | reassigned}, artery_scores=SCORES)
    np.testing.assert_array_equal(retina.get_mask(Structure.ARTERY), ARTERIES | reassigned)
    np.testing.assert_array_equal(retina.get_mask(Structure.VEIN), VEINS & ~reassigned)
    assert [retina.layers[name].paths.is_start.sum() for name in (Structure.ARTERY, Structure.VEIN)] == [7, 5]


def test_class_columns_match_their_own_masks():
    values = measure_classes(ARTERIES, VEINS).values
    y, x = np.indices(VESSELS.shape) + 0.5
    distances = np.hypot(x - 450, y - 450) / DISC.diameter
    zones = {"zone_b": (distances >= 1) & (distances < 1.5), "zone_c": (distances >= 1) & (distances < 2.5)}
    for layer, mask, widths in (("artery", ARTERIES, ARTERY_WIDTHS), ("vein", VEINS, VEIN_WIDTHS)):
        for name, zone in zones.items():
            assert values[f"vessel_density_{layer}_{name}"] == pytest.approx(mask[zone].mean())
            assert values[f"fractal_dimension_{layer}_{name}"] == measure_mask(mask & zone)["fractal_dimension"]
            assert values[f"calibre_mean_{layer}_{name}_px"] == pytest.approx(np.mean(widths), rel=0.01)


@pytest.mark.parametrize("width", [EYE_SIZE, 520], ids=["whole", "cut by the frame"])
def test_disc_mask_gives_ellipse(width):
    disc_mask = np.zeros_like(VESSELS)
    disc_mask[ellipse(400, 470, 90, 70, rotation=0.4)] = True
    disc_mask[20:30, 20:30] = True
    values = measure_mask(VESSELS[:, :width], masks={Structure.DISC: disc_mask[:, :width]})
    actual = (values["disc_x_px"], values["disc_y_px"], values["disc_diameter_px"])
    assert actual == pytest.approx((470.5, 400.5, 160), abs=1)


def test_disc_diameter_with_pixels_that_are_not_square():
    values = measure_mask(VESSELS, spacing_um=(10, 20), landmarks=Landmarks(DISC))
    assert (values["disc_x_px"], values["disc_diameter_um"]) == pytest.approx((450, 2400))


def test_absent_layers_have_no_note():
    measurements = measure_retina(make_retina(VESSELS))
    assert {measurements.values[column.name] for column in COLUMNS if column.requires != {Structure.VESSEL}} == {None}
    assert not [note for note in measurements.notes if not note.startswith(("too few", "no vessel fork"))]


def test_disc_out_of_view_has_note():
    measurements = measure_retina(make_retina(VESSELS, artery_scores=SCORES))
    assert measurements.values["crae_px"] is measurements.values["laterality"] is None
    assert measurements.values["vessel_density_artery"] == ARTERIES.mean()
    assert "it has no optic disc in view, so no zones" in measurements.notes


def test_scale_of_average_eye_is_not_reported_as_measured():
    values = measure_classes(ARTERIES, VEINS, Landmarks(DISC, Point(50, 470))).values
    assert values["etdrs_scale"] == "average eye"
    assert values["vessel_density_etdrs_outer_nasal"] > 0
    assert {value for name, value in values.items() if name.endswith(("um", "mm", "mm2"))} == {None}
