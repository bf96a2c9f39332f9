import numpy as np
import pytest
from vessel_drawing import (
    ARTERY_WIDTHS,
    DISC,
    EYE_SIZE,
    VEIN_WIDTHS,
    draw_bar,
    draw_radial_vessels,
    get_direction,
    measure_classes,
)

from custom_nets.types import Landmarks
from retina_vessels.measurement.features.equivalents import combine_calibres
from retina_vessels.types import Structure

ARTERIES = draw_radial_vessels(ARTERY_WIDTHS, 10)
VEINS = draw_radial_vessels(VEIN_WIDTHS, 40)


@pytest.mark.parametrize(
    ("calibres", "coefficient", "expected"),
    [
        ([110, 100, 90, 80, 70, 60], 0.88, 151.527),
        ([80, 150, 130, 90, 120, 100], 0.95, 244.014),
        ([110, 100, 90, 80, 70], 0.88, 150.291),
        ([1] * 6, 0.88, 1.74843),
        ([1] * 6, 0.95, 2.13761),
    ],
)
def test_knudtson_formula(calibres, coefficient, expected):
    assert combine_calibres(calibres, coefficient) == pytest.approx(expected, rel=1e-5)


def test_equivalents_of_six_widest_vessels():
    values = measure_classes(ARTERIES | draw_radial_vessels([3] * 6, 25), VEINS, spacing_um=(10, 10)).values
    assert (values["crae_um"], values["crve_um"], values["avr"]) == pytest.approx((151.527, 244.014, 0.621), rel=0.01)
    assert values["crae_px"] == pytest.approx(15.1527, rel=0.01)
    assert values["crae_dd"] == pytest.approx(15.1527 / 160, rel=0.01)


def test_crossings_in_zone_do_not_count_vessel_twice():
    thin_vein = draw_bar(DISC.centre + 200 * get_direction(10) - 30 * get_direction(100), 60, 100, 4, EYE_SIZE)
    assert measure_classes(ARTERIES, VEINS | thin_vein).values["crae_px"] == pytest.approx(15.1527, rel=0.01)


@pytest.mark.parametrize(("fork_radius", "counted_widths"), [(225, [16]), (150, [12, 12])])
def test_trunk_or_its_branches_count_but_never_both(fork_radius, counted_widths):
    fork = DISC.centre + fork_radius * get_direction(310)
    arteries = draw_radial_vessels([6] * 5, 10) | draw_bar(fork, fork_radius - 80, 130, 16, EYE_SIZE)
    for degrees in (285, 335):
        arteries |= draw_bar(fork, 110, degrees, 12, EYE_SIZE)
    expected = combine_calibres([*counted_widths, *[6] * 5][:6], 0.88)
    assert measure_classes(arteries, np.zeros_like(VEINS)).values["crae_px"] == pytest.approx(expected, rel=0.02)


def test_too_few_vessels_give_empty_cell_and_reason():
    measurements = measure_classes(draw_radial_vessels(ARTERY_WIDTHS[:3], 10), VEINS)
    assert measurements.values["crae_px"] is measurements.values["avr"] is None
    assert measurements.values["crve_px"] == pytest.approx(24.4014, rel=0.01)
    assert "fewer than 4 arteries cross zone B" in measurements.notes


def test_zone_cut_by_frame_gives_empty_cell_and_reason():
    measurements = measure_classes(ARTERIES[:, :520], VEINS[:, :520])
    assert measurements.values["crae_px"] is measurements.values["vessel_density_vein_zone_b"] is None
    assert measurements.values["vessel_density_vein"] == VEINS[:, :520].mean()
    assert measurements.values["zone_b_visible"] == pytest.approx(0.615, abs=0.005)
    assert "zone B is cut by the edge of the field" in measurements.notes


def test_circles_that_leave_the_field_are_not_used():
    # The edge cuts the widest artery and the outer half of zone B.
    values = measure_classes(draw_radial_vessels(ARTERY_WIDTHS, 4)[:, :648], VEINS[:, :648]).values
    assert values["crae_px"] == pytest.approx(15.1527, rel=0.03)


def test_mirrored_image_gives_same_values_and_other_eye():
    expected = measure_classes(ARTERIES, VEINS, Landmarks(DISC, DISC.centre._replace(x=50))).values
    actual = measure_classes(ARTERIES[:, ::-1], VEINS[:, ::-1], Landmarks(DISC, DISC.centre._replace(x=850))).values
    assert (expected["laterality"], actual["laterality"]) == ("right", "left")
    names = ["crae_px", "crve_px", "avr", "vessel_density_etdrs_outer_nasal"]
    for name in (*names, *(f"arcade_angle_{layer}_deg" for layer in (Structure.ARTERY, Structure.VEIN))):
        assert expected[name] > 0
        assert actual[name] == pytest.approx(expected[name], rel=0.005)
