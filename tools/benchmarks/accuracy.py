"""The accuracy of the default bundles for photographs: `python -m benchmarks.accuracy vessels|anatomy DATA`

DATA contains the sets of the bundle's layout. For `vessels`, `--fives` adds a directory with `images` and `labels`.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import torch

from custom_nets.data.annotations import Annotations
from custom_nets.data.layouts import Sample
from custom_nets.data.samples import find_samples
from custom_nets.imaging.disc import rasterize_ellipse
from custom_nets.imaging.skeletons import thin
from custom_nets.io.labels import read_classes, read_label
from custom_nets.io.readers import read_image
from custom_nets.metrics.centreline import compute_cldice
from custom_nets.metrics.overlap import compute_overlap_scores
from custom_nets.types import Anatomy, RetinalImage
from retina_vessels.inference.pipeline import Pipeline
from retina_vessels.inference.registry import find_bundle
from retina_vessels.measurement.retina import build_retina
from retina_vessels.types import Structure

type Scores = dict[str, float]

FIVES_VALIDATION_NUMBERS = (2, 3, 4, 5, 10)
WIDE_VESSEL_PERCENTILE = 70  # of the radii along the label's centreline
ZONE_B = (1.0, 1.5)  # disc diameters from the disc's centre
HRF_AV_CLASSES = {"artery": ["red", "lime"], "vein": ["blue", "lime"]}


def _compute_dice(mask: np.ndarray, target: np.ndarray) -> float:
    return compute_overlap_scores(mask, target)["dice"]


def _count_components(mask: np.ndarray) -> int:
    return cv2.connectedComponents(mask.view(np.uint8))[0] - 1


def score_vessel_mask(mask: np.ndarray, target: np.ndarray) -> Scores:
    """Overlap, width and connectivity of `mask` against the label `target`."""
    target_skeleton = thin(target)
    radii = cv2.distanceTransform(target.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[target_skeleton]
    is_wide = radii >= np.percentile(radii, WIDE_VESSEL_PERCENTILE)
    return {
        "Dice": _compute_dice(mask, target),
        "clDice": compute_cldice(mask, target, thin(mask), target_skeleton),
        "area over the label's": mask.sum() / target.sum(),
        "wide centreline missed, %": 100 * (1 - mask[target_skeleton][is_wide].mean()),
        "components": _count_components(mask),
        "the label's components": _count_components(target),
    }


def list_fives_samples(directory: Path) -> Iterator[Sample]:
    for image in sorted((directory / "images").iterdir()):
        part = "val" if int(image.stem.partition("_")[0]) in FIVES_VALIDATION_NUMBERS else "test"
        yield Sample(
            image, directory / f"labels/{image.stem}.png", image.stem, part, Annotations(sampling_group="fives")
        )


def _score_vessels(pipeline: Pipeline, sample: Sample) -> Scores:
    if not sample.label:
        return {}
    image = read_image(sample.image)
    mask = pipeline.segment(image).masks[Structure.VESSEL]
    mirrored_mask = pipeline.segment(RetinalImage(image.pixels[:, ::-1].copy())).masks[Structure.VESSEL]
    mirror_dice = _compute_dice(mask, mirrored_mask[:, ::-1])
    return score_vessel_mask(mask, read_label(sample.label)) | {"Dice with the mirrored image's": mirror_dice}


def _score_landmarks(anatomy: Anatomy, annotations: Annotations, field_diameter: float) -> Scores:
    """An error is NaN if the landmark was not found."""
    disc = anatomy.landmarks.disc
    scores = {}
    for name, point in {"disc": disc and disc.centre, "fovea": anatomy.landmarks.fovea}.items():
        if target := annotations.points.get(name):
            scores[f"{name} error, %"] = 100 * math.dist(point, target[:2]) / field_diameter if point else math.nan
    if path := annotations.masks.get("disc"):
        target_mask = read_label(path)
        scores["disc Dice"] = _compute_dice(rasterize_ellipse(disc, target_mask.shape), target_mask)
    return scores


def _score_classes(vessel_pipeline: Pipeline, image: RetinalImage, anatomy: Anatomy, sample: Sample) -> Scores:
    """The network's own accuracy on the label's pixels, and that of the masks which `segment` gives."""
    assert sample.label
    arteries, veins = read_classes(sample.label, HRF_AV_CLASSES)
    has_class = arteries ^ veins
    points = np.argwhere(has_class)[:, ::-1] + 0.5
    is_correct = (anatomy.artery_scores.sample(points) > 0) == arteries[has_class]
    segmentation = replace(
        vessel_pipeline.segment(image), landmarks=anatomy.landmarks, artery_scores=anatomy.artery_scores
    )
    masks = build_retina(segmentation).masks
    artery_mask, vein_mask = masks[Structure.ARTERY], masks[Structure.VEIN]
    is_classified = (artery_mask ^ vein_mask)[has_class]
    is_mask_correct = (artery_mask == arteries)[has_class]
    scores = {
        "network: accuracy on labelled pixels": is_correct.mean(),
        "masks: accuracy on detected pixels": is_mask_correct[is_classified].mean(),
        "artery Dice": _compute_dice(artery_mask, arteries),
        "vein Dice": _compute_dice(vein_mask, veins),
    }
    if (disc := sample.annotations.points.get("disc")) and disc.diameter:
        distances = np.hypot(*(points - disc[:2]).T) / disc.diameter
        is_in_zone = thin(arteries | veins)[has_class] & (distances >= ZONE_B[0]) & (distances < ZONE_B[1])
        scores["network: accuracy on zone B's centrelines"] = is_correct[is_in_zone].mean()
        scores["masks: accuracy on zone B's detected centrelines"] = is_mask_correct[is_in_zone & is_classified].mean()
    return scores


def _score_anatomy(pipeline: Pipeline, vessel_pipeline: Pipeline, sample: Sample) -> Scores:
    if not sample.label and not sample.annotations.covers_any(("disc", "fovea")):
        return {}
    image = read_image(sample.image)
    preprocessed = pipeline.preprocess(image)
    anatomy = pipeline.postprocess_anatomy(preprocessed, pipeline.predict(preprocessed.tensor))
    scores = _score_landmarks(anatomy, sample.annotations, preprocessed.item["field_of_view"].diameter)
    if sample.label:
        scores |= _score_classes(vessel_pipeline, image, anatomy, sample)
    return scores


def print_summary(samples: Iterable[Sample], rows: Iterable[Scores]) -> None:
    """Print each score's mean and median by data set, over the images that have a value."""
    values_by_key = defaultdict(list)
    for sample, scores in zip(samples, rows, strict=True):
        for name, value in scores.items():
            values_by_key[sample.annotations.sampling_group, name].append(value)
    print("| Set | Score | Mean | Median | Images with a value |\n|---|---|---|---|---|")
    for (group, name), values in values_by_key.items():
        count = f"{np.isfinite(values).sum()} of {len(values)}"
        print(f"| {group} | {name} | {np.nanmean(values):.4f} | {np.nanmedian(values):.4f} | {count} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=("vessels", "anatomy"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--fives", type=Path)
    parser.add_argument("--part", choices=("val", "test"), default="test")
    parser.add_argument("--weights", help="instead of the bundle's own")
    arguments = parser.parse_args()
    device = torch.device("cpu")
    with TemporaryDirectory() as unpack_directory:
        layout = "multi_camera" if arguments.task == "vessels" else "anatomy"
        samples = find_samples(layout, arguments.data, unpack_directory)
        if arguments.fives:
            samples += list_fives_samples(arguments.fives)
        samples = [sample for sample in samples if sample.part == arguments.part]
        if arguments.task == "vessels":
            pipeline = Pipeline(find_bundle("vfgsnet_fundus", arguments.weights), device)
            print_summary(samples, (_score_vessels(pipeline, sample) for sample in samples))
        else:
            pipeline = Pipeline(find_bundle("vfgsnet_anatomy", arguments.weights), device)
            vessel_pipeline = Pipeline(find_bundle("vfgsnet_fundus"), device)
            print_summary(samples, (_score_anatomy(pipeline, vessel_pipeline, sample) for sample in samples))


if __name__ == "__main__":
    main()
