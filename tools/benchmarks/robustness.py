"""Dice on degraded photographs: `python -m benchmarks.robustness IMAGES LABELS`"""

import io
import sys
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from benchmarks.inputs import segment_image
from custom_nets.io.discovery import list_named_files
from custom_nets.io.labels import read_label
from custom_nets.metrics.overlap import compute_overlap_scores
from retina_vessels.cohort.pairing import match_labels


def _add_haze(image: Image.Image) -> Image.Image:
    """Replace two thirds of each pixel by the mean colour, which simulates a cataract."""
    pixels = np.array(image)
    fov_mask = pixels.max(2, keepdims=True) > 20
    return Image.fromarray(
        np.where(fov_mask, pixels / 3 + pixels[fov_mask[..., 0]].mean(0) * 2 / 3, pixels).astype(np.uint8)
    )


def _underexpose(image: Image.Image) -> Image.Image:
    """Divide the intensities by 4, and add Gaussian noise of one grey level."""
    pixels = np.array(image) / 4
    return Image.fromarray(np.random.default_rng(0).normal(pixels).round().clip(0, 255).astype(np.uint8))


def _compress_as_jpeg(image: Image.Image) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=40)
    return Image.open(file)


DEGRADATIONS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "700 pixels wide": lambda image: ImageOps.scale(image, 700 / image.width),
    "4,700 pixels wide": lambda image: ImageOps.scale(image, 4700 / image.width),
    "blurred by 0.2% of the width": lambda image: image.filter(ImageFilter.GaussianBlur(image.width / 500)),
    "haze": _add_haze,
    "dark and noisy": _underexpose,
    "JPEG at quality 40": _compress_as_jpeg,
    "red-free": lambda image: image.getchannel("G"),
}


def main(images: str, labels: str) -> None:
    """Print the mean and the minimum Dice at the label's size, and how many results are not `ok`."""
    image_paths = list_named_files(images)
    targets = {
        name: read_label(path)
        for name, path in match_labels(image_paths, list_named_files(labels), "image", True).items()
    }
    for title, degrade in DEGRADATIONS.items():
        dice_scores = []
        flagged_count = 0
        for name, target in targets.items():
            result, predicted_mask = segment_image(degrade(Image.open(image_paths[name]).convert("RGB")))
            mask = Image.fromarray(predicted_mask).convert("L").resize(target.shape[::-1], Image.Resampling.BILINEAR)
            dice_scores.append(compute_overlap_scores(np.array(mask) > 127, target)["dice"])
            flagged_count += result.status != "ok"
        print(f"| {title} | {np.mean(dice_scores):.3f} | {min(dice_scores):.2f} | {flagged_count} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
