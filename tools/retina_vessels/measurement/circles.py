"""Where vessels cross a circle. A circle cuts a trunk or its branches, never both, so it counts each vessel once."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from retina_vessels.measurement.paths import VesselPaths


def find_circle_crossings(paths: VesselPaths, centre: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the (x, y) offset from `centre` and the index of the next path point, for each crossing of the circle."""
    offsets = paths.points - centre
    distances = np.hypot(offsets[:, 0], offsets[:, 1])
    is_outside = distances >= radius
    indices = np.flatnonzero((is_outside != np.roll(is_outside, 1)) & ~paths.is_start)
    fractions = (radius - distances[indices - 1]) / (distances[indices] - distances[indices - 1])
    return offsets[indices - 1] + fractions[:, None] * (offsets[indices] - offsets[indices - 1]), indices
