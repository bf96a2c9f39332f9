"""Detecting the field of view: the part of an image that shows the retina."""

from typing import NamedTuple

import cv2
import numpy as np

from custom_nets.imaging.resizing import THUMBNAIL_SIZE, create_thumbnail
from custom_nets.imaging.surround import compute_colour_distance, find_bordered_region, find_foregrounds
from custom_nets.types import FieldOfView, FieldShape, Point

MIN_THUMBNAIL_SIDE = 16
RIM_TOLERANCE = 0.008  # of the radius
MIN_CURVED_FRACTION = 0.05  # of the rim's points
MIN_CURVED_POINTS = 12
CIRCLE_SEED_COUNT = 24
MIN_INLIER_FRACTION = 0.45
OUTSIDE_RADII = 1.03
MAX_OUTSIDE_FRACTION = 0.25
CIRCLE_VERTEX_COUNT = 256
MIN_SECOND_FIELD_FRACTION = 0.4  # of the first field's area
CUT_WIDTH = 4  # thumbnail pixels
MIN_CUT_CONTRAST = 0.25  # of the region's mean distance from the surround's colour
MIN_RECTANGLE_FILL = 0.95
MIN_LINE_DEVIATION = 0.15  # of the median line's


class Circle(NamedTuple):
    centre: np.ndarray
    radius: float

    def is_near(self, points: np.ndarray) -> np.ndarray:
        return abs(np.linalg.norm(points - self.centre, axis=1) - self.radius) < max(1, RIM_TOLERANCE * self.radius)


def _fit_circle(points: np.ndarray) -> Circle:
    x, y, offset = np.linalg.lstsq(np.c_[2 * points, np.ones(len(points))], (points**2).sum(1))[0]
    return Circle(np.array([x, y]), float(np.sqrt(max(offset + x * x + y * y, 0))))


