"""The figures of docs/angiograms.md and of the PG-Mamba model cards: `python -m benchmarks.angiograms --help`"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import fire
import numpy as np
from scipy import ndimage, special

from custom_nets.bundle import choose_device
from custom_nets.data.layouts import Sample
from custom_nets.data.samples import find_samples
from custom_nets.io.labels import read_label
from custom_nets.io.readers import read_image
from custom_nets.metrics.overlap import compute_overlap_scores
from custom_nets.transforms.label_offset import estimate_label_offset
from retina_vessels import Result, segment
from retina_vessels.bundling.recipes.angiograms import LARGE_VESSEL_RECIPE
from retina_vessels.inference.pipeline import load_pipeline
from retina_vessels.inference.registry import find_bundle
from retina_vessels.types import Segmentation, Structure

SYNTHETIC_FIELD_MM = 3
ROSSA_FIELD_MM = 6  # by the scans' anatomy; the data set does not state it
REFERENCE_CLOSING_RADIUS_UM = 50
ROTATION_DEGREES = 25
RESCALE_FACTOR = 1.15
NOISE_DEVIATION = 8  # grey levels
PROBABILITY_EPSILON = 1e-6
STRIP_FRACTION = 0.39  # of a scan's side: a strip along an edge that ends short of a centred FAZ


def list_samples(layout: str, directory: str, part: str) -> list[Sample]:
    return [sample for sample in find_samples(layout, directory, Path(directory) / "unpacked") if sample.part == part]


def read_pairs(samples: Sequence[Sample]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the grey planes and the labels."""
    planes = [read_image(sample.image).pixels[..., 0] for sample in samples]
    return planes, [read_label(sample.label) for sample in samples if sample.label]


def segment_planes(planes: Sequence[np.ndarray], field_mm: float | None = None) -> list[Result]:
    results = segment(list(planes), field_mm=field_mm)
    assert isinstance(results, list)
    return results


def predict_planes(planes: Sequence[np.ndarray], bundle: str, weights: str | None) -> list[Segmentation]:
    """Run one bundle alone, without measurements."""
    pipeline = load_pipeline(find_bundle(bundle, weights), choose_device())
    return [pipeline.segment(read_image(plane)) for plane in planes]


def compute_mean_dice(masks: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> float:
    return float(np.mean([compute_overlap_scores(*pair)["dice"] for pair in zip(masks, labels, strict=True)]))


def compute_reference_faz_area(label: np.ndarray) -> float:
    """Return the area in mm² of the widest gap of a synthetic label, after closing the label with a fixed disc."""
    pixel_size_mm = SYNTHETIC_FIELD_MM / len(label)
    radius = REFERENCE_CLOSING_RADIUS_UM / 1000 / pixel_size_mm
    distances = ndimage.distance_transform_edt(~label)
    components = ndimage.label(distances > radius)[0]
    core = components == components.flat[distances.argmax()]
    return np.count_nonzero(ndimage.distance_transform_edt(~core) <= radius) * pixel_size_mm**2


def _get_column(results: Sequence[Result], name: str) -> np.ndarray:
    return np.array([result.row[name] for result in results], float)


def _print_relative_errors(title: str, actual: np.ndarray, expected: np.ndarray) -> None:
    errors = (actual / expected - 1)[np.isfinite(actual / expected)]
    median, high = np.percentile(abs(errors), (50, 90))
    print(f"| {title} | {len(errors)} | {median:.1%} | {high:.1%} | {np.median(errors):+.1%} |", flush=True)


def _rotate(plane: np.ndarray) -> np.ndarray:
    return ndimage.rotate(plane.astype(float), ROTATION_DEGREES, reshape=False, mode="reflect")


def _rescale(plane: np.ndarray, factor: float) -> np.ndarray:
    return cv2.resize(plane, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)


def _add_noise(plane: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).normal(plane, NOISE_DEVIATION)


PERTURBATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    f"rotated by {ROTATION_DEGREES}°": _rotate,
    f"enlarged {RESCALE_FACTOR} times": partial(_rescale, factor=RESCALE_FACTOR),
    "enlarged 3 times": partial(_rescale, factor=3),
    f"noise of {NOISE_DEVIATION} grey levels": _add_noise,
}


def print_label_offset(rossa: str) -> None:
    """The mean and the standard deviation of the (x, y) offset of ROSSA's training labels."""
    planes, labels = read_pairs(list_samples("rossa", rossa, "train"))
    offsets = [estimate_label_offset(plane, label) for plane, label in zip(planes, labels, strict=True)]
    print(np.mean(offsets, 0).round(3), np.std(offsets, 0).round(3))


