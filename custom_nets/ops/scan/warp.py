"""Triton helpers for a one-warp program that keeps tuples of per-lane values in registers.

A tuple moves to or from memory as one tile, because Triton's compile time grows steeply with the number of loads
and stores in a kernel. Stacking and unstacking only rename registers. A tuple's length is a power of two.
"""

# mypy: disable-error-code="no-untyped-def, var-annotated, assignment"
# Triton reads annotations as kernel types, and builds tuples only by concatenation.

import triton
import triton.language as tl

WARP = tl.constexpr(32)


@triton.constexpr_function
def _log2(count):
    return count.bit_length() - 1


@triton.jit
def stack(values):
    """Return a tile with one column for each value."""
    tile = tl.broadcast_to(values[0][:, None], (values[0].shape[0], len(values)))
    for index in tl.static_range(1, len(values)):
        tile = tl.where(tl.arange(0, len(values))[None, :] == index, values[index][:, None], tile)
    return tile


@triton.jit
def _unstack(tile):
    parts = (tile,)
    for _ in tl.static_range(_log2(tile.shape[1])):
        evens, odds = (), ()
        for index in tl.static_range(len(parts)):
            even, odd = tl.split(tl.reshape(parts[index], (tile.shape[0], tile.shape[1] // len(parts) // 2, 2)))
            evens += (even,)
            odds += (odd,)
        parts = evens + odds
    return [tl.reshape(part, (tile.shape[0],)) for part in parts]


@triton.jit
def zeros(like, COUNT: tl.constexpr):
    values = ()
    for _ in tl.static_range(COUNT):
        values += (tl.zeros(like.shape, tl.float32),)
    return values


@triton.jit
def load(pointers, lane_mask):
    """Load each column of a (lanes, values) tile of pointers. Lanes where `lane_mask` is false get zero."""
    return _unstack(tl.load(pointers, lane_mask[:, None], other=0.0))


@triton.jit
def store(pointers, values, lane_mask, count):
    """Store the first `count` values at a (lanes, values) tile of pointers."""
    tl.store(pointers, stack(values), lane_mask[:, None] & (tl.arange(0, len(values))[None, :] < count))


@triton.jit
def load_consecutive(pointer, offsets, COUNT: tl.constexpr):
    """Load `COUNT` consecutive floats from each lane's offset, in 128-bit loads."""
    # Two axes, with the lanes running fastest along the first: with three, each Triton release uses another layout.
    quads = tl.reshape(tl.arange(0, COUNT // 4)[:, None] + offsets[None, :] // 4, (COUNT // 4 * WARP,))
    tile = tl.reshape(tl.load(pointer + quads[:, None] * 4 + tl.arange(0, 4)[None, :]), (COUNT // 4, WARP, 4))
    return _unstack(tl.reshape(tl.permute(tile, (1, 0, 2)), (WARP, COUNT)))


@triton.jit
def shuffle_xor(value, DISTANCE: tl.constexpr):
    """Return the value of the lane whose index is this lane's XOR `DISTANCE`."""
    return tl.gather(value, tl.arange(0, WARP) ^ DISTANCE, 0)


@triton.jit
def transposed_sum(values):
    """Sum each value over groups of `len(values)` lanes. Lane i of a group gets the sum of value i."""
    for _ in tl.static_range(_log2(len(values))):
        upper = (tl.arange(0, WARP) & len(values) // 2) != 0
        folded = ()
        for index in tl.static_range(len(values) // 2):
            low, high = values[index], values[index + len(values) // 2]
            folded += (tl.where(upper, high, low) + shuffle_xor(tl.where(upper, low, high), len(values) // 2),)
        values = folded
    return values[0]
