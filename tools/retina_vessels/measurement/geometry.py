"""The one shape that every ring, quadrant, zone and ETDRS sector has, in grid coordinates."""

import math
from dataclasses import dataclass, replace
from enum import Enum
from typing import Self

import numpy as np

from custom_nets.imaging.runs import PixelRuns, decode_runs

OUTLINE_POINT_COUNT = 128


class Side(Enum):
    """A quadrant between the diagonals. The value is the angle of its axis in degrees, with y pointing down."""

    RIGHT = 0
    LOWER = 90
    LEFT = 180
    UPPER = 270


@dataclass(frozen=True, eq=False)
class AnnularSector:
    """The points with `inner_radius <= distance < outer_radius` from `centre`, on one `side` or all around."""

    centre: np.ndarray
    inner_radius: float = 0.0
    outer_radius: float = math.inf
    side: Side | None = None

    @property
    def area(self) -> float:
        """The area in square pixels, including any part outside the field of view."""
        ring_area = math.pi * (self.outer_radius**2 - self.inner_radius**2)
        return ring_area if self.side is None else ring_area / len(Side)

    def select_side(self, side: Side) -> Self:
        return replace(self, side=side)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Return whether each of the (point_count, 2) points lies inside."""
        # Single precision, so that rounding error does not decide the side of a point on a diagonal.
        dx = (points[:, 0] - self.centre[0]).astype(np.float32)
        dy = (points[:, 1] - self.centre[1]).astype(np.float32)
        squared_distances = dx**2 + dy**2
        is_inside = (squared_distances >= self.inner_radius**2) & (squared_distances < self.outer_radius**2)
        match self.side:
            case Side.UPPER:
                is_inside &= -dy > abs(dx)
            case Side.LOWER:
                is_inside &= dy > abs(dx)
            case Side.LEFT:
                is_inside &= (-dx >= abs(dy)) & (dx < 0)
            case Side.RIGHT:
                is_inside &= dx >= abs(dy)
        return is_inside

    def _clip_runs(self, runs: PixelRuns) -> tuple[PixelRuns, PixelRuns]:
        """Return the parts of `runs` that lie inside, left and right of the inner circle. Many are empty."""
        top = self.centre[1] if self.side is Side.LOWER else self.centre[1] - self.outer_radius
        bottom = self.centre[1] if self.side is Side.UPPER else self.centre[1] + self.outer_radius
        span = slice(*np.searchsorted(runs.rows, (top - 0.5, bottom - 0.5)))
        rows = runs.rows[span]
        dy = abs(rows + 0.5 - self.centre[1])
        starts, stops = self._get_chords(dy, self.outer_radius)
        starts, stops = np.maximum(starts, runs.starts[span]), np.minimum(stops, runs.stops[span])

        if self.side is not None:
            left_diagonal, right_diagonal = self._get_column_range(dy)
            if self.side is Side.LEFT:
                stops = np.minimum(stops, left_diagonal)
            elif self.side is Side.RIGHT:
                starts = np.maximum(starts, right_diagonal)
            else:
                starts, stops = np.maximum(starts, left_diagonal), np.minimum(stops, right_diagonal)

        hole_starts, hole_stops = self._get_chords(dy, self.inner_radius)
        stops = np.maximum(starts, stops)
        left_runs = PixelRuns(rows, starts, hole_starts.clip(starts, stops))
        return left_runs, PixelRuns(rows, hole_stops.clip(starts, stops), stops)

    def count_pixels(self, runs: PixelRuns) -> int:
        """Count the pixels of `runs` whose centres lie inside."""
        return sum(part.pixel_count for part in self._clip_runs(runs))

    def rasterize_runs(self, runs: PixelRuns) -> np.ndarray:
        """Return a mask of the pixels of `runs` that lie inside, cropped to their bounding box."""
        parts = self._clip_runs(runs)
        rows = np.concatenate([part.rows for part in parts])
        starts = np.concatenate([part.starts for part in parts]).astype(int)
        stops = np.concatenate([part.stops for part in parts]).astype(int)
        is_filled = stops > starts
        return decode_runs(PixelRuns(rows[is_filled], starts[is_filled], stops[is_filled]))

    def _get_chords(self, dy: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        return self._get_column_range(np.sqrt(np.maximum(radius**2 - dy**2, 0)))

    def _get_column_range(self, half_widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the start and stop of the columns whose centres are within `half_widths` of the centre's x."""
        starts = np.floor(self.centre[0] - half_widths + 0.5)
        return starts, np.maximum(np.ceil(self.centre[0] + half_widths - 0.5), starts)

    def compute_outlines(self) -> list[np.ndarray]:
        """Return the boundary as closed polygons of (point_count, 2). `outer_radius` must be finite."""
        axis, half_angle = (0, 180) if self.side is None else (self.side.value, 45)
        angles = np.radians(np.linspace(axis - half_angle, axis + half_angle, OUTLINE_POINT_COUNT))
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
        outer, inner = self.centre + self.outer_radius * directions, self.centre + self.inner_radius * directions
        if self.side is not None:
            return [np.concatenate([outer, inner[::-1]])]
        return [outer, inner] if self.inner_radius else [outer]
