import numpy as np
import pytest
from scipy import ndimage
from skimage import morphology

from custom_nets.imaging import skeletons
from custom_nets.io.labels import read_label

pytestmark = pytest.mark.parametrize("name", ["thin", "skeletonize"])


def assert_same(name, mask):
    assert np.array_equal(getattr(skeletons, name)(mask), getattr(morphology, name)(mask))


@pytest.mark.parametrize("smoothness", range(5))
def test_blob_skeleton_equals_scikit_image(name, smoothness):
    noise = np.random.default_rng(smoothness).normal(size=(170, 190))
    assert_same(name, (ndimage.gaussian_filter(noise, smoothness) > 0).T)


def test_every_4x4_shape_skeleton_equals_scikit_image(name):
    shapes = (np.arange(2**16)[:, None] >> np.arange(16) & 1).astype(bool).reshape(-1, 4, 4)
    assert_same(name, np.pad(shapes, [(0, 0), (0, 1), (0, 0)]).reshape(-1, 4))


def test_real_label_skeleton_equals_scikit_image(name, data_directory):
    assert_same(name, read_label(data_directory / "CHASE_DB1/Image_01L_1stHO.png"))
