"""The major vessels: a fixed length of the widest ones, so that it does not matter how many thin ones were seen."""

from dataclasses import dataclass

import numpy as np

from retina_vessels.measurement.paths import VesselPaths

WINDOW_LENGTH = 0.1  # field sizes; about 0.8 disc diameters in a 45° photograph


@dataclass(frozen=True, eq=False)
class MajorVessels:
    """Each array has one entry for each point, and describes the window of vessel that is centred there."""

    points: np.ndarray
    lengths: np.ndarray
    """The length of vessel that each point represents."""
    calibres: np.ndarray
    arc_chord_ratios: np.ndarray


def select_major_vessels(paths: VesselPaths, field_size: float, total_length: float) -> MajorVessels:
    """Slide a window along every vessel, and keep the widest positions up to `total_length` field sizes."""
    half_window = WINDOW_LENGTH * field_size / 2
    distances = paths.distances
    first_distances = distances[paths.first_indices[paths.vessel_indices]]
    last_distances = distances[paths.last_indices[paths.vessel_indices]]
    centres = np.flatnonzero(np.minimum(distances - first_distances, last_distances - distances) > half_window)
    # The window is rounded outwards to the paths' points.
    starts = np.searchsorted(distances, distances[centres] - half_window, "right") - 1
    lasts = np.searchsorted(distances, distances[centres] + half_window)

    areas, lengths = np.cumsum(paths.calibres * paths.lengths), np.cumsum(paths.lengths)
    calibres = (areas[lasts] - areas[starts]) / (lengths[lasts] - lengths[starts])
    chords = np.linalg.norm(paths.points[lasts] - paths.points[starts], axis=1)
    ratios = (distances[lasts] - distances[starts]) / np.maximum(chords, 1e-3)

    order = np.argsort(-calibres)
    widest = order[np.cumsum(paths.lengths[centres[order]]) <= total_length * field_size]
    return MajorVessels(paths.points[centres[widest]], paths.lengths[centres[widest]], calibres[widest], ratios[widest])
