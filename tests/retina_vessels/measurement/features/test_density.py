import math

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage.morphology import skeletonize
from vessel_drawing import measure_mask


def make_sierpinski_carpet(level_count):
    y, x = np.indices((3**level_count,) * 2)
    return ~np.any([(y // 3**level % 3 == 1) & (x // 3**level % 3 == 1) for level in range(level_count)], 0)


@pytest.mark.parametrize(
    ("figure", "expected"),
    [
        (np.bitwise_and(*np.indices((512, 512))) == 0, math.log(3, 2)),
        (np.bitwise_and(*np.indices((1024, 1024))) == 0, math.log(3, 2)),
        (make_sierpinski_carpet(6), math.log(8, 3)),
        (np.ones((300, 300), bool), 2),
        (np.eye(333, dtype=bool), 1),
    ],
)
def test_fractal_dimension_of_known_figures(figure, expected):
    assert measure_mask(np.pad(figure, [(13, 40), (57, 9)]))["fractal_dimension"] == pytest.approx(expected, abs=0.03)


def test_paper_measurements_match_scikit_image_on_real_label(data_directory):
    mask = np.array(Image.open(data_directory / "CHASE_DB1/Image_01L_1stHO.png")) > 0
    y, x = np.indices(mask.shape)
    fov_mask = np.hypot(y - 480, x - 500) < 300
    values = measure_mask(mask, fov_mask)
    component_count = ndimage.label(mask & fov_mask, np.ones((3, 3)))[1]
    assert values["vessel_density"] == pytest.approx(mask[fov_mask].mean())
    assert values["vessel_length_density"] == pytest.approx(1e3 * skeletonize(mask & fov_mask).sum() / fov_mask.sum())
    assert values["component_count_normalized"] == pytest.approx(1e5 * component_count / fov_mask.sum())
