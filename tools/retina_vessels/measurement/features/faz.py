"""The size and shape of the foveal avascular zone (FAZ), and the perfusion around it."""

import math

import numpy as np

from retina_vessels.measurement.errors import UndefinedValueError
from retina_vessels.measurement.feature import Feature
from retina_vessels.measurement.scope import Scope
from retina_vessels.measurement.units import AREA_MM2, AREA_PX, MM, PX
from retina_vessels.types import Structure

CONTOUR_SIGMA = 1.0  # image pixels; removes the staircase, which would make a circle's circularity about 0.9
CONTOUR_PADDING = 4
FD300_WIDTH_UM = 300
MIN_BAND_VISIBLE_FRACTION = 0.75


def _get_faz(scope: Scope) -> np.ndarray:
    grid = scope.retina.grid
    faz = grid.resample(grid.crop(scope.retina.get_mask(Structure.FAZ)))
    if not faz.any():
        raise UndefinedValueError("its FAZ mask is empty")
    return faz


def compute_faz_area(scope: Scope) -> int:
    return int(np.count_nonzero(_get_faz(scope)))


def compute_faz_perimeter(scope: Scope) -> float:
    from scipy import ndimage
    from skimage.measure import find_contours

    faz = _get_faz(scope)
    (box,) = ndimage.find_objects(faz.view(np.uint8))
    sigmas = np.multiply(CONTOUR_SIGMA, scope.retina.grid.stretch[::-1])
    smoothed = ndimage.gaussian_filter(np.pad(faz[box], CONTOUR_PADDING).astype(float), sigmas, mode="constant")
    contours = find_contours(smoothed, 0.5)
    if not contours:
        raise UndefinedValueError("its FAZ is too small to have a contour")
    return float(sum(np.linalg.norm(np.diff(contour, axis=0), axis=1).sum() for contour in contours))


def compute_faz_circularity(scope: Scope) -> float:
    # Smoothing shortens a small contour slightly, which could give more than a circle's value.
    return min(1.0, 4 * math.pi * compute_faz_area(scope) / compute_faz_perimeter(scope) ** 2)


def compute_fd300(scope: Scope) -> float:
    from retina_vessels.measurement.gaps import compute_distances

    grid = scope.retina.grid
    if grid.pixel_size_um is None:
        raise UndefinedValueError
    width = FD300_WIDTH_UM / grid.pixel_size_um
    padding = math.ceil(width) + 1
    faz = np.pad(_get_faz(scope), padding)
    band = ~faz & (compute_distances(faz) - 0.5 <= width)
    visible_band = band[padding:-padding, padding:-padding] & grid.gradable_mask
    if np.count_nonzero(visible_band) < max(1, MIN_BAND_VISIBLE_FRACTION * np.count_nonzero(band)):
        cause = "the edge of the field" if grid.is_fully_gradable else "the edge of the gradable area"
        raise UndefinedValueError(f"the band of FD-300 is cut by {cause}")
    return float(scope.layer.mask[visible_band].mean())


FEATURES = (
    Feature(
        name="faz_area",
        title="FAZ area",
        definition="The area of the foveal avascular zone.",
        compute=compute_faz_area,
        units=(AREA_PX, AREA_MM2),
        requires=(Structure.FAZ,),
    ),
    Feature(
        name="faz_perimeter",
        title="FAZ perimeter",
        definition="The length of the foveal avascular zone's smoothed contour.",
        compute=compute_faz_perimeter,
        units=(PX, MM),
        requires=(Structure.FAZ,),
    ),
    Feature(
        name="faz_circularity",
        title="FAZ circularity",
        definition="4π times the foveal avascular zone's area over its perimeter squared, which is 1 for a circle.",
        compute=compute_faz_circularity,
        requires=(Structure.FAZ,),
    ),
    Feature(
        name="fd300",
        title="FD-300",
        definition=f"The perfusion density within {FD300_WIDTH_UM} µm outside the foveal avascular zone.",
        compute=compute_fd300,
        layer=Structure.CAPILLARY,
        requires=(Structure.FAZ,),
    ),
)
