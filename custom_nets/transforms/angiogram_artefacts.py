"""Augmentation with the artefacts of OCT angiography. Each transform maps a batch of 0 to 1 to the same shape."""

from dataclasses import dataclass

import torch
from torch import Tensor

from custom_nets.transforms.photometric import apply_gaussian_blur
from custom_nets.transforms.sampling import sample_bernoulli, sample_log_uniform, sample_smooth_noise, sample_uniform

SPECKLE_BLUR_SIGMAS = (0.2, 0.7)  # pixels
SHADOW_SIZE = 48  # pixels
SHADOW_ONSETS = (0.3, 1.3)  # standard deviations of the noise field: a shadow covers about 40% to 10% of the image
SHADOW_EDGE_SLOPES = (2.0, 20.0)
SHADOW_BAND_PROBABILITY = 0.25
BLACK_LEVEL_SIZE = 96  # pixels
MOTION_BAND_SIZE = 6  # lines


@dataclass
class RandomSpeckle:
    """Multiply by log-normal speckle. The flow signal saturates, so the brightest pixels get the least.

    Args:
        contrast: the largest standard deviation of the speckle's logarithm.
        floor: the largest signal that is added first, which gives avascular tissue speckle too.
    """

    contrast: float
    floor: float
    probability: float

    def __call__(self, images: Tensor) -> Tensor:
        noise = apply_gaussian_blur(torch.randn_like(images), sample_uniform(images, *SPECKLE_BLUR_SIGMAS), 2)
        noise = noise / noise.std((1, 2, 3), keepdim=True)
        floor = sample_uniform(images, 0, self.floor)
        signal = floor + (1 - floor) * images.clamp(0, 1)
        deviation = sample_uniform(images, 0, self.contrast) * (1 - signal).clamp(min=0).sqrt()
        speckled = signal * (deviation * noise - deviation**2 / 2).exp()
        return torch.where(sample_bernoulli(images, self.probability), speckled.clamp(max=1), images)


@dataclass
class RandomShadows:
    """Attenuate by up to the fraction `attenuation` in patches, as floaters do, or in bands, as a rescan does."""

    attenuation: float
    probability: float

    def __call__(self, images: Tensor) -> Tensor:
        patches = sample_smooth_noise(images, SHADOW_SIZE)
        bands = sample_smooth_noise(images[..., :1], SHADOW_SIZE)
        field = torch.where(sample_bernoulli(images, SHADOW_BAND_PROBABILITY), bands, patches)
        edge_slope = sample_log_uniform(images, *SHADOW_EDGE_SLOPES)
        coverage = ((field - sample_uniform(images, *SHADOW_ONSETS)) * edge_slope).sigmoid()
        attenuation = sample_uniform(images, 0, self.attenuation) * sample_bernoulli(images, self.probability)
        return images * (1 - attenuation * coverage)


@dataclass
class RandomMotionLines:
    """Add the bright lines and the banding that eye movements leave along the rows or the columns.

    Args:
        line_fraction: the largest fraction of lines that are bright.
        brightness: the largest fraction of the way to white by which a line is brightened.
        banding: the largest standard deviation of the logarithm of the lines' gain.
    """

    line_fraction: float
    brightness: float
    banding: float
    probability: float

    def _add_to_rows(self, images: Tensor) -> Tensor:
        column = images[:, :1, :, :1]
        is_bright = torch.rand_like(column) < sample_uniform(images, 0, self.line_fraction)
        brightening = torch.rand_like(column) * self.brightness * is_bright
        bands = sample_smooth_noise(column, MOTION_BAND_SIZE) + torch.randn_like(column) / 2
        banded = (images * (bands * sample_uniform(images, 0, self.banding)).exp()).clamp(max=1)
        return banded + brightening * (1 - banded)

    def __call__(self, images: Tensor) -> Tensor:
        striped = torch.where(sample_bernoulli(images, 0.5), self._add_to_rows(images), self._add_to_rows(images.mT).mT)
        return torch.where(sample_bernoulli(images, self.probability), striped, images)


@dataclass
class RandomBlackLevel:
    """Subtract a smoothly varying level of up to `level` and clip, as a device's noise threshold does."""

    level: float
    probability: float

    def __call__(self, images: Tensor) -> Tensor:
        level = sample_uniform(images, 0, self.level) * (2 * sample_smooth_noise(images, BLACK_LEVEL_SIZE)).sigmoid()
        level = level * sample_bernoulli(images, self.probability)
        return (images - level).relu() / (1 - level)
