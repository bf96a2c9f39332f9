"""Every score of one image, for `retina-vessels evaluate` and the bundles' evaluate.json alike."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from custom_nets.errors import InputError
from custom_nets.imaging.skeletons import skeletonize
from custom_nets.metrics.calibration import compute_calibration_scores
from custom_nets.metrics.centreline import compute_calibre_scores, compute_cldice
from custom_nets.metrics.distances import compute_distance_scores
from custom_nets.metrics.overlap import compute_overlap_scores, compute_probability_scores
from custom_nets.metrics.vascular import compute_component_areas, compute_paper_measurements


@dataclass(frozen=True)
class EvaluationPair:
    """A prediction and its label, as (height, width) arrays. The label may be soft."""

    mask: np.ndarray
    probability: np.ndarray
    label: np.ndarray
    fov_mask: np.ndarray | None

    def resize(self, side: int | None) -> EvaluationPair:
        """Resample to a square grid by the nearest pixel, as VFGS-Net's paper scores. None keeps the size."""
        if not side:
            return self
        grid = np.ix_(*(((np.arange(side) + 0.5) * length / side).astype(int) for length in self.mask.shape))
        fov_mask = None if self.fov_mask is None else self.fov_mask[grid]
        return EvaluationPair(self.mask[grid], self.probability[grid], self.label[grid], fov_mask)

    def draw_differences(self) -> np.ndarray:
        """An RGB image: false negatives red, true positives green and false positives blue."""
        target = self.label > 0.5
        planes = (target & ~self.mask, target & self.mask, self.mask & ~target)
        return cv2.merge([plane.view(np.uint8) * np.uint8(255) for plane in planes])


def check_region(region: str, is_field_known: bool) -> None:
    if region not in ("image", "field") or (region == "field" and not is_field_known):
        raise InputError(f"region must be image, or field together with images or fields; got {region!r}")


def _measure_in_field(mask: np.ndarray, skeleton: np.ndarray, fov_mask: np.ndarray) -> dict[str, float]:
    mask = mask & fov_mask
    values = compute_paper_measurements(mask, skeleton & fov_mask, compute_component_areas(mask), int(fov_mask.sum()))
    # An empty mask has a dimension of 0, so that its image is not dropped.
    return {name: np.nan_to_num(value) for name, value in values.items()}


def score_pair(pair: EvaluationPair, region: str) -> dict[str, float]:
    """The scores in `region`. The vessel measurements are always inside the field, where one is known."""
    check_region(region, pair.fov_mask is not None)
    frame = np.ones(pair.mask.shape, bool)
    fov_mask = frame if pair.fov_mask is None else pair.fov_mask
    region_mask = fov_mask if region == "field" else frame
    label = pair.label.astype(np.float32)
    mask = pair.mask & region_mask
    target = (label > 0.5) & region_mask
    mask_skeleton, target_skeleton = skeletonize(mask), skeletonize(target)
    scores = (
        compute_overlap_scores(mask[region_mask], target[region_mask])
        | compute_distance_scores(mask, target)
        | compute_probability_scores(pair.probability[region_mask], label[region_mask])
        | {"cldice": compute_cldice(mask, target, mask_skeleton, target_skeleton)}
        | compute_calibration_scores(pair.probability, label, region_mask)
        | compute_calibre_scores(mask, target, target_skeleton)
    )
    expected = _measure_in_field(target, target_skeleton, fov_mask)
    for name, value in _measure_in_field(mask, mask_skeleton, fov_mask).items():
        scores[f"{name}_predicted"] = value
        scores[f"{name}_label"] = expected[name]
        scores[f"{name}_error"] = abs(value - expected[name])
    return {name: float(value) for name, value in scores.items()}
