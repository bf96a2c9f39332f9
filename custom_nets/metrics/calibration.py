"""The expected calibration error."""

import cv2
import numpy as np

from custom_nets.metrics.distances import CROSS_KERNEL, erode_mask

BIN_COUNT = 15
BAND_RADIUS = 5


def _compute_calibration_error(probability: np.ndarray, label: np.ndarray, region: np.ndarray) -> float:
    differs = region & (probability != label)  # the other pixels, often most, add nothing to their bins
    predicted = probability[differs]
    bins = np.minimum((predicted * BIN_COUNT).astype(np.uint8), BIN_COUNT - 1)
    return abs(np.bincount(bins, predicted - label[differs])).sum() / max(np.count_nonzero(region), 1)


def compute_calibration_scores(probability: np.ndarray, label: np.ndarray, region: np.ndarray) -> dict[str, float]:
    """The error in `region`, and in the part of it within `BAND_RADIUS` of the label's outline."""
    target = label > 0.5
    dilated = cv2.dilate(target.view(np.uint8), CROSS_KERNEL, iterations=BAND_RADIUS).view(bool)
    band = dilated & ~erode_mask(target, BAND_RADIUS)
    return {
        "calibration_error": _compute_calibration_error(probability, label, region),
        "calibration_error_band": _compute_calibration_error(probability, label, band & region),
    }
