"""R2U-Net."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.blocks.dfc import make_conv_norm
from custom_nets.networks.baselines.any_size import CHANNEL_REFERENCES
from custom_nets.networks.padding import pad_to_multiple

NETWORK_DEF = {"_target_": "custom_nets.networks.baselines.R2UNet", **CHANNEL_REFERENCES}


class _RecurrentBlock(nn.Module):
    """Two recurrent convolutions in a residual block. Each step has a separate batch norm."""

    def __init__(self, in_channels: int, channels: int, steps: int) -> None:
        super().__init__()
        self.project = nn.Conv2d(in_channels, channels, 1)
        self.convs = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1, bias=False) for _ in range(2))
        self.norms = nn.ModuleList(
            nn.Sequential(*(nn.BatchNorm2d(channels) for _ in range(steps + 1))) for _ in range(2)
        )

    def forward(self, features: Tensor) -> Tensor:
        shortcut = features = self.project(features)
        for conv, norms in zip(self.convs, self.norms, strict=True):
            state = torch.zeros_like(features)
            for norm in norms.children():
                state = F.relu(norm(conv(features + state)))
            features = state
        return shortcut + features


class R2UNet(nn.Module):
    """The recurrent residual U-Net (Alom et al., arXiv 1802.06955)."""

    head_name = "head"

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 1,
        widths: tuple[int, ...] = (16, 32, 64, 128, 256),
        steps: int = 2,
    ) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(_RecurrentBlock(*pair, steps) for pair in pairwise([in_channels, *widths]))
        self.ups = nn.ModuleList(make_conv_norm(*pair) for pair in pairwise(widths[::-1]))
        self.decoder = nn.ModuleList(_RecurrentBlock(2 * width, width, steps) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], out_channels, 1)

    def forward(self, image: Tensor) -> Tensor:
        features = pad_to_multiple(image, 2 ** len(self.decoder))
        skips: list[Tensor] = []
        for block in self.encoder:
            skips.append(block(F.max_pool2d(skips[-1], 2) if skips else features))
        features = skips.pop()
        for up, block in zip(self.ups, self.decoder, strict=True):
            features = block(torch.cat([F.relu(up(F.interpolate(features, scale_factor=2.0))), skips.pop()], 1))
        return self.head(features)[..., : image.shape[-2], : image.shape[-1]]
