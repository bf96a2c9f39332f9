"""VFGS-Net's layers for inference on a CPU, on feature maps in (batch, channels, height, width) memory order."""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.blocks.dfc import DFC
from custom_nets.ops.dfc_kernels import CHANNEL_BLOCK, STEP_ROWS, WEIGHT_TRANSFORM, PackedWeights, run_dfc_kernel
from custom_nets.utils.threads import run_in_threads

MIN_BAND_ROWS = 16  # each band computes some rows above it again


class PlanarMaxPool(nn.Module):
    """`nn.MaxPool2d(2)` for even sizes. It computes no indices, which makes it several times as fast in this order."""

    def forward(self, features: Tensor) -> Tensor:
        rows = torch.maximum(features[..., ::2, :], features[..., 1::2, :])
        return torch.maximum(rows[..., ::2], rows[..., 1::2])


class PlanarPointwiseConv(nn.Module):
    """A 1×1 convolution as a matrix product, because oneDNN would reorder its input and output."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv

    def forward(self, features: Tensor) -> Tensor:
        weight = self.conv.weight.flatten(1).expand(len(features), -1, -1)
        output = torch.bmm(weight, features.flatten(2)).unflatten(2, features.shape[2:])
        return output if self.conv.bias is None else output.add_(self.conv.bias[:, None, None])


def _pad_channels(tensor: Tensor, dim: int) -> Tensor:
    return F.pad(tensor.movedim(dim, -1), (0, -tensor.shape[dim] % CHANNEL_BLOCK)).movedim(-1, dim)


def _to_array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().float().contiguous().numpy()


def _pack_weight(weight: Tensor) -> np.ndarray:
    """Convert (..., output channels, input channels, taps) to the kernel's layout."""
    return _to_array(_pad_channels(weight, -3).unflatten(-3, (-1, CHANNEL_BLOCK)).movedim(-3, -1))


def _transform_weights(*weights: Tensor) -> np.ndarray:
    """Stack 3×3 filters, each with its columns in Winograd's domain."""
    filters = torch.stack(weights).cpu().double()
    return _pack_weight(torch.einsum("ty,poiyx->ptoix", torch.from_numpy(WEIGHT_TRANSFORM), filters))


def _pack_bias(bias: Tensor | None) -> np.ndarray:
    assert bias is not None
    return _to_array(_pad_channels(bias, 0))


def _partition_rows(height: int) -> list[tuple[int, int]]:
    """Return a band of rows for each thread."""
    band_count = max(1, min(torch.get_num_threads(), height // MIN_BAND_ROWS))
    step_count = math.ceil(height / STEP_ROWS)
    return list(pairwise(min(height, step_count * band // band_count * STEP_ROWS) for band in range(band_count + 1)))


class PlanarDFC(nn.Module):
    """A trained `DFC` block as one Numba kernel, in float32. Its output does not depend on the thread count."""

    @torch.no_grad()
    def __init__(self, block: DFC) -> None:
        super().__init__()
        projection, folded = block.project.features, block.fold_weights()
        self.in_channels, self.out_channels = projection.in_channels, projection.out_channels
        self.project_below = PlanarPointwiseConv(block.project.below) if block.project.below else None
        self.weights = PackedWeights(
            projection=_pack_weight(projection.weight[..., 0]),
            projection_bias=_pack_bias(projection.bias),
            hidden_convs=_transform_weights(folded.plain_in.weight, folded.dilated_in.weight),
            hidden_biases=np.stack([_pack_bias(folded.plain_in.bias), _pack_bias(folded.dilated_in.bias)]),
            output_convs=_transform_weights(folded.plain_out.weight, folded.dilated_out.weight),
            shortcut=_pack_weight(folded.shortcut.T[..., None]),
            output_bias=_pack_bias(folded.dilated_out.bias),
        )

    def forward(self, features: Tensor, below: Tensor | None = None) -> Tensor:
        batch_size, channel_count, height, width = features.shape
        # The kernel does not check bounds.
        if channel_count != self.in_channels:
            raise ValueError(f"expected features with {self.in_channels} channels, got {channel_count}")
        if below is not None and (2 * below.shape[2], 2 * below.shape[3]) != (height, width):
            raise ValueError(f"expected below at half of {height}×{width}, got {below.shape[2]}×{below.shape[3]}")
        feature_array = _to_array(features)
        below_array = _to_array(self.project_below(below) if self.project_below else features[:, :0])
        output = torch.empty(batch_size, self.out_channels, height, width)
        bands = _partition_rows(height)
        jobs = [
            (feature_array[index], below_array[index], self.weights, output[index].numpy(), *band)
            for index in range(batch_size)
            for band in bands
        ]
        run_in_threads(run_dfc_kernel, jobs, torch.get_num_threads())
        return output
