"""HMT-UNet."""

from collections.abc import Sequence

import torch
from monai.networks.blocks import Convolution
from monai.networks.layers import DropPath
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.blocks.mamba import SelectiveScan
from custom_nets.blocks.patches import PatchExpand
from custom_nets.blocks.transformer import (
    ChannelsLast,
    TransformerBlock,
    apply_in_windows,
    compute_drop_rates,
    initialize_linear_layers,
    make_attention,
)
from custom_nets.networks.baselines.any_size import PaddedNetwork, define_network

STEM_STRIDE = 4
CONV_LEVEL_COUNT = 2  # of the encoder; the decoder has no convolution blocks
STATE_COUNT = 8


class _ConvBlock(nn.Module):
    def __init__(self, channels: int, drop_path: float) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            Convolution(2, channels, channels, norm="batch", act=("gelu", {"approximate": "tanh"})),
            Convolution(2, channels, channels, norm="batch", act=None),
            DropPath(drop_path),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.residual(features)


class _MambaVisionMixer(nn.Module):
    """A non-causal convolution along the sequence, and a selective scan of half of its channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.in_proj = nn.Linear(channels, channels, bias=False)
        self.conv1d = nn.Conv1d(channels, channels, 3, padding=1, groups=channels, bias=False)
        self.scan = SelectiveScan(channels // 2, channels, STATE_COUNT)
        self.out_proj = nn.Linear(channels, channels, bias=False)

    def forward(self, sequence: Tensor) -> Tensor:
        x, z = F.silu(self.conv1d(self.in_proj(sequence).mT).mT).chunk(2, -1)
        return self.out_proj(torch.cat([self.scan(x), z], -1))


class _HybridStage(nn.Module):
    """Mamba blocks and then attention blocks, within windows of (batch, height, width, channels)."""

    def __init__(self, channels: int, head_count: int, window_size: int, drop_rates: Sequence[float]) -> None:
        super().__init__()
        self.window = (window_size, window_size)
        self.blocks = nn.Sequential()
        for index, rate in enumerate(drop_rates):
            is_mamba = index < len(drop_rates) / 2
            mixer = _MambaVisionMixer(channels) if is_mamba else make_attention(channels, head_count)
            self.blocks.append(TransformerBlock(channels, mixer, rate))

    def forward(self, pixels: Tensor) -> Tensor:
        return apply_in_windows(self.blocks, pixels, self.window)


class HMTUNet(PaddedNetwork):
    """A U-Net of MambaVision's hybrid Mamba and Transformer stages (Zhang et al., arXiv 2408.11289).

    Args:
        width: channels of the first stage, a multiple of 4. Each later stage doubles them.
        stem_width: channels between the stem's two convolutions.
        depths: blocks in each stage of the encoder. The decoder mirrors them.
        window_sizes: the side of each stage's windows.
        drop_path: the stochastic depth of the last block of the encoder, and of the decoder.
    """

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 1,
        width: int = 80,
        stem_width: int = 32,
        depths: Sequence[int] = (1, 3, 8, 4),
        window_sizes: Sequence[int] = (8, 8, 14, 7),
        drop_path: float = 0.2,
    ) -> None:
        super().__init__()
        self.stride = STEM_STRIDE * 2 ** (len(depths) - 1)
        widths = [width * 2**level for level in range(len(depths))]

        def make_hybrid_stage(level: int, rates: Sequence[float]) -> _HybridStage:
            return _HybridStage(widths[level], 2 * 2**level, window_sizes[level], rates)

        self.stem = nn.Sequential(
            *(
                Convolution(2, *pair, strides=2, bias=False, norm=("batch", {"eps": 1e-4}), act="relu")
                for pair in ((in_channels, stem_width), (stem_width, width))
            )
        )
        self.encoder = nn.ModuleList(
            nn.Sequential(*(_ConvBlock(widths[level], rate) for rate in rates))
            if level < CONV_LEVEL_COUNT
            else ChannelsLast(make_hybrid_stage(level, rates))
            for level, rates in enumerate(compute_drop_rates(drop_path, depths))
        )
        self.downs = nn.ModuleList(nn.Conv2d(above, 2 * above, 3, 2, padding=1, bias=False) for above in widths[:-1])
        decoder_rates = compute_drop_rates(drop_path, depths[::-1])[::-1]
        self.decoder = nn.ModuleList(
            ChannelsLast(make_hybrid_stage(level, decoder_rates[level])) for level in reversed(range(len(depths)))
        )
        self.ups = nn.ModuleList(ChannelsLast(PatchExpand(below, below // 2, 2)) for below in widths[:0:-1])
        self.final_up = ChannelsLast(PatchExpand(width, width // STEM_STRIDE, STEM_STRIDE))
        self.head = nn.Conv2d(width // STEM_STRIDE, out_channels, 1)
        initialize_linear_layers(self)

    def compute_logits(self, image: Tensor) -> Tensor:
        features = self.encoder[0](self.stem(image))
        skips = []
        for down, stage in zip(self.downs, self.encoder[1:], strict=True):
            skips.append(down(features))
            features = stage(skips[-1])
        for stage, up in zip(self.decoder[:-1], self.ups, strict=True):
            features = up(stage(features) + skips.pop())
        return self.head(self.final_up(self.decoder[-1](features)))


NETWORK_DEF = define_network(HMTUNet)
