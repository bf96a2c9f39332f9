"""VFGS-Net's attention on its deepest skip connection."""

import torch
from torch import Tensor, nn


class VFCA(nn.Module):
    """Vessel-aware frequency channel attention (equations 10 to 14).

    Scaling a channel's spectrum by a scalar scales the channel by it, so no inverse FFT is needed. The FFT is
    orthonormal, so that the descriptor does not grow with the image.
    """

    def __init__(self, channels: int, reduction: int = 8) -> None:
        super().__init__()
        hidden_channels = max(1, channels // reduction)
        self.attention = nn.Sequential(
            nn.Linear(channels, hidden_channels), nn.ReLU(), nn.Linear(hidden_channels, channels), nn.Sigmoid()
        )

    def forward(self, features: Tensor) -> Tensor:
        descriptor = torch.fft.fft2(features.float(), norm="ortho").abs().mean((2, 3))
        return features * self.attention(descriptor.to(features.dtype))[:, :, None, None]
