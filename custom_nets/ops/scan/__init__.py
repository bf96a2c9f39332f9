"""The routed selective scan, and back end selection."""

from collections.abc import Callable
from importlib.util import find_spec

import torch
from torch import Tensor

from custom_nets.ops.scan.backend_check import validate_backend
from custom_nets.ops.scan.reference import reference_scan


# Each kernel is imported on first use: they are slow to import, and two are optional.
def _load_triton() -> Callable[..., Tensor]:
    from custom_nets.ops.scan.gpu import triton_scan

    return triton_scan


def _load_numba() -> Callable[..., Tensor]:
    from custom_nets.ops.scan.cpu import numba_scan

    return numba_scan


def _load_mamba_ssm() -> Callable[..., Tensor]:
    from custom_nets.ops.scan.mamba import mamba_ssm_scan

    return mamba_ssm_scan


BACKENDS = {
    "triton": _load_triton,
    "numba": _load_numba,
    "mamba_ssm": _load_mamba_ssm,
    "reference": lambda: reference_scan,
}
_GPU_BACKENDS = [name for name in ("triton", "mamba_ssm") if find_spec(name)]


def select_backend(device: torch.device, dtype: torch.dtype, state_count: int, training: bool) -> str:
    """Return the name of the fastest valid back end, which `auto` resolves to."""
    if dtype == torch.float64 or device.type not in ("cpu", "cuda") or torch.jit.is_tracing():
        return "reference"
    if device.type == "cpu":
        return "numba"
    valid_backends = (
        name for name in _GPU_BACKENDS if validate_backend(BACKENDS[name], device, dtype, state_count, training)
    )
    return next(valid_backends, "reference")


# Equivalent to `torch.compiler.assume_constant_result`, which takes a second to import the compiler.
select_backend._dynamo_marked_constant = True  # type: ignore[attr-defined]


def routed_scan(
    x: Tensor, projected: Tensor, dt_weight: Tensor, dt_bias: Tensor, a: Tensor, routes: Tensor, backend: str = "auto"
) -> Tensor:
    """Run a selective scan along each route, and sum the routes' outputs at each pixel.

    Along a route, `dt = softplus(dt_weight @ rank + dt_bias)`, `h = exp(dt * a) * h + dt * B * x` and `y = C @ h`.

    Args:
        x: (batch, pixels, channels), with the pixels in spatial order.
        projected: (batch, pixels, routes, rank + 2 * states): each route's low-rank step, B and C.
        dt_weight: (routes, channels, rank).
        dt_bias: (routes, channels).
        a: (routes, channels, states), negative.
        routes: (routes, pixels), int32. Each row must be a permutation of the pixels, as from `get_cached_routes`.
        backend: `auto`, or one of `BACKENDS`, which raises instead of falling back.

    Returns:
        (batch, pixels, channels).
    """
    if torch.jit.is_scripting():
        return reference_scan(x, projected, dt_weight, dt_bias, a, routes)
    return _dispatch_scan(x, projected, dt_weight, dt_bias, a, routes, backend)


def _dispatch_scan(
    x: Tensor, projected: Tensor, dt_weight: Tensor, dt_bias: Tensor, a: Tensor, routes: Tensor, backend: str
) -> Tensor:
    batch, length, channels = x.shape
    route_count, _, state_count = a.shape
    rank = dt_weight.shape[-1]
    for name, tensor, shape in (
        ("projected", projected, (batch, length, route_count, rank + 2 * state_count)),
        ("dt_weight", dt_weight, (route_count, channels, rank)),
        ("dt_bias", dt_bias, (route_count, channels)),
        ("a", a, (route_count, channels, state_count)),
        ("routes", routes, (route_count, length)),
    ):
        if tensor.shape != shape or tensor.device != x.device:
            raise ValueError(
                f"{name} must have shape {shape} on {x.device}, got {tuple(tensor.shape)} on {tensor.device}"
            )

    if backend == "auto":
        backend = select_backend(x.device, x.dtype, state_count, torch.is_grad_enabled() and a.requires_grad)
    if backend not in BACKENDS:
        raise ValueError(f"unknown scan back end {backend!r}: choose auto, {', '.join(BACKENDS)}")
    return BACKENDS[backend]()(x, projected, dt_weight, dt_bias, a, routes)
