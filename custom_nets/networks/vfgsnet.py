"""VFGS-Net."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from custom_nets.blocks.dfc import DFC, DoubleConv
from custom_nets.blocks.mamba2 import BAMamba2, OneWayMamba2
from custom_nets.blocks.vfca import VFCA
from custom_nets.networks.padding import pad_to_multiple


class VFGSNet(nn.Module):
    """A U-Net of DFC blocks, with VFCA on the deepest skip and BA-Mamba2 at the bottleneck (arXiv 2602.10978).

    Args:
        in_channels: channels of the image.
        out_channels: channels of the logits.
        widths: channels at each level, from full resolution to the bottleneck. The paper gives none.
        dfc: if false, each block is two plain convolutions.
        vfca: if false, the deepest skip connection is the identity.
        ba_mamba2: if false, the bottleneck has only its convolution block.
        reduction: the ratio of VFCA's input channels to its hidden channels.
        d_state: states of each Mamba2 head.
        headdim: channels of each Mamba2 head. It must divide twice the last width.
        reach: Mamba2's context length in bottleneck cells, or None for the whole row, as published. Without a
            limit, a network that was trained on crops misses vessels in the longer rows of a whole image.
        one_way: use a conventional Mamba2 in place of BA-Mamba2.
    """

    head_name = "head"
    uses_all_parameters = True

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 1,
        widths: Sequence[int] = (16, 32, 64, 96, 128),
        dfc: bool = True,
        vfca: bool = True,
        ba_mamba2: bool = True,
        reduction: int = 8,
        d_state: int = 32,
        headdim: int = 32,
        reach: int | None = None,
        one_way: bool = False,
    ) -> None:
        super().__init__()
        self.stride = 2 ** (len(widths) - 1)
        block = DFC if dfc else DoubleConv
        self.encoder = nn.ModuleList(block(*pair) for pair in pairwise([in_channels, *widths]))
        self.pool = nn.MaxPool2d(2)
        self.vfca = VFCA(widths[-2], reduction) if vfca else nn.Identity()
        mamba = OneWayMamba2 if one_way else BAMamba2
        self.ba_mamba2 = mamba(widths[-1], d_state, headdim, reach) if ba_mamba2 else nn.Identity()
        self.decoder = nn.ModuleList(block(width, width, below) for below, width in pairwise(widths[::-1]))
        self.head = nn.Conv2d(widths[0], out_channels, 1)

    def forward(self, image: Tensor) -> Tensor:
        features = pad_to_multiple(image, self.stride)
        skips: list[Tensor] = []
        for block in self.encoder:
            skips.append(block(self.pool(skips[-1]) if len(skips) > 0 else features))
        features = self.ba_mamba2(skips.pop())
        skips[-1] = self.vfca(skips[-1])
        for block in self.decoder:
            features = block(skips.pop(), features)
        return self.head(features)[..., : image.shape[-2], : image.shape[-1]]
