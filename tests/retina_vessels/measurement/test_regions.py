import numpy as np
import pytest
from scipy import ndimage
from vessel_drawing import X, Y, make_retina, measure_mask

from custom_nets.enums import Laterality
from custom_nets.types import Ellipse, Landmarks, Point
from retina_vessels.measurement.errors import UndefinedValueError
from retina_vessels.measurement.outlines import compute_etdrs_outlines, compute_zone_outlines
from retina_vessels.measurement.regions import ETDRS_GRID, ZONE_B, ZONE_C
from retina_vessels.measurement.registry import measure_retina
from retina_vessels.measurement.scope import build_scope
from retina_vessels.types import Structure

EMPTY_MASK = np.zeros((1100, 1100), bool)
FOVEA = Landmarks(fovea=Point(500, 500))


@pytest.mark.parametrize("seed", range(4))
def test_ring_and_quadrant_densities_match_their_masks(seed):
    random = np.random.default_rng(seed)
    mask = ndimage.gaussian_filter(random.normal(size=X.shape), 4) > 0.05
    fov_mask = np.hypot(X - 210, Y - 190) < 185
    centre = Point(*random.uniform(150, 250, 2))
    values = measure_mask(mask, fov_mask, (10, 10), centre=centre, ring_diameters_mm=(1, 2, 4))
    dx, dy = X - centre.x, Y - centre.y
    distances = np.hypot(dx, dy)
    regions = {
        "ring1": distances < 50,
        "ring2": abs(distances - 75) < 25,
        "ring3": abs(distances - 150) < 50,
        "upper": -dy > abs(dx),
        "lower": dy > abs(dx),
        "left": -dx > abs(dy),
        "right": dx > abs(dy),
    }
    for name, region in regions.items():
        assert values[f"vessel_density_{name}"] == pytest.approx(mask[region & fov_mask].mean())


def test_ring_in_millimetres_mostly_out_of_view_is_empty():
    measurements = measure_retina(make_retina(X < 200, spacing_um=(7.5, 7.5), ring_diameters_mm=(1, 3, 6)))
    assert measurements.values["vessel_density_ring2"] == pytest.approx(0.5)
    assert measurements.values["vessel_density_ring3"] is None
    assert "ring 3 is mostly out of view" in measurements.notes


def test_default_rings_are_thirds_of_the_width_of_a_tall_field():
    values = measure_mask((np.hypot(X - 90, Y - 200) < 30)[:, :180])
    assert (values["vessel_density_ring1"], values["vessel_density_ring2"]) == (1, 0)


@pytest.mark.parametrize(("zone", "expected_area"), [(ZONE_B, 157_080), (ZONE_C, 659_734)])
def test_zone_areas(zone, expected_area):
    retina = make_retina(EMPTY_MASK, landmarks=Landmarks(Ellipse(Point(550, 540), 210, 190, 0.4)))
    assert build_scope(retina, Structure.VESSEL, zone).area == pytest.approx(expected_area, rel=1e-3)


def test_etdrs_areas():
    retina = make_retina(EMPTY_MASK, spacing_um=(10, 10), landmarks=FOVEA, laterality=Laterality.RIGHT)
    areas_mm2 = [build_scope(retina, Structure.VESSEL, region).area / 1e4 for region in ETDRS_GRID]
    assert areas_mm2 == pytest.approx([0.7854, *[1.5708] * 4, *[5.3014] * 4], rel=0.01)


@pytest.mark.parametrize(
    ("point", "laterality", "expected"),
    [
        ((600, 500), Laterality.RIGHT, ["etdrs_inner_nasal"]),
        ((600, 500), Laterality.LEFT, ["etdrs_inner_temporal"]),
        ((500, 300), Laterality.RIGHT, ["etdrs_outer_superior"]),
        ((500, 300), Laterality.LEFT, ["etdrs_outer_superior"]),
        ((540, 500), Laterality.RIGHT, ["etdrs_centre"]),
        ((810, 500), Laterality.RIGHT, []),
    ],
)
def test_etdrs_sector_of_point(point, laterality, expected):
    retina = make_retina(EMPTY_MASK, spacing_um=(10, 10), landmarks=FOVEA, laterality=laterality)
    assert [region.name for region in ETDRS_GRID if region.locate(retina).contains(np.array([point]))] == expected


def test_etdrs_sector_mostly_out_of_view_is_undefined():
    retina = make_retina(EMPTY_MASK[:300, :300], spacing_um=(10, 10), landmarks=Landmarks(fovea=Point(150, 150)))
    regions = {region.name: region for region in ETDRS_GRID}
    assert build_scope(retina, Structure.VESSEL, regions["etdrs_inner_superior"]).area == pytest.approx(15708, rel=0.01)
    with pytest.raises(UndefinedValueError, match="out of view"):
        build_scope(retina, Structure.VESSEL, regions["etdrs_outer_superior"])
    with pytest.raises(UndefinedValueError, match="laterality"):
        build_scope(retina, Structure.VESSEL, regions["etdrs_inner_nasal"])


def test_outlines_are_in_image_coordinates():
    fov_mask = np.pad(np.ones((1000, 1000), bool), ((70, 30), (40, 60)))
    landmarks = Landmarks(Ellipse(Point(900, 500), 100, 100, 0), Point(424, 500))
    retina = make_retina(EMPTY_MASK, fov_mask, landmarks=landmarks)
    zone_radii = np.linalg.norm(np.concatenate(compute_zone_outlines(retina)) - (900, 500), axis=1)
    etdrs_radii = np.linalg.norm(np.concatenate(compute_etdrs_outlines(retina)) - (424, 500), axis=1)
    assert set(zone_radii.round(3)) == {100, 150, 250}
    assert set(etdrs_radii.round(3)) == {50, 150, 300}  # 476 px from the disc is 10 µm a pixel in an average eye
    assert compute_zone_outlines(make_retina(EMPTY_MASK)) == compute_etdrs_outlines(make_retina(EMPTY_MASK)) == []
