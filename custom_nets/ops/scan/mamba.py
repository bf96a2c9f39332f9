"""The scan on mamba-ssm's CUDA kernel, which needs a copy of the input for each route."""

from mamba_ssm.ops.selective_scan_interface import selective_scan_fn
from torch import Tensor

from custom_nets.ops.scan.reference import gather_in_route_order, sum_in_spatial_order


def mamba_ssm_scan(
    x: Tensor, projected: Tensor, dt_weight: Tensor, dt_bias: Tensor, a: Tensor, routes: Tensor
) -> Tensor:
    """`routed_scan`, with the routes as mamba-ssm's groups of channels."""
    inputs, features = gather_in_route_order(x, projected.to(x.dtype), routes)
    rank, b, c = features.mT.split([dt_weight.shape[-1], a.shape[-1], a.shape[-1]], 2)
    y = selective_scan_fn(
        inputs.mT.flatten(1, 2),
        (dt_weight.to(x.dtype) @ rank).flatten(1, 2),
        a.float().flatten(0, 1),
        b,
        c,
        delta_bias=dt_bias.float().flatten(),
        delta_softplus=True,
    )
    return sum_in_spatial_order(y.unflatten(1, dt_bias.shape).mT, routes)
