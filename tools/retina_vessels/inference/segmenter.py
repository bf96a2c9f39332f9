"""Routing an image to its bundles, and merging their outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch

from custom_nets.enums import Modality
from custom_nets.imaging.field_of_view import FieldDetector
from custom_nets.imaging.modality import detect_modality
from custom_nets.types import RetinalImage
from retina_vessels.inference.pipeline import Pipeline, load_pipeline
from retina_vessels.inference.quality.model import assess_image
from retina_vessels.inference.registry import Bundle, select_bundle
from retina_vessels.types import Assessment, Segmentation, Structure


class Prediction(NamedTuple):
    segmentation: Segmentation
    modality: Modality
    """As detected in the image."""
    bundle: Bundle
    """The one that gave the vessel mask."""
    field_count: int
    assessment: Assessment


def _add_structures(
    segmentation: Segmentation, pipeline: Pipeline, image: RetinalImage, field_detector: FieldDetector
) -> Segmentation:
    """Add an auxiliary bundle's output: a photograph's anatomy, or an angiogram's capillaries."""
    preprocessed = pipeline.preprocess(image, field_detector)
    logits = pipeline.predict(preprocessed.tensor)
    if pipeline.anatomy is not None:
        anatomy = pipeline.postprocess_anatomy(preprocessed, logits)
        return replace(segmentation, landmarks=anatomy.landmarks, artery_scores=anatomy.artery_scores)
    capillaries = pipeline.postprocess(preprocessed, logits)
    return replace(
        segmentation,
        masks={**segmentation.masks, Structure.CAPILLARY: capillaries.masks[Structure.VESSEL]},
        probabilities={**segmentation.probabilities, Structure.CAPILLARY: capillaries.probabilities[Structure.VESSEL]},
    )


@dataclass(frozen=True)
class Segmenter:
    """Runs the vessel bundle and the auxiliary bundle of each image's modality. Each loads on first use."""

    vessel_bundles: Sequence[Bundle]
    auxiliary_bundles: Sequence[Bundle]
    device: torch.device

    def segment(self, image: RetinalImage) -> Prediction:
        field_detector = FieldDetector(image.pixels)
        modality = detect_modality(field_detector)
        bundle = select_bundle(self.vessel_bundles, modality)
        segmentation = load_pipeline(bundle, self.device).segment(image, field_detector)
        for auxiliary in self.auxiliary_bundles:
            if auxiliary.modality == modality:
                pipeline = load_pipeline(auxiliary, self.device)
                segmentation = _add_structures(segmentation, pipeline, image, field_detector)
        assert segmentation.field_of_view is not None
        assessment = assess_image(image, modality, segmentation.field_of_view, segmentation.fov_mask)
        segmentation = replace(segmentation, quality_score=assessment.score)
        return Prediction(segmentation, modality, bundle, field_detector.count_fields(), assessment)
