import pytest
import torch
from torch import nn

from custom_nets.engines import CanonicalPredictor, Predictor


@pytest.mark.parametrize("axes", [(3,), (2,), (2, 3)])
@torch.no_grad()
def test_logits_of_a_flipped_image_are_the_flipped_logits(axes):
    network, images = nn.Conv2d(3, 2, 3, padding=1), torch.randn(6, 3, 9, 14)
    predictor = CanonicalPredictor()
    assert torch.equal(predictor(images.flip(axes), network).flip(axes), predictor(images, network))
    assert not torch.allclose(Predictor()(images.flip(axes), network).flip(axes), Predictor()(images, network))
    assert torch.equal(predictor(images, nn.Identity()), images)
