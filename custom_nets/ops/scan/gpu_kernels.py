"""Triton kernels of the routed scan. `gpu.py` lays out their buffers and launches them.

A program is one warp, and each lane owns a channel of one sequence (a route of one image). States and time steps
are tuples of per-lane values, unrolled at compile time, so the recurrence never leaves the registers. A sequence is
split into chunks of `STEPS` pixels, and groups of `span` chunks form segments that are scanned in parallel.

Buffers, in the kernels' upper-case names:
    X, DY                   (batch, pixels, channels)
    DT, Y, DX, DDT          (sequences, pixels, channels); DT is before bias and softplus
    BC                      (sequences, chunks, states, 2, STEPS): B and C in route order, zero past the end
    DBC                     BC's shape for each warp of channels, so that no atomic sum is needed
    CHECKPOINTS             (sequences, chunks, warps, states, WARP): the state before each chunk
    ENDS                    (sequences, segments, warps, states, WARP): each segment's end state, scanned from zero
    SUMS, DBIAS             (sequences, segments, channels); SUMS contains each segment's total dt
    DA                      (sequences, segments, channels, states)
"""

# mypy: disable-error-code="no-untyped-def, var-annotated, assignment, misc"
# ruff: noqa: RUF005
# Triton reads annotations as kernel types, and builds tuples only by concatenation.

import math

import triton
import triton.language as tl

from custom_nets.ops.scan import polynomials, warp
from custom_nets.ops.scan.warp import WARP

STEPS = tl.constexpr(8)
BC_LENGTH = tl.constexpr(2 * STEPS.value)  # one state's B and C in a chunk
LOG2E = tl.constexpr(math.log2(math.e))
LN2 = tl.constexpr(math.log(2))
MAX_SERIES_DT = tl.constexpr(0.02)  # below it, 1 - exp(-dt) is computed as a Taylor series
LOG1P = tl.constexpr(polynomials.LOG1P)
SIZE_ARGUMENTS = ["batch", "length", "channels", "span"]  # one compiled kernel serves every shape
# Triton would give one lane several neighbouring channels of these, if it knew that they are aligned.
UNALIGNED_ARGUMENTS = ["A", "ENDS", "CHECKPOINTS", "DA"]


@triton.jit
def _softplus(value):
    # A polynomial, because the special-function units are the bottleneck and their logarithm is coarse near 1.
    e = tl.exp2(-tl.abs(value) * LOG2E)
    series = e * LOG1P[7] + LOG1P[6]
    for power in tl.static_range(5, -1, -1):
        series = series * e + LOG1P[power]
    return tl.maximum(value, 0.0) + series * e


@triton.jit
def _softplus_derivative(dt):
    """1 - exp(-dt), without the cancellation at small dt."""
    return tl.where(dt < MAX_SERIES_DT, dt * (1.0 - dt * (0.5 - dt * (1.0 / 6.0))), 1.0 - tl.exp2(-dt * LOG2E))


@triton.jit
def _prefetch_chunk(BC, N: tl.constexpr):
    """Load one chunk of B and C into the L1 cache. Return zeros that depend on the load, so that it is kept."""
    return 0.0 * tl.load(BC + tl.minimum(tl.arange(0, WARP), 2 * N - 1) * STEPS)


@triton.jit
def _load_pixel_indices(ROUTE, chunk, length):
    pixels = ()
    for t in tl.static_range(STEPS):
        pixels += (tl.load(ROUTE + tl.minimum(chunk * STEPS + t, length - 1)),)
    return pixels


@triton.jit
def _get_pixel_pointers(pointers, pixels, channels):
    rows = tl.zeros((1, STEPS), tl.int32)
    for t in tl.static_range(STEPS):
        rows = tl.where(tl.arange(0, STEPS)[None, :] == t, pixels[t], rows)
    return pointers[:, None] + rows.to(tl.int64) * channels


@triton.jit
def _get_state_pointers(pointers, stride, swap, N: tl.constexpr):
    """Pointers to the states; in lanes where `swap` is 1, each pair of them is in swapped order."""
    n = tl.arange(0, N)[None, :]
    return pointers[:, None] + (swap[:, None] ^ n % 2) * stride + n // 2 * 2 * stride


