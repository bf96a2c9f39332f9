"""Intensity augmentation of a (batch, channels, height, width) tensor. `probability` applies to each image."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from custom_nets.transforms.sampling import sample_bernoulli, sample_log_uniform, sample_smooth_noise, sample_uniform

ILLUMINATION_FEATURE_SIZE = 96  # pixels
GREEN_MIX_RANGE = (-1, 0.7)  # of the weight of green in red and blue; a negative sample means no mixing
MIN_BLUR_SIGMA = 0.4  # pixels
BLUR_RADIUS_SIGMAS = 2.5
NOISE_SIGMA_RANGE = (0.2, 1.3)  # pixels, of the blur that correlates the noise
NOISE_BLUR_RADIUS = 3  # pixels


def apply_gaussian_blur(images: Tensor, sigma: Tensor, radius: int) -> Tensor:
    """Blur each image with its `sigma`, of shape (batch, 1, 1, 1). The kernel has 2 * `radius` + 1 taps."""
    offsets = torch.arange(-radius, radius + 1, device=images.device)
    kernel = (-0.5 * (offsets / sigma) ** 2).softmax(-1).repeat_interleave(images.shape[1], 0)
    planes = F.pad(images.flatten(0, 1)[None], (radius,) * 4, mode="replicate")
    planes = F.conv2d(planes, kernel, groups=len(kernel))
    return F.conv2d(planes, kernel.mT, groups=len(kernel)).view(images.shape)


@dataclass
class RandomContrast:
    """Multiply each image by a global gain and by a smooth gain field, which simulates haze.

    Args:
        gain: the range of the global gain.
        uneven: the maximum standard deviation of the logarithm of the gain field.
    """

    gain: tuple[float, float]
    uneven: float = 0.0
    probability: float = 1.0

    def __call__(self, images: Tensor) -> Tensor:
        global_gain = sample_log_uniform(images, *self.gain)
        deviation = sample_uniform(images, 0, self.uneven)
        gain_field = (deviation * sample_smooth_noise(images, ILLUMINATION_FEATURE_SIZE)).exp()
        return images * torch.where(sample_bernoulli(images, self.probability), global_gain * gain_field, 1)


@dataclass
class RandomGamma:
    """Apply gamma correction to images in [0, 1], with an exponent in the range `power`."""

    power: tuple[float, float]
    probability: float = 1.0

    def __call__(self, images: Tensor) -> Tensor:
        is_selected = sample_bernoulli(images, self.probability)
        return images.clamp(min=0) ** torch.where(is_selected, sample_uniform(images, *self.power), 1)


@dataclass
class RandomColour:
    """Change the colour balance of RGB images.

    Args:
        gain: red and blue are each multiplied by a factor between 1 / `gain` and `gain`.
        grey: the probability of replacing all channels by green, which simulates a red-free photograph.
    """

    gain: float
    grey: float

    def _perturb_channel(self, channel: Tensor, green: Tensor) -> Tensor:
        scaled = channel * sample_log_uniform(channel, 1 / self.gain, self.gain)
        return torch.lerp(scaled, green, sample_uniform(channel, *GREEN_MIX_RANGE).relu())

    def __call__(self, images: Tensor) -> Tensor:
        red, green, blue = images.chunk(3, 1)
        recoloured = torch.cat([self._perturb_channel(red, green), green, self._perturb_channel(blue, green)], 1)
        return torch.where(sample_bernoulli(images, self.grey), green, recoloured)


@dataclass
class RandomBlur:
    """Apply a Gaussian blur or an unsharp mask.

    Args:
        sigma: the maximum standard deviation of the Gaussian, in pixels.
        sharpen: the fraction of the selected images that are sharpened instead of blurred.
    """

    sigma: float
    probability: float
    sharpen: float = 0.0

    def __call__(self, images: Tensor) -> Tensor:
        sigma = sample_uniform(images, MIN_BLUR_SIGMA, self.sigma)
        blurred = apply_gaussian_blur(images, sigma, round(BLUR_RADIUS_SIGMAS * self.sigma))
        blur_weight = torch.where(sample_bernoulli(images, self.sharpen), -sample_uniform(images, 0, 1), 1)
        return torch.lerp(images, blurred, blur_weight * sample_bernoulli(images, self.probability))


@dataclass
class RandomNoise:
    """Add Gaussian noise with a random correlation across pixels and channels.

    Args:
        deviation: the maximum standard deviation of the noise.
    """

    deviation: float
    probability: float

    def __call__(self, images: Tensor) -> Tensor:
        grey_noise = torch.randn_like(images[:, :1])
        noise = grey_noise.lerp(torch.randn_like(images), sample_uniform(images, 0, 1))
        noise = apply_gaussian_blur(noise, sample_uniform(images, *NOISE_SIGMA_RANGE), NOISE_BLUR_RADIUS)
        deviation = sample_uniform(images, 0, self.deviation) * sample_bernoulli(images, self.probability)
        return torch.addcmul(images, noise, deviation / noise.std((1, 2, 3), keepdim=True))


@dataclass
class RandomChannel:
    """Select one of two channels: the second with `probability`, and otherwise the first."""

    probability: float

    def __call__(self, images: Tensor) -> Tensor:
        return torch.where(sample_bernoulli(images, self.probability), images[:, 1:], images[:, :1])
