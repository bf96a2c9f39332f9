"""PG-Mamba's gate between the encoder and the decoder."""

import math

import torch
from torch import Tensor, nn


class FOVGate(nn.Module):
    """Dynamic FOV gating of (batch, height, width, channels): a learnt soft mask times a fixed disc."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden_channels = channels // 4
        self.support_radius = 1.15  # of the disc, in coordinates from -1 to 1
        self.gate_conv = nn.Sequential(
            nn.Conv2d(channels + 2, hidden_channels, 3, padding=1),
            nn.GroupNorm(math.gcd(8, hidden_channels), hidden_channels),
            nn.ReLU(),
            nn.Conv2d(hidden_channels, 1, 3, padding=1),
            nn.Sigmoid(),
        )

    def forward(self, pixels: Tensor) -> Tensor:
        batch, height, width, _ = pixels.shape
        y, x = torch.meshgrid([torch.linspace(-1, 1, n, device=pixels.device) for n in [height, width]], indexing="ij")
        polar = torch.stack([(x**2 + y**2).sqrt(), torch.atan2(y, x) / math.pi], -1)
        gate_input = torch.cat([pixels, polar.to(pixels.dtype).expand(batch, -1, -1, -1)], -1)
        soft_mask = self.gate_conv(gate_input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return pixels * soft_mask * (polar[..., :1] <= self.support_radius)
