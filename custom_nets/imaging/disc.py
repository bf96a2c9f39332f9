"""Fitting and rasterising the ellipse of the optic disc."""

import math

import cv2
import numpy as np

from custom_nets.types import CropGeometry, Ellipse, Point

MIN_DISC_AXIS_RATIO = 0.55
MIN_DISC_OUTLINE_FRACTION = 0.55  # of the outline's points, which must not lie on the field's edge
MIN_OUTLINE_POINTS = 20
EDGE_MARGIN = 4  # pixels, which include those that `SubtractBackgroundd` clears


def fit_disc(probability: np.ndarray, fov_mask: np.ndarray, geometry: CropGeometry) -> Ellipse | None:
    """The ellipse through the outline of the most probable region, or None if that is no plausible disc.

    Args:
        probability: (height, width) from 0 to 1, or a mask.
        fov_mask: of the same size. The outline is ignored where it follows this mask's edge.
        geometry: maps both to the image, in whose coordinates the ellipse is.
    """
    count, components = cv2.connectedComponents((probability > 0.5).view(np.uint8))
    if count < 2:
        return None
    region = components == 1 + np.bincount(components.ravel().astype(np.intp), probability.ravel() - 0.5)[1:].argmax()
    contours = cv2.findContours(region.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    outline = contours[0][:, 0]
    kernel = np.ones((2 * EDGE_MARGIN + 1,) * 2, np.uint8)
    is_visible = cv2.erode(fov_mask.view(np.uint8), kernel, borderValue=(0,))[outline[:, 1], outline[:, 0]] > 0
    if is_visible.sum() < max(MIN_OUTLINE_POINTS, MIN_DISC_OUTLINE_FRACTION * len(outline)):
        return None
    points = geometry.to_image(outline[is_visible] + 0.5).astype(np.float32)
    centre, axes, degrees = cv2.fitEllipseDirect(points)
    # The outline joins the centres of the region's outermost pixels, half a pixel inside its edge.
    minor_axis, major_axis = sorted(axis + float(geometry.scale.mean()) for axis in axes)
    if not minor_axis >= MIN_DISC_AXIS_RATIO * major_axis:
        return None
    angle = math.radians(degrees if axes[0] > axes[1] else degrees + 90) % math.pi
    return Ellipse(Point(*centre), major_axis, minor_axis, angle)


def rasterize_ellipse(ellipse: Ellipse | None, size: tuple[int, int]) -> np.ndarray:
    """The mask of the pixels whose centre is in `ellipse`. It is empty for None."""
    mask = np.zeros(size, bool)
    if ellipse is None:
        return mask
    radius = ellipse.major_axis / 2 + 1
    columns, rows = (slice(max(0, int(centre - radius)), max(0, int(centre + radius))) for centre in ellipse.centre)
    x = np.arange(size[1])[columns] + 0.5 - ellipse.centre.x
    y = np.arange(size[0])[rows, None] + 0.5 - ellipse.centre.y
    cos, sin = math.cos(ellipse.angle), math.sin(ellipse.angle)
    distances = np.hypot((x * cos + y * sin) / ellipse.major_axis, (y * cos - x * sin) / ellipse.minor_axis)
    mask[rows, columns] = distances <= 0.5
    return mask
