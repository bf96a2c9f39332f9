"""Synthetic lesions, so that a network trained on mostly healthy eyes does not segment lesions as vessels."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from custom_nets.transforms.sampling import sample_bernoulli, sample_log_uniform, sample_smooth_noise, sample_uniform

type Range = tuple[float, float]

NOISE_FEATURE_SIZES = (3.5, 8, 20, 56, 110)  # pixels, for the fields of `_NoiseOctaves`
CHOROID_FEATURE_SIZE = 26  # pixels
EDGE_WIDTH_RANGE = (0.03, 0.3)  # in standard deviations of the noise
BACKGROUND_WINDOW = 64  # pixels; approximates the blur of `SubtractBackgroundd`


class _NoiseOctaves(NamedTuple):
    fine: Tensor
    small: Tensor
    medium: Tensor
    large: Tensor
    regional: Tensor


def _sample_colour(images: Tensor, red: Range, blue: Range) -> Tensor:
    """Sample one RGB colour per image, with green equal to 1."""
    return torch.cat([sample_uniform(images, *red), sample_uniform(images, 1, 1), sample_uniform(images, *blue)], 1)


def _sample_soft_mask(noise: Tensor, threshold: Range) -> Tensor:
    """Threshold `noise` at a random level per image, with a random edge width."""
    level = sample_uniform(noise, *threshold)
    return ((noise - level) / sample_log_uniform(noise, *EDGE_WIDTH_RANGE)).sigmoid()


@dataclass
class RandomLesions:
    """Add haemorrhages, exudates, atrophy and choroidal vessels to RGB crops from `SubtractBackgroundd`.

    Retinal vessels remain visible through them, so the label remains valid.

    Args:
        probability: of each of the four lesion types, per image.
    """

    probability: float

    def _sample_amplitude(self, images: Tensor, low: float, high: float) -> Tensor:
        return sample_uniform(images, low, high) * sample_bernoulli(images, self.probability)

    def _sample_haemorrhages(self, noise: _NoiseOctaves) -> Tensor:
        field = torch.lerp(noise.small, noise.medium, sample_uniform(noise.small, 0.1, 1))
        field = field + 0.15 * noise.fine + 0.35 * noise.regional
        return _sample_soft_mask(field, threshold=(1.3, 2.2)) * self._sample_amplitude(field, 0.6, 3)

    def _sample_exudates(self, noise: _NoiseOctaves) -> Tensor:
        field = -torch.lerp(noise.fine, noise.small, sample_uniform(noise.small, 0.3, 1))
        field = field - 0.4 * noise.medium - 0.6 * noise.regional
        return _sample_soft_mask(field, threshold=(1.2, 2.4)) * self._sample_amplitude(field, 1, 6)

    def _sample_choroid(self, noise: _NoiseOctaves) -> Tensor:
        """Choroidal vessels are modelled as bright ridges along the zero contour of a noise field."""
        field = sample_smooth_noise(noise.small, CHOROID_FEATURE_SIZE) + 0.15 * noise.small
        ridge_width = sample_uniform(field, 0.25, 0.7)
        ridges = (-((field / ridge_width) ** 2)).exp()
        visibility = (1 + 0.5 * noise.large).relu()
        return (ridges - ridges.mean((2, 3), keepdim=True)) * self._sample_amplitude(field, 0.2, 1.3) * visibility

    def _sample_atrophy(self, noise: _NoiseOctaves) -> tuple[Tensor, Tensor]:
        """Return the soft mask of the atrophic areas, and their intensity offset."""
        field = noise.large + 0.3 * noise.medium + 0.08 * noise.small
        mask = _sample_soft_mask(field, threshold=(0.6, 1.6)) * sample_bernoulli(field, self.probability)
        local_mean = F.avg_pool2d(
            mask, BACKGROUND_WINDOW, BACKGROUND_WINDOW // 4, BACKGROUND_WINDOW // 2, count_include_pad=False
        )
        background = F.interpolate(local_mean, mask.shape[2:], mode="bilinear")
        brightness = (mask - 0.8 * background) * sample_uniform(field, -3, 4)
        texture = mask * noise.medium * sample_uniform(field, 0, 0.5)
        return mask, brightness + texture

    def __call__(self, images: Tensor) -> Tensor:
        noise = _NoiseOctaves(*(sample_smooth_noise(images, size) for size in NOISE_FEATURE_SIZES))
        haemorrhages = self._sample_haemorrhages(noise)
        exudates = self._sample_exudates(noise)
        choroid = self._sample_choroid(noise)
        atrophy_mask, atrophy = self._sample_atrophy(noise)
        return (
            images * (1 - atrophy_mask * sample_uniform(images, 0, 0.6))
            + atrophy * _sample_colour(images, red=(0.3, 2), blue=(0, 0.8))
            - haemorrhages * _sample_colour(images, red=(0.2, 1.6), blue=(0, 0.6))
            + exudates * _sample_colour(images, red=(0.3, 1.2), blue=(0, 0.8))
            + choroid * _sample_colour(images, red=(1, 3.5), blue=(0, 0.6))
        )
