"""The stages of `segment` for one input, up to the store."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from custom_nets.io.labels import read_label
from custom_nets.io.readers import check_same_size, read_image
from retina_vessels.cohort.measuring import SegmentedImage, measure_image
from retina_vessels.cohort.scale import ScaleOptions
from retina_vessels.inference.segmenter import Segmenter
from retina_vessels.quality.images import check_not_blank, check_quality
from retina_vessels.results.analysis import Analysis
from retina_vessels.results.schema import CLASS_PREFIX, get_mask_column
from retina_vessels.types import ImageRecord, Segmentation, Structure


def _read_corrections(corrections: Mapping[str, Path], pixels: np.ndarray) -> dict[str, np.ndarray]:
    masks = {column: read_label(path) for column, path in corrections.items()}
    for column, mask in masks.items():
        check_same_size(corrections[column], mask, "its image", pixels)
    return masks


def _exclude_ungradable_area(segmentation: Segmentation, ungradable_mask: np.ndarray | None) -> Segmentation:
    """Clear the networks' outputs under `ungradable_mask`, where they mark lashes and edges, and add that mask."""
    if ungradable_mask is None or not ungradable_mask.any():
        return segmentation
    is_gradable = ~ungradable_mask

    def clear_planes(planes: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: plane * is_gradable for name, plane in planes.items()}

    return replace(
        segmentation,
        masks=clear_planes(segmentation.masks) | {Structure.UNGRADABLE: ungradable_mask},
        classes=clear_planes(segmentation.classes),
        probabilities=clear_planes(segmentation.probabilities),
    )


def _apply_corrections(segmentation: Segmentation, masks: Mapping[str, np.ndarray]) -> Segmentation:
    """Replace the network's masks with `masks`, which are by column."""
    structures: dict[str, np.ndarray] = {
        structure: masks[column] for structure in Structure if (column := get_mask_column(structure)) in masks
    }
    landmarks = segmentation.landmarks
    return replace(
        segmentation,
        masks={**segmentation.masks, **structures},
        classes={name: masks.get(CLASS_PREFIX + name, mask) for name, mask in segmentation.classes.items()},
        probabilities={name: value for name, value in segmentation.probabilities.items() if name not in structures},
        landmarks=replace(landmarks, disc=None) if Structure.DISC in structures else landmarks,  # it is fitted again
    )


@dataclass(frozen=True)
class SegmentJob:
    segmenter: Segmenter
    scale: ScaleOptions
    keep_probability: bool

    def __call__(self, record: ImageRecord, corrections: Mapping[str, Path]) -> Analysis:
        image = read_image(record.source)
        check_not_blank(image)
        corrected_masks = _read_corrections(corrections, image.pixels)
        segmentation, modality, bundle, field_count, assessment = self.segmenter.segment(image)
        ungradable_mask = corrected_masks.get(get_mask_column(Structure.UNGRADABLE), assessment.ungradable_mask)
        segmentation = _exclude_ungradable_area(segmentation, ungradable_mask)
        quality = check_quality(image, segmentation, assessment, modality, bundle.modality, field_count)

        # The probability map is the largest array, so it is released before measuring unless it is saved.
        probabilities = dict(segmentation.probabilities)
        arrays = {"probability": probabilities[Structure.VESSEL]} if self.keep_probability else {}
        del probabilities[Structure.VESSEL]
        segmentation = _apply_corrections(replace(segmentation, probabilities=probabilities), corrected_masks)

        analysis = measure_image(record, SegmentedImage(segmentation, quality, image, image.spacing), self.scale)
        corrected = " ".join(column.removeprefix(CLASS_PREFIX) for column in corrections) or None
        return replace(analysis, row=analysis.row | {"corrected": corrected}, arrays={**analysis.arrays, **arrays})
