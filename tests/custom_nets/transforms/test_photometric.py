import numpy as np
import pytest
import torch
from scipy import ndimage

from custom_nets import transforms
from custom_nets.transforms.photometric import apply_gaussian_blur


def test_gaussian_blur_uses_separate_sigma_per_image():
    images, sigmas = torch.rand(2, 3, 20, 30), torch.tensor([0.7, 1.5])
    blurred = apply_gaussian_blur(images, sigmas.view(2, 1, 1, 1), 5)
    for image, sigma, actual in zip(images, sigmas.tolist(), blurred, strict=True):
        expected = ndimage.gaussian_filter(image, sigma, mode="nearest", radius=5, axes=(1, 2))
        np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(
    "augment",
    [
        transforms.RandomContrast((0.5, 2), uneven=0.3, probability=0.3),
        transforms.RandomGamma((0.5, 2), probability=0.3),
        transforms.RandomBlur(2, probability=0.3),
        transforms.RandomNoise(0.2, probability=0.3),
    ],
)
def test_fraction_of_changed_images_equals_probability(augment):
    images = torch.rand(300, 3, 16, 16)
    assert (augment(images) != images).flatten(1).any(1).float().mean() == pytest.approx(0.3, abs=0.07)
