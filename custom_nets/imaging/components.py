"""Connected components of a run-length encoded mask."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from custom_nets.imaging.runs import PixelRuns, expand_ranges


def label_runs(runs: PixelRuns) -> np.ndarray:
    """Return the index of each run's 8-connected component. Unlike a label image, it takes no memory per pixel."""
    stride = runs.stops.max(initial=0) + 1
    starts, stops = runs.rows * stride + runs.starts, runs.rows * stride + runs.stops
    first_below = np.searchsorted(stops, starts + stride)
    counts = np.searchsorted(starts, stops + stride, "right") - first_below
    neighbours = expand_ranges(first_below, counts)
    adjacency = sparse.csr_array((np.ones(len(neighbours)), neighbours, np.r_[0, counts.cumsum()]), (len(starts),) * 2)
    return csgraph.connected_components(adjacency, directed=False)[1]
