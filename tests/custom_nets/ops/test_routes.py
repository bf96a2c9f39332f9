import numpy as np
import pytest

from custom_nets.ops.routes import CROSS_ROUTES, POLAR_ROUTES, get_cached_routes


@pytest.mark.parametrize("size", [(3, 5), (16, 16), (24, 40), (128, 128)])
def test_routes_match_published_code(golden_directory, size):
    expected = np.load(golden_directory / "pgmamba.npz")["routes/{}x{}".format(*size)]
    np.testing.assert_array_equal(get_cached_routes(*size, POLAR_ROUTES), expected)


def test_cross_routes_are_row_major_and_column_major_in_both_directions():
    expected = [[0, 1, 2, 3, 4, 5], [0, 3, 1, 4, 2, 5], [5, 4, 3, 2, 1, 0], [5, 2, 4, 1, 3, 0]]
    assert get_cached_routes(2, 3, CROSS_ROUTES).tolist() == expected
