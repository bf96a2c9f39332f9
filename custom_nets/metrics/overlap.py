"""Pixel-wise scores. The arrays may have any shape."""

import numpy as np

EPSILON = 1e-6


def _divide(numerator: float, denominator: float) -> float:
    """0 / 0 is a perfect score, so that an empty image is never dropped from a mean."""
    return numerator / denominator if denominator else 1.0


def compute_overlap_scores(mask: np.ndarray, target: np.ndarray) -> dict[str, float]:
    """Dice, IoU, sensitivity and specificity of two boolean arrays."""
    true_positives, mask_area, target_area = (int(np.count_nonzero(array)) for array in (mask & target, mask, target))
    union = mask_area + target_area - true_positives
    return {
        "dice": _divide(2 * true_positives, mask_area + target_area),
        "iou": _divide(true_positives, union),
        "sensitivity": _divide(true_positives, target_area),
        "specificity": _divide(target.size - union, target.size - target_area),
    }


def compute_probability_scores(probability: np.ndarray, label: np.ndarray) -> dict[str, float]:
    """Soft Dice, mean absolute error and Brier score. The label may be soft."""
    error = probability - label
    intersection = float((probability * label).sum())
    total = float(probability.sum()) + float(label.sum())
    return {
        "soft_dice": (2 * intersection + EPSILON) / (total + EPSILON),
        "mae": float(abs(error).mean()),
        "brier": float(np.square(error).mean()),
    }
