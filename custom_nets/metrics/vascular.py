"""The four measurements of the PG-Mamba paper."""

import math

import cv2
import numpy as np

from custom_nets.imaging.components import label_runs
from custom_nets.imaging.runs import encode_runs

GRID_SIZES = (4, 8, 16, 32, 64, 128, 256)
MIN_BOX_SIDE = 2  # pixels


def compute_fractal_dimension(mask: np.ndarray) -> float:
    """The box-counting dimension, on grids that divide the vessels' bounding square exactly. NaN without vessels."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    side = max(width, height)
    grids = [boxes for boxes in GRID_SIZES if side >= MIN_BOX_SIDE * boxes]
    if len(grids) < 2:
        return math.nan
    rows, columns = (((np.arange(n) + 0.5) * grids[-1] / side).astype(int) for n in (height, width))
    filled = np.zeros((grids[-1], grids[-1]), bool)
    bands = np.split(mask[top : top + height, left : left + width], np.flatnonzero(np.diff(rows)) + 1)
    for row, band in enumerate(bands):
        filled[row, columns[band.any(0)]] = True
    counts: list[int] = []
    for _ in grids:  # from the finest to the coarsest
        counts.insert(0, int(np.count_nonzero(filled)))
        filled = filled[::2, ::2] | filled[1::2, ::2] | filled[::2, 1::2] | filled[1::2, 1::2]
    return float(np.polyfit(np.log(grids), np.log(counts), 1)[0])


def compute_component_areas(mask: np.ndarray) -> np.ndarray:
    """The area in pixels of each 8-connected component."""
    runs = encode_runs(mask)
    return np.bincount(label_runs(runs), runs.lengths).astype(np.int64)


def compute_paper_measurements(
    mask: np.ndarray, skeleton: np.ndarray, areas: np.ndarray, field_area: int
) -> dict[str, float]:
    """`mask` must be empty outside the field, and `areas` are its `compute_component_areas`."""
    return {
        "vessel_density": np.count_nonzero(mask) / field_area,
        "fractal_dimension": compute_fractal_dimension(mask),
        "vessel_length_density": 1e3 * np.count_nonzero(skeleton) / field_area,
        "component_count_normalized": 1e5 * len(areas) / field_area,
    }
