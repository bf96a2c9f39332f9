"""H2Former."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from monai.networks.blocks import Convolution
from monai.networks.nets import ResNetBlock
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.blocks.dfc import make_conv_norm
from custom_nets.blocks.transformer import ChannelsLast, compute_drop_rates, make_swin_stage
from custom_nets.networks.baselines.any_size import PaddedNetwork, define_network

SWIN_DEPTH = 2


class _ChannelAttention(nn.Module):
    """Residual efficient channel attention (ECA): a convolution across the channels' means gives their gains."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv1d(1, 1, 3, padding=1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return features * (1 + self.conv(features.mean((2, 3))[:, None]).sigmoid()[:, 0, :, None, None])


class _TokenChannelAttention(_ChannelAttention):
    """Channel attention on (batch, height, width, channels)."""

    def forward(self, pixels: Tensor) -> Tensor:
        batch, height, width, channels = pixels.shape
        # The authors reshape here instead of transposing, which moves values between pixels.
        return super().forward(pixels.reshape(batch, channels, height, width)).permute(0, 2, 3, 1)


class _MultiScaleDownsampling(nn.Module):
    """Parallel convolutions of stride 2. Each has half the channels of the previous one, and the last has the rest."""

    def __init__(self, in_channels: int, channels: int, kernel_sizes: Sequence[int]) -> None:
        super().__init__()
        widths = [channels // 2**index for index in range(1, len(kernel_sizes))]
        self.convs = nn.ModuleList(
            nn.Conv2d(in_channels, width, size, stride=2, padding=size // 2 - 1)
            for width, size in zip([*widths, channels - sum(widths)], kernel_sizes, strict=True)
        )
        self.attention = _ChannelAttention()

    def forward(self, features: Tensor) -> Tensor:
        return self.attention(torch.cat([conv(features) for conv in self.convs], 1))


def _make_resnet_blocks(channels: int, count: int) -> list[nn.Module]:
    return [ResNetBlock(channels, channels, spatial_dims=2) for _ in range(count)]


class H2Former(PaddedNetwork):
    """A hybrid of ResNet-34, multi-scale convolutions and Swin blocks.

    Args:
        width: channels of the first stage, a multiple of 8. Each later stage doubles them.
        depths: ResNet blocks in each stage.
        window_size: the authors use a sixteenth of the image's side, which is 512 in their training script.
        drop_path: the stochastic depth of the deepest Swin block.
    """

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 1,
        width: int = 64,
        depths: Sequence[int] = (3, 4, 6, 3),
        window_size: int = 32,
        drop_path: float = 0.1,
    ) -> None:
        super().__init__()
        self.stride = 2 ** len(depths)
        widths = [width * 2**level for level in range(len(depths))]
        stem = make_conv_norm(in_channels, width, 7).extend([nn.ReLU(), nn.MaxPool2d(3, stride=2, padding=1)])
        self.resnet = nn.ModuleList([stem.extend(_make_resnet_blocks(width, depths[0]))])
        embedding = _MultiScaleDownsampling(in_channels, width, (2, 4, 8, 16))
        self.multi_scale = nn.ModuleList([nn.Sequential(embedding, ChannelsLast(nn.LayerNorm(width)))])
        for (above, channels), depth in zip(pairwise(widths), depths[1:], strict=True):
            shortcut = nn.Sequential(nn.Conv2d(above, channels, 1, stride=2, bias=False), nn.BatchNorm2d(channels))
            strided_block = ResNetBlock(above, channels, spatial_dims=2, stride=2, downsample=shortcut)
            self.resnet.append(nn.Sequential(strided_block, *_make_resnet_blocks(channels, depth - 1)))
            merging = _MultiScaleDownsampling(above, channels, (2, 4))
            self.multi_scale.append(nn.Sequential(ChannelsLast(nn.LayerNorm(above)), merging))
        self.swin = nn.ModuleList(
            ChannelsLast(*make_swin_stage(widths[level], 2 * 2**level, window_size, rates, _TokenChannelAttention))
            for level, rates in enumerate(compute_drop_rates(drop_path, [SWIN_DEPTH] * len(depths)))
        )
        self.ups = nn.ModuleList(nn.ConvTranspose2d(*pair, 2, stride=2) for pair in pairwise(widths[::-1]))
        self.decoder = nn.ModuleList(
            Convolution(2, 2 * channels, channels, norm="batch", act="relu") for channels in widths[-2::-1]
        )
        self.head = nn.Conv2d(width, out_channels, 1, bias=False)

    def compute_logits(self, image: Tensor) -> Tensor:
        skips = [image]
        for resnet, multi_scale, swin in zip(self.resnet, self.multi_scale, self.swin, strict=True):
            skips.append(swin(resnet(skips[-1]) + multi_scale(skips[-1])))
        features = skips.pop()
        for up, conv in zip(self.ups, self.decoder, strict=True):
            features = conv(torch.cat([up(features), skips.pop()], 1))
        return F.interpolate(self.head(features), scale_factor=2.0, mode="bilinear", align_corners=True)


NETWORK_DEF = define_network(H2Former)
