"""VFGS-Net's convolution blocks. Each takes a feature map and, in the decoder, the coarser map below it."""

from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.ops.compilation import CompilableModule


def upsample_features(features: Tensor) -> Tensor:
    """Double the height and width by bilinear interpolation."""
    if not torch.jit.is_scripting():
        with torch.autocast(features.device.type, enabled=False):  # autocast would cast the result to float32
            return F.interpolate(features, scale_factor=2.0, mode="bilinear")
    return F.interpolate(features, scale_factor=2.0, mode="bilinear")


def make_conv_norm(in_channels: int, out_channels: int, kernel_size: int = 3, dilation: int = 1) -> nn.Sequential:
    """Return a size-preserving convolution followed by batch normalisation."""
    conv = nn.Conv2d(
        in_channels, out_channels, kernel_size, padding=kernel_size // 2 * dilation, dilation=dilation, bias=False
    )
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels))


def _make_conv_pair(in_channels: int, out_channels: int, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(
        make_conv_norm(in_channels, out_channels, dilation=dilation),
        nn.ReLU(inplace=True),
        make_conv_norm(out_channels, out_channels, dilation=dilation),
    )


class FoldedConv(NamedTuple):
    weight: Tensor
    bias: Tensor | None


class FoldedWeights(NamedTuple):
    """A DFC block after its projection, as four convolutions and the (input, output) matrix of its residual paths."""

    plain_in: FoldedConv
    plain_out: FoldedConv
    dilated_in: FoldedConv
    dilated_out: FoldedConv
    shortcut: Tensor


def _fold_norm(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """Unlike `fuse_conv_bn_weights`, this is differentiable."""
    scale = norm.weight * (cast(Tensor, norm.running_var) + norm.eps).rsqrt()
    return conv.weight * scale[:, None, None, None], norm.bias - cast(Tensor, norm.running_mean) * scale


class Projection(nn.Module):
    """A 1×1 convolution of `features` concatenated with the upsampled `below` (equations 4 and 6).

    It commutes with upsampling, so `below` is projected first, at a quarter of the pixels, without concatenation.
    """

    def __init__(self, in_channels: int, out_channels: int, below_channels: int) -> None:
        super().__init__()
        self.features = nn.Conv2d(in_channels, out_channels, 1)
        self.below = nn.Conv2d(below_channels, out_channels, 1, bias=False) if below_channels else None

    def forward(self, features: Tensor, below: Tensor | None = None) -> Tensor:
        projected = self.features(features)
        if self.below is not None and below is not None:
            projected.add_(upsample_features(self.below(below)))
        return projected


class DFC(CompilableModule):
    """Dual-path feature convolution (equations 6 to 9): a plain and a dilated residual path, fused."""

    def __init__(self, in_channels: int, out_channels: int, below_channels: int = 0) -> None:
        super().__init__()
        self.project = Projection(in_channels, out_channels, below_channels)
        self.plain = _make_conv_pair(out_channels, out_channels)
        self.dilated = _make_conv_pair(out_channels, out_channels, dilation=2)
        self.fuse = make_conv_norm(2 * out_channels, out_channels, kernel_size=1)

    def fold_weights(self) -> FoldedWeights:
        """Fold the running statistics and the fusing convolution into the paths, which are linear after their ReLU."""
        pairs: tuple = (self.plain[0], self.plain[2], self.dilated[0], self.dilated[2], self.fuse)
        plain_in, plain_out, dilated_in, dilated_out, fuse = (_fold_norm(*pair) for pair in pairs)
        plain_matrix, dilated_matrix = fuse[0].flatten(1).chunk(2, 1)
        bias = fuse[1] + plain_matrix @ plain_out[1] + dilated_matrix @ dilated_out[1]
        return FoldedWeights(
            FoldedConv(*plain_in),
            FoldedConv(torch.tensordot(plain_matrix, plain_out[0], 1), None),
            FoldedConv(*dilated_in),
            FoldedConv(torch.tensordot(dilated_matrix, dilated_out[0], 1), bias),
            (plain_matrix + dilated_matrix).T,
        )

    @torch.jit.unused
    def _forward_folded(self, projected: Tensor) -> Tensor:
        """With frozen norms, this avoids the batch norm and concatenation kernels, which take half of a CPU's time."""
        weights = self.fold_weights()
        plain = F.conv2d(projected, *weights.plain_in, padding=1).relu_()
        dilated = F.conv2d(projected, *weights.dilated_in, padding=2, dilation=2).relu_()
        output = F.conv2d(dilated, *weights.dilated_out, padding=2, dilation=2)
        output += F.conv2d(plain, *weights.plain_out, padding=1)
        output += (projected.movedim(1, -1) @ weights.shortcut).movedim(-1, 1)
        return output.relu_()

    def forward(self, features: Tensor, below: Tensor | None = None) -> Tensor:
        projected = self.project(features, below)
        if not torch.jit.is_scripting() and self.training and not self.fuse[1].training:
            return self._forward_folded(projected)
        return F.relu(self.fuse(torch.cat([self.plain(projected) + projected, self.dilated(projected) + projected], 1)))


class DoubleConv(CompilableModule):
    """U-Net's block, which replaces DFC in the ablations."""

    def __init__(self, in_channels: int, out_channels: int, below_channels: int = 0) -> None:
        super().__init__()
        self.convs = _make_conv_pair(in_channels + below_channels, out_channels)

    def forward(self, features: Tensor, below: Tensor | None = None) -> Tensor:
        return F.relu(self.convs(features if below is None else torch.cat([upsample_features(below), features], 1)))
