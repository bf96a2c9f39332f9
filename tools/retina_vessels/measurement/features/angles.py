"""The angles of forks and of the temporal arcades."""

import math

import numpy as np

from retina_vessels.measurement.circles import find_circle_crossings
from retina_vessels.measurement.errors import UndefinedValueError
from retina_vessels.measurement.feature import VESSEL_CLASSES, Feature, Variants
from retina_vessels.measurement.regions import FIELD, ZONE_C
from retina_vessels.measurement.scope import Scope
from retina_vessels.measurement.units import DEGREES
from retina_vessels.types import Structure

ARCADE_RADII = np.linspace(0.667, 0.787, 5)  # of the distance from the disc to the fovea, as in VascX
MAX_ARCADE_ANGLE = math.radians(90)  # from the line to the fovea


def compute_branching_angle(scope: Scope) -> float:
    forks = scope.layer.forks
    is_selected = scope.shape.contains(forks.points) & scope.layer.is_member[forks.segment_indices].all(1)
    if not is_selected.any():
        raise UndefinedValueError(f"no {scope.structure} fork to measure in {scope.region.title}")
    return float(np.median(forks.angles[is_selected]))


def compute_arcade_angle(scope: Scope) -> float:
    disc_centre = scope.retina.get_disc_centre()
    axis = scope.retina.get_fovea() - disc_centre
    paths = scope.layer.paths
    arcade_angles = []
    for radius in ARCADE_RADII * np.linalg.norm(axis):
        offsets, indices = find_circle_crossings(paths, disc_centre, radius)
        angles = np.arctan2(offsets @ (-axis[1], axis[0]), offsets @ axis)
        sides = [np.flatnonzero((sign * angles > 0) & (sign * angles < MAX_ARCADE_ANGLE)) for sign in (1, -1)]
        if all(len(side) for side in sides):
            first, second = (angles[side[paths.calibres[indices[side]].argmax()]] for side in sides)
            arcade_angles.append(first - second)
    if len(arcade_angles) < len(ARCADE_RADII) / 2:
        raise UndefinedValueError(f"a temporal {scope.structure} arcade is not in view")
    return math.degrees(np.median(arcade_angles))


FEATURES = (
    Feature(
        name="branching_angle",
        title="Branching angle",
        definition="The median angle between the two daughters of a fork, with crossings left out.",
        compute=compute_branching_angle,
        units=(DEGREES,),
        variants=(Variants(VESSEL_CLASSES, (FIELD, ZONE_C), (DEGREES,)),),
    ),
    Feature(
        name="arcade_angle",
        title="Temporal arcade angle",
        definition="The angle at the disc's centre between the widest upper and the widest lower temporal vessel.",
        compute=compute_arcade_angle,
        units=(),
        variants=(Variants(VESSEL_CLASSES, units=(DEGREES,)),),
        requires=(Structure.DISC,),
    ),
)
