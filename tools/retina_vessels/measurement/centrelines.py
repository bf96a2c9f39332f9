"""Smooth centrelines with a calibre at each point, both with sub-pixel precision.

The kernels take (x, y) array indices, in which a pixel's centre is an integer.
"""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from custom_nets.utils.kernels import compile_kernel
from retina_vessels.measurement.graph import VesselGraph

RAY_STEP = 0.5  # pixels
GAP_COVERAGE = 0.4  # a ray stops where the coverage is below this and no longer falls: the next vessel begins there
JUNCTION_RADII = 1.5  # closer to a junction than this many radii, a ray would enter the other vessel
MIN_SIGMA = 2.0  # pixels; removes the staircase of a pixel chain
TIP_PROBE_FRACTION = 0.7  # of the distance to a vessel's tip, where its lateral offset is measured
GOLDEN_RATIO = 0.618
PIXEL_DIAGONAL = 1.414


@dataclass(frozen=True, eq=False)
class Centrelines:
    """The segments of a `VesselGraph`, point for pixel. All lengths are in pixels."""

    points: ndarray
    """(point_count, 2): (x, y), with a pixel's centre at one half."""
    lengths: ndarray
    """(point_count,): the length of centreline that each point represents."""
    calibres: ndarray
    """(point_count,)"""
    midpoints: ndarray
    """(point_count, 2): halfway between the walls. Noisier than `points`, but its bends are not flattened."""
    clear_ranges: ndarray
    """(segment_count, 2): the indices of each segment's first and last point that is clear of its junctions."""
    segment_calibres: ndarray
    """(segment_count,): the mean calibre away from junctions and tips."""
    tip_pixels: ndarray
    """(segment_count, 2, 2): the (x, y) index of a pixel just beyond each free end."""


@compile_kernel
def _smooth(values: ndarray, sigma: float, keep_ends: bool) -> ndarray:
    """Apply a Gaussian filter. `keep_ends` pads by point reflection, which preserves the ends and straight lines."""
    last = len(values) - 1
    radius = min(last, int(3 * sigma))
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    padded = np.empty(len(values) + 2 * radius)
    for index in range(-radius, last + radius + 1):
        nearest = min(max(index, 0), last)
        reflected = values[2 * nearest - index]
        padded[index + radius] = 2 * values[nearest] - reflected if keep_ends else reflected
    smoothed = np.zeros(len(values))
    for tap in range(len(weights)):
        for index in range(len(values)):
            smoothed[index] += weights[tap] * padded[index + tap]
    return smoothed / weights.sum()


@compile_kernel
def _interpolate_mask(mask: ndarray, x: float, y: float) -> float:
    top, left = int(np.floor(y)), int(np.floor(x))
    coverage = 0.0
    for row in (top, top + 1):
        for column in (left, left + 1):
            if 0 <= row < mask.shape[0] and 0 <= column < mask.shape[1] and mask[row, column]:
                coverage += (1 - abs(y - row)) * (1 - abs(x - column))
    return coverage


@compile_kernel
def _cast_ray(mask: ndarray, x: float, y: float, dx: float, dy: float, max_distance: float) -> float:
    """Integrate the interpolated mask from (x, y) along the unit vector (dx, dy), up to the vessel's wall."""
    distance = 0.0
    previous = _interpolate_mask(mask, x, y)
    for step in range(1, int(max_distance / RAY_STEP) + 1):
        coverage = _interpolate_mask(mask, x + dx * step * RAY_STEP, y + dy * step * RAY_STEP)
        if previous < GAP_COVERAGE and coverage >= previous:
            break
        distance += RAY_STEP * (previous + coverage) / 2
        previous = coverage
    return distance


@compile_kernel
def _compute_direction(x: ndarray, y: ndarray, start: int, stop: int) -> tuple[float, float]:
    """Return the unit vector from point `start` to point `stop`, with both indices clamped to the path."""
    start = min(max(start, 0), len(x) - 1)
    stop = min(max(stop, 0), len(x) - 1)
    distance = np.hypot(y[stop] - y[start], x[stop] - x[start])
    if distance == 0:
        return 1.0, 0.0
    return (x[stop] - x[start]) / distance, (y[stop] - y[start]) / distance


