import cv2
import numpy as np
import pytest
from angiogram_drawing import SIZE, draw_capillary_bed, draw_ellipse, draw_large_vessels

from custom_nets.enums import Laterality
from custom_nets.types import PixelSpacing, RetinalImage
from retina_vessels.measurement.angiogram import analyze_angiogram, shows_capillary_plexus
from retina_vessels.measurement.registry import measure_retina
from retina_vessels.measurement.retina import build_retina
from retina_vessels.types import Segmentation, Structure

FOVEA = (180, 215)
FINE_SPACING = PixelSpacing(10, 10)


def make_segmentation(faz_radius=30, has_large_vessels=True):
    large_vessels = draw_large_vessels(FOVEA) & has_large_vessels
    zones = [draw_ellipse(FOVEA, faz_radius)] if faz_radius else []
    masks = {Structure.VESSEL: large_vessels, Structure.CAPILLARY: draw_capillary_bed(*zones) | large_vessels}
    return Segmentation(masks, np.ones((SIZE, SIZE), bool), notes=("an earlier note",))


def render_image(segmentation, noise_deviation):
    plane = 50 + 150 * cv2.GaussianBlur(segmentation.masks[Structure.CAPILLARY].astype(np.float32), (0, 0), 0.7)
    plane += np.random.default_rng(0).normal(0, noise_deviation, plane.shape)
    return RetinalImage(plane.clip(0, 255).astype(np.uint8)[..., None])


def test_analyze_angiogram_sets_fovea_to_faz_centroid():
    result = analyze_angiogram(make_segmentation(), None, FINE_SPACING)
    assert result.landmarks.fovea == pytest.approx(FOVEA, abs=0.2)
    assert result.masks[Structure.FAZ].sum() == pytest.approx(np.pi * 30**2, rel=0.03)
    assert result.notes == ("an earlier note",)


def test_analyze_angiogram_keeps_given_faz():
    segmentation = make_segmentation()
    segmentation.masks[Structure.FAZ] = corrected_faz = draw_ellipse((190, 210), 35)
    result = analyze_angiogram(segmentation, None, FINE_SPACING)
    assert np.array_equal(result.masks[Structure.FAZ], corrected_faz)
    assert result.landmarks.fovea == pytest.approx((190, 210))


def test_analyze_angiogram_explains_missing_faz():
    result = analyze_angiogram(make_segmentation(faz_radius=0), None, FINE_SPACING)
    assert result.landmarks.fovea is None
    assert set(result.masks) == {Structure.VESSEL, Structure.CAPILLARY}
    assert "no foveal avascular zone" in result.notes[1]
    assert not shows_capillary_plexus(result)


@pytest.mark.parametrize(
    ("spacing", "is_resolved"), [((12, 12), True), ((15, 15), False), ((18.75, 18.75), False), ((8, 16), False)]
)
def test_analyze_angiogram_drops_capillaries_at_coarse_spacing(spacing, is_resolved):
    result = analyze_angiogram(make_segmentation(), None, PixelSpacing(*spacing))
    assert (Structure.CAPILLARY in result.masks) == is_resolved
    assert any("too coarse" in note for note in result.notes) != is_resolved
    assert result.landmarks.fovea == pytest.approx(FOVEA, abs=0.5)


@pytest.mark.parametrize(
    ("faz_radius", "noise_deviation", "is_resolved"),
    [(35, 40, True), (15, 0, False), (27, 0, True), (27, 40, False), (0, 0, False)],
)
def test_analyze_angiogram_judges_resolution_from_image_without_scale(faz_radius, noise_deviation, is_resolved):
    segmentation = make_segmentation(faz_radius)
    result = analyze_angiogram(segmentation, render_image(segmentation, noise_deviation), None)
    assert (Structure.CAPILLARY in result.masks) == is_resolved
    assert any("give its scale" in note for note in result.notes) != is_resolved


def test_analyze_angiogram_accepts_one_mask_for_both_layers():
    capillaries = make_segmentation().masks[Structure.CAPILLARY]
    masks = {Structure.VESSEL: capillaries, Structure.CAPILLARY: capillaries}
    result = analyze_angiogram(Segmentation(masks, np.ones_like(capillaries)), None, None)
    assert result.landmarks.fovea == pytest.approx(FOVEA, abs=0.2)


def test_deep_plexus_without_large_vessels_is_recognized():
    assert shows_capillary_plexus(analyze_angiogram(make_segmentation(has_large_vessels=False), None, FINE_SPACING))


@pytest.mark.parametrize(
    ("laterality", "empty_side", "other_side"),
    [(Laterality.RIGHT, "nasal", "temporal"), (Laterality.LEFT, "temporal", "nasal")],
)
def test_etdrs_grid_is_centred_on_faz(laterality, empty_side, other_side):
    segmentation = analyze_angiogram(make_segmentation(faz_radius=52), None, FINE_SPACING)
    segmentation.masks[Structure.CAPILLARY][:, FOVEA[0] + 30 :] = False
    values = measure_retina(build_retina(segmentation, FINE_SPACING, laterality=laterality)).values
    assert values["perfusion_density_etdrs_centre"] == 0
    assert values[f"perfusion_density_etdrs_inner_{empty_side}"] == 0
    assert values[f"perfusion_density_etdrs_inner_{other_side}"] > 0.3
    assert values["perfusion_density_etdrs_outer_inferior"] is None
