"""Distances between the outlines of two masks, in pixels, as MONAI defines them."""

import math

import cv2
import numpy as np
from scipy.spatial import KDTree

CROSS_KERNEL = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def erode_mask(mask: np.ndarray, iterations: int = 1) -> np.ndarray:
    """Equal to SciPy's `binary_erosion`, which is much slower."""
    return cv2.erode(mask.view(np.uint8), CROSS_KERNEL, iterations=iterations, borderValue=(0,)).view(bool)


def compute_distance_scores(mask: np.ndarray, target: np.ndarray) -> dict[str, float]:
    """HD95 and ASSD. If only one mask is empty, both are the image's diagonal, so that the image still counts."""
    outlines = [np.argwhere(plane & ~erode_mask(plane)) for plane in (mask, target)]
    if not all(map(len, outlines)):
        return dict.fromkeys(("hd95", "assd"), math.hypot(*mask.shape) if any(map(len, outlines)) else 0.0)
    trees = [KDTree(points, balanced_tree=False, compact_nodes=False) for points in outlines]
    distances = [tree.query(points)[0] for tree, points in zip(trees, outlines[::-1], strict=True)]
    hd95 = max(np.percentile(directed, 95) for directed in distances)
    return {"hd95": hd95, "assd": np.concatenate(distances).mean()}
