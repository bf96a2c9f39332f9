"""How much of the field the vessels cover, by area and by length."""

import math

from retina_vessels.measurement.feature import MIN_GRADABLE_FOR_TOTALS, VESSEL_CLASSES, Feature, Variants
from retina_vessels.measurement.regions import ETDRS_GRID, FIELD, QUADRANTS, RINGS, ZONE_B, ZONE_C
from retina_vessels.measurement.scope import Scope
from retina_vessels.measurement.units import FIELD_SIZES, MM, PER_FIELD_SIZE, PER_MM, PX


def compute_vessel_density(scope: Scope) -> float:
    if scope.region is FIELD:
        return scope.layer.density
    return scope.shape.count_pixels(scope.layer.runs) / scope.area


def compute_fractal_dimension(scope: Scope) -> float:
    dimension = scope.layer.compute_fractal_dimension(None if scope.region is FIELD else scope.shape)
    if math.isnan(dimension):
        raise scope.create_shortage_error()
    return dimension


def compute_length(scope: Scope) -> float:
    return float(scope.lengths.sum())


def compute_length_density(scope: Scope) -> float:
    return compute_length(scope) / scope.area


def compute_skeleton_density(scope: Scope) -> float:
    return 1e3 * scope.layer.skeleton_pixel_count / scope.retina.grid.image_gradable_area


FEATURES = (
    Feature(
        name="vessel_density",
        title="Vessel density",
        definition="The fraction of the region's pixels that are vessel.",
        compute=compute_vessel_density,
        variants=(
            Variants(regions=(*RINGS, *QUADRANTS, *ETDRS_GRID)),
            Variants(VESSEL_CLASSES, (FIELD, ZONE_B, ZONE_C)),
        ),
    ),
    Feature(
        name="fractal_dimension",
        title="Fractal dimension",
        definition="The box-counting dimension, on grids of 4, 8, … 256 boxes across the vessels' bounding square.",
        compute=compute_fractal_dimension,
        min_gradable_fraction=MIN_GRADABLE_FOR_TOTALS,
        variants=(Variants(VESSEL_CLASSES, (FIELD, ZONE_B, ZONE_C)),),
    ),
    Feature(
        name="vessel_length_density",
        title="Skeleton pixels per 1,000",
        definition="Pixels of scikit-image's skeleton per 1,000 field pixels, which depends on the resolution.",
        compute=compute_skeleton_density,
    ),
    Feature(
        name="length",
        title="Length",
        definition="The total length of the centrelines.",
        compute=compute_length,
        min_gradable_fraction=MIN_GRADABLE_FOR_TOTALS,
        units=(FIELD_SIZES, PX, MM),
    ),
    Feature(
        name="length_density",
        title="Length density",
        definition="The length of the centrelines in the region, divided by its area.",
        compute=compute_length_density,
        units=(PER_MM,),
        variants=(Variants(regions=(*RINGS, *QUADRANTS), units=(PER_FIELD_SIZE, PER_MM)),),
    ),
)
