"""Numba kernels of the routed scan. `cpu.py` lays out their buffers and distributes the calls over threads.

A call scans blocks `first` to `last` of one image along every route. A block is `LANES` channels: one vector. Pixels
are processed in strips of `STEPS`, whose dt is computed from its low-rank factors and stays in the L1 cache. Each
inner loop is a separate function, so that its constants stay in registers.

Arrays:
    x, y, dy, dx        (pixels, channels)
    features            (routes, pixels, rank + 2 * states), in route order
    weight              (routes, blocks, rank + 1, LANES); the last row is dt's bias
    rates               (routes, blocks, states, LANES): a * log2(e)
    checkpoints         (routes, strips, blocks, states, LANES): the state before each strip; empty in inference
"""

import math
from typing import Any

from numba import njit
from numpy import ndarray

from custom_nets.ops.scan.polynomials import EXP2M1, LOG1P
from custom_nets.ops.simd import (
    LANES,
    NO_WRAPPERS,
    add_to_exponent,
    allocate_aligned,
    load,
    maximum,
    splat,
    store,
    sum_lanes,
)
from custom_nets.utils.kernels import compile_kernel

STEPS = 32
LOG2E = math.log2(math.e)
ROUNDING_CONSTANT = 1.5 * 2**23  # adding it leaves the nearest integer in a float's low bits

MIN_EXPONENT = -60.0  # avoids subnormal numbers, which are slow
# The rows of the backward kernel's scratch buffer. A drive is dt * x.
X_ROW, DT_ROW, DRIVE_ROW, DY_ROW, DECAY_ROW, HISTORY_ROW, DT_GRAD_ROW, DRIVE_GRAD_ROW = range(8)

Vector = Any  # simd.py's vector type exists only inside compiled code
_inline = njit(forceinline=True, _nrt=False, **NO_WRAPPERS)
_helper = njit(_nrt=False, **NO_WRAPPERS)  # without reference counting


@_inline
def _exp2(value: Vector) -> Vector:
    value = maximum(value, MIN_EXPONENT)
    rounded = value + ROUNDING_CONSTANT
    remainder = value - (rounded - ROUNDING_CONSTANT)
    series = ((remainder * EXP2M1[3] + EXP2M1[2]) * remainder + EXP2M1[1]) * remainder + EXP2M1[0]
    return add_to_exponent(series * remainder + 1.0, rounded)


@_inline
def _log1p(value: Vector) -> Vector:
    square = value * value  # in pairs, to shorten the chain of dependent operations
    series = (value * LOG1P[7] + LOG1P[6]) * square + (value * LOG1P[5] + LOG1P[4])
    return ((series * square + (value * LOG1P[3] + LOG1P[2])) * square + (value * LOG1P[1] + LOG1P[0])) * value


@_inline
def _accumulate(array: ndarray, index: tuple, value: Vector) -> None:
    store(array, index, load(array, index) + value)


@_helper
def _gather(source: ndarray, pixels: ndarray, block: int, rows: ndarray) -> None:
    for t in range(len(pixels)):
        store(rows, (t, 0), load(source, (pixels[t], block * LANES)))


@_helper
def _scatter_add(target: ndarray, pixels: ndarray, block: int, rows: ndarray) -> None:
    for t in range(len(pixels)):
        _accumulate(target, (pixels[t], block * LANES), load(rows, (t, 0)))


