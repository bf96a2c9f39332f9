"""PG-Mamba."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import no_type_check

import numpy as np
from torch import Tensor, nn

from custom_nets.blocks.dfc import DoubleConv
from custom_nets.blocks.fov_gate import FOVGate
from custom_nets.blocks.patches import PatchEmbed, PatchExpand, PatchMerge
from custom_nets.blocks.polar import PolarBlock, PolarStage
from custom_nets.networks.padding import pad_to_multiple
from custom_nets.ops.routes import POLAR_ROUTES


class PGMamba(nn.Module):
    """The polar-gated Mamba U-Net (arXiv 2609.12574). Its state dict has the keys of the authors' checkpoints.

    Args:
        in_channels: channels of the image.
        out_channels: channels of the logits.
        width: channels of the first stage. Each later stage doubles them.
        depths: polar blocks in each stage of the encoder. The decoder mirrors them.
        patch_size: stride of the stem: 4 as published, or 2 or 1 for finer detail.
        d_state: states of each scan.
        drop_path: the stochastic depth of the deepest block. It decreases linearly to 0 at both ends.
        polar: if false, the two radial routes are omitted.
        gate: if false, the dynamic FOV gate is omitted.
        routes: names from `custom_nets.ops.routes`.
        direction_bias: whether each route adds a separate learnt vector to B.
        detail: channels of a path of convolutions at full resolution around the U-Net, or 0 for none, as published.
        backend: `auto`, or one of `custom_nets.ops.scan.BACKENDS`.
    """

    head_name = "vmunet.head_seg"
    uses_all_parameters = True

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 1,
        width: int = 96,
        depths: Sequence[int] = (2, 2, 9, 2),
        patch_size: int = 4,
        d_state: int = 16,
        drop_path: float = 0.2,
        polar: bool = True,
        gate: bool = True,
        routes: Sequence[str] = POLAR_ROUTES,
        direction_bias: bool = True,
        detail: int = 0,
        backend: str = "auto",
    ) -> None:
        super().__init__()
        route_names = tuple(name for name in routes if polar or not name.startswith("radial"))
        widths = [width * 2**level for level in range(len(depths))]
        drop_rates = np.linspace(0, drop_path, sum(depths)).tolist()
        self.stride = patch_size * 2 ** (len(depths) - 1)

        def make_stage(level: int, rates: Iterator[float]) -> PolarStage:
            options = (route_names, d_state, direction_bias, backend)
            return PolarStage(*(PolarBlock(widths[level], rate, *options) for rate in islice(rates, depths[level])))

        encoder, decoder = nn.ModuleList(), nn.ModuleList()
        encoder_rates, decoder_rates = iter(drop_rates), reversed(drop_rates)
        for level, channels in enumerate(widths):
            merge = PatchMerge(channels) if channels < widths[-1] else nn.Identity()
            encoder.append(nn.ModuleDict({"blocks": make_stage(level, encoder_rates), "downsample": merge}))
        for level, channels in reversed(list(enumerate(widths))):
            expand = PatchExpand(2 * channels, channels, 2) if channels < widths[-1] else nn.Identity()
            decoder.append(nn.ModuleDict({"upsample": expand, "blocks": make_stage(level, decoder_rates)}))
        last_width = detail or 4 * width // patch_size**2
        self.detail_in = nn.Sequential(DoubleConv(in_channels, detail), DoubleConv(detail, detail)) if detail else None
        self.detail_out = DoubleConv(detail, detail) if detail else None
        self.vmunet = nn.ModuleDict(
            OrderedDict(
                patch_embed=PatchEmbed(detail or in_channels, width, patch_size),
                layers=encoder,
                fov_gate=FOVGate(widths[-1]) if gate else nn.Identity(),
                layers_up=decoder,
                final_up=PatchExpand(width, last_width, patch_size),
                head_seg=nn.Conv2d(last_width, out_channels, 1),
            )
        )
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.trunc_normal_(module.weight, std=0.02)

    @no_type_check  # TorchScript needs the modules' dictionaries to be indexed by literals
    def forward(self, image: Tensor) -> Tensor:
        full_resolution = pad_to_multiple(image, self.stride)
        if self.detail_in is not None:
            full_resolution = self.detail_in(full_resolution)
        pixels = self.vmunet["patch_embed"](full_resolution)
        skips = []
        for stage in self.vmunet["layers"]:
            skips.append(stage["blocks"](pixels))
            pixels = stage["downsample"](skips[-1])
        pixels = self.vmunet["fov_gate"](skips.pop())
        for index, stage in enumerate(self.vmunet["layers_up"]):
            pixels = stage["blocks"](stage["upsample"](pixels) + skips.pop() if index > 0 else pixels)
        features = self.vmunet["final_up"](pixels).permute(0, 3, 1, 2)
        if self.detail_out is not None:
            features = self.detail_out(features + full_resolution)
        return self.vmunet["head_seg"](features)[..., : image.shape[-2], : image.shape[-1]]
