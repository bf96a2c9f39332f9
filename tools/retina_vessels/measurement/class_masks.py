"""From the classes of segments to masks of arteries and veins."""

import numpy as np
from numpy import ndarray

from custom_nets.types import ScoreMap
from custom_nets.utils.kernels import compile_kernel
from retina_vessels.measurement.layer import VesselLayer

ARTERY_BIT, VEIN_BIT, UNASSIGNED = 1, 2, 4
MARGIN = 0.5  # pixels beyond a vessel's radius


@compile_kernel
def _draw_ellipses(codes: ndarray, centres: ndarray, radii: ndarray, bits: ndarray) -> None:
    """Set each ellipse's bit on the non-zero `codes` that it covers, and clear `UNASSIGNED` there."""
    for index in range(len(centres)):
        x, y = centres[index, 0] - 0.5, centres[index, 1] - 0.5
        radius_x, radius_y = radii[index, 0], radii[index, 1]
        for row in range(max(int(np.ceil(y - radius_y)), 0), min(int(y + radius_y) + 1, codes.shape[0])):
            half_width = radius_x * np.sqrt(max(1 - ((row - y) / radius_y) ** 2, 0.0))
            for column in range(max(int(np.ceil(x - half_width)), 0), min(int(x + half_width) + 1, codes.shape[1])):
                if codes[row, column]:
                    codes[row, column] = (codes[row, column] | bits[index]) & ~UNASSIGNED


@compile_kernel
def _propagate_bits(codes: ndarray, rows: ndarray, columns: ndarray) -> int:
    """Grow the classes into the listed pixels, one pixel a pass. Return how many stay unassigned, listed first."""
    count, previous_count = len(rows), -1
    neighbour_bits = np.zeros(count, np.uint8)
    while count != previous_count:
        for index in range(count):
            bits = 0
            for row in range(max(rows[index] - 1, 0), min(rows[index] + 2, codes.shape[0])):
                for column in range(max(columns[index] - 1, 0), min(columns[index] + 2, codes.shape[1])):
                    bits |= codes[row, column]
            neighbour_bits[index] = bits & ~UNASSIGNED
        previous_count = count
        count = 0
        for index in range(previous_count):
            if neighbour_bits[index]:
                codes[rows[index], columns[index]] = neighbour_bits[index]
            else:
                rows[count] = rows[index]
                columns[count] = columns[index]
                count += 1
    return count


def draw_class_masks(layer: VesselLayer, is_artery: ndarray, artery_scores: ScoreMap) -> tuple[ndarray, ndarray]:
    """Split `layer.cropped_mask` into arteries and veins. A crossing is in both, and every pixel is in at least one.

    Args:
        is_artery: the class of each segment.
        artery_scores: decide for components that are too small to have a segment.
    """
    paths, grid = layer.paths, layer.grid
    codes = layer.cropped_mask * np.uint8(UNASSIGNED)
    bits = np.where(is_artery[paths.segment_indices], ARTERY_BIT, VEIN_BIT)
    _draw_ellipses(codes, paths.points / grid.stretch, (paths.calibres[:, None] / 2 + MARGIN) / grid.stretch, bits)

    rows, columns = np.divmod(np.flatnonzero(codes == UNASSIGNED), codes.shape[1])
    count = _propagate_bits(codes, rows, columns)
    rows, columns = rows[:count], columns[:count]
    scores = artery_scores.sample(np.column_stack([columns, rows]) + 0.5 + grid.origin)
    codes[rows, columns] = np.where(scores > 0, ARTERY_BIT, VEIN_BIT)
    return (codes & ARTERY_BIT).view(bool), codes >= VEIN_BIT
