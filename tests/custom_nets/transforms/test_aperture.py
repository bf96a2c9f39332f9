import math

import pytest
import torch

from custom_nets.transforms import RandomApertureCrops, RandomFringe


def test_aperture_masks_the_image_and_its_label_with_one_circle():
    crops = RandomApertureCrops(64, aperture_probability=1, aperture_diameter=0.5)
    images, labels = crops(
        torch.ones(1, 2, 96, 96), torch.ones(1, 1, 192, 192), torch.tensor([[96.0, 96.0]]), torch.zeros(4).long()
    )
    assert images.mean((1, 2, 3)).tolist() == pytest.approx([math.pi / 16] * 4, abs=0.015)
    torch.testing.assert_close(labels[:, 0, ::2, ::2], images[:, 0], atol=1e-4, rtol=0)


def test_fringe_changes_only_the_pixels_near_the_edge_of_the_field():
    images = torch.ones(8, 3, 32, 96)
    images[..., :30] = 0
    change = (RandomFringe(1)(images) - images).abs()
    assert change[..., 30:34].mean() > 0.5
    assert not change[..., 51:].any()
