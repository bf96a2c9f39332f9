"""Which eye a photograph shows. The temporal side is the image's left in a right eye."""

import numpy as np

from custom_nets.enums import Laterality
from custom_nets.types import Landmarks
from retina_vessels.measurement.paths import VesselPaths

MAX_FOVEA_SLOPE = 1.0  # on a steeper line from the disc, the image is rotated or a landmark is wrong
ARCADE_DISTANCE_RANGE = (1.5, 3.0)  # disc diameters from the disc's centre
MIN_ARCADE_LENGTH = 4.0  # disc diameters of vessel within that range
MIN_ARCADE_DRIFT = 0.1  # the mean x component of the vessels' unit direction; about 0.45 is usual
FLOW_EXPONENT = 4  # weighting by Poiseuille's law lets the arcades decide
MIN_SIDE_EXCESS = 0.25  # the weighted fraction of vessel on one side of the fovea less the other's; about 0.7 is usual


def infer_from_fovea(landmarks: Landmarks) -> Laterality | None:
    """Return the eye from the fovea, which is temporal to the disc. None if that cannot be told."""
    if landmarks.disc is None or landmarks.fovea is None:
        return None
    dx, dy = np.subtract(landmarks.fovea, landmarks.disc.centre)
    if abs(dy) >= MAX_FOVEA_SLOPE * abs(dx):
        return None
    return Laterality.RIGHT if dx < 0 else Laterality.LEFT


def _compute_flow_steps(paths: VesselPaths) -> np.ndarray:
    """Return the (x, y) step to each point from its predecessor, weighted by the vessel's flow."""
    steps = np.diff(paths.points, axis=0, prepend=paths.points[:1])
    return steps * (paths.calibres**FLOW_EXPONENT * ~paths.is_start)[:, None]


def infer_from_vessels(paths: VesselPaths, disc_centre: np.ndarray, disc_diameter: float) -> Laterality | None:
    """Return the eye from the arcades, which bend temporally even where the macula is dark. None if they do not."""
    offsets = paths.points - disc_centre
    distances = np.hypot(offsets[:, 0], offsets[:, 1]) / disc_diameter
    is_selected = (distances > ARCADE_DISTANCE_RANGE[0]) & (distances < ARCADE_DISTANCE_RANGE[1])
    if paths.lengths[is_selected].sum() < MIN_ARCADE_LENGTH * disc_diameter:
        return None
    steps = _compute_flow_steps(paths)[is_selected]
    outward_dx = steps[:, 0] * np.sign((steps * offsets[is_selected]).sum(1))
    drift = outward_dx.sum() / np.linalg.norm(steps, axis=1).sum()
    if not abs(drift) >= MIN_ARCADE_DRIFT:
        return None
    return Laterality.RIGHT if drift < 0 else Laterality.LEFT


def infer_without_disc(paths: VesselPaths, fovea: np.ndarray) -> Laterality | None:
    """Return the eye from the widest vessels, which are nasal to the fovea. None if neither side has most of them."""
    weights = np.linalg.norm(_compute_flow_steps(paths), axis=1)
    excess = weights @ np.sign(paths.points[:, 0] - fovea[0])
    if not abs(excess) > MIN_SIDE_EXCESS * weights.sum():
        return None
    return Laterality.RIGHT if excess > 0 else Laterality.LEFT
