"""PG-Mamba's polar block, on (batch, height, width, channels). Parameters keep the authors' names."""

import math

import torch
from monai.networks.layers import DropPath
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.blocks.mamba2 import sample_dt_bias
from custom_nets.ops.compilation import CompilableModule
from custom_nets.ops.routes import compute_routes, get_cached_routes
from custom_nets.ops.scan import routed_scan

CHANNELS_PER_DT_RANK = 16  # Mamba's default


class PolarScan(nn.Module):
    """Polar-Scan SS2D: a gated sum of selective scans, one along each route."""

    def __init__(self, channels: int, route_count: int, d_state: int, direction_bias: bool, backend: str) -> None:
        super().__init__()
        d_inner = 2 * channels
        rank = math.ceil(channels / CHANNELS_PER_DT_RANK)
        self.backend = backend

        def make_uniform_parameter(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(shape).uniform_(-1, 1) / math.sqrt(shape[-1]))

        self.x_proj_weight = make_uniform_parameter(route_count, rank + 2 * d_state, d_inner)
        self.dt_projs_weight = make_uniform_parameter(route_count, d_inner, rank)
        self.dt_projs_bias = nn.Parameter(sample_dt_bias(route_count, d_inner))
        self.A_logs = nn.Parameter(torch.arange(1.0, d_state + 1).log().repeat(route_count * d_inner, 1))
        self.Ds = nn.Parameter(torch.ones(route_count * d_inner))
        self.direction_Bs = (
            nn.Parameter(nn.init.trunc_normal_(torch.empty(route_count, d_state), std=0.02)) if direction_bias else None
        )
        self.in_proj = nn.Linear(channels, 2 * d_inner, bias=False)
        self.conv2d = nn.Conv2d(d_inner, d_inner, 3, padding=1, groups=d_inner)
        self.out_norm = nn.LayerNorm(d_inner)
        self.out_proj = nn.Linear(d_inner, channels, bias=False)

    def forward(self, pixels: Tensor, routes: Tensor) -> Tensor:
        route_count, d_inner, rank = self.dt_projs_weight.shape
        d_state = self.A_logs.shape[1]
        # Two matrix products: the halves of a single product would be strided, and the convolution would copy one.
        x, z = [F.linear(pixels, weight) for weight in self.in_proj.weight.chunk(2)]
        x = F.silu(self.conv2d(x.permute(0, 3, 1, 2))).permute(0, 2, 3, 1).flatten(1, 2)
        bias = None if self.direction_Bs is None else F.pad(self.direction_Bs, (rank, d_state)).flatten()
        projected = F.linear(x, self.x_proj_weight.flatten(0, 1), bias).unflatten(-1, (route_count, -1))
        a = -self.A_logs.float().exp().view(route_count, d_inner, d_state)
        y = routed_scan(x, projected, self.dt_projs_weight, self.dt_projs_bias, a, routes, self.backend)
        y = torch.addcmul(y, x, self.Ds.view(route_count, d_inner).sum(0).to(x.dtype))
        return self.out_proj(self._apply_output_norm(y).view(z.shape) * F.silu(z))

    def _apply_output_norm(self, pixels: Tensor) -> Tensor:
        """Apply layer norm in the input's dtype. It accumulates in float32, so autocast's casts are unnecessary."""
        if not torch.jit.is_scripting():
            with torch.autocast(pixels.device.type, enabled=False):
                weight, bias = self.out_norm.weight.to(pixels.dtype), self.out_norm.bias.to(pixels.dtype)
                return F.layer_norm(pixels, pixels.shape[-1:], weight, bias, self.out_norm.eps)
        return self.out_norm(pixels)


class PolarBlock(CompilableModule):
    """A residual `PolarScan` with stochastic depth."""

    def __init__(
        self, channels: int, drop_path: float, routes: tuple[str, ...], d_state: int, direction_bias: bool, backend: str
    ) -> None:
        super().__init__()
        self.routes = list(routes)
        self.ln_1 = nn.LayerNorm(channels)
        self.self_attention = PolarScan(channels, len(routes), d_state, direction_bias, backend)
        self.drop_path = DropPath(drop_path)

    def forward(self, pixels: Tensor, routes: Tensor, residual_weight: Tensor) -> Tensor:
        """`routes` and `residual_weight` are from `prepare_inputs`."""
        return torch.addcmul(pixels, self.self_attention(self.ln_1(pixels), routes), residual_weight)

    @torch.jit.export
    def prepare_inputs(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the routes, and each image's stochastic depth weight.

        This is separate from `forward`, so that blocks with different drop rates use the same compiled code.
        """
        batch, height, width, _ = pixels.shape
        residual_weight = self.drop_path(pixels.new_ones(batch, 1, 1, 1))
        if torch.jit.is_scripting() or torch.jit.is_tracing():
            return compute_routes(int(height), int(width), self.routes).to(pixels.device), residual_weight
        return get_cached_routes(height, width, tuple(self.routes), pixels.device), residual_weight


class PolarStage(nn.Sequential):
    """A sequence of polar blocks."""

    def forward(self, pixels: Tensor) -> Tensor:
        for block in self:
            routes, residual_weight = block.prepare_inputs(pixels)  # type: ignore[operator]
            pixels = block(pixels, routes, residual_weight)
        return pixels
