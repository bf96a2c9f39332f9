"""Numba kernels of a folded DFC block, for inference on a CPU. `blocks/planar.py` prepares their arguments.

A vector holds adjacent pixels of one channel, so a block of 8 or 24 channels wastes no lanes. Each 3×3 convolution uses
Winograd's F(4, 3) along the columns (Lavin and Gray, 2016), which halves its multiplications. The block advances by
`STEP_ROWS` rows, and its intermediate maps exist only as ring buffers of the latest rows, which stay in the cache.

Arrays:
    features, below, output     (channels, height, width)
    a row                       (channels, MARGIN + the width rounded up to LANES + MARGIN), zero outside the image
    a ring                      (RING_ROWS, *row), with image row y at index y % RING_ROWS
    a packed weight             (output channels / CHANNEL_BLOCK, input channels, taps, CHANNEL_BLOCK)
    a transformed weight        (TILE_ROWS, *packed weight)
"""

from typing import NamedTuple

import numpy as np
from llvmlite.binding import get_host_cpu_features
from numba import carray, config, njit
from numpy import ndarray

from custom_nets.ops.simd import LANES, NO_WRAPPERS, allocate_aligned, allocate_on_stack, load, maximum, splat, store
from custom_nets.utils.kernels import compile_kernel

_FEATURES = get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
CHANNEL_BLOCK = 8 if "+avx512f" in _FEATURES else 2  # its sums take half of the vector registers
TILE_ROWS = 6  # the input rows of four output rows
STEP_ROWS = 8  # two tiles: consecutive without dilation, and interleaved with it
RING_ROWS = STEP_ROWS + 4
MARGIN = LANES // 2
DILATIONS = (1, 2)  # of the plain and the dilated path
WEIGHT_TRANSFORM = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24

_helper = njit(error_model="numpy", **NO_WRAPPERS)


class PackedWeights(NamedTuple):
    """A field with a plural name has an entry for each path. Its convolutions are transformed weights."""

    projection: ndarray
    projection_bias: ndarray
    hidden_convs: ndarray
    hidden_biases: ndarray
    output_convs: ndarray
    shortcut: ndarray
    output_bias: ndarray


@njit(forceinline=True, **NO_WRAPPERS)
def _multiply(row: ndarray, weight: ndarray, tap_count: int, dilation: int, products: ndarray) -> None:
    """Convolve one row along its width. It is inlined, so that the loop over `tap_count` is unrolled."""
    sums = carray(allocate_on_stack(CHANNEL_BLOCK), (CHANNEL_BLOCK, LANES))
    block_count, channel_count = weight.shape[:2]
    for x in range(MARGIN, row.shape[1] - MARGIN, LANES):
        for block in range(block_count):
            for index in range(CHANNEL_BLOCK):
                store(sums, (index, 0), splat(0.0))
            for channel in range(channel_count):
                for tap in range(tap_count):
                    pixels = load(row, (channel, x + (tap - 1) * dilation))
                    for index in range(CHANNEL_BLOCK):
                        store(sums, (index, 0), load(sums, (index, 0)) + pixels * weight[block, channel, tap, index])
            for index in range(CHANNEL_BLOCK):
                store(products, (block * CHANNEL_BLOCK + index, x), load(sums, (index, 0)))


@_helper
def _transform_input(ring: ndarray, first_y: int, dilation: int, tile: ndarray) -> None:
    """Write the transform of six rows of `ring`, `dilation` apart, to `tile`."""
    y0, y1, y2 = first_y % RING_ROWS, (first_y + dilation) % RING_ROWS, (first_y + 2 * dilation) % RING_ROWS
    y3, y4, y5 = (y0 + 3 * dilation) % RING_ROWS, (y1 + 3 * dilation) % RING_ROWS, (y2 + 3 * dilation) % RING_ROWS
    for channel in range(ring.shape[1]):
        for x in range(0, ring.shape[2], LANES):
            r0, r1, r2 = load(ring, (y0, channel, x)), load(ring, (y1, channel, x)), load(ring, (y2, channel, x))
            r3, r4, r5 = load(ring, (y3, channel, x)), load(ring, (y4, channel, x)), load(ring, (y5, channel, x))
            store(tile, (0, channel, x), r0 * 4.0 - r2 * 5.0 + r4)
            even, odd = r4 - r2 * 4.0, r3 - r1 * 4.0
            store(tile, (1, channel, x), even + odd)
            store(tile, (2, channel, x), even - odd)
            even, odd = r4 - r2, (r3 - r1) * 2.0
            store(tile, (3, channel, x), even + odd)
            store(tile, (4, channel, x), even - odd)
            store(tile, (5, channel, x), r1 * 4.0 - r3 * 5.0 + r5)


@_helper
def _add_output(tile: ndarray, first_y: int, dilation: int, ring: ndarray) -> None:
    """Add the inverse transform of `tile` to four rows of `ring`, `dilation` apart."""
    for channel in range(ring.shape[1]):
        for x in range(MARGIN, ring.shape[2] - MARGIN, LANES):
            m1, m2 = load(tile, (1, channel, x)), load(tile, (2, channel, x))
            m3, m4 = load(tile, (3, channel, x)), load(tile, (4, channel, x))
            values = (
                load(tile, (0, channel, x)) + (m1 + m2) + (m3 + m4),
                (m1 - m2) + (m3 - m4) * 2.0,
                (m1 + m2) + (m3 + m4) * 4.0,
                (m1 - m2) + (m3 - m4) * 8.0 + load(tile, (5, channel, x)),
            )
            for offset in range(4):
                index = ((first_y + offset * dilation) % len(ring), channel, x)
                store(ring, index, load(ring, index) + values[offset])


