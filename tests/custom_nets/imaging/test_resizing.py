import cv2
import numpy as np
import pytest

from custom_nets.imaging.resizing import resize_pixels


@pytest.mark.parametrize("size", [(7, 11), (30, 45), (59, 90), (1, 1)])
@pytest.mark.parametrize("is_float", [False, True])
def test_shrinking_equals_area_averaging_in_double_precision(size, is_float):
    pixels = np.random.default_rng(0).integers(0, 256, (60, 100, 3), np.uint8)[:, 5:95]
    expected = cv2.resize(pixels / 255, size[::-1], interpolation=cv2.INTER_AREA)
    resized = resize_pixels((pixels / 255).astype(np.float32) if is_float else pixels, *size)
    assert resized.dtype == np.float32
    np.testing.assert_allclose(resized, expected, atol=1e-5)
