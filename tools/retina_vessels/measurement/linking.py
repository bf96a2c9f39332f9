"""Which segment continues which, through forks, crossings and short gaps.

Segment `i` has the ends `2 * i` and `2 * i + 1`, so `end // 2` is an end's segment and `end ^ 1` its opposite end.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from retina_vessels.measurement.centrelines import Centrelines
from retina_vessels.measurement.graph import NO_JUNCTION, VesselGraph

NO_END = -1
DIRECTION_CALIBRES = 2.0  # the length over which an end's direction is measured
MIN_DIRECTION_POINTS = 6
CANDIDATE_COUNT = 12  # nearest ends; bounds the work in a dense mesh, where one junction can have hundreds

MAX_FORK_DEFLECTION = math.radians(100)
MAX_CROSSING_DEFLECTION = math.radians(70)
MAX_GAP_DEFLECTIONS = (math.radians(80), math.radians(35))  # over the shortest and the longest gap
MAX_GAP_CALIBRES = 5.0
MAX_GAP_CALIBRE_RATIO = 2.0
CALIBRE_COST = 1.5  # radians of deflection that cost as much as a factor of e in calibre
GAP_COST = 0.5  # radians

MAX_OVERLAP_ANGLE = math.radians(60)
MAX_OVERLAP_CALIBRES = 8.0


@dataclass(frozen=True, eq=False)
class SegmentEnds:
    """Each array has one entry for each end, taken where the segment is clear of its junction."""

    points: np.ndarray
    directions: np.ndarray
    """Unit vectors that point out of the segment."""
    calibres: np.ndarray


@dataclass(frozen=True, eq=False)
class Links:
    ends: SegmentEnds
    partners: np.ndarray
    """(end_count,): the end that continues each end, or `NO_END`."""
    junctions: np.ndarray
    """(end_count,): as in the graph, but the two junctions of a shallow crossing are one."""
    is_internal: np.ndarray
    """(segment_count,): whether the segment lies within one of those junctions, and so in no vessel of its own."""

    @cached_property
    def degrees(self) -> np.ndarray:
        """(end_count,): how many segments leave each end's junction. 0 for an end that leaves none."""
        is_leaving = (self.junctions != NO_JUNCTION) & ~np.repeat(self.is_internal, 2)
        degrees = np.zeros(len(is_leaving), int)
        degrees[is_leaving] = np.bincount(self.junctions[is_leaving])[self.junctions[is_leaving]]
        return degrees

    @cached_property
    def fork_ends(self) -> np.ndarray:
        """(fork_count, 3): the ends of each junction that three segments leave."""
        ends = np.flatnonzero(self.degrees == 3)
        return ends[np.argsort(self.junctions[ends], kind="stable")].reshape(-1, 3)


