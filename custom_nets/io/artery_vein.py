"""Decoding labels in the convention of the public data sets: arteries red and veins blue."""

import cv2
import numpy as np

from custom_nets.types import LabelMap

MIN_DOMINANCE = 2  # a pure colour's channel over each other channel
MIN_PURE_FRACTION = 0.5  # of the marked pixels
MIN_CLASS_FRACTION = 0.02


def split_artery_vein(label: LabelMap, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The artery and the vein mask, or None unless `mask`, the label's foreground, is mostly red and blue.

    Other colours mark both crossings and vessels of unknown class. A component of them that touches both classes is
    a crossing and belongs to both; any other belongs to neither.
    """
    if label.values.shape[2] == 1:
        return None
    red, green, blue = label.values[mask].T.astype(np.int64)
    is_red = red > MIN_DOMINANCE * np.maximum(green, blue)
    is_blue = blue > MIN_DOMINANCE * np.maximum(green, red)
    counts = np.count_nonzero(is_red), np.count_nonzero(is_blue)
    if sum(counts) <= MIN_PURE_FRACTION * len(red) or min(counts) < MIN_CLASS_FRACTION * len(red):
        return None
    artery, vein = np.zeros_like(mask), np.zeros_like(mask)
    artery[mask] = is_red
    vein[mask] = is_blue

    is_other = mask & ~artery & ~vein
    count, components = cv2.connectedComponents(is_other.view(np.uint8))
    other_components: np.ndarray = components[is_other]
    is_crossing = np.ones(count, bool)
    for class_mask in (artery, vein):
        is_adjacent = cv2.dilate(class_mask.view(np.uint8), np.ones((3, 3), np.uint8))[is_other]
        is_crossing &= np.bincount(other_components, is_adjacent, count) > 0
    artery[is_other] = vein[is_other] = is_crossing[other_components]
    return artery, vein