@_helper
def _add_convolution(
    source: ndarray, weight: ndarray, first_y: int, dilation: int, tiles: ndarray, destination: ndarray
) -> None:
    """Add a 3×3 convolution of the ring `source` to `STEP_ROWS` rows of the ring `destination`."""
    for y in (first_y, first_y + (4 if dilation == 1 else 1)):
        _transform_input(source, y - dilation, dilation, tiles[0])
        for index in range(TILE_ROWS):
            _multiply(tiles[0, index], weight[index], 3, dilation, tiles[1, index])
        _add_output(tiles[1], y, dilation, destination)


@_helper
def _finish_row(row: ndarray, bias: ndarray, minimum: float, valid_width: int) -> None:
    """Add `bias`, clamp, and zero the pixels outside the image."""
    for channel in range(len(row)):
        for x in range(MARGIN, MARGIN + valid_width, LANES):
            store(row, (channel, x), maximum(load(row, (channel, x)) + bias[channel], minimum))
        row[channel, MARGIN + valid_width :] = 0


@_helper
def _copy_pixels(source: ndarray, destination: ndarray) -> None:
    """Slice assignment is not vectorised."""
    for x in range(min(len(source), len(destination))):
        destination[x] = source[x]


@_helper
def _add_upsampled(below: ndarray, y: int, row: ndarray, line: ndarray) -> None:
    """Add row `y` of `below` at twice its size, by bilinear interpolation. `line` is scratch space."""
    height, width = below.shape[1:]
    far_y = min(max(y // 2 + y % 2 * 2 - 1, 0), height - 1)
    for channel in range(len(below)):
        near, far, pixels = below[channel, y // 2], below[channel, far_y], row[channel, MARGIN:]
        for x in range(width):
            line[x + 1] = np.float32(3 / 16) * near[x] + np.float32(1 / 16) * far[x]
        line[0], line[width + 1] = line[1], line[width]
        for x in range(width):
            pixels[2 * x] += np.float32(3) * line[x + 1] + line[x]
            pixels[2 * x + 1] += np.float32(3) * line[x + 1] + line[x + 2]


@compile_kernel
def run_dfc_kernel(
    features: ndarray, below: ndarray, weights: PackedWeights, output: ndarray, start_y: int, stop_y: int
) -> None:
    """Compute the rows of `output` from `start_y`, a multiple of `STEP_ROWS`, to `stop_y`.

    `below` is already projected, and has no channels in the encoder.
    """
    height, width = features.shape[1:]
    row_length = (width + LANES - 1) // LANES * LANES + 2 * MARGIN
    row_shape = (len(weights.output_bias), row_length)
    input_row = allocate_aligned((len(features), row_length))
    tiles = allocate_aligned((2, TILE_ROWS, *row_shape))
    projected = allocate_aligned((RING_ROWS, *row_shape))
    hidden = allocate_aligned((2, RING_ROWS, *row_shape))
    sums = allocate_aligned((STEP_ROWS, *row_shape))
    # Each layer is two rows ahead of the next, which needs them. The first two steps only fill the rings.
    for step_y in range(start_y - 2 * STEP_ROWS, stop_y, STEP_ROWS):
        for y in range(step_y + 4, step_y + 4 + STEP_ROWS):
            row = projected[y % RING_ROWS]
            if 0 <= y < height:
                for channel in range(len(features)):
                    _copy_pixels(features[channel, y], input_row[channel, MARGIN:])
                _multiply(input_row, weights.projection, 1, 0, row)
                _add_upsampled(below, y, row, tiles[1, 0, 0])
            _finish_row(row, weights.projection_bias, -np.inf, width if 0 <= y < height else 0)
        if step_y < start_y - STEP_ROWS:
            continue
        for path, dilation in enumerate(DILATIONS):
            ring, bias = hidden[path], weights.hidden_biases[path]
            for y in range(step_y + 2, step_y + 2 + STEP_ROWS):
                ring[y % RING_ROWS] = 0
            _add_convolution(projected, weights.hidden_convs[path], step_y + 2, dilation, tiles, ring)
            for y in range(step_y + 2, step_y + 2 + STEP_ROWS):
                _finish_row(ring[y % RING_ROWS], bias, 0.0, width if 0 <= y < height else 0)
        if step_y < start_y:
            continue
        for y in range(step_y, step_y + STEP_ROWS):
            _multiply(projected[y % RING_ROWS], weights.shortcut, 1, 0, sums[y % STEP_ROWS])
        for path, dilation in enumerate(DILATIONS):
            _add_convolution(hidden[path], weights.output_convs[path], step_y, dilation, tiles, sums)
        for y in range(step_y, min(step_y + STEP_ROWS, stop_y)):
            _finish_row(sums[y % STEP_ROWS], weights.output_bias, 0.0, width)
            for channel in range(len(output)):
                _copy_pixels(sums[y % STEP_ROWS, channel, MARGIN:], output[channel, y])