def _normalize(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def compute_angles(first_vectors: np.ndarray, second_vectors: np.ndarray) -> np.ndarray:
    """Return the unsigned angles between (..., 2) vectors, in radians."""
    return np.arccos((_normalize(first_vectors) * _normalize(second_vectors)).sum(-1).clip(-1, 1))


def _describe_ends(graph: VesselGraph, centrelines: Centrelines) -> SegmentEnds:
    end_indices = centrelines.clear_ranges.ravel()
    calibres = centrelines.calibres[end_indices]
    inward_steps = np.tile([1, -1], graph.segment_count)
    point_counts = np.repeat(np.diff(graph.offsets), 2)
    # A ragged tip deflects the last half calibre of a free end.
    tip_counts = np.where(graph.is_free.ravel(), np.minimum(calibres / 2, point_counts / 4), 0).astype(int)
    outer_indices = end_indices + inward_steps * tip_counts
    inner_counts = np.maximum(DIRECTION_CALIBRES * calibres, MIN_DIRECTION_POINTS).astype(int)
    first_indices, last_indices = np.repeat(graph.offsets[:-1], 2), np.repeat(graph.offsets[1:] - 1, 2)
    inner_indices = (end_indices + inward_steps * inner_counts).clip(first_indices, last_indices)
    directions = _normalize(centrelines.points[outer_indices] - centrelines.points[inner_indices])
    return SegmentEnds(centrelines.points[outer_indices], directions, centrelines.calibres[inner_indices])


def _absorb_segments(links: Links, is_absorbed: np.ndarray) -> Links:
    """Make the segments internal, and merge the junctions that they connect."""
    junction_pairs = links.junctions.reshape(-1, 2)[is_absorbed]
    junction_pairs = junction_pairs[(junction_pairs != NO_JUNCTION).all(1)]
    shape = (links.junctions.max(initial=0) + 1,) * 2
    merges = sparse.coo_array((np.ones(len(junction_pairs)), junction_pairs.T), shape=shape)
    merged_junctions = csgraph.connected_components(merges, directed=False)[1]
    junctions = np.where(links.junctions == NO_JUNCTION, NO_JUNCTION, merged_junctions[links.junctions])
    return replace(links, junctions=junctions, is_internal=links.is_internal | is_absorbed)


def _find_stubs(graph: VesselGraph, centrelines: Centrelines) -> np.ndarray:
    """Return whether each segment lies wholly in the part of a junction where no calibre can be measured."""
    return (np.ptp(centrelines.clear_ranges, axis=1) == 0) & (graph.junctions != NO_JUNCTION).any(1)


def _find_overlaps(graph: VesselGraph, centrelines: Centrelines, links: Links) -> np.ndarray:
    """Return whether each segment is the middle of a shallow crossing: short, with a narrow fork at both ends."""
    forks = links.fork_ends
    stem, first_arm, second_arm = (links.ends.directions[np.roll(forks, shift, axis=1)] for shift in range(3))
    is_narrow = compute_angles(first_arm, second_arm) < MAX_OVERLAP_ANGLE
    is_stem = np.zeros(len(links.junctions), bool)
    is_stem[forks] = is_narrow & (compute_angles(-stem, first_arm + second_arm) < MAX_OVERLAP_ANGLE / 2)
    lengths = np.bincount(graph.segment_indices, centrelines.lengths, graph.segment_count)
    return is_stem.reshape(-1, 2).all(1) & (lengths < MAX_OVERLAP_CALIBRES * centrelines.segment_calibres)


def _find_candidate_pairs(ends: SegmentEnds, end_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points = ends.points[end_indices]
    neighbours = KDTree(points).query(points, min(CANDIDATE_COUNT, len(points)))[1]
    first, second = np.repeat(end_indices, neighbours.shape[1]), end_indices[neighbours.ravel()]
    is_distinct = first // 2 != second // 2
    return first[is_distinct], second[is_distinct]


def _compute_link_costs(links: Links, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the cost of linking each pair of ends, which is infinite for a pair that cannot be one vessel."""
    ends, junctions = links.ends, links.junctions
    bridges = ends.points[second] - ends.points[first]
    calibres = np.maximum(ends.calibres[[first, second]], 1)
    gap_calibres = np.linalg.norm(bridges, axis=1) / calibres.mean(0)
    calibre_ratios = calibres.max(0) / calibres.min(0)
    # Over less than a calibre, the bridge's own direction is noise, so the ends' mean direction is blended in.
    bridges += _normalize(ends.directions[first] - ends.directions[second]) * calibres.mean(0)[:, None]
    deflections = compute_angles(ends.directions[first], bridges) + compute_angles(bridges, -ends.directions[second])

    max_deflections = np.where(links.degrees[first] > 3, MAX_CROSSING_DEFLECTION, MAX_FORK_DEFLECTION)
    is_at_junction = (
        (junctions[first] == junctions[second]) & (junctions[first] != NO_JUNCTION) & (deflections < max_deflections)
    )
    is_gap = (
        (links.degrees[[first, second]].min(0) <= 1)
        & (deflections < np.interp(gap_calibres, (0, MAX_GAP_CALIBRES), MAX_GAP_DEFLECTIONS))
        & (gap_calibres < MAX_GAP_CALIBRES)
        & (calibre_ratios < MAX_GAP_CALIBRE_RATIO)
    )
    costs = deflections + CALIBRE_COST * np.log(calibre_ratios) + GAP_COST * is_gap
    return np.where(is_at_junction | is_gap, costs, np.inf)


def link_segments(graph: VesselGraph, centrelines: Centrelines) -> Links:
    """Pair the ends that continue each other most smoothly in direction and calibre, cheapest pair first."""
    no_partners = np.full(2 * graph.segment_count, NO_END)
    links = Links(_describe_ends(graph, centrelines), no_partners, graph.junctions.ravel(), graph.is_internal)
    links = _absorb_segments(links, _find_stubs(graph, centrelines))
    links = _absorb_segments(links, _find_overlaps(graph, centrelines, links))
    end_indices = np.flatnonzero(~np.repeat(links.is_internal, 2))
    if not len(end_indices):
        return links
    first, second = _find_candidate_pairs(links.ends, end_indices)
    costs = _compute_link_costs(links, first, second)
    order = np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]
    partners = links.partners.tolist()
    for end, other_end in zip(first[order].tolist(), second[order].tolist(), strict=True):
        if partners[end] == partners[other_end] == NO_END:
            partners[end], partners[other_end] = other_end, end
    return replace(links, partners=np.array(partners))


def list_chains(links: Links) -> list[list[int]]:
    """Return each vessel as the ends at which it enters its segments, in order. A closed chain starts anywhere."""
    partners = links.partners.tolist()
    is_visited = links.is_internal.tolist()
    chains = []
    unlinked_ends = np.flatnonzero(links.partners == NO_END).tolist()
    for start in (*unlinked_ends, *range(len(partners))):
        chain = []
        end = start
        while end != NO_END and not is_visited[end // 2]:
            is_visited[end // 2] = True
            chain.append(end)
            end = partners[end ^ 1]
        if chain:
            chains.append(chain)
    return chains
