"""The scores on which a predicted mask is judged."""

import numpy as np

from custom_nets.metrics.vascular import compute_component_areas
from custom_nets.types import FieldOfView
from retina_vessels.types import Segmentation, Structure

ANALYSIS_DIAMETER = 1024
LARGE_COMPONENT_FRACTION = 0.001  # of the field's area
MAX_LARGE_COMPONENT_THRESHOLD = 800  # pixels at `ANALYSIS_DIAMETER`
UNCERTAIN_RANGE = (0.2, 0.8)


def is_uncertain(probability: np.ndarray) -> np.ndarray:
    return (probability > UNCERTAIN_RANGE[0]) & (probability < UNCERTAIN_RANGE[1])


def compute_mask_metrics(segmentation: Segmentation, structure: Structure, field: FieldOfView) -> dict[str, float]:
    """The `gradable` fraction of the field, and the scores of a predicted mask in it.

    They are its `density`, its `connected` fraction in large components, and the `uncertain` pixels per mask pixel.
    """
    step = max(1, round(field.diameter / ANALYSIS_DIAMETER))
    planes = segmentation.masks[structure], segmentation.probabilities[structure], segmentation.fov_mask
    mask, probability, fov_mask = (np.ascontiguousarray(plane[field.box][::step, ::step]) for plane in planes)
    gradable_area = field_area = max(int(np.count_nonzero(fov_mask)), 1)
    if Structure.UNGRADABLE in segmentation.masks:
        gradable_area = int(
            np.count_nonzero(fov_mask & ~segmentation.masks[Structure.UNGRADABLE][field.box][::step, ::step])
        )
    areas = compute_component_areas(mask)
    mask_area = max(areas.sum(), 1)
    is_large = areas > min(LARGE_COMPONENT_FRACTION * field_area, MAX_LARGE_COMPONENT_THRESHOLD)
    return {
        "gradable": gradable_area / field_area,
        "density": float(areas.sum() / max(gradable_area, 1)),
        "connected": float(areas[is_large].sum() / mask_area),
        "uncertain": float(np.count_nonzero(is_uncertain(probability)) / mask_area),
    }
