import numpy as np
import pytest

from custom_nets.imaging.runs import STRIP_ROWS, decode_runs, encode_runs


@pytest.mark.parametrize("height", [1, STRIP_ROWS, 2 * STRIP_ROWS + 1])
def test_runs_decode_to_their_mask_across_strips(height):
    mask = np.random.default_rng(0).random((height, 9)) < 0.6
    mask[0, 0] = mask[-1, -1] = True
    np.testing.assert_array_equal(decode_runs(encode_runs(mask)), mask)
