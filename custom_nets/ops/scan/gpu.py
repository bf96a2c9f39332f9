"""The scan on the Triton kernels, registered as operators so that `torch.compile` and CUDA graphs support it."""

import math
from contextlib import AbstractContextManager
from functools import reduce
from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor
from torch.nn import functional as F

from custom_nets.ops.scan import gpu_kernels as kernels

WARP, STEPS = kernels.WARP.value, kernels.STEPS.value
INTERPRETED = triton.knobs.runtime.interpret
MAX_STATES = 16  # more would spill out of the registers
MIN_SPAN = 4  # chunks; below this, carrying states between segments costs more than it gains
MIN_SEGMENTS = 3  # splitting requires a second pass, so two segments gain nothing
RANK_ALIGNMENT = 8  # elements; tensor cores require rows of 16 bytes
REDUCTION_ROWS = 512  # per partial sum of the gradient of dt_weight
LAUNCH_OPTIONS = {"num_warps": 1, "enable_fp_fusion": True}  # Triton 3.10 disables fused multiply-add by default
RESIDENT_WARPS = 8  # on one multiprocessor, at up to 255 registers each


class LaunchPlan(NamedTuple):
    """The launch grid is (warps, segments)."""

    warps: int  # for one segment of every sequence
    span: int  # chunks per segment
    segments: int  # per sequence


def _plan_launch(x: Tensor, bc: Tensor) -> LaunchPlan:
    """Split the sequences into as many segments as fill the GPU."""
    multiprocessor_count = torch.cuda.get_device_properties(x.device).multi_processor_count if x.is_cuda else 2
    warps = len(bc) * triton.cdiv(x.shape[-1], WARP)
    chunks = bc.shape[1]
    max_segments = RESIDENT_WARPS * multiprocessor_count // warps
    span = max(triton.cdiv(chunks, max_segments if max_segments >= MIN_SEGMENTS else 1), MIN_SPAN)
    return LaunchPlan(warps, span, triton.cdiv(chunks, span))


def _select_device(x: Tensor) -> AbstractContextManager:
    return torch.cuda.device(x.device.index if x.is_cuda else -1)


def _compute_raw_dt(rank: Tensor, dt_weight: Tensor) -> Tensor:
    """Recomputed in each pass, because saving it would take the input's memory once per route."""
    with torch.autocast(rank.device.type, enabled=False):
        return rank @ dt_weight.mT


def _compute_segment_ends(inputs: tuple[Tensor, ...], plan: LaunchPlan, reverse: bool) -> tuple[Tensor, Tensor]:
    x, _, bc, a, *_ = inputs
    states, channels = a.shape[-1], x.shape[-1]
    ends = a.new_empty(len(bc), plan.segments, triton.cdiv(channels, WARP), states, WARP)
    sums = a.new_empty(len(bc), plan.segments, channels)
    if plan.segments > 1:
        grid = (plan.warps, plan.segments - 1)
        kernels.scan_forward_kernel[grid](
            *inputs, ends, sums, None, None, *x.shape, plan.span, states, reverse, **LAUNCH_OPTIONS
        )
    return ends, sums


