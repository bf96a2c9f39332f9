"""Transformer blocks and shifted-window attention. Feature maps are (batch, height, width, channels)."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np
import torch
from monai.networks.blocks import MLPBlock, SABlock
from monai.networks.layers import DropPath
from monai.networks.nets.swin_unetr import compute_mask, window_partition, window_reverse
from torch import Tensor, nn
from torch.nn import functional as F

MLP_RATIO = 4


def compute_drop_rates(max_rate: float, depths: Sequence[int]) -> list[list[float]]:
    """Return the stochastic depth of each block of each stage, increasing linearly from 0 to `max_rate`."""
    rates = np.linspace(0, max_rate, sum(depths)).tolist()
    return [rates[start:end] for start, end in pairwise(accumulate(depths, initial=0))]


def initialize_linear_layers(network: nn.Module) -> None:
    """Initialise each `nn.Linear` as Swin Transformer does: normal weights with deviation 0.02, and zero biases."""
    for module in network.modules():
        if isinstance(module, nn.Linear):
            nn.init.normal_(module.weight, std=0.02)
            if module.bias is not None:
                nn.init.zeros_(module.bias)


def make_attention(channels: int, head_count: int) -> SABlock:
    """Return multi-head self-attention on (batch, length, channels)."""
    return SABlock(channels, head_count, qkv_bias=True, use_flash_attention=True)


def apply_in_windows(
    function: Callable[[Tensor], Tensor], pixels: Tensor, window: Sequence[int], shift: Sequence[int] = (0, 0)
) -> Tensor:
    """Apply `function` to (batch * windows, window area, channels).

    The map is zero-padded to a multiple of `window`, and rolled up and left by `shift`. Both are undone afterwards.
    """
    _, height, width, _ = pixels.shape
    padded = F.pad(pixels, (0, 0, 0, -width % window[1], 0, -height % window[0]))
    windows = function(window_partition(padded.roll((-shift[0], -shift[1]), (1, 2)), window))
    return window_reverse(windows, window, padded.shape[:3]).roll(tuple(shift), (1, 2))[:, :height, :width]


class WindowAttention(nn.Module):
    """Swin Transformer's attention (Liu et al., arXiv 2103.14030), on a map of any size.

    Along an axis no longer than `window_size`, the window covers the axis and is not shifted. MONAI's block reads the
    wrong position biases in that case, so its weights would not transfer from small crops to whole images.
    """

    def __init__(self, channels: int, head_count: int, window_size: int, is_shifted: bool) -> None:
        super().__init__()
        self.window_size = window_size
        self.shift_size = window_size // 2 if is_shifted else 0
        self.position_bias = nn.Parameter(0.02 * torch.randn(2 * window_size - 1, 2 * window_size - 1, head_count))
        self.attention = make_attention(channels, head_count)

    def _gather_position_bias(self, height: int, width: int) -> Tensor:
        """Return (1, heads, area, area) for a window of this size."""
        index = torch.arange(height * width, device=self.position_bias.device)
        rows, columns = (axis[:, None] - axis + self.window_size - 1 for axis in (index // width, index % width))
        return self.position_bias.permute(2, 0, 1)[None, :, rows, columns]

    def forward(self, pixels: Tensor) -> Tensor:
        size = pixels.shape[1:3]
        window = [min(length, self.window_size) for length in size]
        shift = [self.shift_size if length > self.window_size else 0 for length in size]
        bias = self._gather_position_bias(*window)
        if any(shift):  # mask the pairs of pixels that the roll brings together from opposite edges
            padded_size = [length + -length % step for length, step in zip(size, window, strict=True)]
            bias = bias + compute_mask(padded_size, window, shift, pixels.device).repeat(len(pixels), 1, 1)[:, None]
        return apply_in_windows(lambda windows: self.attention(windows, bias), pixels, window, shift)


class TransformerBlock(nn.Module):
    """A residual `mixer` and a residual MLP, each after layer norm. `after_mlp` transforms the MLP's output."""

    def __init__(self, channels: int, mixer: nn.Module, drop_path: float, after_mlp: nn.Module | None = None) -> None:
        super().__init__()
        self.mixer = nn.Sequential(nn.LayerNorm(channels), mixer)
        self.mlp = nn.Sequential(
            nn.LayerNorm(channels), MLPBlock(channels, MLP_RATIO * channels), after_mlp or nn.Identity()
        )
        self.drop_path = DropPath(drop_path)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.drop_path(self.mixer(tokens))
        return tokens + self.drop_path(self.mlp(tokens))


def make_swin_stage(
    channels: int,
    head_count: int,
    window_size: int,
    drop_rates: Sequence[float],
    make_after_mlp: Callable[[], nn.Module] = nn.Identity,
) -> nn.Sequential:
    """Return one Swin block for each of `drop_rates`. Every second block shifts its windows."""
    stage = nn.Sequential()
    for index, rate in enumerate(drop_rates):
        attention = WindowAttention(channels, head_count, window_size, is_shifted=index % 2 == 1)
        stage.append(TransformerBlock(channels, attention, rate, make_after_mlp()))
    return stage


class ChannelsLast(nn.Sequential):
    """Apply layers that take (batch, height, width, channels) to (batch, channels, height, width)."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
