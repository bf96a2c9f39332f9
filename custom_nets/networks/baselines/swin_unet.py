"""Swin-UNet."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from custom_nets.blocks.patches import PatchEmbed, PatchExpand, PatchMerge
from custom_nets.blocks.transformer import compute_drop_rates, initialize_linear_layers, make_swin_stage
from custom_nets.networks.baselines.any_size import PaddedNetwork, define_network

PATCH_SIZE = 4


class SwinUNet(PaddedNetwork):
    """A U-Net of Swin Transformer blocks (Cao et al., arXiv 2105.05537).

    Args:
        width: channels of the first stage. Each later stage doubles them.
        head_count: attention heads of the first stage. Each later stage doubles them.
        depths: blocks in each stage of the encoder. The decoder mirrors all but the last.
        drop_path: the stochastic depth of the deepest block.
    """

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 1,
        width: int = 96,
        head_count: int = 3,
        depths: Sequence[int] = (2, 2, 2, 2),
        window_size: int = 7,
        drop_path: float = 0.2,
    ) -> None:
        super().__init__()
        self.stride = PATCH_SIZE * 2 ** (len(depths) - 1)
        widths = [width * 2**level for level in range(len(depths))]
        drop_rates = compute_drop_rates(drop_path, depths)
        upper_levels = range(len(depths) - 1)

        def make_stage(level: int) -> nn.Sequential:
            return make_swin_stage(widths[level], head_count * 2**level, window_size, drop_rates[level])

        self.embed = PatchEmbed(in_channels, width, PATCH_SIZE)
        self.encoder = nn.ModuleList(make_stage(level).append(PatchMerge(widths[level])) for level in upper_levels)
        self.bottleneck = make_stage(len(depths) - 1).append(nn.LayerNorm(widths[-1]))
        self.ups = nn.ModuleList(PatchExpand(widths[level + 1], widths[level], 2) for level in upper_levels[::-1])
        self.decoder = nn.ModuleList(
            nn.Sequential(nn.Linear(2 * widths[level], widths[level]), make_stage(level))
            for level in upper_levels[::-1]
        )
        self.final_up = nn.Sequential(nn.LayerNorm(width), PatchExpand(width, width, PATCH_SIZE))
        self.head = nn.Conv2d(width, out_channels, 1, bias=False)
        initialize_linear_layers(self)

    def compute_logits(self, image: Tensor) -> Tensor:
        skips = [self.embed(image)]
        for stage in self.encoder:
            skips.append(stage(skips[-1]))
        pixels = self.bottleneck(skips.pop())
        for up, stage in zip(self.ups, self.decoder, strict=True):
            pixels = stage(torch.cat([up(pixels), skips.pop()], -1))
        return self.head(self.final_up(pixels).permute(0, 3, 1, 2))


NETWORK_DEF = define_network(SwinUNet)
