"""Completing an angiogram's segmentation: the FAZ, the fovea, and whether its capillaries can be measured."""

from dataclasses import replace

import cv2
import numpy as np

from custom_nets.imaging.resizing import get_green_channel
from custom_nets.imaging.speckle_scale import estimate_native_scale
from custom_nets.types import PixelSpacing, Point, RetinalImage
from retina_vessels.measurement.capillary_resolution import check_appearance, check_spacing
from retina_vessels.measurement.errors import UndefinedValueError
from retina_vessels.measurement.faz import find_faz
from retina_vessels.measurement.gaps import compute_distances
from retina_vessels.measurement.grid import Grid, build_grid
from retina_vessels.types import Segmentation, Structure

SCAN_SIZE = 320  # as in the bundles' `CropToFieldd`
PERFUSION_SIGMA = 1.0  # pixels at the network's resolution
PERFUSION_THRESHOLD = 0.15
CAPILLARY_BED_MARGIN_PX = 3


def _estimate_enlargement(image: RetinalImage | None, grid: Grid) -> float:
    """Return image pixels per pixel at the network's resolution, or 1 if the network does not shrink the image."""
    if image is None:
        return 1.0
    return max(1.0, 1 / estimate_native_scale(get_green_channel(image.pixels[grid.box]), SCAN_SIZE))


def _locate_faz(segmentation: Segmentation, grid: Grid, capillaries: np.ndarray) -> tuple[np.ndarray | None, str]:
    """Return the image-sized FAZ among the gaps of the mask `capillaries`, or None and the reason."""
    if Structure.FAZ in segmentation.masks:
        given_faz = segmentation.masks[Structure.FAZ]
        return (given_faz, "") if given_faz.any() else (None, "")
    large_vessels = segmentation.masks[Structure.VESSEL]
    if np.array_equal(large_vessels, capillaries):
        large_vessels = np.zeros_like(large_vessels)
    large_vessels = grid.resample(grid.crop(large_vessels))
    capillaries = grid.resample(grid.crop(capillaries)) | large_vessels
    try:
        grid_faz = find_faz(capillaries, large_vessels, grid.gradable_mask, grid.pixel_size_um)
    except UndefinedValueError as error:
        return None, str(error)
    faz = np.zeros(grid.image_shape, bool)
    faz[grid.box] = cv2.resize(grid_faz.astype(np.float32), grid.cropped_fov_mask.shape[::-1]) > 0.5
    return faz, ""


def _compute_perfusion_mask(segmentation: Segmentation, enlargement: float) -> np.ndarray:
    """Return the tissue that probably contains capillaries. Unlike their mask, it includes a faint terminal ring."""
    probability = segmentation.probabilities.get(Structure.CAPILLARY)
    if probability is None:
        return segmentation.masks[Structure.CAPILLARY]
    return cv2.GaussianBlur(probability, (0, 0), PERFUSION_SIGMA * enlargement) > PERFUSION_THRESHOLD


def _select_capillary_bed(segmentation: Segmentation) -> np.ndarray:
    excluded = segmentation.masks[Structure.VESSEL] | ~segmentation.fov_mask
    excluded |= segmentation.masks.get(Structure.UNGRADABLE, False)
    return compute_distances(excluded) > CAPILLARY_BED_MARGIN_PX


def _compute_centroid(mask: np.ndarray) -> Point:
    rows, columns = np.nonzero(mask)
    return Point(float(columns.mean()) + 0.5, float(rows.mean()) + 0.5)


def analyze_angiogram(
    segmentation: Segmentation, image: RetinalImage | None, spacing: PixelSpacing | None
) -> Segmentation:
    """Add the `faz` mask and the fovea, and remove the `capillary` mask if the resolution cannot show capillaries.

    The reason for each omission is appended to the notes. A `faz` mask that is already there is kept.

    Args:
        segmentation: has the masks `vessel`, of the large vessels, and `capillary`, of vessels of any calibre.
        image: None for a user's own mask, which is then refused only for its `spacing`.
    """
    grid = build_grid(segmentation.fov_mask, spacing, segmentation.masks.get(Structure.UNGRADABLE))
    enlargement = _estimate_enlargement(image, grid)
    faz, faz_note = _locate_faz(segmentation, grid, _compute_perfusion_mask(segmentation, enlargement))
    resolution_note = None
    if spacing is not None:
        resolution_note = check_spacing(spacing, enlargement)
    elif image is not None:
        plane = get_green_channel(image.pixels)
        resolution_note = check_appearance(plane, _select_capillary_bed(segmentation), faz, enlargement)

    masks = dict(segmentation.masks)
    probabilities = dict(segmentation.probabilities)
    if resolution_note:
        del masks[Structure.CAPILLARY]
        probabilities.pop(Structure.CAPILLARY, None)
    landmarks = segmentation.landmarks
    if faz is not None:
        masks[Structure.FAZ] = faz
        landmarks = replace(landmarks, fovea=_compute_centroid(faz))
    notes = (*segmentation.notes, *filter(None, (resolution_note, faz_note)))
    return replace(segmentation, masks=masks, probabilities=probabilities, landmarks=landmarks, notes=notes)


def shows_capillary_plexus(segmentation: Segmentation) -> bool:
    """Whether a result of `analyze_angiogram` has resolved capillaries around a FAZ.

    Such a scan shows a retina even without large vessels, as one of the deep plexus does.
    """
    return Structure.CAPILLARY in segmentation.masks and Structure.FAZ in segmentation.masks
