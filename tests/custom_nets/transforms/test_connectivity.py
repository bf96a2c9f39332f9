import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.special import logit

from custom_nets.errors import InputError
from custom_nets.transforms import BridgeGapsd


def draw_interrupted_vessel(gap_length, gap_probability, degrees=0):
    logits = np.full((120, 120), -8, np.float32)
    logits[58:63, 15:105] = 4
    logits[58:63, 50 : 50 + gap_length] = logit(gap_probability)
    return ndimage.rotate(logits, degrees, reshape=False, order=1, cval=-8)


def bridge_gaps(logits):
    return BridgeGapsd(0.5, max_gap=20, gap_threshold=0.2)({"pred": torch.from_numpy(logits)[None]})["pred"][0].numpy()


@pytest.mark.parametrize("degrees", [0, 35, 90, 150])
def test_supported_gap_is_bridged_without_widening_the_vessel(degrees):
    logits = draw_interrupted_vessel(14, 0.4, degrees)
    mask = bridge_gaps(logits) > 0
    assert (ndimage.label(logits > 0)[1], ndimage.label(mask)[1]) == (2, 1)
    assert not mask[draw_interrupted_vessel(0, 0.4, degrees) < -4].any()


@pytest.mark.parametrize(("gap_length", "gap_probability"), [(26, 0.4), (14, 0.05)])
def test_long_or_improbable_gap_is_left_open(gap_length, gap_probability):
    logits = draw_interrupted_vessel(gap_length, gap_probability)
    assert np.array_equal(bridge_gaps(logits), logits)


def test_parallel_vessels_are_not_joined_sideways():
    logits = np.full((60, 100), logit(0.3), np.float32)
    logits[20:24, 20:80] = 4
    logits[30:34, 20:80] = 4
    assert np.array_equal(bridge_gaps(logits), logits)


@pytest.mark.parametrize("value", [-8, 8])
def test_mask_without_endpoints_is_unchanged(value):
    logits = np.full((30, 40), value, np.float32)
    assert np.array_equal(bridge_gaps(logits), logits)


def test_negative_gap_is_rejected():
    with pytest.raises(InputError, match="max_gap >= 0"):
        BridgeGapsd(0.5, -1, 0.2)
