"""Choosing the foveal avascular zone (FAZ) among the gaps of a capillary mask."""

import math
from collections.abc import Iterable
from itertools import islice

import cv2
import numpy as np

from retina_vessels.measurement.errors import UndefinedValueError
from retina_vessels.measurement.gaps import Gap, find_gaps

MAX_CANDIDATE_COUNT = 6
CENTRE_PRIOR_SIGMA = 0.3  # of the field's height and width
INRADIUS_RANGE_UM = (60, 1000)
OUTLINE_WIDTH_PX = 2
MAX_OUT_OF_VIEW_FRACTION = 0.1  # of the outline
MAX_AREA_RATIO = 3.0  # to the area of the inscribed circle

# Large vessels end short of the FAZ. A shadow falls anywhere, so they are as dense on its rim as in the whole field.
RIM_DISTANCES = (0.2, 1.0)  # inradii from the outline, which excludes the terminal capillary ring
MAX_RIM_DENSITY_RATIO = 0.55
# In the deep plexus that mask is nearly empty, or marks capillaries. Outside this range the ratio is not informative.
LARGE_VESSEL_DENSITY_RANGE = (0.02, 0.22)
# The last branches before the FAZ may be marked as large vessels, above all in a finely sampled scan.
MAX_FALLBACK_RIM_DENSITY_RATIO = 1.1  # for a gap that is finely sampled or central; one that is both has no limit
MIN_FINE_INRADIUS_PX = 20
MAX_CENTRAL_OFFSET = 0.1  # of the field's height and width

NOT_IN_VIEW_NOTE = "no foveal avascular zone is in view: no enclosed gap in the capillaries has its size and position"
NOT_ENCLOSED_NOTE = "the foveal avascular zone has no outline: it merges with a shadow or with non-perfused tissue"


def _compute_centre_prior(height: int, width: int) -> np.ndarray:
    rows, columns = (cv2.getGaussianKernel(side, CENTRE_PRIOR_SIGMA * side, cv2.CV_32F) for side in (height, width))
    return np.outer(rows, columns)


def _has_plausible_size(gap: Gap, pixel_size_um: float | None) -> bool:
    return pixel_size_um is None or INRADIUS_RANGE_UM[0] <= gap.inradius * pixel_size_um <= INRADIUS_RANGE_UM[1]


def _is_in_view(gap: Gap, fov_mask: np.ndarray) -> bool:
    is_visible = fov_mask[gap.box][gap.select_band(0, OUTLINE_WIDTH_PX)]
    return is_visible.size > 0 and 1 - is_visible.mean() <= MAX_OUT_OF_VIEW_FRACTION


def _is_compact(gap: Gap) -> bool:
    return int(gap.mask.sum()) <= MAX_AREA_RATIO * math.pi * gap.inradius**2


def _is_central(gap: Gap, fov_mask: np.ndarray) -> bool:
    return math.dist(np.divide(gap.centre, fov_mask.shape[::-1]), (0.5, 0.5)) <= MAX_CENTRAL_OFFSET


def _compute_rim_density_ratio(gap: Gap, large_vessels: np.ndarray, fov_mask: np.ndarray) -> float:
    """Return the density of large vessels around `gap`, relative to that in the whole field."""
    density = np.count_nonzero(large_vessels) / np.count_nonzero(fov_mask)
    rim = gap.select_band(*np.multiply(RIM_DISTANCES, gap.inradius)) & fov_mask[gap.box]
    if not LARGE_VESSEL_DENSITY_RANGE[0] <= density <= LARGE_VESSEL_DENSITY_RANGE[1] or not rim.any():
        return 0.0
    return float(large_vessels[gap.box][rim].mean() / density)


def _get_fallback_limit(gap: Gap, fov_mask: np.ndarray) -> float:
    """Return the rim density ratio below which `gap` is accepted for want of a better one, or 0 if it never is."""
    is_fine = gap.inradius >= MIN_FINE_INRADIUS_PX
    is_central = _is_central(gap, fov_mask)
    if not (_is_compact(gap) and (is_fine or is_central)):
        return 0
    return math.inf if is_fine and is_central else MAX_FALLBACK_RIM_DENSITY_RATIO


def _select_faz(candidates: Iterable[Gap], large_vessels: np.ndarray, fov_mask: np.ndarray) -> Gap | None:
    """Return the first candidate with few large vessels on its rim, or else the first within the fallback limit."""
    fallback = None
    for gap in candidates:
        ratio = _compute_rim_density_ratio(gap, large_vessels, fov_mask)
        fallback_limit = _get_fallback_limit(gap, fov_mask)
        if ratio <= MAX_RIM_DENSITY_RATIO and (fallback is None or fallback_limit):
            return gap
        if fallback is None and ratio < fallback_limit:
            fallback = gap
    return fallback


def find_faz(
    capillaries: np.ndarray, large_vessels: np.ndarray, fov_mask: np.ndarray, pixel_size_um: float | None = None
) -> np.ndarray:
    """Return the FAZ's mask, or raise `UndefinedValueError` with the reason.

    Args:
        capillaries: (height, width) with square pixels, true on vessels of any calibre.
        large_vessels: the same size, true on the large vessels only. It may be empty.
        fov_mask: the same size, true inside the field of view.
    """
    # The padding makes the frame's edge an edge of the field like any other.
    capillaries, large_vessels, fov_mask = (
        np.pad(mask, OUTLINE_WIDTH_PX) for mask in (capillaries, large_vessels, fov_mask)
    )
    gaps = islice(find_gaps(capillaries | ~fov_mask, _compute_centre_prior(*fov_mask.shape)), MAX_CANDIDATE_COUNT)
    candidates = (gap for gap in gaps if _has_plausible_size(gap, pixel_size_um) and _is_in_view(gap, fov_mask))
    gap = _select_faz(candidates, large_vessels, fov_mask)
    if gap is None:
        raise UndefinedValueError(NOT_IN_VIEW_NOTE)
    if not _is_compact(gap):
        raise UndefinedValueError(NOT_ENCLOSED_NOTE)
    faz = np.zeros_like(fov_mask)
    faz[gap.box] = gap.mask
    return faz[OUTLINE_WIDTH_PX:-OUTLINE_WIDTH_PX, OUTLINE_WIDTH_PX:-OUTLINE_WIDTH_PX]
