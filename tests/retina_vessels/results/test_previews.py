import base64
import io

import numpy as np
import pytest
from PIL import Image
from skimage.measure import block_reduce

from custom_nets.types import RetinalImage
from retina_vessels.results.analysis import Drawing
from retina_vessels.results.layers import parse_shapes
from retina_vessels.results.previews import encode_previews
from retina_vessels.types import Structure


def decode_previews(pixels, fov_mask, mask, max_side):
    previews = encode_previews(Drawing(RetinalImage(pixels), fov_mask, {Structure.VESSEL: mask}), max_side)
    layer = Image.open(io.BytesIO(base64.b64decode(parse_shapes(previews.layers)[0]["mask"])))
    return np.atleast_3d(Image.open(io.BytesIO(previews.background))), np.asarray(layer.convert("RGBA"))[..., 3]


@pytest.mark.parametrize("colour", [(200, 90, 30), (120,)])
@pytest.mark.parametrize(("max_side", "factor"), [(400, 1), (200, 2), (120, 3)])
def test_previews_average_aligned_blocks_and_are_blank_outside_the_field(colour, max_side, factor):
    mask = np.random.default_rng(0).random((203, 301)) < 0.3
    fov_mask = np.ones_like(mask)
    fov_mask[:, 150:] = False
    background, alpha = decode_previews(np.full((203, 301, len(colour)), colour, np.uint8), fov_mask, mask, max_side)
    assert background.shape == (*alpha.shape, len(colour))
    height, width = 203 // factor, 301 // factor
    expected = block_reduce((mask & fov_mask) * 255.0, factor, np.mean)
    np.testing.assert_allclose(alpha[:height, :width], expected[:height, :width], atol=1)
    assert np.abs(background[:, : width // 4] - np.array(colour)).max() <= 3
    assert background[:, -width // 4 :].max() <= 3


def test_an_image_narrower_than_the_reduction_keeps_a_row():
    mask = np.ones((2, 900), bool)
    background, alpha = decode_previews(np.full((2, 900, 1), 120, np.uint8), mask, mask, 100)
    assert background.shape[:2] == alpha.shape == (1, 450)
