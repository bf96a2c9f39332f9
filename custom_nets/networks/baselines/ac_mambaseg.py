"""AC-MambaSeg."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from monai.networks.blocks import Convolution
from monai.networks.nets.attentionunet import AttentionBlock
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.blocks.dfc import make_conv_norm
from custom_nets.blocks.polar import PolarBlock, PolarStage
from custom_nets.blocks.transformer import ChannelsLast
from custom_nets.networks.baselines.any_size import PaddedNetwork, define_network
from custom_nets.ops.routes import CROSS_ROUTES

CBAM_REDUCTION = 16
MIN_SELECTION_WIDTH = 32
DILATIONS = (1, 2)


class _PooledBatchNorm(nn.BatchNorm2d):
    """Batch norm of (batch, channels, 1, 1). One image has no variance, so it uses the running statistics."""

    def forward(self, pooled: Tensor) -> Tensor:
        if len(pooled) > 1:
            return super().forward(pooled)
        return F.batch_norm(pooled, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)


class _SelectiveKernel(nn.Module):
    """Convolutions with different dilations, mixed by a softmax over them for each channel."""

    def __init__(self, channels: int, kernel_size: int, groups: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            Convolution(
                2,
                channels,
                channels,
                1,
                kernel_size,
                norm="batch",
                act="relu",
                dilation=step,
                groups=groups,
                bias=False,
            )
            for step in DILATIONS
        )
        hidden = max(channels // 2, MIN_SELECTION_WIDTH)
        self.squeeze = nn.Sequential(nn.Conv2d(channels, hidden, 1, bias=False), _PooledBatchNorm(hidden), nn.ReLU())
        self.select = nn.Conv2d(hidden, len(DILATIONS) * channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        branches = torch.stack([branch(features) for branch in self.branches], 1)
        scores = self.select(self.squeeze(branches.sum(1).mean((2, 3), keepdim=True)))
        return (branches * scores.unflatten(1, (len(DILATIONS), -1)).softmax(1)).sum(1)


class _ResidualVSS(nn.Module):
    """A depthwise convolution and VMamba's cross-scan block, with a scaled shortcut."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.shortcut_scale = nn.Parameter(torch.ones(1))
        block = PolarBlock(channels, 0, CROSS_ROUTES, d_state=16, direction_bias=False, backend="auto")
        block.ln_1.eps = 1e-6
        self.residual = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1, groups=channels),
            ChannelsLast(PolarStage(block)),
            nn.InstanceNorm2d(channels, affine=True),
            nn.LeakyReLU(),
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.residual(features) + self.shortcut_scale * features


class _CBAM(nn.Module):
    """Channel attention and then spatial attention, each from the mean and the maximum."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(channels // CBAM_REDUCTION, 1)
        self.channel = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels))
        self.spatial = nn.Sequential(nn.Conv2d(2, 1, 7, padding=3, bias=False), nn.BatchNorm2d(1, momentum=0.01))

    def forward(self, features: Tensor) -> Tensor:
        scores = self.channel(features.mean((2, 3))) + self.channel(features.amax((2, 3)))
        features = features * scores.sigmoid()[:, :, None, None]
        return features * self.spatial(torch.stack([features.amax(1), features.mean(1)], 1)).sigmoid()


class _DecoderBlock(nn.Module):
    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.skip_attention = _CBAM(in_channels)
        self.gate = AttentionBlock(2, f_int=in_channels // 2, f_g=in_channels, f_l=in_channels)
        self.conv = Convolution(2, 2 * in_channels, channels, norm="batch", act="relu")
        self.vss = _ResidualVSS(channels)

    def forward(self, below: Tensor, skip: Tensor) -> Tensor:
        upsampled = F.interpolate(below, scale_factor=2.0)
        return self.vss(self.conv(torch.cat([upsampled, self.gate(upsampled, self.skip_attention(skip))], 1)))


class ACMambaSeg(PaddedNetwork):
    """A U-Net of convolutions and Mamba, with attention on its skip connections (Nguyen, Pham and Tran).

    Args:
        widths: channels of the stem and of each level. All are multiples of the first.
    """

    def __init__(
        self, in_channels: int = 1, out_channels: int = 1, widths: Sequence[int] = (16, 32, 64, 128, 256, 512)
    ) -> None:
        super().__init__()
        self.stride = 2 ** (len(widths) - 1)
        first, last = widths[0], widths[-1]
        self.stem = nn.Sequential(nn.Conv2d(in_channels, first, 1), _SelectiveKernel(first, 7, groups=first))
        self.encoder = nn.ModuleList(
            nn.Sequential(_ResidualVSS(above), Convolution(2, above, channels, norm="batch", act="relu"))
            for above, channels in pairwise(widths)
        )
        self.bottleneck = nn.Sequential(
            make_conv_norm(last, last, 1),
            nn.ReLU(),
            _SelectiveKernel(last, 3, groups=first),
            make_conv_norm(last, last, 1),
        )
        self.decoder = nn.ModuleList(_DecoderBlock(*pair) for pair in pairwise(widths[::-1]))
        self.head = nn.Conv2d(first, out_channels, 1)

    def compute_logits(self, image: Tensor) -> Tensor:
        features = self.stem(image)
        skips = []
        for block in self.encoder:
            skips.append(block(features))
            features = F.max_pool2d(skips[-1], 2)
        features = F.relu(features + self.bottleneck(features))
        for block in self.decoder:
            features = block(features, skips.pop())
        return self.head(features)


NETWORK_DEF = define_network(ACMambaSeg)
