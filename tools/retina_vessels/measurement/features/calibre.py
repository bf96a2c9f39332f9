"""The width of the vessels."""

from functools import partial
from itertools import pairwise
from math import inf

from retina_vessels.measurement.feature import VESSEL_CLASSES, Feature, Variants
from retina_vessels.measurement.regions import QUADRANTS, RINGS, ZONE_B, ZONE_C
from retina_vessels.measurement.scope import Scope
from retina_vessels.measurement.units import DISC_DIAMETERS, FIELD_SIZES, PX, UM, Unit

CLASS_LIMITS = {PX: (4, 8, 16), UM: (25, 50, 100)}


def compute_mean_calibre(scope: Scope) -> float:
    return scope.compute_mean(scope.calibres, scope.lengths)


def compute_median_calibre(scope: Scope) -> float:
    return scope.compute_median(scope.calibres, scope.lengths)


def compute_major_calibre(scope: Scope) -> float:
    major = scope.layer.major_vessels
    return scope.compute_mean(major.calibres, major.lengths)


def compute_class_density(scope: Scope, unit: Unit, min_calibre: float, max_calibre: float) -> float | None:
    pixel_size = scope.retina.get_pixel_size(unit.ruler)
    if pixel_size is None:
        return None
    if not scope.layer.density:
        return 0.0
    calibres = scope.calibres * pixel_size
    is_in_class = (calibres >= min_calibre) & (calibres < max_calibre)
    return scope.layer.density * scope.compute_mean(is_in_class, scope.lengths * scope.calibres)


def _create_class_feature(unit: Unit, min_calibre: float, max_calibre: float) -> Feature:
    if min_calibre == 0:
        limits = f"under {max_calibre}"
    elif max_calibre == inf:
        limits = f"from {min_calibre}"
    else:
        limits = f"{min_calibre} to {max_calibre}"
    return Feature(
        name=f"density_calibre_{limits.replace(' ', '_')}{unit.suffix}",
        title=f"Density, calibre {limits} {unit.symbol}",
        definition="The part of `vessel_density` that vessels of this calibre contribute.",
        compute=partial(compute_class_density, unit=unit, min_calibre=min_calibre, max_calibre=max_calibre),
    )


FEATURES = (
    Feature(
        name="calibre_mean",
        title="Mean calibre",
        definition="The mean width, weighted by length.",
        compute=compute_mean_calibre,
        units=(PX, UM, FIELD_SIZES),
        variants=(
            Variants(regions=(*RINGS, *QUADRANTS), units=(PX, UM)),
            Variants(VESSEL_CLASSES, (ZONE_B, ZONE_C), (PX, UM, DISC_DIAMETERS)),
        ),
    ),
    Feature(
        name="calibre_median",
        title="Median calibre",
        definition="The median width, weighted by length.",
        compute=compute_median_calibre,
        units=(PX, UM),
    ),
    Feature(
        name="calibre_major",
        title="Major vessels' calibre",
        definition="The mean width of the major vessels.",
        compute=compute_major_calibre,
        units=(PX, UM, FIELD_SIZES, DISC_DIAMETERS),
        variants=(Variants(VESSEL_CLASSES, units=(PX, UM, DISC_DIAMETERS)),),
    ),
    *(
        _create_class_feature(unit, min_calibre, max_calibre)
        for unit, limits in CLASS_LIMITS.items()
        for min_calibre, max_calibre in pairwise((0, *limits, inf))
    ),
)
