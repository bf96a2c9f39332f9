"""Run-length encoding of a mask, so that counting its pixels or its components does not scan the image."""

from dataclasses import dataclass

import numpy as np

STRIP_ROWS = 256  # keeps the temporary arrays in the cache


@dataclass(frozen=True, eq=False)
class PixelRuns:
    """Run `i` covers the columns from `starts[i]` up to, but not including, `stops[i]` in row `rows[i]`."""

    rows: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return self.stops - self.starts

    @property
    def pixel_count(self) -> int:
        return int(self.lengths.sum())


def expand_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Concatenate `range(start, start + length)` for each pair."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def encode_runs(mask: np.ndarray) -> PixelRuns:
    """Encode the true pixels of a (height, width) boolean mask, in row order."""
    stride = mask.shape[1] + 2
    transitions = [np.zeros(0, np.intp)]
    for top in range(0, len(mask), STRIP_ROWS):
        padded = np.pad(mask[top : top + STRIP_ROWS], ((0, 0), (1, 1))).ravel()
        transitions.append(np.flatnonzero(padded[1:] != padded[:-1]) + top * stride)
    rows, columns = np.divmod(np.concatenate(transitions), stride)
    return PixelRuns(rows[::2].copy(), columns[::2].copy(), columns[1::2].copy())


def decode_runs(runs: PixelRuns) -> np.ndarray:
    """Return the mask of `runs`, cropped to their bounding box."""
    if not len(runs.rows):
        return np.zeros((1, 1), bool)
    top, left = runs.rows.min(), runs.starts.min()
    mask = np.zeros((runs.rows.max() + 1 - top, runs.stops.max() - left), bool)
    first_indices = (runs.rows - top) * mask.shape[1] + runs.starts - left
    mask.ravel()[expand_ranges(first_indices, runs.lengths)] = True
    return mask
