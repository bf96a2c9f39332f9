"""The angles at which vessels fork."""

from dataclasses import dataclass

import numpy as np

from retina_vessels.measurement.centrelines import Centrelines
from retina_vessels.measurement.linking import Links, compute_angles

MAX_ARM_CALIBRES = 4.0  # of the fork's widest arm: the length that a direction is fitted to
MIN_ARM_CALIBRES = 1.5
MIN_ARM_POINTS = 6


@dataclass(frozen=True, eq=False)
class Forks:
    """The junctions of three segments whose directions can be measured. Each array has one entry for each."""

    points: np.ndarray
    segment_indices: np.ndarray
    """(fork_count, 3)"""
    angles: np.ndarray
    """Between the daughters, in degrees. The daughters are the two arms that are closest in direction."""


def measure_forks(centrelines: Centrelines, links: Links) -> Forks:
    """Fit a line to each arm where it is clear of the junction, as the skeleton's node lies beyond the true fork."""
    fork_ends = links.fork_ends
    near_indices = centrelines.clear_ranges.ravel()[fork_ends]
    far_indices = centrelines.clear_ranges.ravel()[fork_ends ^ 1]
    calibres = links.ends.calibres[fork_ends].max(1, keepdims=True)
    point_counts = np.minimum(abs(far_indices - near_indices), MAX_ARM_CALIBRES * calibres + MIN_ARM_POINTS)
    is_measurable = (point_counts >= np.maximum(MIN_ARM_CALIBRES * calibres, MIN_ARM_POINTS)).all(1)

    # The direction from the centroid of an arm's near half to that of its far half.
    half_steps = np.sign(far_indices - near_indices) * (point_counts.astype(int) // 2)
    sums = np.cumsum(centrelines.midpoints, axis=0)
    second_differences = sums[near_indices + 2 * half_steps] - 2 * sums[near_indices + half_steps] + sums[near_indices]
    directions = second_differences * np.sign(half_steps)[..., None]
    angles = np.degrees(compute_angles(directions, np.roll(directions, 1, axis=1)).min(1))
    points = links.ends.points[fork_ends].mean(1)
    return Forks(points[is_measurable], fork_ends[is_measurable] // 2, angles[is_measurable])
