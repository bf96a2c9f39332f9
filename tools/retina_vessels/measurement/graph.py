"""A skeleton as a graph of segments and junctions, built with SciPy's sparse graph routines."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from custom_nets.imaging.skeletons import thin

SPUR_RADII = 1.6  # a side branch shorter than this many of its junction's radii is an irregularity of the wall
SPUR_PRUNING_PASSES = 2  # a spur may itself fork
MERGE_RADII = 2.0  # junctions closer than this many times their summed radii are merged; crossings from 45° qualify
NO_JUNCTION = -1


@dataclass(frozen=True, eq=False)
class VesselGraph:
    """Unbranched segments that run between junctions and free ends. A closed loop has neither."""

    pixels: np.ndarray
    """(pixel_count, 2): the (x, y) indices of each segment's pixels in order, its junction pixels included."""
    radii: np.ndarray
    """(pixel_count,): the distance from each pixel to the background."""
    offsets: np.ndarray
    """(segment_count + 1,): segment `i` is `pixels[offsets[i] : offsets[i + 1]]`."""
    is_free: np.ndarray
    """(segment_count, 2): whether the first and the last pixel is a free end."""
    junctions: np.ndarray
    """(segment_count, 2): the index of the junction at the first and the last pixel, or `NO_JUNCTION`."""
    is_internal: np.ndarray
    """(segment_count,): whether the segment lies within one merged junction, as the middle of a crossing does."""

    @property
    def segment_count(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def segment_indices(self) -> np.ndarray:
        """(pixel_count,): the segment that each pixel belongs to."""
        return np.repeat(np.arange(self.segment_count), np.diff(self.offsets))

    @property
    def junction_degrees(self) -> np.ndarray:
        """The number of segments that leave each junction."""
        junctions = self.junctions[~self.is_internal]
        return np.bincount(junctions[junctions != NO_JUNCTION], minlength=self.junctions.max(initial=-1) + 1)


def _build_adjacency(skeleton: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the 8-connected adjacency matrix and the (x, y) index of each node.

    A diagonal edge is omitted where two axis-aligned edges already connect its nodes.
    """
    padded = np.pad(skeleton, 1).ravel()
    stride = skeleton.shape[1] + 2
    flat_indices = np.flatnonzero(padded)
    left, right, below = padded[flat_indices - 1], padded[flat_indices + 1], padded[flat_indices + stride]
    has_edge = {
        1: right,
        stride: below,
        stride - 1: padded[flat_indices + stride - 1] & ~left & ~below,
        stride + 1: padded[flat_indices + stride + 1] & ~right & ~below,
    }
    sources = np.concatenate([np.flatnonzero(selected) for selected in has_edge.values()])
    neighbours = np.concatenate([flat_indices[selected] + step for step, selected in has_edge.items()])
    targets = np.searchsorted(flat_indices, neighbours)
    edges = sparse.csr_array((np.ones(len(sources)), (sources, targets)), shape=(len(flat_indices),) * 2)
    rows, columns = np.divmod(flat_indices, stride)
    return edges + edges.T, np.column_stack([columns - 1, rows - 1])


def _find_segments(adjacency: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes of each unbranched path in order, and the paths' offsets. A loop ends at its first node."""
    degrees = np.diff(adjacency.indptr)
    components = csgraph.connected_components(adjacency, directed=False)[1]
    is_cut = degrees > 2
    first_nodes = np.unique(components, return_index=True)[1]
    is_cut[first_nodes[np.bincount(components, degrees != 2) == 0]] = True

    # Each edge gets its own copy of a cut node, which leaves only separate chains.
    edges = np.column_stack(sparse.triu(adjacency).nonzero())
    is_copied = is_cut[edges]
    original_nodes = np.concatenate([np.arange(len(degrees)), edges[is_copied]])
    edges[is_copied] = np.arange(len(degrees), len(original_nodes))
    chain_graph = sparse.csr_array((np.ones(len(edges)), edges.T), shape=(len(original_nodes),) * 2)
    chains = csgraph.connected_components(chain_graph, directed=False)[1]

    end_nodes = np.flatnonzero(np.bincount(edges.ravel(), minlength=len(original_nodes)) == 1)
    start_nodes = end_nodes[np.unique(chains[end_nodes], return_index=True)[1]]
    positions = csgraph.dijkstra(chain_graph, directed=False, indices=start_nodes, min_only=True)
    order = np.lexsort((positions, chains))
    order = order[np.isfinite(positions[order])]
    return original_nodes[order], np.append(np.flatnonzero(positions[order] == 0), len(order))


def _compute_segment_lengths(pixels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    distances = np.concatenate([[0], np.linalg.norm(np.diff(pixels, axis=0), axis=1).cumsum()])
    return distances[offsets[1:] - 1] - distances[offsets[:-1]]


def _create_empty_graph() -> VesselGraph:
    pairs = np.zeros((0, 2), np.int64)
    return VesselGraph(pairs, np.zeros(0, np.float32), np.zeros(1, np.int64), pairs > 0, pairs, np.zeros(0, bool))


def _measure_radii(mask: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Return the distance from each (x, y) pixel to the background, which includes the outside of the array."""
    radii = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)[pixels[:, 1], pixels[:, 0]]
    return np.minimum(radii, np.minimum(pixels + 1, mask.shape[::-1] - pixels).min(1), dtype=np.float32)


def build_graph(mask: np.ndarray) -> VesselGraph:
    """Build the graph of the skeleton of `mask`, without its spurs and isolated pixels."""
    adjacency, pixels = _build_adjacency(thin(mask))
    radii = _measure_radii(mask, pixels)
    for pass_index in range(SPUR_PRUNING_PASSES + 1):
        if not adjacency.nnz:
            return _create_empty_graph()
        nodes, offsets = _find_segments(adjacency)
        end_nodes = np.column_stack([nodes[offsets[:-1]], nodes[offsets[1:] - 1]])
        degrees = np.diff(adjacency.indptr)
        is_free = degrees[end_nodes] == 1
        lengths = _compute_segment_lengths(pixels[nodes], offsets)
        junction_radii = np.where(is_free, 0, radii[end_nodes]).sum(1)
        is_spur = (is_free.sum(1) == 1) & (lengths < SPUR_RADII * junction_radii + 1)
        if pass_index == SPUR_PRUNING_PASSES or not is_spur.any():
            break
        is_kept = np.ones(len(pixels), bool)
        is_kept[nodes[np.repeat(is_spur, np.diff(offsets))]] = False
        is_kept |= degrees > 2
        adjacency = adjacency[is_kept][:, is_kept]
        pixels, radii = pixels[is_kept], radii[is_kept]

    is_junction = degrees[end_nodes] > 2
    is_internal = is_junction.all(1) & (lengths < MERGE_RADII * junction_radii)
    merges = sparse.csr_array((np.ones(is_internal.sum()), end_nodes[is_internal].T), shape=adjacency.shape)
    merged_nodes = csgraph.connected_components(merges, directed=False)[1]
    junctions = np.full(end_nodes.shape, NO_JUNCTION)
    junctions[is_junction] = np.unique(merged_nodes[end_nodes[is_junction]], return_inverse=True)[1]
    return VesselGraph(pixels[nodes], radii[nodes], offsets, is_free, junctions, is_internal)
