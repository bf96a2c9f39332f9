"""Random sampling for augmenting a batch on its device.

MONAI's random transforms sample on the host, one image at a time. These functions have static shapes and never
synchronise with the device, so the augmentation of a whole batch can be captured in a CUDA graph.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

BICUBIC_NOISE_GAIN = 1.15  # restores the standard deviation that bicubic interpolation removes


def sample_uniform(batch: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    """Sample (len(batch), channels, 1, 1) values, which broadcast over the images."""
    return torch.rand(len(batch), channels, 1, 1, device=batch.device) * (high - low) + low


def sample_log_uniform(batch: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    """Like `sample_uniform`, with a uniform logarithm."""
    return sample_uniform(batch, math.log(low), math.log(high), channels).exp()


def sample_bernoulli(batch: Tensor, probability: float) -> Tensor:
    """Sample (len(batch), 1, 1, 1) booleans, each True with `probability`."""
    return sample_uniform(batch, 0, 1) < probability


def _make_bicubic_matrix(input_length: int, output_length: int, device: torch.device) -> Tensor:
    identity = torch.eye(input_length, device=device)[None, None]
    return F.interpolate(identity, (output_length, input_length), mode="bicubic")[0, 0]


def sample_smooth_noise(batch: Tensor, feature_size: float, channels: int = 1) -> Tensor:
    """Sample a random field per image, with a standard deviation near 1 and features of about `feature_size` pixels."""
    height, width = batch.shape[2:]
    coarse_height, coarse_width = int(height / feature_size) + 2, int(width / feature_size) + 2
    coarse_noise = torch.randn(1, len(batch) * channels, coarse_height, coarse_width, device=batch.device)
    # Bicubic resizing as two matrix products is many times faster than the generic kernel.
    row_matrix = _make_bicubic_matrix(coarse_height, height, batch.device)
    column_matrix = _make_bicubic_matrix(coarse_width, width, batch.device)
    return (row_matrix @ coarse_noise @ column_matrix.T).view(len(batch), channels, height, width) * BICUBIC_NOISE_GAIN
