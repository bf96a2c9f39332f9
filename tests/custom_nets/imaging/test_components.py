import numpy as np
import pytest
from scipy import ndimage

from custom_nets.imaging.components import label_runs
from custom_nets.imaging.runs import encode_runs


@pytest.mark.parametrize("density", [0, 0.1, 0.4, 0.6, 1])
@pytest.mark.parametrize("shape", [(1, 50), (50, 1), (40, 2), (60, 70)])
def test_runs_have_the_same_components_as_scipy_finds(shape, density):
    mask = np.random.default_rng(0).random(shape) < density
    expected_labels, expected_count = ndimage.label(mask, np.ones((3, 3)))
    runs = encode_runs(mask)
    labels = label_runs(runs)
    pairs = set(zip(labels, expected_labels[runs.rows, runs.starts], strict=True))
    assert len(pairs) == len(set(labels)) == expected_count
