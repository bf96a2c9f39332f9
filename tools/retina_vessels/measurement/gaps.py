"""Outlining the largest avascular gaps of a vessel mask.

Lengths are relative to a gap's inradius, the radius of its largest inscribed circle, so no scale is needed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from custom_nets.types import Box, Point

MIN_INRADIUS_PX = 5.0
ORDINARY_GAP_PERCENTILE = 90
MIN_GAP_COUNT = 100  # with fewer gaps, the large ones would set that percentile themselves
MIN_INRADIUS_RATIO = 3.0  # to the ordinary gap's inradius
# An island is a small, isolated component, such as noise or a reflection, which does not bound a gap.
MIN_ISLAND_DISTANCE = 0.35  # from every other component
MAX_ISLAND_SIZE = 0.8  # the square root of the area
CORE_RADIUS = 0.5  # an opening in a gap's ring counts as part of the gap only if it is twice this wide
CORNER_RADIUS = 0.15  # the outline's smallest radius of curvature
CORNER_DEPTH = 0.2  # how far the outline may extend into a corner, or through an opening in the ring
WINDOW_RADIUS = 6.0
MAX_INRADIUS_GROWTH = 1.25  # by the removal of islands; beyond it, the gap is outlined again in a larger window


@dataclass(frozen=True, eq=False)
class Gap:
    """An avascular region."""

    box: Box
    """The rows and columns of a window around the region."""
    mask: np.ndarray
    """The region within `box`."""
    centre: Point
    """Of the largest inscribed circle, in the whole mask's coordinates."""
    inradius: float
    """In pixels."""

    def select_band(self, inner_distance: float, outer_distance: float) -> np.ndarray:
        """Return the pixels of `box` that lie between these distances outside the region."""
        distances = compute_distances(self.mask)
        return (distances > inner_distance) & (distances <= outer_distance)


def compute_distances(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's Euclidean distance to the nearest true pixel of `mask`."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def _remove_islands(mask: np.ndarray, inradius: float) -> np.ndarray:
    """Remove small, isolated components. The fragments of a broken ring are as small, but lie near each other."""
    clusters = compute_distances(mask) <= MIN_ISLAND_DISTANCE / 2 * inradius
    labels: np.ndarray = cv2.connectedComponents(clusters.view(np.uint8))[1]
    return mask & (np.bincount(labels.ravel(), mask.ravel()) >= (MAX_ISLAND_SIZE * inradius) ** 2)[labels]


def _select_component(mask: np.ndarray, seed: tuple[int, int]) -> np.ndarray:
    labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)[1]
    return labels == labels[seed]


def _outline_gap(barrier: np.ndarray, row: int, column: int, clearance: float) -> Gap:
    """Outline the gap that contains a pixel, which is `clearance` pixels from anything but islands of `barrier`."""
    radius = round(WINDOW_RADIUS * clearance)
    top, left = max(0, row - radius), max(0, column - radius)
    box = np.s_[top : row + radius + 1, left : column + radius + 1]
    seed = (row - top, column - left)
    distances = compute_distances(_remove_islands(barrier[box], clearance))
    # Without the islands, the largest inscribed circle may be elsewhere in the same gap.
    nearby_distances = distances * _select_component(distances >= min(clearance, distances[seed]), seed)
    _, inradius, _, (seed_column, seed_row) = cv2.minMaxLoc(nearby_distances)
    if inradius > MAX_INRADIUS_GROWTH * clearance:
        return _outline_gap(barrier, top + seed_row, left + seed_column, inradius)
    seed = (seed_row, seed_column)
    core = _select_component(distances > CORE_RADIUS * inradius, seed)
    is_near_core = compute_distances(core) <= (CORE_RADIUS + CORNER_DEPTH - CORNER_RADIUS) * inradius
    corner_radius = max(CORNER_RADIUS * inradius, 1)
    interior = _select_component(is_near_core & (distances > corner_radius), seed)
    mask = ndimage.binary_fill_holes(compute_distances(interior) <= corner_radius)
    return Gap(box, mask, Point(left + seed_column + 0.5, top + seed_row + 0.5), inradius)


def find_gaps(barrier: np.ndarray, weights: np.ndarray) -> Iterator[Gap]:
    """Yield the unusually large gaps of the mask `barrier`, by descending inradius times weight at their centre."""
    distances = compute_distances(barrier)
    is_peak = ~barrier & (distances == cv2.dilate(distances, np.ones((3, 3), np.uint8)))
    inradii = distances[is_peak]
    ordinary_inradius = float(np.percentile(inradii, ORDINARY_GAP_PERCENTILE)) if len(inradii) >= MIN_GAP_COUNT else 0
    min_inradius = max(MIN_INRADIUS_PX, MIN_INRADIUS_RATIO * ordinary_inradius)
    priorities = distances * weights * (is_peak & (distances >= min_inradius))
    while True:
        _, priority, _, (column, row) = cv2.minMaxLoc(priorities)
        if not priority:
            return
        gap = _outline_gap(barrier, row, column, float(distances[row, column]))
        priorities[gap.box][gap.mask] = 0
        priorities[row, column] = 0
        yield gap
