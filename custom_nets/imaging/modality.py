"""Distinguishing photographs from angiograms."""

import cv2
import numpy as np

from custom_nets.enums import Modality
from custom_nets.imaging.field_of_view import FieldDetector
from custom_nets.imaging.resizing import create_thumbnail, get_green_channel, resize_plane
from custom_nets.imaging.surround import fill_convex_hull
from custom_nets.types import FieldOfView

ANALYSIS_SIZE = 384  # the lengths below are in pixels at this size
RIM_KERNEL = np.ones((15, 15), np.uint8)
RIM_FRACTION = 0.15  # of the field's inradius; a hand-held lens leaves bright arcs there
RIDGE_SIGMA = 1.2
COHERENCE_SIGMA = 2.5 * RIDGE_SIGMA
MAX_RIDGE_STRENGTH = 1.5  # times the 98th percentile
CONTRAST_SIGMA = 4
MIN_ANGIOGRAM_CONTRAST = 0.06


def _compute_ridge_polarity(plane: np.ndarray, fov_mask: np.ndarray) -> float:
    """From -1 if every long thin structure is bright to 1 if every one is dark. Blobs and edges have little weight."""
    smoothed = cv2.GaussianBlur(plane, (0, 0), RIDGE_SIGMA)
    xx, yy, xy = (cv2.Sobel(smoothed, -1, *orders) for orders in ((2, 0), (0, 2), (1, 1)))
    laplacian = xx + yy
    sign = np.sign(laplacian)
    cos, sin, magnitude = (
        cv2.GaussianBlur(component, (0, 0), COHERENCE_SIGMA)[fov_mask]
        for component in ((xx - yy) * sign, 2 * xy * sign, np.hypot(xx - yy, 2 * xy))
    )
    coherence = np.square(np.square(np.hypot(cos, sin) / (magnitude + 1e-9)))
    strength = laplacian[fov_mask] / (np.percentile(abs(laplacian[fov_mask]), 98) + 1e-9)
    strength = strength.clip(-MAX_RIDGE_STRENGTH, MAX_RIDGE_STRENGTH)
    votes = coherence * strength * strength * strength
    return float(votes.sum() / (abs(votes).sum() + 1e-9))


def detect_modality(detector: FieldDetector) -> Modality:
    """`OCTA` if the detector's image has bright vessels in high contrast, and otherwise `FUNDUS`."""
    green = get_green_channel(create_thumbnail(detector.thumbnail, ANALYSIS_SIZE))
    foreground = np.ones(green.shape, np.uint8)
    if detector.foregrounds:
        foreground = resize_plane(fill_convex_hull(detector.foregrounds[-1].region), *green.shape)
        rim_distances = cv2.distanceTransform(np.pad(foreground, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
        foreground = (rim_distances > RIM_FRACTION * rim_distances.max()).astype(np.uint8)
    fov_mask = cv2.erode(foreground, RIM_KERNEL, borderValue=(0,)) > 0
    if not fov_mask.any():
        return Modality.FUNDUS
    detail = abs(green - cv2.GaussianBlur(green, (0, 0), CONTRAST_SIGMA))
    contrast = detail[fov_mask].mean() / (green[fov_mask].mean() + 1e-9)
    is_angiogram = contrast > MIN_ANGIOGRAM_CONTRAST and _compute_ridge_polarity(green, fov_mask) < 0
    return Modality.OCTA if is_angiogram else Modality.FUNDUS


def detect_field_by_modality(pixels: np.ndarray) -> FieldOfView:
    """The field of view of an image of either modality."""
    detector = FieldDetector(pixels)
    return detector.detect(circular=detect_modality(detector) is Modality.FUNDUS)
