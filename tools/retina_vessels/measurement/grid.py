"""The pixel grid that lengths are measured on: the field of view's bounding box, with square pixels."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from custom_nets.imaging.runs import PixelRuns, encode_runs
from custom_nets.types import Box, Ellipse, PixelSpacing, Point

SQUARE_PIXEL_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Grid:
    """Maps between image coordinates and grid coordinates. Layers and regions use grid coordinates."""

    image_shape: tuple[int, int]
    box: Box
    """The image's rows and columns that contain the field of view."""
    cropped_fov_mask: np.ndarray
    """The field of view within `box`, in the image's own pixels."""
    cropped_gradable_mask: np.ndarray
    """The part of `cropped_fov_mask` that is measured."""
    stretch: tuple[float, float]
    """Grid pixels per image pixel along x and y. Both are 1 unless the image's pixels are not square."""
    pixel_size_um: float | None

    @cached_property
    def fov_mask(self) -> np.ndarray:
        return self.resample(self.cropped_fov_mask)

    @cached_property
    def fov_runs(self) -> PixelRuns:
        return encode_runs(self.fov_mask)

    @property
    def is_fully_gradable(self) -> bool:
        return self.cropped_gradable_mask is self.cropped_fov_mask

    @cached_property
    def gradable_mask(self) -> np.ndarray:
        return self.fov_mask if self.is_fully_gradable else self.resample(self.cropped_gradable_mask)

    @cached_property
    def gradable_runs(self) -> PixelRuns:
        return self.fov_runs if self.is_fully_gradable else encode_runs(self.gradable_mask)

    @cached_property
    def image_gradable_area(self) -> int:
        """The gradable area in the image's own pixels."""
        return int(np.count_nonzero(self.cropped_gradable_mask))

    @property
    def gradable_fraction(self) -> float:
        return self.gradable_runs.pixel_count / self.fov_runs.pixel_count

    @cached_property
    def field_size(self) -> float:
        """The square root of the field's area, in grid pixels."""
        return math.sqrt(self.fov_runs.pixel_count)

    @property
    def origin(self) -> np.ndarray:
        return np.array([self.box[1].start, self.box[0].start])

    def crop(self, image_mask: np.ndarray) -> np.ndarray:
        """Return the part of an image-sized mask that is inside the field of view, cropped to `box`."""
        return np.asarray(image_mask, bool)[self.box] & self.cropped_fov_mask

    def crop_gradable(self, image_mask: np.ndarray) -> np.ndarray:
        """Return `crop` without the ungradable area."""
        return np.asarray(image_mask, bool)[self.box] & self.cropped_gradable_mask

    def uncrop(self, cropped_mask: np.ndarray) -> np.ndarray:
        """Return the image-sized mask of a result of `crop`."""
        image_mask = np.zeros(self.image_shape, bool)
        image_mask[self.box] = cropped_mask
        return image_mask

    def resample(self, cropped_mask: np.ndarray) -> np.ndarray:
        """Return a result of `crop` with square pixels."""
        if self.stretch == (1, 1):
            return cropped_mask
        grey_levels = cropped_mask.view(np.uint8) * np.uint8(255)
        return cv2.resize(grey_levels, None, fx=self.stretch[0], fy=self.stretch[1]) > 127

    def from_image(self, point: Point) -> np.ndarray:
        """Convert a point from image coordinates to grid coordinates."""
        return (np.array(point) - self.origin) * self.stretch

    def measure_diameter(self, ellipse: Ellipse) -> float:
        """Return the mean of the axes, in grid pixels, of an ellipse in the image."""
        cosine, sine = math.cos(ellipse.angle), math.sin(ellipse.angle)
        axes = np.array([[cosine, sine], [-sine, cosine]]) * [[ellipse.major_axis], [ellipse.minor_axis]]
        return float(np.linalg.svdvals(axes * self.stretch).mean())

    def compute_visible_fraction(self, points: np.ndarray) -> float:
        """Return the fraction of the (point_count, 2) points that lie in the gradable area."""
        pixels = np.floor(points).astype(int)
        pixels = pixels[((pixels >= 0) & (pixels < self.fov_mask.shape[::-1])).all(1)]
        return np.count_nonzero(self.gradable_mask[pixels[:, 1], pixels[:, 0]]) / len(points)

    def to_image(self, points: np.ndarray) -> np.ndarray:
        """Convert (..., 2) points from grid coordinates to image coordinates."""
        return points / self.stretch + self.origin


def build_grid(fov_mask: np.ndarray, spacing: PixelSpacing | None, ungradable_mask: np.ndarray | None = None) -> Grid:
    """Build the grid of an image-sized `fov_mask`. Pixels that are not square are resampled to the finer spacing."""
    fov_mask = np.ascontiguousarray(fov_mask, bool)
    left, top, width, height = cv2.boundingRect(fov_mask.view(np.uint8))
    box = (slice(top, top + height), slice(left, left + width))
    pixel_size_um = None
    stretch = (1.0, 1.0)
    if spacing is not None:
        pixel_size_um = min(spacing.width_um, spacing.height_um)
        if not math.isclose(spacing.width_um, spacing.height_um, rel_tol=SQUARE_PIXEL_TOLERANCE):
            stretch = (spacing.width_um / pixel_size_um, spacing.height_um / pixel_size_um)
    image_shape = (fov_mask.shape[0], fov_mask.shape[1])
    cropped_fov_mask = fov_mask[box]
    cropped_gradable_mask = cropped_fov_mask if ungradable_mask is None else cropped_fov_mask & ~ungradable_mask[box]
    return Grid(image_shape, box, cropped_fov_mask, cropped_gradable_mask, stretch, pixel_size_um)