@compile_kernel
def _extend_endpoint(mask: ndarray, x: ndarray, y: ndarray, radius: float, tip_pixel: ndarray) -> None:
    """Move the path's first points onto a line to the middle of the vessel's tip. Thinning bends and shortens them."""
    anchor = min(max(int(radius), 1), (len(x) - 1) // 2)
    dx, dy = _compute_direction(x, y, anchor + max(6, int(2 * radius)), anchor)
    tip_distance = _cast_ray(mask, x[anchor], y[anchor], dx, dy, anchor + 2 * radius + 3)
    probe_x = x[anchor] + dx * TIP_PROBE_FRACTION * tip_distance
    probe_y = y[anchor] + dy * TIP_PROBE_FRACTION * tip_distance
    left_distance = _cast_ray(mask, probe_x, probe_y, dy, -dx, 2 * radius + 2)
    right_distance = _cast_ray(mask, probe_x, probe_y, -dy, dx, 2 * radius + 2)
    lateral_offset = (left_distance - right_distance) / 2 / TIP_PROBE_FRACTION
    to_tip_x = dx * tip_distance + dy * lateral_offset
    to_tip_y = dy * tip_distance - dx * lateral_offset
    for index in range(max(anchor, 1)):
        fraction = 1 - index / max(anchor, 1)
        x[index] = x[anchor] + to_tip_x * fraction
        y[index] = y[anchor] + to_tip_y * fraction
    tip_pixel[0] = np.rint(x[0] + 2 * dx)
    tip_pixel[1] = np.rint(y[0] + 2 * dy)


@compile_kernel
def _trace_segment(
    mask: ndarray, pixels: ndarray, radii: ndarray, is_free: ndarray, point_rows: ndarray, tip_pixels: ndarray
) -> tuple[int, int, float]:
    """Fill `point_rows` with (x, y, midpoint x, midpoint y, length, calibre). Return the clear range and calibre."""
    count = len(pixels)
    radius = np.median(radii)
    x, y = pixels[:, 0].astype(np.float64), pixels[:, 1].astype(np.float64)
    for side in range(2):
        if is_free[side]:
            step = 1 - 2 * side
            _extend_endpoint(mask, x[::step], y[::step], radius, tip_pixels[side])
    sigma = max(MIN_SIGMA, radius)
    x, y = _smooth(x, sigma, True), _smooth(y, sigma, True)
    steps = np.hypot(y[1:] - y[:-1], x[1:] - x[:-1])

    # Rays are cast only where they meet this vessel's own walls: away from its junctions and tips.
    first = int(np.ceil(radius if is_free[0] else JUNCTION_RADII * radii[0]))
    last = count - 1 - int(np.ceil(radius if is_free[1] else JUNCTION_RADII * radii[-1]))
    if first > last:
        first = last = count // 2
    midpoints_x, midpoints_y = x.copy(), y.copy()
    widths = np.empty(last + 1 - first)
    for index in range(first, last + 1):
        dx, dy = _compute_direction(x, y, index - 2, index + 2)
        # Jitter the rays along the path, or all would cross a diagonal vessel's pixels at the same phase.
        jitter = (index * GOLDEN_RATIO % 1 - 0.5) * PIXEL_DIAGONAL
        origin_x, origin_y = x[index] + jitter * dx, y[index] + jitter * dy
        max_distance = 1.5 * radii[index] + 3
        left_distance = _cast_ray(mask, origin_x, origin_y, dy, -dx, max_distance)
        right_distance = _cast_ray(mask, origin_x, origin_y, -dy, dx, max_distance)
        widths[index - first] = left_distance + right_distance
        midpoints_x[index] += dy * (left_distance - right_distance) / 2
        midpoints_y[index] -= dx * (left_distance - right_distance) / 2
    calibres = _smooth(widths, 2 * sigma, False)

    for index in range(count):
        step_before = steps[index - 1] if index else 0.0
        step_after = steps[index] if index < count - 1 else 0.0
        point_rows[index, 0] = x[index] + 0.5
        point_rows[index, 1] = y[index] + 0.5
        point_rows[index, 2] = midpoints_x[index] + 0.5
        point_rows[index, 3] = midpoints_y[index] + 0.5
        point_rows[index, 4] = (step_before + step_after) / 2
        point_rows[index, 5] = calibres[min(max(index, first), last) - first]
    return 0 if is_free[0] else first, count - 1 if is_free[1] else last, calibres.mean()


@compile_kernel
def _trace_segments(
    mask: ndarray, pixels: ndarray, radii: ndarray, offsets: ndarray, is_free: ndarray
) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    point_rows = np.empty((len(pixels), 6))
    clear_ranges = np.empty((len(is_free), 2), np.int64)
    segment_calibres = np.empty(len(is_free))
    tip_pixels = np.zeros((len(is_free), 2, 2), np.int64)
    for index in range(len(is_free)):
        span = slice(offsets[index], offsets[index + 1])
        first, last, segment_calibres[index] = _trace_segment(
            mask, pixels[span], radii[span], is_free[index], point_rows[span], tip_pixels[index]
        )
        clear_ranges[index, 0] = offsets[index] + first
        clear_ranges[index, 1] = offsets[index] + last
    return point_rows, clear_ranges, segment_calibres, tip_pixels


def trace_centrelines(mask: ndarray, graph: VesselGraph) -> Centrelines:
    """Smooth each segment of `graph`, and measure the width of `mask` across it."""
    arrays = (mask, graph.pixels, graph.radii, graph.offsets, graph.is_free)
    point_rows, clear_ranges, segment_calibres, tip_pixels = _trace_segments(*map(np.ascontiguousarray, arrays))
    return Centrelines(
        points=point_rows[:, 0:2].copy(),
        midpoints=point_rows[:, 2:4].copy(),
        lengths=point_rows[:, 4].copy(),
        calibres=point_rows[:, 5].copy(),
        clear_ranges=clear_ranges,
        segment_calibres=segment_calibres,
        tip_pixels=tip_pixels,
    )
