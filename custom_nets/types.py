"""The core value types of an image and its geometry.

Points are (x, y) in pixels from the image's top left corner, so a pixel's centre is at ½. Arrays are (height, width).
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np

from custom_nets.enums import Laterality

type Box = tuple[slice, slice]
"""The rows and the columns of a rectangle."""


class Point(NamedTuple):
    x: float
    y: float


class PixelSpacing(NamedTuple):
    """The size of a pixel on the retina."""

    height_um: float
    width_um: float


@dataclass(frozen=True)
class RetinalImage:
    """An image in the orientation that a viewer shows."""

    pixels: np.ndarray
    """(height, width, 1 or 3): uint8, or float32 from 0 to 1."""
    spacing: PixelSpacing | None = None
    laterality: Laterality | None = None
    """As the file states it, like `spacing`."""


class LabelEncoding(StrEnum):
    """The meaning of a label's values."""

    BINARY = "binary"
    """One foreground value, possibly with anti-aliased edges or compression artefacts."""
    CLASSES = "classes"
    """Each non-zero value is a class."""
    SOFT = "soft"
    """The values are probabilities, from 0 to the label's `full_scale`."""


@dataclass(frozen=True)
class LabelMap:
    """A label's stored values, without intensity scaling."""

    values: np.ndarray
    """(height, width, 1 or 3), unsigned integers."""
    encoding: LabelEncoding
    full_scale: int
    """The value that stands for probability 1."""
    spacing: PixelSpacing | None = None

    @property
    def levels(self) -> np.ndarray:
        """(height, width): the maximum over the channels."""
        if self.values.shape[2] == 1:
            return self.values[..., 0]
        return np.maximum.reduce(self.values.transpose(2, 0, 1))

    def to_mask(self) -> np.ndarray:
        """(height, width), true on the foreground."""
        return self.levels > (0 if self.encoding is LabelEncoding.CLASSES else self.full_scale // 2)

    def to_probability(self) -> np.ndarray:
        """(height, width), float32 from 0 to 1."""
        if self.encoding is LabelEncoding.SOFT:
            return self.levels.astype(np.float32) / self.full_scale
        return self.to_mask().astype(np.float32)


class FieldShape(StrEnum):
    """The values of the `field` column."""

    CIRCLE = "circle"
    OUTLINE = "outline"
    FRAME = "whole frame"


@dataclass(frozen=True)
class FieldOfView:
    """The convex part of an image that shows the retina."""

    outline: np.ndarray
    """(vertices, 2) points."""
    centre: Point
    diameter: float
    """Of the camera's circle, even where the frame cuts it. Without a circle, the outline's longest chord."""
    shape: FieldShape

    @classmethod
    def from_frame(cls, height: int, width: int) -> Self:
        """The field of an image that has no surround."""
        outline = np.array([(0, 0), (width, 0), (width, height), (0, height)], float)
        return cls(outline, Point(width / 2, height / 2), float(np.hypot(height, width)), FieldShape.FRAME)

    @property
    def box(self) -> Box:
        """The bounding box."""
        (left, top), (right, bottom) = np.rint([self.outline.min(0), self.outline.max(0)]).astype(int).tolist()
        return slice(top, bottom), slice(left, right)

    def rasterize(self, height: int, width: int, box: Box | None = None) -> np.ndarray:
        """The mask of the pixels whose centre is in the field: of the image, or of `box` resized to this size."""
        rows, columns = box or (slice(0, height), slice(0, width))
        x = (self.outline[:, 0] - columns.start) * width / (columns.stop - columns.start)
        y = (self.outline[:, 1] - rows.start) * height / (rows.stop - rows.start)
        # Intersect each row of centres with each edge. OpenCV's fill would add the pixels that the outline touches.
        with np.errstate(divide="ignore", invalid="ignore"):
            edge_fraction = (np.arange(height)[:, None] + 0.5 - y) / (np.roll(y, 1) - y)
            intersections = x + edge_fraction * (np.roll(x, 1) - x)
        intersects = (edge_fraction >= 0) & (edge_fraction <= 1)
        first = np.ceil(intersections.min(1, where=intersects, initial=width) - 0.5).astype(np.int32)
        last = np.floor(intersections.max(1, where=intersects, initial=0) - 0.5).astype(np.int32)
        mask = np.zeros((height, width), bool)
        for row, start, stop in zip(mask, first.clip(0).tolist(), (last + 1).clip(0).tolist(), strict=True):
            row[start:stop] = True
        return mask


@dataclass(frozen=True)
class CropGeometry:
    """The part of an image that a network's input covers."""

    box: Box
    image_size: tuple[int, int]
    """The image's height and width."""
    network_size: tuple[int, int]
    """The input's height and width."""

    @property
    def origin(self) -> Point:
        return Point(self.box[1].start, self.box[0].start)

    @property
    def scale(self) -> np.ndarray:
        """Image pixels per network pixel, along x and y."""
        return np.array([side.stop - side.start for side in self.box[::-1]]) / self.network_size[::-1]

    def to_image(self, points: np.ndarray) -> np.ndarray:
        """Map (..., 2) points from the network's input to the image."""
        return points * self.scale + self.origin

    def to_network(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `to_image`."""
        return (points - np.array(self.origin)) / self.scale


@dataclass(frozen=True)
class ScoreMap:
    """A plane at network resolution, which is sampled at image points without being resized."""

    values: np.ndarray
    geometry: CropGeometry

    def sample(self, points: np.ndarray) -> np.ndarray:
        """The nearest value to each of (count, 2) image points."""
        columns, rows = self.geometry.to_network(points).astype(np.intp).T
        return self.values[rows.clip(0, self.values.shape[0] - 1), columns.clip(0, self.values.shape[1] - 1)]


@dataclass(frozen=True)
class Ellipse:
    centre: Point
    major_axis: float
    """The full length, in pixels."""
    minor_axis: float
    angle: float
    """Of the major axis, in radians from the x axis towards the y axis."""

    @property
    def diameter(self) -> float:
        """The mean of the axes."""
        return (self.major_axis + self.minor_axis) / 2


@dataclass(frozen=True)
class Landmarks:
    """Each is None where it is not in view or not known."""

    disc: Ellipse | None = None
    fovea: Point | None = None


@dataclass(frozen=True)
class Anatomy:
    """The output of an anatomy bundle."""

    artery_scores: ScoreMap
    """The artery logit minus the vein logit."""
    landmarks: Landmarks
