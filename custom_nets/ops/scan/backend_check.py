"""Validating a GPU back end against the reference before `auto` selects it.

Triton compiles on the user's machine, which may lack a C compiler or have an unsupported GPU.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor

from custom_nets.errors import FallbackWarning
from custom_nets.ops.precision import is_close
from custom_nets.ops.scan.reference import reference_scan

MAX_RELATIVE_ERROR = 0.05
# The test problem. Its length and channel count are not multiples of the kernels' block sizes.
LENGTH = 70
CHANNEL_COUNT = 40
ROUTE_COUNT = 2
RANK = 2

type ScanFunction = Callable[..., Tensor]


def _make_test_problem(device: torch.device, dtype: torch.dtype, state_count: int) -> tuple[list[Tensor], Tensor]:
    """Return the differentiable inputs of `routed_scan`, and the routes."""
    generator = torch.Generator().manual_seed(0)

    def sample_normal(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator).to(device)

    x = sample_normal(1, LENGTH, CHANNEL_COUNT).to(dtype)
    projected = sample_normal(1, LENGTH, ROUTE_COUNT, RANK + 2 * state_count).to(dtype)
    dt_weight = sample_normal(ROUTE_COUNT, CHANNEL_COUNT, RANK) / RANK
    dt_bias = sample_normal(ROUTE_COUNT, CHANNEL_COUNT) - 3
    a = -sample_normal(ROUTE_COUNT, CHANNEL_COUNT, state_count).exp()
    routes = torch.stack([torch.randperm(LENGTH, generator=generator) for _ in range(ROUTE_COUNT)])
    return [x, projected, dt_weight, dt_bias, a], routes.int().to(device)


def _run_scan(scan: ScanFunction, inputs: list[Tensor], routes: Tensor, training: bool) -> list[Tensor]:
    """Return the output, followed by the gradients if `training`."""
    y = scan(*inputs, routes)
    return [y, *torch.autograd.grad(y.float().square().mean(), inputs)] if training else [y]


@cache
def validate_backend(
    load_backend: Callable[[], ScanFunction], device: torch.device, dtype: torch.dtype, state_count: int, training: bool
) -> bool:
    """Return True if the back end matches the reference on a small problem. Otherwise warn and return False.

    The arguments are those of the job, so that only the kernels that the job uses are compiled.
    """
    with torch.inference_mode(False), torch.set_grad_enabled(training), torch.autocast(device.type, enabled=False):
        inputs, routes = _make_test_problem(device, dtype, state_count)
        for tensor in inputs:
            tensor.requires_grad_(training)
        try:
            actual = _run_scan(load_backend(), inputs, routes, training)
            expected = _run_scan(reference_scan, inputs, routes, training)
            if all(map(partial(is_close, max_relative_error=MAX_RELATIVE_ERROR), actual, expected)):
                return True
            cause = "its results differ from the reference's"
        except Exception as error:  # compilers and drivers raise many exception types
            cause = f"{type(error).__name__}: {error}"
    warnings.warn(
        f"a fast scan kernel is not used on {device}, so PG-Mamba will be slower: {cause}",
        FallbackWarning,
        stacklevel=2,
    )
    return False
