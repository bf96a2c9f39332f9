"""Reading, scoring and measuring one prediction and its label."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from custom_nets.imaging.modality import detect_field_by_modality
from custom_nets.io.labels import Classes, read_classes, read_label, read_label_map
from custom_nets.io.readers import check_same_size, read_image
from custom_nets.metrics.overlap import compute_overlap_scores
from custom_nets.metrics.scoring import EvaluationPair
from custom_nets.types import FieldOfView, Landmarks, Point
from retina_vessels.cohort.measure_job import decode_structures
from retina_vessels.measurement.registry import COLUMNS, measure_retina
from retina_vessels.measurement.retina import build_retina
from retina_vessels.studies.predictions import PredictionFiles
from retina_vessels.types import Segmentation, Structure

_MEASURED_COLUMNS = [column for column in COLUMNS if column.is_measurement]

type Masks = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Case:
    pair: EvaluationPair
    """All vessels."""
    predicted_classes: Masks
    label_classes: Masks
    field_of_view: FieldOfView | None
    fovea: Point | None

    def score_classes(self, size: int | None) -> dict[str, float]:
        """The Dice of each class that both sides have, and the accuracy of artery against vein."""
        pairs = {
            name: EvaluationPair(mask, mask, self.label_classes[name], None).resize(size)
            for name, mask in self.predicted_classes.items()
            if name in self.label_classes
        }
        scores = {f"dice_{name}": compute_overlap_scores(pair.mask, pair.label)["dice"] for name, pair in pairs.items()}
        if Structure.ARTERY in pairs and Structure.VEIN in pairs:
            artery, vein = pairs[Structure.ARTERY], pairs[Structure.VEIN]
            has_one_class = (artery.mask ^ vein.mask) & (artery.label ^ vein.label)
            is_correct = artery.mask[has_one_class] == artery.label[has_one_class]
            scores["artery_vein_accuracy"] = is_correct.mean() if len(is_correct) else 0.0
        return scores

    def _measure(self, vessels: np.ndarray, classes: Masks) -> dict[str, float]:
        masks = {name: mask for name, mask in classes.items() if name in Structure} | {Structure.VESSEL: vessels}
        fov_mask = np.ones_like(vessels) if self.pair.fov_mask is None else self.pair.fov_mask
        segmentation = Segmentation(masks, fov_mask, self.field_of_view, landmarks=Landmarks(fovea=self.fovea))
        values = measure_retina(build_retina(segmentation), _MEASURED_COLUMNS).values
        return {name: value for name, value in values.items() if isinstance(value, int | float)}

    def measure_pairs(self) -> dict[str, tuple[float, float]]:
        """Each measurement that both sides have. A label without a disc uses the predicted one for its zones."""
        disc = {name: mask for name, mask in self.predicted_classes.items() if name == Structure.DISC}
        label_classes = disc | dict(self.label_classes)
        shared_classes = {name: mask for name, mask in self.predicted_classes.items() if name in label_classes}
        predicted = self._measure(self.pair.mask, shared_classes)
        expected = self._measure(self.pair.label > 0.5, label_classes)
        return {name: (value, expected[name]) for name, value in predicted.items() if name in expected}


def _read_label(path: Path, soft: bool, classes: Classes | None) -> tuple[np.ndarray, Masks]:
    """The label of all vessels, and those of its classes."""
    if soft:
        return read_label(path, soft=True), {}
    if not classes:
        masks = decode_structures(read_label_map(path))
        return masks.pop(Structure.VESSEL), masks
    planes = read_classes(path, classes)
    is_vessel = [name not in (Structure.DISC, Structure.FAZ) for name in classes]
    return planes[is_vessel].any(0), dict(zip(classes, planes, strict=True))


def read_case(
    prediction: PredictionFiles,
    label_path: Path,
    image_path: Path | None,
    field_path: Path | None,
    soft_labels: bool,
    classes: Classes | None,
) -> Case:
    label, label_classes = _read_label(label_path, soft_labels, classes)
    empty = np.zeros(label.shape, bool)

    def check_size(path: Path, array: np.ndarray) -> np.ndarray:
        check_same_size(path, array, f"its label {label_path}", label)
        return array

    masks = {Structure.VESSEL.value: empty}
    probability = np.zeros(label.shape, np.float32)
    if prediction.mask:
        stored = read_label_map(prediction.mask)
        probability = check_size(prediction.mask, stored.to_probability())
        masks = decode_structures(stored)
    if prediction.probability:
        probability = check_size(prediction.probability, read_label(prediction.probability, soft=True))
    mask = masks.pop(Structure.VESSEL)
    if label_classes:
        masks |= {
            name: check_size(path, read_label(path)) if path else empty for name, path in prediction.classes.items()
        }

    field = detect_field_by_modality(check_size(image_path, read_image(image_path).pixels)) if image_path else None
    fov_mask = field.rasterize(*label.shape) if field else None
    if field_path:
        fov_mask = check_size(field_path, read_label(field_path))
    return Case(EvaluationPair(mask, probability, label, fov_mask), masks, label_classes, field, prediction.fovea)
