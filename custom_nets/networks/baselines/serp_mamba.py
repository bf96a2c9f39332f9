"""Serp-Mamba, as its public code computes it. docs/networks.md lists that code's defects."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from monai.networks.blocks import Convolution
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.blocks.mamba import Mamba
from custom_nets.blocks.snake import compute_snake_grid, sample_grid
from custom_nets.networks.baselines.any_size import PaddedNetwork, define_network
from custom_nets.networks.padding import pad_to_multiple

POINT_COUNT = 9  # of a snake kernel
AMBIGUOUS_RANGE = (0.45, 0.55)  # of features that are scaled to [0, 1]
INSTANCE_NORM = ("instance", {"affine": True})


class _ResidualBlock(nn.Module):
    """ResNet-D's basic block, with instance norm."""

    def __init__(self, in_channels: int, channels: int, stride: int = 1) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            Convolution(2, in_channels, channels, stride, norm=INSTANCE_NORM, act="leakyrelu"),
            Convolution(2, channels, channels, norm=INSTANCE_NORM, act=None),
        )
        self.shortcut = nn.Sequential(nn.AvgPool2d(stride) if stride > 1 else nn.Identity())
        if in_channels != channels:
            self.shortcut.append(Convolution(2, in_channels, channels, 1, 1, norm=INSTANCE_NORM, act=None, bias=False))

    def forward(self, features: Tensor) -> Tensor:
        return F.leaky_relu(self.residual(features) + self.shortcut(features))


def _make_stage(in_channels: int, channels: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(_ResidualBlock(in_channels, channels, stride), _ResidualBlock(channels, channels))


class _RowScan(nn.Module):
    """Mamba and layer norm along the pixels in row-major order."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mamba = Mamba(channels)
        self.norm = nn.LayerNorm(channels)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.mamba(features.flatten(2).mT)).mT.reshape(features.shape)


class _SerpentineScan(nn.Module):
    """One Mamba along the rows, along the columns, and along the samples of snake kernels in both directions."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.scan = _RowScan(channels)
        self.steps = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(channels, POINT_COUNT, POINT_COUNT, stride=(POINT_COUNT, 1), padding=(0, POINT_COUNT // 2)),
                nn.BatchNorm2d(POINT_COUNT),
                nn.Tanh(),
            )
            for _ in range(2)
        )
        self.fuse = Convolution(
            2, 2 * channels, channels, norm=("group", {"num_groups": channels // 4}), act="leakyrelu"
        )

    def _scan_snakes(self, features: Tensor, is_transposed: bool) -> Tensor:
        height, width = features.shape[2:]
        padded = F.pad(features, (0, 0, 0, max(POINT_COUNT - height, 0)))
        grid = compute_snake_grid(self.steps[is_transposed](padded), padded.shape[2])
        samples = sample_grid(padded, grid)
        if is_transposed:
            scanned = self.scan(samples.mT).mT
        else:  # the authors read the output as (points, width, kernel rows), which is not the input's order
            scanned = self.scan(samples).flatten(2).unflatten(2, (POINT_COUNT, width, -1)).mT.flatten(2, 3)
        return torch.cat([sample_grid(scanned, grid), padded[:, :, grid.shape[1] :]], 2)[:, :, :height]

    def forward(self, features: Tensor) -> Tensor:
        snakes = torch.cat([self._scan_snakes(features, False), self._scan_snakes(features.mT, True).mT], 1)
        return self.fuse(snakes) + self.scan(features) + self.scan(features.mT).mT


def _scale_to_unit_range(features: Tensor, dims: tuple[int, ...] = (2, 3)) -> Tensor:
    shifted = features - features.amin(dims, keepdim=True)
    return shifted / shifted.amax(dims, keepdim=True).clamp(min=torch.finfo(shifted.dtype).eps)


def _is_ambiguous(scaled: Tensor) -> Tensor:
    return (scaled > AMBIGUOUS_RANGE[0]) & (scaled < AMBIGUOUS_RANGE[1])


class _AmbiguityRecalibration(nn.Module):
    """A scan that suppresses isolated ambiguous values, and a gated second scan if an ambiguous pixel remains."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.scan = _RowScan(channels)
        self.gate = nn.Sequential(nn.Conv2d(channels, 1, 1), nn.ConvTranspose2d(1, channels, 1))
        self.second_scan = _RowScan(channels)

    def forward(self, features: Tensor) -> Tensor:
        features = self.scan(features)
        scaled = _scale_to_unit_range(features)
        foreground_counts = F.avg_pool2d((scaled >= AMBIGUOUS_RANGE[0]).float(), 3, 1, padding=1, divisor_override=1)
        is_isolated = _is_ambiguous(scaled) & (foreground_counts == 1)
        features = torch.where(is_isolated, features.amin((2, 3), keepdim=True), features)
        has_ambiguity = _is_ambiguous(_scale_to_unit_range(features).mean(1, keepdim=True)).any((2, 3), keepdim=True)
        gated = features * _scale_to_unit_range(self.gate(features), (1, 2, 3))
        return features + has_ambiguity * self.second_scan(gated)  # a branch would prevent CUDA graph capture


class SerpMamba(PaddedNetwork):
    """A residual U-Net with a serpentine scan in each stage of its encoder (Wang et al., IEEE TMI 2025).

    Args:
        widths: channels of each level, in multiples of 4.
    """

    def __init__(
        self, in_channels: int = 1, out_channels: int = 1, widths: Sequence[int] = (32, 64, 128, 256, 320, 320)
    ) -> None:
        super().__init__()
        self.stride = 2 ** (len(widths) - 1)
        self.stem = Convolution(2, in_channels, widths[0], norm=INSTANCE_NORM, act="leakyrelu")
        self.encoder = nn.ModuleList()
        for level, (above, channels) in enumerate(pairwise([widths[0], *widths])):
            scan = _SerpentineScan(channels) if level < len(widths) - 1 else _AmbiguityRecalibration(channels)
            self.encoder.append(_make_stage(above, channels, 2 if level else 1).append(scan))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(*pair, 2, stride=2) for pair in pairwise(widths[::-1]))
        self.decoder = nn.ModuleList(_make_stage(2 * channels, channels) for channels in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], out_channels, 1)

    def compute_logits(self, image: Tensor) -> Tensor:
        if max(image.shape[2:]) == self.stride:  # instance norm requires more than one pixel at the deepest level
            image = pad_to_multiple(image, 2 * self.stride)
        skips = [self.stem(image)]
        for stage in self.encoder:
            skips.append(stage(skips[-1]))
        features = skips.pop()
        for up, stage in zip(self.ups, self.decoder, strict=True):
            features = stage(torch.cat([up(features), skips.pop()], 1))
        return self.head(features)


NETWORK_DEF = define_network(SerpMamba)
