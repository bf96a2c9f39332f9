"""DFC for inference, as four convolutions and one matrix product. On a CPU, `VFGSNet` uses `planar.py` instead."""

import copy
from typing import cast

import torch
from torch import Tensor, nn

from custom_nets.blocks.dfc import DFC, FoldedConv
from custom_nets.ops.fused_convolution import apply_conv_add_relu
from custom_nets.ops.precision import get_compute_dtype


def _make_conv(template: nn.Module, folded: FoldedConv) -> nn.Conv2d:
    """Copy the convolution of a `make_conv_norm` pair, with other parameters."""
    conv = copy.deepcopy(template.get_submodule("0"))
    conv.weight = nn.Parameter(folded.weight)
    conv.register_parameter("bias", None if folded.bias is None else nn.Parameter(folded.bias))
    return cast(nn.Conv2d, conv)


class _FoldedLayers(nn.Module):
    @torch.no_grad()
    def __init__(self, block: DFC) -> None:
        super().__init__()
        weights = block.fold_weights()
        self.project = block.project
        self.plain_in = _make_conv(block.plain[0], weights.plain_in)
        self.plain_out = _make_conv(block.plain[2], weights.plain_out)
        self.dilated_in = _make_conv(block.dilated[0], weights.dilated_in)
        self.dilated_out = _make_conv(block.dilated[2], weights.dilated_out)
        self.shortcut = nn.Parameter(weights.shortcut.contiguous())

    def forward(self, features: Tensor, below: Tensor | None) -> Tensor:
        projected = self.project(features, below).to(self.shortcut.dtype).contiguous(memory_format=torch.channels_last)
        plain = self.plain_out(apply_conv_add_relu(self.plain_in, projected))
        plain = plain.contiguous(memory_format=torch.channels_last)
        plain.movedim(1, -1).view(-1, len(self.shortcut)).addmm_(projected.movedim(1, -1).flatten(0, 2), self.shortcut)
        return apply_conv_add_relu(self.dilated_out, apply_conv_add_relu(self.dilated_in, projected), plain)


class FoldedDFC(nn.Module):
    """A trained `DFC` block in its inference form. It computes in the dtype of the caller's autocast context."""

    def __init__(self, block: DFC) -> None:
        super().__init__()
        self.layers = _FoldedLayers(block)
        # Autocast does not apply to cuDNN's fused kernels or to `addmm_`, so the layers are cast once per dtype.
        self._cast_layers: dict[tuple[torch.device, torch.dtype], _FoldedLayers] = {}

    def forward(self, features: Tensor, below: Tensor | None = None) -> Tensor:
        dtype = get_compute_dtype(features.device)
        if dtype == torch.float32:
            return self.layers(features, below)
        key = (features.device, dtype)
        if key not in self._cast_layers:
            self._cast_layers[key] = copy.deepcopy(self.layers).to(dtype)
        return self._cast_layers[key](features, below)