def _shift_mask(probability: np.ndarray) -> np.ndarray:
    """A binary label cannot move by a fraction of a pixel, so the logits move towards it instead."""
    x, y = LARGE_VESSEL_RECIPE["label_offsets"]["rossa"]
    logits = special.logit(probability.clip(PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON))
    return ndimage.shift(logits, (y, x), mode="nearest") > 0


def print_mirroring_scores(rossa: str, part: str = "test", weights: str | None = None) -> None:
    """`pgmamba_rossa`'s Dice against the labels as published, with their offset corrected, and on mirrored scans."""
    planes, labels = read_pairs(list_samples("rossa", rossa, part))
    segmentations = predict_planes(planes, "pgmamba_rossa", weights)
    masks = [segmentation.masks[Structure.VESSEL] for segmentation in segmentations]
    mirrored = predict_planes([np.fliplr(plane) for plane in planes], "pgmamba_rossa", weights)
    mirrored_masks = [np.fliplr(segmentation.masks[Structure.VESSEL]) for segmentation in mirrored]
    shifted_masks = [_shift_mask(segmentation.probabilities[Structure.VESSEL]) for segmentation in segmentations]
    print(f"| labels as published | {compute_mean_dice(masks, labels):.4f} |")
    print(f"| offset corrected | {compute_mean_dice(shifted_masks, labels):.4f} |")
    print(f"| scans and labels mirrored | {compute_mean_dice(mirrored_masks, labels):.4f} |")
    print(f"| mask against the mirrored scan's | {compute_mean_dice(mirrored_masks, masks):.4f} |")


def print_large_vessel_recall(rossa: str, part: str = "test", weights: str | None = None) -> None:
    """The mean fraction of ROSSA's labelled pixels that `pgmamba_capillaries` marks, and of all pixels."""
    planes, labels = read_pairs(list_samples("rossa", rossa, part))
    segmentations = predict_planes(planes, "pgmamba_capillaries", weights)
    masks = [segmentation.masks[Structure.VESSEL] for segmentation in segmentations]
    recall = np.mean([mask[label].mean() for mask, label in zip(masks, labels, strict=True)])
    print(f"recall {recall:.4f}, density {np.mean(masks):.3f}")


def print_faz_accuracy(synthetic: str, part: str = "test") -> None:
    """The FAZ area's error against the synthetic labels: count, median, 90th percentile and signed median."""
    planes, labels = read_pairs(list_samples("octa_synthetic", synthetic, part))
    expected = np.array([compute_reference_faz_area(label) for label in labels])
    results = segment_planes(planes, field_mm=SYNTHETIC_FIELD_MM)
    _print_relative_errors("FAZ area at 9.9 µm a pixel", _get_column(results, "faz_area_mm2"), expected)
    densities = np.array([label.mean() for label in labels])
    _print_relative_errors("perfusion density", _get_column(results, "perfusion_density"), densities)
    # Mirrored padding keeps the frame's size, so that the halved scan is not enlarged again before the network.
    halved_planes = [np.pad(_rescale(plane, 0.5), len(plane) // 4, "reflect") for plane in planes]
    results = segment_planes(halved_planes, field_mm=2 * SYNTHETIC_FIELD_MM)
    _print_relative_errors("FAZ area at 19.7 µm a pixel", _get_column(results, "faz_area_mm2"), expected)


def print_faz_stability(rossa: str, part: str = "test", count: int = 40) -> None:
    """The FAZ area's change on perturbed scans, and how often a strip without the fovea is given a FAZ."""
    planes, _ = read_pairs(list_samples("rossa", rossa, part)[:count])
    areas = _get_column(segment_planes(planes, field_mm=ROSSA_FIELD_MM), "faz_area_mm2")
    print(f"a FAZ in {np.isfinite(areas).sum()} of {len(planes)} scans, of median {np.nanmedian(areas):.3f} mm²")
    for title, perturb in PERTURBATIONS.items():
        perturbed_planes = [np.rint(perturb(plane).clip(0, 255)).astype(np.uint8) for plane in planes]
        results = segment_planes(perturbed_planes, field_mm=ROSSA_FIELD_MM)
        _print_relative_errors(title, _get_column(results, "faz_area_mm2"), areas)
    strips = [np.rot90(plane, index)[: round(STRIP_FRACTION * len(plane))] for index, plane in enumerate(planes)]
    false_areas = _get_column(segment_planes(strips), "faz_area_px")
    print(f"a false FAZ in {np.isfinite(false_areas).sum()} of {len(strips)} strips")


if __name__ == "__main__":
    fire.Fire(
        {
            "offset": print_label_offset,
            "mirroring": print_mirroring_scores,
            "recall": print_large_vessel_recall,
            "faz_accuracy": print_faz_accuracy,
            "faz_stability": print_faz_stability,
        }
    )
