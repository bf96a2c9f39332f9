"""A bundle as the server uses it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monailabel.utils.others.generic import name_to_device

from custom_nets.bundle import choose_device
from custom_nets.imaging.field_of_view import FieldDetector
from custom_nets.imaging.modality import detect_modality
from custom_nets.types import RetinalImage
from retina_vessels.inference.pipeline import load_pipeline
from retina_vessels.inference.registry import Bundle, find_bundle, select_bundle
from retina_vessels.types import Segmentation

type Json = dict[str, Any]
"""A request or a response. MONAI Label defines their keys."""


@dataclass(frozen=True)
class Model:
    """The bundle with its own weights, or with those that were last trained on the directory `studies`."""

    bundle: Bundle
    studies: Path

    @property
    def trained_weights(self) -> Path:
        return self.studies / "trained" / self.bundle.name / "model.pt"

    def get_current_bundle(self) -> Bundle:
        return find_bundle(self.bundle.root, self.trained_weights) if self.trained_weights.exists() else self.bundle

    def segment(self, image: RetinalImage, request: Json, field_detector: FieldDetector | None = None) -> Segmentation:
        device = choose_device(name_to_device(request.get("device")))
        return load_pipeline(self.get_current_bundle(), device).segment(image, field_detector)


def select_model(models: Sequence[Model], field_detector: FieldDetector) -> Model:
    """The first model for the modality of the detector's image, or else the first of all."""
    if len(models) == 1:
        return models[0]
    models_by_bundle = {model.bundle: model for model in models}
    return models_by_bundle[select_bundle(list(models_by_bundle), detect_modality(field_detector))]


def describe_models(models: Sequence[Model]) -> str:
    return " or ".join(model.bundle.name for model in models) + (", according to the modality" if models[1:] else "")
