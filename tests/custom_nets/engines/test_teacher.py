import pytest
import torch
from torch import nn

from custom_nets.engines import Teacher
from custom_nets.errors import InputError


def fill_label(logits, unknown, background=None, **options):
    """Use the identity as the teacher, so that the image is its logits."""
    label, unknown = torch.zeros_like(logits, dtype=torch.uint8), unknown.byte() * 255
    background = torch.zeros_like(logits, dtype=torch.bool) if background is None else background
    image = torch.cat([logits, torch.ones_like(logits[:1])])
    Teacher(nn.Identity(), **options).fill_label(image, label, unknown, background)
    return (label // 255).squeeze(1).tolist(), (unknown // 255).squeeze(1).tolist()


def test_only_confident_unknown_pixels_are_filled():
    logits = torch.tensor([[[5.0, 1, -1, -5, 5]]])
    assert fill_label(logits, torch.tensor([[[1, 1, 1, 1, 0]]])) == ([[1, 0, 0, 0, 0]], [[0, 1, 1, 0, 0]])


def test_output_without_any_detection_stays_unknown():
    logits = torch.tensor([[[5.0, -5]], [[-5, -5]]])
    assert fill_label(logits, torch.ones(2, 1, 2))[1] == [[0, 0], [1, 1]]


def test_confident_detection_in_a_background_mask_becomes_unknown():
    background = torch.tensor([[[True, True, False]]])
    assert fill_label(torch.tensor([[[5.0, 1, 5]]]), ~background, background) == ([[0, 0, 1]], [[1, 0, 0]])


def test_small_detection_is_background():
    logits = torch.tensor([[[5.0, -5, 5, 0, 5]]])
    assert fill_label(logits, torch.ones(1, 1, 5), min_area=2) == ([[0, 0, 1, 0, 1]], [[0, 0, 0, 1, 0]])


def test_confidence_below_one_half_is_rejected():
    with pytest.raises(InputError, match=r"confidence must be at least 0\.5"):
        Teacher(None, confidence=0.3)
