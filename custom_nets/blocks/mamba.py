"""The Mamba layer (Gu and Dao, arXiv 2312.00752) on the routed scan. Sequences are (batch, length, channels)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.blocks.mamba2 import sample_dt_bias
from custom_nets.blocks.polar import CHANNELS_PER_DT_RANK
from custom_nets.ops.scan import routed_scan


class SelectiveScan(nn.Module):
    """Mamba's state space model on `channels` channels. The layer's width `d_model` determines the rank of dt."""

    def __init__(self, channels: int, d_model: int, d_state: int) -> None:
        super().__init__()
        rank = math.ceil(d_model / CHANNELS_PER_DT_RANK)
        self.A_log = nn.Parameter(torch.arange(1.0, d_state + 1).log().repeat(channels, 1))
        self.D = nn.Parameter(torch.ones(channels))
        self.x_proj = nn.Linear(channels, rank + 2 * d_state, bias=False)
        self.dt_proj = nn.Linear(rank, channels)
        self.dt_proj.bias = nn.Parameter(sample_dt_bias(channels))

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous()
        route = torch.arange(x.shape[1], dtype=torch.int32, device=x.device)[None]
        a = -self.A_log.exp()[None]
        y = routed_scan(x, self.x_proj(x)[:, :, None], self.dt_proj.weight[None], self.dt_proj.bias[None], a, route)
        return torch.addcmul(y, x, self.D.to(x.dtype))


class Mamba(nn.Module):
    """A causal convolution and a selective scan, with a gate. The defaults are mamba-ssm's."""

    def __init__(self, d_model: int, d_state: int = 16, d_conv: int = 4, expand: int = 2) -> None:
        super().__init__()
        d_inner = expand * d_model
        self.in_proj = nn.Linear(d_model, 2 * d_inner, bias=False)
        self.conv1d = nn.Conv1d(d_inner, d_inner, d_conv, padding=d_conv - 1, groups=d_inner)
        self.scan = SelectiveScan(d_inner, d_model, d_state)
        self.out_proj = nn.Linear(d_inner, d_model, bias=False)

    def forward(self, sequence: Tensor) -> Tensor:
        x, z = self.in_proj(sequence).chunk(2, -1)
        x = F.silu(self.conv1d(x.mT).mT[:, : sequence.shape[1]])
        return self.out_proj(self.scan(x) * F.silu(z))
