"""The lines and text that show where a retina was measured."""

import numpy as np

from retina_vessels.measurement.features.equivalents import select_widest_crossings
from retina_vessels.measurement.outlines import compute_etdrs_outlines, compute_zone_outlines
from retina_vessels.measurement.regions import ZONE_B
from retina_vessels.measurement.retina import Retina
from retina_vessels.measurement.scope import Scope, build_scope
from retina_vessels.results.layers import LANDMARK_COLOUR, Annotation, Colour
from retina_vessels.types import Row, Structure

REGION_COLOUR = (255, 255, 255)
EQUIVALENTS = (("crae_px", Structure.ARTERY, (255, 230, 110)), ("crve_px", Structure.VEIN, (170, 240, 255)))
FOVEA_MARK_FRACTION = 0.012  # of the image's longer side


def _close_polygons(polygons: list[np.ndarray]) -> list[np.ndarray]:
    return [np.concatenate([polygon, polygon[:1]]) for polygon in polygons]


def _mark_fovea(retina: Retina) -> list[np.ndarray]:
    if retina.landmarks.fovea is None:
        return []
    arms = FOVEA_MARK_FRACTION * max(retina.grid.image_shape) * np.eye(2)
    return [np.array([-arm, arm]) + retina.landmarks.fovea for arm in arms]


def _compute_cross_sections(scope: Scope, indices: np.ndarray, calibres: np.ndarray) -> np.ndarray:
    """Return (count, 2, 2) image points: a line as long as the calibre, across the path before each of `indices`."""
    ends, starts = scope.paths.points[indices], scope.paths.points[indices - 1]
    normals = (ends - starts)[:, ::-1] * (1, -1)
    half_sections = normals * (calibres / 2 / np.linalg.norm(normals, axis=1))[:, None]
    midpoints = (starts + ends) / 2
    return scope.retina.grid.to_image(np.stack([midpoints - half_sections, midpoints + half_sections], 1))


def _mark_equivalent_vessels(scope: Scope, colour: Colour) -> Annotation:
    """Mark every cross-section that enters the equivalent, and label those of the middle circle with their calibre."""
    circles = select_widest_crossings(scope)
    sections = [_compute_cross_sections(scope, *circle) for circle in circles]
    middle = len(circles) // 2
    pixel_size_um = scope.retina.grid.pixel_size_um
    texts = (f"{width * pixel_size_um:.0f} µm" if pixel_size_um else f"{width:.1f} px" for width in circles[middle][1])
    labels = [(x, y, text) for (x, y), text in zip(sections[middle].max(1).tolist(), texts, strict=True)]
    return Annotation("equivalents", colour, list(np.concatenate(sections)), labels)


def build_annotations(retina: Retina, row: Row) -> list[Annotation]:
    """Return the regions, the fovea, and the vessels behind each equivalent that has a value in `row`."""
    annotations = [
        Annotation("zones", REGION_COLOUR, _close_polygons(compute_zone_outlines(retina))),
        Annotation("etdrs", REGION_COLOUR, _close_polygons(compute_etdrs_outlines(retina))),
        Annotation("fovea", LANDMARK_COLOUR, _mark_fovea(retina)),
    ]
    for column, structure, colour in EQUIVALENTS:
        if row.get(column) is not None:
            annotations.append(_mark_equivalent_vessels(build_scope(retina, structure, ZONE_B), colour))
    return annotations
