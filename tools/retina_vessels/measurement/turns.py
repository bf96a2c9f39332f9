"""A path's turns: the stretches between its inflections, without the wiggles that the pixel grid adds."""

import numpy as np
from numpy import ndarray

from custom_nets.utils.kernels import compile_kernel

MIN_SAGITTA = 0.6  # pixels; the staircase of a straight line departs from it by less
MAX_ARC_CHORD_RATIO = 10.0  # a loop has almost no chord


@compile_kernel
def _compute_sagitta(points: ndarray, start: int, stop: int) -> float:
    """Return how far the path between two indices departs from its chord."""
    chord_x, chord_y = points[stop, 0] - points[start, 0], points[stop, 1] - points[start, 1]
    max_product = 0.0
    for index in range(start + 1, stop):
        dx, dy = points[index, 0] - points[start, 0], points[index, 1] - points[start, 1]
        max_product = max(max_product, abs(dx * chord_y - dy * chord_x))
    return max_product / max(np.hypot(chord_x, chord_y), 1e-9)


@compile_kernel
def _find_inflections(points: ndarray, headings: ndarray) -> ndarray:
    """Return the indices of the first point, of the heading's extrema that bound real turns, and of the last point."""
    bounds = np.zeros(len(headings), np.int64)
    count = 1
    last = len(headings) - 1
    for index in range(1, last + 1):
        if index < last and (headings[index] > headings[index - 1]) == (headings[index + 1] > headings[index]):
            continue
        bounds[count] = index
        count += 1
        # A shallow turn between two sharper ones is noise, and the three are one turn.
        while count >= 4:
            before, start, stop, after = bounds[count - 4], bounds[count - 3], bounds[count - 2], index
            outer_angle = min(abs(headings[start] - headings[before]), abs(headings[after] - headings[stop]))
            if abs(headings[stop] - headings[start]) > outer_angle:
                break
            if _compute_sagitta(points, start, stop) >= MIN_SAGITTA:
                break
            count -= 2
            bounds[count - 1] = index
    return bounds[:count]


@compile_kernel
def _measure_path(points: ndarray, lengths: ndarray, curvatures: ndarray, densities: ndarray) -> None:
    count = len(points)
    headings, distances = np.zeros(count), np.zeros(count)
    for index in range(count):
        dx = points[min(index + 1, count - 1), 0] - points[max(index - 1, 0), 0]
        dy = points[min(index + 1, count - 1), 1] - points[max(index - 1, 0), 1]
        headings[index] = np.arctan2(dy, dx)
        if index:
            headings[index] += 2 * np.pi * np.rint((headings[index - 1] - headings[index]) / (2 * np.pi))
            step = np.hypot(points[index, 0] - points[index - 1, 0], points[index, 1] - points[index - 1, 1])
            distances[index] = distances[index - 1] + step

    bounds = _find_inflections(points, headings)
    turn_count = 0
    for turn_index in range(len(bounds) - 1):
        start, stop = bounds[turn_index], bounds[turn_index + 1]
        if _compute_sagitta(points, start, stop) < MIN_SAGITTA:
            continue
        turn_count += 1
        length = lengths[start:stop].sum()
        chord = np.hypot(points[stop, 0] - points[start, 0], points[stop, 1] - points[start, 1])
        arc_chord_ratio = min((distances[stop] - distances[start]) / chord, MAX_ARC_CHORD_RATIO)
        curvatures[start:stop] = abs(headings[stop] - headings[start]) / length
        densities[start:stop] = (arc_chord_ratio - 1) / length
    densities *= (turn_count - 1) / turn_count if turn_count else 0.0


@compile_kernel
def measure_turns(points: ndarray, lengths: ndarray, offsets: ndarray) -> tuple[ndarray, ndarray]:
    """Return the mean absolute curvature and Grisan's tortuosity density of the turn that each point lies in.

    The mean of either over a path, weighted by `lengths`, is that path's value.

    Args:
        points: (point_count, 2), smooth paths one after another.
        lengths: (point_count,), the length of path that each point represents.
        offsets: (path_count + 1,), where each path starts.
    """
    curvatures, densities = np.zeros(len(points)), np.zeros(len(points))
    for index in range(len(offsets) - 1):
        span = slice(offsets[index], offsets[index + 1])
        _measure_path(points[span], lengths[span], curvatures[span], densities[span])
    return curvatures, densities