@_helper
def _compute_step_sizes(strip: ndarray, weight: ndarray, xs: ndarray, dts: ndarray, drives: ndarray) -> None:
    rank = len(weight) - 1
    for pair in range((len(strip) + 1) // 2):  # two steps at once hide the latency of the sums
        first_step, second_step = strip[2 * pair], strip[min(2 * pair + 1, len(strip) - 1)]
        first = second = load(weight, (rank, 0))
        for r in range(rank):
            first = first + load(weight, (r, 0)) * first_step[r]
            second = second + load(weight, (r, 0)) * second_step[r]
        store(dts, (2 * pair, 0), first)
        store(dts, (2 * pair + 1, 0), second)
    for t in range(len(strip)):
        raw = load(dts, (t, 0))
        store(drives, (t, 0), _exp2(maximum(raw, 0.0 - raw) * -LOG2E))
    for t in range(len(strip)):
        dt = maximum(load(dts, (t, 0)), 0.0) + _log1p(load(drives, (t, 0)))
        store(dts, (t, 0), dt)
        store(drives, (t, 0), dt * load(xs, (t, 0)))


@_helper
def _compute_decays(factor: Vector, rows: ndarray, count: int, decays: ndarray) -> None:
    for row in range(count):
        store(decays, (row, 0), _exp2(factor * load(rows, (row, 0))))


@_helper
def _advance_states(
    strip: ndarray, rates: ndarray, dts: ndarray, drives: ndarray, state: ndarray, decays: ndarray, outputs: ndarray
) -> None:
    states = len(rates)
    for t in range(len(strip)):
        _compute_decays(load(dts, (t, 0)), rates, states, decays)
        b, c = strip[t, -2 * states :], strip[t, -states:]
        drive, output = load(drives, (t, 0)), splat(0.0)
        for n in range(states):
            h = load(decays, (n, 0)) * load(state, (n, 0)) + drive * b[n]
            store(state, (n, 0), h)
            output = output + h * c[n]
        store(outputs, (t, 0), output)


@compile_kernel
def scan_forward_kernel(
    x: ndarray, features: ndarray, weight: ndarray, rates: ndarray, routes: ndarray, checkpoints: ndarray,
    y: ndarray, first: int, last: int,
) -> None:  # fmt: skip
    """Add every route's output to `y`."""
    states = rates.shape[2]
    rows = allocate_aligned((5, max(STEPS, states) + 1, LANES))
    xs, dts, drives, decays, outputs = rows[0], rows[1], rows[2], rows[3], rows[4]
    for k in range(len(routes)):
        carried = allocate_aligned((last - first, states, LANES))
        for start in range(0, len(x), STEPS):
            pixels, strip = routes[k, start : start + STEPS], features[k, start : start + STEPS]
            for block in range(first, last):
                if checkpoints.shape[1]:
                    for n in range(states):
                        store(checkpoints, (k, start // STEPS, block, n, 0), load(carried, (block - first, n, 0)))
                _gather(x, pixels, block, xs)
                _compute_step_sizes(strip, weight[k, block], xs, dts, drives)
                _advance_states(strip, rates[k, block], dts, drives, carried[block - first], decays, outputs)
                _scatter_add(y, pixels, block, outputs)


@_helper
def _backpropagate_state(
    b: ndarray, c: ndarray, h: Vector, grad: Vector, rate: Vector, rows: ndarray, b_sums: ndarray, c_sums: ndarray
) -> tuple[Vector, Vector]:
    """Recompute one state over a strip and backpropagate. Return the gradients of its initial value and of its a."""
    dts, drives, dys, decays = rows[DT_ROW], rows[DRIVE_ROW], rows[DY_ROW], rows[DECAY_ROW]
    history, dt_grads, drive_grads = rows[HISTORY_ROW], rows[DT_GRAD_ROW], rows[DRIVE_GRAD_ROW]
    _compute_decays(rate, dts, len(b), decays)
    for t in range(len(b)):
        store(history, (t, 0), h)
        h = load(decays, (t, 0)) * h + load(drives, (t, 0)) * b[t]
        _accumulate(c_sums, (t, 0), h * load(dys, (t, 0)))
    a_grad = splat(0.0)
    for reverse_index in range(len(b)):
        t = max(len(b) - 1 - reverse_index, 0)  # so that the compiler drops its check for a negative index
        grad = grad + load(dys, (t, 0)) * c[t]
        _accumulate(b_sums, (t, 0), grad * load(drives, (t, 0)))
        _accumulate(drive_grads, (t, 0), grad * b[t])
        grad = grad * load(decays, (t, 0))
        exponent_grad = grad * load(history, (t, 0))
        a_grad = a_grad + exponent_grad * load(dts, (t, 0))
        _accumulate(dt_grads, (t, 0), exponent_grad * rate)
    return grad, a_grad


@_helper
def _backpropagate_step_sizes(strip: ndarray, weight: ndarray, rows: ndarray, dweight: ndarray, sums: ndarray) -> None:
    """Backpropagate through `_compute_step_sizes`. The gradients of x overwrite those of the drives."""
    xs, dts, dt_grads, drive_grads = rows[X_ROW], rows[DT_ROW], rows[DT_GRAD_ROW], rows[DRIVE_GRAD_ROW]
    rank = len(weight) - 1
    for t in range(len(strip)):
        dt, drive_grad = load(dts, (t, 0)), load(drive_grads, (t, 0))
        dt_grad = load(dt_grads, (t, 0)) * (1 / LOG2E) + drive_grad * load(xs, (t, 0))
        store(dt_grads, (t, 0), dt_grad * (1.0 - _exp2(dt * -LOG2E)))
        store(drive_grads, (t, 0), drive_grad * dt)
        _accumulate(dweight, (rank, 0), load(dt_grads, (t, 0)))
    for r in range(rank):
        factor, factor_grad = load(weight, (r, 0)), splat(0.0)
        for t in range(len(strip)):
            factor_grad = factor_grad + load(dt_grads, (t, 0)) * strip[t, r]
            _accumulate(sums, (r, t, 0), load(dt_grads, (t, 0)) * factor)
        _accumulate(dweight, (r, 0), factor_grad)


@compile_kernel
def scan_backward_kernel(
    x: ndarray, features: ndarray, weight: ndarray, rates: ndarray, routes: ndarray, checkpoints: ndarray,
    dy: ndarray, dx: ndarray, dweight: ndarray, da: ndarray, dfeatures: ndarray, first: int, last: int,
) -> None:  # fmt: skip
    """Accumulate the gradients. `dfeatures` is overwritten with these blocks' contribution, in spatial order."""
    rank, states, width = weight.shape[2] - 1, rates.shape[2], features.shape[2]
    rows = allocate_aligned((8, STEPS + 1, LANES))
    xs, dts, drives, dys, x_grads = rows[X_ROW], rows[DT_ROW], rows[DRIVE_ROW], rows[DY_ROW], rows[DRIVE_GRAD_ROW]
    sums = allocate_aligned((width, STEPS + 1, LANES))  # lanes are summed once per strip, not once per block
    for k in range(len(routes)):
        carried = allocate_aligned((last - first, states, LANES))
        for start in range((len(x) - 1) // STEPS * STEPS, -1, -STEPS):
            pixels, strip = routes[k, start : start + STEPS], features[k, start : start + STEPS]
            for block in range(first, last):
                _gather(x, pixels, block, xs)
                _gather(dy, pixels, block, dys)
                _compute_step_sizes(strip, weight[k, block], xs, dts, drives)
                rows[DT_GRAD_ROW:].fill(0)
                for n in range(states):
                    b, c = rank + n, rank + states + n
                    grad, a_grad = _backpropagate_state(
                        strip[:, b], strip[:, c], load(checkpoints, (k, start // STEPS, block, n, 0)),
                        load(carried, (block - first, n, 0)), load(rates, (k, block, n, 0)), rows, sums[b], sums[c],
                    )  # fmt: skip
                    store(carried, (block - first, n, 0), grad)
                    _accumulate(da, (k, block, n, 0), a_grad)
                _backpropagate_step_sizes(strip, weight[k, block], rows, dweight[k, block], sums)
                _scatter_add(dx, pixels, block, x_grads)
            for feature in range(width):
                for t in range(len(pixels)):
                    dfeatures[pixels[t], k, feature] = sum_lanes(load(sums, (feature, t, 0)))
                    store(sums, (feature, t, 0), splat(0.0))