@triton.jit
def _get_saved_state_pointers(BUFFER, row, channel, channels, swap, N: tl.constexpr):
    """Pointers into a row of CHECKPOINTS or ENDS."""
    first = BUFFER + row * tl.cdiv(channels, WARP) * (N * WARP) + (channel // WARP * (N * WARP) + channel % WARP)
    return _get_state_pointers(first, WARP, swap, N)


@triton.jit
def _compute_initial_states(ENDS, SUMS, rates, first, count, direction, channel, channels, swap):
    """Combine the end states of `count` segments, starting from row `first`."""
    states = warp.zeros(channel, len(rates))
    for index in range(count):
        row = first + index * direction
        dt_sum = tl.load(SUMS + row * channels + channel, channel < channels, other=0.0)
        ends = warp.load(_get_saved_state_pointers(ENDS, row, channel, channels, swap, len(rates)), channel < channels)
        carried = ()
        for n in tl.static_range(len(rates)):
            carried += (states[n] * tl.exp2(dt_sum * rates[n]) + ends[n],)
        states = carried
    return states


@triton.jit(do_not_specialize=SIZE_ARGUMENTS, do_not_specialize_on_alignment=UNALIGNED_ARGUMENTS)
def scan_forward_kernel(
    X, DT, BC, A, BIAS, ROUTES, ENDS, SUMS, Y, CHECKPOINTS, batch, length, channels, span,
    N: tl.constexpr, REVERSE: tl.constexpr,
):  # fmt: skip
    """Scan a segment.

    With Y it writes the outputs, and CHECKPOINTS if given. Without Y it writes the segment's ENDS and SUMS: of the
    state or, if REVERSE, of the state's gradient, for which X is DY.
    """
    blocks, chunks = tl.cdiv(channels, WARP), tl.cdiv(length, STEPS)
    sequence = (tl.program_id(0) // blocks).to(tl.int64)
    segment = tl.program_id(1) + (1 if REVERSE else 0)
    route = sequence // batch
    first_row = sequence * tl.cdiv(chunks, span)
    channel = tl.program_id(0) % blocks * WARP + tl.arange(0, WARP)
    lane_mask = channel < channels
    X += sequence % batch * length * channels + channel
    DT += sequence * length * channels + channel
    BC += sequence * chunks * (N * BC_LENGTH)
    ROUTES += route * length
    swap = tl.zeros_like(channel)
    a_pointers = _get_state_pointers(A + (route * channels + channel) * N, 1, swap, N)
    rates = [a * LOG2E for a in warp.load(a_pointers, lane_mask)]
    bias = tl.load(BIAS + route * channels + channel, lane_mask, other=0.0)
    if Y is None:
        states = warp.zeros(channel, N)
    else:
        Y += sequence * length * channels + channel
        states = _compute_initial_states(ENDS, SUMS, rates, first_row, segment, 1, channel, channels, swap)
    dt_sum = tl.zeros_like(bias)

    count = tl.minimum(span, chunks - segment * span)
    direction: tl.constexpr = -1 if REVERSE else 1
    chunk = segment * span + (count - 1 if REVERSE else 0)
    pixels = _load_pixel_indices(ROUTES, chunk, length)
    xs = warp.load(_get_pixel_pointers(X, pixels, channels), lane_mask)
    raw_dts = warp.load(_get_pixel_pointers(DT, pixels, channels), lane_mask)
    next_pixels = _load_pixel_indices(ROUTES, tl.maximum(chunk + direction, 0), length)
    prefetched = tl.zeros((WARP,), tl.float32)
    for _ in range(count):
        dts, drives = (), ()
        for t in tl.static_range(STEPS):
            dts += (_softplus(raw_dts[t].to(tl.float32) + bias),)
            drives += (xs[t].to(tl.float32) * (1.0 if REVERSE else dts[t]),)
            dt_sum += dts[t]
        # The next chunk's loads are in flight while this one is computed.
        xs = warp.load(_get_pixel_pointers(X, next_pixels, channels), lane_mask)
        raw_dts = warp.load(_get_pixel_pointers(DT, next_pixels, channels), lane_mask)
        after_next_pixels = _load_pixel_indices(ROUTES, tl.maximum(chunk + 2 * direction, 0), length)
        bias += prefetched
        prefetched = _prefetch_chunk(BC + tl.minimum(tl.maximum(chunk + direction, 0), chunks - 1) * (N * BC_LENGTH), N)
        if CHECKPOINTS is not None:
            warp.store(
                _get_saved_state_pointers(CHECKPOINTS, sequence * chunks + chunk, channel, channels, swap, N),
                states,
                lane_mask,
                N,
            )

        outputs, advanced = warp.zeros(channel, STEPS), ()
        for pair in tl.static_range(0, N, 2):
            bc_pair = warp.load_consecutive(BC + (chunk * N + pair) * BC_LENGTH, swap, 2 * BC_LENGTH)
            for n in tl.static_range(2):
                state, summed = states[pair + n], ()
                for t in tl.static_range(STEPS):
                    if REVERSE:
                        state += drives[STEPS - 1 - t] * bc_pair[n * BC_LENGTH + BC_LENGTH - 1 - t]
                        state *= tl.exp2(dts[STEPS - 1 - t] * rates[pair + n])
                    else:
                        state = tl.fma(tl.exp2(dts[t] * rates[pair + n]), state, drives[t] * bc_pair[n * BC_LENGTH + t])
                    summed += (outputs[t] + state * bc_pair[n * BC_LENGTH + STEPS + t],)
                outputs = summed
                advanced += (state,)
        if Y is not None:
            warp.store(_get_pixel_pointers(Y, pixels, channels), outputs, lane_mask, length - chunk * STEPS)
        states, pixels, next_pixels, chunk = advanced, next_pixels, after_next_pixels, chunk + direction

    if Y is None:
        tl.store(SUMS + (first_row + segment) * channels + channel, dt_sum, lane_mask)
        warp.store(
            _get_saved_state_pointers(ENDS, first_row + segment, channel, channels, swap, N), states, lane_mask, N
        )


@triton.jit
def _backpropagate_state(bc, state, carried, rate, rate_grad, dts, drives, dys, dt_grads, drive_grads):
    """Recompute one state over a chunk and backpropagate. The first result is this lane's term of dB and dC."""
    decays, history = (), (state,)
    for t in tl.static_range(STEPS):
        decays += (tl.exp2(dts[t] * rate),)
        history += (tl.fma(decays[t], history[t], drives[t] * bc[t]),)
    b_grads, c_grads, new_dt_grads, new_drive_grads = (), (), (), ()
    for t in tl.static_range(STEPS - 1, -1, -1):
        grad = tl.fma(dys[t], bc[STEPS + t], carried)
        carried = grad * decays[t]
        exponent_grad = carried * history[t]
        rate_grad += exponent_grad * dts[t]
        new_dt_grads = (dt_grads[t] + exponent_grad * rate,) + new_dt_grads
        new_drive_grads = (drive_grads[t] + grad * bc[t],) + new_drive_grads
        b_grads, c_grads = (grad * drives[t],) + b_grads, (history[t + 1] * dys[t],) + c_grads
    return b_grads + c_grads, carried, rate_grad, new_dt_grads, new_drive_grads


@triton.jit(do_not_specialize=SIZE_ARGUMENTS, do_not_specialize_on_alignment=UNALIGNED_ARGUMENTS)
def scan_backward_kernel(
    X, DT, BC, A, BIAS, ROUTES, ENDS, SUMS, DY, CHECKPOINTS, DX, DDT, DBC, DA, DBIAS, batch, length, channels, span,
    N: tl.constexpr,
):  # fmt: skip
    """Backpropagate through a segment, given ENDS and SUMS from a reverse `scan_forward_kernel`."""
    blocks, chunks = tl.cdiv(channels, WARP), tl.cdiv(length, STEPS)
    sequence = (tl.program_id(0) // blocks).to(tl.int64)
    segment, segments = tl.program_id(1), tl.num_programs(1)
    route = sequence // batch
    row = sequence * segments + segment
    lane = tl.arange(0, WARP)
    channel = tl.program_id(0) % blocks * WARP + lane
    lane_mask = channel < channels
    # The warp's upper half takes each pair of states in swapped order, so the first butterfly round needs no select.
    swap = lane // BC_LENGTH
    image_offset = sequence % batch * length * channels + channel
    sequence_offset = sequence * length * channels + channel
    BC += sequence * chunks * (N * BC_LENGTH)
    DBC += tl.program_id(0).to(tl.int64) * chunks * (N * BC_LENGTH) + lane
    ROUTES += route * length
    a_pointers = _get_state_pointers(A + (route * channels + channel) * N, 1, swap, N)
    rates = [a * LOG2E for a in warp.load(a_pointers, lane_mask)]
    bias = tl.load(BIAS + route * channels + channel, lane_mask, other=0.0)
    later_count = segments - 1 - segment
    carried = _compute_initial_states(ENDS, SUMS, rates, row + later_count, later_count, -1, channel, channels, swap)
    rate_grads, bias_grad = warp.zeros(lane, N), tl.zeros_like(bias)

    count = tl.minimum(span, chunks - segment * span)
    for reverse_index in range(count):
        chunk = segment * span + count - 1 - reverse_index
        pixels = _load_pixel_indices(ROUTES, chunk, length)
        xs = warp.load(_get_pixel_pointers(X + image_offset, pixels, channels), lane_mask)
        raw_dts = warp.load(_get_pixel_pointers(DT + sequence_offset, pixels, channels), lane_mask)
        dys = [
            dy.to(tl.float32) for dy in warp.load(_get_pixel_pointers(DY + image_offset, pixels, channels), lane_mask)
        ]
        states = warp.load(
            _get_saved_state_pointers(CHECKPOINTS, sequence * chunks + chunk, channel, channels, swap, N), lane_mask
        )
        bias += _prefetch_chunk(BC + chunk * (N * BC_LENGTH), N)
        dts, drives = (), ()
        for t in tl.static_range(STEPS):
            dts += (_softplus(raw_dts[t].to(tl.float32) + bias),)
            drives += (dts[t] * xs[t].to(tl.float32),)

        dt_grads, drive_grads = warp.zeros(lane, STEPS), warp.zeros(lane, STEPS)
        new_carried, new_rate_grads = (), ()
        for n in tl.static_range(0, N, 2):
            bc = warp.load_consecutive(BC + (chunk * N + n) * BC_LENGTH, (1 - swap) * BC_LENGTH, BC_LENGTH)
            exchanged_grads, odd_carried, odd_rate_grad, dt_grads, drive_grads = _backpropagate_state(
                bc, states[n + 1].to(tl.float32), carried[n + 1], rates[n + 1], rate_grads[n + 1],
                dts, drives, dys, dt_grads, drive_grads,
            )  # fmt: skip
            bc = warp.load_consecutive(BC + (chunk * N + n) * BC_LENGTH, swap * BC_LENGTH, BC_LENGTH)
            local_grads, even_carried, even_rate_grad, dt_grads, drive_grads = _backpropagate_state(
                bc, states[n].to(tl.float32), carried[n], rates[n], rate_grads[n],
                dts, drives, dys, dt_grads, drive_grads,
            )  # fmt: skip
            new_carried += (even_carried, odd_carried)
            new_rate_grads += (even_rate_grad, odd_rate_grad)
            pair_sums = ()
            for index in tl.static_range(BC_LENGTH):
                pair_sums += (local_grads[index] + warp.shuffle_xor(exchanged_grads[index], BC_LENGTH),)
            tl.store(DBC + (chunk * N + n) * BC_LENGTH, warp.transposed_sum(pair_sums))
        carried, rate_grads = new_carried, new_rate_grads

        # Reloading these frees their registers for the loop above.
        pixels = _load_pixel_indices(ROUTES, chunk, length)
        xs = warp.load(_get_pixel_pointers(X + image_offset, pixels, channels), lane_mask)
        x_grads, raw_dt_grads = (), ()
        for t in tl.static_range(STEPS):
            x_grads += (drive_grads[t] * dts[t],)
            dt_grad = dt_grads[t] * LN2 + drive_grads[t] * xs[t].to(tl.float32)
            raw_dt_grads += (dt_grad * _softplus_derivative(dts[t]),)
            bias_grad += raw_dt_grads[t]
        warp.store(
            _get_pixel_pointers(DX + sequence_offset, pixels, channels), x_grads, lane_mask, length - chunk * STEPS
        )
        warp.store(
            _get_pixel_pointers(DDT + sequence_offset, pixels, channels),
            raw_dt_grads,
            lane_mask,
            length - chunk * STEPS,
        )

    tl.store(DBIAS + row * channels + channel, bias_grad, lane_mask)
    warp.store(_get_state_pointers(DA + (row * channels + channel) * N, 1, swap, N), rate_grads, lane_mask, N)
