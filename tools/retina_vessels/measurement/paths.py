"""Whole vessels as smooth paths that run through their forks, crossings and gaps."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import solveh_banded

from retina_vessels.measurement.centrelines import Centrelines
from retina_vessels.measurement.graph import VesselGraph
from retina_vessels.measurement.linking import Links, list_chains
from retina_vessels.measurement.turns import measure_turns

SAMPLES_PER_CALIBRE = 3
MIN_SAMPLING_CALIBRE = 3.0  # pixels
CUTOFF_CALIBRES = 4.0  # the smoother halves a wave of this length, and keeps 98% of one twice as long
BRIDGE_WEIGHT = 0.01  # of a straight line across a junction or gap: enough to keep a long bridge from overshooting
THIRD_DIFFERENCE = (-1, 3, -3, 1)


@dataclass(frozen=True, eq=False)
class VesselPaths:
    """The points of every vessel in order, one vessel after another. Each array has one entry for each point."""

    points: np.ndarray
    lengths: np.ndarray
    """The length of path that each point represents."""
    calibres: np.ndarray
    curvatures: np.ndarray
    tortuosity_densities: np.ndarray
    segment_indices: np.ndarray
    is_start: np.ndarray
    """Whether the point is its vessel's first."""

    @cached_property
    def vessel_indices(self) -> np.ndarray:
        return np.cumsum(self.is_start) - 1

    @cached_property
    def first_indices(self) -> np.ndarray:
        """The index of each vessel's first point."""
        return np.flatnonzero(self.is_start)

    @cached_property
    def last_indices(self) -> np.ndarray:
        """The index of each vessel's last point."""
        return np.flatnonzero(np.roll(self.is_start, -1))

    @cached_property
    def distances(self) -> np.ndarray:
        """The cumulative length up to each point. It does not increase from one vessel to the next."""
        return np.cumsum(_compute_steps(self.points, self.is_start))

    def compute_vessel_means(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of a per-point array over each vessel."""
        return np.bincount(self.vessel_indices, values) / np.bincount(self.vessel_indices)

    def select(self, is_selected: np.ndarray) -> Self:
        """Return the selected points. Each unbroken run of them is a vessel of its own."""
        indices = np.flatnonzero(is_selected)
        arrays = {field.name: getattr(self, field.name)[indices] for field in fields(self)}
        arrays["is_start"] |= np.diff(indices, prepend=-2) > 1
        return replace(self, **arrays)


def _compute_steps(points: np.ndarray, is_start: np.ndarray) -> np.ndarray:
    """Return the distance from each point's predecessor, or 0 for a vessel's first point."""
    differences = np.diff(points, axis=0, prepend=points[:1])
    return np.where(is_start, 0, np.hypot(differences[:, 0], differences[:, 1]))


def _concatenate_chains(centrelines: Centrelines, chains: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the chains' clear centreline points in order, and which of them start a chain."""
    entry_ends = np.concatenate(chains)
    entry_indices = centrelines.clear_ranges.ravel()[entry_ends]
    exit_indices = centrelines.clear_ranges.ravel()[entry_ends ^ 1]
    counts = abs(exit_indices - entry_indices) + 1
    offsets = np.cumsum(counts) - counts
    positions = np.arange(counts.sum()) - np.repeat(offsets, counts)
    indices = np.repeat(entry_indices, counts) + positions * np.repeat(np.sign(exit_indices - entry_indices), counts)
    is_start = np.zeros(len(indices), bool)
    is_start[offsets[np.cumsum([0, *map(len, chains[:-1])])]] = True
    return indices, is_start


def _assign_samples(points: np.ndarray, calibres: np.ndarray, is_start: np.ndarray) -> np.ndarray:
    """Return each point's sample index. Samples are evenly spaced in calibres, and no two vessels share one."""
    steps = _compute_steps(points, is_start) * SAMPLES_PER_CALIBRE / np.maximum(calibres, MIN_SAMPLING_CALIBRE)
    positions = np.cumsum(steps)
    positions -= np.maximum.accumulate(np.where(is_start, positions, 0))
    increments = np.diff(np.rint(positions).astype(int), prepend=0)
    return np.cumsum(np.where(is_start, 1, increments)) - 1


def _smooth_paths(points: np.ndarray, weights: np.ndarray, is_start: np.ndarray) -> np.ndarray:
    """Whittaker's smoother with a penalty on third differences, for every vessel in one banded system.

    Unlike a Gaussian it leaves longer waves at their full amplitude, and does not straighten a path's ends.
    """
    order = len(THIRD_DIFFERENCE) - 1
    penalty = (2 * np.sin(np.pi / (CUTOFF_CALIBRES * SAMPLES_PER_CALIBRE))) ** (-2 * order)
    vessel_indices = np.cumsum(is_start)
    penalties = penalty * (vessel_indices[order:] == vessel_indices[:-order])
    lower_bands = np.zeros((order + 1, len(points)))
    lower_bands[0] = weights
    for column, first_coefficient in enumerate(THIRD_DIFFERENCE):
        for band, second_coefficient in enumerate(THIRD_DIFFERENCE[column:]):
            lower_bands[band, column : column + len(penalties)] += first_coefficient * second_coefficient * penalties
    return np.ascontiguousarray(solveh_banded(lower_bands, points * weights[:, None], lower=True))


def trace_paths(graph: VesselGraph, centrelines: Centrelines, links: Links) -> VesselPaths:
    """Join the linked segments, and smooth each vessel at a scale that follows its calibre."""
    chains = list_chains(links)
    if not chains:
        empty = np.zeros(0)
        return VesselPaths(np.zeros((0, 2)), empty, empty, empty, empty, empty.astype(int), empty.astype(bool))
    indices, starts_chain = _concatenate_chains(centrelines, chains)
    sample_indices = _assign_samples(centrelines.points[indices], centrelines.calibres[indices], starts_chain)
    point_counts = np.bincount(sample_indices)
    all_samples, filled_samples = np.arange(len(point_counts)), np.flatnonzero(point_counts)

    def resample(values: np.ndarray) -> np.ndarray:
        means = np.bincount(sample_indices, values[indices])[filled_samples] / point_counts[filled_samples]
        return np.interp(all_samples, filled_samples, means)

    is_start = np.zeros(len(point_counts), bool)
    is_start[sample_indices[starts_chain]] = True
    midpoints = np.column_stack([resample(coordinates) for coordinates in centrelines.midpoints.T])
    points = _smooth_paths(midpoints, np.where(point_counts > 0, 1, BRIDGE_WEIGHT), is_start)
    steps = _compute_steps(points, is_start)
    lengths = (steps + np.roll(steps, -1)) / 2
    curvatures, densities = measure_turns(points, lengths, np.append(np.flatnonzero(is_start), len(points)))
    segment_indices = graph.segment_indices[indices[np.searchsorted(sample_indices, all_samples)]]
    calibres = resample(centrelines.calibres)
    return VesselPaths(points, lengths, calibres, curvatures, densities, segment_indices, is_start)
