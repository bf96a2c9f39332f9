"""Reading the training images as thumbnails, which are cached."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from custom_nets.data.samples import find_samples
from custom_nets.imaging.field_of_view import detect_field
from custom_nets.imaging.resizing import THUMBNAIL_SIZE
from custom_nets.io.labels import read_label
from custom_nets.types import FieldOfView
from retina_vessels.inference.quality.thumbnail import NETWORK_SIZE, Thumbnail, create_field_thumbnail

PHOTOGRAPH_LAYOUTS = ("chasedb1", "hrf", "idrid")
MIN_DECODED_SIZE = (2 * THUMBNAIL_SIZE, 2 * THUMBNAIL_SIZE)  # a JPEG decodes faster at a fraction of its size


class SourceImage(NamedTuple):
    thumbnail: Thumbnail
    """At `NETWORK_SIZE`."""
    vessels: np.ndarray | None
    """The label at the same size, from 0 to 255."""


def read_thumbnails(paths: Sequence[Path], is_photograph: bool, cache_path: Path) -> list[Thumbnail]:
    """Return each image's thumbnail, from `cache_path` if that exists."""
    if not cache_path.exists():
        thumbnails = []
        for path in paths:
            with Image.open(path) as image:
                image.draft("RGB", MIN_DECODED_SIZE)
                pixels = np.atleast_3d(np.array(image.convert("RGB" if is_photograph else "L")))
            field = detect_field(pixels, circular=True) if is_photograph else FieldOfView.from_frame(*pixels.shape[:2])
            thumbnails.append(create_field_thumbnail(pixels, field))
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(cache_path, *map(np.stack, zip(*thumbnails, strict=True)))
    with np.load(cache_path) as arrays:
        return [Thumbnail(*pair) for pair in zip(*arrays.values(), strict=True)]


def _read_vessels(path: Path) -> np.ndarray:
    levels = read_label(path).view(np.uint8) * np.uint8(255)
    return cv2.resize(levels, (NETWORK_SIZE, NETWORK_SIZE), interpolation=cv2.INTER_AREA)


def read_source_images(layout: str, directory: Path, part: str, cache_directory: Path) -> list[SourceImage]:
    """Return the images of one part of a data set. Only an angiogram's label is aligned with its thumbnail."""
    samples = [sample for sample in find_samples(layout, directory, cache_directory) if sample.part == part]
    paths = [sample.image for sample in samples]
    thumbnails = read_thumbnails(paths, layout in PHOTOGRAPH_LAYOUTS, cache_directory / f"{layout}_{part}.npz")
    return [
        SourceImage(thumbnail.shrink(), _read_vessels(sample.label) if sample.label else None)
        for sample, thumbnail in zip(samples, thumbnails, strict=True)
    ]