def _fit_rim_circle(region: np.ndarray) -> Circle | None:
    """The circle that most of the region's curved rim lies on, despite notches, captions and dark sectors."""
    rim = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0][:, 0] + 0.5
    curved = rim[((rim > rim.min(0) + 1) & (rim < rim.max(0) - 1)).all(1)]  # straight cuts lie on the bounding box
    if len(curved) < MIN_CURVED_FRACTION * len(rim) + MIN_CURVED_POINTS:
        return None
    starts = np.linspace(0, len(curved), CIRCLE_SEED_COUNT, endpoint=False).astype(int)
    triples = [(start + np.arange(3) * (len(curved) // gap)) % len(curved) for start in starts for gap in (3, 6)]
    candidates = (_fit_circle(curved[triple]) for triple in triples)
    inlier_masks = (circle.is_near(curved) for circle in candidates if circle.radius < max(region.shape))
    inliers = max(inlier_masks, key=np.sum, default=np.zeros(1, bool))
    if inliers.mean() < MIN_INLIER_FRACTION:
        return None
    circle = _fit_circle(curved[_fit_circle(curved[inliers]).is_near(curved)])
    is_outside = np.linalg.norm(rim - circle.centre, axis=1) > OUTSIDE_RADII * circle.radius
    return circle if is_outside.mean() < MAX_OUTSIDE_FRACTION else None


def _find_straight_cuts(thumbnail: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Which of the region's (left, top) and (right, bottom) sides end abruptly. One that fades out is only unlit."""
    left, top, width, height = cv2.boundingRect(region)
    box = np.s_[top : top + height, left : left + width]
    surround_colour = 0 if region.all() else np.median(thumbnail[region == 0][::7], 0)
    signal = np.where(region[box], compute_colour_distance(thumbnail[box], surround_colour), np.nan)
    sides = [[signal[:, :CUT_WIDTH], signal[:CUT_WIDTH]], [signal[:, -CUT_WIDTH:], signal[-CUT_WIDTH:]]]
    return np.array([[np.nanmean(side) for side in pair] for pair in sides]) > MIN_CUT_CONTRAST * np.nanmean(signal)


def _refine_bounds(pixels: np.ndarray, low: np.ndarray, high: np.ndarray, margin: int) -> np.ndarray:
    """Move a rectangle's corners, by up to `margin` pixels, onto the image's first and last lines that vary."""
    bounds = []
    for axis, lines in enumerate((pixels.swapaxes(0, 1), pixels)):
        across_start = int(low[1 - axis]) + margin
        across = slice(across_start, max(int(high[1 - axis]) - margin, across_start + 1))
        start, stop = max(0, int(low[axis]) - margin), int(high[axis]) + margin
        deviations = lines[start:stop, across][:, :: max(1, lines.shape[1] // THUMBNAIL_SIZE)].std(1).max(1)
        varying = np.flatnonzero(deviations >= MIN_LINE_DEVIATION * np.median(deviations))
        bounds.append((start + varying[0], start + varying[-1] + 1))
    return np.array(bounds, float).T


class FieldDetector:
    """Separates an image from its surround once, for modality detection and for every bundle that runs on it."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels
        self.thumbnail = create_thumbnail(pixels)
        self.foregrounds = (
            find_foregrounds(self.thumbnail) if min(self.thumbnail.shape[:2]) >= MIN_THUMBNAIL_SIDE else []
        )
        self._scale = np.array(pixels.shape[1::-1]) / self.thumbnail.shape[1::-1]
        self._fields: dict[bool, FieldOfView] = {}

    def detect(self, circular: bool) -> FieldOfView:
        """The field: a camera's circle if `circular` is set and one fits, or else a rectangle or a convex hull."""
        if circular not in self._fields:
            self._fields[circular] = self._fit_field(circular)
        return self._fields[circular]

    def count_fields(self) -> int:
        """The number of circular fields, such as 2 in a report that shows both eyes."""
        count = 1
        for region, other_regions in self.foregrounds:
            large_regions = [other for other in other_regions if other.sum() > MIN_SECOND_FIELD_FRACTION * region.sum()]
            for other in large_regions:
                nested = find_foregrounds(self.thumbnail, other)
                count += _fit_rim_circle(nested[-1].region if nested else other) is not None
        return count

    def _fit_field(self, circular: bool) -> FieldOfView:
        if self.foregrounds and circular:
            # The frame may crop a circle so far that it passes for a rectangle, and is then not the innermost region.
            circles = (self._fit_circular_field(foreground.region) for foreground in self.foregrounds)
            return next(filter(None, circles), None) or self._fit_outline(self.foregrounds[-1].region)
        if self.foregrounds and (region := find_bordered_region(self.thumbnail, self.foregrounds[0])) is not None:
            return self._fit_outline(region)
        return FieldOfView.from_frame(*self.pixels.shape[:2])

    def _get_bounds(self, region: np.ndarray) -> np.ndarray:
        """The top left and bottom right corners of `region`, in the image's pixels."""
        left, top, width, height = cv2.boundingRect(region)
        return np.array([(left, top), (left + width, top + height)]) * self._scale

    def _fit_circular_field(self, region: np.ndarray) -> FieldOfView | None:
        if (circle := _fit_rim_circle(region)) is None:
            return None
        centre, radius = circle.centre * self._scale, circle.radius * self._scale.mean()
        frame = [(0, 0), self.pixels.shape[1::-1]]
        low, high = np.where(_find_straight_cuts(self.thumbnail, region), self._get_bounds(region), frame)
        angles = np.linspace(0, 2 * np.pi, CIRCLE_VERTEX_COUNT, endpoint=False)
        outline = np.clip(centre + radius * np.c_[np.cos(angles), np.sin(angles)], low, high)
        return FieldOfView(outline, Point(*centre), 2 * radius, FieldShape.CIRCLE)

    def _fit_outline(self, region: np.ndarray) -> FieldOfView:
        low, high = self._get_bounds(region)
        hull_pixels = cv2.convexHull(cv2.findNonZero(region))[:, 0]
        pixel_corners = np.concatenate([hull_pixels + offset for offset in np.ndindex(2, 2)])
        outline = cv2.convexHull(pixel_corners.astype(np.int32))[:, 0]
        _, _, width, height = cv2.boundingRect(region)
        if cv2.contourArea(outline) > MIN_RECTANGLE_FILL * width * height:
            low, high = _refine_bounds(self.pixels, low, high, int(self._scale.max()) + 2)
            outline = np.array([low, (high[0], low[1]), high, (low[0], high[1])])
        else:
            outline = outline * self._scale
        diameter = np.linalg.norm(outline[:, None] - outline, axis=2).max()
        return FieldOfView(outline, Point(*(low + high) / 2), float(diameter), FieldShape.OUTLINE)


def detect_field(pixels: np.ndarray, circular: bool) -> FieldOfView:
    """The field of a `RetinalImage`'s pixels; see `FieldDetector.detect`."""
    return FieldDetector(pixels).detect(circular)
