"""Augmentation of the edge of a camera's field of view."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from custom_nets.transforms.crops import RandomCrops
from custom_nets.transforms.sampling import sample_bernoulli, sample_smooth_noise, sample_uniform

FRINGE_RADIUS = 20  # pixels


@dataclass
class RandomApertureCrops(RandomCrops):
    """`RandomCrops`, of which some are masked by a circle, so that the field's edge does not give away the fovea.

    Args:
        aperture_probability: the fraction of crops that are masked.
        aperture_diameter: the circle's diameter, as a fraction of the crop's side.
    """

    aperture_probability: float = 0.5
    aperture_diameter: float = 1.25

    def __call__(self, images: Tensor, labels: Tensor, image_sizes: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        crops, targets = super().__call__(images, labels, image_sizes, indices)
        positions = torch.linspace(-1, 1, self.size, device=crops.device)
        offset_x, offset_y = sample_uniform(crops, -0.4, 0.4, 2).chunk(2, 1)
        is_inside = torch.hypot(positions - offset_x, positions[:, None] - offset_y) < self.aperture_diameter
        mask = (is_inside | ~sample_bernoulli(crops, self.aperture_probability)).float()
        return crops * mask, targets * F.interpolate(mask, targets.shape[2:])


@dataclass
class RandomFringe:
    """Add a bright or dark band along the field's edge, to crops that are still zero outside the field."""

    probability: float

    def __call__(self, images: Tensor) -> Tensor:
        outside = (images == 0).all(1, keepdim=True).float()
        for kernel in ((1, 2 * FRINGE_RADIUS + 1), (2 * FRINGE_RADIUS + 1, 1)):
            outside = F.avg_pool2d(outside, kernel, 1, [side // 2 for side in kernel], count_include_pad=False)
        # `outside` now falls from 0.5 at the edge to 0 at FRINGE_RADIUS.
        band = ((outside - sample_uniform(images, 0.03, 0.35)) / sample_uniform(images, 0.01, 0.1)).sigmoid()
        band = band * (outside * 2 * FRINGE_RADIUS).clamp(max=1) * (1 + 0.5 * sample_smooth_noise(images, 128))
        colour = sample_uniform(images, -3, 6) * sample_uniform(images, 0.5, 1.3, images.shape[1])
        return images + band * colour * sample_bernoulli(images, self.probability)
