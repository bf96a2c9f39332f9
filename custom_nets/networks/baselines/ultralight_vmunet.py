"""UltraLight VM-UNet."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.blocks.mamba import Mamba
from custom_nets.blocks.transformer import initialize_linear_layers
from custom_nets.networks.baselines.any_size import PaddedNetwork, define_network

GROUP_COUNT = 4  # of the parallel Mamba layer, and of group norm
CONV_LEVEL_COUNT = 3  # the deeper levels use Mamba


class _ParallelMamba(nn.Module):
    """The PVM layer: one narrow Mamba, shared by the groups of channels, along the pixels in row-major order."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.skip_scale = nn.Parameter(torch.ones(1))
        self.norm = nn.LayerNorm(in_channels)
        self.mamba = Mamba(in_channels // GROUP_COUNT)
        self.project = nn.Linear(in_channels, out_channels)

    def forward(self, features: Tensor) -> Tensor:
        groups = torch.cat(self.norm(features.flatten(2).mT).chunk(GROUP_COUNT, -1))  # one scan for all groups
        tokens = torch.cat((self.mamba(groups) + self.skip_scale * groups).chunk(GROUP_COUNT), -1)
        return self.project(self.norm(tokens)).mT.unflatten(2, features.shape[2:])


class _AttentionBridge(nn.Module):
    """Spatial attention on each skip connection, then channel attention across all of them."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.widths = list(widths)
        self.spatial = nn.Conv2d(2, 1, 7, padding=9, dilation=3)
        self.channel = nn.Sequential(nn.Conv1d(1, 1, 3, padding=1, bias=False), nn.Linear(sum(widths), sum(widths)))

    def _attend_spatially(self, skip: Tensor) -> Tensor:
        return skip * self.spatial(torch.stack([skip.mean(1), skip.amax(1)], 1)).sigmoid()

    def forward(self, skips: list[Tensor]) -> list[Tensor]:
        attended = [self._attend_spatially(skip) for skip in skips]
        sums = [skip + residual for skip, residual in zip(skips, attended, strict=True)]
        means = torch.cat([features.mean((2, 3)) for features in sums], 1)
        gains = self.channel(means[:, None]).sigmoid()[:, 0, :, None, None].split(self.widths, 1)
        return [torch.addcmul(*terms) for terms in zip(attended, sums, gains, strict=True)]


def _make_layer(level: int, in_channels: int, out_channels: int) -> nn.Sequential:
    is_conv = level < CONV_LEVEL_COUNT
    layer = nn.Conv2d(in_channels, out_channels, 3, padding=1) if is_conv else _ParallelMamba(in_channels, out_channels)
    return nn.Sequential(layer, nn.GroupNorm(GROUP_COUNT, out_channels))


class UltraLightVMUNet(PaddedNetwork):
    """A very small U-Net with parallel Mamba layers (Wu et al., arXiv 2403.20035).

    Args:
        widths: channels of each level, in multiples of 4.
    """

    def __init__(
        self, in_channels: int = 1, out_channels: int = 1, widths: Sequence[int] = (8, 16, 24, 32, 48, 64)
    ) -> None:
        super().__init__()
        self.stride = 2 ** (len(widths) - 1)
        self.encoder = nn.ModuleList(
            _make_layer(level, *pair) for level, pair in enumerate(pairwise([in_channels, *widths[:-1]]))
        )
        self.bottleneck = _ParallelMamba(widths[-2], widths[-1])
        self.bridge = _AttentionBridge(widths[:-1])
        self.decoder = nn.ModuleList(
            _make_layer(level, widths[level], widths[level - 1]) for level in range(len(widths) - 1, 0, -1)
        )
        self.head = nn.Conv2d(widths[0], out_channels, 1)
        initialize_linear_layers(self)
        for module in self.modules():
            if isinstance(module, nn.Conv1d | nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out")
            if isinstance(module, nn.Conv2d) and module.bias is not None:
                nn.init.zeros_(module.bias)

    def compute_logits(self, image: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for layer in self.encoder:
            skips.append(F.gelu(F.max_pool2d(layer(skips[-1] if skips else image), 2)))
        features = F.gelu(self.bottleneck(skips[-1]))
        for layer, skip in zip(self.decoder, reversed(self.bridge(skips)), strict=True):
            upsampled = F.interpolate(layer(features), skip.shape[2:], mode="bilinear", align_corners=True)
            features = F.gelu(upsampled) + skip
        return F.interpolate(self.head(features), image.shape[2:], mode="bilinear", align_corners=True)


NETWORK_DEF = define_network(UltraLightVMUNet)
