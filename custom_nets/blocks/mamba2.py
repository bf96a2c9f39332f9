"""Mamba2, and VFGS-Net's bottleneck that is built from it."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.ops.compilation import CompilableModule

MIN_INITIAL_DT = 0.001
MAX_INITIAL_DT = 0.1


def sample_dt_bias(*shape: int) -> Tensor:
    """Sample biases whose softplus is log-uniform from `MIN_INITIAL_DT` to `MAX_INITIAL_DT`."""
    return torch.empty(shape).uniform_(math.log(MIN_INITIAL_DT), math.log(MAX_INITIAL_DT)).exp().expm1().log()


class Mamba2(nn.Module):
    """The Mamba2 layer (Dao and Gu, 2024) on (batch, length, d_model), with mamba-ssm's parameter names.

    It uses the dense form, a masked length × length matrix for each head, which suits a bottleneck's short rows.
    If `reach` is set, each output depends on only that many of the latest state updates.
    """

    def __init__(
        self,
        d_model: int,
        d_state: int = 32,
        headdim: int = 32,
        reach: int | None = None,
        d_conv: int = 4,
        expand: int = 2,
    ) -> None:
        super().__init__()
        d_inner = expand * d_model
        if d_inner % headdim:
            raise ValueError(f"headdim ({headdim}) must divide expand * d_model ({d_inner})")
        self.reach = reach
        self.d_inner = d_inner
        self.d_state = d_state
        self.head_count = d_inner // headdim
        conv_channels = d_inner + 2 * d_state
        self.in_proj = nn.Linear(d_model, d_inner + conv_channels + self.head_count, bias=False)
        self.conv1d = nn.Conv1d(conv_channels, conv_channels, d_conv, padding=d_conv - 1, groups=conv_channels)
        self.dt_bias = nn.Parameter(sample_dt_bias(self.head_count))
        self.A_log = nn.Parameter(torch.empty(self.head_count).uniform_(1, 16).log())
        self.D = nn.Parameter(torch.ones(self.head_count))
        self.norm = nn.RMSNorm(d_inner, eps=1e-5)
        self.out_proj = nn.Linear(d_inner, d_model, bias=False)

    def forward(self, sequence: Tensor) -> Tensor:
        length = sequence.shape[1]
        z, xbc, dt = self.in_proj(sequence).split([self.d_inner, self.d_inner + 2 * self.d_state, self.head_count], -1)
        x, b, c = F.silu(self.conv1d(xbc.mT)[..., :length]).mT.split([self.d_inner, self.d_state, self.d_state], -1)
        x = x.unflatten(-1, (self.head_count, -1)).transpose(1, 2)
        dt = F.softplus(dt.float() + self.dt_bias).mT
        cumulative_rate = (dt * self.A_log.float().exp()[:, None]).cumsum(-1)
        decay = (cumulative_rate[:, :, None] - cumulative_rate[..., None]).clamp(max=0).exp()
        scores = (c @ b.mT).tril()  # all heads share it, so it is the cheapest matrix to mask
        if self.reach is not None:
            scores = scores.triu(1 - self.reach)
        attention = (decay * scores[:, None]).to(x.dtype)
        y = (attention @ (x * dt[..., None]).to(x.dtype) + self.D[:, None, None] * x).transpose(1, 2).flatten(2)
        return self.out_proj(self.norm(y * F.silu(z)))


def _append_reversed_lines(pixels: Tensor) -> Tensor:
    """Return the lines of (batch, lines, length, channels) as one batch, followed by their reverses."""
    lines = pixels.flatten(0, 1)
    return torch.cat([lines, lines.flip(1)])


def _sum_directions(lines: Tensor) -> Tensor:
    forward_output, reverse_output = lines.chunk(2)
    # Equation 15 omits this second flip, without which a pixel would get its mirror image's output.
    return forward_output + reverse_output.flip(1)


class BAMamba2(CompilableModule):
    """Bidirectional asymmetric Mamba2 (equations 15 and 16): both directions along the rows and the columns."""

    def __init__(self, channels: int, d_state: int = 32, headdim: int = 32, reach: int | None = None) -> None:
        super().__init__()
        self.rows = Mamba2(channels, d_state, headdim, reach)
        self.columns = Mamba2(channels, d_state, headdim, reach)
        self.fuse = nn.Conv2d(2 * channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        pixels = features.permute(0, 2, 3, 1)
        rows = _sum_directions(self.rows(_append_reversed_lines(pixels))).view(pixels.shape)
        transposed = pixels.transpose(1, 2)
        columns = (
            _sum_directions(self.columns(_append_reversed_lines(transposed))).view(transposed.shape).transpose(1, 2)
        )
        return self.fuse(torch.cat([rows, columns], -1).permute(0, 3, 1, 2))


class OneWayMamba2(nn.Module):
    """The conventional bottleneck, which the paper's figure 6 compares with BA-Mamba2: each row from left to right."""

    def __init__(self, channels: int, d_state: int = 32, headdim: int = 32, reach: int | None = None) -> None:
        super().__init__()
        self.rows = Mamba2(channels, d_state, headdim, reach)

    def forward(self, features: Tensor) -> Tensor:
        pixels = features.permute(0, 2, 3, 1)
        return self.rows(pixels.flatten(0, 1)).view(pixels.shape).permute(0, 3, 1, 2)
