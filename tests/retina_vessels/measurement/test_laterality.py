import numpy as np
import pytest
from vessel_drawing import DISC, EYE_SIZE, draw_path, draw_radial_vessels, make_retina, make_score_map

from custom_nets.enums import Laterality
from custom_nets.types import Landmarks, Point
from retina_vessels.measurement.registry import measure_retina

SYMMETRIC_VESSELS = draw_radial_vessels([8] * 6, 10)
LEFT_POINT, RIGHT_POINT = Point(50, 470), Point(850, 470)


def draw_right_eye():
    """Thin radial vessels, and a wide parabola through the disc that opens to the image's left."""
    y = np.linspace(-350, 350, 3000)
    arcades = draw_path(np.column_stack([-(y**2) / 300, y]) + DISC.centre, 14, (EYE_SIZE, EYE_SIZE))
    return arcades | draw_radial_vessels([4] * 6, 0)


@pytest.mark.parametrize(
    ("fovea", "table_laterality", "expected", "has_note"),
    [
        (LEFT_POINT, None, "right", False),
        (RIGHT_POINT, None, "left", False),
        (Point(460, 850), None, None, False),
        (None, None, None, False),
        (None, Laterality.LEFT, "left", False),
        (LEFT_POINT, Laterality.LEFT, "left", True),
    ],
)
def test_laterality_from_fovea_or_table(fovea, table_laterality, expected, has_note):
    measurements = measure_retina(
        make_retina(SYMMETRIC_VESSELS, landmarks=Landmarks(DISC, fovea), laterality=table_laterality)
    )
    assert measurements.values["laterality"] == expected
    assert any("listed as a left eye" in note for note in measurements.notes) == has_note


def test_laterality_from_arcades_without_fovea():
    mask = draw_right_eye()
    assert make_retina(mask, landmarks=Landmarks(DISC)).laterality is Laterality.RIGHT
    assert make_retina(mask[:, ::-1], landmarks=Landmarks(DISC)).laterality is Laterality.LEFT


def test_arcades_overrule_predicted_fovea_but_not_given_one():
    mask, landmarks = draw_right_eye(), Landmarks(DISC, RIGHT_POINT)
    predicted = measure_retina(make_retina(mask, landmarks=landmarks, artery_scores=make_score_map(mask)))
    supplied = measure_retina(make_retina(mask, landmarks=landmarks))
    assert (predicted.values["laterality"], predicted.values["fovea_x_px"]) == ("right", None)
    assert "the fovea was rejected, as the arcades bend away from it" in predicted.notes
    assert (supplied.values["laterality"], supplied.values["fovea_x_px"]) == ("left", 850)


def test_laterality_without_disc_from_side_of_widest_vessels():
    mask = draw_right_eye()

    def infer_laterality(mask, fovea, **options):
        return make_retina(mask, landmarks=Landmarks(None, fovea), **options).laterality

    scores = {"artery_scores": make_score_map(mask)}
    assert infer_laterality(mask, LEFT_POINT, **scores) is Laterality.RIGHT
    assert infer_laterality(mask[:, ::-1], RIGHT_POINT, **scores) is Laterality.LEFT
    assert infer_laterality(SYMMETRIC_VESSELS, DISC.centre, **scores) is None
    assert infer_laterality(np.zeros_like(mask), LEFT_POINT, **scores) is None
    assert infer_laterality(mask, LEFT_POINT) is None
