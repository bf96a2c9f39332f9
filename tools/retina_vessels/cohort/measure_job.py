"""The stages of `measure` for one input, up to the store."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from custom_nets.errors import InputError
from custom_nets.imaging.modality import detect_field_by_modality
from custom_nets.io.artery_vein import split_artery_vein
from custom_nets.io.labels import read_label, read_label_map
from custom_nets.io.readers import check_same_size, read_image
from custom_nets.types import FieldOfView, LabelMap
from retina_vessels.cohort.measuring import SegmentedImage, measure_image
from retina_vessels.cohort.scale import ScaleOptions
from retina_vessels.quality.masks import check_mask
from retina_vessels.results.analysis import Analysis
from retina_vessels.types import Companion, ImageRecord, Segmentation, Structure

WHOLE_FRAME_NOTE = "measured over the whole frame, as no image or field was given"


def decode_structures(label: LabelMap) -> dict[str, np.ndarray]:
    """The vessel mask, and the arteries and veins if the label marks them in red and blue."""
    mask = label.to_mask()
    if classes := split_artery_vein(label, mask):
        return {Structure.VESSEL: mask, Structure.ARTERY: classes[0], Structure.VEIN: classes[1]}
    return {Structure.VESSEL: mask}


def read_masks(record: ImageRecord) -> SegmentedImage:
    """The read stage: a vessel mask with its companions."""
    if record.error:
        raise InputError(record.error)
    label = read_label_map(record.source)
    masks = decode_structures(label)
    mask = masks[Structure.VESSEL]
    quality = check_mask(label, mask)
    for structure in Structure:
        if structure in record.companions:
            masks[structure] = read_label(record.companions[structure])
            check_same_size("the mask", mask, f"its {structure} mask", masks[structure])

    if Companion.IMAGE in record.companions:
        image = read_image(record.companions[Companion.IMAGE])
        check_same_size("the mask", mask, "its image", image.pixels)
        field = detect_field_by_modality(image.pixels)
        segmentation = Segmentation(masks, field.rasterize(*mask.shape), field)
        return SegmentedImage(segmentation, quality, image, image.spacing or label.spacing)
    if Companion.FIELD in record.companions:
        field_label = read_label_map(record.companions[Companion.FIELD])
        check_same_size("the mask", mask, "its field", fov_mask := field_label.to_mask())
        if not fov_mask.any():
            raise InputError("its field is empty")
        return SegmentedImage(Segmentation(masks, fov_mask), quality, None, field_label.spacing or label.spacing)
    segmentation = Segmentation(masks, np.ones_like(mask), FieldOfView.from_frame(*mask.shape))
    return SegmentedImage(replace(segmentation, notes=(WHOLE_FRAME_NOTE,)), quality, None, label.spacing)


@dataclass(frozen=True)
class MeasureJob:
    scale: ScaleOptions

    def __call__(self, record: ImageRecord, corrections: Mapping[str, Path]) -> Analysis:
        """`corrections` do not apply, since the inputs are the user's own masks."""
        return measure_image(record, read_masks(record), self.scale)
