"""Finding an angiogram's motion lines. They may be one pixel wide, which the network's thumbnail does not resolve."""

import cv2
import numpy as np

from custom_nets.imaging.resizing import get_green_channel

PEAK_PERCENTILE = 99
BRIGHT_FRACTION = 0.6  # of the peak level
MIN_BRIGHT_FRACTION = 0.85  # of a line's pixels; no vessel follows a row that far
MIN_LINE_LENGTH = 0.5  # of the longest line in the field
MAX_NEIGHBOUR_BRIGHT_FRACTION = 0.6
NEIGHBOURHOOD_FRACTION = 0.05  # of the lines


def _find_bright_lines(is_bright: np.ndarray, fov_mask: np.ndarray, axis: int) -> np.ndarray:
    """Return whether each line along `axis` is bright from end to end, unlike the lines near it."""
    lengths = np.count_nonzero(fov_mask, axis)
    fractions = (np.count_nonzero(is_bright, axis) / np.maximum(lengths, 1)).astype(np.float32)
    kernel = np.ones((2 * round(NEIGHBOURHOOD_FRACTION * len(lengths) / 2) + 1, 1), np.uint8)
    background = cv2.morphologyEx(fractions[:, None], cv2.MORPH_OPEN, kernel)[:, 0]
    is_long = lengths >= MIN_LINE_LENGTH * lengths.max()
    return is_long & (fractions > MIN_BRIGHT_FRACTION) & (background < MAX_NEIGHBOUR_BRIGHT_FRACTION)


def find_motion_lines(pixels: np.ndarray, fov_mask: np.ndarray) -> np.ndarray:
    """Return the mask of the field's bright rows and columns."""
    plane = get_green_channel(pixels)
    is_bright = (plane > BRIGHT_FRACTION * np.percentile(plane[fov_mask], PEAK_PERCENTILE)) & fov_mask
    columns, rows = (_find_bright_lines(is_bright, fov_mask, axis) for axis in (0, 1))
    return (rows[:, None] | columns) & fov_mask
