"""The scan in plain PyTorch, for tests, export and devices that have no kernel."""

import torch
from torch import Tensor
from torch.nn import functional as F


def gather_in_route_order(x: Tensor, projected: Tensor, routes: Tensor) -> tuple[Tensor, Tensor]:
    """Return both inputs as (batch, routes, pixels, features), with the pixels in each route's order."""
    order = routes.long()
    return x[:, order], projected.transpose(1, 2).take_along_dim(order[None, :, :, None], 2)


def sum_in_spatial_order(y: Tensor, routes: Tensor) -> Tensor:
    """Invert `gather_in_route_order`, and sum over the routes."""
    return y.take_along_dim(routes.argsort(1)[None, :, :, None], 2).sum(1)


@torch.jit.script_if_tracing  # a trace would unroll the loop
def reference_scan(
    x: Tensor, projected: Tensor, dt_weight: Tensor, dt_bias: Tensor, a: Tensor, routes: Tensor
) -> Tensor:
    """`routed_scan`, one step at a time, in at least single precision."""
    dtype = torch.promote_types(x.dtype, torch.float32)
    inputs, features = gather_in_route_order(x.to(dtype), projected.to(dtype), routes)
    rank, b, c = features.split([dt_weight.shape[-1], a.shape[-1], a.shape[-1]], -1)
    dt = F.softplus(rank @ dt_weight.to(dtype).mT + dt_bias[:, None])
    state = torch.zeros_like(a, dtype=dtype)
    outputs = []
    for dt_t, x_t, b_t, c_t in zip(dt.unbind(2), inputs.unbind(2), b.unbind(2), c.unbind(2)):  # noqa: B905
        state = torch.exp(dt_t[..., None] * a) * state + (dt_t * x_t)[..., None] * b_t[:, :, None]
        outputs.append((state * c_t[:, :, None]).sum(-1))
    return sum_in_spatial_order(torch.stack(outputs, 2), routes).to(x.dtype)
