"""Which segments of the vessel graph are arteries and which are veins."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from custom_nets.types import ScoreMap
from retina_vessels.measurement.layer import VesselLayer
from retina_vessels.measurement.linking import NO_END

MAX_LOGIT = 4.0  # no single point may outvote a stretch of vessel
# What a change of class costs, in logits times field sizes of vessel.
CONTINUATION_COST = 0.08
BRANCH_COST = 0.04
CAPACITY_SCALE = 1e5  # SciPy's maximum flow takes integers


def _sum_over_segments(layer: VesselLayer, values: np.ndarray) -> np.ndarray:
    """Integrate per-point `values` along each segment, where it is clear of other vessels."""
    segment_indices = layer.graph.segment_indices
    first, last = layer.centrelines.clear_ranges[segment_indices].T
    point_indices = np.arange(len(segment_indices))
    weights = layer.centrelines.lengths * ((point_indices >= first) & (point_indices <= last))
    return np.bincount(segment_indices, values * weights, layer.graph.segment_count)


def _list_couplings(layer: VesselLayer) -> tuple[np.ndarray, np.ndarray]:
    """Return the (pair_count, 2) ends that should share a class, and what it costs if they do not."""
    partners = layer.links.partners
    linked_ends = np.flatnonzero(partners > np.arange(len(partners)))
    continuations = np.column_stack([linked_ends, partners[linked_ends]])
    forks = layer.links.fork_ends
    arm_pairs = np.stack([forks, np.roll(forks, 1, axis=1)], axis=-1).reshape(-1, 2)
    branches = arm_pairs[(partners[arm_pairs] == NO_END).any(1)]
    costs = np.repeat([CONTINUATION_COST, BRANCH_COST], [len(continuations), len(branches)])
    return np.concatenate([continuations, branches]), costs


def _cut_graph(votes: np.ndarray, pairs: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Return the boolean labelling that minimises the `votes` overruled plus the `costs` of the `pairs` split."""
    nodes = np.arange(len(votes))
    source, sink = len(votes), len(votes) + 1
    tails = np.concatenate([np.where(votes > 0, source, nodes), pairs[:, 0], pairs[:, 1]])
    heads = np.concatenate([np.where(votes > 0, nodes, sink), pairs[:, 1], pairs[:, 0]])
    capacities = np.ceil(np.concatenate([abs(votes), costs, costs]) * CAPACITY_SCALE).astype(np.int32)
    network = sparse.csr_array((capacities, (tails.astype(np.int32), heads.astype(np.int32))), shape=(sink + 1,) * 2)
    residual = network - csgraph.maximum_flow(network, source, sink).flow
    return np.isin(nodes, csgraph.breadth_first_order(residual > 0, source, return_predecessors=False))


def classify_segments(layer: VesselLayer, artery_scores: ScoreMap) -> np.ndarray:
    """Return whether each segment is an artery.

    Each segment votes with its scores. A minimum cut then overrules weak votes, so that a vessel keeps its class
    through forks and crossings, and a branch has its trunk's.
    """
    scores = artery_scores.sample(layer.grid.to_image(layer.centrelines.points)).astype(float)
    votes = _sum_over_segments(layer, scores.clip(-MAX_LOGIT, MAX_LOGIT)) / layer.grid.field_size
    end_pairs, costs = _list_couplings(layer)
    return _cut_graph(votes, end_pairs // 2, costs)


def measure_segment_coverage(layer: VesselLayer, class_mask: np.ndarray) -> np.ndarray:
    """Return the fraction of each segment's length that lies on `class_mask`, which is on the grid."""
    columns, rows = layer.graph.pixels.T
    lengths = _sum_over_segments(layer, np.ones(len(rows)))
    return _sum_over_segments(layer, class_mask[rows, columns]) / np.maximum(lengths, 1e-9)
