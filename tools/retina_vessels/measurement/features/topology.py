"""Counts of components, junctions and ends."""

import numpy as np

from retina_vessels.measurement.feature import MIN_GRADABLE_FOR_TOTALS, Feature
from retina_vessels.measurement.scope import Scope

MIN_COMPONENT_FRACTION = 1e-4  # of the field's area
MIN_GRADABLE_FOR_COMPONENTS = 0.99  # even a thin ungradable line divides every vessel that it crosses


def compute_component_density(scope: Scope) -> float:
    return 1e5 * len(scope.layer.component_areas) / scope.retina.grid.image_gradable_area


def count_large_components(scope: Scope) -> int:
    min_area = MIN_COMPONENT_FRACTION * scope.retina.grid.image_gradable_area
    return int(np.count_nonzero(scope.layer.component_areas >= min_area))


def count_branch_points(scope: Scope) -> int:
    return int(np.count_nonzero(scope.layer.graph.junction_degrees == 3))


def count_crossings(scope: Scope) -> int:
    return int(np.count_nonzero(scope.layer.graph.junction_degrees > 3))


def count_end_points(scope: Scope) -> int:
    gradable_mask = scope.retina.grid.gradable_mask
    tips = scope.layer.centrelines.tip_pixels[scope.layer.graph.is_free]
    tips = tips[((tips >= 0) & (tips < gradable_mask.shape[::-1])).all(1)]
    return int(np.count_nonzero(gradable_mask[tips[:, 1], tips[:, 0]]))


FEATURES = (
    Feature(
        name="component_count_normalized",
        title="Components per 100,000 px",
        definition="8-connected components per 100,000 field pixels, which depends on the resolution.",
        compute=compute_component_density,
        min_gradable_fraction=MIN_GRADABLE_FOR_COMPONENTS,
    ),
    Feature(
        name="component_count_scale_free",
        title="Components above 0.01% of the field",
        definition="The number of components of at least 0.01% of the field's area.",
        compute=count_large_components,
        min_gradable_fraction=MIN_GRADABLE_FOR_COMPONENTS,
    ),
    Feature(
        name="branch_points",
        title="Branch points",
        definition="The number of junctions of three segments.",
        compute=count_branch_points,
        min_gradable_fraction=MIN_GRADABLE_FOR_TOTALS,
    ),
    Feature(
        name="crossings",
        title="Crossings",
        definition="The number of junctions of four or more segments; a crossing under 45° is two branch points.",
        compute=count_crossings,
        min_gradable_fraction=MIN_GRADABLE_FOR_TOTALS,
    ),
    Feature(
        name="end_points",
        title="End points",
        definition="The number of free ends, without those where a vessel leaves the field.",
        compute=count_end_points,
        min_gradable_fraction=MIN_GRADABLE_FOR_TOTALS,
    ),
)
