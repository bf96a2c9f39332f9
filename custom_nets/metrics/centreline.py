"""Scores that weight a thin vessel as much as a wide one."""

import math

import cv2
import numpy as np
from scipy.spatial import KDTree

CALIBRE_CLASSES = ("thin", "medium", "wide")
RADIUS_LIMITS = (1.6, 3.2)  # pixels


def compute_cldice(
    mask: np.ndarray, target: np.ndarray, mask_skeleton: np.ndarray, target_skeleton: np.ndarray
) -> float:
    """The harmonic mean of the fractions of each skeleton that lie in the other mask (Shit et al., 2021)."""
    if not (mask_skeleton.any() and target_skeleton.any()):
        return float(mask.any() == target.any())
    precision = target[mask_skeleton].mean()
    recall = mask[target_skeleton].mean()
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _compute_recalls(prefix: str, is_detected: np.ndarray, radii: np.ndarray) -> dict[str, float]:
    classes = np.digitize(radii, RADIUS_LIMITS)
    true_positives = np.bincount(classes, is_detected, len(CALIBRE_CLASSES))
    totals = np.bincount(classes, minlength=len(CALIBRE_CLASSES))
    return {
        f"{prefix}_{name}": count / total if total else math.nan
        for name, count, total in zip(CALIBRE_CLASSES, true_positives, totals, strict=True)
    }


def compute_calibre_scores(mask: np.ndarray, target: np.ndarray, target_skeleton: np.ndarray) -> dict[str, float]:
    """Recall by calibre; NaN for a class that the label lacks.

    PG-Mamba's authors classify each pixel by its distance to the wall, which counts a wide vessel's rim as thin.
    `recall_*` uses the radius at the nearest point of the skeleton instead.
    """
    depth = cv2.distanceTransform(target.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    radii = depth[target_skeleton]
    centres = np.argwhere(target_skeleton)
    nearest_radii = radii[KDTree(centres).query(np.argwhere(target))[1]] if len(centres) else depth[target]
    return (
        _compute_recalls("recall", mask[target], nearest_radii)
        | _compute_recalls("recall_by_depth", mask[target], depth[target])
        | _compute_recalls("skeleton_recall", mask[target_skeleton], radii)
    )
