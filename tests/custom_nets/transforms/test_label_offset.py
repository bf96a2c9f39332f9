import numpy as np
import pytest
import torch
from scipy import ndimage

from custom_nets.transforms import CorrectLabelOffsetd
from custom_nets.transforms.label_offset import estimate_label_offset

Y, X = np.indices((48, 64))


def draw_blob(x, y):
    return np.exp(-((X - x) ** 2 + (Y - y) ** 2) / 18).astype(np.float32)


def test_estimate_label_offset_returns_x_and_y_of_label_relative_to_image():
    assert estimate_label_offset(draw_blob(30, 20), draw_blob(30.25, 19.9)) == pytest.approx((0.25, -0.1), abs=0.011)


def test_correct_label_offset_moves_label_onto_vessel():
    label = torch.from_numpy(draw_blob(30.25, 19.9))[None]
    corrected = CorrectLabelOffsetd([0.25, -0.1])({"label": label})["label"]
    assert ndimage.center_of_mass(corrected[0].numpy()) == pytest.approx((20, 30), abs=0.005)


def test_correct_label_offset_without_offset_keeps_label():
    label = torch.from_numpy(draw_blob(30, 20) > 0.5)[None]
    assert torch.equal(CorrectLabelOffsetd(None)({"label": label})["label"], label)
