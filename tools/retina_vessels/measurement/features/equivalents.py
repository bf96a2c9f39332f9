"""The central retinal artery and vein equivalents (Knudtson et al. 2003), and their ratio."""

import math
from collections.abc import Sequence

import numpy as np

from retina_vessels.measurement.circles import find_circle_crossings
from retina_vessels.measurement.errors import UndefinedValueError
from retina_vessels.measurement.feature import MIN_GRADABLE_FOR_TOTALS, Feature
from retina_vessels.measurement.geometry import AnnularSector
from retina_vessels.measurement.regions import ZONE_B
from retina_vessels.measurement.scope import VESSEL_NOUNS, Scope
from retina_vessels.measurement.units import DISC_DIAMETERS, PX, UM
from retina_vessels.types import Structure

BRANCHING_COEFFICIENTS = {Structure.ARTERY: 0.88, Structure.VEIN: 0.95}
VESSEL_COUNT = 6
MIN_VESSEL_COUNT = 4
CIRCLE_COUNT = 15
MIN_CIRCLE_COUNT = 5
MIN_CIRCLE_VISIBLE_FRACTION = 0.95


def combine_calibres(calibres: Sequence[float], coefficient: float) -> float:
    """Join the widest with the narrowest, the second widest with the second narrowest, and so on, until one is left."""
    widths = sorted(calibres)
    while len(widths) > 1:
        pair_count = len(widths) // 2
        joined = [coefficient * math.hypot(widths[index], widths[-1 - index]) for index in range(pair_count)]
        widths = sorted(joined + widths[pair_count:-pair_count])
    return widths[0]


def _list_circle_radii(scope: Scope) -> np.ndarray:
    """Return radii across the zone, without the outer ones that the field's edge cuts, as those miss vessels."""
    zone = scope.shape
    radii = np.linspace(zone.inner_radius, zone.outer_radius, CIRCLE_COUNT + 2)[1:-1]
    circles = (AnnularSector(zone.centre, 0, radius).compute_outlines()[0] for radius in radii)
    visible_fractions = np.array([scope.retina.grid.compute_visible_fraction(circle) for circle in circles])
    return radii[: max(np.count_nonzero(visible_fractions >= MIN_CIRCLE_VISIBLE_FRACTION), MIN_CIRCLE_COUNT)]


def select_widest_crossings(scope: Scope) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, for each circle across the zone, the path point indices and calibres of the widest vessels it cuts."""
    paths = scope.paths
    radii = _list_circle_radii(scope)
    circles = []
    for radius in radii:
        indices = find_circle_crossings(paths, scope.shape.centre, radius)[1]
        # A vessel that meanders across the circle counts once.
        vessel_indices, first_indices, groups, _ = np.unique_all(paths.vessel_indices[indices])
        if len(vessel_indices) >= MIN_VESSEL_COUNT:
            calibres = np.bincount(groups, paths.calibres[indices]) / np.bincount(groups)
            widest = np.argsort(calibres)[-VESSEL_COUNT:]
            circles.append((indices[first_indices[widest]], calibres[widest]))
    if len(circles) < len(radii) / 2:
        raise UndefinedValueError(f"fewer than {MIN_VESSEL_COUNT} {VESSEL_NOUNS[scope.structure]} cross zone B")
    return circles


def compute_equivalent(scope: Scope) -> float:
    """Return the mean, over circles across the zone, of the equivalent of the widest vessels that each cuts."""
    coefficient = BRANCHING_COEFFICIENTS[scope.structure]
    circles = select_widest_crossings(scope)
    return float(np.mean([combine_calibres(calibres.tolist(), coefficient) for _, calibres in circles]))


def compute_arteriovenous_ratio(scope: Scope) -> float:
    return compute_equivalent(scope) / compute_equivalent(scope.select_layer(Structure.VEIN))


FEATURES = (
    Feature(
        name="crae",
        title="CRAE",
        definition="The central retinal artery equivalent: the six widest arteries of zone B, joined with k = 0.88.",
        compute=compute_equivalent,
        min_gradable_fraction=MIN_GRADABLE_FOR_TOTALS,
        units=(PX, UM, DISC_DIAMETERS),
        layer=Structure.ARTERY,
        region=ZONE_B,
    ),
    Feature(
        name="crve",
        title="CRVE",
        definition="The central retinal vein equivalent: the six widest veins of zone B, joined with k = 0.95.",
        compute=compute_equivalent,
        min_gradable_fraction=MIN_GRADABLE_FOR_TOTALS,
        units=(PX, UM, DISC_DIAMETERS),
        layer=Structure.VEIN,
        region=ZONE_B,
    ),
    Feature(
        name="avr",
        title="AVR",
        definition="The arteriovenous ratio: CRAE divided by CRVE.",
        compute=compute_arteriovenous_ratio,
        min_gradable_fraction=MIN_GRADABLE_FOR_TOTALS,
        layer=Structure.ARTERY,
        region=ZONE_B,
        requires=(Structure.VEIN,),
    ),
)
