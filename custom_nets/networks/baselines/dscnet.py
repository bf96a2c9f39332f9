"""DSCNet."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.blocks.snake import compute_snake_grid, sample_grid
from custom_nets.networks.baselines.any_size import PaddedNetwork, define_network

CHANNELS_PER_GROUP = 4


def _append_norm_and_relu(conv: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(conv, nn.GroupNorm(conv.out_channels // CHANNELS_PER_GROUP, conv.out_channels), nn.ReLU())


class _SnakeConv(nn.Module):
    """A convolution along one axis, whose points have learnt offsets along the other."""

    def __init__(self, in_channels: int, channels: int, point_count: int, is_vertical: bool) -> None:
        super().__init__()
        self.is_vertical = is_vertical
        # Steps for both axes, although one is used: the middle normalisation group has a channel of each.
        self.steps = nn.Sequential(
            nn.Conv2d(in_channels, 2 * point_count, 3, padding=1), nn.GroupNorm(point_count, 2 * point_count), nn.Tanh()
        )
        self.conv = _append_norm_and_relu(nn.Conv2d(in_channels, channels, (point_count, 1), stride=(point_count, 1)))

    def _convolve_rows(self, features: Tensor, steps: Tensor) -> Tensor:
        return self.conv(sample_grid(features, compute_snake_grid(steps, features.shape[2])))

    def forward(self, features: Tensor) -> Tensor:
        y_steps, x_steps = self.steps(features).chunk(2, 1)
        if self.is_vertical:
            return self._convolve_rows(features.mT, x_steps.mT).mT
        return self._convolve_rows(features, y_steps)


class _SnakeBlock(nn.Module):
    """A square, a horizontal and a vertical convolution in parallel, fused by a fourth."""

    def __init__(self, in_channels: int, channels: int, point_count: int) -> None:
        super().__init__()
        square = _append_norm_and_relu(nn.Conv2d(in_channels, channels, 3, padding=1))
        snakes = (_SnakeConv(in_channels, channels, point_count, is_vertical) for is_vertical in (False, True))
        self.branches = nn.ModuleList([square, *snakes])
        self.fuse = _append_norm_and_relu(nn.Conv2d(3 * channels, channels, 3, padding=1))

    def forward(self, features: Tensor) -> Tensor:
        return self.fuse(torch.cat([branch(features) for branch in self.branches], 1))


class DSCNet(PaddedNetwork):
    """A U-Net of dynamic snake convolutions (Qi et al., arXiv 2307.08388).

    Args:
        widths: channels of each level, in multiples of 4.
        kernel_size: the odd number of points in a snake kernel.
    """

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 1,
        widths: Sequence[int] = (16, 32, 64, 128),
        kernel_size: int = 9,
    ) -> None:
        super().__init__()
        self.stride = 2 ** (len(widths) - 1)
        self.encoder = nn.ModuleList(_SnakeBlock(*pair, kernel_size) for pair in pairwise([in_channels, *widths]))
        self.decoder = nn.ModuleList(
            _SnakeBlock(below + width, width, kernel_size) for below, width in pairwise(widths[::-1])
        )
        self.head = nn.Conv2d(widths[0], out_channels, 1)

    def compute_logits(self, image: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.encoder:
            skips.append(block(F.max_pool2d(skips[-1], 2) if skips else image))
        features = skips.pop()
        for block in self.decoder:
            upsampled = F.interpolate(features, scale_factor=2.0, mode="bilinear", align_corners=True)
            features = block(torch.cat([upsampled, skips.pop()], 1))
        return self.head(features)


NETWORK_DEF = define_network(DSCNet)
