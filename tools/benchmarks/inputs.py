"""Input files for the benchmarks, all derived from scikit-image's fundus photograph."""

import json
import os
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.data import retina

from retina_vessels import Result, segment

FIELD_INTERIOR = np.s_[250:1150, 250:1150]  # a square inside the photograph's field of view
SCAN_SIZE = 320


def make_photograph(width: int, height: int) -> Image.Image:
    top = (width - height) // 2
    resized = Image.fromarray(retina()).resize((width, width), Image.Resampling.BICUBIC)
    return resized.crop((0, top, width, top + height))


def segment_image(
    image: Image.Image, field_mm: float | None = None, device: str | None = None
) -> tuple[Result, np.ndarray]:
    """Return the result of `segment` for one image, and its vessel mask."""
    result = segment(image, field_mm=field_mm, device=device)
    assert isinstance(result, Result)
    if result.mask is None:
        raise RuntimeError(f"segment failed: {result.message}")
    return result, result.mask


@cache
def _segment_photograph() -> Image.Image:
    _, mask = segment_image(Image.fromarray(retina()), device="cpu")
    return Image.fromarray(mask[FIELD_INTERIOR]).convert("L")


def _binarize(image: Image.Image, threshold: int) -> Image.Image:
    return image.point(lambda value: 255 if value > threshold else 0)


def make_mask(width: int, height: int) -> Image.Image:
    return _binarize(_segment_photograph().resize((width, height)), 127)


def make_angiogram(width: int, height: int) -> Image.Image:
    """Tile the photograph's vessels, bright on gamma-distributed speckle."""
    scan = np.array(_segment_photograph().resize((SCAN_SIZE, SCAN_SIZE)))
    vessels = np.pad(scan, [(0, height - SCAN_SIZE), (0, width - SCAN_SIZE)], "symmetric")
    speckle = np.random.default_rng(0).gamma(3, 20, vessels.shape)
    return Image.fromarray((0.7 * vessels + speckle).clip(0, 255).astype(np.uint8))


def write_copies(image: Image.Image, directory: Path, count: int) -> Path:
    """Create `directory` with `count` hard links to one file: JPEG for a colour image, and otherwise PNG."""
    directory.mkdir()
    first_path = directory / ("0.jpg" if image.mode == "RGB" else "0.png")
    image.save(first_path)
    for index in range(1, count):
        os.link(first_path, first_path.with_stem(str(index)))
    return directory


def write_woives_dataset(directory: Path, width: int, height: int) -> None:
    """Write one training image and one validation image in the layout of WOIVES."""
    image = make_angiogram(width, height)
    for name in ("OCTA/OCTA_superficial retina", "Label", "splits"):
        (directory / name).mkdir(parents=True)
    for name in ("1_L", "2_L"):
        image.save(directory / f"OCTA/OCTA_superficial retina/{name}.png")
        _binarize(image, 170).save(directory / f"Label/mask_{name}.png")
    folds = {"fold0": {"train": ["1_L"], "val": ["2_L"], "test": []}}
    (directory / "splits/fold_split.json").write_text(json.dumps({"folds": folds}))