def _allocate_forward_outputs(
    x: Tensor, rank: Tensor, bc: Tensor, dt_weight: Tensor, dt_bias: Tensor, a: Tensor, routes: Tensor,
    save_checkpoints: bool,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    sequences, chunks, states = bc.shape[:3]
    dtype = x.dtype if x.dtype == torch.bfloat16 else torch.float32  # a state could overflow float16
    saved_sequences = sequences if save_checkpoints else 0
    checkpoints = x.new_empty(saved_sequences, chunks, triton.cdiv(x.shape[-1], WARP), states, WARP, dtype=dtype)
    return x.new_empty(len(routes), *x.shape), checkpoints


@torch.library.custom_op("retina_vessels::triton_scan", mutates_args=())
def _forward(
    x: Tensor, rank: Tensor, bc: Tensor, dt_weight: Tensor, dt_bias: Tensor, a: Tensor, routes: Tensor,
    save_checkpoints: bool,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """Return each route's output, and the checkpoints for the backward pass if `save_checkpoints`."""
    y, checkpoints = _allocate_forward_outputs(x, rank, bc, dt_weight, dt_bias, a, routes, save_checkpoints)
    inputs = (x, _compute_raw_dt(rank, dt_weight), bc, a, dt_bias, routes)
    plan = _plan_launch(x, bc)
    with _select_device(x):
        buffers = (*_compute_segment_ends(inputs, plan, reverse=False), y, checkpoints if save_checkpoints else None)
        kernels.scan_forward_kernel[plan.warps, plan.segments](
            *inputs, *buffers, *x.shape, plan.span, a.shape[-1], False, **LAUNCH_OPTIONS
        )
    return y, checkpoints


_forward.register_fake(_allocate_forward_outputs)


@torch.library.custom_op("retina_vessels::triton_scan_backward", mutates_args=())
def _backward(
    x: Tensor, rank: Tensor, bc: Tensor, dt_weight: Tensor, dt_bias: Tensor, a: Tensor, routes: Tensor,
    checkpoints: Tensor, dy: Tensor,
) -> list[Tensor]:  # fmt: skip
    """Return the gradients of x and dt for each route, of `bc` for each warp of channels, of `dt_bias` and of `a`."""
    common_inputs = (_compute_raw_dt(rank, dt_weight), bc, a, dt_bias, routes)
    plan = _plan_launch(x, bc)
    dx, ddt, dbc, *_ = _allocate_backward_outputs(x, rank, bc, dt_weight, dt_bias, a, routes)
    da = a.new_empty(len(routes), len(x) * plan.segments, *a.shape[1:])
    dbias = a.new_empty(da.shape[:-1])
    with _select_device(x):
        buffers = (
            *_compute_segment_ends((dy, *common_inputs), plan, reverse=True),
            dy,
            checkpoints,
            dx,
            ddt,
            dbc,
            da,
            dbias,
        )
        kernels.scan_backward_kernel[plan.warps, plan.segments](
            x, *common_inputs, *buffers, *x.shape, plan.span, a.shape[-1], **LAUNCH_OPTIONS
        )
    return [dx, ddt, dbc, dbias.sum(1), da.sum(1)]


def _allocate_backward_outputs(
    x: Tensor, rank: Tensor, bc: Tensor, dt_weight: Tensor, dt_bias: Tensor, a: Tensor, routes: Tensor, *_: Tensor
) -> list[Tensor]:
    dbc = x.new_empty(len(bc), triton.cdiv(x.shape[-1], WARP), *bc.shape[1:])
    dx, ddt = (x.new_empty(len(routes), *x.shape) for _ in range(2))
    return [dx, ddt, dbc, torch.empty_like(dt_bias), torch.empty_like(a)]


_backward.register_fake(_allocate_backward_outputs)


def _get_route_index(routes: Tensor) -> tuple[Tensor, Tensor]:
    return routes, torch.arange(len(routes), device=routes.device)[:, None]


class _TritonScan(torch.autograd.Function):
    """The layout changes stay outside the operators, where `torch.compile` can fuse them with their neighbours."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, rank: Tensor, bc: Tensor, dt_weight: Tensor, dt_bias: Tensor, a: Tensor, routes: Tensor,
        save_checkpoints: bool,
    ) -> Tensor:  # fmt: skip
        ordered = F.pad(bc[:, *_get_route_index(routes)], (0, 0, 0, 0, 0, -x.shape[1] % STEPS))
        packed = ordered.unflatten(2, (-1, STEPS)).permute(1, 0, 2, 5, 4, 3)
        packed = packed.to(torch.float32, memory_format=torch.contiguous_format).contiguous().flatten(0, 1)
        y, checkpoints = _forward(x, rank, packed, dt_weight, dt_bias, a, routes, save_checkpoints)
        ctx.save_for_backward(x, rank, packed, dt_weight, dt_bias, a, routes, checkpoints)
        return y.sum(0, dtype=x.dtype)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        x, rank, _, dt_weight, _, a, routes, _ = saved
        batch, length, channels = x.shape
        route_count = len(routes)
        dx, ddt, packed_grad, dbias, da = _backward(*saved, dy.contiguous())
        ordered = (
            packed_grad.sum(1, dtype=x.dtype).unflatten(0, (route_count, batch)).permute(1, 0, 2, 5, 4, 3).flatten(2, 3)
        )
        dbc = x.new_empty(batch, length, route_count, 2, a.shape[-1])
        dbc[:, *_get_route_index(routes)] = ordered[:, :, :length]
        # The weight's gradient is a long reduction to a small matrix, which fills the GPU only as partial sums.
        partial_sum_count = route_count * math.gcd(batch * length, max(1, batch * length // REDUCTION_ROWS))
        dweight = ddt.view(partial_sum_count, -1, channels).mT @ rank.view(partial_sum_count, -1, rank.shape[-1])
        drank = ddt.flatten(1, 2) @ dt_weight
        dweight = dweight.unflatten(0, (route_count, -1)).sum(1, dtype=x.dtype)
        return dx.sum(0, dtype=x.dtype), drank, dbc, dweight, dbias, da, None, None


def triton_scan(x: Tensor, projected: Tensor, dt_weight: Tensor, dt_bias: Tensor, a: Tensor, routes: Tensor) -> Tensor:
    """`routed_scan` on a GPU, or on the CPU under `TRITON_INTERPRET=1`. It is bitwise reproducible."""
    if x.dtype == torch.float64 or not (x.is_cuda or INTERPRETED):
        raise ValueError(
            f"the triton scan requires a CUDA tensor of at most single precision, got {x.dtype} on {x.device}"
        )
    save_checkpoints = torch.is_grad_enabled() and any(t.requires_grad for t in (x, projected, dt_weight, dt_bias, a))
    rank, bc = projected.to(x.dtype).split([dt_weight.shape[-1], 2 * a.shape[-1]], -1)
    bc = bc.unflatten(-1, (2, -1))
    rank_padding = (0, -rank.shape[-1] % RANK_ALIGNMENT)
    rank = F.pad(rank.permute(2, 0, 1, 3), rank_padding).flatten(1, 2).contiguous()
    dt_weight = F.pad(dt_weight.to(x.dtype), rank_padding).contiguous()
    group_size = min(MAX_STATES, max(2, triton.next_power_of_2(a.shape[-1])))
    if state_padding := -a.shape[-1] % group_size:
        a, bc = F.pad(a, (0, state_padding)), F.pad(bc, (0, state_padding))
    x, dt_bias, routes = x.contiguous(), dt_bias.float().contiguous(), routes.int().contiguous()
    # States do not interact, so any number of them can be scanned in groups.
    groups = zip(bc.split(group_size, -1), a.float().split(group_size, -1), strict=True)
    outputs = [
        _TritonScan.apply(x, rank, group_bc, dt_weight, dt_bias, group_a.contiguous(), routes, save_checkpoints)
        for group_bc, group_a in groups
    ]
    return reduce(torch.add, outputs)
