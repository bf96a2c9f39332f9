"""How far the vessels depart from straight lines."""

import numpy as np

from retina_vessels.measurement.feature import VESSEL_CLASSES, Feature, Variants
from retina_vessels.measurement.regions import FIELD, ZONE_B, ZONE_C
from retina_vessels.measurement.scope import Scope
from retina_vessels.measurement.units import PER_FIELD_SIZE, PER_MM, PER_PX

MIN_LENGTH_CALIBRES = 6  # the shape of a shorter segment or vessel is mostly that of its ends
MIN_CALIBRE = 2  # pixels
MIN_CHORD_FRACTION = 0.1  # a loop has almost no chord


def _is_long_enough(lengths: np.ndarray, calibres: np.ndarray) -> np.ndarray:
    return lengths >= MIN_LENGTH_CALIBRES * np.maximum(calibres, MIN_CALIBRE)


def compute_arc_chord_ratio(scope: Scope) -> float:
    graph, centrelines = scope.layer.graph, scope.layer.centrelines
    arcs = np.bincount(graph.segment_indices, centrelines.lengths)
    chords = np.linalg.norm(centrelines.points[graph.offsets[1:] - 1] - centrelines.points[graph.offsets[:-1]], axis=1)
    is_selected = _is_long_enough(arcs, centrelines.segment_calibres) & (chords > MIN_CHORD_FRACTION * arcs)
    return scope.compute_mean(arcs[is_selected] / chords[is_selected], arcs[is_selected])


def _average_over_long_vessels(scope: Scope, values: np.ndarray) -> float:
    """Average a per-point array of the layer's paths over the region."""
    paths = scope.layer.paths
    is_long = _is_long_enough(
        np.bincount(paths.vessel_indices, paths.lengths), paths.compute_vessel_means(paths.calibres)
    )
    return scope.compute_mean(
        values, paths.lengths * (is_long[paths.vessel_indices] & scope.shape.contains(paths.points))
    )


def compute_mean_curvature(scope: Scope) -> float:
    return _average_over_long_vessels(scope, scope.layer.paths.curvatures)


def compute_tortuosity_density(scope: Scope) -> float:
    return _average_over_long_vessels(scope, scope.layer.paths.tortuosity_densities)


def compute_major_tortuosity(scope: Scope) -> float:
    major = scope.layer.major_vessels
    # The median, because the few windows in which a path passes from one vessel to another would dominate a mean.
    return scope.compute_median(major.arc_chord_ratios, major.lengths * scope.shape.contains(major.points))


FEATURES = (
    Feature(
        name="tortuosity_arc_chord",
        title="Tortuosity (arc/chord)",
        definition="The length of a segment between junctions over the distance between its ends, averaged by length.",
        compute=compute_arc_chord_ratio,
    ),
    Feature(
        name="tortuosity_curvature",
        title="Curvature",
        definition="The mean absolute curvature of whole vessels, in radians per length (Hart's τ₄).",
        compute=compute_mean_curvature,
        units=(PER_PX, PER_MM, PER_FIELD_SIZE),
    ),
    Feature(
        name="tortuosity_major",
        title="Major vessels' tortuosity",
        definition="The median arc over chord of a window, 0.1 field sizes long, that slides along the major vessels.",
        compute=compute_major_tortuosity,
        variants=(Variants(VESSEL_CLASSES, (FIELD, ZONE_B, ZONE_C)),),
    ),
    Feature(
        name="tortuosity_density",
        title="Tortuosity density",
        definition="Grisan's density of whole vessels, averaged by length.",
        compute=compute_tortuosity_density,
        units=(PER_PX, PER_MM, PER_FIELD_SIZE),
        variants=(Variants(VESSEL_CLASSES, (FIELD, ZONE_B, ZONE_C), (PER_FIELD_SIZE,)),),
    ),
)
