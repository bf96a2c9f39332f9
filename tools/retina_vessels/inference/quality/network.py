"""A small feature pyramid that finds the ungradable area, and classifies the whole image."""

from itertools import pairwise
from typing import NamedTuple

import torch
from monai.networks.blocks import Convolution
from torch import Tensor, nn
from torch.nn import functional

from retina_vessels.inference.quality.thumbnail import INPUT_CHANNEL_COUNT

PATCH_SIZE = 4
CHANNELS = (24, 32, 48, 64, 64)  # at 1/4 to 1/64 of the input's size
DECODER_CHANNELS = 16


class QualityLogits(NamedTuple):
    ungradable: Tensor
    """(batch, height / 2, width / 2), which resolves a motion line."""
    retina: Tensor
    """(batch,): whether the image shows a retina."""
    degradation: Tensor
    """(batch,): the severity of blur, noise and haze."""
    feature_maps: list[Tensor]
    """The encoder's, from fine to coarse."""


def _create_block(in_channels: int, out_channels: int, stride: int = 1, kernel_size: int = 3) -> nn.Module:
    padding = (kernel_size - 1) // 2 if kernel_size != stride else 0
    return Convolution(
        2, in_channels, out_channels, stride, kernel_size, act="relu", norm="batch", bias=False, padding=padding
    )


class QualityNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        stages = [_create_block(INPUT_CHANNEL_COUNT, CHANNELS[0], PATCH_SIZE, PATCH_SIZE)]
        stages += [
            nn.Sequential(_create_block(in_channels, out_channels, 2), _create_block(out_channels, out_channels))
            for in_channels, out_channels in pairwise(CHANNELS)
        ]
        self.encoder = nn.ModuleList(stages)
        self.laterals = nn.ModuleList(nn.Conv2d(channels, DECODER_CHANNELS, 1) for channels in CHANNELS)
        self.decoder = nn.ModuleList(_create_block(DECODER_CHANNELS, DECODER_CHANNELS) for _ in CHANNELS[1:])
        self.mask_head = nn.Sequential(nn.Conv2d(DECODER_CHANNELS, 4, 1), nn.PixelShuffle(2))
        self.image_head = nn.Linear(sum(CHANNELS[2:]), 2)

    def forward(self, inputs: Tensor) -> QualityLogits:
        feature_maps = []
        for stage in self.encoder:
            feature_maps.append(inputs := stage(inputs))
        decoded = self.laterals[-1](feature_maps[-1])
        for level in reversed(range(len(self.decoder))):
            upsampled = functional.interpolate(decoded, scale_factor=2, mode="bilinear")
            decoded = self.decoder[level](upsampled + self.laterals[level](feature_maps[level]))
        pooled = torch.cat([features.mean((2, 3)) for features in feature_maps[2:]], 1)
        retina, degradation = self.image_head(pooled).unbind(1)
        return QualityLogits(self.mask_head(decoded)[:, 0], retina, degradation, feature_maps)
