"""The scan on the Numba kernels, on as many threads as PyTorch uses."""

import math
from itertools import pairwise, product
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from custom_nets.ops.scan import cpu_kernels as kernels
from custom_nets.ops.simd import LANES
from custom_nets.utils.threads import run_in_threads


def _partition_channel_blocks(x: Tensor) -> list[tuple[int, int]]:
    """Return ranges of channel blocks, so that the (image, range) jobs divide evenly among the threads."""
    thread_count = torch.get_num_threads()
    block_count = x.shape[-1] // LANES
    group_count = min(block_count, thread_count // math.gcd(thread_count, len(x)))
    return list(pairwise(block_count * group // group_count for group in range(group_count + 1)))


def _to_numpy(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().numpy() for tensor in tensors]


class _NumbaScan(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, projected: Tensor, weight: Tensor, a: Tensor, routes: Tensor, save_checkpoints: bool
    ) -> Tensor:
        route_count, length = routes.shape
        rows = (routes * route_count + torch.arange(route_count)[:, None]).flatten()
        features = projected.flatten(0, 2).index_select(0, (rows + len(rows) * torch.arange(len(x))[:, None]).flatten())
        features = features.view(len(x), route_count, length, -1)
        rates = a * kernels.LOG2E
        y = torch.zeros_like(x)
        groups = _partition_channel_blocks(x)
        checkpoint_count = math.ceil(length / kernels.STEPS) if save_checkpoints else 0
        checkpoints = x.new_empty(len(x), route_count, checkpoint_count, *a.shape[1:])

        def run_job(image: int, group: int) -> None:
            inputs = _to_numpy(x[image], features[image], weight, rates, routes, checkpoints[image])
            kernels.scan_forward_kernel(*inputs, *_to_numpy(y[image]), *groups[group])

        run_in_threads(run_job, product(range(len(x)), range(len(groups))), torch.get_num_threads())
        ctx.save_for_backward(x, features, weight, rates, routes, checkpoints)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, features, weight, rates, routes, checkpoints = ctx.saved_tensors
        dy = dy.contiguous()
        dx = torch.zeros_like(x)
        groups = _partition_channel_blocks(x)
        dweight, da = (x.new_zeros(len(x), *parameter.shape) for parameter in (weight, rates))
        dprojected = x.new_empty(len(groups), *features.transpose(1, 2).shape)

        def run_job(image: int, group: int) -> None:
            inputs = _to_numpy(x[image], features[image], weight, rates, routes, checkpoints[image])
            gradients = _to_numpy(dy[image], dx[image], dweight[image], da[image], dprojected[group, image])
            kernels.scan_backward_kernel(*inputs, *gradients, *groups[group])

        run_in_threads(run_job, product(range(len(x)), range(len(groups))), torch.get_num_threads())
        return dx, dprojected.sum(0), dweight.sum(0), da.sum(0), None, None


def numba_scan(x: Tensor, projected: Tensor, dt_weight: Tensor, dt_bias: Tensor, a: Tensor, routes: Tensor) -> Tensor:
    """`routed_scan` on the CPU, in single precision. It is bitwise reproducible for a given thread count."""
    if torch.compiler.is_compiling():  # not a decorator, which would import the compiler at every start
        return torch.compiler.disable(numba_scan)(x, projected, dt_weight, dt_bias, a, routes)
    if x.dtype == torch.float64 or x.device.type != "cpu":
        raise ValueError(
            f"the numba scan requires a CPU tensor of at most single precision, got {x.dtype} on {x.device}"
        )
    save_checkpoints = torch.is_grad_enabled() and any(t.requires_grad for t in (x, projected, dt_weight, dt_bias, a))
    channel_padding = -x.shape[-1] % LANES

    def to_block_layout(parameter: Tensor) -> Tensor:
        return F.pad(parameter.float(), (0, 0, 0, channel_padding)).unflatten(1, (-1, LANES)).mT.contiguous()

    inputs = (F.pad(x, (0, channel_padding)) if channel_padding else x).float().contiguous()
    weight = to_block_layout(torch.cat([dt_weight, dt_bias[..., None]], -1))
    y = _NumbaScan.apply(
        inputs, projected.float(), weight, to_block_layout(a), routes.int().contiguous(), save_checkpoints
    )
    return y[..., : x.shape[-1]].to(x.dtype)
